//! Matrices that must fail, each with its own status and NaN for a result, among neighbours that must not.

use super::problem::{Problem, Subject};
use super::property::{judge, solve};
use crate::tools::task::Task;
use crate::unstable::Role;
use crate::{Element, Operation};
use anyhow::{Result, ensure};
use kernels_gpu::element::Scalar;
use ndarray::{Array3, ArrayViewMut2, Axis};

/// A way to spoil one matrix of a problem.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// One entry of A is this, which is not finite.
    Entry(usize, usize, f64),
    /// Every entry of A is NaN.
    Entries,
    /// The last entry of B is NaN.
    RightHandSide,
    /// This row and column of a symmetric A are zero.
    ZeroCross(usize),
    /// This diagonal entry of a symmetric A is negated.
    Negative(usize),
    /// This column of A, or row if A is wide, is twice the first; or zero, if it is the first.
    Dependent(usize),
}

/// The faults that `problem`'s task must report.
pub fn faults(problem: &Problem) -> Vec<Fault> {
    let [_, rows, columns] = problem.shape;
    let n = rows.min(columns);
    let mut faults = vec![
        Fault::Entry(0, 0, f64::NAN),
        Fault::Entries,
        Fault::Entry(rows - 1, columns - 1, f64::INFINITY),
        Fault::Entry(rows - 1, 0, f64::NAN),
        Fault::Entry(rows / 2, columns / 3, f64::NEG_INFINITY),
    ];
    if problem.task.is_rectangular() {
        faults.push(Fault::Entry(0, columns - 1, f64::NAN));
    }
    match problem.task.operation {
        Operation::Cholesky | Operation::Solve => {
            faults.extend([0, n / 2, n - 1].map(Fault::ZeroCross));
            faults.push(Fault::Negative(2 * n / 3));
        }
        Operation::CholeskySafe => faults.push(Fault::Negative(2 * n / 3)),
        Operation::Lstsq => faults.extend([0, n / 2, n - 1].map(Fault::Dependent)),
        // Only the diagonal is sure to be read.
        Operation::CholeskyPivoted => faults.retain(|fault| !matches!(fault, Fault::Entry(i, j, _) if i != j)),
        _ => {}
    }
    if problem.task.has_sides() {
        faults.push(Fault::RightHandSide);
    }
    faults
}

impl Fault {
    /// Spoils `a` or `b`, and gives the status that is due.
    fn apply<T: Element>(self, task: Task, mut a: ArrayViewMut2<T>, b: Option<&mut T>) -> i32 {
        let order = |index: usize| index as i32 + 1;
        match self {
            Fault::Entry(row, column, value) => {
                // A complex entry is spoilt in its imaginary part alone, unless that would be ignored.
                let (entry, part) = (&mut a[[row, column]], T::from_f64(value).real_part());
                *entry = if T::IS_COMPLEX && row != column {
                    T::of_parts(entry.real_part(), part)
                } else {
                    T::of_real(part)
                };
                if task.role() == Role::Definite { order(row) } else { -1 }
            }
            Fault::Entries => {
                a.fill(T::NAN);
                Fault::Entry(0, 0, f64::NAN).apply(task, a, b)
            }
            Fault::RightHandSide => {
                *b.expect("the task has a right-hand side") = T::NAN;
                -1
            }
            Fault::ZeroCross(index) => {
                a.row_mut(index).fill(T::ZERO);
                a.column_mut(index).fill(T::ZERO);
                order(index)
            }
            Fault::Negative(index) => {
                a[[index, index]] = -a[[index, index]];
                order(index)
            }
            Fault::Dependent(index) => {
                let mut a = if a.nrows() < a.ncols() { a.reversed_axes() } else { a };
                let factor = T::from_f64(if index == 0 { 0.0 } else { 2.0 });
                a.outer_iter_mut().for_each(|mut row| row[index] = factor * row[0]);
                order(index)
            }
        }
    }
}

/// Spoils every other matrix, with the faults from `first_fault` on. The task must read lower triangles.
pub fn reported<T: Element>(problem: &Problem, subject: &Subject, first_fault: usize) -> Result<()> {
    let matrices = problem.matrices::<T>();
    let mut inputs = problem.inputs(matrices.view())?;
    let mut due = Vec::new();
    for (index, &fault) in (0..problem.shape[0]).step_by(2).zip(faults(problem).iter().cycle().skip(first_fault)) {
        let (a, others) = inputs.split_first_mut().expect("a task has an input");
        let b = others.first_mut().and_then(|b| b.index_axis_mut(Axis(0), index).into_iter().last());
        due.push((index, fault, fault.apply(problem.task, a.index_axis_mut(Axis(0), index), b)));
    }
    let results = solve(problem, subject, &inputs)?;
    for (index, fault, status) in due {
        let (found, kind) = (results.statuses[index], problem.kind(index));
        ensure!(found == status, "matrix {index}, {kind:?} with {fault:?}, has the status {found}, not {status}");
        let (values, indices) = results.outputs.split_at(problem.task.value_count());
        let counts_up = |output: &Array3<T>| {
            (0..).zip(output.index_axis(Axis(0), index)).all(|(i, it)| *it == T::from_f64(f64::from(i)))
        };
        ensure!(indices.iter().all(counts_up), "matrix {index} failed with {fault:?}, and has a permutation or a rank");
        for (place, output) in values.iter().enumerate() {
            let is_nan = output.index_axis(Axis(0), index).iter().all(|value| value.real_part().to_f64().is_nan());
            ensure!(is_nan, "matrix {index} failed with {fault:?}, and its output {place} is not all NaN");
        }
    }
    judge(problem, &matrices, &inputs, &results, |index| (index % 2 == 1).then(|| problem.kind(index)))
}
