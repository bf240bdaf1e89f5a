//! Fills the results of failed matrices with NaN, so that a failure never looks like a result.

use crate::hw::global::Global;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Batch, Scalar};

pub const THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub status: Batch<i32>,
    /// An unused entry has no rows.
    pub results: [Batch<T>; 2],
}

/// One block for each matrix. Failures are rare, so it is built to leave quickly rather than to fill quickly.
#[inline(always)]
pub fn fill_failed<T: Scalar>(Arguments { status, results: [first, second] }: Arguments<T>) {
    let status: Global<i32> = status.matrix(block_idx_x()).origin;
    if status.load() != 0 {
        fill(first);
        fill(second);
    }
}

#[inline(always)]
fn fill<T: Scalar>(batch: Batch<T>) {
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
    }
}
