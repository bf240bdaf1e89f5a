//! Collects a plan's steps and lays out its workspace.

use super::{Bindings, Buffer, Launches, Limits, Operand, Step, Tuning, WORKSPACE_ALIGNMENT};
use crate::{Precision, Result};
use kernels_gpu::entry::{Grid, Kernel, Target};

/// A plan in the making.
pub struct Builder {
    pub limits: Limits,
    pub precision: Precision,
    pub tuning: Tuning,
    steps: Vec<Step>,
    bytes_in_use: usize,
    most_bytes: usize,
}

impl Builder {
    /// An empty plan for a device with these limits.
    pub fn new(limits: Limits, precision: Precision, tuning: &Tuning) -> Result<Self> {
        let limits = tuning.narrow(limits)?;
        Ok(Builder { limits, precision, tuning: tuning.clone(), steps: Vec::new(), bytes_in_use: 0, most_bytes: 0 })
    }

    /// Whether the device can run `kernel`.
    pub fn supports<A>(&self, kernel: &Kernel<A>) -> bool {
        (self.limits.hopper || kernel.info.target == Target::Portable)
            && kernel.info.shared_bytes as usize <= self.limits.shared_bytes
    }

    /// The first of `instances` that takes the arguments `A` and that the device can run. This is how a generic planner
    /// finds the kernel for its type: `plan.instance(&[&entry::name_f32, &entry::name_f64])`.
    pub fn instance<A>(&self, instances: &[&'static dyn std::any::Any]) -> &'static Kernel<A> {
        self.usable(instances).next().expect("every type has a portable instance")
    }

    /// Those of `instances` that take the arguments `A` and that the device can run, in order.
    pub fn usable<A: 'static>(
        &self,
        instances: &[&'static dyn std::any::Any],
    ) -> impl Iterator<Item = &'static Kernel<A>> {
        instances.iter().filter_map(|instance| instance.downcast_ref()).filter(|kernel| self.supports(kernel))
    }

    /// Adds a launch. `arguments` is called on every run, with that run's addresses.
    pub fn launch<A>(
        &mut self,
        kernel: &'static Kernel<A>,
        grid: Grid,
        arguments: impl Fn(&Bindings) -> A + Send + Sync + 'static,
    ) {
        assert!(self.supports(kernel), "{} was planned for a device that cannot run it", kernel.info.name);
        if grid.blocks > 0 {
            let with_arguments = Box::new(move |at: &Bindings, launch: &mut dyn FnMut(*const u8)| {
                let arguments = arguments(at);
                launch((&raw const arguments).cast())
            });
            self.steps.push(Step::Launch { kernel: &kernel.info, grid, with_arguments });
        }
    }

    /// Adds a step that zeroes `operand`, which must be contiguous.
    pub fn zero<T>(&mut self, operand: Operand<T>) {
        let words = operand.shape().iter().product::<usize>() * size_of::<T>() / 4;
        self.steps.push(Step::Zero { buffer: operand.buffer, offset_bytes: operand.offset_bytes as usize, words });
    }

    /// Reserves row-major workspace. It starts with arbitrary contents.
    pub fn scratch<T>(&mut self, shape: [usize; 3]) -> Operand<T> {
        let mut operand = Operand::contiguous(Buffer::Workspace, shape);
        operand.offset_bytes = self.bytes_in_use as isize;
        self.bytes_in_use += (shape.iter().product::<usize>() * size_of::<T>()).next_multiple_of(WORKSPACE_ALIGNMENT);
        self.most_bytes = self.most_bytes.max(self.bytes_in_use);
        operand
    }

    /// Like [`scratch`](Self::scratch), with rows padded to whole vectors of 16 bytes unless they are shorter than one.
    pub fn aligned_scratch<T>(&mut self, [batch, rows, columns]: [usize; 3]) -> Operand<T> {
        let vector = 16 / size_of::<T>();
        let pitch = if columns < vector { columns } else { columns.next_multiple_of(vector) };
        self.scratch([batch, rows, pitch]).block(0..rows, 0..columns)
    }

    /// Runs `part`, then frees the workspace that it reserved for later steps to use.
    pub fn scoped<R>(&mut self, part: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.bytes_in_use;
        let result = part(self);
        self.bytes_in_use = before;
        result
    }

    /// The finished plan.
    pub fn finish(self) -> Launches {
        Launches { steps: self.steps, workspace_bytes: self.most_bytes }
    }
}
