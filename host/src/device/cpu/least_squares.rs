//! Least squares from the QR factorisation of A, or of Aᵀ if A is wide.

use super::Outcome;
use super::cholesky::solve_lower;
use super::householder::Householder;
use super::rank::check_rank;
use super::scaling::{exponent, moderate_columns, normalise_columns, row_shifts, shift_each};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use kernels_gpu::poison::after_second_attempt;
use kernels_gpu::scaling::shifted;

/// The solutions, and the norms of their residuals.
pub fn solve(mut a: Mat<f64>, mut b: Mat<f64>, rcond: f64, refine: bool, threads: Par) -> Outcome<[Mat<f64>; 2]> {
    let (unknowns, sides) = (a.ncols(), b.ncols());
    if a.nrows() < unknowns {
        return Ok([least_norm(a, b, rcond, threads)?, Mat::zeros(sides, 1)]);
    }
    let (mut rows, mut columns) = (vec![0; a.nrows()], vec![0; unknowns]);
    let qr = match factor_of_full_rank(a.clone(), rcond, threads) {
        // Scaling the rows of a square system does not change its solution.
        Err(refused) if a.nrows() == unknowns => {
            rows = row_shifts(&a);
            columns = moderate_columns(&mut a, |i| rows[i]);
            factor_of_full_rank(a.clone(), rcond, threads).map_err(|second| after_second_attempt(refused, second))?
        }
        first => first?,
    };

    // The top of `y` becomes the solution. The rest is the residual, in the basis of Q.
    let shifts = moderate_columns(&mut b, |i| rows[i]);
    let mut y = b.clone();
    qr.apply_q(&mut y, true);
    solve_r(&qr, y.as_mut(), false);
    if refine {
        normalise_columns(&mut a);
        y += correction(&qr, a.as_ref(), b, y.as_ref());
    }
    let x = Mat::from_fn(unknowns, sides, |i, j| shifted(y[(i, j)], columns[i] - shifts[j] - qr.exponents[i]));
    Ok([x, Mat::from_fn(sides, 1, |j, _| shifted(y.get(unknowns.., j).norm_l2(), -shifts[j]))])
}

fn factor_of_full_rank(a: Mat<f64>, rcond: f64, threads: Par) -> Outcome<Householder> {
    let qr = Householder::factor(a, threads);
    check_rank(&qr.h, rcond).map(|()| qr)
}

/// x = Q·(R⁻ᵀ·b, 0), where Aᵀ = Q·R.
fn least_norm(a: Mat<f64>, mut b: Mat<f64>, rcond: f64, threads: Par) -> Outcome<Mat<f64>> {
    let qr = factor_of_full_rank(a.transpose().to_owned(), rcond, threads)?;
    let shifts = moderate_columns(&mut b, |i| -qr.exponents[i]);
    let mut x = Mat::from_fn(a.ncols(), b.ncols(), |i, j| if i < b.nrows() { b[(i, j)] } else { 0.0 });
    solve_r(&qr, x.as_mut(), true);
    qr.apply_q(&mut x, false);
    shift_each(&mut x, |_, j| -shifts[j]);
    Ok(x)
}

/// Replaces the top rows of `y` by R⁻¹ or R⁻ᵀ times them.
fn solve_r(qr: &Householder, y: MatMut<f64>, transposed: bool) {
    let order = qr.h.ncols();
    solve_lower(qr.h.get(..order, ..).transpose(), y.get_mut(..order, ..), !transposed, qr.threads);
}

/// One step of Björck's refinement of r + A·x = b and Aᵀ·r = 0 together.
///
/// Refining x alone would leave the error that a large residual brings, which goes with the square of the condition.
fn correction(qr: &Householder, a: MatRef<f64>, b: Mat<f64>, y: MatRef<f64>) -> Mat<f64> {
    let unknowns = a.ncols();
    let mut r = y.to_owned();
    r.get_mut(..unknowns, ..).fill(0.0);
    qr.apply_q(&mut r, false);

    // Knuth's two-sum: `fitted + lost` is exactly b − r.
    let fitted = &b - &r;
    let taken = &b - &fitted;
    let lost = (b - (&fitted + &taken)) + (taken - &r);
    let mut step = accurate_difference(fitted, a, &y.get(..unknowns, ..).to_owned(), qr.threads) + lost;
    qr.apply_q(&mut step, true);
    let mut gradient = accurate_difference(Mat::zeros(unknowns, y.ncols()), a.transpose(), &r, qr.threads);
    solve_r(qr, gradient.as_mut(), true);
    let mut top = step.get_mut(..unknowns, ..);
    top -= &gradient;
    solve_r(qr, step.as_mut(), false);
    step
}

/// `c − a·x`, with some 20 bits more than f64 has, for elements of `a` under 2.
///
/// The leading bits of `a` and `x` are cut to a grid so coarse that their product, which does the cancelling, is exact.
fn accurate_difference(mut c: Mat<f64>, a: MatRef<f64>, x: &Mat<f64>, threads: Par) -> Mat<f64> {
    let bits = (51 - a.ncols().next_power_of_two().ilog2() as i32) / 2;
    let rounder = shifted(1.5, 52 - bits);
    let cut = |value: f64, exponent: i32| shifted((shifted(value, -exponent) + rounder) - rounder, exponent);
    let exponents: Vec<_> = (0..x.ncols()).map(|j| exponent(x.col_as_slice(j))).collect();
    let x_leading = Mat::from_fn(x.nrows(), x.ncols(), |i, j| cut(x[(i, j)], exponents[j]));
    let mut part = Mat::from_fn(a.nrows(), a.ncols(), |i, j| cut(a[(i, j)], 0));

    let mut product = Mat::zeros(c.nrows(), c.ncols());
    matmul(&mut product, Accum::Replace, &part, &x_leading, 1.0, threads);
    c -= &product;
    matmul(&mut product, Accum::Replace, &part, x - &x_leading, 1.0, threads);
    part -= a;
    matmul(&mut product, Accum::Add, &part, x, -1.0, threads);
    c - product
}
