//! Substitution for many right-hand sides, one or two to a thread, against a triangle of up to 128 rows.
//!
//! The block stages one strip of 32 rows at a time, and a thread keeps that strip of its sides in registers. All lanes
//! read the same element of the triangle, so one load from shared memory feeds 128 multiplications or more.

use super::Systems;
use super::square::{SIDE, Square, eliminate};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, sync_threads};
use crate::hw::warp::{lane_id, sync_warp, warp_id};
use crate::tile::{Matrix, Scalar, divide};
use core::array::from_fn;

pub const THREADS: u32 = 128;

/// Each warp fetches one square of a strip.
pub const MOST_ROWS: u32 = THREADS;

const ROWS: usize = SIDE as usize;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub systems: Systems<T>,
    /// Whether `x` starts with a sum that is to be added to `b`.
    pub add_x: bool,
}

pub type Memory<T> = [Square<T>; (MOST_ROWS / SIDE) as usize];

/// A thread's sides. Two halve the loads from shared memory, which otherwise bound the kernel; f64 has no registers
/// for a second.
const fn thread_sides<T>() -> usize {
    8 / size_of::<T>()
}

pub const fn block_sides<T>() -> u32 {
    THREADS * thread_sides::<T>() as u32
}

/// A thread's values: one array for each of its sides.
type Sides<T, const N: usize> = [[T; N]; 2];

#[doc(alias = "trsm")]
pub fn solve<T: Scalar>(Arguments { systems: Systems { l, b, x, unit_diagonal }, add_x }: Arguments<T>) {
    let (matrix, part) = divide(block_idx_x(), x.first.columns.div_ceil(block_sides::<T>()));
    let warp = warp_id();
    let first = part * block_sides::<T>() + warp * SIDE * thread_sides::<T>() as u32 + lane_id();
    let (l, b, x) = (l.matrix(matrix), b.matrix(matrix).from(0, first), x.matrix(matrix).from(0, first));
    let squares = dynamic_shared_mem::<Memory<T>>();
    for strip in 0..x.rows.div_ceil(SIDE) {
        let top = strip * SIDE;
        if warp <= strip {
            squares.at(warp).fetch(l, strip, warp);
        }
        commit_copies();
        let mut rest: Sides<T, ROWS> = load(b.from(top, 0));
        if add_x {
            let sums: Sides<T, ROWS> = load(x.from(top, 0));
            rest = from_fn(|side| from_fn(|row| rest[side][row] + sums[side][row]));
            prefetch(x.from(top + SIDE, 0));
        }
        prefetch(b.from(top + SIDE, 0));
        wait_copies::<0>();
        if warp == strip {
            sync_warp();
            squares.at(strip).invert_diagonal(unit_diagonal);
        }
        sync_threads();
        if x.columns > 0 {
            subtract_solved(&mut rest, squares, Matrix { rows: top, ..x });
            substitute(&mut rest, squares.at(strip));
            for side in 0..thread_sides::<T>() {
                x.from(top, side as u32 * SIDE).store_column(rest[side]);
            }
        }
        sync_threads(); // The next strip overwrites the squares.
    }
}

/// The top of this thread's sides, the first of which is the first column of `matrix`.
fn load<T: Scalar, const N: usize>(matrix: Matrix<T>) -> Sides<T, N> {
    let column = |side: usize| matrix.from(0, side as u32 * SIDE).load_column();
    from_fn(|side| if side < thread_sides::<T>() { column(side) } else { [T::ZERO; N] })
}

/// Brings a warp's strip of a matrix stored by rows into L2, a row to a lane, while the last strip is solved.
fn prefetch<T: Scalar>(matrix: Matrix<T>) {
    for side in 0..thread_sides::<T>() as u32 {
        if matrix.contains(lane_id(), side * SIDE) {
            matrix.at(lane_id(), side * SIDE).prefetch();
        }
    }
}

/// Subtracts the strip's first columns times `solved`, which this thread stored earlier.
fn subtract_solved<T: Scalar>(rest: &mut Sides<T, ROWS>, squares: Shared<Memory<T>>, solved: Matrix<T>) {
    let mut next: Sides<T, 4> = load(solved);
    for run in 0..solved.rows / 4 {
        let (column, factors) = (4 * run, next);
        next = load(solved.from(column + 4, 0));
        for row in 0..ROWS {
            let elements = squares.at(column / SIDE).run(row, (column % SIDE / 4) as usize);
            for side in 0..thread_sides::<T>() {
                for i in 0..4 {
                    rest[side][row] = (-elements[i]).fma(factors[side][i], rest[side][row]);
                }
            }
        }
    }
}

/// `rest ← square⁻¹·rest`.
fn substitute<T: Scalar>(rest: &mut Sides<T, ROWS>, square: Shared<Square<T>>) {
    for run in 0..ROWS / 4 {
        for row in 0..ROWS {
            if row >= 4 * run {
                let elements = square.run(row, run);
                for side in 0..thread_sides::<T>() {
                    eliminate(&mut rest[side], row, run, elements);
                }
            }
        }
    }
}
