//! Substitution with a triangle that one block holds whole in shared memory, where its rows are packed one after another.
//!
//! Each warp takes a few right-hand sides at a time, with a lane for every 32nd row. The triangle is read from global memory
//! once, for all the sides and for both ways. A launch chooses the number of warps.

use super::Systems;
use super::triangle_tile::needs_division;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, rolled_by, sync_threads};
use crate::hw::warp::{LANES, lane_id, warp_any, warp_id, warp_shuffle_idx};
use crate::tile::{Element, Matrix};
use core::hint::select_unpredictable as choose;

/// The most rows of a triangle. A larger one is sooner done by [`few_sides`](super::few_sides), which overlaps its loads.
pub const ROWS: u32 = 64;

const SEGMENTS: usize = (ROWS / LANES) as usize;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub systems: Systems<T>,
    /// Whether to go on and solve with the adjoint of the triangle.
    pub both_ways: bool,
    pub warps: u32,
}

/// The elements of a triangle of so many rows. The first 32 such numbers all fall on different banks.
pub fn elements(rows: u32) -> u32 {
    rows * (rows + 1) / 2
}

fn element<T>(row: u32, column: u32) -> Shared<T> {
    dynamic_shared_mem::<T>().offset(elements(row) + column)
}

/// One block for each triangle. A warp takes `SIDES` at a time.
#[doc(alias = "trsm")]
pub fn solve<T: Element, const SIDES: usize>(job: Arguments<T>) {
    let (Systems { l, b, x, unit_diagonal, .. }, matrix, warp) = (job.systems, block_idx_x(), warp_id());
    let (l, b, x) = (l.matrix(matrix), b.matrix(matrix), x.matrix(matrix));
    fetch(l, warp, job.warps);
    let load = |first: u32| {
        let mut rest = [[T::ZERO; SIDES]; SEGMENTS];
        for side in 0..SIDES {
            let scale = job.systems.scale(matrix, first + side as u32);
            for segment in 0..SEGMENTS {
                rest[segment][side] = b.load_or_zero(row(segment), first + side as u32).times_real(scale);
            }
        }
        rest
    };
    let mut rest = load(warp * SIDES as u32);
    wait_copies::<0>();
    sync_threads();

    let mut triangle = Triangle { rows: l.rows, pivots: [T::ONE; SEGMENTS], divides: false };
    for segment in 0..SEGMENTS {
        triangle.pivots[segment] = element(row(segment), row(segment)).load_or(row(segment) < l.rows, T::ONE);
        triangle.divides |= !unit_diagonal & warp_any(needs_division(triangle.pivots[segment]));
    }
    for segment in 0..SEGMENTS {
        if unit_diagonal {
            triangle.pivots[segment] = job.systems.given_reciprocal(matrix, row(segment));
        } else if !triangle.divides & (segment as u32 * LANES < l.rows) {
            triangle.pivots[segment] = T::ONE.divided_by(triangle.pivots[segment]);
        }
    }
    for first in rolled_by(warp * SIDES as u32..x.columns, job.warps * SIDES as u32) {
        triangle.substitute::<SIDES, false>(&mut rest);
        if job.both_ways {
            triangle.substitute::<SIDES, true>(&mut rest);
        }
        for segment in 0..SEGMENTS {
            for side in 0..SIDES {
                x.store_inside(row(segment), first + side as u32, rest[segment][side]);
            }
        }
        rest = load(first + job.warps * SIDES as u32);
    }
}

/// This lane's row of a segment.
fn row(segment: usize) -> u32 {
    segment as u32 * LANES + lane_id()
}

/// Starts this warp's share of the copies, with the lanes along whichever axis of `l` is closer in memory.
fn fetch<T: Element>(l: Matrix<T>, warp: u32, warps: u32) {
    let is_by_rows = l.column_stride.abs() <= l.row_stride.abs();
    let lines = if is_by_rows { l } else { l.transposed() };
    for segment in 0..SEGMENTS {
        let (first, place) = (segment as u32 * LANES, row(segment));
        let (start, end) = if is_by_rows { (first, l.rows) } else { (0, l.rows.min(first + LANES)) };
        let mut from = lines.at(start + warp, place);
        for line in rolled_by(start + warp..if first < l.rows { end } else { 0 }, warps) {
            let (row, column) = if is_by_rows { (line, place) } else { (place, line) };
            if (column <= row) & (row < l.rows) {
                copy_async(element(row, column), from, true);
            }
            from = from.offset(i64::from(warps) * lines.row_stride);
        }
    }
    commit_copies();
}

struct Triangle<T> {
    rows: u32,
    /// The reciprocals of the diagonal in this lane's rows, or the diagonal itself if it `divides`.
    pivots: [T; SEGMENTS],
    divides: bool,
}

impl<T: Element> Triangle<T> {
    /// Solves with the triangle, or with its `ADJOINT`.
    fn substitute<const SIDES: usize, const ADJOINT: bool>(&self, rest: &mut [[T; SIDES]; SEGMENTS]) {
        for turn in 0..SEGMENTS {
            let segment = if ADJOINT { SEGMENTS - 1 - turn } else { turn };
            let (top, pivot) = (segment as u32 * LANES, self.pivots[segment]);
            let (count, pivot) =
                (self.rows.saturating_sub(top).min(LANES), if ADJOINT { pivot.conjugate() } else { pivot });
            let solved = |values: [T; SIDES]| match self.divides {
                true => {
                    core::hint::cold_path();
                    values.map(|value| value.divided_by(pivot))
                }
                false => values.map(|value| value * pivot),
            };
            for step in rolled(0..count) {
                let known = top + if ADJOINT { count - 1 - step } else { step };
                let mut entries = [(false, T::ZERO); SEGMENTS];
                for other in 0..SEGMENTS {
                    let is_later =
                        if ADJOINT { row(other) < known } else { (known < row(other)) & (row(other) < self.rows) };
                    let address = if ADJOINT { element(known, row(other)) } else { element(row(other), known) };
                    if other == segment || (other < segment) == ADJOINT {
                        entries[other] = (is_later, address.load_or(is_later, T::ZERO));
                    }
                }
                let unknowns = solved(rest[segment]).map(|value| warp_shuffle_idx(value, known));
                for other in 0..SEGMENTS {
                    let (is_later, entry) = entries[other];
                    let entry = if ADJOINT { -entry.conjugate() } else { -entry };
                    for side in 0..if other == segment || (other < segment) == ADJOINT { SIDES } else { 0 } {
                        // Zero times an unknown that is not finite must not reach those that are solved.
                        let updated = entry.fma(unknowns[side], rest[other][side]);
                        rest[other][side] = choose(is_later | (other != segment), updated, rest[other][side]);
                    }
                }
            }
            if count > 0 {
                rest[segment] = solved(rest[segment]);
            }
        }
    }
}
