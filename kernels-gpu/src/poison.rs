//! The negative statuses, and the launch that fills the results of failed matrices with NaN, so that a failure never
//! looks like a result.

use crate::hw::global::Global;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::tile::{Batch, Element};

pub const THREADS: u32 = 256;

/// The status of an input that holds NaN or infinity. It takes precedence over every other.
pub const NOT_FINITE: i32 = -1;
/// The status of a result that overflows. Every other failure takes precedence.
pub const OVERFLOW: i32 = -2;

/// Changes a `status` of 0 to [`OVERFLOW`]. Any number of threads may do so at once.
pub fn report_overflow(status: Global<i32>) {
    status.post_if(status.peek_if(true) == 0, OVERFLOW);
}

/// The status of a square system that was `refused` for its rank, and then had this one with its rows scaled. Columns
/// count as dependent only if both attempts find them so.
pub fn after_second_attempt(refused: i32, second: i32) -> i32 {
    if second > 0 { refused.max(second) } else { second }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub status: Batch<i32>,
    /// The statuses of a second attempt, which count where `status` is positive. It may have no rows.
    pub second: Batch<i32>,
    /// An unused entry has no rows.
    pub results: [Batch<T>; 2],
}

/// One block for each matrix. Failures are rare, so it is built to leave quickly rather than to fill quickly.
#[inline(always)]
pub fn fill_failed<T: Element>(Arguments { status, second, results }: Arguments<T>) {
    let stored = status.matrix(block_idx_x()).origin;
    let mut status = stored.load();
    if status > 0 && second.first.rows > 0 {
        status = after_second_attempt(status, second.matrix(block_idx_x()).origin.load());
        sync_threads(); // Every thread has read the first status.
        stored.store_if(thread_idx_x() == 0, status);
    }
    if status != 0 {
        fill(results[0]);
        fill(results[1]);
    }
}

#[inline(always)]
fn fill<T: Element>(batch: Batch<T>) {
    let matrix = batch.matrix(block_idx_x());
    let mut index = u64::from(thread_idx_x());
    let columns = u64::from(matrix.columns).max(1); // Division by zero would need a call.
    while index < u64::from(matrix.rows) * u64::from(matrix.columns) {
        matrix.at((index / columns) as u32, (index % columns) as u32).store(T::NAN);
        index += u64::from(THREADS);
    }
}

crate::entry::kernels! {
    /// The instances of [`fill_failed`].
    pub fn instances -> Arguments<T> {
        f32 {
            poison_f32: threads THREADS, blocks 1, shared () => fill_failed;
        }
        f64 {
            poison_f64: threads THREADS, blocks 1, shared () => fill_failed;
        }
        c64 {
            poison_c64: threads THREADS, blocks 1, shared () => fill_failed;
        }
        c128 {
            poison_c128: threads THREADS, blocks 1, shared () => fill_failed;
        }
    }
}
