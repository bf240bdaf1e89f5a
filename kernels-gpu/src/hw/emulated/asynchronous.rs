//! Counting barriers and asynchronous writes. A write poisons its target at once, and lands only when waited for.

pub use super::global_races::fence_async_global;
use super::machine::{Cluster, POISON, fault, here, wait_until};
use super::memory::{bytes_of, for_size, global, read_global};
use super::races::{Clock, Path, Use};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::mem;

/// A write that has started.
#[derive(Clone)]
pub struct PendingCopy {
    to: u32,
    data: SmallVec<[u8; 16]>,
    /// Whether another block started it.
    remote: bool,
}

impl PendingCopy {
    #[inline(always)]
    #[track_caller]
    fn start(path: Path, rank: usize, to: u32, data: &[u8]) -> Self {
        let ((cluster, thread), data) = (here(), SmallVec::from_slice(data));
        cluster.shared_by(path, thread, rank, to, data.len(), Use::Write).fill(POISON);
        PendingCopy { to, data, remote: rank != cluster.rank(thread) }
    }
}

/// One thread's copies in flight, each with the number of its group.
#[derive(Clone, Default)]
pub struct Copies {
    committed_groups: u64,
    pending: VecDeque<(u64, PendingCopy)>,
}

#[derive(Default)]
pub struct CountingBarrier {
    arrivals: u32,
    missing_arrivals: u32,
    missing_bytes: i64,
    phase: u32,
    writes: Vec<PendingCopy>,
    released: Clock,
    /// What had been released when the last phase ended.
    completed: Clock,
    /// The last phase that counted a write by another block.
    last_remote_phase: Option<u32>,
}

impl CountingBarrier {
    fn end_phase_if_complete(&mut self) {
        if self.missing_arrivals == 0 && self.missing_bytes == 0 {
            (self.phase, self.missing_arrivals) = (self.phase + 1, self.arrivals);
            self.completed = self.released.clone();
        }
    }
}

impl Cluster {
    #[track_caller]
    fn counting_barrier(&mut self, rank: usize, address: u32) -> &mut CountingBarrier {
        match self.blocks[rank].counting_barriers.get_mut(&address) {
            Some(barrier) => barrier,
            None => fault("the barrier was never initialised"),
        }
    }

    /// The barrier, after releasing into it what `thread` has done.
    #[track_caller]
    fn released_into(&mut self, thread: usize, rank: usize, address: u32) -> &mut CountingBarrier {
        let mut clock = mem::take(&mut self.counting_barrier(rank, address).released);
        self.release(thread, &mut clock);
        let barrier = self.counting_barrier(rank, address);
        barrier.released = clock;
        barrier
    }

    /// Lands the writes that count towards a barrier, as far as the end of its phase.
    fn land(&mut self, rank: usize, address: u32) {
        let phase = self.counting_barrier(rank, address).phase;
        loop {
            let barrier = self.counting_barrier(rank, address);
            if barrier.phase != phase || barrier.writes.is_empty() {
                return;
            }
            let write = barrier.writes.remove(0);
            if write.remote {
                barrier.last_remote_phase = Some(phase);
            }
            barrier.missing_bytes -= write.data.len() as i64;
            barrier.end_phase_if_complete();
            let span = self.span(rank, write.to, write.data.len());
            self.blocks[rank].shared[span].copy_from_slice(&write.data);
        }
    }
}

#[track_caller]
pub fn init_barrier(address: u32, arrivals: u32) {
    let (cluster, thread) = here();
    let rank = cluster.rank(thread);
    cluster.shared(thread, rank, address, 8, Use::Write);
    let barrier = CountingBarrier { arrivals, missing_arrivals: arrivals, ..Default::default() };
    cluster.blocks[rank].counting_barriers.insert(address, barrier);
}

#[track_caller]
pub fn arrive(address: u32) {
    arrive_expecting(address, 0);
}

#[track_caller]
pub fn arrive_expecting(address: u32, bytes: u32) {
    let (cluster, thread) = here();
    let rank = cluster.rank(thread);
    cluster.shared(thread, rank, address, 8, Use::Read);
    let barrier = cluster.released_into(thread, rank, address);
    if barrier.missing_arrivals == 0 {
        fault("an arrival came before the barrier's last phase had ended");
    }
    barrier.missing_arrivals -= 1;
    barrier.missing_bytes += i64::from(bytes);
    barrier.end_phase_if_complete();
}

#[track_caller]
pub fn wait_barrier<const CLUSTER: bool>(address: u32, parity: u32) {
    let (cluster, thread) = here();
    let rank = cluster.rank(thread);
    cluster.shared(thread, rank, address, 8, Use::Read);
    let ended = move |cluster: &mut Cluster| cluster.counting_barrier(rank, address).phase & 1 != parity;
    if !ended(cluster) {
        wait_until("a counting barrier", move |cluster| {
            if !ended(cluster) {
                cluster.land(rank, address);
            }
            ended(cluster)
        });
    }
    let cluster = here().0;
    let barrier = &cluster.blocks[rank].counting_barriers[&address];
    if !CLUSTER && barrier.last_remote_phase.is_some_and(|phase| phase + 1 == barrier.phase) {
        fault("a wait for another block's writes acquires only at the scope of its own block");
    }
    cluster.warps[thread / 32].clock.join(&barrier.completed);
}

#[track_caller]
pub fn poll_barrier(address: u32, parity: u32) {
    wait_barrier::<false>(address, parity);
}

#[track_caller]
pub fn arrive_after_copies(address: u32) {
    let (cluster, thread) = here();
    let copies: Vec<_> = cluster.copies[thread].pending.drain(..).map(|(_, copy)| copy).collect();
    let bytes = copies.iter().map(|copy| copy.data.len() as u32).sum();
    cluster.counting_barrier(cluster.rank(thread), address).writes.extend(copies);
    arrive_expecting(address, bytes);
}

#[track_caller]
fn write_counted(path: Path, rank: usize, to: u32, data: &[u8], barrier: u32) {
    let write = PendingCopy::start(path, rank, to, data);
    let (cluster, thread) = here();
    cluster.released_into(thread, rank, barrier).writes.push(write);
}

#[track_caller]
pub fn bulk_copy(to: u32, from: u64, bytes: u32, barrier: u32) {
    if bytes == 0 || !bytes.is_multiple_of(16) {
        fault(format!("misaligned: a bulk copy of {bytes} bytes"));
    }
    let (cluster, thread) = here();
    write_counted(Path::Async, cluster.rank(thread), to, read_global(from, bytes as usize, Path::Async), barrier);
}

#[track_caller]
pub fn bulk_prefetch(from: u64, bytes: u32) {
    global(from, bytes as usize);
}

#[track_caller]
pub fn bulk_send(rank: u32, to: u32, from: u32, bytes: u32, barrier: u32) {
    let (cluster, thread) = here();
    if rank as usize == cluster.rank(thread) {
        fault("a block sent a bulk copy to itself");
    }
    let data = cluster.shared_by(Path::Async, thread, cluster.rank(thread), from, bytes as usize, Use::Read).to_vec();
    write_counted(Path::Async, rank as usize, to, &data, barrier);
}

#[track_caller]
pub fn send(rank: u32, to: u32, bytes: usize, words: [u32; 4], barrier: u32) {
    write_counted(Path::Plain, rank as usize, to, &bytes_of(words)[..bytes], barrier);
}

#[inline(never)]
#[track_caller]
pub fn copy_async(to: u32, from: u64, bytes: usize, wanted: bool) {
    let data = if wanted { read_global(from, bytes, Path::Plain) } else { &[0; 16][..bytes] };
    let (cluster, thread) = here();
    let copy = for_size!(bytes, PendingCopy::start(Path::Plain, cluster.rank(thread), to, &data[..bytes]));
    let copies = &mut here().0.copies[thread];
    copies.pending.push_back((copies.committed_groups, copy));
}

pub fn commit_copies() {
    let (cluster, thread) = here();
    cluster.copies[thread].committed_groups += 1;
}

#[inline(never)]
#[track_caller]
pub fn wait_copies<const PENDING: u32>() {
    let (cluster, thread) = here();
    let finished = cluster.copies[thread].committed_groups.saturating_sub(PENDING.into());
    while let Some((_, copy)) = cluster.copies[thread].pending.pop_front_if(|(group, _)| *group < finished) {
        let (rank, bytes) = (cluster.rank(thread), copy.data.len());
        for_size!(bytes, cluster.shared(thread, rank, copy.to, bytes, Use::Write).copy_from_slice(&copy.data));
    }
}

pub fn fence_async_shared() {
    let (cluster, thread) = here();
    cluster.warps[thread / 32].clock.fence();
}

pub use fence_async_shared as publish_barriers;
