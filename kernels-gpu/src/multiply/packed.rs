//! Splits B into fp16 halves, laid out as `wgmma` reads them.
//!
//! The halves hold 22 bits of whatever is within 2⁻¹⁷ of the largest value that they are scaled for. So each chunk of
//! 64 × 128 is written as D·B̃·S, where the powers of two in the diagonal S bring its columns to one size, and then those
//! in D its rows. The product takes D into A, whose rows it scales in the same way. A term therefore keeps its accuracy
//! under any scaling of the rows and columns of either factor, if B is dense.
//!
//! Zeros can hide the sizes of B's rows. So D may start from the sizes of A's columns, which is right if A is dense.

use super::Lines;
use super::warpgroups::TILING;
use crate::field;
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::math::F16;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, warp_id};
use crate::hw::wgmma::{Tile, swizzled};
use crate::scaling::passes::Shifts;
use crate::tile::fetch::Landing;
use crate::tile::fragment::{Line, lane_place, load_four};
use crate::tile::split::split;
use crate::tile::{Crew, Element, Scalar, divide};
use core::mem::offset_of;

pub const THREADS: u32 = 256;
const WARPS: usize = (THREADS / LANES) as usize;

/// The exponent that a line's largest element is given.
pub(super) const TOP: i32 = 14;

/// The largest exponent whose negative is that of a normal number too.
const MOST: i32 = f32::MAX_EXPONENT - 1;

/// The lanes that share a line of a fragment.
const QUAD: Crew = Crew { size: 4, stride: 1 };

/// One step of one column of tiles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PackedChunk {
    /// A lane of the product holds the inner indices `32h + 8t + 4s + (0..4)` of A for its instruction `2h + s`, so a
    /// line's halves are in that order too.
    pub(super) high: Tile<128>,
    pub(super) low: Tile<128>,
    /// The diagonal of D.
    pub(super) inner_scales: [f32; 64],
    /// 2 to the exponent of each column, in fours that each belong to one lane's sums.
    pub(super) column_scales: [f32; 128],
    /// Keeps the next chunk's tiles at a multiple of 1024 bytes.
    padding: [f32; 64],
}

/// The bytes of a chunk that hold anything.
pub(super) const FILLED_BYTES: u32 = offset_of!(PackedChunk, padding) as u32;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub b: Lines<f32>,
    /// Those that would bring A's columns to one size, if they are known.
    pub balance: Shifts,
    /// For each matrix and column of tiles, a chunk for each step.
    pub chunks: Global<PackedChunk>,
}

#[repr(C)]
pub struct Memory {
    /// The first and the second 32 elements of each line.
    lines: [[Line<f32>; 128]; 2],
    /// The largest exponent that each warp has at each inner index.
    exponents: [[i32; 64]; WARPS],
    /// The exponents of A's columns.
    balance: [i32; 64],
    /// What brings each row to the top, after its columns have been.
    lifts: [f32; 64],
}

/// The exponent by which a line is scaled, given the largest in each of its lanes.
#[inline(always)]
pub(super) fn exponent_of_line(largest: i32) -> i32 {
    QUAD.largest(largest).clamp(TOP + 1 - f32::MAX_EXPONENT, f32::MAX_EXPONENT)
}

/// `2^exponent`, for any exponent of a normal number.
#[inline(always)]
pub(super) fn two_to(exponent: i32) -> f32 {
    f32::from_bits(((exponent + f32::MAX_EXPONENT) as u32) << 23)
}

/// One block for each chunk. Each warp takes 16 lines, and each lane one instruction's 16 elements of two of them.
pub fn pack(Arguments { b, balance, chunks }: Arguments) {
    let (rest, step) = divide(block_idx_x(), b.batch.first.columns.div_ceil(TILING.depth));
    let (matrix, across) = divide(rest, b.batch.first.rows.div_ceil(TILING.columns));
    let (top, left) = (across * TILING.columns, step * TILING.depth);
    if b.outline.columns_of(top..top + TILING.columns, left..left + TILING.depth).is_empty() {
        return;
    }
    let (memory, chunk) = (dynamic_shared_mem::<Memory>(), chunks.offset(block_idx_x()));
    for half in 0..2 {
        let landing = Landing { first: field!(memory.lines).at(half).at(0), rows: 128, columns: 32, threads: THREADS };
        landing.fetch_within(b.batch.matrix(matrix), b.outline, top, left + 32 * half);
    }
    commit_copies();
    let of_a = (-balance.of(matrix, left + thread_idx_x() % TILING.depth)).clamp(-MOST, MOST);
    field!(memory.balance).at(thread_idx_x() % TILING.depth).store_if(thread_idx_x() < TILING.depth, of_a);
    wait_copies::<0>();
    sync_threads();

    let ((g, instruction), warp) = (lane_place(), warp_id());
    let line = |r: usize| 16 * warp + g + 8 * r as u32;
    let inner = |t: usize| instruction / 2 * 32 + 8 * t as u32 + instruction % 2 * 4;
    // One right-hand side that is not finite must not spoil the scales of the others.
    let size = |value: f32| if value.finite() { value.magnitude() } else { 0.0 };
    let mut values = [[[0.0; 4]; 4]; 2];
    for r in 0..2 {
        let (mut shifts, mut largest) = ([[0; 4]; 4], i32::MIN);
        for t in 0..4 {
            values[r][t] = load_four(field!(memory.lines).at(instruction / 2).at(line(r)).at(inner(t) % 32));
            shifts[t] = field!(memory.balance).at(inner(t)).cast().load();
            for i in 0..4 {
                let size = size(values[r][t][i]);
                largest = largest.max(if size > 0.0 { size.exponent() + shifts[t][i] } else { i32::MIN });
            }
        }
        let exponent = exponent_of_line(largest);
        for i in 0..16 {
            let shift = shifts[i / 4][i % 4] + TOP - exponent;
            values[r][i / 4][i % 4] = values[r][i / 4][i % 4] * two_to(shift >> 1) * two_to(shift - (shift >> 1));
        }
        let place = 16 * warp + g / 2 * 4 + 2 * r as u32 + g % 2;
        let scales = chunk.cast::<f32>().offset(offset_of!(PackedChunk, column_scales) as u32 / 4);
        scales.offset(place).store_if(instruction == 0, two_to(exponent));
    }
    for i in 0..16 {
        let own = size(values[0][i / 4][i % 4]).larger(size(values[1][i / 4][i % 4]));
        let largest = Crew { size: 8, stride: 4 }.largest(own.exponent());
        field!(memory.exponents).at(warp).at(inner(i / 4) + i as u32 % 4).store_if(g == 0, largest);
    }
    sync_threads();
    if thread_idx_x() < TILING.depth {
        let of_warp = |warp| field!(memory.exponents).at(warp).at(thread_idx_x()).load();
        let lift = (TOP - (0..WARPS as u32).map(of_warp).fold(i32::MIN, i32::max)).clamp(0, MOST - of_a.max(0));
        field!(memory.lifts).at(thread_idx_x()).store(two_to(lift));
        let scales = chunk.cast::<f32>().offset(offset_of!(PackedChunk, inner_scales) as u32 / 4);
        scales.offset(thread_idx_x()).store(two_to(-lift - of_a));
    }
    sync_threads();

    for r in 0..2 {
        for run in 0..2 {
            let (mut high, mut low) = ([0; 4], [0; 4]);
            for t in 0..4 {
                let lifts: [f32; 2] = field!(memory.lifts).at(inner(t) + 2 * run as u32).cast().load();
                let pair = split::<F16>(values[r][t][2 * run] * lifts[0], values[r][t][2 * run + 1] * lifts[1]);
                (high[t], low[t]) = (pair.high, pair.low);
            }
            let place = chunk.cast::<[u32; 4]>().offset(swizzled(line(r), 16 * instruction + 8 * run as u32) / 16);
            place.store(high);
            place.offset(offset_of!(PackedChunk, low) as u32 / 16).store(low);
        }
    }
}
