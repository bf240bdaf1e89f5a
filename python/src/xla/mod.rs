//! What `trifactor.jax` needs: the handlers that XLA calls on the CPU and on a GPU, and the shapes of their outputs.
//!
//! XLA calls a handler on a thread of its own, which never touches Python.

mod abi;
mod frame;
mod request;

use crate::types::{dtype_of, element_named};
use frame::{Buffer, Failure, Frame};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use request::Request;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use trifactor::{Device, Error, Layout, Port, UntypedPlan};

pub fn add_to(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(xla_handlers, module)?)?;
    module.add_function(wrap_pyfunction!(xla_outputs, module)?)
}

/// The name of each of XLA's platforms, and the address of its handler.
#[pyfunction]
fn xla_handlers() -> Vec<(&'static str, usize)> {
    // XLA's threads flush subnormal numbers to zero, and so would any that they started. This starts rayon's now.
    rayon::current_num_threads();
    vec![("cpu", on_cpu as *const () as usize), ("CUDA", on_gpu as *const () as usize)]
}

/// The type of each output of a call, and its axes after the batch's. It refuses what the handlers would.
#[pyfunction]
fn xla_outputs(
    attributes: Vec<(String, String)>,
    dtype: &str,
    inputs: Vec<(usize, usize)>,
) -> PyResult<Vec<(&'static str, Vec<usize>)>> {
    let refusal = |error: Error| PyValueError::new_err(error.to_string());
    let signature = request::signature(&attributes, element_named(dtype)?, Device::cpu()).map_err(refusal)?;
    let layouts: Vec<_> = inputs.into_iter().map(|(rows, columns)| Layout::row_major([1, rows, columns])).collect();
    let plan = signature.plan(&layouts).map_err(refusal)?;
    let output = |(port, layout): (&Port, &Layout)| {
        Ok((dtype_of(port.data_type())?, layout.shape()[1..][..port.axes().len()].to_vec()))
    };
    signature.outputs().iter().zip(plan.outputs()).map(output).collect()
}

unsafe extern "C" fn on_cpu(raw: &abi::CallFrame) -> abi::Status {
    let work = |frame: Frame| {
        let (inputs, outputs) = (frame.inputs()?, frame.outputs()?);
        let plan = Request::new(Device::cpu(), frame.attributes()?, &inputs, &outputs)?.plan()?;
        // The scope moves the work to one of rayon's threads, which keep subnormal numbers.
        // SAFETY: the plan is for these buffers, and the cpu device takes no workspace or stream.
        Ok(rayon::scope(|_| unsafe { run(&plan, &inputs, &outputs, null_mut(), null_mut()) })?)
    };
    // SAFETY: only XLA calls this.
    unsafe { handle(raw, work) }
}

unsafe extern "C" fn on_gpu(raw: &abi::CallFrame) -> abi::Status {
    let work = |frame: Frame| {
        let (inputs, outputs, stream) = (frame.inputs()?, frame.outputs()?, frame.stream()?);
        let plan = Request::new(Device::cuda(frame.ordinal()?)?, frame.attributes()?, &inputs, &outputs)?.plan()?;
        // SAFETY: the plan is for these buffers, which XLA uses in the order of this stream.
        frame.with_workspace(plan.workspace_bytes(), |workspace| unsafe {
            run(&plan, &inputs, &outputs, workspace, stream)
        })
    };
    // SAFETY: only XLA calls this.
    unsafe { handle(raw, work) }
}

/// Does `work` for a call, and lets no panic out.
///
/// # Safety
/// As for [`Frame::open`].
unsafe fn handle(raw: &abi::CallFrame, work: impl FnOnce(Frame) -> Result<(), Failure>) -> abi::Status {
    // SAFETY: the caller's promise.
    let Some(frame) = (unsafe { Frame::open(raw) }) else { return null_mut() };
    let panicked = |_| Err(Error::Device("a panic, whose message is on the standard error".into()).into());
    match catch_unwind(AssertUnwindSafe(|| work(frame))).unwrap_or_else(panicked) {
        Ok(()) => null_mut(),
        Err(failure) => frame.report(failure),
    }
}

/// # Safety
/// As for [`UntypedPlan::run`].
unsafe fn run(
    plan: &UntypedPlan,
    inputs: &[Buffer],
    outputs: &[Buffer],
    workspace: *mut c_void,
    stream: *mut c_void,
) -> Result<(), Error> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.address as *const _).collect();
    let outputs: Vec<_> = outputs.iter().map(|output| output.address as *mut _).collect();
    // SAFETY: the caller's promise.
    unsafe { plan.run(&inputs, &outputs, workspace, stream) }
}
