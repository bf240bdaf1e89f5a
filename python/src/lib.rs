//! `trifactor._native`: runs plans on memory that Python's array libraries own.

mod batch;
mod dlpack;
mod operators;
mod plans;
mod runner;
mod threads;
mod types;
mod xla;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;
use trifactor::Error;

/// One call's arrays or axes, which seldom need the heap.
type Few<T> = smallvec::SmallVec<[T; 3]>;

/// torch raises `RuntimeError` for every misuse.
fn exception(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    threads::note_first_process();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(operators::operators, module)?)?;
    module.add_function(wrap_pyfunction!(operators::outputs, module)?)?;
    module.add_function(wrap_pyfunction!(operators::failure, module)?)?;
    xla::add_to(module)?;
    module.add_class::<runner::Runner>()
}
