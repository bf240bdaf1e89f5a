//! Blocks that run together and reach each other's shared memory. Hopper only.
//!
//! A block's shared memory exists only while it runs, so a [`sync_cluster`] comes before the first remote access and
//! after the last. The receiver of a send waits for it with [`wait_remote`](Shared::wait_remote).

use super::barrier::Barrier;
use super::shared::Shared;
use super::twin::{asynchronous, memory, sync};
use super::{Plain, from_words, to_words};

/// This block's index in its cluster.
#[inline(always)]
pub fn cluster_rank() -> u32 {
    sync::cluster_rank()
}

/// The blocks of the cluster; 1 in a launch without clusters.
#[inline(always)]
pub fn cluster_size() -> u32 {
    sync::cluster_size()
}

/// Waits for every thread of the cluster, and orders their memory accesses.
#[inline(always)]
#[track_caller]
pub fn sync_cluster() {
    sync::sync_cluster();
}

impl<T: Plain> Shared<T> {
    /// Reads this address in the block `rank`.
    #[inline(always)]
    #[track_caller]
    pub fn load_from(self, rank: u32) -> T {
        const { assert!(size_of::<T>() == 4) };
        from_words([memory::load_remote(rank, self.address()), 0, 0, 0])
    }

    /// Starts to write 4, 8 or 16 bytes at this address in the block `rank`, counting towards that block's `barrier`.
    #[inline(always)]
    #[track_caller]
    pub fn send_to(self, rank: u32, value: T, barrier: Shared<Barrier>) {
        const { assert!(matches!(size_of::<T>(), 4 | 8 | 16)) };
        asynchronous::send(rank, self.address(), size_of::<T>(), to_words(value), barrier.address());
    }
}

impl<T> Shared<T> {
    /// Starts to copy this block's `from` to this address in another block, counting towards that block's `barrier`.
    /// Addresses and size are multiples of 16, and `from` must stay as it is until the copy has landed.
    #[inline(always)]
    #[track_caller]
    pub fn bulk_send_to(self, rank: u32, from: Shared<T>, barrier: Shared<Barrier>) {
        const { assert!(size_of::<T>().is_multiple_of(16)) };
        asynchronous::bulk_send(rank, self.address(), from.address(), size_of::<T>() as u32, barrier.address());
    }
}
