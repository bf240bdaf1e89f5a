//! Plans the two products that take a tall matrix of any element through double precision, as it lies.

use super::thin::{Columns, Long, Tall};
use super::{Cut, Multiply, Outline, Written};
use crate::Element;
use crate::plan::{Builder, Operand};
use kernels_gpu::multiply::thin::long::MOST_ROWS;
use kernels_gpu::multiply::{instances, warps};

/// `c ← leftᴴ·right`, or its lower triangle if they are the same. Its sums are cut into short chains.
pub fn inner_products<T: Element>(plan: &mut Builder, c: Operand<T::Double>, left: Operand<T>, right: Operand<T>) {
    if left.columns.max(right.columns) <= 32 || left.columns.min(right.columns) <= 8 {
        return Long::wide(c, Columns::of(left), Columns::of(right)).plan(plan);
    }
    let product = as_product(c, left, right);
    let kernels = if T::TAG.is_double() { instances::by_warps() } else { instances::widening() };
    let smallest = plan.usable(kernels).last().expect("the family has a portable instance");
    let tiling = warps::tiling::<T::Double>(smallest.room.rows as u32);
    // The parts fill whole rounds of blocks.
    let resident = plan.device.multiprocessors * smallest.info.blocks_per_multiprocessor as usize;
    let tiles = c.batch * product.written_tiles(tiling);
    // Single precision has bits to spare for longer chains, whose sums then take no more room than the factors.
    let fewest = left.rows.div_ceil(if T::TAG.is_double() { MOST_ROWS / 4 } else { MOST_ROWS.max(2 * c.rows) });
    let filling = (fewest * tiles).next_multiple_of(resident) / tiles;
    product.by_warps(plan, Cut { tiling, parts: filling.min(left.rows / 128).max(fewest) }, kernels)
}

/// The same in double precision, by whichever method is fastest.
pub fn rough_inner_products<T: Element>(
    plan: &mut Builder,
    c: Operand<T::Double>,
    left: Operand<T>,
    right: Operand<T>,
) {
    assert!(T::TAG.is_double(), "only the methods of inner_products widen their factors");
    as_product(c, left, right).plan(plan)
}

fn as_product<T: Element>(c: Operand<T::Double>, left: Operand<T>, right: Operand<T>) -> Multiply<T::Double> {
    let [a, b, c] = Operand::first_plain([left.adjoint().cast(), right.cast(), c]);
    Multiply { written: if left == right { Written::Lower } else { Written::All }, ..Multiply::assign(c, a, b) }
}

/// `c ← a·b`, rounded once. `b` has this `outline`, and `c` is apart from `a`.
pub fn times_wide<T: Element>(plan: &mut Builder, [c, a]: [Operand<T>; 2], b: Operand<T::Double>, outline: Outline) {
    // The tiles of the warps are faster, unless they are mostly padding or a triangle's zeros.
    if Tall::<T>::holds(b.rows.max(b.columns)) && (b.rows.min(b.columns) <= 32 || outline != Outline::FULL) {
        return Tall::new(c, a, b, outline, Operand::absent()).plan(plan);
    }
    let [a, b, c] = Operand::first_plain([a.cast(), b, c.cast()]);
    let product = Multiply { outlines: [Outline::FULL, outline], ..Multiply::assign(c, a, b) };
    if T::TAG.is_double() {
        return product.plan(plan);
    }
    let kernels = instances::narrowing();
    let tiling = warps::tiling::<T::Double>(plan.instance(kernels).room.rows as u32);
    product.launch_warps(plan, Cut { tiling, parts: 1 }, kernels)
}
