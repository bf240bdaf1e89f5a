//! Least squares from the QR factorisation of A, or of Aᴴ if A is wide.

use super::elementwise::{conjugate, copy};
use super::householder::Householder;
use super::matrix::Matrix;
use super::rank::check_rank;
use super::scaling::{self, exponent, moderate_columns, normalise, quickly_shifted, restore_columns, row_shifts};
use super::triangular::Triangle;
use super::vector::{multiply, squares, vectorised};
use super::{Outcome, WithReals, finite_copy};
use crate::Element;
use crate::element::Tag;
use crate::element::sealed::Double;
use faer::{Accum, MatMut, MatRef, Par};
use kernels_gpu::poison::after_second_attempt;

/// The solutions, and the norms of their residuals.
pub fn solve<T: Element<Double = W>, W: Double>(
    a: MatRef<T>,
    b: MatRef<T>,
    rcond: f64,
    refine: bool,
    threads: Par,
) -> Outcome<WithReals<W>> {
    let (unknowns, sides) = (a.ncols(), b.ncols());
    let mut b = finite_copy(b)?;
    let mut norms = Matrix::zeros(sides, 1);
    if a.nrows() < unknowns {
        let mut adjoint = finite_copy(a.transpose())?;
        conjugate(adjoint.view_mut());
        return Ok((least_norm(adjoint, b, rcond, threads)?, norms));
    }
    let first = finite_copy(a)?;
    let mut kept = refine.then(|| Matrix::copy_of(first.view()));
    let (mut rows, mut columns) = (None, None);
    let qr = match factor_of_full_rank(first, rcond, threads) {
        // Scaling the rows of a square system does not change its solution.
        Err(refused) if a.nrows() == unknowns => {
            let mut scaled = Matrix::copy_of(a);
            rows = Some(row_shifts(scaled.view()));
            columns = Some(moderate_columns(scaled.view_mut(), rows.as_deref()));
            kept = refine.then(|| Matrix::copy_of(scaled.view()));
            factor_of_full_rank(scaled, rcond, threads).map_err(|second| after_second_attempt(refused, second))?
        }
        first => first?,
    };

    // The top of `y` becomes the solution. The rest is the residual, in the basis of Q.
    let shifts = moderate_columns(b.view_mut(), rows.as_deref());
    let system = kept.map(|a| (a, Matrix::copy_of(b.view())));
    let mut y = b;
    apply_q(&qr, &mut y, true);
    solve_r(&qr, y.view_mut(), false);
    if let Some((mut a, b)) = system {
        vectorised!(for (j, &exponent) in qr.exponents.iter().enumerate() {
            scaling::shift_all(a.column_mut(j), -exponent);
        });
        let step = correction(&qr, &a, b, &y);
        combine(&mut y, &step, |y, step| y + step);
    }
    let mut x = Matrix::zeros(unknowns, sides);
    for (j, norm) in norms.column_mut(0).iter_mut().enumerate() {
        let (top, residual) = y.column_mut(j).split_at_mut(unknowns);
        for (i, (x, &exponent)) in x.column_mut(j).iter_mut().zip(qr.exponents.iter()).enumerate() {
            *x = quickly_shifted(top[i], columns.as_ref().map_or(0, |columns| columns[i]) - shifts[j] - exponent);
        }
        if !residual.is_empty() {
            let exponent = vectorised!(normalise(residual));
            *norm = quickly_shifted(squares(residual).sqrt(), exponent - shifts[j]);
        }
    }
    Ok((x, norms))
}

fn factor_of_full_rank<W: Double>(a: Matrix<W>, rcond: f64, threads: Par) -> Outcome<Householder<W>> {
    let qr = Householder::normalised(a, threads);
    check_rank(&qr.h, rcond).map(|()| qr)
}

/// x = Q·(R⁻ᴴ·b, 0), where Aᴴ = Q·R.
fn least_norm<W: Double>(transpose: Matrix<W>, mut b: Matrix<W>, rcond: f64, threads: Par) -> Outcome<Matrix<W>> {
    let mut qr = factor_of_full_rank(transpose, rcond, threads)?;
    qr.exponents.iter_mut().for_each(|exponent| *exponent = -*exponent);
    let shifts = moderate_columns(b.view_mut(), Some(&qr.exponents));
    solve_r(&qr, b.view_mut(), true);
    let mut x = Matrix::zeros(qr.h.view().nrows(), shifts.len());
    copy(b.view(), x.view_mut().get_mut(..qr.exponents.len(), ..));
    apply_q(&qr, &mut x, false);
    restore_columns(x.view_mut(), &shifts);
    Ok(x)
}

/// Replaces `y` by Q·y or Qᴴ·y.
fn apply_q<W: Double>(qr: &Householder<W>, y: &mut Matrix<W>, transposed: bool) {
    scaling::with_moderate_sides(y.view_mut(), |y| qr.q(transposed).apply(y, qr.threads));
}

/// Replaces the top rows of `y` by R⁻¹ or R⁻ᴴ times them.
fn solve_r<W: Double>(qr: &Householder<W>, y: MatMut<W>, transposed: bool) {
    let order = qr.exponents.len();
    let r = Triangle::upper(qr.h.view().get(..order, ..));
    r.adjoint_if(transposed).solve(y.get_mut(..order, ..), qr.threads);
}

/// Whether a solution is refined. That takes six times the work for each side, so only a few are.
pub fn refines(element: Tag, unknowns: usize, sides: usize) -> bool {
    // Those who chose f64 want every digit, and this device has digits to spare for the others.
    element.is_double() && sides <= 4.max(unknowns / 4)
}

/// One step of Björck's refinement of r + A·x = b and Aᴴ·r = 0 together.
///
/// Refining x alone would leave the error that a large residual brings, which goes with the square of the condition.
fn correction<W: Double>(qr: &Householder<W>, a: &Matrix<W>, mut b: Matrix<W>, y: &Matrix<W>) -> Matrix<W> {
    let ((rows, unknowns), sides) = (a.view().shape(), y.view().ncols());
    let x = Matrix::copy_of(y.view().get(..unknowns, ..));
    if rows == unknowns {
        // A square system has no r.
        subtract_accurately(&mut b, a, false, x, qr.threads);
        apply_q(qr, &mut b, true);
        solve_r(qr, b.view_mut(), false);
        return b;
    }
    let mut r = Matrix::copy_of(y.view());
    r.view_mut().get_mut(..unknowns, ..).fill(W::ZERO);
    apply_q(qr, &mut r, false);

    // Knuth's two-sum: `step + lost` is exactly b − r.
    let (mut step, mut lost) = (Matrix::copy_of(b.view()), b);
    combine(&mut step, &r, |b, r| b - r);
    combine(&mut lost, &r, |b, r| {
        let taken = b - (b - r);
        (b - ((b - r) + taken)) + (taken - r)
    });
    subtract_accurately(&mut step, a, false, x, qr.threads);
    combine(&mut step, &lost, |step, lost| step + lost);
    drop(lost);
    apply_q(qr, &mut step, true);
    let mut gradient = Matrix::zeros(unknowns, sides);
    subtract_accurately(&mut gradient, a, true, r, qr.threads);
    solve_r(qr, gradient.view_mut(), true);
    combine(&mut step, &gradient, |step, gradient| step - gradient);
    solve_r(qr, step.view_mut(), false);
    step
}

/// Subtracts `a·x` or `aᴴ·x` from `c`, with some 20 bits more than f64 has, for elements of `a` under 2.
///
/// The leading bits of `a` and `x` are cut to a grid so coarse that their product, which does the cancelling, is exact.
fn subtract_accurately<W: Double>(c: &mut Matrix<W>, a: &Matrix<W>, transposed: bool, x: Matrix<W>, threads: Par) {
    let (inner, sides) = x.view().shape();
    let bits = (51 - inner.next_power_of_two().ilog2() as i32 - i32::from(W::IS_COMPLEX)) / 2;
    let rounder = quickly_shifted(W::of_parts(1.5, 1.5), 52 - bits);
    let mut x_part = Matrix::zeros(inner, sides);
    vectorised!(for j in 0..sides {
        let exponent = exponent(x.column(j));
        for (part, &x) in x_part.column_mut(j).iter_mut().zip(x.column(j)) {
            *part = quickly_shifted((quickly_shifted(x, -exponent) + rounder) - rounder, exponent);
        }
    });
    let mut a_part = Matrix::zeros(a.view().nrows(), a.view().ncols());
    combine(&mut a_part, a, |_, a| (a + rounder) - rounder);

    let mut product = Matrix::zeros(c.view().nrows(), sides);
    let accumulate = |product: &mut Matrix<W>, how, a: &Matrix<W>, x: &Matrix<W>| match transposed {
        true => multiply(product.view_mut(), how, a.view().adjoint(), x.view(), W::ONE, threads),
        false => multiply(product.view_mut(), how, a.view(), x.view(), W::ONE, threads),
    };
    accumulate(&mut product, Accum::Replace, &a_part, &x_part);
    combine(c, &product, |c, product| c - product);
    combine(&mut x_part, &x, |leading, x| x - leading);
    accumulate(&mut product, Accum::Replace, &a_part, &x_part);
    combine(&mut a_part, a, |leading, a| a - leading);
    accumulate(&mut product, Accum::Add, &a_part, &x);
    combine(c, &product, |c, product| c - product);
}

/// Replaces each element of `target` by a function of it and of that of `other`, in the rows that `other` has.
fn combine<W: Double>(target: &mut Matrix<W>, other: &Matrix<W>, function: impl Fn(W, W) -> W) {
    vectorised!(for j in 0..other.view().ncols() {
        for (target, &other) in target.column_mut(j).iter_mut().zip(other.column(j)) {
            *target = function(*target, other);
        }
    });
}
