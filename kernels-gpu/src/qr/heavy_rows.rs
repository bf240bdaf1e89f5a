//! Moves the heavy rows of a least-squares problem to its top, which does not change the solution.
//!
//! A reflector exchanges a heavy row with the pivot row, and leaves rounding errors of the heavy one's size in the light
//! one. A tree does that at each level. With the heavy rows first there are no such errors.
//!
//! A row's *weight* is the most by which the exponent of an element exceeds that which is usual in its column, so the
//! scale of a column does not count. A heavy row becomes the pivot only of a column in which it far exceeds the light rows.
//! As the pivot of any other, it would spread over them. [`weigh`] finds the weights, and [`lift`] exchanges rows.

use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled_by, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_id, warp_max};
use crate::tile::block::{self, Candidate, better};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Element, Matrix, Scalar, divide};
use core::ops::Range;

/// The rows that a block weighs.
pub const BAND: u32 = LANES;
const WEIGHING_WARPS: u32 = 4;
const LIFTING_THREADS: u32 = 256;

/// The rows whose median exponent counts as usual.
const SAMPLES: usize = 16;

/// Added to every weight, which is then positive. A row of zeros has the weight 0.
const BIAS: i32 = 1 << 12;

/// A row gives way to one that is 2⁵ times as heavy. The errors that less leaves are like those of all the other rows.
const GAP: u32 = 5;

/// In the pivot's column, it must also be 2³ times the largest of the light rows that are sampled.
const MARGIN: u64 = 3;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// A, and then B.
    pub both: Batch<T>,
    /// The columns of A.
    pub unknowns: u32,
    /// A column.
    pub weights: Batch<u32>,
}

/// Each warp's weights, over its own columns.
type Weights = [[u32; BAND as usize]; WEIGHING_WARPS as usize];

/// The exponent of an element, unless that is zero or subnormal.
#[inline(always)]
fn exponent_of<T: Element>(value: T) -> Option<i32> {
    Some(value.magnitude().exponent()).filter(|&exponent| exponent > -T::Real::MAX_EXPONENT)
}

/// That of the first column, unless all its samples are zero. The golden ratio spreads them, so no period can match them.
#[inline(always)]
fn usual_exponent<T: Element>(column: Matrix<T>) -> Option<i32> {
    let (mut samples, mut count, mut median) = ([0; SAMPLES], 0, i32::MIN);
    for i in 0..SAMPLES {
        let share = u64::from((i as u32 + 1).wrapping_mul(0x9e37_79b9));
        let exponent = exponent_of(column.load_or_zero(((share * u64::from(column.rows)) >> 32) as u32, 0));
        (samples[i], count) = (exponent.unwrap_or(i32::MIN), count + u32::from(exponent.is_some()));
    }
    for i in 0..SAMPLES {
        let as_large = (0..SAMPLES).fold(0, |as_large, other| as_large + u32::from(samples[other] >= samples[i]));
        median = if 2 * as_large > count { median.max(samples[i]) } else { median };
    }
    (count > 0).then_some(median)
}

/// One block for each band of each matrix, with a lane for each column.
pub fn weigh<T: Element>(Arguments { both, unknowns, weights }: Arguments<T>) {
    let (matrix, band) = divide(block_idx_x(), both.first.rows.div_ceil(BAND));
    let (a, memory) = (Matrix { columns: unknowns, ..both.matrix(matrix) }, dynamic_shared_mem::<Weights>());
    let mut own = 0;
    for left in rolled_by(warp_id() * LANES..unknowns, WEIGHING_WARPS * LANES) {
        let column = a.from(0, left + lane_id());
        let (elements, usual): ([T; BAND as usize], _) =
            (column.from(band * BAND, 0).load_column(), usual_exponent(column));
        for row in 0..BAND {
            let exponent = exponent_of(elements[row as usize]).zip(usual);
            let most = warp_max(exponent.map_or(0, |(exponent, usual)| (exponent - usual + BIAS) as u32));
            own = if row == lane_id() { own.max(most) } else { own };
        }
    }
    memory.at(warp_id()).at(lane_id()).store(own);
    sync_threads();
    let weight = (1..WEIGHING_WARPS).fold(own, |weight, warp| weight.max(memory.at(warp).at(lane_id()).load()));
    let row = band * BAND + thread_idx_x();
    weights.matrix(matrix).at(row, 0).store_if((thread_idx_x() < BAND) & (row < a.rows), weight);
}

type Candidates = [Candidate; (LIFTING_THREADS / LANES) as usize];

/// One block for each matrix. No pivot row is then much lighter than a row below it that could take its place.
pub fn lift<T: Element>(Arguments { both, unknowns, weights }: Arguments<T>) {
    let (both, weights) = (both.matrix(block_idx_x()), weights.matrix(block_idx_x()));
    let (memory, thread) = (dynamic_shared_mem::<Candidates>(), thread_idx_x());
    let weight = |row: u32| weights.at(row, 0).load();
    let size = |row: u32, column: u32, is_wanted: bool| {
        exponent_of(both.at(row, column).load_if(is_wanted)).map_or(0, |exponent| (exponent + BIAS) as u32)
    };
    let mut pivot = 0;
    while pivot < unknowns {
        // Ordinary data has no pivot row that is much lighter than any other, and leaves here.
        let (most, _) = best_row(memory, pivot..both.rows, weight);
        let (exists, light) = best_row(memory, pivot..unknowns, |row| u32::from(weight(row) + GAP <= most));
        if exists == 0 {
            return;
        }
        let (own, below) = (weight(light), both.rows - light);
        // Half of the samples are the next pivots, and half are spread over the other rows.
        let (half, place) = (LIFTING_THREADS / 2, thread / 2);
        let sample = light + (place * if thread % 2 == 0 { 1 } else { below.div_ceil(half) }).min(below - 1);
        let level = block::reduce(memory, [size(sample, light, weight(sample) < own + GAP).into(), 0], better)[0];
        let (largest, heavy) = best_row(memory, light..both.rows, |row| size(row, light, weight(row) >= own + GAP));
        if u64::from(largest) >= level + MARGIN {
            for column in stepping(thread, both.columns, LIFTING_THREADS) {
                let [upper, lower] = [light, heavy].map(|row| both.at(row, column).load());
                both.at(light, column).store(lower);
                both.at(heavy, column).store(upper);
            }
            weights.at(heavy, 0).store_if(thread == 0, own);
        }
        sync_threads();
        pivot = light + 1;
    }
}

/// The highest `score` of any of `rows`, and the first row that has it. The whole block makes this call together.
#[inline(always)]
fn best_row(memory: Shared<Candidates>, rows: Range<u32>, score: impl Fn(u32) -> u32) -> (u32, u32) {
    let mut best = [0; 2];
    for top in stepping(rows.start + thread_idx_x(), rows.end, 8 * LIFTING_THREADS) {
        let taken = [0, 1, 2, 3, 4, 5, 6, 7].map(|i| (top + i * LIFTING_THREADS).min(rows.end - 1));
        let scores = taken.map(&score);
        for i in 0..8 {
            best = better(best, [scores[i], !taken[i]].map(u64::from));
        }
    }
    let [most, place] = block::reduce(memory, best, better);
    (most as u32, !(place as u32))
}

crate::entry::kernels! {
    /// The instances of [`weigh`].
    pub fn weighing -> Arguments<T> {
        f32 {
            qr_weigh_rows_f32: threads WEIGHING_WARPS * LANES, blocks 4, shared Weights => weigh;
        }
        f64 {
            qr_weigh_rows_f64: threads WEIGHING_WARPS * LANES, blocks 3, shared Weights => weigh;
        }
        c64 {
            qr_weigh_rows_c64: threads WEIGHING_WARPS * LANES, blocks 3, shared Weights => weigh;
        }
        c128 {
            qr_weigh_rows_c128: threads WEIGHING_WARPS * LANES, blocks 2, shared Weights => weigh;
        }
    }

    /// The instances of [`lift`].
    pub fn lifting -> Arguments<T> {
        f32 {
            qr_lift_rows_f32: threads LIFTING_THREADS, blocks 4, shared Candidates => lift;
        }
        f64 {
            qr_lift_rows_f64: threads LIFTING_THREADS, blocks 4, shared Candidates => lift;
        }
        c64 {
            qr_lift_rows_c64: threads LIFTING_THREADS, blocks 4, shared Candidates => lift;
        }
        c128 {
            qr_lift_rows_c128: threads LIFTING_THREADS, blocks 4, shared Candidates => lift;
        }
    }
}
