//! Incremental condition estimation, which finds the first dependent column from R.
//!
//! A unit vector x with ‖xᴴ·R‖ = σ bounds a singular value. When R gains the column (w, γ), the best vector of the
//! form (s·x, c) is an eigenvector of [[σ² + α², α·γ], [α·γ, γ²]], where α = xᴴ·w. γ is real.
//! A complex α counts as |α|, and s then gets its phase.

use super::Outcome;
use super::matrix::{Matrix, Scratch};
use super::vector::{dot, squares};
use crate::element::sealed::Double;

/// Fails with the first `j` at which the first `j` columns of `r`, scaled to unit norm, are too badly conditioned.
#[doc(alias = "laic1")]
pub fn check_rank<W: Double>(r: &Matrix<W>, rcond: f64) -> Outcome<()> {
    let order = r.view().ncols();
    let mut condition = Condition::new(order, rcond);
    for j in 0..order {
        let column = &r.column(j)[..=j];
        if !condition.admit(&column[..j], column[j].real_part(), squares(column).sqrt()) {
            return Err(j as i32 + 1);
        }
    }
    Ok(())
}

/// The estimate for the columns that have been admitted, each scaled to unit norm.
pub struct Condition<W> {
    largest: Estimate<W>,
    smallest: Estimate<W>,
    rcond: f64,
}

impl<W: Double> Condition<W> {
    /// Room for `order` columns.
    pub fn new(order: usize, rcond: f64) -> Self {
        let [largest, smallest] =
            [(); 2].map(|()| Estimate { value: 1.0, vector: Scratch::from_fn(order, |_| W::ONE) });
        Condition { largest, smallest, rcond }
    }

    /// Adds a column, unless the condition would then pass `1/rcond`, and tells whether it did.
    pub fn admit(&mut self, above: &[W], diagonal: f64, norm: f64) -> bool {
        let j = above.len();
        if j == 0 {
            return norm > 0.0;
        }
        let diagonal = diagonal / norm;
        let [of_largest, of_smallest] =
            [&self.largest, &self.smallest].map(|it| dot(&it.vector[..j], above).over_real(norm));
        let (largest, vector) = self.largest.greater_pair(of_largest.signed_size(), diagonal);
        let (greater, [s, c]) = self.smallest.greater_pair(of_smallest.signed_size(), diagonal);
        // The two singular values multiply to σ·|γ|, and their vectors are orthogonal.
        let smallest = self.smallest.value * diagonal.abs() / greater;
        let is_independent = smallest > self.rcond * largest;
        if is_independent {
            self.largest.extend(j, largest, vector, of_largest);
            self.smallest.extend(j, smallest, [-c, s], of_smallest);
        }
        is_independent
    }
}

struct Estimate<W> {
    value: f64,
    vector: Scratch<W>,
}

impl<W: Double> Estimate<W> {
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

    fn extend(&mut self, j: usize, value: f64, [s, c]: [f64; 2], alpha: W) {
        let s = if W::IS_COMPLEX { W::along(1.0, alpha).times_real(s) } else { W::of_real(s) };
        self.value = value;
        for part in &mut self.vector[..j] {
            *part *= s;
        }
        self.vector[j] = W::of_real(c);
    }
}

/// `hypot`, which is slow, is needed only where the squares underflow.
fn length(x: f64, y: f64) -> f64 {
    let sum = x * x + y * y;
    if sum > 1e-200 { sum.sqrt() } else { x.hypot(y) }
}
