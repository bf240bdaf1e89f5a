//! Plans the gradient of a function of L by A = L·Lᵀ. It is L⁻ᵀ·S·L⁻¹, where S is the symmetric matrix whose lower
//! triangle is that of Lᵀ·dL / 2. Using the triangles, that takes 5n³/3 flops.

use crate::Real;
use crate::methods::product::{Multiply, Outline, Written};
use crate::methods::solve::{Sides, Substitution};
use crate::plan::{Builder, Operand};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::inverse::MIRROR_SIDE;
use kernels_gpu::entry::Grid;

/// With fewer rows, the half of the last solve that symmetry spares costs less than the pass that fills it in.
const FEWEST_ROWS_TO_MIRROR: usize = 129;

/// Plans [`Operation::CholeskyGradient`](crate::Operation::CholeskyGradient).
pub fn gradient<T: Real>(plan: &mut Builder, [l, d_l, d_a]: [Operand<T>; 3]) {
    let (d_a, upper) = (d_a.by_rows(), l.transposed()); // It is symmetric.
    let outlines = [Outline::UPPER, Outline::LOWER];
    Multiply { outlines, written: Written::Mirrored, factor: 0.5, ..Multiply::assign(d_a, upper, d_l) }
        .plan_balanced(plan);
    let turned = d_a.transposed();
    Substitution::upper(upper, turned, turned).plan(plan);
    if l.rows < plan.tuning.cholesky_block.unwrap_or(FEWEST_ROWS_TO_MIRROR) {
        return Substitution::upper(upper, d_a, d_a).plan(plan);
    }
    Substitution { sides: Sides::Leading, ..Substitution::upper(upper, d_a, d_a) }.plan(plan);
    let grid = Grid::blocks(l.batch * l.rows.div_ceil(MIRROR_SIDE as usize).pow(2));
    plan.launch(plan.instance(instances::mirror()), grid, move |at| at.batch(d_a));
}
