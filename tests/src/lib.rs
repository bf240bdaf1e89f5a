//! What the tests of trifactor share.

pub mod reference;

use ndarray::{Array2, ArrayView2};
use trifactor::{Device, Options};

/// Numbers spread over (−1, 1), which follow from the shape.
pub fn noise(rows: usize, columns: usize) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed((1000 * rows + columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || 2.0 * random.f64() - 1.0)
}

/// The emulator, under these tuning keys.
pub fn emulator(tuning: &str) -> Options {
    Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap())
}

/// The last column differs from the first by `gap` times noise.
pub fn nearly_dependent(rows: usize, columns: usize, gap: f64) -> Array2<f64> {
    let mut a = noise(rows, columns);
    let last = &a.column(0) + &a.column(columns - 1) * gap;
    a.column_mut(columns - 1).assign(&last);
    a
}

/// Fails unless the relative error, in the Frobenius norm, is within `bound`.
#[track_caller]
pub fn assert_close(found: ArrayView2<f64>, expected: ArrayView2<f64>, bound: f64) {
    let (error, norm) = ((&found - &expected).pow2().sum().sqrt(), expected.pow2().sum().sqrt());
    assert!(error <= bound * norm, "it is off by {:e}", error / norm);
}
