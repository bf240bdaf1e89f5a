//! Finds races on shared memory with vector clocks.
//!
//! Each warp counts its own epochs, and knows the last epoch of every other warp that it has synchronised with. A word
//! remembers its last write and its last read; the random order of warps varies which read that is.
//!
//! Bulk copies and `wgmma` reach shared memory through the async proxy. Barriers alone do not order them after ordinary
//! accesses: a proxy fence must lie between. So a clock also knows which epochs such a fence has followed.

use super::machine::{Cluster, SHARED_BASE, fault, here};
use std::ops::Range;

/// What is known of each warp of the cluster.
#[derive(Clone, Default)]
pub struct Clock(Vec<Epochs>);

#[derive(Clone, Copy, Default)]
struct Epochs {
    /// The last epoch that is known to be over, or for the clock's own warp the current one.
    over: u32,
    /// The last that a proxy fence has followed.
    fenced: u32,
}

impl Clock {
    pub fn start(warp: usize, warps: usize) -> Clock {
        Clock((0..warps).map(|other| Epochs { over: u32::from(other == warp), fenced: 0 }).collect())
    }

    pub fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), Epochs::default());
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = Epochs { over: mine.over.max(theirs.over), fenced: mine.fenced.max(theirs.fenced) };
        }
    }

    /// Forgets everything, and keeps its room.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn epoch(&self, warp: usize) -> u32 {
        self.0[warp].over
    }

    /// Ends the current epoch of `warp`, whose clock this is.
    pub fn tick(&mut self, warp: usize) {
        self.0[warp].over += 1;
    }

    /// Notes a proxy fence after all that this clock knows of.
    pub fn fence(&mut self) {
        self.0.iter_mut().for_each(|epochs| epochs.fenced = epochs.over);
    }

    fn has_fenced(&self, earlier: Access) -> bool {
        earlier.epoch <= self.0[earlier.thread as usize / 32].fenced
    }

    /// Whether `earlier` is ordered before whatever `thread`, whose warp's clock this is, does next.
    pub fn covers(&self, earlier: Access, thread: usize) -> bool {
        let (other, known) = (earlier.thread as usize, self.epoch(earlier.thread as usize / 32));
        earlier.epoch < known || (earlier.epoch == known && (other == thread || other / 32 != thread / 32))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Access {
    pub thread: u32,
    pub epoch: u32,
}

/// How an access reaches memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Path {
    #[default]
    Plain,
    /// Two such accesses never race. Only global memory has them.
    Atomic,
    /// Through the async proxy.
    Async,
}

/// An access and its path. The epoch 0 means that there has been none.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    pub access: Access,
    pub path: Path,
}

/// The history of one word.
#[derive(Clone, Copy, Default)]
pub struct Shadow {
    pub write: Trace,
    pub read: Trace,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Use {
    Read,
    Write,
}

/// Reports that the running thread's use of a shared byte does not follow an `earlier` read or write.
#[cold]
#[track_caller]
fn race(byte: usize, what: &str, earlier: Access, how: Use) -> ! {
    let (cluster, thread) = here();
    let lack = if cluster.warps[thread / 32].clock.covers(earlier, thread) { ", with no proxy fence" } else { "" };
    let other = cluster.name(earlier.thread as usize);
    fault(format!("race on shared byte {byte} between a {what} by {other} and this {how:?}{lack}"))
}

impl Cluster {
    /// The bytes at `address` in the block `rank`, after checking and recording this use of them by `thread`.
    #[inline(always)]
    #[track_caller]
    pub fn shared(&mut self, thread: usize, rank: usize, address: u32, bytes: usize, how: Use) -> &mut [u8] {
        self.shared_by(Path::Plain, thread, rank, address, bytes, how)
    }

    /// Like [`shared`](Self::shared), by any path.
    #[inline(always)]
    #[track_caller]
    pub fn shared_by(
        &mut self,
        path: Path,
        thread: usize,
        rank: usize,
        address: u32,
        bytes: usize,
        how: Use,
    ) -> &mut [u8] {
        let span = self.span(rank, address, bytes);
        let clock = &self.warps[thread / 32].clock;
        let now = Trace { access: Access { thread: thread as u32, epoch: clock.epoch(thread / 32) }, path };
        let follows = |earlier: Trace| {
            clock.covers(earlier.access, thread)
                && (path != Path::Async || earlier.path == Path::Async || clock.has_fenced(earlier.access))
        };
        let block = &mut self.blocks[rank];
        for shadow in &mut block.shadows[span.start / 4..][..bytes.div_ceil(4)] {
            if !follows(shadow.write) {
                race(span.start, "write", shadow.write.access, how);
            } else if how == Use::Write && !follows(shadow.read) {
                race(span.start, "read", shadow.read.access, how);
            }
            // Two threads may own the halves of one word, so half words leave no history.
            if bytes >= 4 {
                *(if how == Use::Write { &mut shadow.write } else { &mut shadow.read }) = now;
            }
        }
        &mut block.shared[span]
    }

    /// The place of these bytes in the block's memory, after checking bounds and alignment.
    #[inline(always)]
    #[track_caller]
    pub fn span(&self, rank: usize, address: u32, bytes: usize) -> Range<usize> {
        let start = address.wrapping_sub(SHARED_BASE) as usize;
        match self.blocks.get(rank) {
            None => fault(format!("the cluster has no block {rank}")),
            Some(block) if block.running_threads == 0 => fault(format!("block {rank} of the cluster has ended")),
            Some(block) if start + bytes > block.shared.len() => {
                fault(format!("overrun: {bytes} bytes at {start} of {} shared bytes", block.shared.len()))
            }
            _ if !start.is_multiple_of(bytes.min(16)) => fault(format!("misaligned: {bytes} shared bytes at {start}")),
            _ => start..start + bytes,
        }
    }

    /// Adds what the warp of `thread` has done so far to `into`, and starts its next epoch.
    pub fn release(&mut self, thread: usize, into: &mut Clock) {
        let clock = &mut self.warps[thread / 32].clock;
        into.join(clock);
        clock.tick(thread / 32);
    }
}
