//! Plans the update or downdate of a factor.

use crate::Element;
use crate::methods::qr;
use crate::plan::{Builder, Operand, poison, with_plain_output};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::update::{Arguments, THREADS, mailboxes};
use kernels_gpu::entry::Grid;

/// About so many warps on a multiprocessor keep it busy. Fewer matrices than that are cut into a relay.
const BUSY_WARPS: usize = 8;

/// A relay needs workspace zeroed first, which two segments do not repay.
const FEWEST_SEGMENTS: usize = 3;

/// Passes follow each other, whereas a QR of Xᴴ fills the GPU. It goes first if X has more columns than this, and
/// more than [`WIDEST_ASPECT`] times its rows.
const MOST_COLUMNS: usize = 512;
const WIDEST_ASPECT: usize = 4;

/// `new·newᴴ = old·oldᴴ ± x·xᴴ`. It reads the lower triangle of `old`, and zeroes the upper one of `new`.
/// `x` may have no columns.
#[derive(Clone, Copy)]
pub struct Update<T> {
    pub old: Operand<T>,
    pub x: Operand<T>,
    pub new: Operand<T>,
    pub downdate: bool,
    pub status: Operand<i32>,
}

impl<T: Element> Update<T> {
    /// Plans [`Operation::CholeskyUpdate`](crate::Operation::CholeskyUpdate).
    pub fn add_to(self, plan: &mut Builder) {
        let [old, x, new] = Operand::first_plain([self.old, self.x, self.new]);
        with_plain_output(plan, new, |plan, new| Update { old, x, new, ..self }.plainly(plan))
    }

    fn plainly(self, plan: &mut Builder) {
        let Update { old, x, new, status, .. } = self;
        plan.scoped(|plan| {
            if x.columns <= MOST_COLUMNS.max(WIDEST_ASPECT * x.rows) {
                return self.rotate(plan, Operand::absent());
            }
            // X·Xᴴ = Rᴴ·R, and R is square.
            let (r, status_of_r) = (plan.aligned_scratch(old.shape()), plan.scratch([old.batch, 1, 1]));
            qr::explicit(plan, x.adjoint(), None, r, false, status_of_r);
            Update { x: r.adjoint(), ..self }.rotate(plan, status_of_r)
        });
        poison(plan, status, &[new]);
    }

    fn rotate(self, plan: &mut Builder, status_of_x: Operand<i32>) {
        let Update { old, x, new, downdate, status } = self;
        let widest = plan.tuning.cholesky_block.unwrap_or(usize::MAX).min(x.columns);
        let kernels = plan.usable(instances::update());
        let kernel = kernels.clone().find(|kernel| kernel.room.columns >= widest).or(kernels.last());
        let kernel = kernel.expect("every type has portable updates");
        let (rank, segments) = (kernel.room.columns, old.rows.div_ceil(THREADS as usize));
        let is_starved = segments >= FEWEST_SEGMENTS && old.batch < BUSY_WARPS * plan.device.multiprocessors;
        let relay = plan.tuning.cholesky_spread.unwrap_or(is_starved);

        let passes = if relay { x.columns.div_ceil(rank).max(1) } else { 1 };
        let boxes = plan.scratch::<T>([old.batch, passes * (segments - 1), mailboxes(rank)]);
        let words = plan.scratch::<u32>([1, 1, if relay { 1 + 2 * old.batch } else { 0 }]);
        if relay {
            plan.zero(boxes);
            plan.zero(words);
        }
        plan.launch(kernel, Grid::blocks(old.batch * if relay { segments } else { 1 }), move |at| Arguments {
            old: at.batch(old),
            x: at.batch(x),
            new: at.batch(new),
            status: at.batch(status),
            status_of_x: at.batch(status_of_x),
            mailboxes: at.batch(boxes),
            words: at.pointer(words),
            downdate,
            relay,
        });
    }
}
