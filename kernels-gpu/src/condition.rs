//! Tells a conditional node of a CUDA graph whether to run its steps.

use crate::hw::global::Global;
use crate::hw::thread::{set_graph_condition, thread_idx_x};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    /// The node's `CUgraphConditionalHandle`.
    pub handle: u64,
    pub flag: Global<u32>,
}

#[inline(always)]
pub fn pass_on(Arguments { handle, flag }: Arguments) {
    if thread_idx_x() == 0 {
        set_graph_condition(handle, flag.load() != 0);
    }
}

crate::entry::kernels! {
    /// The instance of [`pass_on`]. It takes no matrices, and is listed under f32.
    pub fn instances -> Arguments {
        f32 {
            graph_condition: threads 32, blocks 1, shared () => pass_on;
        }
    }
}
