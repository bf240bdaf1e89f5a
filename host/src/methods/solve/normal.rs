//! Least squares by the normal equations in f64, for the matrices that pass the [guards](whole) of their Gram matrix.
//!
//! A tall A has X = G⁻¹·Aᴴ·B, where G = Aᴴ·A. A wide one has X = Aᴴ·G⁻¹·B, where G = A·Aᴴ.

use super::{Fit, Substitution};
use crate::Element;
use crate::methods::product::thin::{Columns, Long, WIDEST};
use crate::methods::product::{Multiply, Outline, inner_products, times_wide};
use crate::methods::qr::whole::{self, Factored, Sides};
use crate::methods::qr::{self, Goal};
use crate::plan::{Builder, Operand, QrMethod, Shifts, column_norms, copy, narrow, wide_column_norms, widen};

/// So many columns of A and B are one tile of a thin product.
const ONE_TILE: usize = 32;

/// The growth within which the guards also vouch for the rank test, with a factor of 2 to spare in the condition.
///
/// G̃ has a norm of at most its order, or in double precision of 4. There the guards keep that of its inverse below 6.5.
fn most_growth<T: Element>(order: usize, rcond: f64) -> f64 {
    let squared_condition = 0.25 / (rcond * rcond);
    match T::TAG.is_double() {
        true if squared_condition >= 4.0 * 6.5 => f64::INFINITY,
        true => 0.0,
        false => squared_condition / order as f64,
    }
}

/// Whether `a` should try.
pub fn suits<T: Element>(plan: &Builder, a: Operand<T>, sides: usize, rcond: f64) -> bool {
    let (long, short) = (a.rows.max(a.columns), a.rows.min(a.columns));
    let (tall, is_crowded) =
        (if a.rows < a.columns { a.adjoint() } else { a }, a.batch > 2 * plan.device.multiprocessors);
    // A Gram panel takes A and B in one pass, with a block for each matrix.
    let is_for_panel = a.rows >= a.columns && short + sides <= WIDEST && !(is_crowded && short + sides <= ONE_TILE);
    // The wave multiplies faster, which counts once a batch of large matrices fills the GPU.
    let method = qr::choose(plan, tall, Goal::Solution { sides });
    let is_for_wave = method == QrMethod::Wave && short > 384 && a.batch * short > 4096;
    let is_for_strips = a.rows >= a.columns && is_crowded && qr::prefers_strips(method, a);
    let pays = long >= 2 * short && !is_for_panel && !is_for_wave && !is_for_strips;
    // Orthogonal columns have a growth of their number.
    let can_pass = most_growth::<T>(short, rcond) >= 4.0 * short as f64;
    !a.is_shared() && can_pass && whole::suits::<T>(plan, [long, short], pays)
}

/// Plans the fit. `other` must plan the same in another way, which the refused matrices get.
pub fn solve<T: Element>(plan: &mut Builder, fit: Fit<T>, rcond: f64, other: impl FnOnce(&mut Builder, Fit<T>)) {
    let Fit { a, b, x, residuals, status, .. } = fit;
    plan.scoped(|plan| {
        let (norms, most_growth) =
            (plan.scratch([a.batch, b.columns, 1]), most_growth::<T>(a.rows.min(a.columns), rcond));
        let sides = Sides { a, most_growth, norms, fitted: Operand::absent(), residuals, status };
        let verdict =
            if a.rows < a.columns { least_norm(plan, fit, sides) } else { best_fit(plan, fit, sides) }.verdict;
        verdict.otherwise(plan, |plan| {
            let own = Fit { x: verdict.stand_in(plan, x), residuals: verdict.stand_in(plan, residuals), ..fit };
            whole::ruled_out(plan, |plan| other(plan, own));
            verdict.deliver(plan, own.x, x);
            verdict.deliver(plan, own.residuals, residuals);
        })
    })
}

/// One pass over A and B, unless they have many columns. In double precision another finds the residuals, of which the
/// norms would keep half the digits.
fn best_fit<T: Element>(plan: &mut Builder, Fit { a, b, x, residuals, .. }: Fit<T>, sides: Sides<T>) -> Factored<T> {
    let (n, all) = (a.columns, a.columns + b.columns);
    let is_narrow = all <= ONE_TILE;
    let products = plan.aligned_scratch([a.batch, all, if is_narrow { all } else { n }]);
    let (gram, projections) = (products.block(0..n, 0..n), products.block(n..all, 0..n).adjoint());
    let solution = plan.aligned_scratch(x.shape());
    let fitted = plan.scratch([a.batch, if T::TAG.is_double() { 0 } else { b.columns }, 1]);
    let measured = plan.beside(|plan| wide_column_norms(plan, b, sides.norms));
    let projected = (!is_narrow).then(|| plan.beside(|plan| inner_products(plan, projections, a, b)));
    let factored = Factored::new(plan, gram, |plan| match is_narrow {
        true => Long::wide(products, Columns::beside(a, b), Columns::beside(a, b)).plan(plan),
        false => inner_products(plan, gram, a, a),
    });
    plan.scoped(|plan| {
        let inverted = plan.beside(|plan| factored.invert(plan));
        projected.iter().for_each(|branch| plan.wait_for(branch));
        Substitution::lower(factored.l, projections, projections).plan(plan);
        plan.beside(|plan| {
            if fitted.rows > 0 {
                column_norms(plan, projections, Shifts::none(), fitted, Operand::absent());
            }
            plan.wait_for(&measured);
            plan.wait_for(&inverted);
            factored.judge(plan, Sides { fitted, ..sides });
            if T::TAG.is_double() {
                factored.verdict.refuse_lopsided(plan, factored.l.adjoint());
            }
        });
        let left = plan.aligned_scratch([b.batch, if T::TAG.is_double() { b.rows } else { 0 }, b.columns]);
        let copied = plan.beside(|plan| copy(plan, b, left));
        Substitution::upper(factored.l.adjoint(), projections, solution).plan(plan);
        narrow(plan, solution, x);
        if left.rows > 0 {
            plan.wait_for(&copied);
            Multiply::subtract(left, a, x).plan(plan);
            column_norms(plan, left, Shifts::none(), residuals, Operand::absent());
        }
    });
    factored
}

fn least_norm<T: Element>(plan: &mut Builder, Fit { a, b, x, residuals, .. }: Fit<T>, sides: Sides<T>) -> Factored<T> {
    let (gram, weights) = (plan.aligned_scratch([a.batch, a.rows, a.rows]), plan.aligned_scratch(b.shape()));
    let measured = plan.beside(|plan| {
        column_norms(plan, b.nothing(), Shifts::none(), residuals, Operand::absent());
        wide_column_norms(plan, b, sides.norms);
        widen(plan, b, weights)
    });
    let factored = Factored::new(plan, gram, |plan| inner_products(plan, gram, a.adjoint(), a.adjoint()));
    plan.wait_for(&measured);
    plan.scoped(|plan| {
        plan.beside(|plan| {
            factored.invert(plan);
            factored.judge(plan, sides)
        });
        Substitution::lower(factored.l, weights, weights).plan_both_ways(plan);
        times_wide(plan, [x, a.adjoint()], weights, Outline::FULL);
    });
    factored
}
