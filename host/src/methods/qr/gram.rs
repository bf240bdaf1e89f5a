//! Plans panels that go [through their Gram matrix](kernels_gpu::qr::gram), and what takes over where one is refused.
//!
//! ```text
//! G = PᴴP ─► the sweep ─┬─► P·X, for the matrices that passed
//!                       └─► only if any did not: Householder's way
//! ```

use super::verdict::Verdict;
use crate::Element;
use crate::methods::product::thin::Tall;
use crate::methods::product::{Outline, inner_products};
use crate::plan::{Builder, Operand};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::gram::{Arguments, Guards, instances};

pub use crate::methods::product::thin::WIDEST;

/// Whether a panel of this many `rows` should try, if it has `steps` reflectors and `columns` in all. It does not if
/// Householder's way `is_quick`.
pub fn suits<T: Element>(plan: &Builder, rows: usize, [steps, columns]: [usize; 2], is_quick: bool) -> bool {
    let is_wanted = plan.tuning.qr_gram.unwrap_or(plan.tuning.qr_method.is_none() && !is_quick);
    is_wanted && plan.device.fast_f64 && columns <= WIDEST && rows >= Guards::least_rows::<T>(steps)
}

/// What a sweep has found, in workspace of the scope that planned it.
#[derive(Clone, Copy)]
struct Swept<T: Element> {
    x: Operand<T::Double>,
    verdict: Verdict,
}

impl<T: Element> Swept<T> {
    /// Plans the sweep of `panel`. The other arguments are those of [`Arguments`].
    fn new(
        plan: &mut Builder,
        panel: Operand<T>,
        [head, top, tau]: [Operand<T>; 3],
        positive: bool,
        status: Operand<i32>,
    ) -> Self {
        let [batch, _, width] = panel.shape();
        let (x, verdict) = (plan.scratch([batch, width, width]), Verdict::new(plan, batch));
        let cleared = plan.beside(|plan| verdict.clear_any(plan));
        inner_products(plan, x.transposed(), panel, panel);
        plan.wait_for(&cleared);
        let kernel = instances::<T>().iter().find(|kernel| kernel.room.columns >= width).expect("the panel is narrow");
        plan.launch(kernel, Grid::blocks(batch), move |at| Arguments {
            gram: at.batch(x.transposed()),
            head: at.batch(head),
            top: at.batch(top),
            tau: at.batch(tau),
            positive,
            verdict: verdict.bound(at),
            status: at.batch(status),
        });
        Swept { x, verdict }
    }

    /// Gives `target` the product of `rows` and X, for the matrices that passed.
    fn transform(self, plan: &mut Builder, rows: Operand<T>, target: Operand<T>) {
        Tall::new(target, rows, self.x, Outline::UPPER, self.verdict.refused).plan(plan)
    }

    /// Has `other` plan another way to fill `results` for the matrices that were refused. No Gram matrix [suits] that way.
    fn otherwise<const N: usize>(
        self,
        plan: &mut Builder,
        results: [Operand<T>; N],
        other: impl FnOnce(&mut Builder, [Operand<T>; N]),
    ) {
        plan.retuned(|tuning| tuning.qr_gram = Some(false), |plan| self.verdict.refill(plan, results, other))
    }
}

/// Gives `h` and `tau` the factors of as many columns of `a` as `tau` counts, and Qᴴ times the others. `other` must do the
/// same. In place, it may read a matrix that passed while that is overwritten, with finite values and to no effect.
pub fn factor<T: Element>(
    plan: &mut Builder,
    [a, h, tau]: [Operand<T>; 3],
    status: Operand<i32>,
    other: impl FnOnce(&mut Builder, [Operand<T>; 2]),
) {
    plan.scoped(|plan| {
        let [head, top] = [a, h].map(|all| all.block(0..tau.rows, 0..all.columns));
        let swept = Swept::new(plan, a, [head, top, tau], false, status);
        plan.beside(|plan| swept.otherwise(plan, [h, tau], other));
        swept.transform(plan, a.from(tau.rows, 0), h.from(tau.rows, 0));
    })
}

/// The R of `a`, and its reduced Q unless `q` has no rows. `other` must give them too.
pub fn explicit<T: Element>(
    plan: &mut Builder,
    [a, q, r]: [Operand<T>; 3],
    positive: bool,
    status: Operand<i32>,
    other: impl FnOnce(&mut Builder, [Operand<T>; 2]),
) {
    plan.scoped(|plan| {
        let head = a.block(0..a.columns, 0..a.columns);
        let swept = Swept::new(plan, a, [head, r, Operand::absent()], positive, status);
        plan.beside(|plan| swept.otherwise(plan, [q, r], other));
        if q.rows > 0 {
            swept.transform(plan, a, q);
        }
    })
}
