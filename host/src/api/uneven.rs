//! The plan for matrices of different shapes.

use super::buffers::Buffers;
use super::work::Work;
use super::{Layout, Signature};
use crate::device::Program;
use crate::plan::Bindings;
use crate::{Error, Result};
use std::ffi::c_void;
use std::fmt;

/// An [`UntypedPlan`](crate::UntypedPlan) for a list of calls, each with layouts and buffers of its own.
///
/// A GPU pads matrices of like size to one shape and computes them as a batch, so thousands take a few dozen launches.
/// [`Signature::plan_each`] makes it.
pub struct UnevenPlan {
    calls: Vec<Buffers>,
    /// How many inputs and outputs each call has.
    ports: [usize; 2],
    workspace_bytes: usize,
    work: Work<Program>,
}

impl Signature {
    /// Plans the operation once for each list of input layouts, with [row-major outputs](Self::output_layouts).
    ///
    /// # Errors
    /// As for [`plan`](Self::plan). The message counts the calls from 0.
    pub fn plan_each<'a>(&self, calls: impl IntoIterator<Item = &'a [Layout]>) -> Result<UnevenPlan> {
        let with_outputs = |(index, inputs)| Ok((inputs, self.output_layouts(inputs).map_err(of_call(index))?));
        let layouts = calls.into_iter().enumerate().map(with_outputs).collect::<Result<Vec<_>>>()?;
        let ports = [self.inputs().len(), self.outputs().len()];
        let firsts = (0..).step_by(ports[0] + ports[1]);
        let work =
            Work::new(self, layouts.iter().zip(firsts).map(|(it, first)| self.call(it.0, &it.1, first)).collect())?;
        let workspace_bytes = work.workspace_bytes();
        let calls = layouts.iter().map(|(inputs, outputs)| Buffers::new(self, inputs, outputs, None, workspace_bytes));
        Ok(UnevenPlan { calls: calls.collect(), ports, workspace_bytes, work: work.prepare(&self.options)? })
    }
}

impl UnevenPlan {
    /// The layouts of each call's outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = &[Layout]> {
        self.calls.iter().map(Buffers::outputs)
    }

    /// The size of the workspace that [`run`](Self::run) needs, which holds the padded matrices too.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// Puts the work on `stream`. `inputs` has the first call's pointers and then the next one's, and so has `outputs`.
    ///
    /// # Errors
    /// As for [`UntypedPlan::run`](crate::UntypedPlan::run). One call's buffers are not compared with another's.
    ///
    /// # Safety
    /// As for [`UntypedPlan::run`](crate::UntypedPlan::run). No output overlaps a buffer of another call.
    pub unsafe fn run(
        &self,
        inputs: &[*const c_void],
        outputs: &[*mut c_void],
        workspace: *mut c_void,
        stream: *mut c_void,
    ) -> Result<()> {
        let (expected, given) = (self.ports.map(|count| count * self.calls.len()), [inputs.len(), outputs.len()]);
        if given != expected {
            return Err(Error::Invalid(format!("the plan's inputs and outputs number {expected:?}, not {given:?}")));
        }
        let ([input_count, output_count], workspace) = (self.ports, workspace as u64);
        let (mut addresses, each) = (Vec::with_capacity(inputs.len() + outputs.len()), input_count + output_count);
        for (index, (inputs, outputs)) in inputs.chunks(input_count).zip(outputs.chunks(output_count)).enumerate() {
            let (inputs, outputs) = (inputs.iter().map(|&it| it as u64), outputs.iter().map(|&it| it as u64));
            addresses.extend(&self.calls[index].check(inputs, outputs, workspace).map_err(of_call(index))?[..each]);
        }
        let regions = || {
            let calls = self.calls.iter().zip(addresses.chunks(each));
            calls.flat_map(|(buffers, own)| buffers.regions(own, workspace)).collect()
        };
        // SAFETY: the caller's promise.
        unsafe { self.work.start(&Bindings::new(&addresses, workspace), regions, stream) }
    }
}

/// Says which call an error is about.
pub(super) fn of_call(index: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid(cause) => Error::Invalid(format!("at index {index} of the list, {cause}")),
        other => other,
    }
}

impl fmt::Display for UnevenPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.work.describe(out, Program::launches)
    }
}

impl fmt::Debug for UnevenPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("UnevenPlan").field("calls", &self.calls.len()).finish_non_exhaustive()
    }
}
