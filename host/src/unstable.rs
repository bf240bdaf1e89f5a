//! What the program and the tests need of the crate beyond its public interface. `tools` reaches the rest of
//! the crate through here alone. Any of it may change in any release.

pub use crate::api::{Computed, kernels};
pub use crate::device::Program;
pub use crate::element::Tag;
pub use crate::element::sealed::Double;
pub use crate::operations::{Description, Holds, Input, OPERATIONS, Role, Setting, Variant, describe};
pub use crate::plan::{Bindings, Buffer, Builder, Capabilities, Operand, Tuning, WORKSPACE_ALIGNMENT, copy};
#[cfg(feature = "tools")]
pub use crate::tools::cli::{Allocator, run as run_command_line};

use crate::{Device, Options, Result};

/// The device that `options` name or default to.
pub fn device_of(options: &Options) -> Device {
    options.chosen_device()
}

/// The overrides that `options` hold.
pub fn tuning_of(options: &Options) -> &Tuning {
    &options.tuning
}

/// What a plan may assume of `device`, or `None` if it runs no kernels.
pub fn capabilities(device: Device) -> Result<Option<Capabilities>> {
    device.capabilities()
}

/// Waits for the work of every stream of `device`.
pub fn synchronize(device: Device) -> Result<()> {
    device.synchronize()
}

/// How much of the host's memory is free.
pub mod memory {
    pub use crate::memory::*;
}

/// The correctness suite, and the generators and measures that it is made of.
#[cfg(feature = "tools")]
pub mod check {
    pub use crate::tools::check::*;
    pub use crate::tools::generate::{Family, Kind, Spectrum};
    pub use crate::tools::task::Task;
    pub use crate::tools::verify::{Measure, each as measures};
}

/// The readers and writers of files.
#[cfg(feature = "tools")]
pub mod formats {
    pub use crate::tools::formats::*;
}
