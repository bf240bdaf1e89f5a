//! CUDA graphs, built node by node.
//!
//! Stream capture would be shorter, but a thread that synchronises the context during a capture fails, and so does the
//! capture.

use super::Gpu;
use super::driver::{self, ConditionalNode, Handle, KernelNode, LaunchAttribute};
use super::kernels::Function;
use crate::Result;
use kernels_gpu::condition;
use kernels_gpu::entry::{Grid, KernelInfo};
use kernels_gpu::hw::global::Global;
use std::ptr::{null, null_mut};

/// A launch, as a node takes it.
pub struct Launch {
    pub kernel: &'static KernelInfo,
    pub function: Function,
    pub grid: Grid,
    pub parameters: *const *const u8,
    pub is_urgent: bool,
}

/// A node, and whether a launch that follows it may [overlap](super::overlap) it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    handle: Handle,
    is_overlapped: bool,
}

/// A graph, or the body of one of its conditional nodes, while it is in the making.
#[derive(Clone, Copy)]
pub struct Body {
    graph: Handle,
    overlaps: bool,
}

impl Body {
    /// Adds a launch, which waits for the nodes `after`, and returns its node.
    ///
    /// # Safety
    /// The function and the parameters are the kernel's, the graph is alive, and the nodes are of this body.
    pub unsafe fn add(self, launch: Launch, after: &[Node]) -> Result<Node> {
        let Launch { kernel, function: Function(function), grid, parameters, is_urgent } = launch;
        let launch = KernelNode {
            function,
            grid: [grid.blocks, 1, 1],
            block: [grid.threads(kernel), 1, 1],
            shared_bytes: grid.shared_bytes(kernel),
            parameters,
            unused: [null_mut(); 3],
        };
        let (overlapped, after) = match after {
            [Node { handle, is_overlapped: true }] => (Some(handle), Vec::new()),
            _ => (None, after.iter().map(|node| node.handle).collect()),
        };
        let (mut node, first) = (null_mut(), if after.is_empty() { null() } else { after.as_ptr() });
        // SAFETY: the caller's promise. The driver copies the parameters and the attribute before it returns.
        unsafe {
            driver::cuGraphAddKernelNode_v2(&mut node, self.graph, first, after.len(), &launch)
                .check("build a graph")?;
            if let Some(earlier) = overlapped {
                driver::cuGraphAddDependencies_v2(self.graph, earlier, &node, &driver::OVERLAPPING_EDGE, 1)
                    .check("build a graph")?;
            }
            let cluster = (grid.cluster > 1).then(|| LaunchAttribute::cluster(grid.cluster));
            for attribute in cluster.into_iter().chain(is_urgent.then(LaunchAttribute::urgent)) {
                driver::cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value).check("build a graph")?;
            }
        }
        Ok(Node { handle: node, is_overlapped: self.overlaps })
    }
}

/// A graph in the making. It lives and dies while one context is current, and may be null.
pub struct Nodes(pub(super) Handle);

impl Nodes {
    pub fn new() -> Result<Self> {
        let mut graph = null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { driver::cuGraphCreate(&mut graph, 0) }.check("create a graph")?;
        Ok(Nodes(graph))
    }

    /// Its outermost nodes, whose launches [overlap](super::overlap) or do not.
    pub fn body(&self, overlaps: bool) -> Body {
        Body { graph: self.0, overlaps }
    }

    /// Adds to the `outer` body a node that waits for those `after`, and then runs its body unless the word `flag` is
    /// zero. It returns the node and the empty body. A driver before CUDA 12.3 refuses.
    ///
    /// # Safety
    /// The nodes are of this graph.
    pub unsafe fn add_conditional(
        &self,
        gpu: &Gpu,
        outer: Body,
        flag: Global<u32>,
        after: &[Node],
    ) -> Result<(Node, Body)> {
        let (context, mut handle, mut node) = (gpu.context()?, 0, null_mut());
        // SAFETY: the driver writes one handle.
        unsafe { driver::cuGraphConditionalHandleCreate(&mut handle, self.0, context, 0, 0) }.check("build a graph")?;
        let kernel = &condition::instances::<f32>()[0].info;
        let function = gpu.load([kernel].into_iter())?[kernel.name];
        let (arguments, always) = (condition::Arguments { handle, flag }, 0_u64);
        let parameters = [(&raw const arguments).cast::<u8>(), (&raw const always).cast()];
        let launch =
            Launch { kernel, function, grid: Grid::blocks(1), parameters: parameters.as_ptr(), is_urgent: false };
        let mut conditional = ConditionalNode::new(handle, context);
        // SAFETY: the caller's promise, and the launch is the kernel's own. On success the driver has listed one body.
        unsafe {
            let decided = outer.add(launch, after)?.handle;
            driver::cuGraphAddNode(&mut node, self.0, &decided, 1, &mut conditional).check("build a graph")?;
            Ok((Node { handle: node, is_overlapped: false }, Body { graph: *conditional.bodies, ..outer }))
        }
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
