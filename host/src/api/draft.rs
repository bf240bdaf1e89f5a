//! A plan whose launches are chosen and not yet compiled. It is cheap to make, and can be measured and printed.
//!
//! The element is a tag here, so the planners are compiled once with this crate, and not again in each that uses it.

use super::buffers::Buffers;
use super::{Layout, Port, Signature, UntypedPlan};
use crate::device::Program;
use crate::element::Tag;
use crate::operations::{self, Call, Job};
use crate::plan::{Builder, Launches, Operand, Tuning};
use crate::{Device, Precision, Result};
use std::collections::BTreeSet;
use std::fmt;

pub struct Draft {
    pub buffers: Buffers,
    work: Work<Launches>,
    device: Device,
    tuning: Tuning,
}

/// What a plan does: launch kernels, which are in the form `K`, or run a job on the `cpu` device.
pub enum Work<K> {
    Kernels(K),
    Cpu(Box<dyn Job>),
}

impl<K> Work<K> {
    pub fn describe(&self, out: &mut fmt::Formatter, launches: fn(&K) -> &Launches) -> fmt::Result {
        match self {
            Work::Kernels(kernels) => write!(out, "{}", launches(kernels)),
            Work::Cpu(_) => writeln!(out, "no launches: the CPU's cores share the batch, and compute in f64"),
        }
    }
}

impl Draft {
    /// The layouts, the statuses' among them, have been checked.
    pub fn new(signature: &Signature, inputs: &[Layout], outputs: &[Layout], replaced: Option<usize>) -> Result<Draft> {
        let (device, tuning) = (signature.options.chosen_device(), signature.options.tuning.clone());
        let mut call = call(signature, inputs, outputs);
        if let Some(input) = replaced {
            call.results[0].0 = call.inputs[input].0;
        }
        if device == Device::cpu() {
            call.settings.precision = Precision::Full;
        }
        let job = match signature.element {
            Tag::F32 => operations::bind::<f32>(signature.operation, &call)?,
            Tag::F64 => operations::bind::<f64>(signature.operation, &call)?,
        };
        let (work, workspace_bytes) = match device.capabilities()? {
            None => (Work::Cpu(job), 0),
            Some(capabilities) => {
                let mut builder = Builder::new(capabilities, call.settings.precision, &tuning);
                job.plan(&mut builder);
                let launches = builder.finish()?;
                let workspace_bytes = launches.workspace_bytes;
                (Work::Kernels(launches), workspace_bytes)
            }
        };
        let buffers = Buffers::new(signature, inputs, outputs, replaced, workspace_bytes);
        Ok(Draft { buffers, work, device, tuning })
    }

    /// The memory that the `cpu` device allocates for itself, or `None` if the plan is of kernels.
    pub fn cpu_bytes(&self) -> Option<usize> {
        match &self.work {
            Work::Kernels(_) => None,
            Work::Cpu(job) => Some(job.footprint().bytes()),
        }
    }

    /// Compiles the kernels.
    pub fn prepare(self) -> Result<UntypedPlan> {
        let work = match self.work {
            Work::Kernels(launches) => Work::Kernels(Program::new(self.device, launches, &self.tuning)?),
            Work::Cpu(job) => Work::Cpu(job),
        };
        Ok(UntypedPlan { buffers: self.buffers, work })
    }
}

fn call(signature: &Signature, inputs: &[Layout], outputs: &[Layout]) -> Call {
    let (batch, count) = (outputs[0].shape()[0], signature.result_count());
    let operands = |ports: &[Port], layouts: &[Layout], first: usize| {
        let each = ports.iter().zip(layouts).zip(first..);
        each.map(|((port, layout), index)| (layout.operand(index, batch), port.data_type())).collect()
    };
    Call {
        inputs: operands(signature.inputs(), inputs, 0),
        results: operands(signature.outputs(), &outputs[..count], inputs.len()),
        status: outputs.get(count).map_or(Operand::absent(), |status| status.operand(inputs.len() + count, batch)),
        settings: signature.settings(),
    }
}

/// The names of the kernels that a plan for row-major outputs would launch.
pub fn kernels(signature: &Signature, inputs: &[Layout]) -> Result<BTreeSet<&'static str>> {
    let Work::Kernels(launches) = signature.draft(inputs)?.work else { return Ok(BTreeSet::new()) };
    Ok(launches.steps.iter().map(|step| step.kernel.name).collect())
}

impl fmt::Display for Draft {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.work.describe(out, |launches| launches)
    }
}
