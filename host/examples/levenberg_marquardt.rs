//! Fits a decay, y = a·exp(−k·t) + c, to each of many noisy curves by the Levenberg–Marquardt method.
//!
//! Each step is one call for the whole batch. Every curve has its own damping, which is a ridge, and the samples that
//! were lost have the weight 0.

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis, Zip, array};
use trifactor::{Options, Weighting};

const CURVES: usize = 1000;
const SAMPLES: usize = 40;
const NOISE: f64 = 0.01;

/// The model at one sample, and its derivatives by a, k and c.
fn decay(parameters: ArrayView1<f64>, sample: usize) -> (f64, [f64; 3]) {
    let time = sample as f64 / 8.0;
    let left = (-parameters[1] * time).exp();
    (parameters[0] * left + parameters[2], [left, -time * parameters[0] * left, 1.0])
}

fn main() -> trifactor::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let truth = Array2::from_shape_simple_fn((CURVES, 3), || 0.5 + 2.0 * random.f64());
    let data = Array2::from_shape_fn((CURVES, SAMPLES), |(curve, sample)| match random.f64() < 0.1 {
        true => f64::NAN,
        false => decay(truth.row(curve), sample).0 + NOISE * (2.0 * random.f64() - 1.0),
    });
    let weights = data.mapv(|value| if value.is_nan() { 0.0 } else { 1.0 });
    let misfits_of = |parameters: &Array2<f64>| {
        Array2::from_shape_fn(data.dim(), |(curve, sample)| {
            data[[curve, sample]] - decay(parameters.row(curve), sample).0
        })
    };
    let costs_of = |misfits: &Array2<f64>| -> Array1<f64> {
        Zip::from(misfits)
            .and(&weights)
            .map_collect(|it, &weight| if weight > 0.0 { it * it } else { 0.0 })
            .sum_axis(Axis(1))
    };

    let mut parameters = Array2::zeros((CURVES, 3)) + array![1.0, 1.0, 0.0];
    let mut damping = Array2::from_elem((CURVES, 1), 1.0);
    for _ in 0..30 {
        let misfits = misfits_of(&parameters);
        let jacobian =
            Array3::from_shape_fn((CURVES, SAMPLES, 3), |(curve, i, j)| decay(parameters.row(curve), i).1[j]);
        let weighting = Weighting::new().weights(&weights).ridges(&damping);
        let trial = &parameters + Options::new().lstsq_weighted(&jacobian, &misfits, &weighting)?.x;

        // A curve keeps a step that lowers its cost, and is damped more after one that does not, or that failed.
        let (before, after) = (costs_of(&misfits), costs_of(&misfits_of(&trial)));
        for curve in 0..CURVES {
            let is_better = after[curve] < before[curve];
            damping[[curve, 0]] *= if is_better { 0.2 } else { 4.0 };
            if is_better {
                parameters.row_mut(curve).assign(&trial.row(curve));
            }
        }
    }

    let (found, due) = (costs_of(&misfits_of(&parameters)), costs_of(&misfits_of(&truth)));
    assert!(found.iter().zip(&due).all(|(found, due)| found <= due), "each fit is at least as close as the true curve");
    let errors = (&parameters - &truth).abs().mean_axis(Axis(0)).expect("there are curves");
    println!("fitted {CURVES} curves; the mean errors of a, k and c are {errors:.4}");
    Ok(())
}
