//! A thread's place in the launch, and the barriers of its block.

use super::twin::sync as twin;
use core::ops::Range;

#[inline(always)]
pub fn thread_idx_x() -> u32 {
    twin::thread_index()
}

#[inline(always)]
pub fn block_idx_x() -> u32 {
    twin::block_index()
}

#[inline(always)]
pub fn grid_dim_x() -> u32 {
    twin::grid_size()
}

/// Waits for every thread of the block, and orders their memory accesses.
#[inline(always)]
#[track_caller]
pub fn sync_threads() {
    twin::sync_block();
}

/// Like [`sync_threads`], and tells whether any thread passed `true`.
#[inline(always)]
#[track_caller]
pub fn sync_threads_or(vote: bool) -> bool {
    twin::sync_block_or(vote)
}

/// Waits at the barrier `id` (1 to 15) until `threads` threads, in whole warps, have arrived.
#[inline(always)]
#[track_caller]
pub fn sync_named(id: u32, threads: u32) {
    twin::sync_named(id, threads);
}

/// Counts this warp at the barrier `id` without waiting.
#[inline(always)]
#[track_caller]
pub fn arrive_named(id: u32, threads: u32) {
    twin::arrive_named(id, threads);
}

/// Lets other blocks run between the attempts of a poll. Traps once `attempts` shows that the poll will never end.
#[inline(always)]
#[track_caller]
pub fn back_off(attempts: u32) {
    super::twin::memory::back_off(attempts);
}

/// Decides whether the conditional node with this `handle`, in the graph that is running, runs its body. The driver
/// supplies the function, from CUDA 12.3 on.
#[inline(always)]
pub fn set_graph_condition(handle: u64, runs: bool) {
    twin::set_graph_condition(handle, runs.into());
}

/// Keeps ptxas from moving instructions across this point. It would otherwise delay an arrival at a barrier, since no
/// later instruction depends on that.
#[inline(always)]
pub fn keep_order() {
    twin::keep_order();
}

/// A compiler barrier: gives `value` back, as if it had been computed here by means that LLVM cannot see. It costs no
/// instruction.
///
/// LLVM then cannot hoist what follows from the value out of a loop, which would take registers. Nor can it copy a loop
/// for each outcome of a test on the value, which would miss the instruction cache.
#[inline(always)]
pub fn compiler_barrier(value: u32) -> u32 {
    twin::compiler_barrier(value)
}

/// `range`, for a loop that neither LLVM nor ptxas may unroll.
#[inline(always)]
pub fn rolled(range: Range<u32>) -> impl Iterator<Item = u32> {
    rolled_by(range, 1)
}

/// The same in steps. The range ends a step or more below 2³².
#[inline(always)]
pub fn rolled_by(range: Range<u32>, step: u32) -> impl Iterator<Item = u32> {
    let mut next = range.start;
    core::iter::from_fn(move || {
        let index = next;
        (index < range.end).then(|| {
            twin::keep_rolled();
            next = compiler_barrier(index + step);
            index
        })
    })
}
