//! The C interface: the untyped plan, with operations, types, devices and settings named by strings, so that a new one
//! changes nothing here. Released functions and structs never change.
//!
//! The comments on public items become those of include/trifactor.h.

mod arguments;
mod error;

pub use arguments::Layout;
pub use error::{Code, trifactor_last_error};

use arguments::{Settings, slice, text};
use error::{Message, guard};
use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};
use trifactor::{Error, Operation, Port, UntypedPlan};

/// An operation that is ready to run on one device, for inputs of fixed layouts. Threads may share a plan.
pub struct Plan {
    untyped: UntypedPlan,
    operation: Operation,
    outputs: Vec<Output>,
    /// The strings that `outputs` point to.
    _data_types: Vec<CString>,
}

/// One output of a plan.
#[repr(C)]
pub struct Output {
    /// Such as "f32". Statuses are "i32", and permutations and ranks "i64".
    pub data_type: *const c_char,
    /// The size of all its elements, which is that of its buffer unless its strides leave gaps.
    pub bytes: usize,
    pub layout: Layout,
}

impl Plan {
    fn new(operation: Operation, ports: &[Port], untyped: UntypedPlan) -> Plan {
        let data_types: Vec<_> = ports.iter().map(|port| error::c_string(&port.data_type().to_string())).collect();
        let output = |((port, &layout), name): ((&Port, &trifactor::Layout), &CString)| Output {
            data_type: name.as_ptr(),
            bytes: layout.elements() * port.data_type().bytes(),
            layout: layout.into(),
        };
        let outputs = ports.iter().zip(untyped.outputs()).zip(&data_types).map(output).collect();
        Plan { untyped, operation, outputs, _data_types: data_types }
    }
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn trifactor_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes a plan, and stores it in `*plan`, or NULL on an error. On a GPU the driver may have kernels to compile.
///
/// - `operation` is a name such as "qr" or "cholesky_solve".
/// - `element` is "f32", "f64", "complex64" or "complex128". With the last two, norms, weights, ridges, jitters and
///   logarithms are still real, and each complex number is aligned to its whole size.
/// - `device` is "cuda:N", "cuda", "cpu" or "emulator".
/// - `settings` is NULL, or pairs with spaces between them, such as "upper=true jitter=1e-6".
/// - `inputs` has a layout for each input. One with a batch of 1 is shared by the whole batch.
/// - `results` has a layout for each output but the statuses. If `result_count` is 0 they are row-major.
///
/// # Safety
/// Strings end in a zero, and arrays are as long as their counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_create(
    plan: *mut *mut Plan,
    operation: *const c_char,
    element: *const c_char,
    device: *const c_char,
    settings: *const c_char,
    inputs: *const Layout,
    input_count: usize,
    results: *const Layout,
    result_count: usize,
) -> Code {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        if plan.is_null() {
            return Err(Error::Invalid("plan is NULL".into()));
        }
        plan.write(null_mut());
        let operation = arguments::operation(text("operation", operation)?)?;
        let element = arguments::element(text("element", element)?)?;
        let Settings { options, in_place } =
            if settings.is_null() { "" } else { text("settings", settings)? }.parse()?;
        let inputs: Vec<_> = slice("inputs", inputs, input_count)?.iter().map(Into::into).collect();
        let results: Vec<_> = slice("results", results, result_count)?.iter().map(Into::into).collect();
        let signature = options.device(arguments::device(text("device", device)?)?).signature(operation, element)?;
        let untyped = match (in_place, results.is_empty()) {
            (false, true) => signature.plan(&inputs),
            (false, false) => signature.plan_strided(&inputs, &results),
            (true, true) => signature.plan_in_place(&inputs),
            (true, false) => Err(Error::Invalid("a plan that runs in place takes no layouts of results".into())),
        }?;
        plan.write(Box::into_raw(Box::new(Plan::new(operation, signature.outputs(), untyped))));
        Ok(())
    })
}

/// The number of the plan's outputs. If a matrix can fail, the last output is the statuses.
///
/// # Safety
/// `plan` is alive, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_output_count(plan: *const Plan) -> usize {
    // SAFETY: the caller's promise.
    unsafe { plan.as_ref() }.map_or(0, |plan| plan.outputs.len())
}

/// Describes one output, for as long as the plan lives. It is NULL if there is no such output.
///
/// # Safety
/// `plan` is alive, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_output(plan: *const Plan, index: usize) -> *const Output {
    // SAFETY: the caller's promise.
    unsafe { plan.as_ref() }.and_then(|plan| plan.outputs.get(index)).map_or(null(), std::ptr::from_ref)
}

/// The size of the workspace that a run needs, which may be 0.
///
/// # Safety
/// `plan` is alive, or NULL, which gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_workspace_bytes(plan: *const Plan) -> usize {
    // SAFETY: the caller's promise.
    unsafe { plan.as_ref() }.map_or(0, |plan| plan.untyped.workspace_bytes())
}

/// Puts the work on `stream`, a cudaStream_t or CUstream of the GPU's primary context, and does not wait.
///
/// `inputs` and `outputs` are arrays on the host, of pointers to the device's memory. `workspace` is aligned to 256
/// bytes, and may be NULL if none is needed. Off the GPU, `stream` is ignored and the work is done on return.
///
/// # Safety
/// Each buffer has the plan's layout or size. Until the work is done it stays allocated, nothing writes the inputs, and
/// nothing touches the rest. Outputs and workspace overlap nothing, except as planned in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_run(
    plan: *const Plan,
    inputs: *const *const c_void,
    input_count: usize,
    outputs: *const *mut c_void,
    output_count: usize,
    workspace: *mut c_void,
    stream: *mut c_void,
) -> Code {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let plan = plan.as_ref().ok_or_else(|| Error::Invalid("plan is NULL".into()))?;
        let (inputs, outputs) = (slice("inputs", inputs, input_count)?, slice("outputs", outputs, output_count)?);
        plan.untyped.run(inputs, outputs, workspace, stream)
    })
}

/// Why a matrix with this status failed, or NULL if the status is no failure of the plan's operation.
///
/// The text lasts until this thread calls the function again.
///
/// # Safety
/// `plan` is alive, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_failure(plan: *const Plan, status: i32) -> *const c_char {
    thread_local!(static FAILURE: Message = Message::default());
    // SAFETY: the caller's promise.
    let words = unsafe { plan.as_ref() }.and_then(|plan| plan.operation.failure(status));
    words.map_or(null(), |words| error::keep(&FAILURE, &words))
}

/// Frees a plan. Work that it has put on a stream still finishes.
///
/// # Safety
/// `plan` is alive, or NULL. No other thread is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trifactor_plan_destroy(plan: *mut Plan) {
    guard(|| {
        // SAFETY: the caller's promise. `trifactor_plan_create` made it from a box.
        drop((!plan.is_null()).then(|| unsafe { Box::from_raw(plan) }));
        Ok(())
    });
}
