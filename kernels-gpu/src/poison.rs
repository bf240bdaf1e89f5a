//! The negative statuses, and the launch that fills the results of failed matrices with NaN, so that a failure never
//! looks like a result.

use crate::hw::global::Global;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::tile::{Batch, Element, Matrix};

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
    /// 2^`crew_bits` threads of one block take a matrix.
    pub crew_bits: u32,
}

/// Failures are rare, so it is built to leave quickly rather than to fill quickly.
#[inline(always)]
pub fn fill_failed<T: Element>(Arguments { status, second, results, crew_bits }: Arguments<T>) {
    let matrix = block_idx_x() * (THREADS >> crew_bits) + (thread_idx_x() >> crew_bits);
    let (crew, stored) = (1 << crew_bits, status.matrix(matrix).origin);
    let (member, mut status) = (thread_idx_x() & (crew - 1), stored.load_if(matrix < status.count));
    if second.first.rows > 0 {
        sync_threads(); // Every thread has read the first status.
        if status > 0 {
            status = after_second_attempt(status, second.matrix(matrix).origin.load());
            stored.store_if(member == 0, status);
        }
    }
    if status != 0 {
        fill(results[0].matrix(matrix), member, crew);
        fill(results[1].matrix(matrix), member, crew);
    }
}

#[inline(always)]
fn fill<T: Element>(matrix: Matrix<T>, member: u32, crew: u32) {
    let mut index = u64::from(member);
    let columns = u64::from(matrix.columns).max(1); // Division by zero would need a call.
    while index < u64::from(matrix.rows) * u64::from(matrix.columns) {
        matrix.at((index / columns) as u32, (index % columns) as u32).store(T::NAN);
        index += u64::from(crew);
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
