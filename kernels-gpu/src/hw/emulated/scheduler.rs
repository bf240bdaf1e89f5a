//! Runs a launch: a few clusters at a time. They start in a seeded random order, and their warps take turns in one.

use super::global_races::History;
use super::machine::{Block, Cluster, POISON, RUNNING, Wait, Warp, here};
use super::races::{Clock, Shadow};
use crate::entry::{Grid, KernelInfo};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::{fmt, ptr};

/// Enough for blocks to overtake each other, and few enough that a kernel which needs all at once deadlocks.
const RESIDENT_CLUSTERS: usize = 3;

/// Linux lets a process map about 32,000 stacks, and several launches may run at once. So large clusters run fewer at a time.
const RESIDENT_THREADS: usize = 6144;

/// The most times that a warp goes on before another has a turn.
const LONGEST_TURN: u32 = 48;

const STACK_BYTES: usize = 512 * 1024;

thread_local! {
    /// Mapping a stack costs more than running most threads.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// A kernel did something that is undefined, or would hang, on a GPU.
#[derive(Debug)]
pub struct Fault(pub String);

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// One launch on the emulator.
pub struct Launch<'a> {
    pub kernel: &'a KernelInfo,
    pub grid: Grid,
    /// The kernel's argument struct.
    pub arguments: *const u8,
    /// The host addresses that stand for global memory.
    pub regions: &'a [Range<u64>],
    /// Decides the order of the clusters and of the warps.
    pub seed: u64,
}

/// Runs a launch to its end.
///
/// # Safety
/// `arguments` points to the kernel's argument struct, and the kernel's use of `regions` is valid for the call.
pub unsafe fn emulate(launch: &Launch) -> Result<(), Fault> {
    let outcome = catch_unwind(AssertUnwindSafe(|| run(launch)));
    RUNNING.set(ptr::null_mut());
    SPARE_STACKS.with_borrow_mut(|stacks| stacks.truncate(RESIDENT_THREADS / 2));
    outcome
        .unwrap_or_else(|payload| match payload.downcast::<Fault>() {
            Ok(fault) => Err(*fault),
            Err(panic) => Err(Fault(panic.downcast_ref::<String>().cloned().unwrap_or("a thread panicked".into()))),
        })
        .map_err(|Fault(cause)| Fault(format!("{}: {cause}", launch.kernel.name)))
}

fn run(launch: &Launch) -> Result<(), Fault> {
    let mut random = fastrand::Rng::with_seed(launch.seed);
    // A GPU promises no order either.
    let mut unstarted: Vec<u32> = (0..launch.grid.blocks).step_by(launch.grid.cluster as usize).collect();
    random.shuffle(&mut unstarted);
    let mut unstarted = unstarted.into_iter();
    let (mut resident, history) = (Vec::<Resident>::new(), Rc::default());
    let threads = (launch.grid.threads(launch.kernel) * launch.grid.cluster) as usize;
    let most_resident = (RESIDENT_THREADS / threads).clamp(1, RESIDENT_CLUSTERS);
    loop {
        resident.retain(|cluster| cluster.threads.iter().any(Option::is_some));
        let room = most_resident - resident.len();
        resident
            .extend(unstarted.by_ref().take(room).map(|first_block| Resident::start(launch, first_block, &history)));
        if resident.is_empty() {
            return Ok(());
        }
        let warps = resident[0].threads.len() / 32;
        let mut order: Vec<usize> = (0..resident.len() * warps).collect();
        random.shuffle(&mut order);
        let mut progressed = false;
        for index in order {
            let (cluster, turn) = (&mut resident[index / warps], random.u32(1..=LONGEST_TURN));
            progressed |= (0..turn).take_while(|_| cluster.advance(index % warps, random.bool())).count() > 0;
        }
        if !progressed {
            return Err(deadlock(&resident));
        }
    }
}

/// Names one thread for each place where threads are stuck.
fn deadlock(resident: &[Resident]) -> Fault {
    let mut places = std::collections::BTreeMap::new();
    for cluster in resident {
        for (index, thread) in cluster.threads.iter().enumerate() {
            if let Some(wait) = thread.as_ref().and_then(Thread::wait) {
                let is_barred = cluster.state.warps[index / 32].gathering.holds_all();
                let place = format!("waits for {} at {}", if is_barred { "a barrier" } else { wait.what }, wait.site);
                places.entry(place).or_insert_with(|| cluster.state.name(index));
            }
        }
    }
    let stuck: Vec<String> = places.iter().map(|(place, thread)| format!("{thread} {place}")).collect();
    Fault(format!("deadlock or divergent barrier: {}", stuck.join("; ")))
}

struct Thread {
    coroutine: Coroutine<(), *const Wait, ()>,
    /// Null until the thread has started.
    wait: *const Wait,
}

impl Thread {
    fn wait(&self) -> Option<&Wait> {
        // SAFETY: it lives on the stack of this thread, which is suspended.
        unsafe { self.wait.as_ref() }
    }
}

struct Resident {
    /// `None` once a thread has ended.
    threads: Vec<Option<Thread>>,
    state: Box<Cluster>,
}

impl Resident {
    fn start(launch: &Launch, first_block: u32, history: &Rc<RefCell<History>>) -> Resident {
        let Launch { kernel, grid, .. } = *launch;
        let (block_size, shared_bytes) = (grid.threads(kernel) as usize, grid.shared_bytes(kernel) as usize);
        assert!(block_size.is_multiple_of(32), "a block is whole warps");
        let thread_count = block_size * launch.grid.cluster as usize;
        let block = |_| Block {
            shared: vec![POISON; shared_bytes],
            shadows: vec![Shadow::default(); shared_bytes.div_ceil(4)],
            named_barriers: Default::default(),
            counting_barriers: Default::default(),
            running_threads: block_size,
        };
        let warp = |index| Warp {
            rank: 32 * index / block_size,
            clock: Clock::start(index, thread_count / 32),
            acquires: Vec::new(),
            gathering: Default::default(),
            products: Default::default(),
        };
        let state = Box::new(Cluster {
            first_block,
            grid_size: launch.grid.blocks,
            block_size,
            regions: launch.regions.to_vec(),
            history: history.clone(),
            blocks: (0..launch.grid.cluster).map(block).collect(),
            warps: (0..thread_count / 32).map(warp).collect(),
            barrier: Default::default(),
            copies: vec![Default::default(); thread_count],
            yielders: vec![ptr::null(); thread_count],
            running: 0,
        });
        let (run_thread, arguments) = (launch.kernel.run_thread, launch.arguments);
        let thread = |_| {
            let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
            let stack = stack.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok).unwrap_or_else(|error| {
                let bytes = thread_count * STACK_BYTES;
                resume_unwind(Box::new(Fault(format!("its threads' stacks need {bytes} bytes of memory: {error}"))))
            });
            let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
                let (cluster, thread) = here();
                cluster.yielders[thread] = yielder;
                // SAFETY: the caller of `emulate` vouches for the arguments.
                unsafe { run_thread(arguments) }
            });
            Some(Thread { coroutine, wait: ptr::null() })
        };
        Resident { threads: (0..thread_count).map(thread).collect(), state }
    }

    /// Runs each lane of `warp` that can go on, up to its next wait. Tells whether there was one.
    fn advance(&mut self, warp: usize, backwards: bool) -> bool {
        if self.state.warps[warp].gathering.holds_all() {
            return false;
        }
        let mut progressed = false;
        RUNNING.set(&raw mut *self.state);
        for lane in (0..32).map(|lane| if backwards { 31 - lane } else { lane }) {
            let index = warp * 32 + lane;
            let Some(thread) = &mut self.threads[index] else { continue };
            self.state.running = index;
            // SAFETY: the condition lives beside the wait.
            let is_unmet = |over: *const dyn Fn(&mut Cluster) -> bool| !unsafe { (*over)(here().0) };
            if self.state.warps[warp].gathering.holds(lane)
                || thread.wait().and_then(|wait| wait.over).is_some_and(is_unmet)
            {
                continue;
            }
            progressed = true;
            match thread.coroutine.resume(()) {
                CoroutineResult::Yield(wait) => thread.wait = wait,
                CoroutineResult::Return(()) => {
                    let ended = self.threads[index].take().map(|thread| thread.coroutine.into_stack());
                    SPARE_STACKS.with_borrow_mut(|stacks| stacks.extend(ended));
                    let rank = self.state.rank(index);
                    self.state.blocks[rank].running_threads -= 1;
                }
            }
        }
        progressed
    }
}
