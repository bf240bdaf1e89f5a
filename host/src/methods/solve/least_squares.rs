//! Least squares by QR.

use super::substitution::Substitution;
use super::{Fit, normal, rank};
use crate::Element;
use crate::methods::product::Multiply;
use crate::methods::qr::{self, Goal, Reduced};
use crate::plan::{
    Builder, Measure, Operand, QrMethod, Rescale, Shifts, column_norms, copy, poison, poison_with_reals,
};
use kernels_gpu::scaling::Window;
use std::cmp::Ordering;

#[derive(Clone, Copy)]
struct Problem<T: Element> {
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    residuals: Operand<T::Component>,
    rcond: f64,
    status: Operand<i32>,
}

/// Plans [`Operation::Lstsq`](crate::Operation::Lstsq).
#[doc(alias = "gels")]
pub fn lstsq<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    residuals: Operand<T::Component>,
    rcond: f64,
    status: Operand<i32>,
) {
    let is_on_chip = qr::choose(plan, a, Goal::Solution { sides: b.columns }) == QrMethod::Chip;
    if (!is_on_chip || plan.tuning.qr_whole == Some(true)) && normal::suits(plan, a, b.columns, rcond) {
        let fit = Fit { a, b, x, residuals, rank: Operand::absent(), status };
        return normal::solve(plan, fit, rcond, |plan, fit| lstsq(plan, a, b, fit.x, fit.residuals, rcond, status));
    }
    if is_on_chip {
        return qr::on_chip::lstsq(plan, [a, b, x], residuals, rcond, status);
    }
    let problem = Problem { a, b, x, residuals, rcond, status };
    plan.scoped(|plan| {
        let mut second = Operand::absent();
        match a.rows.cmp(&a.columns) {
            Ordering::Less => problem.least_norm(plan),
            Ordering::Greater => problem.best_fit(plan, None),
            Ordering::Equal => {
                let refused = plan.scratch([1; 3]);
                second = plan.scratch(status.shape());
                plan.scoped(|plan| problem.best_fit(plan, Some(refused)));
                plan.only_if(refused, |plan| problem.second_attempt(plan, second));
            }
        }
        poison_with_reals(plan, [status, second], x, residuals);
    })
}

/// With no unknowns, the residuals are the sides.
pub fn without_unknowns<T: Element>(
    plan: &mut Builder,
    b: Operand<T>,
    residuals: Operand<T::Component>,
    status: Operand<i32>,
) {
    plan.zero(status);
    let unused = Shifts::new(plan, b.shape(), Window::UNIT);
    Measure { status, ..Measure::new(b, unused) }.plan(plan);
    column_norms(plan, b, Shifts::none(), residuals, status);
    poison(plan, status, &[residuals]);
}

impl<T: Element> Problem<T> {
    /// R⁻¹·Qᴴ·B. The word `refused` is set if any matrix fails the rank test, and else cleared.
    fn best_fit(self, plan: &mut Builder, refused: Option<Operand<u32>>) {
        let Problem { a, b, x, residuals, rcond, status } = self;
        let Reduced { r, sides, shifts: [of_a, of_b] } = qr::reduce(plan, [a, b], Shifts::none(), status);
        let verdict = plan.beside(|plan| {
            refused.into_iter().for_each(|word| plan.zero(word));
            rank::check(plan, r, rcond, status, refused);
            column_norms(plan, sides.from(a.columns, 0), of_b.undone(), residuals, status);
        });
        Substitution::upper(r, sides.block(0..a.columns, 0..b.columns), x).plan(plan);
        plan.wait_for(&verdict);
        Rescale { rows: of_a, status, ..Rescale::new(x, of_b.undone()) }.plan(plan);
    }

    /// Solves a square system with its rows scaled, and sets `second`. Only matrices that were refused get the result.
    fn second_attempt(self, plan: &mut Builder, second: Operand<i32>) {
        let rows = self.row_shifts(plan);
        let Reduced { r, sides, shifts: [of_a, of_b] } = qr::reduce(plan, [self.a, self.b], rows, second);
        rank::check(plan, r, self.rcond, second, None);
        Substitution::upper(r, sides, sides).plan(plan);
        let unscale = Rescale::new(self.x, of_b.undone());
        Rescale { source: sides, rows: of_a, refusals: self.status, status: second, ..unscale }.plan(plan);
    }

    /// With Aᴴ = Q·R, the solution of least norm is Q·[R⁻ᴴ·B; 0]. Scaling the rows does not change it.
    fn least_norm(self, plan: &mut Builder) {
        /// With up to so many equations, forming Q costs less than the passes over X that applying it takes.
        const FEW: usize = 32;
        let Problem { a, b, x, residuals, rcond, status } = self;
        let (rows, (h, tau)) = (self.row_shifts(plan), qr::room_for_factors(plan, a.distinct().transposed()));
        let formed = (a.rows <= FEW).then(|| [h.shape(), [h.batch, a.rows, a.rows]].map(|it| plan.aligned_scratch(it)));
        plan.once(a, status, |plan, a, status| {
            Rescale { source: a.adjoint(), ..Rescale::new(h, rows) }.plan(plan);
            match formed {
                Some([q, r]) => qr::explicit(plan, h, Some(q), r, false, status),
                None => qr::geqrf(plan, h, h, tau, status),
            }
        });
        let (r, top) = match formed {
            Some([_, r]) => (r.repeated(a.batch), plan.aligned_scratch(b.shape())),
            None => (h.block(0..a.rows, 0..a.rows).repeated(a.batch), x.block(0..a.rows, 0..x.columns)),
        };

        let columns = Shifts::new(plan, b.shape(), Window::moderate::<T>());
        Measure { rows, status, ..Measure::new(b, columns) }.plan_into(plan, top);
        let verdict = plan.beside(|plan| {
            column_norms(plan, b.nothing(), Shifts::none(), residuals, status);
            rank::check(plan, r, rcond, status, None);
        });
        Substitution::lower(r.adjoint(), top, top).plan(plan);
        if let Some([q, _]) = formed {
            plan.exactly(|plan| Multiply::assign(x, q.repeated(a.batch), top).plan(plan));
        } else {
            copy(plan, b.nothing(), x.from(a.rows, 0));
            qr::apply_q(plan, h.repeated(a.batch), tau.repeated(a.batch), x, x, false);
        }
        plan.wait_for(&verdict);
        // Q can turn a large element into one that overflows anywhere, so every row is checked.
        Rescale { rows: rows.ignored(), status, ..Rescale::new(x, columns.undone()) }.plan(plan);
    }

    /// The shifts that bring the largest element of each row of A near 1.
    fn row_shifts(self, plan: &mut Builder) -> Shifts {
        let turned = self.a.distinct().transposed();
        let rows = Shifts::new(plan, turned.shape(), Window::UNIT);
        Measure::new(turned, rows).plan(plan);
        rows.repeated(self.a.batch)
    }
}
