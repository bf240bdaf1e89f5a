//! Plans the inverse of L·Lᴴ. A large one is U·Uᴴ, where Lᴴ·U = I.

use crate::Element;
use crate::methods::product::{Multiply, Outline, Written};
use crate::methods::solve::{Sides, Substitution};
use crate::plan::{Builder, Operand};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::inverse::Arguments;
use kernels_gpu::entry::Grid;

/// Plans [`Operation::CholeskyInverse`](crate::Operation::CholeskyInverse).
pub fn inverse<T: Element>(plan: &mut Builder, l: Operand<T>, inverse: Operand<T>) {
    let ([l, inverse], order) = (Operand::first_plain([l, inverse.by_rows()]), l.rows); // It is Hermitian.
    let is_allowed = order <= plan.tuning.cholesky_block.unwrap_or(usize::MAX);
    let on_chip = plan.usable(instances::inverse()).find(|kernel| is_allowed && kernel.room.holds(order, order));
    if let Some(kernel) = on_chip {
        let grid = Grid::blocks(l.batch.div_ceil(kernel.room.matrices));
        return plan.launch(kernel, grid, move |at| Arguments { l: at.batch(l), inverse: at.batch(inverse) });
    }
    plan.scoped(|plan| {
        let u = plan.aligned_scratch(l.shape());
        Substitution { sides: Sides::Identity, ..Substitution::upper(l.adjoint(), u, u) }.plan(plan);
        let product = Multiply::assign(inverse, u, u.adjoint());
        Multiply { outlines: [Outline::UPPER, Outline::LOWER], written: Written::Mirrored, ..product }.plan(plan);
    });
}
