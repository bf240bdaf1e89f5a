//! Numbers the work of a launch in the order in which blocks come to take it.

use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::{grid_dim_x, sync_threads, thread_idx_x};
use crate::hw::warp::{lane_id, warp_shuffle_idx};

/// A counter that gives out 0, 1, 2, …, each once.
#[derive(Clone, Copy)]
pub struct Tickets(pub Global<u32>);

impl Tickets {
    /// The next ticket, for this thread. To share it with a cluster, pass it on through shared memory.
    #[track_caller]
    pub fn take(self) -> u32 {
        self.0.fetch_add(1)
    }

    /// The next ticket, in every lane of this warp.
    #[track_caller]
    pub fn take_for_warp(self) -> u32 {
        warp_shuffle_idx(if lane_id() == 0 { self.take() } else { 0 }, 0)
    }

    /// A ticket in place of the block's index, passed to all its threads through `word`. Every block of the launch must
    /// take one. The last leaves the counter at zero, ready for another launch.
    #[track_caller]
    pub fn renumber_block(self, word: Shared<u32>) -> u32 {
        if thread_idx_x() == 0 {
            word.store(self.0.fetch_increment(grid_dim_x() - 1));
        }
        sync_threads();
        warp_shuffle_idx(word.load(), 0) // The shuffle tells ptxas that it is uniform.
    }
}
