//! [`expand`](super::update::expand) in plain arithmetic, with a thread for each row.
//!
//! It serves complex elements, whose fragments for the tensor cores would not fit a thread's registers.

use super::update::{ExpandArguments, THREADS};
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::tile::fragment::load_four;
use crate::tile::lines::stepping;
use crate::tile::{Batch, Element, Matrix, divide};

/// The transpose of the weights −T·Vᴴ·X.
pub type Memory<T, const WIDTH: usize> = [[T; WIDTH]; WIDTH];

/// For panels of up to `WIDTH` columns.
pub fn expand<T: Element, const WIDTH: usize>(job: ExpandArguments<T>) {
    let weights = dynamic_shared_mem::<Memory<T, WIDTH>>();
    let (rest, chunk) = divide(block_idx_x(), job.chunks);
    let (matrix, piece) = divide(rest, job.pieces);
    let (width, start) = (job.v.first.columns, chunk * job.chunk_rows);
    let square = |stack: Batch<T>| stack.matrix(matrix).from(piece * width, 0).top(width);
    let v = job.v.matrix(matrix).from(piece * job.piece_rows, 0).top(job.piece_rows).from(start, 0).top(job.chunk_rows);
    let x = square(job.x);
    let row_of = |matrix: Matrix<T>, row| matrix.from(row, 0).transposed().load_column::<WIDTH>();

    for index in rolled(0..(WIDTH * WIDTH) as u32 / THREADS).map(|turn| turn * THREADS + thread_idx_x()) {
        let (k, column) = (index / WIDTH as u32, index % WIDTH as u32);
        let (left, right) = (row_of(square(job.triangles), k), x.from(0, column).load_column::<WIDTH>());
        weights.at(column).at(k).store((0..WIDTH).fold(T::ZERO, |sum, i| (-left[i]).fma(right[i], sum)));
    }
    sync_threads();

    for row in stepping(thread_idx_x(), v.rows, THREADS) {
        let own = row_of(v, row);
        for column in rolled(0..width) {
            let mut sums = [x.load_or_zero(start + row, column), T::ZERO, T::ZERO, T::ZERO];
            for run in 0..WIDTH / 4 {
                let factors = load_four(weights.at(column).at(4 * run as u32));
                for i in 0..4 {
                    sums[i] = own[4 * run + i].fma(factors[i], sums[i]);
                }
            }
            v.at(row, column).store((sums[0] + sums[1]) + (sums[2] + sums[3]));
        }
    }
}
