//! Adds the warpgroups' partial products of 64 × 64, in a fixed order.

use super::layout::{Cells, Memory, Place};
use crate::field;
use crate::hw::math::select;
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::wgmma::WARPGROUP_THREADS;
use core::array;

/// Gives every warpgroup of the cluster the total. `phase` counts the calls, and a barrier must part them.
pub fn sum_over_warpgroups<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    phase: u32,
    sums: [f32; 32],
) -> [f32; 32] {
    if BLOCKS > 1 { sum_over_cluster(memory, place, phase, sums) } else { sum_over_block(memory, place, sums) }
}

/// Room for this thread's 32 partial sums until it passes them to [`sum_over_warpgroups`].
///
/// They lie in cells that only this thread writes before that sum. No other block can write one of them until it has
/// this thread's part.
#[derive(Clone, Copy)]
pub struct Parked([Shared<[f32; 4]>; 2]);

impl Parked {
    pub fn new<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>) -> Self {
        let (inbox, weights, group) =
            (field!(memory.updating.inbox), field!(memory.updating.weights), place.warpgroup());
        let fours = if BLOCKS > 1 {
            [inbox.at(12 - 4 * group), weights.at(4 * group)]
        } else {
            [0, 4].map(|i| inbox.at(8 * group + i))
        };
        Parked(fours.map(|cells| cells.at(thread_idx_x() % WARPGROUP_THREADS)))
    }

    pub fn store(self, sums: &[f32; 32]) {
        (0..8).for_each(|index| self.cell(index).store(cell_of(sums, index)));
    }

    pub fn add_to(self, sums: &mut [f32; 32]) {
        for index in 0..8 {
            let parked = self.cell(index).load();
            (0..4).for_each(|i| sums[4 * index + i] += parked[i]);
        }
    }

    fn cell(self, index: usize) -> Shared<[f32; 4]> {
        self.0[index / 4].offset(index as u32 % 4 * WARPGROUP_THREADS)
    }
}

fn cell_of(values: &[f32; 32], index: usize) -> [f32; 4] {
    [values[4 * index], values[4 * index + 1], values[4 * index + 2], values[4 * index + 3]]
}

/// Adds the other warpgroup's partial sums.
fn sum_over_block<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, mut sums: [f32; 32]) -> [f32; 32] {
    let cell = |warpgroup: u32, index: usize| {
        field!(memory.updating.inbox).at(warpgroup * 8 + index as u32).at(thread_idx_x() % WARPGROUP_THREADS)
    };
    for index in 0..8 {
        cell(place.warpgroup(), index).store(cell_of(&sums, index));
    }
    sync_threads();
    for index in 0..8 {
        let other = cell(1 - place.warpgroup(), index).load();
        for i in 0..4 {
            sums[4 * index + i] += other[i];
        }
    }
    sums
}

/// Adds the partial sums of all warpgroups: each block adds a share of the cells, and sends the totals to the others.
///
/// A send takes 50 clocks a kilobyte, even to the block itself. So a block first adds its own two parts.
///
/// No block can run ahead into buffers that are still in use, since it needs every other's part of this sum first.
fn sum_over_cluster<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    phase: u32,
    mut sums: [f32; 32],
) -> [f32; 32] {
    let (inbox, weights) = (field!(memory.updating.inbox), field!(memory.updating.weights));
    let (inbox_full, weights_full) = (field!(memory.barriers.inbox), field!(memory.barriers.weights));
    let (thread, group, rank) = (thread_idx_x() % WARPGROUP_THREADS, place.warpgroup(), place.rank);
    if thread_idx_x() == 0 {
        let bytes = (8 - 8 / BLOCKS) * size_of::<Cells>() as u32;
        inbox_full.arrive_expecting(bytes);
        weights_full.arrive_expecting(bytes);
    }
    // Each warpgroup looks after four cells, and gets the other's part of them through the inbox's second half.
    for index in 0..8 {
        inbox.at(8 + index as u32).at(thread).store_if(group != index as u32 / 4, cell_of(&sums, index));
    }
    sync_threads();
    // Cell `index` belongs to the block `index % BLOCKS`, whose first half of the inbox takes every block's part.
    for i in 0..4 {
        let index = 4 * group + i as u32;
        let mine = array::from_fn(|e| select(group == 0, sums[4 * i + e], sums[16 + 4 * i + e]));
        let part = add(mine, inbox.at(8 + index).at(thread).load());
        let (to, owner) = (inbox.at(index / BLOCKS * BLOCKS + rank).at(thread), index % BLOCKS);
        if owner == rank { to.store(part) } else { to.send_to(owner, part, inbox_full) }
    }

    inbox_full.wait_remote(phase);
    for round in 0..4u32.div_ceil(BLOCKS) {
        let first = 4 * group / BLOCKS * BLOCKS + round * BLOCKS;
        if BLOCKS < 8 || rank / 4 == group {
            let mut total = inbox.at(first).at(thread).load();
            for source in 1..BLOCKS {
                total = add(total, inbox.at(first + source).at(thread).load());
            }
            let to = weights.at(first + rank).at(thread);
            for other in 1..BLOCKS {
                to.send_to(other ^ rank, total, weights_full);
            }
            to.store(total);
        }
    }

    sync_threads();
    weights_full.wait_remote(phase);
    for index in 0..8 {
        let total = weights.at(index as u32).at(thread).load();
        for i in 0..4 {
            sums[4 * index + i] = total[i];
        }
    }
    sums
}

fn add(a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
}
