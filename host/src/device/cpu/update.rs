//! Updates of a Cholesky factor. One transformation for each column of L clears a row of X, whatever X's width.
//!
//! With α on the diagonal and x that row, the new diagonal is r = √(α² ± x·x). For c = α/r and s = x/r, each later row
//! (l, y) of the column and of X becomes l′ = c·l ± s·y and y − s·(l + l′)/(1 + c). Using l′ in the second formula is
//! what makes a downdate stable.

use super::matrix::{Matrix, Scratch};
use super::scaling::{normalise, quickly_shifted};
use super::vector::{dot, vectorised};
use super::{Outcome, finite_copy};
use crate::Real;
use faer::MatRef;
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};

/// The factor of `l·lᵀ ± x·xᵀ`, from the lower triangle of `l`. Its diagonal is not negative.
pub fn update<T: Real>(l: MatRef<T>, x: MatRef<T>, downdate: bool) -> Outcome<Matrix> {
    let (order, rank) = x.shape();
    let (mut l, mut x) = (Matrix::<f64>::copy_of(l), finite_copy(x)?);
    (1..order).for_each(|j| l.column_mut(j)[..j].fill(0.0));
    if !super::is_finite(l.view()) {
        return Err(NOT_FINITE);
    }
    let sign = if downdate { -1.0 } else { 1.0 };
    let (mut row, mut sums) = (Scratch::<f64>::zeros(1 + rank), Scratch::<f64>::zeros(order));
    for j in 0..order {
        let column = &mut l.column_mut(j)[j..];
        if column[0].is_sign_negative() {
            column.iter_mut().for_each(|value| *value = 0.0 - *value);
        }
        row[0] = column[0];
        (0..rank).for_each(|k| row[1 + k] = x.column(k)[j]);
        let exponent = normalise(&mut row);
        let (alpha, tail) = (row[0], &row[1..]);
        let root = (alpha * alpha + sign * dot(tail, tail)).sqrt();
        if !(root > 0.0 && root.is_finite()) {
            match (downdate, root == 0.0) {
                (true, _) => return Err(j as i32 + 1),
                (false, true) => continue,
                (false, false) => return Err(OVERFLOW),
            }
        }
        column[0] = quickly_shifted(root, exponent);
        let (below, sums, cosine, weight) = (&mut column[1..], &mut sums[j + 1..], alpha / root, root / (root + alpha));
        vectorised!({
            sums.fill(0.0);
            for k in 0..rank {
                add_multiple(sums, tail[k] / root, &x.column(k)[j + 1..]);
            }
            for (value, sum) in below.iter_mut().zip(sums.iter_mut()) {
                let new = cosine * *value + sign * *sum;
                (*value, *sum) = (new, weight * *value + weight * new);
            }
            for k in 0..rank {
                add_multiple(&mut x.column_mut(k)[j + 1..], -tail[k] / root, sums);
            }
        });
    }
    Ok(l)
}

#[inline(always)]
fn add_multiple(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}
