//! The warp that takes a thread block's tickets, waits for other blocks, and copies their slabs into shared memory.

use super::tiling::{TileIndex, TileOrder};
use super::{Arguments, NO_MATRIX, TileWords};
use crate::cholesky::packed::SlabStage;
use crate::cholesky::packed::{Packing, Slab};
use crate::field;
use crate::handoff::Progress;
use crate::hw::copy::{bulk_copy, copy_async};
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::rolled;
use crate::hw::warp::{LANES, elect_one, lane_id, sync_warp, warp_shuffle_idx};
use crate::tile::Element;
use crate::tile::ring::Ring;

pub fn feed<P: Packing, const SPLIT: bool, const BLOCKS: usize>(
    arguments: &Arguments<P::Scalar>,
    mut tiles: Ring<TileWords>,
    mut stages: Ring<SlabStage<P, BLOCKS>>,
) {
    let mut order = TileOrder::new(arguments.tiling, arguments.a.count, arguments.group);
    loop {
        let slot = tiles.next_empty();
        if !arguments.is_crowded() {
            tiles.await_empty(); // Until this block is idle, another could start the next tile sooner.
        }
        let tile = take(arguments, &mut order);
        if lane_id() == 0 {
            slot.contents.store(tile.map_or([NO_MATRIX; 4], |tile| [tile.matrix, tile.row, tile.column, 0]));
            slot.filled().arrive();
        }
        let Some(tile) = tile else { return };
        feed_tile::<P, SPLIT, BLOCKS>(arguments, tile, &mut stages);
    }
}

/// The next tile. After a rough attempt, only the matrices that failed in it have any.
fn take<T: Element>(arguments: &Arguments<T>, order: &mut TileOrder) -> Option<TileIndex> {
    let rough = (arguments.attempt > 0).then_some(Arguments { attempt: 0, ..*arguments });
    if rough.is_some_and(|rough| rough.any_failed().load() == 0) {
        return None;
    }
    loop {
        let tile = order.tile(arguments.tickets().take_for_warp())?;
        if rough.is_none_or(|rough| rough.failed_rows(tile.matrix).load() != 0) {
            return Some(tile);
        }
    }
}

/// Copies the slabs to the left of the tile, and then, unless it lies on the diagonal, those of the diagonal tile
/// above.
fn feed_tile<P: Packing, const SPLIT: bool, const BLOCKS: usize>(
    arguments: &Arguments<P::Scalar>,
    TileIndex { matrix, row, column }: TileIndex,
    stages: &mut Ring<SlabStage<P, BLOCKS>>,
) {
    let [mut rows, mut columns] = [row, column].map(|row| Source::<P, BLOCKS> {
        slabs: arguments.slabs::<P, BLOCKS>(matrix, row),
        progress: arguments.progress(matrix, row),
        ready: 0,
    });
    let left = arguments.tiling.start(column);
    let count = if row == column { left } else { left + arguments.tiling.width(column) };
    let mut first = 0;
    while first < count {
        // Nothing hides this warp's branches, so all the slabs that are ready go in an inner loop that has none.
        let (both, is_sum) = (row != column && first < left, first < left);
        let mut end = columns.wait_for(first, stages.hopper).min(if is_sum { left } else { count });
        if both {
            end = end.min(rows.wait_for(first, stages.hopper));
        }
        // Unless `SPLIT`, the sums use only the high halves, which come first.
        let bytes = size_of::<Slab<P, BLOCKS>>() as u32 / if SPLIT || !is_sum { 1 } else { 2 };
        for step in rolled(first..end) {
            fill(stages, both.then_some(rows.slabs.offset(step)), columns.slabs.offset(step), bytes);
        }
        first = end;
    }
}

/// Starts to copy the first `bytes` of one or two slabs into the next stage.
fn fill<P: Packing, const BLOCKS: usize>(
    stages: &mut Ring<SlabStage<P, BLOCKS>>,
    rows: Option<Global<Slab<P, BLOCKS>>>,
    columns: Global<Slab<P, BLOCKS>>,
    bytes: u32,
) {
    let slot = stages.next_empty();
    let stage = slot.contents;
    if !stages.hopper {
        copy_by_lanes(field!(stage.columns), columns, bytes);
        if let Some(rows) = rows {
            copy_by_lanes(field!(stage.rows), rows, bytes);
        }
        slot.filled().arrive_after_copies();
    } else if elect_one() {
        slot.filled().arrive_expecting(if rows.is_some() { 2 * bytes } else { bytes });
        bulk_copy(field!(stage.columns), columns, bytes, slot.filled());
        if let Some(rows) = rows {
            bulk_copy(field!(stage.rows), rows, bytes, slot.filled());
        }
    }
}

/// One row of tiles in the workspace.
struct Source<P: Packing, const BLOCKS: usize> {
    slabs: Global<Slab<P, BLOCKS>>,
    progress: Progress,
    /// How many slabs were finished at the last look.
    ready: u32,
}

impl<P: Packing, const BLOCKS: usize> Source<P, BLOCKS> {
    /// Waits for `slab`, and tells how many are finished.
    fn wait_for(&mut self, slab: u32, hopper: bool) -> u32 {
        if self.ready <= slab {
            let ready =
                if hopper { self.progress.wait_to_bulk_copy(slab + 1) } else { self.progress.wait_for(slab + 1) };
            self.ready = warp_shuffle_idx(ready, 0);
            sync_warp(); // Lane 0 may have acquired more slabs than the others, and they all copy them.
        }
        self.ready
    }
}

fn copy_by_lanes<T>(to: Shared<T>, from: Global<T>, bytes: u32) {
    for pass in 0..bytes / (16 * LANES) {
        let vector = pass * LANES + lane_id();
        copy_async(to.cast::<[u32; 4]>().offset(vector), from.cast::<[u32; 4]>().offset(vector), true);
    }
}
