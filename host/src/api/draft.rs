//! A plan before and after its kernels are compiled.
//!
//! Nothing here is generic, so the planners are compiled once with this crate, and not again in each that uses it.

use super::{Layout, Operation, Options, empty};
use crate::device::{Program, cpu};
use crate::job::Job;
use crate::plan::{Bindings, Builder, Launches, Step, Tuning};
use crate::{Device, Error, Real, Result};
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fmt;

/// The memory that a plan runs on.
#[derive(Debug)]
pub struct Signature {
    pub element_bytes: usize,
    pub inputs: Vec<Layout>,
    pub outputs: Vec<Layout>,
    /// Empty if the operation has no statuses.
    pub status: Layout,
    /// The input that the first output replaces.
    pub replaced: Option<usize>,
    pub workspace_bytes: usize,
}

impl Signature {
    /// The layout and the element's size of each of the caller's buffers: inputs, outputs, statuses.
    pub fn arguments(&self) -> impl Iterator<Item = (Layout, usize)> {
        let matrices = self.inputs.iter().chain(&self.outputs).map(|&layout| (layout, self.element_bytes));
        matrices.chain([(self.status, size_of::<i32>())])
    }
}

/// A checked plan whose kernels are in the form `K`.
pub struct Staged<K> {
    pub signature: Signature,
    work: Work<K>,
}

enum Work<K> {
    Kernels(K),
    CpuSingle(Box<Job<f32>>),
    CpuDouble(Box<Job<f64>>),
}

/// Launches that are chosen but not compiled.
pub struct Chosen {
    launches: Launches,
    device: Device,
    tuning: Tuning,
}

/// A plan that is cheap to make, and can be measured and printed.
pub type Draft = Staged<Chosen>;

/// A plan that can run.
pub type Prepared = Staged<Program>;

impl Draft {
    pub fn new(
        options: &Options,
        operation: Operation,
        element_bytes: usize,
        inputs: &[Layout],
        outputs: &[Layout],
        replaced: Option<usize>,
    ) -> Result<Draft> {
        let shapes = |layouts: &[Layout]| layouts.iter().map(Layout::shape).collect::<Vec<_>>();
        let (expected, given) = (shapes(&operation.output_layouts(options, inputs)?), shapes(outputs));
        if given != expected {
            return Err(Error::Invalid(format!("the outputs must have the shapes {expected:?}, not {given:?}")));
        }
        for output in outputs {
            output.check_size("an output")?;
            if !output.is_disjoint() {
                return Err(Error::Invalid(format!("an output's elements overlap or interleave: {output:?}")));
            }
        }
        let status = Layout::row_major([expected[0][0], 1, usize::from(operation.has_status())]);
        let (inputs, outputs) = (inputs.to_vec(), outputs.to_vec());
        let mut signature = Signature { element_bytes, inputs, outputs, status, replaced, workspace_bytes: 0 };
        let work = match element_bytes {
            4 => choose(options, operation, &signature, Work::CpuSingle)?,
            _ => choose(options, operation, &signature, Work::CpuDouble)?,
        };
        if let Work::Kernels(chosen) = &work {
            signature.workspace_bytes = chosen.launches.workspace_bytes;
        }
        Ok(Draft { signature, work })
    }

    /// The memory that the `cpu` device allocates for itself, or `None` if the plan is of kernels.
    pub fn cpu_bytes(&self) -> Option<usize> {
        match &self.work {
            Work::Kernels(_) => None,
            Work::CpuSingle(job) => Some(cpu::working_bytes(job)),
            Work::CpuDouble(job) => Some(cpu::working_bytes(job)),
        }
    }

    pub fn prepare(self) -> Result<Prepared> {
        let work = match self.work {
            Work::Kernels(Chosen { launches, device, tuning }) => {
                Work::Kernels(Program::new(device, launches, &tuning)?)
            }
            Work::CpuSingle(job) => Work::CpuSingle(job),
            Work::CpuDouble(job) => Work::CpuDouble(job),
        };
        Ok(Prepared { signature: self.signature, work })
    }
}

impl Options {
    /// The names of the kernels that a plan for row-major outputs would launch.
    pub(crate) fn kernels(
        &self,
        operation: Operation,
        element_bytes: usize,
        inputs: &[Layout],
    ) -> Result<BTreeSet<&'static str>> {
        let draft = Draft::new(self, operation, element_bytes, inputs, &operation.output_layouts(self, inputs)?, None)?;
        let Work::Kernels(Chosen { launches, .. }) = draft.work else { return Ok(BTreeSet::new()) };
        let name = |step: &Step| if let Step::Launch { kernel, .. } = step { Some(kernel.name) } else { None };
        Ok(launches.steps.iter().filter_map(name).collect())
    }
}

fn choose<T: Real>(
    options: &Options,
    operation: Operation,
    signature: &Signature,
    on_cpu: fn(Box<Job<T>>) -> Work<Chosen>,
) -> Result<Work<Chosen>> {
    let batch = signature.status.shape()[0];
    let layouts = signature.inputs.iter().chain(&signature.outputs);
    let mut operands: Vec<_> = layouts.enumerate().map(|(index, layout)| layout.operand(index, batch)).collect();
    if let Some(input) = signature.replaced {
        operands[signature.inputs.len()] = operands[input];
    }
    let job = operation.job(options, &operands, signature.status.operand(operands.len(), batch))?;

    let device = options.chosen_device();
    let Some(limits) = device.limits() else { return Ok(on_cpu(Box::new(job))) };
    let mut builder = Builder::new(limits, options.precision, &options.tuning)?;
    empty::plan_any(job, &mut builder)?;
    Ok(Work::Kernels(Chosen { launches: builder.finish(), device, tuning: options.tuning.clone() }))
}

impl Prepared {
    /// # Safety
    /// As for [`Plan::run`](crate::Plan::run).
    pub unsafe fn run(&self, at: &Bindings, stream: *mut c_void) -> Result<()> {
        let regions = || {
            let arguments = self.signature.arguments().zip(at.arguments);
            let spans = arguments.map(|((layout, element_bytes), &address)| layout.span(address, element_bytes));
            spans.chain(std::iter::once(at.workspace..at.workspace + self.signature.workspace_bytes as u64)).collect()
        };
        // SAFETY: the caller's promise.
        unsafe {
            match &self.work {
                Work::Kernels(program) => program.run(at, regions, stream),
                Work::CpuSingle(job) => cpu::run(job, at),
                Work::CpuDouble(job) => cpu::run(job, at),
            }
        }
    }

    /// # Safety
    /// As for [`Plan::run`](crate::Plan::run).
    pub unsafe fn time_launches(&self, at: &Bindings, stream: *mut c_void) -> Result<Vec<(&'static str, f64)>> {
        match &self.work {
            // SAFETY: the caller's promise.
            Work::Kernels(program) => unsafe { program.time_launches(at, stream) },
            _ => Err(Error::Unavailable("the cpu device has no launches".into())),
        }
    }
}

impl<K> Staged<K> {
    fn describe(&self, out: &mut fmt::Formatter, launches: fn(&K) -> &Launches) -> fmt::Result {
        match &self.work {
            Work::Kernels(kernels) => write!(out, "{}", launches(kernels)),
            _ => writeln!(out, "no launches: the CPU's cores share the batch, and compute in f64"),
        }
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.describe(out, |chosen| &chosen.launches)
    }
}

impl fmt::Display for Prepared {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.describe(out, Program::launches)
    }
}
