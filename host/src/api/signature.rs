//! What a call takes and gives, before there is a device or any data.

use super::draft::Draft;
use super::{Layout, Options, UntypedPlan};
use crate::element::Tag;
use crate::operations::{self, Call, Description, Input, Length, Operation, Output, Settings};
use crate::plan::Operand;
use crate::{DataType, Error, Result};

/// One input or output of an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    name: &'static str,
    data_type: DataType,
    axes: Vec<Length>,
}

impl Port {
    /// What messages call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The type of its values.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Its axes after the batch's: two for a matrix, one for a vector, and none for a number.
    ///
    /// In a [`Layout`] a vector is one column, and a number is `1 × 1`.
    pub fn axes(&self) -> &[Length] {
        &self.axes
    }
}

/// An operation with its settings and its element: the types and shapes of its ports, and the way to an
/// [`UntypedPlan`]. Only planning opens a device.
///
/// ```
/// use trifactor::{DataType, Layout, Length, Operation, Options};
///
/// let signature = Options::new().signature(Operation::Geqrf, DataType::F32)?;
/// let [_, tau, status] = signature.outputs() else { panic!() };
/// assert_eq!((tau.axes(), status.data_type()), (&[Length::Diagonal(0)][..], DataType::I32));
/// assert_eq!(signature.output_layouts(&[Layout::row_major([9, 4, 3])])?[1].shape(), [9, 3, 1]);
/// # Ok::<(), trifactor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Signature {
    pub(super) operation: Operation,
    pub(super) element: Tag,
    /// The settings that the operation ignores are at their defaults.
    pub(super) options: Options,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Options {
    /// The ports of `operation` on matrices of `element`, under these settings.
    ///
    /// # Errors
    /// [`Error::Invalid`] if no matrix can be of that type.
    pub fn signature(&self, operation: Operation, element: DataType) -> Result<Signature> {
        match element {
            DataType::F32 => Ok(Signature::new(self, operation, Tag::F32)),
            DataType::F64 => Ok(Signature::new(self, operation, Tag::F64)),
            DataType::C64 => Ok(Signature::new(self, operation, Tag::C64)),
            DataType::C128 => Ok(Signature::new(self, operation, Tag::C128)),
            DataType::I32 | DataType::I64 => {
                Err(Error::Invalid(format!("matrices are of f32, f64, complex64 or complex128, not of {element}")))
            }
        }
    }
}

impl Signature {
    pub(super) fn new(options: &Options, operation: Operation, element: Tag) -> Signature {
        let description = operations::describe(operation);
        let mut options = options.clone();
        options.settings = options.settings.only(description.settings);
        let input = |(index, &Input(name, role))| {
            let columns = (!role.is_vector()).then_some(Length::Columns(index));
            let axes = [Length::Rows(index)].into_iter().chain(columns).collect();
            Port { name, data_type: role.holds().data_type(element), axes }
        };
        let output = |Output(name, holds, axes): Output| {
            let axes = axes.iter().map(|length| length.under(options.settings.variant)).collect();
            Port { name, data_type: holds.data_type(element), axes }
        };
        let inputs = description.inputs.iter().enumerate().map(input).collect();
        let outputs = description.outputs(options.settings.variant).map(output).collect();
        Signature { operation, element, options, inputs, outputs }
    }

    /// The inputs, in the order in which a plan takes them.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs. If a matrix can fail, the last is named `status`, and holds one `i32` for each.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Row-major layouts of the outputs, for inputs of these layouts.
    ///
    /// An input may have a batch of one, and is then shared by the whole batch.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the inputs' shapes do not suit the operation.
    pub fn output_layouts(&self, inputs: &[Layout]) -> Result<Vec<Layout>> {
        self.check_input_count(inputs.len())?;
        let batch = inputs.iter().map(|input| input.shape()[0]).find(|&batch| batch != 1).unwrap_or(1);
        for (input, &Port { name, .. }) in inputs.iter().zip(&self.inputs) {
            input.check_size(name)?;
            let own = input.shape()[0];
            if own != batch && own != 1 {
                return Err(Error::Invalid(format!("{name} has {own} matrices, and needs {batch} or 1")));
            }
        }
        let shapes: Vec<_> = inputs.iter().map(|input| [input.shape()[1], input.shape()[2]]).collect();
        self.description().check_shapes(self.settings().variant, &shapes)?;
        let layout = |port: &Port| {
            let [rows, columns] = [0, 1].map(|axis| port.axes.get(axis).map_or(1, |length| length.of(&shapes)));
            let layout = Layout::row_major([batch, rows, columns]);
            layout.check_size("the result").map(|()| layout)
        };
        self.outputs.iter().map(layout).collect()
    }

    /// Plans the operation for inputs of these layouts, and [row-major outputs](Self::output_layouts).
    ///
    /// # Errors
    /// [`Error::Invalid`] if the layouts or settings do not suit the operation.
    pub fn plan(&self, inputs: &[Layout]) -> Result<UntypedPlan> {
        self.draft(inputs)?.prepare()
    }

    /// Like [`plan`](Self::plan), for outputs of these layouts. No two elements of an output may share an address.
    ///
    /// The statuses always lie one after another, and have no layout in `outputs`.
    pub fn plan_strided(&self, inputs: &[Layout], outputs: &[Layout]) -> Result<UntypedPlan> {
        let mut layouts = self.output_layouts(inputs)?;
        layouts.splice(..self.result_count(), outputs.iter().copied());
        self.check_outputs(inputs, &layouts)?;
        Draft::new(self, inputs, &layouts, None)?.prepare()
    }

    /// Like [`plan`](Self::plan), but the first output replaces the input that [`Operation`] names.
    ///
    /// Pass that buffer to [`UntypedPlan::run`] as both.
    pub fn plan_in_place(&self, inputs: &[Layout]) -> Result<UntypedPlan> {
        let mut outputs = self.output_layouts(inputs)?;
        let Some(replaced) = self.description().replaceable else {
            return Err(Error::Invalid(format!("{:?} cannot run in place", self.operation)));
        };
        outputs[0] = inputs[replaced];
        self.check_outputs(inputs, &outputs)?;
        Draft::new(self, inputs, &outputs, Some(replaced))?.prepare()
    }

    pub(super) fn draft(&self, inputs: &[Layout]) -> Result<Draft> {
        Draft::new(self, inputs, &self.output_layouts(inputs)?, None)
    }

    /// The call on buffers of these layouts, which are the plan's from the index `first` on.
    pub(super) fn call(&self, inputs: &[Layout], outputs: &[Layout], first: usize) -> Call {
        let (batch, count, first_output) = (outputs[0].shape()[0], self.result_count(), first + inputs.len());
        let operands = |ports: &[Port], layouts: &[Layout], first: usize| {
            let each = ports.iter().zip(layouts).zip(first..);
            each.map(|((port, layout), index)| (layout.operand(index, batch, port.data_type), port.data_type)).collect()
        };
        Call {
            inputs: operands(&self.inputs, inputs, first),
            results: operands(&self.outputs, &outputs[..count], first_output),
            status: outputs
                .get(count)
                .map_or(Operand::absent(), |status| status.operand(first_output + count, batch, DataType::I32)),
            settings: self.settings(),
        }
    }

    pub(super) fn description(&self) -> &'static Description {
        operations::describe(self.operation)
    }

    pub(super) fn settings(&self) -> Settings {
        self.options.settings
    }

    /// The number of outputs before the statuses.
    pub(super) fn result_count(&self) -> usize {
        self.outputs.len() - usize::from(self.description().has_status())
    }

    pub(super) fn check_input_count(&self, count: usize) -> Result<()> {
        if count == self.inputs.len() {
            return Ok(());
        }
        let names = self.inputs.iter().map(Port::name).collect::<Vec<_>>().join(" and ");
        Err(Error::Invalid(format!("{:?} takes {names}, and was given {count} inputs", self.operation)))
    }

    /// Checks layouts that the caller chose. Ours for the statuses follows them.
    fn check_outputs(&self, inputs: &[Layout], outputs: &[Layout]) -> Result<()> {
        let statuses = self.outputs.len() - self.result_count();
        let shapes = |all: &[Layout]| all[..all.len() - statuses].iter().map(Layout::shape).collect::<Vec<_>>();
        let (expected, given) = (shapes(&self.output_layouts(inputs)?), shapes(outputs));
        if given != expected {
            return Err(Error::Invalid(format!("the outputs must have the shapes {expected:?}, not {given:?}")));
        }
        for output in outputs {
            output.check_size("an output")?;
            if !output.is_disjoint() {
                return Err(Error::Invalid(format!("an output's elements overlap or interleave: {output:?}")));
            }
        }
        Ok(())
    }
}
