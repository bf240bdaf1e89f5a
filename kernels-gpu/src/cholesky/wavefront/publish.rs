//! The warp that tells other thread blocks of finished slabs.
//!
//! A release stalls its warp for about half a microsecond, until the block's stores have arrived. So the working warps
//! only leave a notice for this one, and go on.

use crate::handoff::Progress;
use crate::hw::global::Global;
use crate::hw::thread::thread_idx_x;
use crate::hw::warp::{lane_id, sync_warp};
use crate::tile::ring::Ring;

/// The address of a counter, and what to add to it. Nothing to add ends the publisher.
pub type Notice = [u64; 2];

/// Adds `slabs` to `progress` once every working warp has made this call.
pub fn announce(notices: &mut Ring<Notice>, progress: Progress, slabs: u32) {
    let slot = notices.next_empty();
    if thread_idx_x() == 0 {
        slot.contents.store([progress.0.address(), slabs.into()]);
    }
    sync_warp();
    if lane_id() == 0 {
        slot.filled().arrive();
    }
}

/// Ends the publishing warp, once every working warp has made this call.
pub fn dismiss(notices: &mut Ring<Notice>) {
    announce(notices, Progress(Global::new(0)), 0);
}

/// The publishing warp's whole work.
pub fn publish(mut notices: Ring<Notice>) {
    loop {
        let slot = notices.next_filled();
        let [progress, slabs] = slot.contents.load();
        slot.leave();
        if slabs == 0 {
            return;
        }
        if lane_id() == 0 {
            Progress(Global::new(progress)).publish(slabs as u32);
        }
    }
}
