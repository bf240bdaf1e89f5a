//! Blocked Householder QR, with LAPACK's signs.

use super::Outcome;
use super::elementwise::is_finite;
use super::matrix::{Matrix, Scratch, column_mut};
use super::reflectors::{INNER_PANEL, ImplicitQ, panels};
use super::scaling::{is_within, normalise, normalise_columns, quickly_shifted, shift_all};
use super::vector::{squares, vectorised};
use crate::Element;
use crate::element::sealed::Double;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};
use kernels_gpu::poison::NOT_FINITE;

/// The QR factorisation of a matrix whose columns may first have been scaled.
pub struct Householder<W> {
    /// The scaled matrix's R, and the reflectors below it.
    pub h: Matrix<W>,
    pub(super) tau: Matrix<W>,
    /// Column `j` was divided by 2 to the power `exponents[j]`.
    pub exponents: Scratch<i32>,
    pub threads: Par,
}

impl<W: Double> Householder<W> {
    /// Factors an input, whose columns are scaled only if some element is far from 1. No f32 is.
    #[doc(alias = "geqrf")]
    #[inline(always)]
    pub fn of<T: Element<Double = W>>(a: MatRef<T>, threads: Par) -> Outcome<Self> {
        let h = Matrix::copy_of(a);
        if is_within(h.view(), 1e-50, 1e50) {
            return Ok(Self::of_scaled(h, Scratch::zeros(a.ncols()), threads));
        }
        if is_finite(h.view()) { Ok(Self::normalised(h, threads)) } else { Err(NOT_FINITE) }
    }

    /// Factors a finite matrix, with every column scaled to magnitudes near 1.
    pub fn normalised(mut h: Matrix<W>, threads: Par) -> Self {
        let exponents = normalise_columns(&mut h);
        Self::of_scaled(h, exponents, threads)
    }

    #[inline(always)]
    fn of_scaled(mut h: Matrix<W>, exponents: Scratch<i32>, threads: Par) -> Self {
        let mut tau = Matrix::zeros(h.view().nrows().min(exponents.len()), 1);
        factor_in_place(h.view_mut(), tau.column_mut(0), threads);
        Householder { h, tau, exponents, threads }
    }

    /// Q, or its adjoint.
    pub fn q(&self, transposed: bool) -> ImplicitQ<'_, W> {
        ImplicitQ { h: self.h.view(), tau: self.tau.column(0), transposed }
    }

    /// H and tau of the matrix as it was given.
    #[inline(always)]
    pub fn into_lapack_form(mut self) -> [Matrix<W>; 2] {
        let rows = self.h.view().nrows();
        for (j, &exponent) in self.exponents.iter().enumerate().filter(|&(_, &exponent)| exponent != 0) {
            shift_all(&mut self.h.column_mut(j)[..rows.min(j + 1)], exponent);
        }
        [self.h, self.tau]
    }

    /// The first columns of Q, and the first rows of the given matrix's R.
    pub fn explicit(&self, q_columns: usize, r_rows: usize, positive: bool) -> [Matrix<W>; 2] {
        let (h, count) = (self.h.view(), self.tau.view().nrows());
        let (mut q, mut r) = (Matrix::zeros(h.nrows(), q_columns), Matrix::zeros(r_rows, h.ncols()));
        for (j, &exponent) in self.exponents.iter().enumerate() {
            let upper = r.column_mut(j).iter_mut().zip(&self.h.column(j)[..count.min(j + 1)]);
            upper.for_each(|(r, &h)| *r = quickly_shifted(h, exponent));
        }
        let is_negated = |j: usize| positive && j < count && h[(j, j)].real_part() < 0.0;
        for i in (0..count).filter(|&i| is_negated(i)) {
            r.view_mut().get_mut(i, i..).iter_mut().for_each(|value| *value = -*value);
        }
        for j in 0..q_columns {
            q.column_mut(j)[j] = if is_negated(j) { -W::ONE } else { W::ONE };
        }
        if q_columns > 0 {
            self.q(false).form(q.view_mut(), self.threads);
        }
        [q, r]
    }
}

/// Makes a reflector for each of `tau`, a panel at a time, and applies them to the later columns.
fn factor_in_place<W: Double>(mut h: MatMut<W>, tau: &mut [W], threads: Par) {
    if tau.len() > INNER_PANEL {
        for panel in panels(tau.len()) {
            let (mut own, later) = h.rb_mut().get_mut(panel.start.., panel.start..).split_at_col_mut(panel.len());
            factor_in_place(own.rb_mut(), &mut tau[panel.clone()], threads);
            ImplicitQ { h: own.rb(), tau: &tau[panel], transposed: true }.apply_panel(later, threads);
        }
        return;
    }
    let (mut panel, rest) = h.split_at_col_mut(tau.len());
    for j in 0..tau.len() {
        let (mut own, later) = panel.rb_mut().get_mut(j.., j..).split_at_col_mut(1);
        tau[j] = make_reflector(column_mut(own.rb_mut(), 0));
        if later.ncols() > 0 {
            ImplicitQ { h: own.rb(), tau: &tau[j..=j], transposed: true }.by_columns(later);
        }
    }
    ImplicitQ { h: panel.rb(), tau, transposed: true }.apply_panel(rest, threads);
}

/// Turns `x` into its image's one non-zero, followed by the reflector, and returns τ.
#[doc(alias = "larfg")]
pub(super) fn make_reflector<W: Double>(x: &mut [W]) -> W {
    /// Squares that underflow are far below the last bit of a sum of this size.
    const LEAST_SAFE_SUM: f64 = 1e-200;
    if is_reflected(x) {
        return W::ZERO;
    }
    let (mut sum, mut exponent) = (squares(x), 0);
    // What remains of a dependent column can be that small.
    if sum < LEAST_SAFE_SUM {
        exponent = normalise(x);
        sum = squares(x);
    }
    let (alpha, beta) = (x[0], -sum.sqrt().copysign(x[0].real_part()));
    let inverse = W::ONE.divided_by(alpha - W::of_real(beta));
    vectorised!(for value in &mut x[1..] {
        *value *= inverse;
    });
    x[0] = W::of_real(quickly_shifted(beta, exponent));
    (W::of_real(beta) - alpha).over_real(beta)
}

/// Whether `x` is a real number above zeros already, so that its reflector is the identity.
pub(super) fn is_reflected<W: Double>(x: &[W]) -> bool {
    x[0].imaginary_part() == 0.0 && x[1..].iter().all(|&value| value == W::ZERO)
}
