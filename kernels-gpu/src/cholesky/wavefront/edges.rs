//! The small launches before and after the wavefront.

use super::Arguments;
use crate::cholesky::scale_for;
use crate::hw::thread::{block_idx_x, grid_dim_x, thread_idx_x};
use crate::tile::{Element, divide};

pub const EDGE_THREADS: u32 = 256;

/// Clears the counters, and takes the scales from the diagonal before a factor in place overwrites it.
///
/// It has a thread for each scale. That is enough for the counters too, since there are fewer.
pub fn prepare<T: Element>(arguments: Arguments<T>) {
    let index = block_idx_x() * EDGE_THREADS + thread_idx_x();
    let Arguments { a, tiling, .. } = arguments;
    arguments.counters.offset(index).store_if(index < Arguments::<T>::counters(tiling, a.count), 0);
    let (matrix, row) = divide(index, tiling.padded_order());
    if matrix < a.count {
        let diagonal = a.matrix(matrix).load_or_zero(row, row).real_part() + arguments.jitter;
        arguments.scales.offset(index).store(scale_for(diagonal));
    }
}

/// Writes the statuses, and fills the factor of a failed matrix with NaN. Each matrix has the same number of blocks.
pub fn conclude<T: Element>(arguments: Arguments<T>) {
    let (part, matrix) = divide(block_idx_x(), arguments.a.count);
    let (l, failed_rows) = (arguments.l.matrix(matrix), arguments.failed_rows(matrix).load());
    let status = if failed_rows == 0 { 0 } else { l.rows + 1 - failed_rows };
    arguments.status.matrix(matrix).origin.store_if(part == 0 && thread_idx_x() == 0, status as i32);
    let mut row = part;
    while status != 0 && row < l.rows {
        for column in (thread_idx_x()..l.columns).step_by(EDGE_THREADS as usize) {
            l.at(row, column).store(T::NAN);
        }
        row += divide(grid_dim_x(), arguments.a.count).0;
    }
}
