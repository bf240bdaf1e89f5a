//! Least squares at any rank: pivoted QR up to the rank, and then the QR of the adjoint of R's rows so far.

use super::elementwise::copy;
use super::householder::Householder;
use super::matrix::{Matrix, Scratch};
use super::pivoted_qr::Pivoted;
use super::scaling::{normalise, normalise_columns, quickly_shifted};
use super::triangular::Triangle;
use super::vector::{multiply, squares};
use super::{Outcome, WithReals, finite_copy};
use crate::Element;
use crate::element::sealed::Double;
use faer::{Accum, MatRef, Par};
use kernels_gpu::qr::pivoted::rules::{is_spurious, noise, weight};

/// The solutions of least norm and the norms of their residuals, and the rank.
#[doc(alias = "gelsy")]
pub fn solve<T: Element<Double = W>, W: Double>(
    a: MatRef<T>,
    b: MatRef<T>,
    rcond: f64,
    threads: Par,
) -> Outcome<(WithReals<W>, usize)> {
    let (unknowns, sides, mut c) = (a.ncols(), b.ncols(), finite_copy(b)?);
    let Pivoted { qr, order, rank } = Pivoted::of(a, rcond, None, threads)?;
    let of_sides = normalise_columns(&mut c);
    qr.q(true).apply(c.view_mut(), threads);

    // `z` solves the problem whose columns and sides are scaled.
    let mut z = Matrix::zeros(unknowns, sides);
    copy(c.view().get(..rank, ..), z.view_mut().get_mut(..rank, ..));
    if rank == unknowns {
        upper(&qr, rank).solve(z.view_mut(), threads);
    } else if rank > 0 {
        solve_kept_rows(&qr, rank, noise(rcond), &mut z);
        let (left, dependent) = (qr.h.view().get(rank.., rank..), z.view().get(rank.., ..));
        multiply(c.view_mut().get_mut(rank.., ..), Accum::Add, left, dependent, -W::ONE, threads);
    }
    let (mut x, mut norms) = (Matrix::zeros(unknowns, sides), Matrix::zeros(sides, 1));
    for (side, norm) in norms.column_mut(0).iter_mut().enumerate() {
        for (j, &z) in z.column(side).iter().enumerate() {
            x.column_mut(side)[order[j]] = quickly_shifted(z, of_sides[side] - qr.exponents[j]);
        }
        let residual = &mut c.column_mut(side)[rank..];
        let exponent = normalise(residual);
        *norm = quickly_shifted(squares(residual).sqrt(), exponent + of_sides[side]);
    }
    Ok(((x, norms), rank))
}

fn upper<W: Double>(qr: &Householder<W>, order: usize) -> Triangle<'_, W> {
    Triangle::upper(qr.h.view().get(..order, ..order))
}

/// Replaces `z`, whose first `rank` rows are the sides, by that solution of R's first `rank` rows which is shortest once
/// it is unscaled.
fn solve_kept_rows<W: Double>(qr: &Householder<W>, rank: usize, noise: f64, z: &mut Matrix<W>) {
    let exponents = &qr.exponents;
    let weights = Scratch::<f64>::from_fn(exponents.len(), |j| weight(exponents[j], exponents[0]));
    let mut transpose = Matrix::zeros(exponents.len(), rank);
    for j in 0..exponents.len() {
        let column = &qr.h.column(j)[..rank.min(j + 1)];
        let norm = squares(column).sqrt();
        for (i, &element) in column.iter().enumerate() {
            if j < rank || !is_spurious(element, norm, noise, [exponents[i], exponents[j]]) {
                transpose.column_mut(i)[j] = element.conjugate().times_real(weights[j]);
            }
        }
    }
    let rows = Householder::normalised(transpose, qr.threads);
    let sides = z.view().ncols();
    for side in 0..sides {
        let equations = z.column_mut(side).iter_mut().zip(rows.exponents.iter());
        equations.for_each(|(value, &exponent)| *value = quickly_shifted(*value, -exponent));
    }
    upper(&rows, rank).adjoint_if(true).solve(z.view_mut().get_mut(..rank, ..), qr.threads);
    rows.q(false).apply(z.view_mut(), qr.threads);
    for side in 0..sides {
        z.column_mut(side)
            .iter_mut()
            .zip(weights.iter())
            .for_each(|(value, &weight)| *value = value.times_real(weight));
    }
}
