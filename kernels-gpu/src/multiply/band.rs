//! A warp's 16 rows of A for one step of the [`warpgroups`](super::warpgroups), on their way through shared memory.
//!
//! Copies of single elements would hold up the whole product. So where A's columns are contiguous, the band is *turned*:
//! it keeps them so, and the lanes gather their elements as they read it.

use crate::hw::copy::copy_async;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, rolled};
use crate::hw::warp::{LANES, lane_id, warp_any};
use crate::tile::fetch::Landing;
use crate::tile::fragment::{Line, lane_place, load_four};
use crate::tile::{Matrix, Outline};
use core::array::from_fn;

/// The first and the second 32 elements of each row.
pub type Band = [[Line<f32>; 16]; 2];

/// Eight columns of a turned band. The padding puts the lanes that share a row on different banks.
#[repr(C)]
struct Columns([[f32; 16]; 8], [f32; 8]);

/// Starts to copy the band at `(top, left)` of a matrix with this `outline`, and tells whether it is turned.
#[inline(always)]
pub fn fetch(band: Shared<Band>, a: Matrix<f32>, outline: Outline, top: u32, left: u32) -> bool {
    const { assert!(8 * size_of::<Columns>() <= size_of::<Band>()) };
    let columns = a.from(top, left).transposed();
    let has_vectors = columns.has_aligned_rows(16) & columns.columns.min(16).is_multiple_of(4);
    if warp_any(has_vectors & outline.covers(top..top + 16, left..left + 64)) {
        let lane = compiler_barrier(lane_id());
        let mine = Matrix { column_stride: 1, ..columns }.from(lane / 4, lane % 4 * 4);
        let (mut from, count) = (mine.origin, if mine.columns > 0 { mine.rows } else { 0 });
        for group in 0..8 {
            let to = band.cast::<Columns>().offset(group).cast::<[u32; 4]>().offset(lane);
            copy_async(to, from.cast(), 8 * group < count);
            from = from.offset(8 * mine.row_stride);
        }
        return true;
    }
    for half in rolled(0..2) {
        let landing = Landing { first: band.at(half).at(0), rows: 16, columns: 32, threads: LANES };
        landing.fetch_within(a, outline, top, left + 32 * half);
    }
    false
}

/// The first of this lane's four inner indices in an instruction.
#[inline(always)]
pub fn first_of(instruction: usize) -> u32 {
    (instruction / 2 * 32 + instruction % 2 * 4) as u32 + 8 * lane_place().1
}

/// This lane's elements of its two rows, for each of the four instructions.
#[inline(always)]
pub fn load(band: Shared<Band>, is_turned: bool) -> [[[f32; 4]; 4]; 2] {
    let ((g, t), mut values) = (lane_place(), [[[0.0; 4]; 4]; 2]);
    if warp_any(is_turned) {
        let first = band.cast::<Columns>().offset(t).cast::<f32>().offset(g);
        for i in 0..8 {
            let (r, half, run) = (i as u32 / 4, i as u32 / 2 % 2, i as u32 % 2);
            let start = first.offset_bytes(4 * half * size_of::<Columns>() as u32).offset(8 * r + 64 * run);
            values[i / 4][i % 4] = from_fn(|k| start.offset(16 * k as u32).load());
        }
    } else {
        let first = band.at(0).at(g).at(8 * t);
        for i in 0..8 {
            let (r, half, run) = (i as u32 / 4, i as u32 / 2 % 2, i as u32 % 2);
            let line = first.offset_bytes((16 * half + 8 * r) * size_of::<Line<f32>>() as u32);
            values[i / 4][i % 4] = load_four(line.offset(4 * run));
        }
    }
    values
}
