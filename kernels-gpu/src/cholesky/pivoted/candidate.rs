//! The choice of a pivot: the largest diagonal element that is left, and among equals the first, as in LAPACK.

use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_max};
use crate::tile::Scalar;

/// A row that may be the next pivot. Its words are the halves of its diagonal element as an f64, the complement of its
/// position, and the row itself, so the best candidate is the largest in the order of a dictionary.
#[derive(Clone, Copy)]
pub struct Candidate(pub [u32; 4]);

/// The best candidate of each warp.
pub type Finalists<const WARPS: usize> = [[u32; 4]; WARPS];

impl Candidate {
    /// Its diagonal element is zero, which no pivot may be.
    pub const NONE: Candidate = Candidate([0; 4]);

    /// The better of this and the given row, which does not count unless its `diagonal` element is positive.
    pub fn or<T: Scalar>(self, diagonal: T, position: u32, row: u32) -> Candidate {
        let (bits, best) = (diagonal.to_f64().to_bits(), self.bits());
        let is_better = (diagonal > T::ZERO) & ((bits > best) | ((bits == best) & (position < self.position())));
        if is_better { Candidate([(bits >> 32) as u32, bits as u32, !position, row]) } else { self }
    }

    fn bits(self) -> u64 {
        (u64::from(self.0[0]) << 32) | u64::from(self.0[1])
    }

    pub fn diagonal<T: Scalar>(self) -> T {
        T::from_f64(f64::from_bits(self.bits()))
    }

    pub fn position(self) -> u32 {
        !self.0[2]
    }

    pub fn row(self) -> u32 {
        self.0[3]
    }

    fn best_of_warp(self) -> Candidate {
        let (mut best, mut is_level) = ([0; 4], true);
        for word in 0..4 {
            best[word] = warp_max(if is_level { self.0[word] } else { 0 });
            is_level &= best[word] == self.0[word];
        }
        Candidate(best)
    }

    /// The best of the block, in every thread. This is a barrier. Another must follow before `finalists` is used again.
    pub fn best_of_block<const WARPS: usize>(self, finalists: Shared<Finalists<WARPS>>) -> Candidate {
        let best = self.best_of_warp();
        finalists.at(thread_idx_x() / LANES).store_if((WARPS > 1) & (lane_id() == 0), best.0);
        sync_threads();
        if WARPS == 1 { best } else { Candidate(finalists.at(lane_id() % WARPS as u32).load()).best_of_warp() }
    }
}
