//! Plans the gradient of a function of L by A = L·Lᴴ: the Hermitian G for which G·L has the lower triangle of dL / 2.
//!
//! Directly, G = L⁻ᴴ·S·L⁻¹, where S is the Hermitian matrix whose lower triangle is that of Lᴴ·dL / 2. That takes 5n³/3
//! flops. Blocks of columns, from the last to the first, take 2n³/3 in more launches:
//!
//! ```text
//!   G₂₁ = (dL₂₁ / 2 − G₂₂·L₂₁)·L₁₁⁻¹        G₁₁ directly, from L₁₁ and dL₁₁ / 2 − G₂₁ᴴ·L₂₁
//! ```

use crate::Element;
use crate::methods::product::{Multiply, Outline, Written};
use crate::methods::solve::{Sides, Substitution};
use crate::plan::{Builder, MatrixCopy, Operand, Part, copy};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::inverse::MIRROR_SIDE;
use kernels_gpu::entry::Grid;

/// With fewer rows, the half of the last solve that symmetry spares costs less than the pass that fills it in.
const FEWEST_ROWS_TO_MIRROR: usize = 129;

/// A triangle of up to so many rows has too few products to repay the packing of a factor.
const MOST_UNPACKED: usize = 256;

/// More blocks would save few flops, and make the products thin.
const MOST_BLOCKS: usize = 8;

/// Plans [`Operation::CholeskyGradient`](crate::Operation::CholeskyGradient).
pub fn gradient<T: Element>(plan: &mut Builder, [l, d_l, d_a]: [Operand<T>; 3]) {
    let (g, order) = (d_a.by_rows(), l.rows); // It is Hermitian.
    // Each block costs the same launches, and saves less than the last, so the best number goes with the root of the work.
    let blocks = ((l.batch * order * order).saturating_mul(order) >> 31).isqrt().clamp(1, MOST_BLOCKS);
    let width = plan.tuning.cholesky_block.unwrap_or(order.div_ceil(blocks).next_multiple_of(128));
    for start in (0..order).step_by(width).rev() {
        let own = start..order.min(start + width);
        let [l_11, d_11, g_11] = [l, d_l, g].map(|all| all.block(own.clone(), own.clone()));
        if own.end == order {
            directly(plan, [l_11, d_11, g_11], 0.5);
            continue;
        }
        let [l_21, d_21, g_21] = [l, d_l, g].map(|all| all.block(own.end..order, own.clone()));
        plan.scoped(|plan| {
            let rest = plan.aligned_scratch(d_11.shape());
            let halved = plan.beside(|plan| halve(plan, d_11.adjoint(), rest.adjoint(), Part::Upper));
            plan.scoped(|plan| {
                let (product, measured) = Multiply::subtract(g_21, g.from(own.end, own.end), l_21).balanced(plan);
                halve(plan, d_21, g_21, Part::All);
                plan.wait_for(&measured);
                product.plan(plan);
            });
            let turned = g_21.adjoint();
            Substitution::upper(l_11.adjoint(), turned, turned).plan(plan);
            plan.beside(|plan| copy(plan, turned, g.block(own.clone(), own.end..order)));
            plan.wait_for(&halved);
            let (written, may_pack) = (Written::Lower, rest.rows > MOST_UNPACKED);
            Multiply { written, may_pack, ..Multiply::subtract(rest, turned, l_21) }.plan_balanced(plan);
            directly(plan, [l_11, rest, g_11], 1.0);
        })
    }
}

fn halve<T: Element>(plan: &mut Builder, source: Operand<T>, target: Operand<T>, part: Part) {
    MatrixCopy { factor: 0.5, ..MatrixCopy::new(part, source, target) }.plan(plan)
}

/// Finds the `g` for which `g·l` has the lower triangle of `factor·given`.
fn directly<T: Element>(plan: &mut Builder, [l, given, g]: [Operand<T>; 3], factor: f64) {
    let (upper, turned, outlines) = (l.adjoint(), g.adjoint(), [Outline::UPPER, Outline::LOWER]);
    let (written, may_pack) = (Written::Mirrored, l.rows > MOST_UNPACKED);
    Multiply { outlines, written, factor, may_pack, ..Multiply::assign(g, upper, given) }.plan_balanced(plan);
    Substitution::upper(upper, turned, turned).plan(plan);
    if l.rows < plan.tuning.cholesky_block.unwrap_or(FEWEST_ROWS_TO_MIRROR) {
        return Substitution::upper(upper, g, g).plan(plan);
    }
    Substitution { sides: Sides::Leading, ..Substitution::upper(upper, g, g) }.plan(plan);
    let grid = Grid::blocks(l.batch * l.rows.div_ceil(MIRROR_SIDE as usize).pow(2));
    plan.launch(plan.instance(instances::mirror()), grid, move |at| at.batch(Operand::first_plain([g])[0]));
}
