//! Fits a cubic to each of a thousand noisy curves, in one call.
//!
//!     cargo run -p host --release --example polynomial_regression

use ndarray::{Array2, Array3, Axis, array};
use rand::prelude::*;
use rand_distr::StandardNormal;

const CURVES: usize = 1000;
const SAMPLES: usize = 200;
const NOISE: f64 = 0.01;

fn main() -> trifactor::Result<()> {
    let mut random = SmallRng::seed_from_u64(1);
    let truth = array![0.5, -1.0, 0.0, 2.0];

    // Each curve is sampled at its own places, so each has its own Vandermonde matrix.
    let places = Array2::from_shape_simple_fn((CURVES, SAMPLES), || random.random_range(-1.0..1.0_f64));
    let design = Array3::from_shape_fn((CURVES, SAMPLES, truth.len()), |(curve, sample, term)| {
        places[[curve, sample]].powi(term as i32)
    });
    let heights = (&design * &truth).sum_axis(Axis(2)).mapv(|y| y + NOISE * random.sample::<f64, _>(StandardNormal));

    let fit = trifactor::lstsq(&design, &heights)?;
    assert!(fit.status.iter().all(|&status| status == 0), "a design matrix has deficient rank");

    let mean = fit.x.sum_axis(Axis(0)) / CURVES as f64;
    let noise = fit.residuals.sum() / CURVES as f64 / ((SAMPLES - truth.len()) as f64).sqrt();
    println!("true coefficients    {truth:.4}");
    println!("first curve's fit    {:.4}", fit.x.row(0));
    println!("mean of {CURVES} fits    {mean:.4}");
    println!("estimated noise      {noise:.4} (true: {NOISE})");
    assert!((mean - truth).iter().all(|error| error.abs() < NOISE / 10.0));
    Ok(())
}
