//! The launches before and after the steps.

use super::candidate::{Candidate, Finalists};
use super::{Arguments, Factoring};
use crate::cholesky::failure::Failure;
use crate::cholesky::lift_for;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled, sync_threads_or, thread_idx_x};
use crate::hw::warp::LANES;
use crate::poison::NOT_FINITE;
use crate::tile::{Element, Matrix, Scalar, divide};

pub const EDGE_THREADS: u32 = 128;

/// The rows that a block gathers. Its threads take eight columns of them at a time, which fills whole sectors on both
/// sides of the transposition.
pub const EDGE_ROWS: u32 = EDGE_THREADS / 8;

pub type EdgeMemory = Finalists<{ (EDGE_THREADS / LANES) as usize }>;

/// Loads in flight.
const TOGETHER: usize = 8;

/// Reads the diagonal, finds the first pivot, and sets up the workspace. One block for each matrix.
///
/// A matrix whose largest diagonal element is tiny is scaled up, so that no pivot is rounded to a subnormal.
pub fn begin<T: Element>(job: Arguments<T>) {
    let (matrix, thread) = (block_idx_x(), thread_idx_x());
    let (a, diagonal) = (job.a.matrix(matrix), job.diagonal.matrix(matrix));
    let (mut best, mut finite) = (Candidate::NONE, true);
    for_each_diagonal(a, |row, value| {
        best = best.or(value, row, row);
        finite &= value.finite();
        diagonal.at(0, row).store(value.to_f64());
        job.positions.matrix(matrix).at(0, row).store(row);
    });
    let is_spoilt = sync_threads_or(!finite);
    let best = best.best_of_block(dynamic_shared_mem::<EdgeMemory>());

    let scale = T::Real::power_of_two(lift_for(best.diagonal::<T::Real>()));
    if scale != T::Real::ONE {
        for_each_diagonal(a, |row, value| diagonal.at(0, row).store((value * scale * scale).to_f64()));
    }
    let largest = if is_spoilt { T::Real::ZERO } else { best.diagonal::<T::Real>() * scale * scale };
    let default = T::Real::from_f64(f64::from(a.rows) / 2.0) * T::Real::EPSILON * largest;
    let tolerance = if job.tolerance < T::Real::ZERO { default } else { job.tolerance * scale * scale };
    job.limits.matrix(matrix).store_inside(0, thread, if thread == 0 { scale } else { tolerance });

    let this = Factoring { job: &job, matrix, scale, tolerance };
    let first = Candidate::NONE.or(largest, best.row(), best.row());
    for part in (thread..job.candidates.first.columns).step_by(EDGE_THREADS as usize) {
        this.candidate(0, part).store(first.0);
    }
    for index in (thread..job.words.first.columns).step_by(EDGE_THREADS as usize) {
        let is_failure = this.word(index).address() == this.failure().address();
        this.word(index).store(if is_failure & is_spoilt { Failure::of(NOT_FINITE).0 } else { 0 });
    }
}

/// Visits this thread's elements of the diagonal, with their rows.
fn for_each_diagonal<T: Element>(a: Matrix<T>, mut visit: impl FnMut(u32, T::Real)) {
    for group in rolled(0..a.rows.div_ceil(EDGE_THREADS * TOGETHER as u32)) {
        let row = |i: usize| (group * TOGETHER as u32 + i as u32) * EDGE_THREADS + thread_idx_x();
        let values: [_; TOGETHER] = core::array::from_fn(|i| a.load_or_zero(row(i), row(i)).real_part());
        for i in 0..TOGETHER {
            if row(i) < a.rows {
                visit(row(i), values[i]);
            }
        }
    }
}

/// Writes all the outputs. One block for each [`EDGE_ROWS`] rows of each matrix.
pub fn gather<T: Element>(job: Arguments<T>) {
    const WIDTH: u32 = EDGE_THREADS / EDGE_ROWS;
    let (matrix, part) = divide(block_idx_x(), job.a.first.rows.div_ceil(EDGE_ROWS));
    let (row, start) = (part * EDGE_ROWS + thread_idx_x() / WIDTH, thread_idx_x() % WIDTH);
    if row >= job.a.first.rows {
        return;
    }
    let this = Factoring::new(&job, matrix);
    let status = Failure(this.failure().load()).status();
    let (rank, position) = (this.rank().load(), job.positions.matrix(matrix).at(0, row).load());
    let (rank, position) = if status == 0 { (rank, position) } else { (0, row) };
    let is_first = (row == 0) & (start == 0);
    job.status.matrix(matrix).origin.store_if(is_first, status);
    job.rank.matrix(matrix).origin.cast().store_if(is_first, u64::from(rank));
    job.permutation.matrix(matrix).at(position, 0).cast().store_if(start == 0, u64::from(row));

    let (columns, l) = (job.columns.matrix(matrix).top(rank), job.l.matrix(matrix));
    let factor = if status == 0 { T::Real::ONE / this.scale } else { T::Real::NAN };
    for group in rolled(0..l.columns.div_ceil(WIDTH * TOGETHER as u32)) {
        let column = |i: usize| (group * TOGETHER as u32 + i as u32) * WIDTH + start;
        let values: [T; TOGETHER] = core::array::from_fn(|i| columns.load_or_zero(column(i), row));
        for i in 0..TOGETHER {
            l.store_inside(position, column(i), values[i].times_real(factor));
        }
    }
}
