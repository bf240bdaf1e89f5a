//! The plan beneath all others, whose element is chosen at run time.

use super::Layout;
use super::buffers::Buffers;
use super::work::Work;
use crate::device::Program;
use crate::plan::Bindings;
use crate::{Error, Result};
use std::ffi::c_void;
use std::fmt;

/// A [`Plan`](crate::Plan) whose element is chosen at run time, as bindings to other languages need.
///
/// A [`Signature`](crate::Signature) makes it, and gives the type of each buffer. The statuses are an output like any
/// other.
///
/// ```
/// use trifactor::{DataType, Device, Layout, Operation, Options};
///
/// let signature = Options::new().device(Device::cpu()).signature(Operation::Cholesky, DataType::F64)?;
/// let plan = signature.plan(&[Layout::row_major([1, 2, 2])])?;
/// let (a, mut l, mut status) = ([4.0_f64, 2.0, 2.0, 5.0], [0.0_f64; 4], [-1_i32]);
/// let (outputs, null) = ([l.as_mut_ptr().cast(), status.as_mut_ptr().cast()], std::ptr::null_mut());
/// // SAFETY: the arrays have the ports' types and the plan's sizes, and the CPU needs no workspace.
/// unsafe { plan.run(&[a.as_ptr().cast()], &outputs, null, null) }?;
/// assert_eq!((l, status), ([2.0, 0.0, 1.0, 2.0], [0]));
/// # Ok::<(), trifactor::Error>(())
/// ```
pub struct UntypedPlan {
    pub(super) buffers: Buffers,
    pub(super) work: Work<Program>,
}

impl UntypedPlan {
    /// The layout of each of the [signature's outputs](crate::Signature::outputs).
    pub fn outputs(&self) -> &[Layout] {
        self.buffers.outputs()
    }

    /// The size of the workspace that [`run`](Self::run) needs, which may be 0.
    pub fn workspace_bytes(&self) -> usize {
        self.buffers.workspace_bytes()
    }

    /// Puts the work on `stream`, as [`Plan::run`](crate::Plan::run) does, with one pointer for each port.
    ///
    /// # Errors
    /// As for [`Plan::run`](crate::Plan::run).
    ///
    /// # Safety
    /// As for [`Plan::run`](crate::Plan::run), where each buffer holds the type of its port.
    pub unsafe fn run(
        &self,
        inputs: &[*const c_void],
        outputs: &[*mut c_void],
        workspace: *mut c_void,
        stream: *mut c_void,
    ) -> Result<()> {
        let (inputs, outputs) = (inputs.iter().map(|&it| it as u64), outputs.iter().map(|&it| it as u64));
        let addresses = self.buffers.check(inputs, outputs, workspace as u64)?;
        // SAFETY: the caller's promise.
        unsafe { self.start(&Bindings::new(&addresses, workspace as u64), stream) }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    pub(super) unsafe fn start(&self, at: &Bindings, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.work.start(at, || self.buffers.regions(at.arguments, at.workspace), stream) }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    pub(super) unsafe fn time_launches(&self, at: &Bindings, stream: *mut c_void) -> Result<Vec<(&'static str, f64)>> {
        match &self.work {
            // SAFETY: the caller's promise.
            Work::Kernels(program) => unsafe { program.time_launches(at, stream) },
            Work::Cpu(_) => Err(Error::Unavailable("the cpu device has no launches".into())),
        }
    }
}

impl fmt::Display for UntypedPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.work.describe(out, Program::launches)
    }
}

impl fmt::Debug for UntypedPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("UntypedPlan").field("outputs", &self.outputs()).finish_non_exhaustive()
    }
}
