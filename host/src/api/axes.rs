//! Reads arrays of any number of axes as batches of matrices, and gives the results their axes back.

use super::{Layout, Port, Signature};
use crate::operations::{Input, Length, Role};
use crate::{Error, Result};

/// The arrays of one call, as batches of matrices.
pub struct Axes {
    /// The number of matrices.
    pub batch: usize,
    /// The rows and columns of each input, and whether the whole batch shares its one matrix.
    inputs: Vec<([usize; 2], bool)>,
    /// The shape of each output array.
    pub outputs: Vec<Vec<usize>>,
}

impl Axes {
    pub fn new(signature: &Signature, shapes: &[&[usize]]) -> Result<Axes> {
        signature.check_input_count(shapes.len())?;
        let (description, variant) = (signature.description(), signature.settings().variant);
        let vector = description.input(Role::Sides).filter(|&sides| is_vector(shapes[0], shapes[sides]));
        let mut leading: Option<(&[usize], &str)> = None;
        let mut inputs = Vec::new();
        for (index, (&shape, &Input(name, role))) in shapes.iter().zip(description.inputs).enumerate() {
            let (own, matrix) = match shape {
                [own @ .., length] if vector == Some(index) && variant.right => (own, [1, *length]),
                [own @ .., length] if vector == Some(index) || role.is_vector() => (own, [*length, 1]),
                [own @ .., rows, columns] => (own, [*rows, *columns]),
                _ => return Err(Error::Invalid(format!("{name} has too few axes: its shape is {shape:?}"))),
            };
            match leading {
                _ if own.is_empty() => {}
                None => leading = Some((own, name)),
                Some((axes, first)) if axes != own => {
                    let found = format!("{first} has the batch axes {axes:?} and {name} has {own:?}");
                    return Err(Error::Invalid(format!("{found}: they must match, or one must have none")));
                }
                Some(_) => {}
            }
            inputs.push((matrix, own.is_empty()));
        }

        let leading = leading.map_or(&[][..], |(axes, _)| axes);
        let matrices: Vec<_> = inputs.iter().map(|&(matrix, _)| matrix).collect();
        description.check_shapes(variant, &matrices)?;
        // A vector lacks the axis that counts the right-hand sides, and so does every output.
        let lacking = vector.map(if variant.right { Length::Rows } else { Length::Columns });
        let output = |port: &Port| {
            let own = port.axes().iter().filter(|&&axis| Some(axis) != lacking).map(|axis| axis.of(&matrices));
            leading.iter().copied().chain(own).collect()
        };
        let outputs = signature.outputs().iter().map(output).collect();
        Ok(Axes { batch: count(leading), inputs, outputs })
    }

    /// The row-major layouts of the inputs of `batch` of the matrices.
    pub fn layouts(&self, batch: usize) -> Vec<Layout> {
        let layout = |&([rows, columns], shared): &([usize; 2], bool)| {
            Layout::row_major([if shared { 1 } else { batch }, rows, columns])
        };
        self.inputs.iter().map(layout).collect()
    }

    /// Whether the whole batch shares the one matrix of this input.
    pub fn is_shared(&self, input: usize) -> bool {
        self.inputs[input].1
    }
}

/// The number of elements of an array of this shape.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length))
}

/// Whether `b` holds one vector for each matrix of `a`, or one for all.
///
/// That is so when it has one axis fewer, unless it can only be one matrix for the whole batch.
fn is_vector(a: &[usize], b: &[usize]) -> bool {
    b.len() == 1 || (b.len() + 1 == a.len() && (b.len() > 2 || b == &a[..b.len()]))
}
