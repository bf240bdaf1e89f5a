//! Tells other blocks how much of some data in global memory is finished.

use super::poll;
use crate::hw::copy::fence_async_global;
use crate::hw::global::Global;

/// Counts finished parts. If several threads publish, the count says which parts are finished only when none of them
/// can get ahead of the others.
#[derive(Clone, Copy)]
pub struct Progress(pub Global<u32>);

impl Progress {
    /// Counts `parts` more. A barrier must lie between other threads' stores to them and this call.
    #[track_caller]
    pub fn publish(self, parts: u32) {
        self.0.release_add(parts);
    }

    /// Waits for at least `parts`, and tells how many are finished. This thread may then load those.
    #[track_caller]
    pub fn wait_for(self, parts: u32) -> u32 {
        self.0.wait_for(parts)
    }

    /// Like [`wait_for`](Self::wait_for), for a whole warp. Its loop is one that ptxas knows not to diverge.
    #[track_caller]
    pub fn wait_as_warp(self, parts: u32) {
        let look = || self.0.peek_if(true);
        poll(look(), |&finished| finished < parts, look);
        self.wait_for(0); // This is the acquire.
    }

    /// Like [`wait_for`](Self::wait_for), for parts that bulk copies will read. Hopper only.
    #[track_caller]
    pub fn wait_to_bulk_copy(self, parts: u32) -> u32 {
        let finished = self.wait_for(parts);
        fence_async_global();
        finished
    }
}
