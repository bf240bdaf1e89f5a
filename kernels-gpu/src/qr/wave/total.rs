//! Adds the warpgroups' partial products of 64 × 64, in a fixed order.

use super::layout::{Cells, Memory, Place};
use crate::field;
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::wgmma::WARPGROUP_THREADS;

/// Gives every warpgroup of the cluster the total. `phase` counts the calls, and a barrier must part them.
pub fn sum_over_warpgroups<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    phase: u32,
    sums: [f32; 32],
) -> [f32; 32] {
    if BLOCKS > 1 { sum_over_cluster(memory, place, phase, sums) } else { sum_over_block(memory, place, sums) }
}

fn quarter(values: &[f32; 32], index: usize) -> [f32; 4] {
    [values[4 * index], values[4 * index + 1], values[4 * index + 2], values[4 * index + 3]]
}

/// Adds the other warpgroup's partial sums.
fn sum_over_block<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, mut sums: [f32; 32]) -> [f32; 32] {
    let cell = |warpgroup: u32, index: usize| {
        field!(memory.updating.inbox).at(warpgroup * 8 + index as u32).at(thread_idx_x() % WARPGROUP_THREADS)
    };
    for index in 0..8 {
        cell(place.warpgroup(), index).store(quarter(&sums, index));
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

/// Adds the partial sums of all warpgroups: each block adds a share of the cells, and sends the totals to all.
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
    let (thread, sources) = (thread_idx_x() % WARPGROUP_THREADS, 2 * BLOCKS);
    if thread_idx_x() == 0 {
        inbox_full.arrive_expecting(16 * size_of::<Cells>() as u32);
        weights_full.arrive_expecting(8 * size_of::<Cells>() as u32);
    }
    for index in 0..8 {
        let cells = index as u32 / BLOCKS * sources + 2 * place.rank + place.warpgroup();
        inbox.at(cells).at(thread).send_to(index as u32 % BLOCKS, quarter(&sums, index), inbox_full);
    }

    inbox_full.wait(phase);
    for round in 0..4u32.div_ceil(BLOCKS) {
        let share = 2 * round + place.warpgroup();
        if share < 8 / BLOCKS {
            let mut total = inbox.at(share * sources).at(thread).load();
            for source in 1..sources {
                let part = inbox.at(share * sources + source).at(thread).load();
                for i in 0..4 {
                    total[i] += part[i];
                }
            }
            for rank in 0..BLOCKS {
                weights.at(share * BLOCKS + place.rank).at(thread).send_to(rank ^ place.rank, total, weights_full);
            }
        }
    }

    weights_full.wait(phase);
    for index in 0..8 {
        let total = weights.at(index as u32).at(thread).load();
        for i in 0..4 {
            sums[4 * index + i] = total[i];
        }
    }
    sums
}
