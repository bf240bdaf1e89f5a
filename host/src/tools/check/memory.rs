//! Runs a plan on operands laid out in chosen ways, in memory that is otherwise filled, and finds stray writes.

use super::problem::{Problem, Subject};
use crate::unstable::{Computed, Holds, Role, WORKSPACE_ALIGNMENT};
use crate::{DataType, DeviceBuffer, Element, Layout, Plan, Stream};
use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use kernels_gpu::element::Scalar;
use ndarray::{Array3, ArrayD};

/// How operands lie in their buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Row-major, between guard bytes.
    Guarded,
    /// Row-major, in buffers of their exact size, so that a sanitizer sees a read past the end.
    Exact,
    Transposed,
    /// Every other column of a larger batch.
    Sliced,
    /// Row-major, at an address that is a multiple of the element's size alone.
    Misaligned,
    /// Rows apart by a multiple of 16 bytes, whatever their length.
    Padded,
    /// Negative strides on every axis.
    Reversed,
    /// The first matrix stands for the whole batch, in all but the right-hand sides.
    Broadcast,
    /// The first output replaces an input.
    InPlace,
    /// The first input is a conjugated view of column-major memory, as an adjoint is.
    Adjoint,
    /// Every other input, and every output, is a conjugated view.
    Conjugated,
}

/// The bytes that make a NaN of either type.
pub const NAN_BYTES: u8 = 0xff;

impl Placement {
    fn layout(self, shape: [usize; 3]) -> Layout {
        let [_, rows, columns] = shape.map(|size| size as isize);
        let padded = (columns + 4) / 4 * 4;
        match self {
            Placement::Transposed | Placement::Adjoint => Layout::column_major(shape),
            Placement::Sliced => Layout::strided(shape, [(rows + 1) * (2 * columns + 1), 2 * columns + 1, 2]),
            Placement::Padded => Layout::strided(shape, [(rows + 1) * padded, padded, 1]),
            Placement::Reversed => Layout::strided(shape, [-rows * columns, -columns, -1]),
            _ => Layout::row_major(shape),
        }
    }

    /// Whether the operand at this place among the inputs and outputs is a conjugated view.
    fn conjugates(self, place: usize) -> bool {
        self == if place == 0 { Placement::Adjoint } else { Placement::Conjugated }
    }

    fn view(self, place: usize, layout: Layout) -> Layout {
        if self.conjugates(place) { layout.conjugated() } else { layout }
    }

    /// The elements before and after an operand.
    fn guard(self) -> usize {
        match self {
            Placement::Exact => 0,
            Placement::Misaligned => WORKSPACE_ALIGNMENT + 1,
            _ => WORKSPACE_ALIGNMENT,
        }
    }

    /// Whether an input of this role has one matrix for the whole batch.
    fn shares(self, role: Role) -> bool {
        self == Placement::Broadcast && !matches!(role, Role::Sides | Role::Gradient)
    }
}

/// The outputs and statuses of one run. Permutations and ranks are converted to `T`.
pub struct Results<T> {
    pub outputs: Vec<Array3<T>>,
    pub statuses: Vec<i32>,
}

impl<T: Element> Results<T> {
    /// Those of a call on arrays with one batch axis.
    pub fn of(Computed { values, indices, statuses }: Computed<T>) -> Result<Self> {
        let with_three_axes = |output: ArrayD<T>| {
            let shape = [0, 1, 2].map(|axis| output.shape().get(axis).copied().unwrap_or(1));
            output.into_shape_with_order(shape)
        };
        let indices = indices.iter().map(|output| output.mapv(|index| T::from_f64(index as f64)));
        let outputs = values.into_iter().chain(indices).map(with_three_axes).collect::<Result<_, _>>()?;
        Ok(Results { outputs, statuses })
    }

    pub fn has_bits_of(&self, other: &Self) -> bool {
        let bits = |value: &T| [value.real_part(), value.imaginary_part()].map(|part| part.to_f64().to_bits());
        let same = |(ours, theirs): (&Array3<T>, &Array3<T>)| ours.iter().map(bits).eq(theirs.iter().map(bits));
        self.statuses == other.statuses && self.outputs.iter().zip(&other.outputs).all(same)
    }
}

/// One operand's buffer, and what it held before the run.
struct Placed<E: Pod> {
    layout: Layout,
    origin: usize,
    before: Vec<E>,
    buffer: DeviceBuffer<E>,
}

impl<E: Pod> Placed<E> {
    fn new(stream: &Stream, layout: Layout, guard: usize, fill: u8, values: Option<&Array3<E>>) -> Result<Self> {
        let reaches = [0, 1, 2].map(|axis| layout.shape()[axis].saturating_sub(1) as isize * layout.strides()[axis]);
        let origin = guard + reaches.iter().map(|reach| reach.min(&0).unsigned_abs()).sum::<usize>();
        let length = 2 * guard + 1 + reaches.iter().map(|reach| reach.unsigned_abs()).sum::<usize>();
        let mut before = vec![E::zeroed(); length];
        cast_slice_mut::<E, u8>(&mut before).fill(fill);
        if let Some(values) = values {
            values.indexed_iter().for_each(|(index, value)| before[position(layout, origin, index)] = *value);
        }
        Ok(Placed { layout, origin, buffer: DeviceBuffer::from_slice(stream, &before)?, before })
    }

    fn pointer(&self) -> *mut E {
        self.buffer.as_mut_ptr().wrapping_add(self.origin)
    }

    fn is_as_before(&self, now: &[E]) -> bool {
        cast_slice::<E, u8>(now) == cast_slice::<E, u8>(&self.before)
    }

    fn is_untouched(&self, stream: &Stream) -> Result<bool> {
        Ok(self.is_as_before(&self.buffer.to_vec(stream)?))
    }

    /// The operand's elements, provided that nothing else in the buffer has changed.
    fn read(&self, stream: &Stream) -> Result<Array3<E>> {
        let mut now = self.buffer.to_vec(stream)?;
        let values = Array3::from_shape_fn(self.layout.shape(), |index| {
            let position = position(self.layout, self.origin, index);
            std::mem::replace(&mut now[position], self.before[position])
        });
        ensure!(self.is_as_before(&now), "memory beside it was written");
        Ok(values)
    }
}

fn position(layout: Layout, origin: usize, (matrix, row, column): (usize, usize, usize)) -> usize {
    let [matrix_stride, row_stride, column_stride] = layout.strides();
    origin.wrapping_add_signed(
        matrix as isize * matrix_stride + row as isize * row_stride + column as isize * column_stride,
    )
}

/// A placed operand of any type, whose values are given and taken as `T`.
enum Held<T: Element> {
    /// With whether memory holds their conjugates.
    Elements(Placed<T>, bool),
    Reals(Placed<T::Component>),
    Indices(Placed<i64>),
}

impl<T: Element> Held<T> {
    fn pointer(&self) -> *mut T {
        match self {
            Held::Elements(placed, _) => placed.pointer(),
            Held::Reals(placed) => placed.pointer().cast(),
            Held::Indices(placed) => placed.pointer().cast(),
        }
    }

    fn read(&self, stream: &Stream) -> Result<Array3<T>> {
        Ok(match self {
            Held::Elements(placed, false) => placed.read(stream)?,
            Held::Elements(placed, true) => placed.read(stream)?.mapv(T::conjugate),
            Held::Reals(placed) => placed.read(stream)?.mapv(T::of_real),
            Held::Indices(placed) => placed.read(stream)?.mapv(|index| T::from_f64(index as f64)),
        })
    }

    fn is_untouched(&self, stream: &Stream) -> Result<bool> {
        match self {
            Held::Elements(placed, _) => placed.is_untouched(stream),
            Held::Reals(placed) => placed.is_untouched(stream),
            Held::Indices(placed) => placed.is_untouched(stream),
        }
    }
}

/// A problem's plan for one placement.
pub struct Rig<T> {
    plan: Plan<T>,
    problem: Problem,
    placement: Placement,
    inputs: Vec<Layout>,
}

impl<T: Element> Rig<T> {
    pub fn new(problem: &Problem, subject: &Subject, placement: Placement) -> Result<Self> {
        let (operation, options) = problem.request(subject)?;
        let (shapes, roles) = (problem.input_shapes(), problem.task.description().inputs);
        let layout = |(index, &shape): (usize, &[usize; 3])| match placement.shares(roles[index].1) {
            true => Layout::strided(shape, [0, shape[2] as isize, 1]),
            false => placement.view(index, placement.layout(shape)),
        };
        let inputs: Vec<_> = shapes.iter().enumerate().map(layout).collect();
        let plan = if placement == Placement::InPlace {
            options.plan_in_place(operation, &inputs)?
        } else {
            let mut outputs = options.signature(operation, DataType::of::<T>())?.output_layouts(&inputs)?;
            outputs.truncate(outputs.len() - usize::from(problem.task.has_status()));
            let outputs: Vec<_> =
                outputs.iter().map(|output| placement.view(inputs.len(), placement.layout(output.shape()))).collect();
            options.plan_strided(operation, &inputs, &outputs)?
        };
        Ok(Rig { plan, problem: *problem, placement, inputs })
    }

    /// Runs the plan once, with NaN in all other memory.
    pub fn run(&self, subject: &Subject, inputs: &[Array3<T>]) -> Result<Results<T>> {
        self.run_with(subject, inputs, NAN_BYTES, |_, start| Ok(start()?))
    }

    /// Places `inputs` among bytes of `fill`, has `drive` start the plan as it sees fit, and collects the results.
    pub fn run_with(
        &self,
        subject: &Subject,
        inputs: &[Array3<T>],
        fill: u8,
        drive: impl FnOnce(&Stream, &dyn Fn() -> crate::Result<()>) -> Result<()>,
    ) -> Result<Results<T>> {
        let (stream, guard) = (&Stream::new(subject.device)?, self.placement.guard());
        let place = |index: usize, holds: Holds, layout: Layout, values: Option<&Array3<T>>| {
            let is_conjugated = self.placement.conjugates(index);
            Ok(match holds {
                Holds::Elements => {
                    let stored = values.filter(|_| is_conjugated).map(|values| values.mapv(T::conjugate));
                    Held::Elements(Placed::new(stream, layout, guard, fill, stored.as_ref().or(values))?, is_conjugated)
                }
                Holds::Reals => {
                    let stored = values.map(|values| values.mapv(T::real_part));
                    Held::Reals(Placed::new(stream, layout, guard, fill, stored.as_ref())?)
                }
                Holds::Indices | Holds::Statuses => Held::Indices(Placed::new(stream, layout, guard, fill, None)?),
            })
        };
        let (description, count) = (self.problem.task.description(), inputs.len());
        let input =
            |index: usize| place(index, description.inputs[index].1.holds(), self.inputs[index], Some(&inputs[index]));
        let inputs = (0..count).map(input).collect::<Result<Vec<_>>>()?;
        let outputs = description.outputs(self.problem.task.variant).zip(self.plan.outputs());
        let outputs =
            outputs.map(|(output, &layout)| place(count, output.1, layout, None)).collect::<Result<Vec<_>>>()?;
        let mut outputs: Vec<_> = outputs.iter().collect();
        let replaced = self.problem.task.replaceable_input().filter(|_| self.placement == Placement::InPlace);
        if let Some(input) = replaced {
            outputs[0] = &inputs[input];
        }
        let statuses = Layout::row_major([self.problem.shape[0], 1, self.problem.task.has_status().into()]);
        let statuses = Placed::<i32>::new(stream, statuses, guard, fill, None)?;
        let margin = guard / WORKSPACE_ALIGNMENT * WORKSPACE_ALIGNMENT;
        let workspace = DeviceBuffer::<u8>::new(subject.device, self.plan.workspace_bytes() + 2 * margin)?;
        workspace.fill_bytes(stream, fill)?;

        let sources: Vec<_> = inputs.iter().map(|input| input.pointer().cast_const()).collect();
        let targets: Vec<_> = outputs.iter().map(|output| output.pointer()).collect();
        let scratch = workspace.as_mut_ptr().wrapping_add(margin);
        // SAFETY: each buffer spans its layout in the plan, and the reads below wait for the work.
        drive(stream, &|| unsafe { self.plan.run(&sources, &targets, statuses.pointer(), scratch, stream.as_raw()) })?;

        for start in [0, workspace.len() - margin] {
            let mut bytes = vec![0; margin];
            workspace.read(stream, start, &mut bytes)?;
            ensure!(bytes.iter().all(|&byte| byte == fill), "memory beside the workspace was written");
        }
        for (index, input) in inputs.iter().enumerate().filter(|(index, _)| Some(*index) != replaced) {
            ensure!(input.is_untouched(stream)?, "input {index} was written");
        }
        let read = |(index, output): (usize, &Held<T>)| output.read(stream).context(format!("output {index}"));
        Ok(Results {
            outputs: outputs.into_iter().enumerate().map(read).collect::<Result<_>>()?,
            statuses: statuses.read(stream).context("the statuses")?.into_iter().collect(),
        })
    }
}
