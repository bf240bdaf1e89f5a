//! A plan's launches, made ready for a GPU or for the emulator.

use super::{Device, cuda, emulator};
use crate::plan::{Bindings, Launches, Tuning};
use crate::{Error, Result};
use std::ffi::c_void;
use std::ops::Range;

/// Launches that can run.
pub struct Program(Runner);

enum Runner {
    Cuda(cuda::Loaded),
    Emulator { launches: Launches, seed: u64 },
}

impl Program {
    /// Compiles the kernels if `device` is a GPU. On any other device they are emulated.
    pub fn new(device: Device, launches: Launches, tuning: &Tuning) -> Result<Self> {
        Ok(Program(match device.gpu() {
            Some(gpu) => Runner::Cuda(cuda::Loaded::new(gpu, launches, tuning)?),
            None => Runner::Emulator { launches, seed: tuning.seed.unwrap_or(0) },
        }))
    }

    pub fn launches(&self) -> &Launches {
        match &self.0 {
            Runner::Cuda(loaded) => &loaded.launches,
            Runner::Emulator { launches, .. } => launches,
        }
    }

    /// Puts the launches on `stream`, or emulates them at once. The emulator confines the kernels to `regions`.
    ///
    /// # Safety
    /// The addresses hold the operands and the workspace until the work is done, and `stream` is of this device.
    pub unsafe fn run(
        &self,
        at: &Bindings,
        regions: impl FnOnce() -> Vec<Range<u64>>,
        stream: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        match &self.0 {
            Runner::Cuda(loaded) => unsafe { loaded.run(at, stream) },
            Runner::Emulator { launches, seed } => unsafe { emulator::run(launches, at, &regions(), *seed) },
        }
    }

    /// Runs the launches on a GPU, waits, and gives the name and the microseconds of each.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn time_launches(&self, at: &Bindings, stream: *mut c_void) -> Result<Vec<(&'static str, f64)>> {
        match &self.0 {
            // SAFETY: the caller's promise.
            Runner::Cuda(loaded) => unsafe { loaded.time_steps(at, stream) },
            Runner::Emulator { .. } => Err(Error::Unavailable("only a GPU times its launches".into())),
        }
    }
}
