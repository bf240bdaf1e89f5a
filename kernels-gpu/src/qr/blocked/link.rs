//! Lets the root of a panel's tree run in the same launch as its leaves, a few steps behind them.
//!
//! The root's k-th reflector touches only the first k + 1 rows of each leaf's R, and a leaf finishes one such row at
//! each step. So the leaves send their rows through [mailboxes](crate::handoff) as they go.
//!
//! ```text
//! ticket   block    holds in registers                    waits for
//! 0        leaf 0   a piece of the panel ── rows of R ─┐  nobody
//! 1        leaf 1   the next piece ──────── rows of R ─┤  nobody
//! 2        root     half-warp 0: the pivot rows        │  the next four rows of every leaf,
//!                   half-warp i + 1: leaf i's R ◄──────┘  before each four of its steps
//! 3, …     the next matrix
//! ```
//!
//! The root empties each mailbox that it has read, and the last ticket resets the counter. The workspace is therefore
//! zero again after the launch, and serves panel after panel.

use super::piece::{half_warp, place};
use crate::handoff::{Mailbox, Message, Tickets, poll};
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::warp::lane_id;
use crate::tile::Element;
use core::array::from_fn;

/// The mailboxes of one leaf: a line for its columns' 1-norms, and then one for each row of its R.
pub type LeafMailboxes<T> = [[T; 32]; 33];

/// The ticket that stands for this block's index. `workspace` has as many entries as the launch has blocks: the counter
/// of tickets lies in the first, and the leaf with ticket `i` uses the entry `i + 1`.
pub fn take_ticket<T>(workspace: Global<LeafMailboxes<T>>, word: Shared<u32>) -> u32 {
    Tickets(workspace.cast()).renumber_block(word)
}

/// A block's end of the link.
#[derive(Clone, Copy)]
pub struct Link<T> {
    /// A leaf's own mailboxes, or for the root those of its first leaf.
    mailboxes: Global<LeafMailboxes<T>>,
    pub sends: bool,
    /// How many leaves the block receives from.
    pub senders: u32,
}

impl<T: Element> Link<T> {
    /// For the block with this `ticket`. A root has the last ticket of its matrix, and no mailboxes of its own.
    pub fn new(workspace: Global<LeafMailboxes<T>>, ticket: u32, sends: bool, senders: u32) -> Self {
        Link { mailboxes: workspace.offset(1 + ticket - senders), sends, senders }
    }

    /// Sends this lane's element of a line, if `wanted`.
    pub fn send(self, line: u32, wanted: bool, value: T) {
        Mailbox(self.mailboxes.at(line).at(lane_id())).send_if(self.sends & wanted, value);
    }

    /// Waits for the `count` lines from `line` on, at most four, and returns this lane's elements from `first_slot` on.
    pub fn receive<const SLOTS: usize>(self, line: u32, count: u32, first_slot: u32) -> [T; SLOTS] {
        let ((row, column), leaf) = (place(), half_warp().wrapping_sub(1));
        let first = self.mailboxes.offset(leaf).cast::<T>().offset(32 * (line + row) + 4 * first_slot + column);
        let slots = if (leaf < self.senders) & (row < count) { SLOTS as u32 - first_slot } else { 0 };
        let (mailbox, expects) = (|slot: usize| Mailbox(first.offset(4 * slot as u32)), |slot| (slot as u32) < slots);
        let look = || from_fn(|slot| mailbox(slot).look_if(expects(slot)));
        let lacks = |seen: &[Message<T>; SLOTS]| {
            (0..SLOTS).fold(false, |lacks, slot| lacks | (expects(slot) & seen[slot].is_empty()))
        };
        let seen = poll([Message(T::ZERO); SLOTS], lacks, look);
        for slot in 0..SLOTS {
            mailbox(slot).empty_if(expects(slot));
        }
        seen.map(|message| message.0)
    }
}
