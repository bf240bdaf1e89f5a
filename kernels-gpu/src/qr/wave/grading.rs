//! Brings a strip into the range of fp16, and finds out whether that range is enough for it.
//!
//! Each column is scaled by a power of two to a norm under 2¹⁴·√2, which changes neither V nor τ. A pair of fp16 halves
//! then holds any number to 22 bits *or* to within 2⁻²⁵, whichever is coarser. Beside the column's norm that floor is
//! nothing. But once heavy rows have been eliminated only the light ones remain, and LAPACK keeps those to their own last
//! bits. So a strip is *graded* if either of these is too near the floor:
//!
//! - the largest entry of a *sample*, which is the 16 that a thread holds of one column in one chunk;
//! - the largest entries of a row, within the 16 columns of a warp.
//!
//! Zeros are exact, and do not count. A graded strip keeps off the tensor cores. So do all later ones, which its V
//! fills with entries as small.
//!
//! The same measures find spikes, beside which the tensor cores would cut off a column's other entries.

use super::layout::{Memory, Place, SLOTS, WARPS, WIDTH};
use super::strip::{Strip, over_rows};
use crate::field;
use crate::hw::copy::fence_async_shared;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, rolled};
use crate::hw::warp::{warp_any, warp_shuffle_xor};
use crate::tile::{Element, Scalar};

/// Rows are judged only in warps that hold this many columns. Fewer entries would often be small by chance.
const FEWEST_COLUMNS: u32 = 4;

/// A sample with more than this share of its column's squares is a *spike*.
const SPIKE_SHARE: f64 = 0.3;

/// What is found of a strip, as bits.
pub const GRADED: u32 = 1;
pub const SPIKED: u32 = 2;

/// What a thread knows of the sizes of its two columns.
pub struct Sizes {
    /// The upper word of an f64: the sum, over the whole column, of the squares of the samples' largest entries.
    squares: [u32; 2],
    /// The bits of the least of this thread's samples that is not zero, less one.
    least: [u32; 2],
    /// The bits of the largest of them.
    most: [u32; 2],
}

impl Sizes {
    /// Measures a strip of so many `rows`, and the peeled rows `top`. It waits for the cluster.
    pub fn of<const BLOCKS: u32>(
        memory: Shared<Memory>,
        place: Place<BLOCKS>,
        strip: &Strip,
        top: [f32; 2],
        rows: u32,
    ) -> Sizes {
        // A last chunk of few rows would often be small by chance.
        let whole_slots = place.slots_from(rows / WIDTH).start;
        let (mut squares, mut least) = (top.map(|entry| f64::from(entry) * f64::from(entry)), [u32::MAX; 2]);
        let mut most = [0; 2];
        for slot in 0..SLOTS {
            // As integers, the bits of a NaN exceed those of every number.
            let mut largest = [0; 2];
            for i in 0..32 {
                largest[i / 2 % 2] = strip.slots[slot][i].abs().to_bits().max(largest[i / 2 % 2]);
            }
            for c in 0..2 {
                let size = f64::from(f32::from_bits(largest[c]));
                (squares[c], most[c]) = (size.fma(size, squares[c]), most[c].max(largest[c]));
                least[c] =
                    least[c].min(if (slot as u32) < whole_slots { largest[c].wrapping_sub(1) } else { u32::MAX });
            }
        }
        fence_async_shared(); // After the barrier below, bulk copies overwrite what has arrived.
        let add = |one, other| upper_word(widened(one) + widened(other));
        Sizes { squares: over_rows(place, field!(memory.sizes), squares.map(upper_word), add), least, most }
    }

    /// The exponent of the power of two for column `c`. A norm is at most four times the root of `squares`, and a
    /// weight of a reflector at most twice the norm, so this keeps every weight below 2¹⁵·√2.
    fn shift(&self, c: usize) -> i32 {
        12 - ((widened(self.squares[c]).exponent() + 1) >> 1)
    }

    /// Scales the columns, and leaves in `memory` what undoes that.
    pub fn scale<const BLOCKS: u32>(&self, memory: Shared<Memory>, place: Place<BLOCKS>, strip: &mut Strip) {
        for c in 0..2 {
            let (scale, is_finite) = (f32::power_of_two(self.shift(c)), widened(self.squares[c]).finite());
            let unscale = if is_finite { f32::power_of_two(-self.shift(c)) } else { f32::NAN };
            field!(memory.unscale).at(place.column(c)).store_if(place.leads_columns(), unscale);
            for slot in 0..SLOTS {
                for i in 0..16 {
                    strip.slots[slot][i / 2 * 4 + 2 * c + i % 2] *= scale;
                }
            }
        }
    }

    /// Whether one of this thread's samples holds much of its column's norm.
    pub fn has_spike(&self) -> bool {
        let sizes = self.most.map(|bits| f64::from(f32::from_bits(bits)));
        let is_spike = |c: usize| sizes[c] * sizes[c] > SPIKE_SHARE * widened(self.squares[c]);
        is_spike(0) | is_spike(1)
    }

    /// Whether one of this thread's samples, once scaled, is smaller than `least` and not zero.
    pub fn has_light_sample(&self, least: f32) -> bool {
        // With no sample to judge, the bits wrap round to zero.
        let sizes = self.least.map(|bits| f32::from_bits(bits.wrapping_add(1)));
        let is_light = |c: usize| (sizes[c] > 0.0) & (sizes[c] * f32::power_of_two(self.shift(c)) < least);
        is_light(0) | is_light(1)
    }
}

/// Whether one of this thread's rows of the scaled strip, which has so many `columns`, is smaller than `least` in the
/// warp's columns, and not zero.
pub fn has_light_row<const BLOCKS: u32>(place: Place<BLOCKS>, strip: &mut Strip, columns: u32, least: f32) -> bool {
    let mut light_rows = 0;
    for slot in rolled(place.slots_from(0)) {
        // To both compilers this seems to change with the slot, or they would hoist all 80 sizes into registers.
        let one = f32::from_bits(1f32.to_bits() | compiler_barrier(slot) >> 31);
        let sizes: [f32; 16] = strip.with_slot(slot, |values| {
            let entry = |row: usize, c: usize| values[row / 2 * 4 + 2 * c + row % 2].abs();
            core::array::from_fn(|row| entry(row, 0).fma(one, entry(row, 1)))
        });
        // A bit for each row that is not zero, and 16 places higher for each that is large enough.
        let mut bits = 0;
        for row in 0..16 {
            bits |= u32::from(sizes[row] > 0.0) << row | u32::from(sizes[row] >= least) << (16 + row);
        }
        for mask in [4, 8, 16] {
            bits |= warp_shuffle_xor(bits, mask);
        }
        light_rows |= bits & !(bits >> 16) & 0xffff;
    }
    (light_rows != 0) & (place.warp % 4 * 16 + FEWEST_COLUMNS <= columns)
}

/// Waits for the cluster, and gives all that any of its threads has found.
pub fn findings_of_cluster<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, findings: u32) -> u32 {
    let of_warp = |bits: u32| [GRADED, SPIKED].map(|bit| if warp_any(bits & bit != 0) { bit } else { 0 }).iter().sum();
    field!(memory.votes).at(place.warp).store_if(place.lane() == 0, of_warp(findings));
    place.synchronize();
    let (mut votes, word) = (0, field!(memory.votes).at(place.lane() % WARPS as u32));
    for round in 0..BLOCKS.div_ceil(4) {
        votes |= place.load_from((4 * round + place.lane() / WARPS as u32) % BLOCKS, word);
    }
    of_warp(votes)
}

/// The sign, the exponent and 20 bits of `value`. An f64 holds the square of any f32.
fn upper_word(value: f64) -> u32 {
    (value.to_bits() >> 32) as u32
}

fn widened(upper_word: u32) -> f64 {
    f64::from_bits(u64::from(upper_word) << 32)
}
