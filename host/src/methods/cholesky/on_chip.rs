//! The methods that hold a whole matrix in one thread, one crew or one block, and need no workspace.

use crate::Element;
use crate::plan::{Builder, Operand};
use kernels_gpu::cholesky::Arguments;
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::{Grid, Kernel};

/// Up to this many right-hand sides, solving them one by one beside the factor beats two more passes over it.
const MOST_SIDES: usize = 16;

/// A kernel that holds matrices of some order.
pub struct OnChip<T: Element> {
    pub(super) kernel: &'static Kernel<Arguments<T>>,
}

impl<T: Element> OnChip<T> {
    /// The kernel that factors and solves for the columns of `b` in one launch, if that is the fastest way.
    pub fn choose_for_solving(plan: &Builder, b: Operand<T>) -> Option<Self> {
        // A thread or a crew uses a part of each sector of B at a time, so B must stay in the caches.
        let is_cached = b.columns <= 4 || b.shape().iter().product::<usize>() <= 1 << 20;
        super::choose(plan, b, true).filter(|it| b.columns <= MOST_SIDES && (it.kernel.room.matrices == 1 || is_cached))
    }

    /// Writes the factor of `a` to `l`.
    pub fn factor(self, plan: &mut Builder, a: Operand<T>, l: Operand<T>, jitter: f64, status: Operand<i32>) {
        let none = a.block(0..0, 0..0);
        self.launch(plan, [a, l, none, none], jitter, status);
    }

    /// Solves `a·x = b`, and keeps no factor.
    pub fn solve(self, plan: &mut Builder, [a, b, x]: [Operand<T>; 3], jitter: f64, status: Operand<i32>) {
        self.launch(plan, [a, a.block(0..0, 0..0), b, x], jitter, status);
    }

    fn launch(self, plan: &mut Builder, operands: [Operand<T>; 4], jitter: f64, status: Operand<i32>) {
        let grid = Grid::blocks(operands[0].batch.div_ceil(self.kernel.room.matrices));
        plan.launch(self.kernel, grid, move |at| {
            let [a, l, b, x] = Operand::first_plain(operands).map(|operand| at.batch(operand));
            Arguments { a, l, b, x, status: at.batch(status), jitter: T::Component::rounded_from(jitter) }
        });
    }
}
