//! Substitution for many right-hand sides, one to a thread, against a triangle of up to 128 rows.
//!
//! The block copies one segment of 32 rows at a time to shared memory, and a thread keeps that segment of its side in registers. All lanes
//! read the same element of the triangle, so one load from shared memory feeds 128 multiplications.

use super::Systems;
use super::triangle_tile::{SIDE, TriangleTile, eliminate, needs_division};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{sync_warp, warp_id};
use crate::tile::{Matrix, Scalar, divide};

pub const THREADS: u32 = 128;

/// Each warp fetches one tile of a segment.
pub const MOST_ROWS: u32 = THREADS;

const ROWS: usize = SIDE as usize;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub systems: Systems<T>,
    /// Whether `x` starts with a sum that is to be added to `b`.
    pub add_x: bool,
}

pub type Memory<T> = [TriangleTile<T>; (MOST_ROWS / SIDE) as usize];

#[doc(alias = "trsm")]
pub fn solve<T: Scalar>(Arguments { systems, add_x }: Arguments<T>) {
    let Systems { l, b, x, unit_diagonal, .. } = systems;
    let (matrix, part) = divide(block_idx_x(), x.first.columns.div_ceil(THREADS));
    let (side, warp) = (part * THREADS + thread_idx_x(), warp_id());
    let (l, b, x) = (l.matrix(matrix), b.matrix(matrix), x.matrix(matrix));
    let diagonal = l.at(thread_idx_x(), thread_idx_x()).load_if(!unit_diagonal & (thread_idx_x() < l.rows));
    if sync_threads_or(needs_division(diagonal)) {
        return divide_through(l, [b, x].map(|all| all.from(0, side)), systems.scale(matrix, side), add_x);
    }
    let tiles = dynamic_shared_mem::<Memory<T>>();
    for segment in 0..x.rows.div_ceil(SIDE) {
        if warp <= segment {
            tiles.at(warp).fetch(l, segment, warp);
        }
        commit_copies();
        let mut rest: [T; ROWS] = b.from(segment * SIDE, side).load_column();
        if systems.shifts.exist() {
            let scale = systems.scale(matrix, compiler_barrier(side));
            rest = rest.map(|element| element * scale);
        }
        if add_x {
            let sum: [T; ROWS] = x.from(segment * SIDE, side).load_column();
            rest = core::array::from_fn(|i| rest[i] + sum[i]);
        }
        wait_copies::<0>();
        if warp == segment {
            sync_warp();
            tiles.at(segment).invert_diagonal(unit_diagonal);
        }
        sync_threads();
        if side < x.columns {
            subtract_solved(&mut rest, tiles, x.from(0, side), segment * SIDE);
            substitute(&mut rest, tiles.at(segment));
            x.from(segment * SIDE, side).store_column(rest);
        }
        sync_threads(); // The next segment overwrites the tiles.
    }
}

/// Subtracts the segment's first `count` columns, times the elements of `solved` that this thread stored earlier.
fn subtract_solved<T: Scalar>(rest: &mut [T; ROWS], tiles: Shared<Memory<T>>, solved: Matrix<T>, count: u32) {
    const RUNS: usize = 2;
    const STEP: u32 = 4 * RUNS as u32;
    let solved = Matrix { rows: count, ..solved };
    let mut next: [T; 4 * RUNS] = solved.load_column();
    for step in 0..count / STEP {
        let (column, factors) = (step * STEP, next);
        next = solved.from(column + STEP, 0).load_column();
        for run in 0..RUNS {
            for row in 0..ROWS {
                let elements = tiles.at(column / SIDE).run(row, (column % SIDE / 4) as usize + run);
                for i in 0..4 {
                    rest[row] = (-elements[i]).fma(factors[4 * run + i], rest[row]);
                }
            }
        }
    }
}

/// Solves for the first column of `b`, times `scale`, where the diagonal has no reciprocals. That is rare, so all stays
/// in global memory.
fn divide_through<T: Scalar>(l: Matrix<T>, [b, x]: [Matrix<T>; 2], scale: T, add_x: bool) {
    core::hint::cold_path();
    for row in rolled(0..if x.columns > 0 { x.rows } else { 0 }) {
        let rest = b.at(row, 0).load().fma(scale, x.at(row, 0).load_if(add_x));
        let subtract = |rest, column| (-l.at(row, column).load()).fma(x.at(column, 0).load(), rest);
        x.at(row, 0).store(rolled(0..row).fold(rest, subtract) / l.at(row, row).load());
    }
}

/// `rest ← tile⁻¹·rest`, where the diagonal of `tile` holds reciprocals.
fn substitute<T: Scalar>(rest: &mut [T; ROWS], tile: Shared<TriangleTile<T>>) {
    for run in 0..ROWS / 4 {
        for row in 0..ROWS {
            if row >= 4 * run {
                eliminate(rest, row, run, tile.run(row, run));
            }
        }
    }
}
