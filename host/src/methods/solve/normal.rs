//! Least squares by the normal equations in f64, for the matrices that pass their [guards](normal).
//!
//! A tall A has X = G⁻¹·Aᴴ·B, where G = Aᴴ·A. A wide one has X = Aᴴ·G⁻¹·B, where G = A·Aᴴ.
//!
//! ```text
//! G ─► L ─┬─► X ──────────────┬─► only if a solution is not exact enough: ─► only if a matrix is refused:
//!         └─► G⁻¹ ─► guards ──┘   one step of refinement                     the other methods
//! ```

use super::{Fit, Substitution};
use crate::Element;
use crate::element::Tag;
use crate::methods::product::thin::{Columns, Long};
use crate::methods::product::{Multiply, Outline, inner_products, rough_inner_products, times_wide};
use crate::methods::qr::whole::{self, Factored};
use crate::methods::qr::{self, Goal, Verdict};
use crate::plan::{Bindings, Builder, Operand, QrMethod, Shifts, column_norms, copy, narrow, wide_column_norms, widen};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::gram::Guards;
use kernels_gpu::solve::normal::{self, Judging, Remainders};
use kernels_gpu::tile::lines::Lines;

/// The guards must also vouch for the rank test, with a factor of 2 to spare in the condition. G̃ has a norm of at most
/// its order.
fn most_growth(order: usize, rcond: f64) -> f64 {
    Guards::MOST_GROWTH.min(0.25 / (rcond * rcond) / order as f64)
}

/// Whether `a` should try.
pub fn suits<T: Element>(plan: &Builder, a: Operand<T>, sides: usize, rcond: f64) -> bool {
    let (long, short) = (a.rows.max(a.columns), a.rows.min(a.columns));
    // Beyond this order, G and its inverse take longer than Householder's steps.
    let widest = if T::TAG == Tag::C64 { 3072 } else { 6144 };
    // Orthogonal columns have a growth of their number.
    let can_pass = long >= short + 16 && most_growth(short, rcond) >= 4.0 * short as f64;
    !a.is_shared() && can_pass && short <= widest && whole::is_wanted(plan, pays(plan, a, sides))
}

/// Whether the normal equations are faster than QR.
fn pays<T: Element>(plan: &Builder, a: Operand<T>, sides: usize) -> bool {
    let tall = if a.rows < a.columns { a.adjoint() } else { a };
    let ([batch, long, short], method) = (tall.shape(), qr::choose(plan, tall, Goal::Solution { sides }));
    // Up to so many columns in all, QR waits for its panels, whose chain is longer than Cholesky's.
    let is_bound_by_chain = short > 128 && batch * (short + sides) <= if T::TAG == Tag::F64 { 8192 } else { 3072 };
    // One launch of QR is soon done with a narrow matrix, and has less arithmetic for a batch that fills the GPU.
    let is_quick = tall == a && (short <= 64 || batch >= plan.device.multiprocessors);
    match method {
        // The wave multiplies faster, which counts once a batch of large matrices fills the GPU.
        QrMethod::Wave if short > 384 && batch * short > 4096 => false,
        QrMethod::Wave if is_quick && short <= 64 => long >= 4 * short,
        QrMethod::Wave | QrMethod::Strips if is_quick => long >= 5 * short,
        _ if is_bound_by_chain => 4 * long >= 5 * short,
        _ => long >= 2 * short,
    }
}

/// Plans the fit. `other` must plan the same in another way, which the refused matrices get.
pub fn solve<T: Element>(plan: &mut Builder, fit: Fit<T>, rcond: f64, other: impl FnOnce(&mut Builder, Fit<T>)) {
    let (a, short) = (fit.a, fit.a.rows.min(fit.a.columns));
    // A Gaussian matrix has this excess.
    let excess = (short * short) as f64 / a.rows.abs_diff(a.columns) as f64;
    let refines_all = T::TAG.is_double() && excess > normal::MOST_UNREFINED_EXCESS;
    plan.scoped(|plan| {
        let sound = Verdict::new(plan, a.batch);
        let exact = Verdict::new(plan, if T::TAG.is_double() && !refines_all { a.batch } else { 0 });
        let attempt = Attempt { fit, refines_all, sound, exact, most_growth: most_growth(short, rcond) };
        plan.scoped(|plan| if a.rows < a.columns { attempt.least_norm(plan) } else { attempt.best_fit(plan) });
        redo(plan, sound, fit, |plan, own| whole::ruled_out(plan, |plan| other(plan, own)))
    })
}

/// Has `part` plan the X and the residual norms of the matrices that `verdict` refuses.
fn redo<T: Element>(plan: &mut Builder, verdict: Verdict, fit: Fit<T>, part: impl FnOnce(&mut Builder, Fit<T>)) {
    verdict.otherwise(plan, |plan| {
        let own = Fit { x: verdict.stand_in(plan, fit.x), residuals: verdict.stand_in(plan, fit.residuals), ..fit };
        plan.scoped(|plan| part(plan, own));
        verdict.deliver(plan, own.x, fit.x);
        verdict.deliver(plan, own.residuals, fit.residuals);
    })
}

/// The last fields are those of [`Judging`].
#[derive(Clone, Copy)]
struct Attempt<T: Element> {
    fit: Fit<T>,
    /// Whether every solution is refined, whatever the guards say. G's sums may then have long chains.
    refines_all: bool,
    sound: Verdict,
    exact: Verdict,
    most_growth: f64,
}

impl<T: Element> Attempt<T> {
    /// One pass over A and B, unless they have many columns.
    fn best_fit(self, plan: &mut Builder) {
        let Fit { a, b, x, residuals, .. } = self.fit;
        let (n, all) = (a.columns, a.columns + b.columns);
        // Up to here, one thin product of A beside B reads less than two products would.
        let is_narrow = all <= if T::IS_COMPLEX { 32 } else { 48 };
        let products = plan.aligned_scratch([a.batch, all, if is_narrow { all } else { n }]);
        let (gram, projections) = (products.block(0..n, 0..n), products.block(n..all, 0..n).adjoint());
        let solution = plan.aligned_scratch(x.shape());
        // In double precision a square may have underflowed.
        let sides = match is_narrow && !T::TAG.is_double() {
            true => Lengths { values: products.from(n, n).diagonal().real_parts(), are_squared: true },
            false => Lengths::new(plan, b),
        };
        let prepared = plan.beside(|plan| {
            plan.beside(|plan| self.clear_verdicts(plan));
            plan.beside(|plan| sides.measure(plan, b));
            if !is_narrow {
                self.products(plan, projections, [a, b])
            }
        });
        match is_narrow {
            true => Long::wide(products, Columns::beside(a, b), Columns::beside(a, b)).plan(plan),
            false => self.products(plan, gram, [a, a]),
        }
        let factored = Factored::new(plan, gram);
        plan.scoped(|plan| {
            let inverted = plan.beside(|plan| factored.invert(plan));
            plan.wait_for(&prepared);
            Substitution::lower(factored.l, projections, projections).plan(plan);
            plan.beside(|plan| {
                sides.subtract::<T>(plan, projections, residuals);
                plan.wait_for(&inverted);
                self.judge(plan, factored, sides, residuals)
            });
            Substitution::upper(factored.l.adjoint(), projections, solution).plan(plan);
            narrow(plan, solution, x);
        });
        self.refine(plan, |plan, Fit { x, residuals, .. }, left| {
            let (lengths, slopes) = (Lengths::new(plan, left), plan.aligned_scratch(x.shape()));
            let measured = plan.beside(|plan| lengths.measure(plan, left));
            Multiply::assign(slopes, a.adjoint(), left).plan(plan);
            plan.beside(|plan| {
                Multiply { adds: true, ..Multiply::assign(x, factored.inverse.cast(), slopes) }.plan(plan)
            });
            // What the correction takes from the residuals is their own projection.
            Substitution::lower(factored.l, slopes.cast(), projections).plan(plan);
            plan.wait_for(&measured);
            lengths.subtract::<T>(plan, projections, residuals)
        })
    }

    fn least_norm(self, plan: &mut Builder) {
        let Fit { a, b, x, residuals, .. } = self.fit;
        let (gram, weights) = (plan.aligned_scratch([a.batch, a.rows, a.rows]), plan.aligned_scratch(b.shape()));
        let sides = Lengths::new(plan, b);
        let prepared = plan.beside(|plan| {
            self.clear_verdicts(plan);
            column_norms(plan, b.nothing(), Shifts::none(), residuals, Operand::absent());
            sides.measure(plan, b);
            widen(plan, b, weights)
        });
        self.products(plan, gram, [a.adjoint(); 2]);
        let factored = Factored::new(plan, gram);
        plan.wait_for(&prepared);
        plan.scoped(|plan| {
            plan.beside(|plan| {
                factored.invert(plan);
                self.judge(plan, factored, sides, Operand::absent())
            });
            Substitution::lower(factored.l, weights, weights).plan_both_ways(plan);
            times_wide(plan, [x, a.adjoint()], weights, Outline::FULL);
        });
        self.refine(plan, |plan, own, left| {
            plan.beside(|plan| copy(plan, residuals, own.residuals));
            Multiply::assign(weights.cast(), factored.inverse.cast(), left).plan(plan);
            Multiply { adds: true, ..Multiply::assign(own.x, a.adjoint(), weights.cast()) }.plan(plan)
        })
    }

    /// `c ← leftᴴ·right`.
    fn products(self, plan: &mut Builder, c: Operand<T::Double>, [left, right]: [Operand<T>; 2]) {
        (if self.refines_all { rough_inner_products } else { inner_products })(plan, c, left, right)
    }

    fn clear_verdicts(self, plan: &mut Builder) {
        [self.sound, self.exact].iter().for_each(|verdict| verdict.clear_any(plan))
    }

    fn judge(self, plan: &mut Builder, factored: Factored<T>, sides: Lengths, residuals: Operand<T::Component>) {
        let Fit { a, b, status, .. } = self.fit;
        let lines = Lines::new([a.batch, 1, 1], factored.gram.rows.max(b.columns));
        plan.launch(plan.instance(normal::judging()), Grid::blocks(lines.blocks()), move |at| Judging {
            a: at.batch(a),
            gram: at.batch(factored.gram),
            inverse: at.batch(factored.inverse),
            sides: sides.bound(at),
            residuals: at.batch(residuals),
            most_growth: self.most_growth,
            sound: self.sound.bound(at),
            exact: self.exact.bound(at),
            status: at.batch(status),
            lines,
        })
    }

    /// In double precision, has `correct` plan to improve each X that needs it, given its B − A·X.
    fn refine(self, plan: &mut Builder, correct: impl FnOnce(&mut Builder, Fit<T>, Operand<T>)) {
        let Fit { a, b, x, .. } = self.fit;
        let step = |plan: &mut Builder, own: Fit<T>| {
            let left = plan.aligned_scratch(b.shape());
            plan.scoped(|plan| {
                plan.beside(|plan| copy(plan, x, own.x));
                copy(plan, b, left);
                Multiply::subtract(left, a, x).plan(plan)
            });
            correct(plan, own, left)
        };
        if self.refines_all {
            step(plan, self.fit)
        } else if T::TAG.is_double() {
            redo(plan, self.exact, self.fit, step)
        }
    }
}

/// As [`normal::Lengths`].
#[derive(Clone, Copy)]
struct Lengths {
    values: Operand<f64>,
    are_squared: bool,
}

impl Lengths {
    /// Room for the norms of `sides`.
    fn new<T>(plan: &mut Builder, sides: Operand<T>) -> Self {
        Lengths { values: plan.scratch([sides.batch, sides.columns, 1]), are_squared: false }
    }

    /// Squares are left to the product that holds them.
    fn measure<T: Element>(self, plan: &mut Builder, sides: Operand<T>) {
        if !self.are_squared {
            wide_column_norms(plan, sides, self.values)
        }
    }

    /// Gives `residuals` what is left of these lengths without the `projections`.
    fn subtract<T: Element>(
        self,
        plan: &mut Builder,
        projections: Operand<T::Double>,
        residuals: Operand<T::Component>,
    ) {
        let lines = Lines::new(residuals.shape(), projections.rows);
        plan.launch(plan.instance(normal::subtracting::<T>()), Grid::blocks(lines.blocks()), move |at| Remainders {
            sides: self.bound(at),
            projections: at.batch(projections),
            residuals: at.batch(residuals),
            lines,
        })
    }

    fn bound(self, at: &Bindings) -> normal::Lengths {
        normal::Lengths { values: at.batch(self.values), are_squared: self.are_squared }
    }
}
