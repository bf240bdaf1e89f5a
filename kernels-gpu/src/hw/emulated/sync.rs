//! Barriers and exchanges among whole warps.

use super::machine::{Cluster, Wait, fault, here, suspend};
use super::races::Clock;
use std::panic::Location;
use std::{array, mem, ptr};

pub fn thread_index() -> u32 {
    let (cluster, thread) = here();
    (thread - cluster.rank(thread) * cluster.block_size) as u32
}

pub fn block_index() -> u32 {
    here().0.first_block + cluster_rank()
}

pub fn grid_size() -> u32 {
    here().0.grid_size
}

pub fn cluster_rank() -> u32 {
    let (cluster, thread) = here();
    cluster.rank(thread) as u32
}

pub fn cluster_size() -> u32 {
    here().0.blocks.len() as u32
}

/// The lanes of one warp that have reached its next collective instruction.
#[derive(Default)]
pub struct Gathering {
    /// Each lane's `(I, Option<O>)`, on that lane's stack.
    slots: [*mut (); 32],
    /// A bit for each lane that waits for the others. A barrier sets them all.
    held: u32,
    site: Option<&'static Location<'static>>,
    /// The vote of the last barrier that the warp has waited at.
    outcome: bool,
}

impl Gathering {
    pub fn holds(&self, lane: usize) -> bool {
        self.held >> lane & 1 != 0
    }

    pub fn holds_all(&self) -> bool {
        self.held == u32::MAX
    }

    /// Where the kernel called the collective instruction that is being carried out, if one is.
    pub fn running_site(&self) -> Option<&'static Location<'static>> {
        self.site.filter(|_| self.held == 0)
    }
}

/// Runs a collective instruction: the last lane to arrive turns all the inputs into all the outputs.
#[track_caller]
pub fn gather<I: Copy, O>(input: I, instruction: impl FnOnce(&[I; 32]) -> [O; 32]) -> O {
    let (cluster, thread) = here();
    let mut slot: (I, Option<O>) = (input, None);
    let (gathering, site) = (&mut cluster.warps[thread / 32].gathering, Location::caller());
    let first_site = *gathering.site.get_or_insert(site);
    if !ptr::eq(first_site, site) && first_site != site {
        fault(format!("divergent barrier or shuffle: other lanes wait at {first_site}"));
    }
    gathering.slots[thread % 32] = (&raw mut slot).cast();
    gathering.held |= 1 << (thread % 32);
    if gathering.holds_all() {
        carry_out(instruction);
    }
    suspend(&Wait { over: None, what: "its warp", site });
    slot.1.expect("the last lane wrote every output")
}

/// The last lane's part. It is apart so that its arrays are not on the stacks of the other lanes.
#[inline(never)]
fn carry_out<I: Copy, O>(instruction: impl FnOnce(&[I; 32]) -> [O; 32]) {
    let (cluster, thread) = here();
    let gathering = &mut cluster.warps[thread / 32].gathering;
    gathering.held = 0;
    let slots = gathering.slots.map(<*mut ()>::cast::<(I, Option<O>)>);
    // SAFETY: every lane waits at the same call, so each slot is alive and of this type.
    let outputs = instruction(&array::from_fn(|lane| unsafe { (*slots[lane]).0 }));
    for (slot, output) in slots.into_iter().zip(outputs) {
        unsafe { (*slot).1 = Some(output) };
    }
    here().0.warps[thread / 32].gathering.site = None;
}

#[track_caller]
pub fn sync_warp() {
    gather((), |_| {
        let (cluster, thread) = here();
        cluster.warps[thread / 32].clock.tick(thread / 32);
        [(); 32]
    });
}

#[track_caller]
pub fn shuffle(words: [u32; 4], _count: usize, lane: u32) -> [u32; 4] {
    gather((words, lane as usize % 32), |lanes| array::from_fn(|me| lanes[lanes[me].1].0))
}

#[track_caller]
pub fn shuffle_xor(words: [u32; 4], count: usize, mask: u32) -> [u32; 4] {
    shuffle(words, count, here().1 as u32 ^ mask)
}

#[track_caller]
pub fn ballot(vote: bool) -> u32 {
    gather(vote, |votes| [votes.iter().rev().fold(0, |bits, &vote| bits << 1 | u32::from(vote)); 32])
}

#[track_caller]
pub fn any(vote: bool) -> bool {
    ballot(vote) != 0
}

#[track_caller]
pub fn warp_max(value: u32) -> u32 {
    gather(value, |values| [values.iter().copied().fold(0, u32::max); 32])
}

/// A barrier that counts warps.
#[derive(Default)]
pub struct WarpBarrier {
    arrived: usize,
    clock: Clock,
    vote: bool,
    /// The warps to let go once all have arrived.
    waiting: Vec<usize>,
}

impl Cluster {
    /// The barrier `id` of the block of `thread`, or the cluster's for `None`.
    fn warp_barrier(&mut self, thread: usize, id: Option<u32>) -> &mut WarpBarrier {
        let rank = self.rank(thread);
        id.map_or(&mut self.barrier, |id| &mut self.blocks[rank].named_barriers[id as usize])
    }
}

/// Arrives at a [barrier](Cluster::warp_barrier). If it waits, it returns the vote.
#[track_caller]
fn meet(id: Option<u32>, threads: usize, waits: bool, vote: bool) -> bool {
    gather(vote, |votes| {
        let (cluster, thread) = here();
        let mut barrier = mem::take(cluster.warp_barrier(thread, id));
        cluster.release(thread, &mut barrier.clock);
        barrier.arrived += 32;
        barrier.vote |= votes.contains(&true);
        if waits {
            barrier.waiting.push(thread / 32);
            cluster.warps[thread / 32].gathering.held = u32::MAX;
        }
        if barrier.arrived == threads {
            for warp in barrier.waiting.drain(..) {
                let warp = &mut cluster.warps[warp];
                warp.clock.join(&barrier.clock);
                (warp.gathering.held, warp.gathering.outcome) = (0, barrier.vote);
            }
            barrier.clock.clear();
            (barrier.arrived, barrier.vote) = (0, false);
        }
        *cluster.warp_barrier(thread, id) = barrier;
        [(); 32]
    });
    let (cluster, thread) = here();
    cluster.warps[thread / 32].gathering.outcome
}

#[track_caller]
pub fn sync_block() {
    sync_block_or(false);
}

#[track_caller]
pub fn sync_block_or(vote: bool) -> bool {
    meet(Some(0), here().0.block_size, true, vote)
}

#[track_caller]
pub fn sync_named(id: u32, threads: u32) {
    meet(Some(id), threads as usize, true, false);
}

#[track_caller]
pub fn arrive_named(id: u32, threads: u32) {
    meet(Some(id), threads as usize, false, false);
}

#[track_caller]
pub fn sync_cluster() {
    meet(None, here().0.warps.len() * 32, true, false);
}

pub fn keep_order() {}

pub use std::convert::identity as compiler_barrier;

pub fn keep_rolled() {}

#[track_caller]
pub fn elect_one() -> bool {
    gather((), |_| std::array::from_fn(|lane| lane == 0))
}

pub fn set_graph_condition(_handle: u64, _value: u32) {
    unreachable!("the emulator runs no graphs")
}
