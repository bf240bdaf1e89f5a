//! C = Lᴴ·R, for long columns.
//!
//! A block takes one square tile of C over one part of the rows. Its warps take rounds of those rows in turn, and add
//! their sums through shared memory at the end. Lane `4·g + t` loads the column `g` of each *group* of eight, in the row
//! `t` of each *step* of four. That is its place in either factor, so a tile on the diagonal of RᴴR loads only once.

use super::{Columns, Small, THREADS, WARPS, add_product, outlined};
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled_by, sync_threads, thread_idx_x};
use crate::hw::warp::{lane_id, warp_any, warp_id};
use crate::tile::fragment::lane_place;
use crate::tile::{Element, Outline, divide};
use core::ops::Range;

/// A part has at most so many rows. In double precision, no sum of a block then has more than 32 terms in a row.
pub const MOST_ROWS: usize = 2048;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub left: Columns<T>,
    pub right: Columns<T>,
    /// It has `parts` matrices for each of the factors'.
    pub c: Small<T>,
    pub factor: f64,
    pub parts: u32,
    pub part_rows: u32,
    /// Whether the product is added to C, which is then plain.
    pub adds: bool,
    /// Whether the factors are the same, and only the lower triangle is written.
    pub is_gram: bool,
}

/// Each warp's sums for the tile.
pub type Memory<T, const SIDE: usize> = [[[<T as Element>::Wide; SIDE]; SIDE]; WARPS as usize];

/// One block for each tile of each part. A tile has `SIDE` = 8·`GROUPS` rows, and a round has `STEPS` steps.
#[doc(alias = "herk")]
pub fn multiply<T: Element, const SIDE: usize, const GROUPS: usize, const STEPS: usize>(job: Arguments<T>) {
    let (side, round, shape) = (SIDE as u32, 4 * STEPS as u32, [job.left.count(), job.right.count()]);
    let (rest, across) = divide(block_idx_x(), shape[1].div_ceil(side));
    let (result, down) = divide(rest, shape[0].div_ceil(side));
    if job.is_gram & (across > down) {
        return;
    }
    let ((matrix, part), corner) = (divide(result, job.parts), [down * side, across * side]);
    let ((g, t), warp, is_square) = (lane_place(), warp_id(), job.is_gram & (across == down));
    let start = part * job.part_rows + warp * round;
    let end = job.left.first.first.rows.min((part + 1) * job.part_rows);
    let mut sums = [[[T::Wide::ZERO; 2]; GROUPS]; GROUPS];
    for top in rolled_by(start..end, WARPS * round) {
        let left = load::<T, GROUPS, STEPS>(job.left, matrix, top..end, corner[0]);
        let right = if is_square { left } else { load(job.right, matrix, top..end, corner[1]) };
        let left = within(job.left.outline, left, top..end, corner[0]);
        let right = within(job.right.outline, right, top..end, corner[1]);
        let right = right.map(|steps| steps.map(T::converted::<T::Wide>));
        for i in 0..GROUPS {
            let left = left[i].map(|value| value.conjugate().converted::<T::Wide>());
            let groups = if corner[0] + 8 * (i as u32) < shape[0] { (shape[1] - corner[1]).div_ceil(8) } else { 0 };
            // The barrier keeps the tests of all the groups from being hoisted, which costs more than it saves.
            let groups = compiler_barrier(if is_square { groups.min(i as u32 + 1) } else { groups });
            for j in 0..GROUPS {
                if warp_any((j as u32) < groups) {
                    sums[i][j] = add_round::<T, STEPS>(sums[i][j], left, right[j]);
                }
            }
        }
    }

    let memory = dynamic_shared_mem::<Memory<T, SIDE>>();
    for i in 0..GROUPS * GROUPS {
        let place = memory.at(warp).at(8 * (i / GROUPS) as u32 + g).at(8 * (i % GROUPS) as u32 + 2 * t);
        place.cast().store(sums[i / GROUPS][i % GROUPS]);
    }
    sync_threads();
    let (across, first) = (thread_idx_x() % side, thread_idx_x() / side);
    let last = if first < THREADS / side && corner[1] + across < shape[1] { side.min(shape[0] - corner[0]) } else { 0 };
    for down in rolled_by(first..last, THREADS / side) {
        let (row, column) = (corner[0] + down, corner[1] + across);
        let of_warp = |warp| memory.at(warp).at(down).at(across).load();
        let sum = ((of_warp(0) + of_warp(1)) + (of_warp(2) + of_warp(3))).times_real(job.factor);
        let is_written = !job.is_gram | (column <= row);
        if job.c.is_wide() {
            job.c.wide.matrix(result).at(row, column).store_if(is_written, sum);
        } else {
            let place = job.c.plain.matrix(result).at(row, column);
            place.store_if(is_written, (sum + place.load_if(is_written & job.adds).converted()).converted());
        }
    }
}

/// A lane's elements of the round at the start of `rows`, in the columns from `first` on.
#[inline(always)]
fn load<T: Element, const GROUPS: usize, const STEPS: usize>(
    columns: Columns<T>,
    matrix: u32,
    rows: Range<u32>,
    first: u32,
) -> [[T; STEPS]; GROUPS] {
    // Hoisted out of the loop, the columns' addresses would take as many registers as their elements.
    let lane = compiler_barrier(lane_id());
    columns.load(matrix, [rows.start + lane % 4, first + lane / 4], [4, 8], rows.end)
}

/// What counts of those elements.
#[inline(always)]
fn within<T: Element, const GROUPS: usize, const STEPS: usize>(
    outline: Outline,
    mut values: [[T; STEPS]; GROUPS],
    rows: Range<u32>,
    first: u32,
) -> [[T; STEPS]; GROUPS] {
    if !outline.covers(rows.start..rows.start + 4 * STEPS as u32, first..first + 8 * GROUPS as u32) {
        let lane = compiler_barrier(lane_id());
        for group in 0..GROUPS {
            for step in 0..STEPS {
                let (row, column) = (rows.start + 4 * step as u32 + lane % 4, first + 8 * group as u32 + lane / 4);
                values[group][step] =
                    if row < rows.end { outlined(outline, row, column, values[group][step]) } else { T::ZERO };
            }
        }
    }
    values
}

/// Where f64 has no bits to spare, 16 rows at a time are summed from zero. Equal terms would otherwise all round one way.
#[inline(always)]
fn add_round<T: Element, const STEPS: usize>(
    mut sums: [T::Wide; 2],
    left: [T::Wide; STEPS],
    right: [T::Wide; STEPS],
) -> [T::Wide; 2] {
    let is_double = T::TAG.is_double();
    for first in 0..STEPS / 4 {
        let start = if is_double { [T::Wide::ZERO; 2] } else { sums };
        let part = (4 * first..4 * first + 4).fold(start, |part, step| add_product(left[step], right[step], part));
        sums = if is_double { [sums[0] + part[0], sums[1] + part[1]] } else { part };
    }
    sums
}
