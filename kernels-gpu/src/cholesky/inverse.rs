//! The inverse of `L·Lᴴ`, as `Wᴴ·W` for the W with `W·L = I`.
//!
//! Solving that equation, and not `L·W = I`, is what keeps the residual of the inverse small when L is ill-conditioned.
//!
//! [`invert`] holds a matrix in shared memory and has a thread for each row. A row of W depends on no other, and is
//! found from right to left. A column of L is not needed once every row has passed it, so W takes L's place. Each thread
//! then sums one column of the inverse. An element and its mirror image add the same products in the same order.
//!
//! Larger matrices are made of a solve and a product. [`mirror`] completes a Hermitian result of which a solve has left
//! one triangle.

use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::LANES;
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Batch, Element, Matrix, divide};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// It is not conjugated.
    pub l: Batch<T>,
    /// Neighbouring threads write neighbouring columns.
    pub inverse: Batch<T>,
}

/// The padding puts the vectors of neighbouring rows in different banks.
#[repr(C)]
pub struct Row<T, const ORDER: usize>([T; ORDER], [u32; 4]);

pub type Memory<T, const ORDER: usize, const MATRICES: usize> = [[Row<T, ORDER>; ORDER]; MATRICES];

/// The elements of the inverse that a thread sums at a time. A matrix is padded to a multiple of this by the identity.
const TOGETHER: u32 = 8;

/// One block for each `MATRICES` matrices of at most `ORDER` rows.
#[doc(alias = "potri")]
pub fn invert<T: Element, const ORDER: usize, const MATRICES: usize>(job: Arguments<T>) {
    let (place, line) = (thread_idx_x() / ORDER as u32, thread_idx_x() % ORDER as u32);
    let (matrix, square) =
        (block_idx_x() * MATRICES as u32 + place, dynamic_shared_mem::<Memory<T, ORDER, MATRICES>>().at(place));
    let padded = job.l.first.rows.next_multiple_of(TOGETHER);
    let is_working = (matrix < job.l.count) & (line < padded);
    if is_working {
        square.take_factor(job.l.matrix(matrix), line, padded);
    }
    sync_threads();
    for done in rolled(0..padded / 4) {
        let run = padded / 4 - 1 - done;
        let has_part = is_working & (4 * run <= line);
        let solved = if has_part { square.solve_run(line, run) } else { [T::ZERO; 4] };
        sync_threads(); // Every row has passed these columns of L.
        if has_part {
            store_four(square.element(line, 4 * run), solved);
        }
    }
    sync_threads();
    for group in rolled(0..if is_working { padded / TOGETHER } else { 0 }) {
        let sums = square.products(group * TOGETHER, line, padded);
        job.inverse.matrix(matrix).from(group * TOGETHER, line).store_column(sums);
    }
}

impl<T: Element, const ORDER: usize> Shared<[Row<T, ORDER>; ORDER]> {
    fn element(self, row: u32, column: u32) -> Shared<T> {
        self.at(row).cast::<[T; ORDER]>().at(column)
    }

    /// Loads one row or one column of L, with zeros above the diagonal and its reciprocal on it.
    fn take_factor(self, l: Matrix<T>, line: u32, padded: u32) {
        let along_rows = l.column_stride.abs() <= l.row_stride.abs();
        for other in 0..padded {
            let (row, column) = if along_rows { (other, line) } else { (line, other) };
            copy_async(self.element(row, column), l.at(row, column), (column <= row) & (row < l.rows));
        }
        commit_copies();
        wait_copies::<0>();
        let diagonal = self.element(line, line);
        diagonal.store(if line < l.rows { T::ONE.divided_by(diagonal.load()) } else { T::ONE });
    }

    /// The elements `(row, 4·run..4·run + 4)` of W, given those to their right.
    fn solve_run(self, row: u32, run: u32) -> [T; 4] {
        let mut rest: [T; 4] = core::array::from_fn(|i| if 4 * run + i as u32 == row { T::ONE } else { T::ZERO });
        for later in rolled(run + 1..row / 4 + 1) {
            let known = load_four(self.element(row, 4 * later));
            for k in 0..4 {
                let elements = load_four(self.element(4 * later + k as u32, 4 * run));
                for i in 0..4 {
                    rest[i] = (-known[k]).fma(elements[i], rest[i]);
                }
            }
        }
        for k in (0..4).rev() {
            let elements = load_four(self.element(4 * run + k as u32, 4 * run));
            rest[k] *= elements[k];
            for i in 0..k {
                rest[i] = (-rest[k]).fma(elements[i], rest[i]);
            }
        }
        rest
    }

    /// The products of W's `column` with those from `first` on. They go upwards, so that the diagonal is added last.
    fn products(self, first: u32, column: u32, padded: u32) -> [T; TOGETHER as usize] {
        let mut sums = [T::ZERO; TOGETHER as usize];
        for done in rolled(0..padded / 4 - first.max(column) / 4) {
            for k in 0..4 {
                let row = padded - 1 - 4 * done - k;
                let mine = self.element(row, column).load();
                for half in 0..TOGETHER as usize / 4 {
                    let others = load_four(self.element(row, first + 4 * half as u32));
                    for i in 0..4 {
                        // A fused complex product would not round as its mirror image does.
                        let (other, sum) = (others[i].conjugate(), &mut sums[4 * half + i]);
                        *sum = if T::IS_COMPLEX { *sum + mine * other } else { mine.fma(other, *sum) };
                    }
                }
            }
        }
        sums
    }
}

pub const MIRROR_THREADS: u32 = 128;
pub const MIRROR_SIDE: u32 = LANES;

/// The odd pitch lets a warp read a column with no conflict of banks.
pub type MirrorMemory<T> = [[T; MIRROR_SIDE as usize + 1]; MIRROR_SIDE as usize];

/// Copies the adjoint of the lower triangle of each matrix to the upper one. One block for each tile, of which about
/// half leave at once.
pub fn mirror<T: Element>(batch: Batch<T>) {
    const ROWS: usize = (MIRROR_SIDE * LANES / MIRROR_THREADS) as usize;
    let tiles = batch.first.rows.div_ceil(MIRROR_SIDE);
    let (rest, across) = divide(block_idx_x(), tiles);
    let (matrix, down) = divide(rest, tiles);
    if across > down {
        return;
    }
    let (matrix, tile) = (batch.matrix(matrix), dynamic_shared_mem::<MirrorMemory<T>>());
    let (top, left) = (down * MIRROR_SIDE, across * MIRROR_SIDE);
    let (first, lane) = (thread_idx_x() / LANES * ROWS as u32, thread_idx_x() % LANES);
    for row in first..first + ROWS as u32 {
        let wanted = (left + lane < top + row) & (top + row < matrix.rows);
        copy_async(tile.at(row).at(lane), matrix.at(top + row, left + lane), wanted);
    }
    commit_copies();
    wait_copies::<0>();
    sync_threads();
    for row in first..first + ROWS as u32 {
        let wanted = (left + row < top + lane) & (top + lane < matrix.rows);
        matrix.at(left + row, top + lane).store_if(wanted, tile.at(lane).at(row).load().conjugate());
    }
}
