//! Plain f64 arithmetic with which the benchmarks form and verify matrices too large for the CPU.
//!
//! It shares no product with the factorisations that it judges, and uses no tensor core.

use crate::field;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::tile::{Batch, Element, Scalar};

pub const THREADS: u32 = 128;
/// The side of the square of the product that one block owns.
pub const TILE: u32 = 64;
/// The columns of L in shared memory at a time, which is also the number of threads across a tile.
const DEPTH: u32 = 16;
const ROWS_PER_THREAD: u32 = TILE * DEPTH / THREADS;
const COLUMNS_PER_THREAD: u32 = TILE / DEPTH;

/// Columns of L for a tile's rows and for its columns. The odd length spreads a row over the banks.
#[repr(C)]
pub struct Memory {
    sides: [[[f64; TILE as usize + 1]; DEPTH as usize]; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SquareArguments<T> {
    pub l: Batch<T>,
    /// Has no rows if nothing is to be subtracted.
    pub subtracted: Batch<T>,
    pub out: Batch<T>,
    pub ridge: f64,
}

/// `out = l·lᵀ + ridge·I − subtracted`, from the lower triangles of both, rounded once. One block for each tile.
pub fn square_triangle<T: Scalar>(SquareArguments { l, subtracted, out, ridge }: SquareArguments<T>) {
    let tiles = l.first.rows.div_ceil(TILE).max(1);
    let (index, tile_row) = (block_idx_x() / tiles / tiles, block_idx_x() / tiles % tiles);
    let corner = [tile_row * TILE, block_idx_x() % tiles * TILE];
    if corner[0] < corner[1] {
        return;
    }
    let (l, subtracted, out) = (l.matrix(index), subtracted.matrix(index), out.matrix(index));
    let memory = dynamic_shared_mem::<Memory>();
    let sides = field!(memory.sides);
    let (down, across) = (thread_idx_x() / DEPTH * ROWS_PER_THREAD, thread_idx_x() % DEPTH);

    let mut sums = [[0.0; COLUMNS_PER_THREAD as usize]; ROWS_PER_THREAD as usize];
    for step in 0..(corner[1] + TILE).min(l.columns).div_ceil(DEPTH) {
        for side in 0..2 {
            let values: [T; ROWS_PER_THREAD as usize] = core::array::from_fn(|i| {
                let (row, column) = (corner[side] + down + i as u32, step * DEPTH + across);
                l.at(row, column).load_if((row < l.rows) & (column <= row))
            });
            for i in 0..ROWS_PER_THREAD {
                sides.at(side as u32).at(across).at(down + i).store(values[i as usize].to_f64());
            }
        }
        sync_threads();
        for k in 0..DEPTH {
            let right: [f64; COLUMNS_PER_THREAD as usize] =
                core::array::from_fn(|j| sides.at(1).at(k).at(across + j as u32 * DEPTH).load());
            for i in 0..sums.len() {
                let left = sides.at(0).at(k).at(down + i as u32).load();
                for j in 0..right.len() {
                    sums[i][j] = left.fma(right[j], sums[i][j]);
                }
            }
        }
        sync_threads(); // The next step overwrites these columns.
    }

    for i in 0..ROWS_PER_THREAD {
        for j in 0..COLUMNS_PER_THREAD {
            let (row, column) = (corner[0] + down + i, corner[1] + across + j * DEPTH);
            let sum = sums[i as usize][j as usize] + if row == column { ridge } else { 0.0 };
            let value = T::from_f64(sum - subtracted.load_or_zero(row, column).to_f64());
            out.at(row, column).store_if((row < out.rows) & (column <= row), value);
            out.at(column, row).store_if((row < out.rows) & (column < row), value);
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SumArguments<T> {
    pub a: Batch<T>,
    /// One row for each matrix.
    pub sums: Batch<f64>,
    /// Non-zero to count only what lies above the diagonal.
    pub above_diagonal: u32,
}

/// The 1-norm of each column. One thread for each.
pub fn sum_columns<T: Scalar>(SumArguments { a, sums, above_diagonal }: SumArguments<T>) {
    let blocks = a.first.columns.div_ceil(THREADS).max(1);
    let (index, column) = (block_idx_x() / blocks, block_idx_x() % blocks * THREADS + thread_idx_x());
    let a = a.matrix(index);
    let rows = if above_diagonal == 0 { a.rows } else { column };
    let sum = (0..rows).fold(0.0, |sum, row| sum + a.load_or_zero(row, column).to_f64().abs());
    sums.matrix(index).store_inside(0, column, sum);
}

crate::entry::kernels! {
    /// The instances of [`square_triangle`].
    pub fn square_instances -> SquareArguments<T> {
        f32 {
            audit_square_f32: threads THREADS, blocks 4, shared Memory => square_triangle;
        }
        f64 {
            audit_square_f64: threads THREADS, blocks 4, shared Memory => square_triangle;
        }
    }

    /// The instances of [`sum_columns`].
    pub fn sum_instances -> SumArguments<T> {
        f32 {
            audit_sums_f32: threads THREADS, blocks 1, shared () => sum_columns;
        }
        f64 {
            audit_sums_f64: threads THREADS, blocks 1, shared () => sum_columns;
        }
    }
}
