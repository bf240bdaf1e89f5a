//! The T of a block of up to 256 reflectors, which merges their panels into one block reflector I − V·T·Vᵀ.
//!
//! T⁻¹ is diag(1/τ) plus the strictly upper triangle of G = VᵀV, so each row of T follows by itself from
//! tₖ = τₖ·(δᵢₖ − Σⱼ tⱼ·Gⱼₖ) over j < k. A block owns a few rows, a thread a column, and each warp finishes its
//! 32 columns once those before it have.

use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, warp_id, warp_shuffle_idx};
use crate::tile::{Batch, Scalar, divide};

/// The most reflectors.
pub const THREADS: u32 = 256;
/// The rows of a block. It divides 32.
pub const ROWS: usize = 2;

/// The finished part of the block's rows.
pub type Memory<T> = [[T; ROWS]; THREADS as usize];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// Only its strictly upper triangle is read.
    pub gram: Batch<T>,
    pub tau: Batch<T>,
    pub t: Batch<T>,
}

#[doc(alias = "larft")]
pub fn form<T: Scalar>(job: Arguments<T>) {
    let finished = dynamic_shared_mem::<Memory<T>>();
    let width = job.t.first.rows;
    let (matrix, group) = divide(block_idx_x(), width.div_ceil(ROWS as u32));
    let (first, column, warp) = (group * ROWS as u32, thread_idx_x(), warp_id());
    let (gram, tau) = (job.gram.matrix(matrix), job.tau.matrix(matrix).load_or_zero(column, 0));

    let mut values = [T::ZERO; ROWS];
    for i in 0..ROWS {
        values[i] = if first + i as u32 == column { tau } else { T::ZERO };
    }
    for turn in first / LANES..width.div_ceil(LANES) {
        let mut couplings = [T::ZERO; LANES as usize];
        for j in 0..LANES {
            let row = turn * LANES + j;
            couplings[j as usize] = -tau * gram.at(row, column).load_if((row < column) & (column < width));
        }
        if warp == turn {
            for j in 0..LANES {
                for i in 0..ROWS {
                    values[i] = warp_shuffle_idx(values[i], j).fma(couplings[j as usize], values[i]);
                }
            }
            finished.at(column).store(values);
        }
        sync_threads();
        if warp > turn {
            for j in 0..LANES {
                let solved = finished.at(turn * LANES + j).load();
                for i in 0..ROWS {
                    values[i] = solved[i].fma(couplings[j as usize], values[i]);
                }
            }
        }
    }
    for i in 0..ROWS {
        job.t.matrix(matrix).store_inside(first + i as u32, column, values[i]);
    }
}
