//! A plan is data: the launches of one job, what each waits for, and the size of the workspace they share.
//!
//! It holds no addresses. Those are bound when it runs, so one plan serves any buffers of its layout, on a GPU or on
//! the emulator.

mod builder;
mod capabilities;
mod copy;
mod cut;
mod norms;
mod operand;
mod poison;
mod scaling;
mod tuning;
mod uneven;

pub use builder::{Branch, Builder};
pub use capabilities::Capabilities;
pub use copy::{MatrixCopy, Part, copy, narrow, widen, with_plain_output};
pub use cut::cut;
pub use norms::{column_norms, wide_column_norms};
pub use operand::{Bindings, Buffer, Operand};
pub use poison::{poison, poison_with_reals};
pub use scaling::{Measure, Rescale, Shifts, inspect};
pub use tuning::{CholeskyMethod, PivotingMethod, ProductMethod, QrMethod, TriangularMethod, Tuning};
pub use uneven::List;

use kernels_gpu::entry::{Grid, KernelInfo};
use std::fmt;
use std::ops::Range;

/// The alignment, in bytes, of the workspace and of everything that a plan places in it.
pub const WORKSPACE_ALIGNMENT: usize = 256;

/// Builds a kernel's argument struct for the given addresses, and passes a pointer to it to the callback.
pub type WithArguments = dyn Fn(&Bindings, &mut dyn FnMut(*const u8)) + Send + Sync;

/// One launch of a plan.
pub struct Step {
    pub kernel: &'static KernelInfo,
    pub grid: Grid,
    pub with_arguments: Box<WithArguments>,
    /// The word that must not be zero if the launch is to do anything.
    pub condition: Option<Operand<u32>>,
    /// Whether its blocks yield to those of other steps that are ready.
    pub is_background: bool,
    /// The steps that must end before this one starts. They come earlier in the plan.
    pub after: Vec<usize>,
}

impl Step {
    /// The kernel's second parameter: the address of its condition, or null.
    pub fn condition_address(&self, at: &Bindings) -> u64 {
        self.condition.map_or(0, |word| at.pointer(word).address())
    }
}

/// Consecutive steps that have no effect if the word `flag` is zero, so that a device may leave them all out.
pub struct Stretch {
    pub steps: Range<usize>,
    pub flag: Operand<u32>,
}

/// The steps of one job. They may run in any order that their dependencies allow, their own among them.
pub struct Launches {
    pub steps: Vec<Step>,
    /// In order. None lies within another.
    pub stretches: Vec<Stretch>,
    pub workspace_bytes: usize,
    /// The bytes of every table, in units that align each for the widest load.
    pub tables: Vec<u128>,
}

impl fmt::Display for Launches {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "workspace: {} bytes", self.workspace_bytes)?;
        if !self.tables.is_empty() {
            writeln!(out, "tables: {} bytes", size_of_val(&self.tables[..]))?;
        }
        for (index, Step { kernel, grid, condition, after, .. }) in self.steps.iter().enumerate() {
            write!(out, "{}: {} blocks of {} threads", kernel.name, grid.blocks, grid.threads(kernel))?;
            if grid.cluster > 1 {
                write!(out, " in clusters of {}", grid.cluster)?;
            }
            write!(out, ", {} bytes of shared memory", grid.shared_bytes(kernel))?;
            if condition.is_some() {
                write!(out, ", only if needed")?;
            }
            if *after != index.checked_sub(1).as_slice() {
                let distances: Vec<_> = after.iter().rev().map(|step| (index - step).to_string()).collect();
                match &distances[..] {
                    [] => write!(out, ", waits for nothing")?,
                    _ => write!(out, ", waits for the lines {} above", distances.join(" and "))?,
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
