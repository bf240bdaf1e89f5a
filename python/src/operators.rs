//! The operations under the names by which Python calls them, and what their signatures say.

use crate::exception;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::sync::LazyLock;
use trifactor::{DataType, Error, Length, Operation, Options, Port, QrMode, Result};

/// An operation whose outputs are the same under any further settings, as those of a torch operator must be.
pub struct Operator {
    name: String,
    pub operation: Operation,
    pub mode: QrMode,
}

/// One operator for each operation, or for each of its modes if it heeds them.
static OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    const MODES: [(QrMode, &str); 3] = [(QrMode::Reduced, "reduced"), (QrMode::Complete, "complete"), (QrMode::R, "r")];
    let mut operators = Vec::new();
    for &operation in Operation::ALL {
        let ports =
            |mode| Options::new().mode(mode).signature(operation, DataType::F32).map(|it| it.outputs().to_vec());
        if ports(QrMode::Reduced).ok() == ports(QrMode::R).ok() {
            operators.push(Operator { name: operation.name().into(), operation, mode: QrMode::default() });
        } else {
            let name = |suffix| format!("{}_{suffix}", operation.name());
            operators.extend(MODES.map(|(mode, suffix)| Operator { name: name(suffix), operation, mode }));
        }
    }
    operators
});

impl Operator {
    pub fn named(name: &str) -> Result<&'static Operator> {
        let found = OPERATORS.iter().find(|operator| operator.name == name);
        found.ok_or_else(|| Error::Invalid(format!("there is no operation `{name}`")))
    }

    /// The inputs, and the outputs that Python gets. Statuses that only say that results are NaN are not among them.
    fn ports(&self, element: DataType) -> PyResult<(Vec<Port>, Vec<Port>)> {
        let signature = Options::new().mode(self.mode).signature(self.operation, element).map_err(exception)?;
        let is_given = |port: &&Port| port.name() != "status" || self.operation.failure(1).is_some();
        Ok((signature.inputs().to_vec(), signature.outputs().iter().filter(is_given).cloned().collect()))
    }
}

/// The name of each operator, and how many inputs and outputs it has.
#[pyfunction]
pub fn operators() -> PyResult<Vec<(&'static str, usize, usize)>> {
    let counted = |operator: &'static Operator| {
        operator.ports(DataType::F32).map(|(inputs, outputs)| (&operator.name[..], inputs.len(), outputs.len()))
    };
    OPERATORS.iter().map(counted).collect()
}

/// The shortest of some axes, each given as an input's index and the axis counted from its end.
type Shortest = Vec<(usize, isize)>;

/// The type of each output, and its axes after the batch's, for inputs of the type `dtype`.
#[pyfunction]
pub fn outputs(name: &str, dtype: &str) -> PyResult<Vec<(String, Vec<Shortest>)>> {
    let element = match dtype {
        "float32" => DataType::F32,
        "float64" => DataType::F64,
        _ => return Err(PyRuntimeError::new_err(format!("expected float32 or float64 elements, not {dtype}"))),
    };
    let axis = |length: &Length| match *length {
        Length::Rows(input) => Ok(vec![(input, -2)]),
        Length::Columns(input) => Ok(vec![(input, -1)]),
        Length::Diagonal(input) => Ok(vec![(input, -2), (input, -1)]),
        _ => Err(PyRuntimeError::new_err(format!("Python cannot evaluate the length {length:?}"))),
    };
    let output = |port: &Port| Ok((dtype_of(port)?, port.axes().iter().map(axis).collect::<PyResult<_>>()?));
    Operator::named(name).map_err(exception)?.ports(element)?.1.iter().map(output).collect()
}

/// The name that NumPy and torch have for the port's type.
fn dtype_of(port: &Port) -> PyResult<String> {
    match port.data_type() {
        DataType::F32 => Ok("float32".into()),
        DataType::F64 => Ok("float64".into()),
        DataType::I32 => Ok("int32".into()),
        other => Err(PyRuntimeError::new_err(format!("Python has no name for the type {other}"))),
    }
}

/// Why a matrix with this status failed.
#[pyfunction]
pub fn failure(name: &str, status: i32) -> PyResult<Option<String>> {
    Ok(Operator::named(name).map_err(exception)?.operation.failure(status))
}
