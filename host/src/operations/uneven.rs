//! One operation on matrices of different shapes.
//!
//! Matrices of like size form a *group*. They are copied into one batch of the group's largest shape, padded so that the
//! top left corner of each result is that of the matrix itself. The ordinary job runs on that batch, and the corners are
//! copied out. The groups run side by side, and a matrix that has no like is computed where it lies.

use super::job::is_empty;
use super::{Call, Operation, Output, bind, describe};
use crate::plan::{Builder, List, Operand};
use crate::{Complex, DataType, Element, Result};
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// What continues the first input beyond its corner. Every other input is padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    /// A reflector has zeros wherever every column has, so rows and columns of zeros change nothing.
    Zeros,
    /// A second block on the diagonal, which is a multiple of the identity. Its unknowns are zero.
    Identity,
}

/// `None` for an operation whose result would depend on the padding. Its groups are of one shape.
fn padding(operation: Operation) -> Option<Padding> {
    use Operation::*;
    match operation {
        Geqrf | Qr => Some(Padding::Zeros),
        Lstsq | Cholesky | Solve | CholeskySolve | SolveTriangular => Some(Padding::Identity),
        _ => None,
    }
}

/// Adds the launches of `operation` for each of `calls`, which have the same settings.
pub fn plan<T: Element>(plan: &mut Builder, operation: Operation, calls: &[Call]) -> Result<()> {
    let (mut groups, mut alone) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for call in calls {
        match likeness(padding(operation), call) {
            Some(key) => groups.entry(key).or_default().push(call),
            None => alone.push(call),
        }
    }
    // The largest come first, so that the others fill the GPU around them.
    let (groups, lone): (Vec<_>, Vec<_>) = groups.into_values().rev().partition(|group| group.len() > 1);
    for call in lone.into_iter().flatten().chain(alone) {
        let job = bind::<T>(operation, call)?;
        plan.beside(|plan| job.plan(plan));
    }

    let mut matrices = Vec::new();
    for group in &groups {
        let ports: Vec<_> = group.iter().map(|call| ports(call)).collect();
        matrices.extend((0..ports[0].len()).flat_map(|port| ports.iter().map(move |all| all[port].0)));
    }
    let mut list = List::new(plan, &matrices);
    for group in &groups {
        let call = padded_call(plan, operation, group);
        let (job, ports) = (bind::<T>(operation, &call)?, ports(&call));
        let (inputs, outputs) = ports.split_at(call.inputs.len());
        plan.beside(|plan| {
            // The identity must stay positive definite under a negative jitter.
            let one = padding(operation) == Some(Padding::Identity);
            let mut diagonal = if one { T::from_f64(1.0 - 1.5 * call.settings.jitter.min(0.0)) } else { T::ZERO };
            for &(input, data_type) in inputs {
                let (matrices, diagonal) = (list.take(group.len()), std::mem::replace(&mut diagonal, T::ZERO));
                match data_type == T::DATA_TYPE {
                    true => matrices.gather(plan, input.cast(), diagonal),
                    false => matrices.gather(plan, input.cast(), diagonal.real_part()),
                }
            }
            job.plan(plan);
            for &(output, data_type) in outputs {
                match data_type {
                    DataType::F32 | DataType::I32 => list.take(group.len()).scatter(plan, output.cast::<f32>()),
                    DataType::F64 | DataType::I64 => list.take(group.len()).scatter(plan, output.cast::<f64>()),
                    DataType::C64 => list.take(group.len()).scatter(plan, output.cast::<Complex<f32>>()),
                    DataType::C128 => list.take(group.len()).scatter(plan, output.cast::<Complex<f64>>()),
                }
            }
        });
    }
    Ok(())
}

/// What the calls of a group have in common, or `None` if `call` is a batch itself or has an empty input.
fn likeness(padding: Option<Padding>, call: &Call) -> Option<(Vec<usize>, Ordering)> {
    let first = call.inputs[0].0;
    if first.batch != 1 || call.inputs.iter().any(|&(input, _)| is_empty(input)) {
        return None;
    }
    let lengths = call.inputs.iter().flat_map(|(input, _)| [input.rows, input.columns]);
    Some(match padding {
        None => (lengths.collect(), Ordering::Equal),
        Some(Padding::Zeros) => (lengths.map(rung).collect(), Ordering::Equal),
        // Tall, square and wide systems are different problems.
        Some(Padding::Identity) => (lengths.map(rung).collect(), first.rows.cmp(&first.columns)),
    })
}

/// The first of 8, 12, 16, 24, …, 192, 256, 320, 384, 448, 512, 640, … that is at least `length`. Padding costs a large matrix more.
fn rung(length: usize) -> usize {
    let length = length.max(8);
    length.next_multiple_of(length.next_power_of_two() / if length > 256 { 8 } else { 4 })
}

/// The inputs, the results, and the statuses if there are any.
fn ports(call: &Call) -> Vec<(Operand<()>, DataType)> {
    let statuses = (call.status.batch > 0).then_some((call.status.cast(), DataType::I32));
    call.inputs.iter().chain(&call.results).copied().chain(statuses).collect()
}

/// A call in workspace, with a matrix for each call of `group`.
fn padded_call(plan: &mut Builder, operation: Operation, group: &[&Call]) -> Call {
    let (first, description) = (group[0], describe(operation));
    let most = |input: usize, length: &dyn Fn(Operand<()>) -> usize| {
        group.iter().map(|call| length(call.inputs[input].0)).fold(0, usize::max)
    };
    let largest = |input| [most(input, &|it| it.rows), most(input, &|it| it.columns)];
    let mut shapes: Vec<_> = (0..first.inputs.len()).map(largest).collect();
    if padding(operation) == Some(Padding::Identity) {
        // An identity that fills the shorter axis lengthens the other by as much.
        let (a, excess) = (first.inputs[0].0, most(0, &|it| it.rows.abs_diff(it.columns)));
        match a.rows.cmp(&a.columns) {
            Ordering::Greater => {
                let rows = shapes[0][1] + excess;
                shapes.iter_mut().for_each(|shape| shape[0] = rows);
            }
            Ordering::Less => shapes[0][1] = shapes[0][0] + excess,
            Ordering::Equal => {}
        }
    }

    let variant = first.settings.variant;
    let result_shape = |&Output(_, _, axes): &Output| {
        [0, 1].map(|axis| axes.get(axis).map_or(1, |length| length.under(variant).of(&shapes)))
    };
    let result_shapes: Vec<_> = (description.results)(variant).iter().map(result_shape).collect();
    let mut reserve = |shapes: &[[usize; 2]], like: &[(Operand<()>, DataType)]| {
        let each = |(&[rows, columns], &(_, data_type)): (&[usize; 2], &(_, DataType))| {
            let operand = match data_type {
                DataType::F32 | DataType::I32 => plan.aligned_scratch::<f32>([group.len(), rows, columns]).cast(),
                DataType::F64 | DataType::I64 | DataType::C64 => {
                    plan.aligned_scratch::<f64>([group.len(), rows, columns]).cast()
                }
                DataType::C128 => plan.aligned_scratch::<Complex<f64>>([group.len(), rows, columns]).cast(),
            };
            (operand, data_type)
        };
        shapes.iter().zip(like).map(each).collect()
    };
    Call {
        inputs: reserve(&shapes, &first.inputs),
        results: reserve(&result_shapes, &first.results),
        status: if description.has_status() { plan.scratch([group.len(), 1, 1]) } else { Operand::absent() },
        settings: first.settings,
    }
}
