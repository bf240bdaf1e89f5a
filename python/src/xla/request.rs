//! Finds the plan for a call from XLA, and keeps it for the next call like it.

use super::frame::Buffer;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use trifactor::{DataType, Device, Error, Layout, Operation, Options, Result, Signature, UntypedPlan};

/// Past this many shapes the plans are dropped. Their kernels stay compiled, so making them again is quick.
const MOST_PLANS: usize = 1024;

/// The signature that a call's attributes name: `operation`, and settings for [`Options::set`].
pub fn signature(attributes: &[(String, String)], element: DataType, device: Device) -> Result<Signature> {
    let (mut operation, mut options) = (None, Options::new().device(device));
    for (name, value) in attributes {
        match &name[..] {
            "operation" => operation = Operation::named(value),
            _ => options = options.set(name, value)?,
        }
    }
    options.signature(operation.ok_or_else(|| Error::Invalid("the call names no known operation".into()))?, element)
}

/// Everything that tells one plan from another.
#[derive(PartialEq, Eq, Hash)]
pub struct Request {
    device: Device,
    attributes: Vec<(String, String)>,
    inputs: Vec<Matrices>,
    /// The type of each output, and its number of elements.
    outputs: Vec<(DataType, usize)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Matrices(DataType, Layout);

impl Request {
    /// Every input is of matrices, and the last has the whole batch. One with fewer holds copies of a single matrix.
    pub fn new(
        device: Device,
        attributes: Vec<(String, String)>,
        inputs: &[Buffer],
        outputs: &[Buffer],
    ) -> Result<Self> {
        let count = |shape: &[i64]| shape.iter().product::<i64>() as usize;
        let flat = |input: &Buffer| match input.shape {
            [batch @ .., rows, columns] => Ok([count(batch), *rows as usize, *columns as usize]),
            _ => Err(Error::Invalid("every input must have two axes or more".into())),
        };
        let [batch, ..] = flat(inputs.last().ok_or_else(|| Error::Invalid("the call has no inputs".into()))?)?;
        let matrices = |input: &Buffer| {
            let [own, rows, columns] = flat(input)?;
            let own = if own == batch { own } else { own.min(1) };
            Ok(Matrices(input.data_type, Layout::row_major([own, rows, columns])))
        };
        let inputs = inputs.iter().map(matrices).collect::<Result<_>>()?;
        let outputs = outputs.iter().map(|output| (output.data_type, count(output.shape))).collect();
        Ok(Request { device, attributes, inputs, outputs })
    }

    pub fn plan(self) -> Result<Arc<UntypedPlan>> {
        static PLANS: LazyLock<Mutex<HashMap<Request, Arc<UntypedPlan>>>> = LazyLock::new(Mutex::default);
        let plans = || PLANS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plans().get(&self) {
            return Ok(plan.clone());
        }
        // Planning may compile kernels. No lock is held meanwhile, so that the threads of other GPUs go on.
        let plan = Arc::new(self.new_plan()?);
        let mut plans = plans();
        if plans.len() >= MOST_PLANS {
            plans.clear();
        }
        Ok(plans.entry(self).or_insert(plan).clone())
    }

    fn new_plan(&self) -> Result<UntypedPlan> {
        let signature = signature(&self.attributes, self.inputs[0].0, self.device)?;
        let layouts: Vec<_> = self.inputs.iter().map(|input| input.1).collect();
        let outputs = signature.outputs().iter().zip(signature.output_layouts(&layouts)?);
        let outputs: Vec<_> = outputs.map(|(port, layout)| (port.data_type(), layout.elements())).collect();
        if self.inputs.iter().zip(signature.inputs()).any(|(input, port)| input.0 != port.data_type()) {
            return Err(Error::Invalid("the inputs differ in type".into()));
        }
        if self.outputs != outputs {
            return Err(Error::Invalid(format!("the outputs must be {outputs:?}, not {:?}", self.outputs)));
        }
        signature.plan(&layouts)
    }
}
