//! Finds races on global memory within one launch.
//!
//! As in shared memory, each word remembers its last write and its last read, and the [clocks](super::races) of warps
//! order the accesses of one cluster. Between clusters, order passes only from a release to an acquire. A release adds
//! to its counter all the accesses that are known to come before it. An acquire takes those over, and is itself an
//! event of its warp: whichever thread's clock covers that event knows them too.

use super::machine::{Cluster, fault, here};
use super::races::{Access, Clock, Path, Shadow, Trace, Use};
use foldhash::HashMap;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The words whose histories are allocated together. Few, since a kernel may touch only the start of each long row.
const PAGE_WORDS: usize = 64;

/// What the clusters of a launch share.
#[derive(Default)]
pub struct History {
    /// The threads in these are numbered through the whole launch.
    pages: HashMap<u64, Box<[Shadow; PAGE_WORDS]>>,
    /// What has been released into the counter at each address.
    released: HashMap<u64, Past>,
}

/// Numbered through the whole launch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Actor {
    Warp(u32),
    /// A thread that releases vouches for its own latest accesses, but not for those of the other lanes.
    Thread(u32),
}

/// A set of accesses: those of each actor up to an epoch.
#[derive(Clone, Default)]
struct Past(BTreeMap<Actor, u32>);

impl Past {
    fn epoch(&self, actor: Actor) -> u32 {
        self.0.get(&actor).copied().unwrap_or(0)
    }

    fn holds(&self, Access { thread, epoch }: Access) -> bool {
        epoch <= self.epoch(Actor::Warp(thread / 32)) || epoch <= self.epoch(Actor::Thread(thread))
    }

    fn holds_all(&self, other: &Past) -> bool {
        other.0.iter().all(|(&actor, &epoch)| epoch <= self.epoch(actor))
    }

    fn add(&mut self, actor: Actor, epoch: u32) {
        let known = self.0.entry(actor).or_default();
        *known = epoch.max(*known);
    }

    fn join(&mut self, other: &Past) {
        other.0.iter().for_each(|(&actor, &epoch)| self.add(actor, epoch));
    }
}

/// An acquire by some lanes of a warp.
pub struct Acquire {
    epoch: u32,
    lanes: u32,
    /// Whether a proxy fence has followed, without which it does not count for bulk copies.
    fenced: bool,
    /// What this and the warp's earlier acquires have learnt.
    past: Rc<Past>,
}

impl Cluster {
    /// The number in the launch of the cluster's first thread.
    fn first_thread(&self) -> u32 {
        self.first_block * self.block_size as u32
    }

    fn clock(&self, thread: usize) -> &Clock {
        &self.warps[thread / 32].clock
    }

    /// The last acquire of each warp that comes before what `thread` does next by `path`.
    fn acquired(&self, thread: usize, path: Path) -> impl Iterator<Item = &Past> {
        self.warps.iter().enumerate().filter_map(move |(index, warp)| {
            let counts = |acquire: &&Acquire| {
                let lane =
                    if acquire.lanes >> (thread % 32) & 1 != 0 { thread as u32 % 32 } else { acquire.lanes.ilog2() };
                let event = Access { thread: 32 * index as u32 + lane, epoch: acquire.epoch };
                self.clock(thread).covers(event, thread) && (acquire.fenced || path != Path::Async)
            };
            warp.acquires.iter().rfind(counts).map(|acquire| &*acquire.past)
        })
    }

    /// Whether `earlier` is ordered before what `thread` does next by `path`.
    fn follows(&self, thread: usize, path: Path, earlier: Access) -> bool {
        let local = Access { thread: earlier.thread.wrapping_sub(self.first_thread()), ..earlier };
        ((local.thread as usize) < 32 * self.warps.len() && self.clock(thread).covers(local, thread))
            || self.acquired(thread, path).any(|past| past.holds(earlier))
    }
}

/// Checks and records this use of global memory by the running thread.
#[track_caller]
pub fn record(address: u64, bytes: usize, how: Use, path: Path) {
    let (cluster, thread) = here();
    let access =
        Access { thread: cluster.first_thread() + thread as u32, epoch: cluster.clock(thread).epoch(thread / 32) };
    let now = Trace { access, path };
    // Neighbouring words mostly have the same history.
    let mut cleared = Access::default();
    let mut check = |what: &str, earlier: Trace, word: u64| {
        if earlier.access.epoch == 0
            || earlier.access == cleared
            || (earlier.path == Path::Atomic && path == Path::Atomic)
        {
            return None;
        }
        cleared = earlier.access;
        (!cluster.follows(thread, path, earlier.access)).then(|| {
            let (block, other) =
                (cleared.thread as usize / cluster.block_size, cleared.thread as usize % cluster.block_size);
            let lack = if cluster.follows(thread, Path::Plain, cleared) { ", with no proxy fence" } else { "" };
            let rival = format!("a {what} by thread {other} of block {block}");
            format!("race on global address {:#x} between {rival} and this {how:?}{lack}", 4 * word)
        })
    };

    let mut history = cluster.history.borrow_mut();
    let (mut word, end) = (address / 4, (address + bytes as u64).div_ceil(4));
    while word < end {
        let page = history.pages.entry(word / PAGE_WORDS as u64);
        let page = page.or_insert_with(|| Box::new([Shadow::default(); PAGE_WORDS]));
        for shadow in page[word as usize % PAGE_WORDS..].iter_mut().take((end - word) as usize) {
            let race = check("write", shadow.write, word)
                .or_else(|| if how == Use::Write { check("read", shadow.read, word) } else { None });
            if let Some(race) = race {
                fault(race);
            }
            // Two threads may own the halves of one word, so half words leave no history.
            if bytes >= 4 {
                *(if how == Use::Write { &mut shadow.write } else { &mut shadow.read }) = now;
            }
            word += 1;
        }
    }
}

/// Adds to the counter at `address` every access that comes before the running thread's next.
pub fn release(address: u64) {
    let (cluster, thread) = here();
    {
        let (mut history, first) = (cluster.history.borrow_mut(), cluster.first_thread());
        let released = history.released.entry(address).or_default();
        cluster.acquired(thread, Path::Plain).for_each(|past| released.join(past));
        for warp in 0..cluster.warps.len() {
            let over = cluster.clock(thread).epoch(warp) - u32::from(warp == thread / 32);
            released.add(Actor::Warp(first / 32 + warp as u32), over);
        }
        released.add(Actor::Thread(first + thread as u32), cluster.clock(thread).epoch(thread / 32));
    }
    cluster.warps[thread / 32].clock.tick(thread / 32);
}

/// Lets the running thread know what has been released into the counter at `address`.
pub fn acquire(address: u64) {
    let (cluster, thread) = here();
    let history = cluster.history.borrow();
    let Some(released) = history.released.get(&address) else { return };
    let warp = &mut cluster.warps[thread / 32];
    let (epoch, lanes) = (warp.clock.epoch(thread / 32), 1 << (thread % 32));
    let mut past = warp.acquires.last().map(|last| last.past.clone()).unwrap_or_default();
    if !past.holds_all(released) {
        Rc::make_mut(&mut past).join(released);
    }
    match warp.acquires.last_mut() {
        Some(last) if last.epoch == epoch && Rc::ptr_eq(&last.past, &past) => last.lanes |= lanes,
        _ => warp.acquires.push(Acquire { epoch, lanes, fenced: false, past }),
    }
}

/// Lets bulk copies rely on what the running thread's warp has acquired.
pub fn fence_async_global() {
    let (cluster, thread) = here();
    if let Some(last) = cluster.warps[thread / 32].acquires.last_mut() {
        last.fenced = true;
    }
}
