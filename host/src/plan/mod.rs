//! A plan is data: the launches of one job, in order, and the size of the workspace they share.
//!
//! It holds no addresses. Those are bound when it runs, so one plan serves any buffers of its layout, on a GPU or on
//! the emulator.

mod builder;
mod copy;
mod operand;
mod poison;
mod tuning;

pub use builder::Builder;
pub use copy::{Part, Transfer, copy};
pub use operand::{Bindings, Buffer, Operand};
pub use poison::poison;
pub use tuning::Tuning;

use kernels_gpu::entry::{Grid, KernelInfo};
use std::fmt;

/// The alignment, in bytes, of the workspace and of everything that a plan places in it.
pub const WORKSPACE_ALIGNMENT: usize = 256;

/// What a plan may assume of its device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Whether the sm_90a kernels run: `wgmma`, bulk copies and clusters.
    pub hopper: bool,
    /// The most shared memory that one block can have, in bytes.
    pub shared_bytes: usize,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
}

impl Limits {
    /// An H100 SXM, which the emulator stands for.
    pub const H100: Limits = Limits { hopper: true, shared_bytes: 227 * 1024, multiprocessors: 132 };
}

/// Builds a kernel's argument struct for the given addresses, and passes a pointer to it to the callback.
pub type WithArguments = dyn Fn(&Bindings, &mut dyn FnMut(*const u8)) + Send + Sync;

/// One entry of a plan.
pub enum Step {
    /// Runs a kernel.
    Launch { kernel: &'static KernelInfo, grid: Grid, with_arguments: Box<WithArguments> },
    /// Sets a run of words to zero.
    Zero { buffer: Buffer, offset_bytes: usize, words: usize },
}

/// The steps of one job. They run one after another.
pub struct Launches {
    pub steps: Vec<Step>,
    pub workspace_bytes: usize,
}

impl fmt::Display for Launches {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "workspace: {} bytes", self.workspace_bytes)?;
        for step in &self.steps {
            match step {
                Step::Zero { words, .. } => writeln!(out, "zero {words} words")?,
                Step::Launch { kernel, grid, .. } => {
                    write!(out, "{}: {} blocks of {} threads", kernel.name, grid.blocks, kernel.threads)?;
                    if grid.cluster > 1 {
                        write!(out, " in clusters of {}", grid.cluster)?;
                    }
                    writeln!(out, ", {} bytes of shared memory", kernel.shared_bytes)?;
                }
            }
        }
        Ok(())
    }
}
