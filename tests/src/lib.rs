//! What the tests of trifactor share.

pub mod reference;

use ndarray::Array2;

/// Numbers spread over (−1, 1), which follow from the shape.
pub fn noise(rows: usize, columns: usize) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed((1000 * rows + columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || 2.0 * random.f64() - 1.0)
}
