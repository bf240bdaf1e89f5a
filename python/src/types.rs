//! The names that NumPy, torch and JAX have for the library's types.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use trifactor::DataType;

pub const EXPECTED: &str = "expected float32, float64, complex64 or complex128 elements";

const ELEMENTS: [(DataType, &str); 4] = [
    (DataType::F32, "float32"),
    (DataType::F64, "float64"),
    (DataType::C64, "complex64"),
    (DataType::C128, "complex128"),
];
const INTEGERS: [(DataType, &str); 2] = [(DataType::I32, "int32"), (DataType::I64, "int64")];

pub fn element_named(dtype: &str) -> PyResult<DataType> {
    let found = ELEMENTS.iter().find(|(_, name)| *name == dtype);
    found.map(|it| it.0).ok_or_else(|| PyRuntimeError::new_err(format!("{EXPECTED}, not {dtype}")))
}

pub fn dtype_of(data_type: DataType) -> PyResult<&'static str> {
    let found = ELEMENTS.iter().chain(&INTEGERS).find(|(own, _)| *own == data_type);
    found.map(|it| it.1).ok_or_else(|| PyRuntimeError::new_err(format!("Python has no name for the type {data_type}")))
}

/// The type of an element's parts. A real one is its own.
pub fn component(element: DataType) -> DataType {
    match element {
        DataType::C64 => DataType::F32,
        DataType::C128 => DataType::F64,
        real => real,
    }
}
