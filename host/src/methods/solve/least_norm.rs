//! Least squares at any rank. [`kernels_gpu::qr::pivoted::least_norm`] has the mathematics.

use super::{Fit, Substitution};
use crate::Element;
use crate::methods::product::Multiply;
use crate::methods::qr::pivoted::{Pivoted, Pivoting, Solution};
use crate::methods::qr::{apply_q, geqrf, room_for_factors};
use crate::plan::{Builder, Measure, Operand, Shifts, column_norms, poison_with_reals};
use kernels_gpu::qr::pivoted::least_norm::Pass;
use kernels_gpu::qr::pivoted::rules::noise;
use kernels_gpu::scaling::Window;

/// Plans [`Operation::LeastNorm`](crate::Operation::LeastNorm). B may have no columns.
#[doc(alias = "gelsy")]
pub fn least_norm<T: Element>(plan: &mut Builder, fit: Fit<T>, rcond: f64) {
    let Fit { a, b, x, residuals, rank, status } = fit;
    plan.scoped(|plan| {
        let permutation = plan.scratch([a.batch, a.columns, 1]);
        let (sides, of_sides) = (plan.aligned_scratch(b.shape()), Shifts::new(plan, b.shape(), Window::UNIT));
        let pivoting = Pivoting { a, steps: a.columns, rcond, permutation, rank, status };
        let pivoted = pivoting.reduce(plan, [b, sides], of_sides);
        if b.columns > 0 {
            solve(plan, pivoted, Fit { b: sides, ..fit }, of_sides, rcond);
        }
        pivoted.conclude(plan);
        poison_with_reals(plan, [status, Operand::absent()], x, residuals);
    })
}

/// The B of `fit` has been scaled by `of_sides`, and multiplied by Qᴴ.
fn solve<T: Element>(plan: &mut Builder, pivoted: Pivoted<T>, fit: Fit<T>, of_sides: Shifts, rcond: f64) {
    let Fit { a, b: sides, x, residuals, status, .. } = fit;
    let order = a.rows.min(a.columns);
    let r = pivoted.h.block(0..order, 0..a.columns);
    let ((transpose, tau), unknowns) = (room_for_factors(plan, r.transposed()), plan.aligned_scratch(x.shape()));
    let (of_equations, unused) = (Shifts::new(plan, transpose.shape(), Window::UNIT), plan.scratch(status.shape()));
    let solution = Solution { transpose, of_equations, sides, of_sides, unknowns, x, noise: noise(rcond) };
    // A lane takes several elements, since a line's setting up costs more than they do.
    pivoted.pass(plan, Pass::Split, order.div_ceil(4), solution);
    Measure::new(transpose, of_equations).plan_into(plan, transpose);
    geqrf(plan, transpose, transpose, tau, unused); // It fails only where A has.

    pivoted.pass(plan, Pass::Restate, sides.columns, solution);
    let top = unknowns.block(0..order, 0..sides.columns);
    Substitution::lower(transpose.block(0..order, 0..order).adjoint(), top, top).plan(plan);
    apply_q(plan, transpose, tau, unknowns, unknowns, false);
    pivoted.pass(plan, Pass::Scatter, sides.columns, solution);

    // The rows of R beyond the rank were dropped from the problem, but not from its residual.
    Multiply::subtract(sides.block(0..order, 0..sides.columns), r, unknowns).plan(plan);
    column_norms(plan, sides, of_sides.undone(), residuals, status);
}
