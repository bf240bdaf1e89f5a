//! `trifactor._native`: runs plans on memory that Python's array libraries own.

mod dlpack;
mod operators;
mod plans;

use plans::{Request, Settings};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use trifactor::{Error, UntypedPlan};

/// A plan with its inputs, waiting for the caller to allocate the rest.
#[pyclass(frozen)]
struct Call {
    plan: Arc<UntypedPlan>,
    is_on_gpu: bool,
    inputs: Vec<usize>,
    /// These keep the inputs alive.
    _capsules: Vec<Py<PyCapsule>>,
}

#[pymethods]
impl Call {
    #[new]
    fn new(py: Python, operation: &str, settings: Settings, capsules: Vec<Py<PyCapsule>>) -> PyResult<Call> {
        let (described, inputs) =
            capsules.iter().map(|capsule| dlpack::read(capsule.bind(py))).collect::<PyResult<_>>()?;
        let request = Request::new(operation, settings, described).map_err(exception)?;
        let is_on_gpu = request.is_on_gpu();
        let plan = match request.known_plan() {
            Some(plan) => plan,
            None => {
                py.detach(|| request.new_plan()).map_err(exception).inspect(|plan| request.remember(plan.clone()))?
            }
        };
        Ok(Call { plan, is_on_gpu, inputs, _capsules: capsules })
    }

    #[getter]
    fn workspace_bytes(&self) -> usize {
        self.status_bytes().end
    }

    /// Runs the plan. The addresses are of new row-major arrays on the inputs' device.
    ///
    /// Statuses that the caller has no array for go to the end of the workspace.
    fn run(&self, py: Python, mut outputs: Vec<usize>, workspace: usize, stream: usize) -> PyResult<()> {
        if outputs.len() < self.plan.outputs().len() {
            outputs.push(workspace + self.status_bytes().start);
        }
        let work = || {
            let inputs: Vec<_> = self.inputs.iter().map(|&address| address as *const _).collect();
            let outputs: Vec<_> = outputs.into_iter().map(|address| address as *mut _).collect();
            // SAFETY: the layouts are the capsules' own, and `Library.compute` allocates the rest from the plan's
            // signature. The array libraries reuse freed memory only in the order of the stream that is passed.
            unsafe { self.plan.run(&inputs, &outputs, workspace as *mut _, stream as *mut _) }
        };
        if self.is_on_gpu {
            return py.detach(work).map_err(exception);
        }
        let threads = threads()?;
        py.detach(|| threads.install(work)).map_err(exception)
    }
}

impl Call {
    /// Room for the statuses after the plan's own workspace.
    fn status_bytes(&self) -> Range<usize> {
        let start = self.plan.workspace_bytes().next_multiple_of(size_of::<i32>());
        start..start + self.plan.outputs()[0].shape()[0] * size_of::<i32>()
    }
}

/// The threads of the `cpu` device. A forked process, such as a data loader's, inherits none and needs its own.
fn threads() -> PyResult<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let (mut pool, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if let Some((_, threads)) = pool.filter(|&(owner, _)| owner == process) {
        return Ok(threads);
    }
    let threads = ThreadPoolBuilder::new().build().map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    Ok(pool.insert((process, Box::leak(Box::new(threads)))).1)
}

/// torch raises `RuntimeError` for every misuse.
fn exception(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(operators::operators, module)?)?;
    module.add_function(wrap_pyfunction!(operators::outputs, module)?)?;
    module.add_function(wrap_pyfunction!(operators::failure, module)?)?;
    module.add_class::<Call>()
}
