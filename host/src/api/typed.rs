//! The lower level: a plan made once for a shape, and run on the caller's memory and stream.

use super::buffers::Addresses;
use super::{Layout, Options, Signature, UntypedPlan};
use crate::operations::Operation;
use crate::plan::Bindings;
use crate::{Element, Error, Result};
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

/// One operation, prepared for one device and one set of layouts.
///
/// Making a plan chooses the method and compiles its kernels. Running it allocates no buffer and does not wait for the
/// GPU, so it can be captured in a CUDA graph. Threads may run one plan at once, each with a workspace of its own.
/// A plan displays as the list of its launches.
///
/// ```
/// use trifactor::{Device, DeviceBuffer, Layout, Operation, Options, Stream};
///
/// let device = Device::auto();
/// let plan = Options::new().device(device).plan::<f32>(Operation::Cholesky, &[Layout::row_major([2, 2, 2])])?;
///
/// let stream = Stream::new(device)?;
/// let a = DeviceBuffer::from_slice(&stream, &[4.0, 2.0, 2.0, 5.0, 1.0, 1.0, 1.0, 1.0])?;
/// let l = DeviceBuffer::new(device, plan.outputs()[0].elements())?;
/// let status = DeviceBuffer::new(device, 2)?;
/// let workspace = DeviceBuffer::new(device, plan.workspace_bytes())?;
/// // SAFETY: the buffers have the plan's sizes, and outlive the work.
/// unsafe { plan.run(&[a.as_ptr()], &[l.as_mut_ptr()], status.as_mut_ptr(), workspace.as_mut_ptr(), stream.as_raw()) }?;
///
/// assert_eq!(status.to_vec(&stream)?, [0, 2]); // The second matrix is singular.
/// assert!((l.to_vec(&stream)?[0] - 2.0).abs() < 1e-6);
/// # Ok::<(), trifactor::Error>(())
/// ```
pub struct Plan<T> {
    untyped: UntypedPlan,
    /// The number of outputs before the statuses.
    result_count: usize,
    element: PhantomData<fn() -> T>,
}

impl Options {
    /// Plans `operation` for inputs of these layouts, and row-major outputs.
    ///
    /// An input may have a batch of one, and is then shared by the whole batch.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the layouts or settings do not suit the operation.
    pub fn plan<T: Element>(&self, operation: Operation, inputs: &[Layout]) -> Result<Plan<T>> {
        Plan::new(self, operation, |signature| signature.plan(inputs))
    }

    /// Like [`plan`](Self::plan), for outputs of these layouts. No two elements of an output may share an address.
    pub fn plan_strided<T: Element>(
        &self,
        operation: Operation,
        inputs: &[Layout],
        outputs: &[Layout],
    ) -> Result<Plan<T>> {
        Plan::new(self, operation, |signature| signature.plan_strided(inputs, outputs))
    }

    /// Like [`plan`](Self::plan), but the first output replaces the input that [`Operation`] names.
    ///
    /// Pass that buffer to [`Plan::run`] as both.
    pub fn plan_in_place<T: Element>(&self, operation: Operation, inputs: &[Layout]) -> Result<Plan<T>> {
        Plan::new(self, operation, |signature| signature.plan_in_place(inputs))
    }
}

impl<T: Element> Plan<T> {
    fn new(
        options: &Options,
        operation: Operation,
        plan: impl FnOnce(&Signature) -> Result<UntypedPlan>,
    ) -> Result<Self> {
        let signature = Signature::new(options, operation, T::TAG);
        Ok(Plan { untyped: plan(&signature)?, result_count: signature.result_count(), element: PhantomData })
    }

    /// The layouts of the outputs.
    pub fn outputs(&self) -> &[Layout] {
        &self.untyped.outputs()[..self.result_count]
    }

    /// The size of the workspace that [`run`](Self::run) needs, which may be 0.
    pub fn workspace_bytes(&self) -> usize {
        self.untyped.workspace_bytes()
    }

    /// Puts the work on `stream`, a `CUstream` or `cudaStream_t`. Null is CUDA's default stream.
    ///
    /// An output that is a permutation or a rank holds `i64`, and a real input or output of a complex operation holds
    /// [`T::Component`](Element::Component), so their pointers must be cast. Each pointer is aligned to the size of
    /// what it holds.
    ///
    /// `status` receives one integer for each matrix, and may be null if the operation has no statuses. `workspace` is
    /// aligned to 256 bytes; its contents do not matter, and it may be null if none is needed. Off the GPU the
    /// pointers are host memory, the stream is ignored, and the work is done when this returns.
    ///
    /// # Errors
    /// [`Error::Invalid`] for the wrong number of pointers, for one that is null or misaligned, and for an output,
    /// the statuses or the workspace at the address of another buffer, or overlapping one where neither has gaps;
    /// [`Error::Device`] if the driver refuses a launch.
    ///
    /// # Safety
    /// Every pointer addresses memory on the plan's device, of the plan's layout or size, and `stream` belongs to that
    /// device's primary context. Until the work is done the memory stays allocated, nothing writes the inputs, and
    /// nothing touches the rest. Outputs, statuses and workspace overlap nothing, except as planned in place.
    pub unsafe fn run(
        &self,
        inputs: &[*const T],
        outputs: &[*mut T],
        status: *mut i32,
        workspace: *mut u8,
        stream: *mut c_void,
    ) -> Result<()> {
        let arguments = self.bind(inputs, outputs, status, workspace)?;
        // SAFETY: the caller's promise.
        unsafe { self.untyped.start(&Bindings::new(&arguments, workspace as u64), stream) }
    }

    /// Runs the plan on a GPU, waits, and gives the kernel and the microseconds of each launch.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[doc(hidden)]
    pub unsafe fn time_launches(
        &self,
        inputs: &[*const T],
        outputs: &[*mut T],
        status: *mut i32,
        workspace: *mut u8,
        stream: *mut c_void,
    ) -> Result<Vec<(&'static str, f64)>> {
        let arguments = self.bind(inputs, outputs, status, workspace)?;
        // SAFETY: the caller's promise.
        unsafe { self.untyped.time_launches(&Bindings::new(&arguments, workspace as u64), stream) }
    }

    /// Checks what can be checked of the pointers, and lists them in the plan's order.
    fn bind(&self, inputs: &[*const T], outputs: &[*mut T], status: *mut i32, workspace: *mut u8) -> Result<Addresses> {
        if outputs.len() != self.result_count {
            let (expected, given) = (self.result_count, outputs.len());
            return Err(Error::Invalid(format!("the plan's outputs number {expected}, not {given}")));
        }
        let status = (self.untyped.outputs().len() > self.result_count).then_some(status as u64);
        let outputs = outputs.iter().map(|&output| output as u64).chain(status);
        self.untyped.buffers.check(inputs.iter().map(|&input| input as u64), outputs, workspace as u64)
    }
}

impl<T> fmt::Display for Plan<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.untyped, out)
    }
}

impl<T> fmt::Debug for Plan<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Plan").field(&self.untyped).finish()
    }
}
