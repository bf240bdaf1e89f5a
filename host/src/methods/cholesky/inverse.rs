//! Plans the inverse of L·Lᵀ. A large one is U·Uᵀ, where Lᵀ·U = I.
//!
//! U is upper triangular. The general product knows nothing of that, so each is cut into panels of columns that leave
//! out most of the zeros.

use crate::Real;
use crate::methods::product::Multiply;
use crate::methods::solve::Substitution;
use crate::plan::{Builder, MatrixCopy, Operand, Part};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::inverse::{Arguments, MIRROR_SIDE};
use kernels_gpu::entry::Grid;
use kernels_gpu::solve::many_sides;
use std::ops::Range;

/// With this many panels, the zeros that remain add a tenth to the work of U·Uᵀ.
const MOST_PANELS: usize = 16;

/// The products of the substitution are smaller, and would not fill the GPU if their panels had fewer leaves than this.
const FEWEST_LEAVES: usize = 4;

/// Plans [`Operation::CholeskyInverse`](crate::Operation::CholeskyInverse).
pub fn inverse<T: Real>(plan: &mut Builder, l: Operand<T>, inverse: Operand<T>) {
    // The result is symmetric, so it may be written along whichever axis is closer in memory.
    let inverse = if inverse.column_stride.abs() <= inverse.row_stride.abs() { inverse } else { inverse.transposed() };
    let (order, leaf) = (l.rows, plan.tuning.cholesky_block.unwrap_or(usize::MAX).min(many_sides::MOST_ROWS as usize));
    let on_chip = plan.usable(instances::inverse()).find(|kernel| order <= leaf && kernel.room.holds(order, order));
    if let Some(kernel) = on_chip {
        let grid = Grid::blocks(l.batch.div_ceil(kernel.room.matrices));
        return plan.launch(kernel, grid, move |at| Arguments { l: at.batch(l), inverse: at.batch(inverse) });
    }
    let panel = order.div_ceil(MOST_PANELS).next_multiple_of(leaf);
    plan.scoped(|plan| {
        let u = plan.aligned_scratch(l.shape());
        MatrixCopy::new(Part::Identity, l, u).plan(plan);
        Halving { triangle: l.transposed(), u, leaf, panel: panel.max(FEWEST_LEAVES * leaf) }.solve(plan, 0..order);
        // The last panel reaches every element, so it goes first and the others add to it.
        for first in (0..order).step_by(panel).rev() {
            let end = order.min(first + panel);
            let columns = u.block(0..end, first..end);
            let product = Multiply::assign(inverse.block(0..end, 0..end), columns, columns.transposed());
            Multiply { beta: f64::from(end < order), lower: true, ..product }.plan(plan);
        }
    });
    let grid = Grid::blocks(l.batch * order.div_ceil(MIRROR_SIDE as usize).pow(2));
    plan.launch(plan.instance(instances::mirror()), grid, move |at| at.batch(inverse));
}

/// The back substitution that turns `u` from the identity into the inverse of an upper `triangle`.
#[derive(Clone, Copy)]
struct Halving<T> {
    triangle: Operand<T>,
    u: Operand<T>,
    leaf: usize,
    panel: usize,
}

impl<T: Real> Halving<T> {
    /// Solves for `rows`: the lower half, its product with the triangle, and then the upper half.
    fn solve(self, plan: &mut Builder, rows: Range<usize>) {
        let Halving { triangle, u, leaf, panel } = self;
        if rows.len() <= leaf {
            let sides = u.block(rows.clone(), rows.start..u.columns);
            return Substitution::upper(triangle.block(rows.clone(), rows), sides, sides).plan(plan);
        }
        let middle = rows.start + rows.len().div_ceil(2 * leaf) * leaf;
        self.solve(plan, middle..rows.end);
        for first in (middle..rows.end).step_by(panel) {
            // The last panel takes all the columns to its right as well, which have no zeros.
            let (upper, inner) = (rows.start..middle, middle..rows.end.min(first + panel));
            let columns = first..if inner.end == rows.end { u.columns } else { inner.end };
            let (coupling, known) = (triangle.block(upper.clone(), inner.clone()), u.block(inner, columns.clone()));
            Multiply::subtract(u.block(upper, columns), coupling, known).plan(plan);
        }
        self.solve(plan, rows.start..middle)
    }
}
