//! The state of one emulated cluster, and the running thread's way to it.

use super::asynchronous::{Copies, CountingBarrier};
use super::global_races::{Acquire, History};
use super::races::{Clock, Shadow};
use super::scheduler::Fault;
use super::sync::{Gathering, WarpBarrier};
use super::wgmma::Products;
use corosensei::Yielder;
use foldhash::HashMap;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::ops::Range;
use std::panic::{Location, resume_unwind};
use std::ptr;
use std::rc::Rc;

/// Fresh shared memory is filled with this byte, which makes NaN in every floating-point type.
pub const POISON: u8 = 0xff;

/// Where shared memory starts, as on Hopper, whose first KiB is reserved.
pub const SHARED_BASE: u32 = 1024;

pub struct Block {
    pub shared: Vec<u8>,
    pub shadows: Vec<Shadow>,
    pub named_barriers: [WarpBarrier; 16],
    pub counting_barriers: HashMap<u32, CountingBarrier>,
    pub running_threads: usize,
}

pub struct Warp {
    /// That of its block in the cluster.
    pub rank: usize,
    pub clock: Clock,
    pub acquires: Vec<Acquire>,
    pub gathering: Gathering,
    pub products: Products,
}

/// Threads and warps are numbered through the whole cluster.
pub struct Cluster {
    pub first_block: u32,
    pub grid_size: u32,
    pub block_size: usize,
    pub regions: Vec<Range<u64>>,
    pub history: Rc<RefCell<History>>,
    pub blocks: Vec<Block>,
    pub warps: Vec<Warp>,
    pub barrier: WarpBarrier,
    /// Each thread's own.
    pub copies: Vec<Copies>,
    /// Each thread's way back to the scheduler, once it has started.
    pub yielders: Vec<*const Yielder<(), *const Wait>>,
    /// The thread that is running.
    pub running: usize,
}

/// What a suspended thread waits for. It lives on that thread's stack.
pub struct Wait {
    /// It is absent where the thread waits only until its warp no longer [holds](Gathering::holds) it.
    pub over: Option<*const dyn Fn(&mut Cluster) -> bool>,
    pub what: &'static str,
    pub site: &'static Location<'static>,
}

thread_local! {
    /// The cluster of the thread that is running.
    pub static RUNNING: Cell<*mut Cluster> = const { Cell::new(ptr::null_mut()) };
}

/// The running thread's cluster, and its index there. The reference must not be kept across a wait.
#[inline]
pub fn here<'a>() -> (&'a mut Cluster, usize) {
    // SAFETY: one coroutine runs at a time, and the scheduler keeps the cluster in place until all have ended.
    let cluster = unsafe { RUNNING.get().as_mut() }.expect("a kernel was called outside the emulator");
    let thread = cluster.running;
    (cluster, thread)
}

/// Lets other threads run until `over` holds. It always gives them a turn, which is what shuffles the warps.
#[track_caller]
pub fn wait_until(what: &'static str, over: impl Fn(&mut Cluster) -> bool + 'static) {
    suspend(&Wait { over: Some(&raw const over), what, site: Location::caller() })
}

#[inline]
pub fn suspend(wait: &Wait) {
    let (cluster, thread) = here();
    // SAFETY: the yielder outlives its coroutine's body.
    unsafe { &*cluster.yielders[thread] }.suspend(wait);
}

/// Ends the launch, blaming the running thread.
#[cold]
#[track_caller]
pub fn fault(cause: impl Display) -> ! {
    let (cluster, thread) = here();
    let site = cluster.warps[thread / 32].gathering.running_site().unwrap_or(Location::caller());
    resume_unwind(Box::new(Fault(format!("{cause}: {} at {site}", cluster.name(thread)))))
}

impl Cluster {
    pub fn rank(&self, thread: usize) -> usize {
        self.warps[thread / 32].rank
    }

    /// A thread, in words.
    pub fn name(&self, thread: usize) -> String {
        format!("thread {} of block {}", thread % self.block_size, self.first_block as usize + self.rank(thread))
    }
}
