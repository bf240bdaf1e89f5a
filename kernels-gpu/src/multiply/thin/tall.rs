//! C = A·B, or C + A·B, for a tall A and a B that fits in shared memory.
//!
//! A warp loads some whole rows of A before it stores anything, so C may be A. It computes Cᵀ = Bᵀ·Aᵀ, eight columns of C
//! at a time, since the lanes then store adjacent elements of a row. Warps meet only once, when B has arrived.

use super::{Columns, Small, WARPS, add_product, outlined};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled_by, sync_threads};
use crate::hw::warp::{lane_id, sync_warp, warp_id};
use crate::tile::fragment::lane_place;
use crate::tile::{Batch, Element, Matrix, Outline, divide};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub a: Columns<T>,
    pub b: Small<T>,
    /// That of B.
    pub outline: Outline,
    pub adds: bool,
    pub c: Batch<T>,
    pub factor: f64,
    /// A matrix whose word here is not zero is left alone. It may have no rows.
    pub skipped: Batch<i32>,
    /// The blocks of one matrix, and the rows of each.
    pub blocks: u32,
    pub block_rows: u32,
}

/// Room for the fragments of Bᵀ: for each eight columns of B, 32 elements for each four of its rows.
pub type Memory<T, const STEPS: usize> = [[[<T as Element>::Wide; 16]; STEPS]; STEPS];

/// B has at most 4·`STEPS` rows and columns. A warp takes `GROUPS` times eight rows of A at a time.
pub fn multiply<T: Element, const STEPS: usize, const GROUPS: usize>(job: Arguments<T>) {
    let (matrix, block) = divide(block_idx_x(), job.blocks);
    if job.skipped.matrix(matrix).origin.load_if(job.skipped.first.rows > 0) != 0 {
        return;
    }
    let fragments = dynamic_shared_mem::<Memory<T, STEPS>>().cast::<T::Wide>();
    stage::<T, STEPS>(&job, matrix, fragments);

    let ((g, t), c, round, inner) = (lane_place(), job.c.matrix(matrix), 8 * GROUPS as u32, job.a.count());
    let end = c.rows.min((block + 1) * job.block_rows);
    for top in rolled_by(block * job.block_rows + warp_id() * round..end, WARPS * round) {
        // Hoisted out of the loop, the columns' addresses would take more registers than their elements.
        let (g, t) = (compiler_barrier(g), compiler_barrier(t));
        let mut a = job.a.load::<GROUPS, STEPS>(matrix, [top + g, t], [8, 4], end);
        if !job.a.outline.covers(top..top + round, 0..inner) {
            for i in 0..STEPS * GROUPS {
                let (row, column) = (top + 8 * (i % GROUPS) as u32 + g, 4 * (i / GROUPS) as u32 + t);
                a[i / GROUPS][i % GROUPS] = outlined(job.a.outline, row, column, a[i / GROUPS][i % GROUPS]);
            }
        }
        let a = a.map(|groups| groups.map(T::converted::<T::Wide>));
        sync_warp(); // A lane overwrites what others have loaded.
        for left in rolled_by(0..c.columns, 8) {
            let mine = c.top(end).from(top + 2 * t, left + g);
            let (mut old, mut sums) = ([[T::ZERO; 2]; GROUPS], [[T::Wide::ZERO; 2]; GROUPS]);
            let row = |i: usize| (8 * (i / 2) + i % 2) as u32;
            for i in 0..2 * GROUPS {
                old[i / 2][i % 2] = mine.at(row(i), 0).load_if(job.adds & mine.contains(row(i), 0));
            }
            let reach = job.outline.transposed().columns_of(left..left + 8, 0..inner).end;
            let first = fragments.offset(left / 8 * 32 * STEPS as u32 + lane_id());
            for step in 0..STEPS {
                if 4 * (step as u32) < reach {
                    let b = first.offset(32 * step as u32).load();
                    for group in 0..GROUPS {
                        sums[group] = add_product(b, a[step][group], sums[group]);
                    }
                }
            }
            for i in 0..2 * GROUPS {
                mine.store_inside(row(i), 0, old[i / 2][i % 2] + sums[i / 2][i % 2].converted());
            }
        }
    }
}

/// Fills the fragments with the factor times B, and waits for the block.
#[inline(always)]
fn stage<T: Element, const STEPS: usize>(job: &Arguments<T>, matrix: u32, fragments: Shared<T::Wide>) {
    fn every_fourth<T: Element, const STEPS: usize>(b: Matrix<T>, row: u32, column: u32) -> [T; STEPS] {
        let rest = b.from(row, column);
        Matrix { rows: rest.rows.div_ceil(4), row_stride: 4 * rest.row_stride, ..rest }.load_column()
    }
    let (g, t) = lane_place();
    for left in rolled_by(8 * warp_id()..job.c.first.columns, 8 * WARPS) {
        let stored: [T::Wide; STEPS] = if job.b.is_wide() {
            every_fourth(job.b.wide.matrix(matrix), t, left + g)
        } else {
            every_fourth(job.b.plain.matrix(matrix), t, left + g).map(T::converted)
        };
        for step in 0..STEPS {
            let row = 4 * step as u32 + t;
            let value =
                if row < job.a.count() { outlined(job.outline, row, left + g, stored[step]) } else { T::Wide::ZERO };
            fragments
                .offset((left / 8 * STEPS as u32 + step as u32) * 32 + lane_id())
                .store(value.times_real(job.factor));
        }
    }
    sync_threads();
}
