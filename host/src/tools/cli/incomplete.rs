//! `lstsq --drop-incomplete`: leaves out the rows that hold NaN, as which the readers give a hole.

use super::files::Storable;
use kernels_gpu::element::Scalar;
use ndarray::{ArrayD, Axis};

/// Drops such rows from A, B and any weights, and counts them. Inputs whose shapes disagree are left as they are.
///
/// A lone problem loses the rows, and so has the result of a file without them. In a batch they get the weight 0.
pub fn drop_rows<T: Storable>(inputs: &mut Vec<ArrayD<T>>) -> usize {
    let is_hole = |&value: &T| value.magnitude().to_f64().is_nan();
    let rows_of_a = &inputs[0].shape()[..inputs[0].ndim() - 1];
    let holes_of = |(index, input): (usize, &ArrayD<T>)| match index {
        _ if index == 2 || input.ndim() < 2 || (index == 1 && input.shape() == rows_of_a) => input.map(is_hole),
        _ => input.map_axis(Axis(input.ndim() - 1), |row| row.iter().any(is_hole)),
    };
    let each: Vec<_> = inputs.iter().enumerate().map(holes_of).collect();
    let mut holes = each.iter().max_by_key(|holes| holes.ndim()).expect("there is an A").clone();
    if each.iter().any(|own| own.ndim() == 0 || !holes.shape().ends_with(own.shape())) {
        return 0;
    }
    each.iter().for_each(|own| holes |= own);
    let count = holes.iter().filter(|&&hole| hole).count();
    if holes.ndim() == 1 {
        let kept = Vec::from_iter((0..holes.len()).filter(|&row| !holes[row]));
        inputs.iter_mut().for_each(|input| *input = input.select(Axis(0), &kept));
    } else if count > 0 {
        let mut weights = ArrayD::from_elem(holes.shape(), T::ONE);
        inputs.drain(2..).for_each(|given| weights.assign(&given));
        weights.zip_mut_with(&holes, |weight, &hole| *weight = if hole { T::ZERO } else { *weight });
        inputs.push(weights);
    }
    count
}
