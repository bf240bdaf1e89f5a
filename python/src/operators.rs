//! The operations under the names by which Python calls them, and what their signatures say.

use crate::exception;
use crate::types::{component, dtype_of, element_named};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::sync::LazyLock;
use trifactor::{DataType, Error, Length, Operation, Options, Port, QrMode, Result};

/// An operation whose outputs are the same under any further settings, as those of a torch operator must be.
#[derive(PartialEq, Eq, Hash)]
pub struct Operator {
    name: String,
    pub operation: Operation,
    pub mode: QrMode,
    /// For each input, whether it is real even where the matrices are complex.
    are_real: Vec<bool>,
}

/// One operator for each operation, or for each of its modes if it heeds them.
static OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    const MODES: [(QrMode, &str); 3] = [(QrMode::Reduced, "reduced"), (QrMode::Complete, "complete"), (QrMode::R, "r")];
    let mut operators = Vec::new();
    for &operation in trifactor::unstable::OPERATIONS {
        let of_mode = |mode| Options::new().mode(mode).signature(operation, DataType::C64).expect("it is an element");
        let are_real = || of_mode(QrMode::R).inputs().iter().map(|port| port.data_type() == DataType::F32).collect();
        if of_mode(QrMode::Reduced).outputs() == of_mode(QrMode::R).outputs() {
            operators.push(Operator {
                name: operation.name().into(),
                operation,
                mode: QrMode::default(),
                are_real: are_real(),
            });
        } else {
            let name = |suffix| format!("{}_{suffix}", operation.name());
            operators.extend(MODES.map(|(mode, suffix)| Operator {
                name: name(suffix),
                operation,
                mode,
                are_real: are_real(),
            }));
        }
    }
    operators
});

impl Operator {
    pub fn named(name: &str) -> Result<&'static Operator> {
        let found = OPERATORS.iter().find(|operator| operator.name == name);
        found.ok_or_else(|| Error::Invalid(format!("there is no operation `{name}`")))
    }

    pub fn input_count(&self) -> usize {
        self.are_real.len()
    }

    /// The type of each input in turn, for any number of calls on matrices of `element`.
    pub fn input_types(&self, element: DataType) -> impl Iterator<Item = DataType> {
        self.are_real.iter().cycle().map(move |&is_real| if is_real { component(element) } else { element })
    }

    /// The options of a `trifactor._settings.Settings`.
    pub fn options(&self, settings: &Bound<PyTuple>) -> PyResult<Options> {
        let texts: Vec<(String, String)> = settings.call_method0("as_text")?.extract()?;
        let set = |options: Options, (name, value): &(String, String)| options.set(name, value);
        texts.iter().try_fold(Options::new().mode(self.mode), set).map_err(exception)
    }

    /// Whether Python gets this output. It has no use for statuses that only say that results are NaN, and like torch
    /// it has no residuals for a least-norm solution.
    pub fn gives(&self, port: &Port) -> bool {
        match port.name() {
            "status" => self.operation.failure(1).is_some(),
            "the residual norms" => !matches!(self.operation, Operation::LeastNorm | Operation::LeastNormWeighted),
            _ => true,
        }
    }

    /// The inputs, and the outputs that Python gets.
    fn ports(&self, options: Options, element: DataType) -> PyResult<(Vec<Port>, Vec<Port>)> {
        let signature = options.signature(self.operation, element).map_err(exception)?;
        Ok((signature.inputs().to_vec(), signature.outputs().iter().filter(|port| self.gives(port)).cloned().collect()))
    }
}

/// The name of each operator, and how many inputs and outputs it has.
#[pyfunction]
pub fn operators() -> PyResult<Vec<(&'static str, usize, usize)>> {
    let counted = |operator: &'static Operator| {
        let (inputs, outputs) = operator.ports(Options::new().mode(operator.mode), DataType::F32)?;
        Ok((&operator.name[..], inputs.len(), outputs.len()))
    };
    OPERATORS.iter().map(counted).collect()
}

/// The least of some axes, each given as an input's index and the axis counted from its end, and of any fixed lengths.
type Shortest = (Vec<(usize, isize)>, Vec<usize>);

/// The type of each output, and its axes after the batch's, for inputs of the type `dtype`.
#[pyfunction]
pub fn outputs(name: &str, dtype: &str, settings: &Bound<PyTuple>) -> PyResult<Vec<(&'static str, Vec<Shortest>)>> {
    let element = element_named(dtype)?;
    let axis = |length: &Length| match *length {
        Length::Rows(input) => Ok((vec![(input, -2)], vec![])),
        Length::Columns(input) => Ok((vec![(input, -1)], vec![])),
        Length::Diagonal(input) => Ok((vec![(input, -2), (input, -1)], vec![])),
        Length::Limited(input, most) => Ok((vec![(input, -2), (input, -1)], vec![most])),
        _ => Err(PyRuntimeError::new_err(format!("Python cannot evaluate the length {length:?}"))),
    };
    let output =
        |port: &Port| Ok((dtype_of(port.data_type())?, port.axes().iter().map(axis).collect::<PyResult<_>>()?));
    let operator = Operator::named(name).map_err(exception)?;
    operator.ports(operator.options(settings)?, element)?.1.iter().map(output).collect()
}

/// Why a matrix with this status failed.
#[pyfunction]
pub fn failure(name: &str, status: i32) -> PyResult<Option<String>> {
    Ok(Operator::named(name).map_err(exception)?.operation.failure(status))
}
