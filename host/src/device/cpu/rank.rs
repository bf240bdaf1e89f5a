//! Incremental condition estimation, which finds the first dependent column from R.
//!
//! A unit vector x with ‖xᵀ·R‖ = σ bounds a singular value. When R gains the column (w, γ), the best vector of the
//! form (s·x, c) is an eigenvector of [[σ² + α², α·γ], [α·γ, γ²]], where α = xᵀ·w.

use super::Outcome;
use super::matrix::{Matrix, Scratch};
use super::vector::dot;

/// Fails with the first `j` at which the first `j` columns of `r`, scaled to unit norm, are too badly conditioned.
#[doc(alias = "laic1")]
pub fn check_rank(r: &Matrix, rcond: f64) -> Outcome<()> {
    let order = r.view().ncols();
    let [mut largest, mut smallest] =
        [(); 2].map(|()| Estimate { value: 1.0, vector: Scratch::from_fn(order, |_| 1.0) });
    for j in 0..order {
        let column = &r.column(j)[..=j];
        let norm = dot(column, column).sqrt();
        if j > 0 {
            let diagonal = column[j] / norm;
            let (value, [s, c]) = largest.greater_pair(dot(&largest.vector[..j], &column[..j]) / norm, diagonal);
            largest.extend(j, value, [s, c]);
            // The two singular values multiply to σ·|γ|, and their vectors are orthogonal.
            let (value, [s, c]) = smallest.greater_pair(dot(&smallest.vector[..j], &column[..j]) / norm, diagonal);
            smallest.extend(j, smallest.value * diagonal.abs() / value, [-c, s]);
        }
        let is_independent = norm > 0.0 && smallest.value > rcond * largest.value;
        if !is_independent {
            return Err(j as i32 + 1);
        }
    }
    Ok(())
}

struct Estimate {
    value: f64,
    vector: Scratch<f64>,
}

impl Estimate {
    /// The root of the greater eigenvalue of the 2 × 2 problem, and its unit eigenvector.
    fn greater_pair(&self, alpha: f64, gamma: f64) -> (f64, [f64; 2]) {
        let (first, mixed, second) = (self.value * self.value + alpha * alpha, alpha * gamma, gamma * gamma);
        let half_gap = (first - second) / 2.0;
        let radius = length(half_gap, mixed);
        let [s, c] = match half_gap {
            _ if radius == 0.0 => [1.0, 0.0],
            0.0.. => [half_gap + radius, mixed],
            _ => [mixed, radius - half_gap],
        };
        (((first + second) / 2.0 + radius).sqrt(), [s, c].map(|part| part / length(s, c)))
    }

    fn extend(&mut self, j: usize, value: f64, [s, c]: [f64; 2]) {
        self.value = value;
        for part in &mut self.vector[..j] {
            *part *= s;
        }
        self.vector[j] = c;
    }
}

/// `hypot`, which is slow, is needed only where the squares underflow.
fn length(x: f64, y: f64) -> f64 {
    let sum = x * x + y * y;
    if sum > 1e-200 { sum.sqrt() } else { x.hypot(y) }
}
