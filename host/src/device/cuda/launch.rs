//! Puts a plan's steps on a stream: one by one, or as a CUDA graph once the same addresses have come twice.
//!
//! Only the graph lets independent steps run side by side, and skips a long stretch of conditional steps at once.
//! One by one they keep the plan's order, which is also right.

use super::driver::{self, Code, Handle, LaunchAttribute, LaunchConfig};
use super::graph::{Body, Launch, Node, Nodes};
use super::kernels::Function;
use super::runs::Runs;
use super::stream::{Event, is_capturing};
use super::{Gpu, Graph};
use crate::Result;
use crate::plan::{Bindings, Launches, Step, Stretch, Tuning};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

/// Launching a graph costs the host about as much as a few plain launches.
const FEWEST_STEPS_IN_A_GRAPH: usize = 4;

/// A conditional node pays in place of more launches than this that do nothing. It costs as much as five of them.
const LAUNCHES_OF_A_CONDITION: usize = 7;

/// A launch that does nothing costs as much again for so many blocks.
const BLOCKS_OF_A_LAUNCH: usize = 1500;

/// A plan whose kernels are compiled for one GPU.
pub struct Loaded {
    gpu: &'static Gpu,
    pub launches: Launches,
    /// The kernel of each step.
    functions: Vec<Function>,
    /// The address of the plan's tables.
    tables: u64,
    /// Whether its launches [overlap](super::overlap).
    overlaps: bool,
    /// `None` if the plan is never replayed as a graph.
    runs: Option<Arc<Runs>>,
}

impl Loaded {
    pub fn new(gpu: &'static Gpu, launches: Launches, tuning: &Tuning) -> Result<Self> {
        let kernels = launches.steps.iter().map(|step| step.kernel);
        let functions: Vec<_> =
            gpu.load(kernels.clone()).map(|cache| kernels.map(|kernel| cache[kernel.name]).collect())?;
        for (_, &function) in launches.steps.iter().zip(&functions).filter(|(step, _)| step.grid.block.is_some()) {
            gpu.allow_all_shared_memory(function)?;
        }
        let tables = gpu.keep(&launches.tables)?;
        let overlaps = gpu.overlaps && tuning.overlap != Some(false);
        let runs = (tuning.graph != Some(false) && launches.steps.len() >= FEWEST_STEPS_IN_A_GRAPH).then(Arc::default);
        Ok(Loaded { gpu, launches, functions, tables, overlaps, runs })
    }

    /// # Safety
    /// The addresses hold the plan's operands until `stream`, which belongs to this GPU, has run it.
    pub unsafe fn run(&self, at: &Bindings, stream: Handle) -> Result<()> {
        let (_context, at) = (self.gpu.enter()?, &at.with_tables(self.tables));
        // SAFETY: the caller's promise, here and below.
        let launch_all =
            |stream| (0..self.functions.len()).try_for_each(|step| unsafe { self.launch(step, at, stream) });
        let Some(runs) = &self.runs else { return launch_all(stream) };
        if unsafe { is_capturing(stream) }? {
            return launch_all(stream);
        }
        // A graph only saves time. If it cannot be built through a fault of the GPU, the launches report that.
        runs.replay(at, || self.graph(at), |graph| unsafe { graph.launch(stream) })
            .unwrap_or_else(|| launch_all(stream))
    }

    /// The steps as a graph whose edges are their dependencies. The GPU's context is current.
    fn graph(&self, at: &Bindings) -> Result<Graph> {
        let cost = |step: &Step| 1 + step.grid.blocks as usize / BLOCKS_OF_A_LAUNCH;
        let pays = |stretch: &&Stretch| {
            self.launches.steps[stretch.steps.clone()].iter().map(cost).sum::<usize>() > LAUNCHES_OF_A_CONDITION
        };
        let stretches = Vec::from_iter(self.launches.stretches.iter().filter(pays));
        match self.graph_with(&stretches, at) {
            Err(_) if !stretches.is_empty() => self.graph_with(&[], at),
            built => built,
        }
    }

    /// The same, in which each of these `stretches` is a conditional node.
    fn graph_with(&self, stretches: &[&Stretch], at: &Bindings) -> Result<Graph> {
        let (graph, steps, mut nodes) = (Nodes::new()?, &self.launches.steps, Vec::new());
        let (outer, has_background) = (graph.body(self.overlaps), steps.iter().any(|step| step.is_background));
        // `nodes` has the node of each step before `range`. A body's steps wait only for each other.
        let add = |body: Body, range: Range<usize>, from: usize, nodes: &mut Vec<Node>| {
            for (step, &function) in steps[range.clone()].iter().zip(&self.functions[range]) {
                let after = nodes_of(step.after.iter().filter(|&&earlier| earlier >= from), nodes);
                let (kernel, grid, is_urgent) = (step.kernel, step.grid, has_background && !step.is_background);
                // SAFETY: the function and the parameters are the step's, and the nodes are the body's.
                nodes.push(with_parameters(step, at, |parameters| unsafe {
                    body.add(Launch { kernel, function, grid, parameters, is_urgent }, &after)
                })?);
            }
            Result::Ok(())
        };
        for Stretch { steps: range, flag } in stretches {
            add(outer, nodes.len()..range.start, 0, &mut nodes)?;
            let awaited = steps[range.clone()].iter().flat_map(|step| &step.after);
            let after = nodes_of(awaited.filter(|&&earlier| earlier < range.start), &nodes);
            // SAFETY: the nodes are the graph's.
            let (node, body) = unsafe { graph.add_conditional(self.gpu, outer, at.pointer(*flag), &after) }?;
            add(body, range.clone(), range.start, &mut nodes)?;
            nodes[range.clone()].fill(node);
        }
        add(outer, nodes.len()..steps.len(), 0, &mut nodes)?;
        graph.instantiate(self.gpu, has_background)
    }

    /// Runs the plan, waits for it, and gives the microseconds of each step.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn time_steps(&self, at: &Bindings, stream: Handle) -> Result<Vec<(&'static str, f64)>> {
        let (_context, at) = (self.gpu.enter()?, &at.with_tables(self.tables));
        let events = (0..=self.functions.len()).map(|_| Event::new()).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        unsafe {
            events[0].record(stream)?;
            for step in 0..self.functions.len() {
                self.launch(step, at, stream)?;
                events[step + 1].record(stream)?;
            }
        }
        let steps = self.launches.steps.iter().zip(events.windows(2));
        steps.map(|(step, ends)| Ok((step.kernel.name, ends[1].microseconds_since(&ends[0])?))).collect()
    }

    /// # Safety
    /// As for [`run`](Self::run), and the GPU's context is current.
    unsafe fn launch(&self, index: usize, at: &Bindings, stream: Handle) -> Result<()> {
        let (step, Function(function)) = (&self.launches.steps[index], self.functions[index]);
        let attributes = [LaunchAttribute::overlapping(), LaunchAttribute::cluster(step.grid.cluster)];
        let attributes = &attributes[usize::from(!self.overlaps)..1 + usize::from(step.grid.cluster > 1)];
        let config = LaunchConfig {
            grid: [step.grid.blocks, 1, 1],
            block: [step.grid.threads(step.kernel), 1, 1],
            shared_bytes: step.grid.shared_bytes(step.kernel),
            stream,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        };
        // SAFETY: the parameters are the kernel's, and the driver copies them before it returns.
        match with_parameters(step, at, |all| unsafe { driver::cuLaunchKernelEx(&config, function, all, null_mut()) }) {
            Code::SUCCESS => Ok(()),
            code => Err(code.error(&format!("launch {}", step.kernel.name))),
        }
    }
}

/// The nodes of `steps`, each once.
fn nodes_of<'a>(steps: impl Iterator<Item = &'a usize>, nodes: &[Node]) -> Vec<Node> {
    let mut found = Vec::from_iter(steps.map(|&step| nodes[step]));
    found.sort_unstable();
    found.dedup();
    found
}

/// Calls `launch` with pointers to the two parameters of the step's kernel: its argument struct and its condition.
fn with_parameters<R>(step: &Step, at: &Bindings, mut launch: impl FnMut(*const *const u8) -> R) -> R {
    let (condition, mut result) = (step.condition_address(at), None);
    (step.with_arguments)(at, &mut |arguments| {
        result = Some(launch([arguments, (&raw const condition).cast()].as_ptr()))
    });
    result.expect("a step passes its arguments on")
}
