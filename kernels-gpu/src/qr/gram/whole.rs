//! The guards for the Gram matrix G of a whole matrix, of any width, which Cholesky factors.
//!
//! They are those of a [panel](Guards), where Z·Zᴴ is the inverse of G̃. docs/methods/gram-panels.md has the methods.

use super::Guards;
use crate::entry::Room;
use crate::field;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled_by, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_id};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Element, Matrix, Scalar, block};
use crate::verdict::Verdict;

/// The most columns of a matrix.
pub const WIDEST: usize = 2048;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    /// Its lower triangle.
    pub gram: Batch<T::Wide>,
    /// That of G. It is NaN if Cholesky has failed.
    pub inverse: Batch<T::Wide>,
    pub verdict: Verdict,
}

#[repr(C)]
pub struct Memory<const COLUMNS: usize, const WARPS: usize> {
    /// G's diagonal, and its reciprocals.
    squares: [[f64; 2]; COLUMNS],
    guards: [[f64; 2]; WARPS],
}

/// One block for each matrix.
pub fn judge<T: Element, const COLUMNS: usize, const WARPS: usize>(job: Arguments<T>) {
    let (matrix, threads) = (block_idx_x(), WARPS as u32 * LANES);
    let (gram, inverse) = (job.gram.matrix(matrix), job.inverse.matrix(matrix));
    let memory = dynamic_shared_mem::<Memory<COLUMNS, WARPS>>();
    let (squares, mut is_sound, mut sums) = (field!(memory.squares), true, [0.0; 2]);
    for j in stepping(thread_idx_x(), gram.rows, threads) {
        let [own, of_inverse] = [gram, inverse].map(|square| square.at(j, j).load().real_part());
        squares.at(j).store([own, own.quick_reciprocal()]);
        is_sound &= Guards::is_in_narrow_range::<T>(own);
        let growth = own * of_inverse;
        sums[1] += if T::TAG.is_double() { (growth - 1.0) * (growth - 1.0) } else { growth };
    }
    if T::TAG.is_double() {
        sync_threads();
        for row in rolled_by(warp_id()..gram.rows, WARPS as u32) {
            let [own, reciprocal] = squares.at(row).load();
            for first in stepping(lane_id(), row, 4 * LANES) {
                let every_32nd = |square: Matrix<T::Wide>| -> [T::Wide; 4] {
                    let line = square.transposed().from(first, row);
                    let (rows, row_stride) = ((row - first).div_ceil(LANES), i64::from(LANES) * line.row_stride);
                    Matrix { rows, row_stride, ..line }.load_column()
                };
                let (of_gram, of_inverse) = (every_32nd(gram), every_32nd(inverse));
                for i in 0..4 {
                    let [other, of_other] = squares.at((first + i as u32 * LANES).min(row)).load();
                    let between = |element: T::Wide, left, right| {
                        2.0 * (element.times_real(left).conjugate() * element.times_real(right)).real_part()
                    };
                    sums[0] += between(of_gram[i], reciprocal, of_other);
                    sums[1] += between(of_inverse[i], own, other);
                }
            }
        }
    }
    let own = [sums[0], if is_sound { sums[1] } else { f64::NAN }];
    let [coupling, growth] = block::reduce(field!(memory.guards), own, |[a, b], [c, d]| [a + c, b + d]);
    if thread_idx_x() == 0 {
        job.verdict.record(matrix, !Guards { coupling, growth }.hold::<T>());
    }
}

crate::entry::kernels! {
    /// The instances of [`judge`], narrowest first.
    pub fn instances -> Arguments<T> {
        f32 {
            qr_judge_64_f32: threads 64, blocks 8, shared Memory<64, 2>, room Room::new(64, 64) => judge::<T, 64, 2>;
            qr_judge_2048_f32: threads 512, blocks 1, shared Memory<WIDEST, 16>, room Room::new(2048, 2048)
                => judge::<T, WIDEST, 16>;
        }
        f64 {
            qr_judge_64_f64: threads 64, blocks 8, shared Memory<64, 2>, room Room::new(64, 64) => judge::<T, 64, 2>;
            qr_judge_2048_f64: threads 512, blocks 1, shared Memory<WIDEST, 16>, room Room::new(2048, 2048)
                => judge::<T, WIDEST, 16>;
        }
        c64 {
            qr_judge_64_c64: threads 64, blocks 8, shared Memory<64, 2>, room Room::new(64, 64) => judge::<T, 64, 2>;
            qr_judge_2048_c64: threads 512, blocks 1, shared Memory<WIDEST, 16>, room Room::new(2048, 2048)
                => judge::<T, WIDEST, 16>;
        }
        c128 {
            qr_judge_64_c128: threads 64, blocks 8, shared Memory<64, 2>, room Room::new(64, 64) => judge::<T, 64, 2>;
            qr_judge_2048_c128: threads 512, blocks 1, shared Memory<WIDEST, 16>, room Room::new(2048, 2048)
                => judge::<T, WIDEST, 16>;
        }
    }
}
