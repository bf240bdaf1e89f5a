//! Barriers in shared memory that count arrivals and bytes (`mbarrier`).
//!
//! Every GPU has `init`, `arrive`, `arrive_after_copies` and `poll`. The rest needs Hopper.
//!
//! A phase ends when all its arrivals have come and all the bytes that they announced have landed.

use super::shared::Shared;
use super::twin::asynchronous as twin;

#[repr(C, align(8))]
pub struct Barrier(u64);

impl Shared<Barrier> {
    /// Starts phase 0. A block or cluster barrier must follow before any other use, and on Hopper [`publish_barriers`]
    /// before that.
    #[inline(always)]
    #[track_caller]
    pub fn init(self, arrivals: u32) {
        twin::init_barrier(self.address(), arrivals);
    }

    /// Arrives, releasing this thread's writes to those who wait.
    #[inline(always)]
    #[track_caller]
    pub fn arrive(self) {
        twin::arrive(self.address());
    }

    /// Arrives, and makes this phase wait for `bytes` more bytes of asynchronous writes.
    #[inline(always)]
    #[track_caller]
    pub fn arrive_expecting(self, bytes: u32) {
        twin::arrive_expecting(self.address(), bytes);
    }

    /// Waits for the end of the phase of this number. Only its parity counts, so a waiter may lag by one phase at most.
    ///
    /// It acquires at the scope of the block, which covers this block's arrivals and the copies that this block
    /// started.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self, phase: u32) {
        twin::wait_barrier::<false>(self.address(), phase & 1);
    }

    /// Like [`wait`](Self::wait), for a phase that counts bytes sent by another block. It acquires at the scope of the
    /// cluster, which costs one instruction more: it empties the multiprocessor's L1 cache.
    #[inline(always)]
    #[track_caller]
    pub fn wait_remote(self, phase: u32) {
        twin::wait_barrier::<true>(self.address(), phase & 1);
    }

    /// Like [`wait`](Self::wait), but spins rather than sleeps.
    #[inline(always)]
    #[track_caller]
    pub fn poll(self, phase: u32) {
        twin::poll_barrier(self.address(), phase & 1);
    }

    /// Arrives once this thread's [`copy_async`](super::copy::copy_async)s so far have landed.
    #[inline(always)]
    #[track_caller]
    pub fn arrive_after_copies(self) {
        twin::arrive_after_copies(self.address());
    }
}

/// Makes the barriers that this thread initialised visible to the copy engine and the cluster.
#[inline(always)]
pub fn publish_barriers() {
    twin::publish_barriers();
}
