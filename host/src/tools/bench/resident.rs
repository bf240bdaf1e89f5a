//! A case's operands on its device: several distinct batches one after another, each with outputs of its own.

use super::Benchmark;
use crate::tools::generate::{Covariance, Family, Gaussian, Rows};
use crate::tools::task::Task;
use crate::tools::verify::{self, Measure};
use crate::{Device, DeviceBuffer, Layout, Options, Plan, Real, Result, Stream};
use ndarray::Array3;

/// The plan of `case`, for row-major operands.
pub fn plan<T: Real>(case: &Benchmark, options: &Options) -> Result<Plan<T>> {
    let (operation, options) = case.task.request(options);
    let layouts: Vec<_> = case.task.input_shapes(case.shape, case.sides).into_iter().map(Layout::row_major).collect();
    options.plan(operation, &layouts)
}

/// One operand of every copy.
struct Copies<T: Real> {
    shape: [usize; 3],
    buffer: DeviceBuffer<T>,
}

impl<T: Real> Copies<T> {
    fn new(device: Device, shape: [usize; 3], copies: usize) -> Result<Self> {
        Ok(Copies { shape, buffer: DeviceBuffer::new(device, shape.into_iter().fold(copies, usize::saturating_mul))? })
    }

    fn pointer(&self, copy: usize) -> *mut T {
        self.buffer.as_mut_ptr().wrapping_add(copy * self.shape.iter().product::<usize>())
    }

    fn first_matrices(&self, stream: &Stream, count: usize) -> Result<Array3<T>> {
        let [_, rows, columns] = self.shape;
        let mut values = vec![T::ZERO; count * rows * columns];
        self.buffer.read(stream, 0, &mut values)?;
        Ok(Array3::from_shape_vec([count, rows, columns], values).expect("the length is the shape's"))
    }
}

pub struct Resident<'a, T: Real> {
    case: &'a Benchmark,
    stream: &'a Stream,
    inputs: Vec<Copies<T>>,
    outputs: Vec<Copies<T>>,
    status: DeviceBuffer<i32>,
    workspace: DeviceBuffer<u8>,
}

impl<'a, T: Real> Resident<'a, T> {
    /// Generates the inputs, with room for what any of `plans` needs. They must all be plans of `case`.
    pub fn new(case: &'a Benchmark, stream: &'a Stream, plans: &[Plan<T>], copies: usize) -> Result<Self> {
        let device = stream.device();
        let allocate = |shapes: Vec<_>| shapes.into_iter().map(|shape| Copies::new(device, shape, copies)).collect();
        let inputs: Result<_> = allocate(case.task.input_shapes(case.shape, case.sides));
        let resident = Resident {
            case,
            stream,
            inputs: inputs?,
            outputs: allocate(plans[0].outputs().iter().map(Layout::shape).collect())?,
            status: DeviceBuffer::new(device, copies * case.shape[0])?,
            workspace: DeviceBuffer::new(device, plans.iter().map(Plan::workspace_bytes).max().unwrap_or(0))?,
        };
        for (index, Copies { shape: [batch, rows, columns], buffer }) in resident.inputs.iter().enumerate() {
            let (shape, seed) = ([copies * batch, *rows, *columns], case.seed.wrapping_add(index as u64));
            match index {
                0 if case.task.is_rectangular() => {
                    Gaussian::new(shape, case.family, case.decades, seed).upload(stream, buffer)?
                }
                0 => Covariance { batch: shape[0], n: *rows, seed }.upload(stream, buffer)?,
                _ => Gaussian::new(shape, Family::Dense, 0.0, seed).upload(stream, buffer)?,
            }
        }
        Ok(resident)
    }

    /// Fills the outputs with NaN, so that one plan cannot pass on the results of another.
    pub fn spoil_outputs(&self) -> Result<()> {
        self.outputs.iter().try_for_each(|output| output.buffer.fill_bytes(self.stream, 0xff))
    }

    fn pointers(&self, copy: usize) -> (Vec<*const T>, Vec<*mut T>, *mut i32) {
        (
            self.inputs.iter().map(|input| input.pointer(copy).cast_const()).collect(),
            self.outputs.iter().map(|output| output.pointer(copy)).collect(),
            self.status.as_mut_ptr().wrapping_add(copy * self.case.shape[0]),
        )
    }

    /// Starts `plan` on one copy.
    pub fn run(&self, plan: &Plan<T>, copy: usize) -> Result<()> {
        let (inputs, outputs, status) = self.pointers(copy);
        // SAFETY: the buffers were sized for this plan, and only this stream uses them.
        unsafe { plan.run(&inputs, &outputs, status, self.workspace.as_mut_ptr(), self.stream.as_raw()) }
    }

    /// The kernel and the microseconds of each of `plan`'s launches.
    pub fn time_launches(&self, plan: &Plan<T>) -> Result<Vec<(&'static str, f64)>> {
        let (inputs, outputs, status) = self.pointers(0);
        // SAFETY: as in `run`.
        unsafe { plan.time_launches(&inputs, &outputs, status, self.workspace.as_mut_ptr(), self.stream.as_raw()) }
    }

    /// The statuses of the first copy.
    pub fn statuses(&self) -> Result<Vec<i32>> {
        let mut statuses = vec![0; self.case.shape[0]];
        self.status.read(self.stream, 0, &mut statuses)?;
        Ok(statuses)
    }

    /// The worst ratios of the first copy's first matrices, `most` of them at most.
    pub fn verify(&self, most: usize) -> Result<Vec<Measure>> {
        let count = most.min(self.case.shape[0]);
        if self.case.task == Task::CHOLESKY && self.stream.device().is_gpu() {
            let (a, l) = (&self.inputs[0].buffer, &self.outputs[0].buffer);
            return verify::on_device::cholesky(self.stream, [count, self.case.shape[1]], a, l);
        }
        let read = |operands: &[Copies<T>]| -> Result<Vec<_>> {
            operands.iter().map(|operand| operand.first_matrices(self.stream, count)).collect()
        };
        Ok(verify::worst_of(verify::each(self.case.task, &read(&self.inputs)?, &read(&self.outputs)?)))
    }
}
