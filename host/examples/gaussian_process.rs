//! Gaussian process regression: picks a length scale by marginal likelihood, then predicts with error bars.
//!
//! The covariances of all candidate length scales are one batch.
//!
//!     cargo run -p host --release --example gaussian_process

use ndarray::{Array1, Array2, Axis, array, stack};
use rand::prelude::*;
use rand_distr::StandardNormal;
use trifactor::Options;

const NOISE: f64 = 0.1;
const LENGTH_SCALES: [f64; 5] = [0.1, 0.3, 1.0, 3.0, 10.0];

/// The squared-exponential covariance between two sets of places.
fn covariance(left: &Array1<f64>, right: &Array1<f64>, length: f64) -> Array2<f64> {
    Array2::from_shape_fn((left.len(), right.len()), |(i, j)| (-0.5 * ((left[i] - right[j]) / length).powi(2)).exp())
}

fn main() -> trifactor::Result<()> {
    let mut random = SmallRng::seed_from_u64(1);
    let places = Array1::linspace(0.0_f64, 10.0, 300);
    let heights = places.mapv(|x| (2.0 * x).sin() + NOISE * random.sample::<f64, _>(StandardNormal));

    // K + σ²·I = L·Lᵀ for each length scale. The noise goes on the diagonal as jitter.
    let options = Options::new().jitter(NOISE * NOISE);
    let candidates = LENGTH_SCALES.map(|length| covariance(&places, &places, length));
    let batch = stack(Axis(0), &candidates.each_ref().map(|matrix| matrix.view())).expect("the shapes are equal");
    let cholesky = options.cholesky(&batch)?;
    assert!(cholesky.status.iter().all(|&status| status == 0), "a covariance is not positive definite");

    // −2·log p(y) = yᵀ·K⁻¹·y + log det K, but for a constant.
    let repeated = heights.broadcast((LENGTH_SCALES.len(), heights.len())).expect("a vector broadcasts to rows");
    let weights = options.cholesky_solve(&cholesky.factor, &repeated)?;
    let costs = weights.dot(&heights) + options.log_determinant(&cholesky.factor)?;
    let best = (0..costs.len()).min_by(|&i, &j| costs[i].total_cmp(&costs[j])).expect("there are candidates");
    println!("the likeliest length scale is {}", LENGTH_SCALES[best]);

    // The mean is kᵀ·K⁻¹·y, and the variance 1 − ‖L⁻¹·k‖².
    let queries = array![1.0, 4.0, 7.5, 12.0];
    let cross = covariance(&places, &queries, LENGTH_SCALES[best]);
    let means = weights.row(best).dot(&cross);
    let whitened = options.solve_triangular(&cholesky.factor.index_axis(Axis(0), best), &cross)?;
    let deviations = (1.0 - whitened.pow2().sum_axis(Axis(0))).sqrt();
    for ((x, mean), deviation) in queries.iter().zip(means).zip(deviations) {
        let truth = (2.0 * x).sin();
        println!("f({x:4.1}) = {mean:6.3} ± {deviation:.3}   (true: {truth:6.3})");
        assert!((mean - truth).abs() < 4.0 * deviation);
    }
    Ok(())
}
