//! CUDA graphs, built node by node.
//!
//! Stream capture would be shorter, but a thread that synchronises the context during a capture fails, and so does the
//! capture.

use super::Gpu;
use super::driver::{self, Handle, KernelNode, LaunchAttribute};
use super::kernels::Function;
use crate::Result;
use crate::plan::Step;
use std::ptr::{null, null_mut};

/// A graph in the making. It lives and dies while one context is current, and may be null.
pub struct Nodes(pub(super) Handle);

impl Nodes {
    pub fn new() -> Result<Self> {
        let mut graph = null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { driver::cuGraphCreate(&mut graph, 0) }.check("create a graph")?;
        Ok(Nodes(graph))
    }

    /// Adds the launch of `step`, which waits for the nodes `after`, and returns its node.
    ///
    /// # Safety
    /// `function` is the step's kernel, `parameters` points to its parameters, and the nodes are of this graph.
    pub unsafe fn add(
        &self,
        step: &Step,
        Function(function): Function,
        parameters: *const *const u8,
        after: &[Handle],
        is_urgent: bool,
    ) -> Result<Handle> {
        let launch = KernelNode {
            function,
            grid: [step.grid.blocks, 1, 1],
            block: [step.kernel.threads, 1, 1],
            shared_bytes: step.kernel.shared_bytes,
            parameters,
            unused: [null_mut(); 3],
        };
        let (mut node, first) = (null_mut(), if after.is_empty() { null() } else { after.as_ptr() });
        // SAFETY: the caller's promise. The driver copies the parameters and the attribute before it returns.
        unsafe {
            driver::cuGraphAddKernelNode_v2(&mut node, self.0, first, after.len(), &launch).check("build a graph")?;
            let cluster = (step.grid.cluster > 1).then(|| LaunchAttribute::cluster(step.grid.cluster));
            for attribute in cluster.into_iter().chain(is_urgent.then(LaunchAttribute::urgent)) {
                driver::cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value).check("build a graph")?;
            }
        }
        Ok(node)
    }

    /// Unless it `has_priorities` of its own, it runs at that of the stream.
    pub fn instantiate(self, gpu: &'static Gpu, has_priorities: bool) -> Result<Graph> {
        let (mut executable, flags) = (null_mut(), if has_priorities { driver::GRAPH_USES_NODE_PRIORITY } else { 0 });
        // SAFETY: the driver writes one handle, which does not depend on `self` afterwards.
        unsafe { driver::cuGraphInstantiateWithFlags(&mut executable, self.0, flags) }.check("instantiate a graph")?;
        Ok(Graph { gpu, executable })
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the graph is destroyed once.
            let _ = unsafe { driver::cuGraphDestroy(self.0) };
        }
    }
}

/// Launches with their addresses, ready to be put on a stream all at once.
pub struct Graph {
    gpu: &'static Gpu,
    executable: Handle,
}

// SAFETY: a graph may pass between threads. It is not `Sync`, since only one may use it at a time.
unsafe impl Send for Graph {}

impl Graph {
    /// Puts the launches on `stream`.
    ///
    /// # Safety
    /// `stream` is a live stream of the same GPU, and the launches' addresses are still valid.
    pub unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let _context = self.gpu.enter()?;
        // SAFETY: the caller's promise.
        unsafe { driver::cuGraphLaunch(self.executable, stream) }.check("launch a graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _context = self.gpu.enter();
        // SAFETY: the graph is destroyed once. The driver frees it when its launches have finished.
        let _ = unsafe { driver::cuGraphExecDestroy(self.executable) };
    }
}
