//! Queues in shared memory, through which a block's warps pass work and operands to each other.
//!
//! A ring is a few slots that are used in turn, each with two counting barriers. Writers wait at `emptied`, fill the
//! slot and arrive at `filled`. Readers wait at `filled`, read it and arrive at `emptied`. Each lap of the ring is one
//! phase of both. Neither side can get a whole lap ahead of the other, so the parity of a phase is never ambiguous.

use crate::field;
use crate::hw::barrier::Barrier;
use crate::hw::copy::fence_async_shared;
use crate::hw::shared::Shared;
use crate::hw::warp::{LANES, lane_id, sync_warp};

/// The barriers of one slot.
#[repr(C)]
pub struct Gate {
    filled: Barrier,
    emptied: Barrier,
}

/// One warp's position in a ring of slots. Every warp goes through every slot.
pub struct Ring<T> {
    slots: Shared<T>,
    gates: Shared<Gate>,
    length: u32,
    /// Whether the GPU has Hopper's barriers and bulk copies.
    pub hopper: bool,
    /// How many lanes of a reading warp arrive at `emptied`.
    leaving_lanes: u32,
    index: u32,
    lap: u32,
}

/// A slot that a warp is filling or reading.
pub struct Slot<T> {
    pub contents: Shared<T>,
    gate: Shared<Gate>,
    leaving_lanes: u32,
}

impl<T> Ring<T> {
    pub fn new<const N: usize>(slots: Shared<[T; N]>, gates: Shared<[Gate; N]>, hopper: bool) -> Self {
        Ring {
            slots: slots.cast(),
            gates: gates.cast(),
            length: N as u32,
            hopper,
            leaving_lanes: LANES,
            index: 0,
            lap: 0,
        }
    }

    /// If `wgmma` reads the slots, only one lane of each reading warp arrives at `emptied`, which is quicker. That
    /// would be right after ordinary loads too, but `compute-sanitizer` would report the other lanes' loads as races.
    pub fn read_by_wgmma(self, is: bool) -> Self {
        Ring { leaving_lanes: if is { 1 } else { LANES }, ..self }
    }

    /// One thread calls this, before a barrier of the block.
    pub fn init(&self, filling_threads: u32, reading_warps: u32) {
        for index in 0..self.length {
            let gate = self.gates.offset(index);
            field!(gate.filled).init(filling_threads);
            field!(gate.emptied).init(reading_warps * self.leaving_lanes);
        }
    }

    /// Waits until every reader has left the next slot, but does not take it.
    pub fn await_empty(&self) {
        let gate = self.gates.offset(self.index);
        // This is the parity of the last lap. In the first lap it passes at once, as for a phase before the barrier's
        // first.
        self.wait(field!(gate.emptied), self.lap + 1);
    }

    /// Takes the next slot, once every reader has left it.
    pub fn next_empty(&mut self) -> Slot<T> {
        self.await_empty();
        self.advance()
    }

    /// Takes the next slot, once it is filled.
    pub fn next_filled(&mut self) -> Slot<T> {
        let gate = self.gates.offset(self.index);
        self.wait(field!(gate.filled), self.lap);
        self.advance()
    }

    /// Leaves a slot that was read by ordinary loads. Without the proxy fence, the bulk copy that refills the slot
    /// could overtake loads that are still in flight.
    pub fn leave_after_loads(&self, slot: Slot<T>) {
        if self.hopper {
            fence_async_shared();
        }
        slot.leave();
    }

    fn wait(&self, barrier: Shared<Barrier>, phase: u32) {
        if self.hopper { barrier.wait(phase) } else { barrier.poll(phase) }
    }

    /// The slot that was taken before the latest.
    pub fn last_but_one(&self) -> Slot<T> {
        self.slot((self.index + self.length - 2) % self.length)
    }

    fn slot(&self, index: u32) -> Slot<T> {
        Slot { contents: self.slots.offset(index), gate: self.gates.offset(index), leaving_lanes: self.leaving_lanes }
    }

    fn advance(&mut self) -> Slot<T> {
        let slot = self.slot(self.index);
        (self.index, self.lap) =
            if self.index + 1 == self.length { (0, self.lap + 1) } else { (self.index + 1, self.lap) };
        slot
    }
}

impl<T> Slot<T> {
    /// The barrier at which those who fill the slot arrive.
    pub fn filled(&self) -> Shared<Barrier> {
        let gate = self.gate;
        field!(gate.filled)
    }

    /// Tells that this warp has finished reading.
    pub fn leave(&self) {
        let gate = self.gate;
        sync_warp();
        if lane_id() < self.leaving_lanes {
            field!(gate.emptied).arrive();
        }
    }
}
