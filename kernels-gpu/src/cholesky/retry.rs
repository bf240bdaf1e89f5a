//! Factors again, with growing jitter, the matrices that a first launch has failed on.
//!
//! The kernels here loop over the tries around the methods that hold a whole matrix, and leave at once if its status is
//! zero. The [wavefront](super::wavefront) has launches for each try instead.

use super::packed::Packing;
use super::{resident, tiny};
use crate::hw::thread::{block_idx_x, sync_threads, sync_threads_or, thread_idx_x};
use crate::tile::{Batch, Crew, Element, Matrix, Scalar};

/// The jitters to try, each ten times the last.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Jitters<T> {
    /// Zero stands for ε times the mean of the diagonal.
    pub first: f64,
    pub tries: u32,
    /// Receives the jitter that each matrix was last given.
    pub used: Batch<T>,
}

impl<T: Scalar> Jitters<T> {
    /// The first jitter of `a`, for a `crew` that makes this call together. What is not finite is left out of the mean,
    /// so that the status names its row and not the first.
    pub(super) fn first_for<E: Element<Real = T>>(self, a: Matrix<E>, crew: Crew) -> f64 {
        if self.first > 0.0 {
            return self.first;
        }
        let (mut row, mut mean) = (crew.member(), 0.0);
        while row < a.rows {
            let value = a.at(row, row).load().real_part();
            mean += if value.finite() { value.to_f64() / f64::from(a.rows) } else { 0.0 };
            row += crew.size;
        }
        T::EPSILON.to_f64() * crew.sum(mean).max(0.0)
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub a: Batch<T>,
    pub l: Batch<T>,
    pub status: Batch<i32>,
    pub jitters: Jitters<T::Real>,
}

/// The most rows of a matrix that one thread retries.
pub const TINY_ORDER: usize = 8;

/// One thread for each matrix.
pub fn by_threads<T: Element>(job: Arguments<T>) {
    let matrix = block_idx_x() * tiny::THREADS + thread_idx_x();
    if matrix < job.a.count {
        let has_failed = || job.status.matrix(matrix).origin.load() != 0;
        let used = retry(job, matrix, Crew { size: 1, stride: 1 }, has_failed, tiny::factor_alone::<T, TINY_ORDER>);
        job.jitters.used.matrix(matrix).origin.store(used);
    }
}

/// One block for each matrix.
pub fn by_blocks<P: Packing, const BLOCKS: usize>(job: Arguments<P::Scalar>) {
    let (matrix, is_first) = (block_idx_x(), thread_idx_x() == 0);
    // The first thread wrote the status. The barrier also keeps one try's use of shared memory from the next.
    let has_failed = || sync_threads_or(job.status.matrix(matrix).origin.load_if(is_first) != 0);
    // One barrier is enough. But in this loop racecheck now and then overlooks it, and reports the scales.
    let factor = |arguments| resident::factor_with::<P, BLOCKS>(arguments, || (0..2).for_each(|_| sync_threads()));
    let used = retry(job, matrix, Crew::WARP, has_failed, factor);
    job.jitters.used.matrix(matrix).origin.store_if(is_first, used);
}

/// Returns the jitter that succeeded, or NaN.
fn retry<T: Element>(
    Arguments { a, l, status, jitters }: Arguments<T>,
    matrix: u32,
    crew: Crew,
    has_failed: impl Fn() -> bool,
    factor: impl Fn(super::Arguments<T>),
) -> T::Real {
    let no_sides = Batch { first: Matrix { rows: 0, columns: 0, ..a.first }, ..a };
    let (mut jitter, mut tried) = (0.0, 0);
    while has_failed() {
        if tried == jitters.tries {
            return T::Real::NAN;
        }
        jitter = if tried == 0 { jitters.first_for(a.matrix(matrix), crew) } else { 10.0 * jitter };
        factor(super::Arguments { a, l, b: no_sides, x: no_sides, status, jitter: T::Real::from_f64(jitter) });
        tried += 1;
    }
    T::Real::from_f64(jitter)
}
