//! What decides a column's place in the order of pivots.

use crate::hw::shared::Shared;
use crate::hw::warp::lane_id;
use crate::qr::pivoted::{Sums, winning_lane};
use crate::solve::condition::{Column, Turn};
use crate::tile::{Element, Scalar};

/// A column's standing in the choice of pivots.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// Its diagonal element of what is left of G.
    pub left: f64,
    /// `u32::MAX` for no column at all.
    pub position: u32,
    /// Its column of A. In an offer, its column of the launch's G.
    pub origin: u32,
    pub above: Column<f32>,
    pub shift: i32,
}

/// A column's standing, in memory.
pub type Record = [[u32; 4]; 2];

impl Standing {
    pub const NONE: Standing = Standing { left: 0.0, position: u32::MAX, origin: 0, above: Column::EMPTY, shift: 0 };

    #[inline(always)]
    pub fn of([[low, high, position, origin], [squares, small, large, shift]]: Record) -> Self {
        let [squares, small, large] = [squares, small, large].map(f32::from_bits);
        let left = f64::from_bits(u64::from(high) << 32 | u64::from(low));
        Standing { left, position, origin, above: Column { squares, small, large }, shift: shift as i32 }
    }

    #[inline(always)]
    pub fn record(self) -> Record {
        let (bits, Column { squares, small, large }) = (self.left.to_bits(), self.above);
        let sums = [squares.to_bits(), small.to_bits(), large.to_bits(), self.shift as u32];
        [[bits as u32, (bits >> 32) as u32, self.position, self.origin], sums]
    }

    #[inline(always)]
    pub fn load(from: Shared<Record>) -> Self {
        Self::of([from.at(0).load(), from.at(1).load()])
    }

    #[inline(always)]
    pub fn store(self, to: Shared<Record>) {
        (0..2).for_each(|half| to.at(half).store(self.record()[half as usize]))
    }

    #[inline(always)]
    pub fn sums(self) -> Sums<f32> {
        Sums { above: self.above, left: (self.left as f32).larger(0.0) }
    }

    /// Its bid for a position from `least` on.
    #[inline(always)]
    pub fn bid(self, least: u32, floor: f32) -> Bid {
        let bid = Bid { claim: self.sums().claim(self.shift, floor), position: self.position };
        if (self.position >= least) & (self.position != u32::MAX) { bid } else { Bid::NONE }
    }

    /// Takes in its `element` of the row `k` of R, whose pivot came from the position `hole`.
    #[inline(always)]
    pub fn take_step(&mut self, element: f64, turn: Turn<f32>, k: u32, hole: u32) {
        self.left = (-element).fma(element, self.left);
        self.above.absorb(element as f32, turn);
        let displaced = if self.position == k { hole } else { self.position };
        self.position = if self.position == hole { k } else { displaced };
    }
}

/// What columns are compared by. No step makes a column's bid better.
#[derive(Clone, Copy)]
pub(super) struct Bid {
    claim: u64,
    position: u32,
}

impl Bid {
    pub const NONE: Bid = Bid { claim: 0, position: u32::MAX };

    #[inline(always)]
    pub fn of([low, high, position, _]: [u32; 4]) -> Self {
        Bid { claim: u64::from(high) << 32 | u64::from(low), position }
    }

    #[inline(always)]
    pub fn words(self) -> [u32; 4] {
        [self.claim as u32, (self.claim >> 32) as u32, self.position, 0]
    }

    #[inline(always)]
    pub fn beats(self, other: Bid) -> bool {
        (self.claim > other.claim) | ((self.claim == other.claim) & (self.position < other.position))
    }

    /// The bid of a column whose squares are less by at most one part in 32.
    #[inline(always)]
    pub fn lowered(self) -> Bid {
        Bid { claim: self.claim.saturating_sub(1 << (48 - 5)), ..self }
    }

    #[inline(always)]
    pub fn or_better(self, other: Bid) -> Bid {
        if other.beats(self) { other } else { self }
    }

    /// The lane whose bid is the best, or any if none has one. The whole warp makes this call together.
    #[inline(always)]
    pub fn winning_lane(self) -> u32 {
        winning_lane(self.claim, self.position)
    }

    #[inline(always)]
    pub fn wins(self) -> bool {
        lane_id() == self.winning_lane()
    }
}
