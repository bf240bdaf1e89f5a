//! A plan whose launches are chosen and not yet compiled. It is cheap to make, and can be measured and printed.

use super::buffers::Buffers;
use super::work::Work;
use super::{Layout, Options, Signature, UntypedPlan};
use crate::Result;
use crate::plan::Launches;
use std::collections::BTreeSet;
use std::fmt;

pub struct Draft {
    pub buffers: Buffers,
    work: Work<Launches>,
    options: Options,
}

impl Draft {
    /// The layouts, the statuses' among them, have been checked.
    pub fn new(signature: &Signature, inputs: &[Layout], outputs: &[Layout], replaced: Option<usize>) -> Result<Draft> {
        let mut call = signature.call(inputs, outputs, 0);
        if let Some(input) = replaced {
            call.results[0].0 = call.inputs[input].0;
        }
        let work = Work::new(signature, vec![call])?;
        let buffers = Buffers::new(signature, inputs, outputs, replaced, work.workspace_bytes());
        Ok(Draft { buffers, work, options: signature.options.clone() })
    }

    /// The memory that the `cpu` device allocates for itself, or `None` if the plan is of kernels.
    pub fn cpu_bytes(&self) -> Option<usize> {
        match &self.work {
            Work::Kernels(_) => None,
            Work::Cpu(jobs) => Some(jobs.iter().map(|job| job.footprint().bytes()).sum()),
        }
    }

    /// Compiles the kernels.
    pub fn prepare(self) -> Result<UntypedPlan> {
        Ok(UntypedPlan { buffers: self.buffers, work: self.work.prepare(&self.options)? })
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
