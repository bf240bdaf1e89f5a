//! Plans the QR of a tall matrix through the Gram matrix of all its columns, which Cholesky factors in f64.
//!
//! The *head* is as many rows as there are columns, and the *body* is the rest. With bodyᴴ·body = Cᴴ·C, the matrix
//! body·C⁻¹ has orthonormal columns. So as in any [tree](kernels_gpu::qr::blocked::panel), the *root* [head; C] has the
//! R and the τ of the whole, and that matrix carries the lower half of its V or Q down to the body.
//!
//! ```text
//! G ─► C ─┬─► the root, by any method ─► X = C⁻¹·(its lower half) ─► body·X ─┬─► only if a matrix was refused:
//!         └─► G⁻¹ ─► the guards ─────────────────────────────────────────────┘   the other methods
//! ```

use super::verdict::Verdict;
use super::{Goal, choose, strips};
use crate::Element;
use crate::element::Tag;
use crate::methods::cholesky;
use crate::methods::product::{Outline, inner_products, times_wide};
use crate::methods::solve::Substitution;
use crate::plan::{Builder, Operand, QrMethod, Tuning, copy, narrow, widen};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::gram::Guards;
use kernels_gpu::qr::gram::whole::{Arguments, WIDEST, instances};

/// Whether to try a whole Gram matrix that `pays`, unless the tuning says otherwise.
pub fn is_wanted(plan: &Builder, pays: bool) -> bool {
    let is_forced_otherwise = plan.tuning.qr_method.is_some() || plan.tuning.qr_gram.is_some();
    plan.device.fast_f64 && plan.tuning.qr_whole.unwrap_or(pays && !is_forced_otherwise)
}

/// Whether the factors of `a` should try.
pub fn suits_factors<T: Element>(plan: &Builder, a: Operand<T>) -> bool {
    let is_blocked = choose(plan, a, Goal::Factors { q_columns: 0 }) == QrMethod::Blocked;
    // Unless it is one launch, the root takes as long as a matrix of some thousands of rows.
    let ratio = if strips::hold::<T>(plan, 2 * a.columns, 3) { 8 } else { 32 };
    let is_tall = match T::TAG {
        Tag::F32 => a.rows >= 4 * a.columns,
        Tag::F64 | Tag::C64 | Tag::C128 => a.rows >= ratio * a.columns && a.batch * a.rows >= 1 << 14,
    };
    // A Gaussian body has a coupling of columns²/rows.
    let least_body = Guards::least_rows::<T>(a.columns) + if T::TAG.is_double() { a.columns.pow(2) / 24 } else { 0 };
    let can_pass = a.columns <= WIDEST && a.rows >= a.columns + least_body.max(2 * a.columns);
    can_pass && is_wanted(plan, is_blocked && is_tall && a.columns > super::gram::WIDEST)
}

/// Plans `part`, in which no whole Gram matrix [is wanted](is_wanted).
pub fn ruled_out(plan: &mut Builder, part: impl FnOnce(&mut Builder)) {
    plan.retuned(|tuning| tuning.qr_whole = Some(false), part)
}

/// A Gram matrix, its factor L = Cᴴ and its inverse, in workspace of the scope that planned them.
#[derive(Clone, Copy)]
pub struct Factored<T: Element> {
    pub gram: Operand<T::Double>,
    pub l: Operand<T::Double>,
    pub inverse: Operand<T::Double>,
}

impl<T: Element> Factored<T> {
    /// Plans the factor of the lower triangle of `gram`.
    pub fn new(plan: &mut Builder, gram: Operand<T::Double>) -> Self {
        let [l, inverse] = [(); 2].map(|()| plan.aligned_scratch(gram.shape()));
        let unused = plan.scratch([gram.batch, 1, 1]); // A failure leaves NaN, which the guards see.
        cholesky::factor(plan, gram, l, 0.0, unused);
        Factored { gram, l, inverse }
    }

    pub fn invert(self, plan: &mut Builder) {
        // A block takes long over a larger inverse, which only a batch that fills the GPU makes up for.
        let most = if self.l.batch < plan.device.multiprocessors { 64 } else { usize::MAX };
        let on_chip = |tuning: &mut Tuning| tuning.cholesky_block = tuning.cholesky_block.or(Some(most));
        plan.retuned(on_chip, |plan| cholesky::inverse(plan, self.l, self.inverse))
    }

    /// Plans the guards, which need the [inverse](Self::invert).
    fn judge(self, plan: &mut Builder, verdict: Verdict) {
        let kernel = instances::<T>().iter().find(|kernel| kernel.room.columns >= self.gram.columns);
        plan.launch(kernel.expect("the matrix suits"), Grid::blocks(self.gram.batch), move |at| Arguments {
            gram: at.batch(self.gram),
            inverse: at.batch(self.inverse),
            verdict: verdict.bound(at),
        });
    }
}

/// Fills `tall`, which is the H or the reduced Q of `a` or has no rows, and `small`, which is its τ or its R.
///
/// `method` plans those two results for any matrix, and sets the status. `tall` may be `a`.
pub fn factor<T: Element>(
    plan: &mut Builder,
    [a, tall, small]: [Operand<T>; 3],
    method: impl Fn(&mut Builder, [Operand<T>; 3]),
) {
    let (batch, n) = (a.batch, a.columns);
    plan.scoped(|plan| {
        let given = if a == tall { plan.aligned_scratch(a.shape()) } else { a };
        copy(plan, a, given);
        let (head, body) = (given.block(0..n, 0..n), given.from(n, 0));
        let [root, of_root] = [2 * n, tall.rows.min(2 * n)].map(|rows| plan.aligned_scratch([batch, rows, n]));
        let (gram, x) = (plan.aligned_scratch([batch, n, n]), plan.aligned_scratch([batch, n, n]));
        let verdict = Verdict::new(plan, batch);
        let copied = plan.beside(|plan| copy(plan, head, root.block(0..n, 0..n)));
        inner_products(plan, gram, body, body);
        let factored = Factored::<T>::new(plan, gram);
        let judged = plan.beside(|plan| {
            verdict.clear_any(plan);
            factored.invert(plan);
            factored.judge(plan, verdict)
        });
        narrow(plan, factored.l.adjoint(), root.from(n, 0));
        plan.wait_for(&copied);
        plan.exactly(|plan| method(plan, [root, of_root, small]));
        if tall.rows > 0 {
            plan.scoped(|plan| {
                plan.beside(|plan| copy(plan, of_root.block(0..n, 0..n), tall.block(0..n, 0..n)));
                widen(plan, of_root.from(n, 0), x);
                Substitution::upper(factored.l.adjoint(), x, x).plan(plan);
                times_wide(plan, [tall.from(n, 0), body], x, Outline::UPPER);
            })
        }
        plan.wait_for(&judged);
        let again = |plan: &mut Builder, [tall, small]: [Operand<T>; 2]| method(plan, [given, tall, small]);
        ruled_out(plan, |plan| verdict.refill(plan, [tall, small], again))
    })
}
