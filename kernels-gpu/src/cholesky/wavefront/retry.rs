//! The launch before a wavefront that factors again, with jitter, the matrices that the last one failed on.
//!
//! That wavefront runs as the second attempt, which takes only the matrices that are marked as failed in the first. Each
//! has a jitter of its own, so this launch copies it to L with the jitter added, to be factored in place.

use super::{Arguments, EDGE_THREADS};
use crate::cholesky::retry::Jitters;
use crate::cholesky::scale_for;
use crate::hw::global::Global;
use crate::hw::thread::{block_idx_x, grid_dim_x, rolled, thread_idx_x};
use crate::hw::warp::{LANES, lane_id};
use crate::tile::{Crew, Element, Matrix, divide};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RetryArguments<T: Element> {
    /// The wavefront that has just run, but with A itself.
    pub last: Arguments<T>,
    /// The counters of the next one, which are not those of the last.
    pub counters: Global<u32>,
    pub jitters: Jitters<T::Real>,
    /// How many jitters have been tried.
    pub tried: u32,
}

/// Each matrix has the same number of blocks.
pub fn prepare_retry<T: Element>(RetryArguments { last, counters, jitters, tried }: RetryArguments<T>) {
    let ((part, matrix), thread) = (divide(block_idx_x(), last.a.count), thread_idx_x());
    let (marks, next) = (Arguments { counters, attempt: 0, ..last }, Arguments { counters, attempt: 1, ..last });
    let (failed_rows, used) = (last.failed_rows(matrix).load(), jitters.used.matrix(matrix).origin);
    let is_first = (part == 0) & (thread == 0);
    if is_first & (matrix == 0) {
        marks.any_failed().store(last.any_failed().load());
        next.any_failed().store(0);
        next.tickets().0.store(0);
    }
    marks.failed_rows(matrix).store_if(is_first, failed_rows);
    next.failed_rows(matrix).store_if(is_first, 0);
    if failed_rows == 0 {
        return used.store_if(is_first & (tried == 0), T::Real::ZERO);
    }

    let a = last.a.matrix(matrix);
    let jitter = T::Real::from_f64(rolled(0..tried).fold(jitters.first_for(a, Crew::WARP), |jitter, _| 10.0 * jitter));
    used.store_if(is_first, jitter);
    let (index, threads) = (part * EDGE_THREADS + thread, divide(grid_dim_x(), last.a.count).0 * EDGE_THREADS);
    let (padded, mut row) = (last.tiling.padded_order(), index);
    while row < padded {
        last.scales.offset(matrix * padded + row).store(scale_for(a.load_or_zero(row, row).real_part() + jitter));
        next.progress(matrix, row).0.store_if(row < last.tiling.tiles, 0);
        row += threads;
    }
    let mut line = index / LANES;
    while line < a.rows {
        copy_line(a, last.l.matrix(matrix), line, jitter);
        line += threads / LANES;
    }
}

/// One warp copies a row of the lower triangle, or a column if that is closer in memory.
fn copy_line<T: Element>(a: Matrix<T>, l: Matrix<T>, line: u32, jitter: T::Real) {
    /// Loads in flight.
    const TOGETHER: usize = 8;
    let (a, l, start, end) = if a.column_stride.abs() <= a.row_stride.abs() {
        (a, l, 0, line + 1)
    } else {
        (a.transposed(), l.transposed(), line, a.rows)
    };
    for group in rolled(0..(end - start).div_ceil(LANES * TOGETHER as u32)) {
        let column = |i: usize| start + (group * TOGETHER as u32 + i as u32) * LANES + lane_id();
        let values: [T; TOGETHER] = core::array::from_fn(|i| a.at(line, column(i)).load_if(column(i) < end));
        for i in 0..TOGETHER {
            let value = if column(i) == line { values[i] + T::of_real(jitter) } else { values[i] };
            l.at(line, column(i)).store_if(column(i) < end, value);
        }
    }
}
