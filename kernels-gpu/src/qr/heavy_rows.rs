//! Moves the heavy rows of a least-squares problem to its top, which does not change the solution.
//!
//! A reflector exchanges a heavy row with the pivot row, and leaves rounding errors of the heavy one's size in the light
//! one. A tree does that at each level. With the heavy rows first there are no such errors.
//!
//! A row's *weight* is the most by which the exponent of an element exceeds that which is usual in its column, so the
//! scale of a column does not count. Its *lead* is the first column in which it is heavy. As the pivot of an
//! earlier column, it would spread over the light rows. [`weigh`] finds both, and [`lift`] exchanges rows.

use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled_by, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_ballot, warp_id, warp_max};
use crate::tile::block::{self, Candidate, better};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Element, Matrix, Scalar, divide};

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

/// The least weight of an element that leads a row of this `weight`. In a heavy row it is 2⁴ times the usual or more.
#[inline(always)]
fn leading(weight: u32) -> u32 {
    let heavy = BIAS as u32 + 4;
    if weight >= heavy { heavy.max(weight - 12) } else { weight.saturating_sub(4) }
}

/// A row's weight and its lead.
pub type Profile = [u32; 2];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// A, and then B.
    pub both: Batch<T>,
    /// The columns of A.
    pub unknowns: u32,
    /// A column.
    pub profiles: Batch<Profile>,
}

/// Each warp's profiles, over its own columns.
type Profiles = [[Profile; BAND as usize]; WEIGHING_WARPS as usize];

/// The profile over two sets of columns.
#[inline(always)]
fn joined(one: Profile, other: Profile) -> Profile {
    let weight = one[0].max(other[0]);
    let lead = |[own, lead]: Profile| if own >= leading(weight) { lead } else { u32::MAX };
    [weight, lead(one).min(lead(other))]
}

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
pub fn weigh<T: Element>(Arguments { both, unknowns, profiles }: Arguments<T>) {
    let (matrix, band) = divide(block_idx_x(), both.first.rows.div_ceil(BAND));
    let (a, memory) = (Matrix { columns: unknowns, ..both.matrix(matrix) }, dynamic_shared_mem::<Profiles>());
    let mut own = [0, u32::MAX];
    for left in rolled_by(warp_id() * LANES..unknowns, WEIGHING_WARPS * LANES) {
        let column = a.from(0, left + lane_id());
        let elements: [T; BAND as usize] = column.from(band * BAND, 0).load_column();
        let (usual, mut found) = (usual_exponent(column), [0; 2]);
        for row in 0..BAND {
            let exponent = exponent_of(elements[row as usize]).zip(usual);
            let weight = exponent.map_or(0, |(exponent, usual)| (exponent - usual + BIAS) as u32);
            let most = warp_max(weight);
            let leaders = warp_ballot(weight >= leading(most));
            found = if row == lane_id() { [most, leaders] } else { found };
        }
        own = joined(own, [found[0], left + found[1].trailing_zeros()]);
    }
    memory.at(warp_id()).at(lane_id()).store(own);
    sync_threads();
    let profile = (1..WEIGHING_WARPS).fold(own, |profile, warp| joined(profile, memory.at(warp).at(lane_id()).load()));
    let row = band * BAND + thread_idx_x();
    profiles.matrix(matrix).at(row, 0).store_if((thread_idx_x() < BAND) & (row < a.rows), profile);
}

type Candidates = [Candidate; (LIFTING_THREADS / LANES) as usize];

/// One block for each matrix. No pivot row is then much lighter than a row below it that could take its place.
pub fn lift<T: Element>(Arguments { both, unknowns, profiles }: Arguments<T>) {
    let (both, profiles) = (both.matrix(block_idx_x()), profiles.matrix(block_idx_x()));
    let (memory, thread) = (dynamic_shared_mem::<Candidates>(), thread_idx_x());
    // The weight and the number of the heaviest row from `first` on, of those that lead by the column `latest`.
    let heaviest = |first: u32, latest: u32| {
        let mut best = [0; 2];
        for top in stepping(first + thread, both.rows, 8 * LIFTING_THREADS) {
            let rows = [0, 1, 2, 3, 4, 5, 6, 7].map(|i| (top + i * LIFTING_THREADS).min(both.rows - 1));
            let found = rows.map(|row| profiles.at(row, 0).load());
            for i in 0..8 {
                best = better(best, [if found[i][1] <= latest { found[i][0] } else { 0 }, !rows[i]].map(u64::from));
            }
        }
        let [weight, place] = block::reduce(memory, best, better);
        (weight as u32, !(place as u32))
    };
    let mut pivot = 0;
    while pivot < unknowns {
        // Ordinary data has no pivot row that is much lighter than any other, and leaves here.
        let ((most, _), mut first_light) = (heaviest(pivot, u32::MAX), [0; 2]);
        for row in stepping(pivot + thread, unknowns, LIFTING_THREADS) {
            first_light =
                better(first_light, [u64::from(profiles.at(row, 0).load()[0] + GAP <= most), u64::from(!row)]);
        }
        let [exists, place] = block::reduce(memory, first_light, better);
        if exists == 0 {
            return;
        }
        let light = !(place as u32);
        let (own, (weight, heavy)) = (profiles.at(light, 0).load(), heaviest(light, light));
        if own[0] + GAP <= weight {
            for column in stepping(thread, both.columns, LIFTING_THREADS) {
                let [upper, lower] = [light, heavy].map(|row| both.at(row, column).load());
                both.at(light, column).store(lower);
                both.at(heavy, column).store(upper);
            }
            profiles.at(heavy, 0).store_if(thread == 0, own);
        }
        sync_threads();
        pivot = light + 1;
    }
}

crate::entry::kernels! {
    /// The instances of [`weigh`].
    pub fn weighing -> Arguments<T> {
        f32 {
            qr_weigh_rows_f32: threads WEIGHING_WARPS * LANES, blocks 4, shared Profiles => weigh;
        }
        f64 {
            qr_weigh_rows_f64: threads WEIGHING_WARPS * LANES, blocks 3, shared Profiles => weigh;
        }
        c64 {
            qr_weigh_rows_c64: threads WEIGHING_WARPS * LANES, blocks 3, shared Profiles => weigh;
        }
        c128 {
            qr_weigh_rows_c128: threads WEIGHING_WARPS * LANES, blocks 2, shared Profiles => weigh;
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
