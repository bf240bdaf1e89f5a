//! The published block reflectors of one matrix, and their way into shared memory by bulk copies.

use super::layout::{Memory, Place, SLOTS, SplitTile, tiles_before};
use crate::field;
use crate::hw::barrier::Barrier;
use crate::hw::copy::{bulk_copy, fence_async_global};
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::warp::{lane_id, sync_warp, warp_shuffle_idx};

const RING: u32 = SLOTS as u32;

/// One matrix's part of the workspace.
#[derive(Clone, Copy)]
pub struct Reflectors {
    pub tiles: Global<SplitTile>,
    /// Counts the blocks that have published their part of a panel.
    pub published: Global<u32>,
}

impl Reflectors {
    pub fn t<const BLOCKS: u32>(self, place: Place<BLOCKS>, panel: u32) -> Global<SplitTile> {
        self.tiles.offset(tiles_before(panel, place.chunks))
    }

    pub fn v<const BLOCKS: u32>(self, place: Place<BLOCKS>, panel: u32, chunk: u32) -> Global<SplitTile> {
        self.tiles.offset(tiles_before(panel, place.chunks) + 1 + chunk - panel)
    }
}

/// The panels that a strip goes through: forwards to apply Qᵀ, and backwards to apply Q.
#[derive(Clone, Copy)]
pub struct Order {
    pub panels: u32,
    pub backwards: bool,
}

impl Order {
    pub fn panel(self, step: u32) -> u32 {
        if self.backwards { self.panels.saturating_sub(step + 1) } else { step }
    }
}

/// A warpgroup's chunks of V, numbered in the order of their use. Its first warp keeps the ring as full as it can.
pub struct Stream<const SPLIT: bool, const BLOCKS: u32> {
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    reflectors: Reflectors,
    pub order: Order,
    /// The steps whose panels are known to be published.
    ready: u32,
    /// The step and slot of the next chunk to ask for, and its number.
    step: u32,
    slot: u32,
    requested: u32,
    /// The chunks that have been used for the last time.
    pub released: u32,
}

impl<const SPLIT: bool, const BLOCKS: u32> Stream<SPLIT, BLOCKS> {
    pub fn open(memory: Shared<Memory>, place: Place<BLOCKS>, reflectors: Reflectors, order: Order) -> Self {
        let slot = place.slots_from(order.panel(0)).start;
        let mut stream =
            Stream { memory, place, reflectors, order, ready: 0, step: 0, slot, requested: 0, released: 0 };
        if stream.is_producer() && order.panels > 0 {
            stream.catch_up(0);
        }
        stream
    }

    /// Asks for the first chunks. The ring must be free.
    pub fn start(&mut self) {
        if self.is_producer() {
            self.refill();
        }
    }

    /// Waits until the panel of `step` is published, and asks for its T. The last step's T must be out of use.
    pub fn begin(&mut self, step: u32) {
        let (memory, panel) = (self.memory, self.order.panel(step));
        if self.is_producer() && self.ready <= step {
            self.catch_up(panel + 1);
            self.refill();
        }
        if self.place.warp == 0 {
            Self::fetch(field!(memory.updating.t), self.reflectors.t(self.place, panel), field!(memory.barriers.t));
        }
    }

    pub fn tile(&self, number: u32) -> Shared<SplitTile> {
        let memory = self.memory;
        field!(memory.updating.v).at(number % RING).at(self.place.warpgroup())
    }

    pub fn wait(&self, number: u32) {
        self.barrier(number).wait(number / RING);
    }

    /// Gives the oldest chunk's place to a later one, once the whole warpgroup has done with it.
    pub fn release(&mut self) {
        let (memory, number) = (self.memory, self.released);
        let emptied = field!(memory.barriers.v_emptied).at(self.place.warpgroup()).at(number % RING);
        if lane_id() == 0 {
            emptied.arrive();
        }
        self.released += 1;
        if self.is_producer() {
            emptied.wait(number / RING);
            self.refill();
        }
    }

    fn is_producer(&self) -> bool {
        self.place.warp.is_multiple_of(4)
    }

    fn barrier(&self, number: u32) -> Shared<Barrier> {
        let memory = self.memory;
        field!(memory.barriers.v).at(self.place.warpgroup()).at(number % RING)
    }

    /// Waits for at least `panels` panels, and notes how many are published by then.
    fn catch_up(&mut self, panels: u32) {
        let mut published = 0;
        if lane_id() == 0 {
            published = self.reflectors.published.wait_for(panels * BLOCKS);
            fence_async_global();
        }
        sync_warp();
        let published = (warp_shuffle_idx(published, 0) / BLOCKS).min(self.order.panels);
        self.ready = if self.order.backwards && published < self.order.panels { 0 } else { published };
    }

    fn refill(&mut self) {
        let end = self.place.slots_from(0).end;
        while self.step < self.ready && self.requested < self.released + RING {
            if self.slot < end {
                let (panel, chunk) = (self.order.panel(self.step), self.place.chunk(self.place.local(self.slot)));
                let source = self.reflectors.v(self.place, panel, chunk);
                Self::fetch(self.tile(self.requested), source, self.barrier(self.requested));
                self.requested += 1;
            }
            self.slot += 1;
            if self.slot >= end {
                self.step += 1;
                self.slot = self.place.slots_from(self.order.panel(self.step)).start;
            }
        }
    }

    fn fetch(to: Shared<SplitTile>, from: Global<SplitTile>, barrier: Shared<Barrier>) {
        let bytes = size_of::<SplitTile>() as u32 / if SPLIT { 1 } else { 2 };
        if lane_id() == 0 {
            barrier.arrive_expecting(bytes);
            bulk_copy(to, from, bytes, barrier);
        }
    }
}
