//! One step of refinement for the least squares that a [tree](panel) has reduced.
//!
//! A leaf rounds what its rows have in common once, for all of them. Such errors do not average out as LAPACK's do, and an
//! A whose columns vary slowly magnifies them. They are in proportion to the solution, so a second fit, of the residuals,
//! is nearly free of them.

use super::blocked::panel;
use super::reduce::Reduced;
use super::verdict::Verdict;
use super::{Goal, choose};
use crate::Element;
use crate::methods::product::{Multiply, Outline};
use crate::methods::solve::Substitution;
use crate::plan::{Builder, Operand, QrMethod, Rescale, copy};
use kernels_gpu::entry::Accuracy;

/// With fewer rows for each column, the leaves are too few for their errors to outweigh those of single elements.
const LEAST_RATIO: usize = 4;

/// Whether a tree may cost the fit of `a` to so many `sides` digits that the precision promises.
pub fn suits<T: Element>(plan: &Builder, a: Operand<T>, sides: usize) -> bool {
    let goal = if a.is_shared() { Goal::Factors { q_columns: 0 } } else { Goal::Solution { sides } };
    let mut first = a;
    first.columns = panel::widest::<T>(plan).min(a.columns + sides);
    let has_tree =
        matches!(choose(plan, a, goal), QrMethod::Tsqr | QrMethod::Blocked) && !panel::is_one_piece(plan, first);
    has_tree && a.rows >= LEAST_RATIO * a.columns && (T::TAG.is_double() || plan.accuracy == Accuracy::Full)
}

/// Corrects the first rows of `fit.sides` wherever R is [lopsided](kernels_gpu::qr::lopsided). `reduce` must plan the
/// reduction of `a` and other sides, in the way that gave `fit`.
pub fn plan<T: Element>(
    plan: &mut Builder,
    [a, b]: [Operand<T>; 2],
    fit: &Reduced<T>,
    reduce: impl FnOnce(&mut Builder, Operand<T>) -> Reduced<T>,
) {
    let (r, [of_a, of_b]) = (fit.r, fit.shifts);
    let top = |sides: Operand<T>| sides.block(0..a.columns, 0..b.columns);
    plan.scoped(|plan| {
        Verdict::on_lopsided(plan, r.distinct()).refill(plan, [top(fit.sides)], |plan, [corrected]| {
            // All of these are in the scale of `fit`, in which nothing overflows and no residual is subnormal.
            let [x, residuals] = [corrected, b].map(|it| plan.aligned_scratch(it.shape()));
            plan.scoped(|plan| {
                let scaled = plan.aligned_scratch(a.distinct().shape());
                for (source, target, columns) in [(a.distinct(), scaled, of_a), (b, residuals, of_b)] {
                    Rescale { source, ..Rescale::new(target, columns) }.plan(plan);
                }
                Substitution::upper(r, top(fit.sides), x).plan(plan);
                Multiply { may_pack: false, ..Multiply::subtract(residuals, scaled.repeated(a.batch), x) }.plan(plan)
            });
            let second = reduce(plan, residuals);
            Substitution::upper(second.r, top(second.sides), x).plan(plan);
            Rescale::new(x, second.shifts[1].undone()).plan(plan);
            copy(plan, top(fit.sides), corrected);
            let outlines = [Outline::UPPER, Outline::FULL];
            Multiply { adds: true, outlines, may_pack: false, ..Multiply::assign(corrected, r, x) }.plan(plan)
        })
    })
}
