//! QR with column pivoting, A[:, P] = Q·R, by LAPACK's rule: each pivot is the longest column that is left.
//!
//! | method | for |
//! |---|---|
//! | [`on_chip`] | real, up to 64 × 32, in a warp's registers |
//! | [`gram`] | f32 with more pivots than that: it finds only the order, and the unpivoted QR does the rest |
//! | [`steps`] | anything else, in global memory |
//!
//! The rank is the number of pivots that the incremental [`Estimate`](crate::solve::condition::Estimate) admits.
//! Columns are scaled to a largest element near 1, and are compared as if they were not.

pub mod gram;
pub mod instances;
pub mod least_norm;
pub mod on_chip;
pub mod rules;
pub mod steps;
pub mod widening;

use crate::hw::warp::{warp_ballot, warp_max};
use crate::scaling::passes::Shifts;
use crate::solve::condition::Column;
use crate::tile::{Batch, Element, Scalar};
use core::hint::select_unpredictable;

/// Pivoted factors, whole or in the making.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Factors<T> {
    /// The scaled matrix, which becomes R and the reflectors.
    pub h: Batch<T>,
    /// A row for each step.
    pub tau: Batch<T>,
    /// Those of the columns of `h`, with which they are swapped.
    pub shifts: Shifts,
    pub permutation: Batch<i64>,
    pub rank: Batch<i64>,
}

/// What decides a column's claim to be the next pivot.
#[derive(Clone, Copy)]
struct Sums<T: Element> {
    /// Over the finished rows.
    above: Column<T>,
    /// The squares of the other rows.
    left: T::Real,
}

impl<T: Element> Sums<T> {
    #[inline(always)]
    fn are_above(self, floor: T::Real) -> bool {
        self.left > floor * (self.above.squares + self.left)
    }

    /// Orders columns by their unscaled norms, however far out of range those are, with the passed over ones last.
    #[inline(always)]
    fn claim(self, shift: i32, floor: T::Real) -> u64 {
        // An f64 less its last four bits has room for an exponent of 14 bits, and for the flag.
        let squares = (self.left.to_f64().to_bits() >> 4) + (((4096 - 2 * shift) as u64) << 48);
        select_unpredictable(self.left > T::Real::ZERO, squares | u64::from(self.are_above(floor)) << 63, 0)
    }

    /// The floor once this column has failed the rank test.
    #[inline(always)]
    fn raised_floor(self) -> T::Real {
        rules::raised_floor(self.left / (self.above.squares + self.left))
    }
}

/// The lane with the greatest claim, or of several the one at the first position. A position of `u32::MAX` has none.
#[inline(always)]
fn winning_lane(claim: u64, position: u32) -> u32 {
    let mut competes = position != u32::MAX;
    let mut heat = |word: u32| {
        competes &= word == warp_max(if competes { word } else { 0 });
        warp_ballot(competes)
    };
    let mut winners = heat((claim >> 32) as u32);
    if winners & winners.wrapping_sub(1) != 0 {
        heat(claim as u32);
        winners = heat(!position);
    }
    (winners | 1).ilog2()
}
