//! Reads arrays of any number of axes as batches of matrices, and gives the results their axes back.

use super::{Layout, Operation, Options};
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
    pub fn new(options: &Options, operation: Operation, shapes: &[&[usize]]) -> Result<Axes> {
        operation.check_input_count(shapes.len())?;
        let (names, last) = (operation.input_names(), shapes.len() - 1);
        let vector_side = last > 0 && is_vector(shapes[0], shapes[last]);
        let mut leading: Option<(&[usize], &str)> = None;
        let mut inputs = Vec::new();
        for (index, (&shape, &name)) in shapes.iter().zip(names).enumerate() {
            let is_tau = operation == Operation::ApplyQ && index == 1;
            let is_side = index == last && vector_side;
            let (own, matrix) = match shape {
                [own @ .., length] if is_side && operation.acts_from_right(options) => (own, [1, *length]),
                [own @ .., length] if is_side || is_tau => (own, [*length, 1]),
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
        let output = |(index, [rows, columns]): (usize, [usize; 2])| {
            let own: Vec<usize> = match (operation, index) {
                (Operation::LogDeterminant, _) => vec![],
                (Operation::Lstsq, 1) if vector_side => vec![],
                (Operation::Geqrf | Operation::Lstsq, 1) => vec![rows],
                _ if vector_side => vec![rows * columns],
                _ => vec![rows, columns],
            };
            [leading, own.as_slice()].concat()
        };
        let outputs = operation.output_shapes(options, &matrices)?.into_iter().enumerate().map(output).collect();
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
