//! The devices that run a job: a CUDA GPU, the emulator, and the CPU.

mod buffer;
pub(crate) mod cpu;
mod cuda;
pub(crate) mod emulator;
mod program;
mod stream;

pub use buffer::DeviceBuffer;
pub use program::Program;
pub use stream::Stream;

use crate::plan::Capabilities;
use crate::{Error, Result};
use cuda::Gpu;
use std::fmt;
use std::str::FromStr;

/// Where a job runs.
///
/// A device parses from `auto`, `cuda`, `cuda:N`, `cpu` or `emulator`, and displays as one of the last three.
///
/// ```
/// use trifactor::Device;
///
/// assert_eq!("cpu".parse::<Device>()?, Device::cpu());
/// println!("running on {}", Device::auto());
/// # Ok::<(), trifactor::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(Backend);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Backend {
    Cuda(&'static Gpu),
    Emulator,
    Cpu,
}

impl Device {
    /// The first usable GPU, or else the CPU.
    pub fn auto() -> Device {
        Gpu::all().into_iter().flatten().flatten().next().map_or(Device::cpu(), |gpu| Device(Backend::Cuda(gpu)))
    }

    /// The GPU of this number, as CUDA counts them. Work runs in its primary context, which the CUDA runtime shares.
    ///
    /// # Errors
    /// [`Error::Unavailable`] says why there is no such GPU, or why it cannot run the kernels.
    pub fn cuda(ordinal: usize) -> Result<Device> {
        let mut gpus = Gpu::all()?;
        let count = gpus.len();
        let absent = || Error::Unavailable(format!("there is no cuda:{ordinal}: the last GPU is cuda:{}", count - 1));
        Ok(Device(Backend::Cuda(gpus.nth(ordinal).ok_or_else(absent)??)))
    }

    /// The host's cores. This device factors in f64 whatever the type, and rounds the results.
    pub const fn cpu() -> Device {
        Device(Backend::Cpu)
    }

    /// The GPU kernels, run slowly on the CPU with checks for races and overruns. It is a tool for tests.
    pub const fn emulator() -> Device {
        Device(Backend::Emulator)
    }

    /// Every GPU of the machine in CUDA's order, or the reason why that one is unusable.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if there is no driver, too old a driver, or no GPU.
    pub fn gpus() -> Result<Vec<Result<Device>>> {
        Ok(Gpu::all()?.map(|gpu| Ok(Device(Backend::Cuda(gpu?)))).collect())
    }

    /// The hardware's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Backend::Cuda(gpu) => &gpu.name,
            Backend::Emulator => "emulator",
            Backend::Cpu => "cpu",
        }
    }

    /// Whether this is a real GPU, whose memory the host cannot read directly.
    pub fn is_gpu(self) -> bool {
        self.gpu().is_some()
    }

    /// The bytes of memory that are free on a GPU, or `None` for the other devices.
    pub fn free_memory(self) -> Result<Option<usize>> {
        self.gpu().map(Gpu::free_memory).transpose()
    }

    /// What a plan may assume of the device, or `None` if it runs no kernels.
    pub(crate) fn capabilities(self) -> Result<Option<Capabilities>> {
        match self.0 {
            Backend::Cuda(gpu) => gpu.capabilities().map(Some),
            Backend::Emulator => Ok(Some(Capabilities::H100)),
            Backend::Cpu => Ok(None),
        }
    }

    /// Waits for the work of every stream, a caller's own among them.
    pub(crate) fn synchronize(self) -> Result<()> {
        self.gpu().map_or(Ok(()), Gpu::synchronize)
    }

    fn gpu(self) -> Option<&'static Gpu> {
        match self.0 {
            Backend::Cuda(gpu) => Some(gpu),
            Backend::Emulator | Backend::Cpu => None,
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Device> {
        match text {
            "auto" => Ok(Device::auto()),
            "cuda" => Device::cuda(0),
            "cpu" => Ok(Device::cpu()),
            "emulator" => Ok(Device::emulator()),
            _ => match text.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Device::cuda(ordinal),
                None => Err(Error::Invalid(format!("`{text}` is no device: use auto, cuda, cuda:N, cpu or emulator"))),
            },
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.gpu() {
            Some(gpu) => out.pad(&format!("cuda:{}", gpu.ordinal)),
            None => out.pad(self.name()),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Device({self})")
    }
}
