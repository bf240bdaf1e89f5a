//! The backward pass of `householder_product`, Q = E − V·W, where E is the first columns of the identity.
//!
//! Let D = diag(τ), S be VᴴV above its diagonal, and T = (I + D·S)⁻¹·D. Nothing is divided by τ, so it may be anything.
//!
//! ```text
//!   W = T·Vᴴ·E        U = Vᴴ·E − S·W         dτ = −diag(Z·Uᴴ)
//!   Y = Tᴴ·Vᴴ·dQ      Z = Vᴴ·dQ − Sᴴ·Y       dV = V·M − dQ·Wᴴ − E·Yᴴ
//! ```
//!
//! M is Hermitian, with zeros on its diagonal and W·Yᴴ below it. Only what lies below dV's diagonal counts.

use super::Length::{Columns, Rows};
use super::idle::Idle;
use super::job::is_empty;
use super::{Call, Description, Holds, Input, Job, Output, Role, Statuses, householder_product};
use crate::device::cpu::triangular::Triangle;
use crate::device::cpu::{Footprint, Matrix, Member, inverse, multiply};
use crate::methods::product::{Multiply, Outline, Written};
use crate::methods::solve::Substitution;
use crate::plan::{Builder, MatrixCopy, Operand, Part, copy};
use crate::{Element, Result};
use faer::{Accum, MatRef};

pub const DESCRIPTION: Description = Description {
    name: "householder_gradient",
    inputs: &[Input("H", Role::Reflectors), Input("tau", Role::Scales), Input("the gradient by Q", Role::Gradient)],
    rule: householder_product::DESCRIPTION.rule,
    results: |_| {
        &[
            Output("the gradient by H", Holds::Elements, &[Rows(0), Columns(0)]),
            Output("the gradient by tau", Holds::Elements, &[Rows(1)]),
        ]
    },
    statuses: Statuses::None,
    settings: &[],
    replaceable: None,
};

struct HouseholderGradient<T> {
    h: Operand<T>,
    tau: Operand<T>,
    d_q: Operand<T>,
    d_h: Operand<T>,
    d_tau: Operand<T>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let [h, tau, d_q] = [0, 1, 2].map(|index| call.input::<T>(index));
    Ok(HouseholderGradient { h, tau, d_q, d_h: call.result(0), d_tau: call.result(1) })
}

/// The diagonal of a square, as a column.
fn diagonal<T: Element>(square: Operand<T>) -> Operand<T> {
    let mut column = square.block(0..square.rows, 0..1);
    column.row_stride += square.column_stride;
    column
}

impl<T: Element> HouseholderGradient<T> {
    fn idle(&self) -> Idle<T> {
        let mut factor = self.tau;
        (factor.columns, factor.column_stride) = (factor.rows, 0);
        Idle { factor, cotangent: self.d_q, is_lower: false, gradients: [Some(self.d_h), Some(self.d_tau)] }
    }
}

impl<T: Element> Job for HouseholderGradient<T> {
    fn plan(&self, plan: &mut Builder) {
        let &HouseholderGradient { h, tau, d_q, d_h, d_tau } = self;
        if is_empty(tau) {
            return copy(plan, h.nothing(), d_h);
        }
        let ([batch, rows, columns], count) = (h.shape(), tau.rows);
        let (v, d_v) = (h.block(0..rows, 0..count), d_h.block(0..rows, 0..count));
        let with = |outlines, product| Multiply { outlines, ..product };
        plan.scoped(|plan| {
            let [gram, m, of_tau] = [(); 3].map(|()| plan.aligned_scratch([batch, count, count]));
            let [u, w, z, y] = [(); 4].map(|()| plan.aligned_scratch([batch, count, columns]));
            let of_gram =
                with([Outline::UNIT_LOWER.transposed(), Outline::UNIT_LOWER], Multiply::assign(gram, v.adjoint(), v));
            Multiply { written: Written::Lower, ..of_gram }.plan(plan);
            copy(plan, tau.nothing(), diagonal(gram));
            let left = plan.beside(|plan| {
                MatrixCopy::new(Part::UnitLower, v, u.adjoint()).plan(plan);
                Substitution { unit_diagonal: true, reciprocals: tau, ..Substitution::upper(gram.adjoint(), u, w) }
                    .plan(plan);
                with([Outline::UPPER, Outline::FULL], Multiply::subtract(u, gram.adjoint(), w)).plan(plan);
            });
            with([Outline::UNIT_LOWER.transposed(), Outline::FULL], Multiply::assign(z, v.adjoint(), d_q)).plan(plan);
            Substitution { unit_diagonal: true, reciprocals: tau.conjugated(), ..Substitution::lower(gram, z, y) }
                .plan(plan);
            plan.wait_for(&left);
            plan.beside(|plan| {
                with([Outline::LOWER, Outline::FULL], Multiply::subtract(z, gram, y)).plan(plan);
                Multiply { written: Written::Lower, factor: -1.0, ..Multiply::assign(of_tau, z, u.adjoint()) }
                    .plan(plan);
                copy(plan, diagonal(of_tau), d_tau);
            });
            Multiply { written: Written::Mirrored, ..Multiply::assign(m, w, y.adjoint()) }.plan(plan);
            copy(plan, tau.nothing(), diagonal(m));
            MatrixCopy { factor: -1.0, ..MatrixCopy::new(Part::All, y.adjoint(), d_h) }.plan(plan);
            Multiply::subtract(d_v, d_q, w.adjoint()).plan(plan);
            Multiply { adds: true, ..with([Outline::UNIT_LOWER, Outline::FULL], Multiply::assign(d_v, v, m)) }
                .plan(plan);
            let (top, turned) = (d_v.block(0..count, 0..count), d_v.block(0..count, 0..count).transposed());
            MatrixCopy::new(Part::Upper, turned, turned).plan(plan);
            copy(plan, tau.nothing(), diagonal(top));
        });
        self.idle().plan(plan);
    }

    fn on_cpu(&self, member: &Member) {
        let (h, tau, d_q, threads) =
            (member.input(self.h), member.vector(self.tau), member.input(self.d_q), member.threads);
        let ((rows, columns), count) = (h.shape(), self.tau.rows);
        let matrix = |[rows, columns]: [usize; 2], element: &dyn Fn(usize, usize) -> T| {
            let mut matrix = Matrix::zeros(rows, columns);
            (0..columns)
                .for_each(|j| matrix.column_mut(j).iter_mut().enumerate().for_each(|(i, it)| *it = element(i, j)));
            matrix
        };
        let v = matrix([rows, count], &|i, j| if i > j { h[(i, j)] } else { T::from_f64(f64::from(i == j)) });
        let [mut gram, mut m] = [(); 2].map(|()| Matrix::zeros(count, count));
        multiply(gram.view_mut(), Accum::Replace, v.view().adjoint(), v.view(), T::ONE, threads);
        // U and Z solve unit triangles, and W and Y are their rows times τ.
        let solved = |mut sides: Matrix<T>, upper: bool| {
            let scale = |j: usize| tau[j].conjugate_if(!upper);
            let scaled = matrix([count, count], &|i, j| gram.view()[(i, j)] * scale(j));
            Triangle { upper, unit_diagonal: true, ..Triangle::lower(scaled.view()) }.solve(sides.view_mut(), threads);
            (matrix([count, columns], &|i, j| scale(i) * sides.view()[(i, j)]), sides)
        };
        let mut projected = Matrix::zeros(count, columns);
        multiply(projected.view_mut(), Accum::Replace, v.view().adjoint(), d_q, T::ONE, threads);
        let (w, u) = solved(matrix([count, columns], &|i, j| v.view()[(j, i)].conjugate()), true);
        let (y, z) = solved(projected, false);

        multiply(m.view_mut(), Accum::Replace, w.view(), y.view().adjoint(), T::ONE, threads);
        inverse::mirror(m.view_mut());
        m.view_mut().diagonal_mut().fill(T::ZERO);
        let mut d_v = matrix([rows, count], &|i, j| if i < columns { -y.view()[(j, i)].conjugate() } else { T::ZERO });
        multiply(d_v.view_mut(), Accum::Add, d_q, w.view().adjoint(), -T::ONE, threads);
        multiply(d_v.view_mut(), Accum::Add, v.view(), m.view(), T::ONE, threads);
        let d_h = matrix([rows, columns], &|i, j| if i > j && j < count { d_v.view()[(i, j)] } else { T::ZERO });
        let dot = |z: MatRef<T>, u: MatRef<T>, i| {
            (0..columns).fold(T::ZERO, |sum, j| sum - z[(i, j)] * u[(i, j)].conjugate())
        };
        member.store(self.d_h, d_h.view());
        member.store(self.d_tau, matrix([count, 1], &|i, _| dot(z.view(), u.view(), i)).view());
        self.idle().on_cpu(member);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.h; 11])
    }
}
