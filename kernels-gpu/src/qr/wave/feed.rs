//! Brings the published V and T into shared memory by bulk copies, a step ahead of the products that read them.
//!
//! Each warpgroup has a place for one tile of V beside each of its slots, with two barriers. Its first warp is the
//! producer, and takes part in the products too.
//!
//! ```text
//! producer                                  all four warps, for each slot
//!   waits until the panel is published
//!   bulk copy ──────────── v[slot] ───────►   W += Cᵀ·V
//!                                             (sum W over the cluster, and multiply it by T)
//!                                             Cᵀ −= W·Vᵀ
//!   next panel's copy ◄─── v_emptied[slot] ── release
//! ```

use super::layout::{Memory, Place, SLOTS, SplitTile, own_tile};
use super::published::{Order, Published};
use crate::field;
use crate::hw::barrier::Barrier;
use crate::hw::copy::{bulk_copy, bulk_prefetch};
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::warp::{elect_one, lane_id, sync_warp, warp_any, warp_shuffle_idx};
use core::ops::Range;

/// A warpgroup's state of those copies.
///
/// Conditions go through votes, which tell ptxas that they are uniform.
pub struct PanelFeed<const SPLIT: bool, const BLOCKS: u32> {
    memory: Shared<Memory>,
    pub place: Place<BLOCKS>,
    published: Published,
    pub order: Order,
    /// The steps whose panels are known to be published. Only the first warp knows of any.
    ready: u32,
    /// A bit for each slot that has been released an odd number of times.
    phases: u32,
    /// The first slot to fill for the coming step, or `SLOTS`, and where the chunk of slot 0 would come from.
    wanted: u32,
    source: Global<SplitTile>,
}

impl<const SPLIT: bool, const BLOCKS: u32> PanelFeed<SPLIT, BLOCKS> {
    pub fn open(memory: Shared<Memory>, place: Place<BLOCKS>, published: Published, order: Order) -> Self {
        let (wanted, source) = (SLOTS as u32, published.tiles);
        let mut feed = PanelFeed { memory, place, published, order, ready: 0, phases: 0, wanted, source };
        if feed.is_producer() && order.panels > 0 {
            feed.catch_up(0);
            feed.prefetch(0);
        }
        feed
    }

    /// Asks for the first chunks. Their places must be free.
    pub fn start(&mut self) {
        self.aim_at(0);
        self.fill(self.slots(0).end);
    }

    /// Waits until the panel of `step` is published, and asks for its T. The last step's T must be out of use.
    ///
    /// The step's addresses follow from `memory`.
    pub fn begin(&mut self, memory: Shared<Memory>, step: u32) {
        self.memory = memory;
        let panel = self.order.panel(step);
        if self.is_producer() && warp_any(self.ready <= step) {
            self.catch_up(panel + 1);
            self.aim_at(step);
            self.fill(self.slots(step).end);
        }
        if self.place.warp == 0 {
            Self::fetch(field!(memory.updating.t), self.published.t(self.place, panel), field!(memory.barriers.t));
        }
        self.prefetch(step + 1);
        self.aim_at(step + 1);
        self.fill(self.slots(step).start); // Going backwards, a step may have a slot more than the one before.
    }

    /// The slots that `step` works on.
    pub fn slots(&self, step: u32) -> Range<u32> {
        self.place.slots_from(self.order.panel(step))
    }

    pub fn tile(&self, slot: u32) -> Shared<SplitTile> {
        own_tile(self.memory, self.place.local(slot))
    }

    pub fn wait(&self, slot: u32) {
        self.barrier(slot).wait(self.phases >> slot);
    }

    /// Gives the place of a chunk to the next step's, once the whole warpgroup has done with it.
    pub fn release(&mut self, slot: u32) {
        let memory = self.memory;
        let emptied = field!(memory.barriers.v_emptied).at(self.place.warpgroup()).at(slot);
        if lane_id() == 0 {
            emptied.arrive();
        }
        if self.is_producer() {
            emptied.wait(self.phases >> slot);
        }
        self.phases ^= 1 << slot;
        if warp_any(slot >= self.wanted) {
            self.request(slot);
        }
    }

    /// Asks for the wanted chunks before the slot `end`. Their places must be free.
    fn fill(&self, end: u32) {
        let mut slot = self.wanted;
        while warp_any(slot < end) {
            self.request(slot);
            slot += 1;
        }
    }

    fn request(&self, slot: u32) {
        Self::fetch(self.tile(slot), self.source.offset(2 * BLOCKS * slot), self.barrier(slot));
    }

    fn aim_at(&mut self, step: u32) {
        self.wanted = if step < self.ready { self.slots(step).start } else { SLOTS as u32 };
        self.source = self.published.v(self.place, self.order.panel(step), self.place.chunk(self.place.local(0)));
    }

    /// Prefetches a panel into L2, from which a large batch has long evicted it. Clusters gain nothing by this.
    fn prefetch(&self, step: u32) {
        if BLOCKS == 1 && self.place.warp == 4 && step < self.ready && lane_id() == 0 {
            let panel = self.order.panel(step);
            let tiles = 1 + self.place.chunks - panel;
            bulk_prefetch(self.published.t(self.place, panel), tiles * size_of::<SplitTile>() as u32);
        }
    }

    fn is_producer(&self) -> bool {
        self.place.warp.is_multiple_of(4)
    }

    fn barrier(&self, slot: u32) -> Shared<Barrier> {
        let memory = self.memory;
        field!(memory.barriers.v).at(self.place.warpgroup()).at(slot)
    }

    /// Waits for at least `panels` panels, and notes how many are published by then.
    fn catch_up(&mut self, panels: u32) {
        let mut blocks = 0;
        if lane_id() == 0 {
            blocks = self.published.tiles_progress().wait_to_bulk_copy(panels * BLOCKS);
        }
        sync_warp();
        let published = (warp_shuffle_idx(blocks, 0) / BLOCKS).min(self.order.panels);
        self.ready = if self.order.backwards && published < self.order.panels { 0 } else { published };
    }

    fn fetch(to: Shared<SplitTile>, from: Global<SplitTile>, barrier: Shared<Barrier>) {
        let bytes = size_of::<SplitTile>() as u32 / if SPLIT { 1 } else { 2 };
        if elect_one() {
            barrier.arrive_expecting(bytes);
            bulk_copy(to, from, bytes, barrier);
        }
    }
}
