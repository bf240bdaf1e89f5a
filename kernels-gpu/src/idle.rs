//! Zeroes the gradients of an *idle* matrix: one whose factor has failed, and whose cotangent is zero. The factor's NaN
//! would otherwise spread to parameters that the rest of the batch shares.

use crate::hw::thread::{block_idx_x, rolled, sync_threads_or, thread_idx_x};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Element, Scalar};

pub const THREADS: u32 = 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// It has failed if its diagonal holds a NaN.
    pub factor: Batch<T>,
    pub cotangent: Batch<T>,
    /// Whether only the cotangent's lower triangle counts.
    pub is_lower: bool,
    /// An unused entry has no rows.
    pub gradients: [Batch<T>; 2],
}

/// One block for each matrix. Failures are rare, so it is built to leave quickly rather than to fill quickly.
pub fn clear<T: Element>(job: Arguments<T>) {
    /// Loads in flight.
    const TOGETHER: u32 = 8;
    let (matrix, thread) = (block_idx_x(), thread_idx_x());
    let (factor, cotangent, mut has_failed) = (job.factor.matrix(matrix), job.cotangent.matrix(matrix), false);
    for first in stepping(thread, factor.rows, TOGETHER * THREADS) {
        for row in (0..TOGETHER).map(|i| first + i * THREADS) {
            has_failed |= factor.load_or_zero(row, row).signed_size().to_f64().is_nan();
        }
    }
    if !sync_threads_or(has_failed) {
        return;
    }
    for column in rolled(0..cotangent.columns) {
        let rows = stepping(thread + if job.is_lower { column } else { 0 }, cotangent.rows, THREADS);
        if sync_threads_or(rows.fold(false, |any, row| any | (cotangent.at(row, column).load() != T::ZERO))) {
            return;
        }
    }
    for gradient in job.gradients.map(|batch| batch.matrix(matrix)) {
        for row in rolled(0..gradient.rows) {
            stepping(thread, gradient.columns, THREADS).for_each(|column| gradient.at(row, column).store(T::ZERO));
        }
    }
}

crate::entry::kernels! {
    /// The instances of [`clear`].
    pub fn instances -> Arguments<T> {
        f32 {
            clear_idle_f32: threads THREADS, blocks 1, shared () => clear;
        }
        f64 {
            clear_idle_f64: threads THREADS, blocks 1, shared () => clear;
        }
        c64 {
            clear_idle_c64: threads THREADS, blocks 1, shared () => clear;
        }
        c128 {
            clear_idle_c128: threads THREADS, blocks 1, shared () => clear;
        }
    }
}
