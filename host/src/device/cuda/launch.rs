//! Puts a plan's steps on a stream: one by one, or as a CUDA graph once the same addresses have come twice.

use super::driver::{self, Code, Handle, LaunchAttribute, LaunchConfig};
use super::kernels::Function;
use super::stream::{Event, despite_captures, is_capturing};
use super::{Gpu, Graph, Stream};
use crate::Result;
use crate::plan::{Bindings, Launches, Step};
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

/// Launching a graph costs the host about as much as a few plain launches.
const FEWEST_STEPS_IN_A_GRAPH: usize = 4;

/// How many sets of addresses a plan remembers. A caller's pool of buffers is seldom larger.
const REMEMBERED_RUNS: usize = 64;

/// A plan whose kernels are compiled for one GPU.
pub struct Loaded {
    gpu: &'static Gpu,
    pub launches: Launches,
    /// The kernel of each step that has one.
    functions: Vec<Option<Function>>,
    /// The latest first. `None` if the plan is never replayed as a graph.
    runs: Option<Mutex<VecDeque<Run>>>,
}

/// The addresses of an earlier run, and their graph if they have come again since.
struct Run {
    arguments: Vec<u64>,
    workspace: u64,
    graph: Option<Graph>,
}

impl Loaded {
    pub fn new(gpu: &'static Gpu, launches: Launches, allow_graphs: bool) -> Result<Self> {
        let kernels = launches.steps.iter().map(|step| match step {
            Step::Launch { kernel, .. } => Some(*kernel),
            Step::Zero { .. } => None,
        });
        let cache = gpu.load(kernels.clone().flatten())?;
        let functions = kernels.map(|kernel| Some(cache[kernel?.name])).collect();
        let runs = (allow_graphs && launches.steps.len() >= FEWEST_STEPS_IN_A_GRAPH).then(Mutex::default);
        Ok(Loaded { gpu, launches, functions, runs })
    }

    /// # Safety
    /// The addresses hold the plan's operands until `stream`, which belongs to this GPU, has run it.
    pub unsafe fn run(&self, at: &Bindings, stream: Handle) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the caller's promise, here and below.
        let launch_all =
            |stream| (0..self.functions.len()).try_for_each(|step| unsafe { self.launch(step, at, stream) });
        let Some(runs) = &self.runs else { return launch_all(stream) };
        if unsafe { is_capturing(stream) }? {
            return launch_all(stream);
        }

        // The driver allows one thread at a time to touch a graph, so the lock is held through its launch.
        let mut runs = runs.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(index) = runs.iter().position(|run| run.arguments == at.arguments && run.workspace == at.workspace)
        else {
            runs.truncate(REMEMBERED_RUNS - 1);
            runs.push_front(Run { arguments: at.arguments.to_vec(), workspace: at.workspace, graph: None });
            drop(runs);
            return launch_all(stream);
        };
        runs.make_contiguous()[..=index].rotate_right(1);
        let graph = match &mut runs[0].graph {
            Some(graph) => graph,
            // The caller's stream may be the default one, which cannot be captured.
            none => none.insert(despite_captures(|| {
                let recorder = Stream::new(self.gpu)?;
                recorder.capture(|| launch_all(recorder.handle()))
            })?),
        };
        unsafe { graph.launch(stream) }
    }

    /// Runs the plan, waits for it, and gives the microseconds of each step.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn time_steps(&self, at: &Bindings, stream: Handle) -> Result<Vec<(&'static str, f64)>> {
        let _context = self.gpu.enter()?;
        let events = (0..=self.functions.len()).map(|_| Event::new()).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        unsafe {
            events[0].record(stream)?;
            for step in 0..self.functions.len() {
                self.launch(step, at, stream)?;
                events[step + 1].record(stream)?;
            }
        }
        let name = |step: &Step| match step {
            Step::Launch { kernel, .. } => kernel.name,
            Step::Zero { .. } => "zero",
        };
        let steps = self.launches.steps.iter().zip(events.windows(2));
        steps.map(|(step, ends)| Ok((name(step), ends[1].microseconds_since(&ends[0])?))).collect()
    }

    /// # Safety
    /// As for [`run`](Self::run), and the GPU's context is current.
    unsafe fn launch(&self, step: usize, at: &Bindings, stream: Handle) -> Result<()> {
        match &self.launches.steps[step] {
            Step::Zero { words: 0, .. } => Ok(()),
            Step::Zero { buffer, offset_bytes, words } => {
                let address = at.address(*buffer).wrapping_add(*offset_bytes as u64);
                // SAFETY: the words lie in an operand of the plan.
                unsafe { driver::cuMemsetD32Async(address, 0, *words, stream) }.check("zero memory on the GPU")
            }
            Step::Launch { kernel, grid, with_arguments } => {
                let Function(function) = self.functions[step].expect("every launch has a function");
                let cluster = LaunchAttribute::cluster(grid.cluster);
                let config = LaunchConfig {
                    grid: [grid.blocks, 1, 1],
                    block: [kernel.threads, 1, 1],
                    shared_bytes: kernel.shared_bytes,
                    stream,
                    attributes: &cluster,
                    attribute_count: u32::from(grid.cluster > 1),
                };
                let mut result = Ok(());
                with_arguments(at, &mut |arguments| {
                    // SAFETY: the kernel's one parameter is this struct, which the driver copies before it returns.
                    let code = unsafe { driver::cuLaunchKernelEx(&config, function, &arguments, null_mut()) };
                    if code != Code::SUCCESS {
                        result = Err(code.error(&format!("launch {}", kernel.name)));
                    }
                });
                result
            }
        }
    }
}
