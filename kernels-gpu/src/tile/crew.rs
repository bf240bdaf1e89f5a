//! Sums and broadcasts within a *crew*: the lanes of a warp that share one vector. A warp may hold several crews, and
//! all its lanes must make each call together.

use super::Element;
use crate::hw::warp::{LANES, lane_id, warp_shuffle_idx, warp_shuffle_xor};

/// `size` lanes that lie `stride` apart. Both are constant powers of two.
#[derive(Clone, Copy)]
pub struct Crew {
    pub size: u32,
    pub stride: u32,
}

impl Crew {
    pub const WARP: Crew = Crew { size: LANES, stride: 1 };

    /// This lane's place in its crew.
    pub fn member(self) -> u32 {
        lane_id() / self.stride % self.size
    }

    /// The `value` of the member `member % size`.
    pub fn broadcast<T: Element>(self, value: T, member: u32) -> T {
        let others = (self.size - 1) * self.stride;
        if self.size == 1 {
            value
        } else {
            warp_shuffle_idx(value, lane_id() & !others | (member * self.stride) & others)
        }
    }

    /// Combines the members' values in a butterfly. If `combine` commutes, all get the same bits.
    pub fn reduce<V: Copy>(self, mut value: V, combine: impl Fn(V, u32) -> V) -> V {
        for level in 0..self.size.ilog2() {
            value = combine(value, self.stride << level);
        }
        value
    }

    pub fn sum<T: Element>(self, value: T) -> T {
        self.reduce(value, |value, partner| value + warp_shuffle_xor(value, partner))
    }

    pub fn largest(self, value: i32) -> i32 {
        self.reduce(value, |value, partner| value.max(warp_shuffle_xor(value, partner)))
    }
}
