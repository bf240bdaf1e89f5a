//! Updates of a Cholesky factor. One transformation for each column of L clears a row of X, whatever X's width.
//!
//! With α on the diagonal, made real and positive, and x that row, the new diagonal is r = √(α² ± ‖x‖²). For c = α/r
//! and s = x/r, each later row (l, y) of the column and of X becomes l′ = c·l ± s̄·y and y − s·(l + l′)/(1 + c). Using
//! l′ in the second formula is what makes a downdate stable.

use super::matrix::{Matrix, Scratch};
use super::scaling::{normalise, quickly_shifted};
use super::vector::{squares, vectorised};
use super::{Outcome, finite_copy};
use crate::Element;
use crate::element::sealed::Double;
use faer::MatRef;
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};

/// The factor of `l·lᴴ ± x·xᴴ`, from the lower triangle of `l`. Its diagonal is not negative.
pub fn update<T: Element<Double = W>, W: Double>(l: MatRef<T>, x: MatRef<T>, downdate: bool) -> Outcome<Matrix<W>> {
    let (order, rank) = x.shape();
    let (mut l, mut x) = (Matrix::<W>::copy_of(l), finite_copy(x)?);
    (1..order).for_each(|j| l.column_mut(j)[..j].fill(W::ZERO));
    if !super::is_finite(l.view()) {
        return Err(NOT_FINITE);
    }
    let sign = if downdate { -1.0 } else { 1.0 };
    let (mut row, mut sums) = (Scratch::<W>::zeros(1 + rank), Scratch::<W>::zeros(order));
    for j in 0..order {
        let column = &mut l.column_mut(j)[j..];
        let phase = W::along(1.0, column[0]).conjugate();
        if phase != W::ONE {
            column.iter_mut().for_each(|value| *value = *value * phase + W::ZERO);
        }
        row[0] = column[0];
        (0..rank).for_each(|k| row[1 + k] = x.column(k)[j]);
        let exponent = normalise(&mut row);
        let (alpha, tail) = (row[0].real_part(), &row[1..]);
        let root = (alpha * alpha + sign * squares(tail)).sqrt();
        if !(root > 0.0 && root.is_finite()) {
            match (downdate, root == 0.0) {
                (true, _) => return Err(j as i32 + 1),
                (false, true) => continue,
                (false, false) => return Err(OVERFLOW),
            }
        }
        column[0] = W::of_real(quickly_shifted(root, exponent));
        let (below, sums, cosine, weight) = (&mut column[1..], &mut sums[j + 1..], alpha / root, root / (root + alpha));
        vectorised!({
            sums.fill(W::ZERO);
            for k in 0..rank {
                add_multiple(sums, tail[k].conjugate().over_real(root), &x.column(k)[j + 1..]);
            }
            for (value, sum) in below.iter_mut().zip(sums.iter_mut()) {
                let new = value.times_real(cosine) + sum.times_real(sign);
                (*value, *sum) = (new, value.times_real(weight) + new.times_real(weight));
            }
            for k in 0..rank {
                add_multiple(&mut x.column_mut(k)[j + 1..], -tail[k].over_real(root), sums);
            }
        });
    }
    Ok(l)
}

#[inline(always)]
fn add_multiple<W: Double>(target: &mut [W], factor: W, source: &[W]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * *source;
    }
}
