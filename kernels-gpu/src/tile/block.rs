//! Reductions over all the threads of a block.

use crate::hw::Plain;
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_shuffle_xor};

/// A claim, and the place that makes it with its bits inverted, so that the first of equal claims is the greatest.
pub type Candidate = [u64; 2];

#[inline(always)]
pub fn better(own: Candidate, other: Candidate) -> Candidate {
    if (other[0] > own[0]) | ((other[0] == own[0]) & (other[1] > own[1])) { other } else { own }
}

/// Combines the values of a block of `WARPS` warps, and orders its memory accesses. If `combine` commutes, every thread
/// gets the same bits.
#[inline(always)]
pub fn reduce<V: Plain, const WARPS: usize>(
    memory: Shared<[V; WARPS]>,
    mut value: V,
    combine: impl Fn(V, V) -> V,
) -> V {
    for level in 0..LANES.ilog2() {
        value = combine(value, warp_shuffle_xor(value, 1 << level));
    }
    memory.at(thread_idx_x() / LANES).store_if(lane_id() == 0, value);
    sync_threads();
    let total = (1..WARPS as u32).fold(memory.at(0).load(), |total, warp| combine(total, memory.at(warp).load()));
    sync_threads(); // The next call overwrites the memory.
    total
}
