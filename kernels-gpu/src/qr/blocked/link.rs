//! Lets the root of a tree run in the same launch as its leaves, a few steps behind them.
//!
//! The root's k-th reflector touches only the first k + 1 rows of each leaf's R, and a leaf finishes one such row at
//! each step. Rows pass through a mailbox in global memory, in which a word of zero bits is empty. No fence is needed,
//! since each number is its own flag. The root empties what it takes, so one mailbox serves panel after panel.

use super::piece::{half_warp, place};
use crate::hw::global::Global;
use crate::hw::thread::back_off;
use crate::hw::warp::{lane_id, warp_ballot};
use crate::tile::Scalar;

/// One leaf's part of the mailbox: its columns' 1-norms, and then the rows of its R.
pub type Letters<T> = [[T; 32]; 33];

/// A block's end of the link.
#[derive(Clone, Copy)]
pub struct Link<T> {
    /// A leaf's own letters, or for the root those of the first leaf.
    pub letters: Global<Letters<T>>,
    pub sends: bool,
    /// How many leaves the block receives from. Leaf `i` goes to the half-warp `i + 1`.
    pub senders: u32,
}

impl<T: Scalar> Link<T> {
    /// Sends this lane's element of a line, if `wanted`.
    pub fn send(self, line: u32, wanted: bool, value: T) {
        let letter = if value == T::ZERO { -T::ZERO } else { value };
        self.letters.at(line).at(lane_id()).post_if(self.sends & wanted, letter);
    }

    /// Waits for the `count` lines from `line` on, at most four, and returns this lane's elements from `first_slot` on.
    pub fn receive<const SLOTS: usize>(self, line: u32, count: u32, first_slot: u32) -> [T; SLOTS] {
        let ((row, column), leaf) = (place(), half_warp().wrapping_sub(1));
        let first = self.letters.offset(leaf).cast::<T>().offset(32 * (line + row) + 4 * first_slot + column);
        let slots = if (leaf < self.senders) & (row < count) { SLOTS as u32 - first_slot } else { 0 };
        let (mut values, mut attempts) = ([T::ZERO; SLOTS], 0);
        loop {
            let mut missing = false;
            for slot in 0..SLOTS {
                values[slot] = first.offset(4 * slot as u32).peek_if((slot as u32) < slots);
            }
            for slot in 0..SLOTS {
                missing |= ((slot as u32) < slots) & (values[slot].to_f64().to_bits() == 0);
            }
            if warp_ballot(missing) == 0 {
                break;
            }
            attempts += 1;
            back_off(attempts);
        }
        for slot in 0..SLOTS {
            first.offset(4 * slot as u32).store_if((slot as u32) < slots, T::ZERO);
        }
        values
    }
}
