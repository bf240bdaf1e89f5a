//! What a plan does on its device.
//!
//! The element is a tag here, so the planners are compiled once with this crate, and not again in each that uses it.

use super::{Options, Signature};
use crate::device::{Program, cpu};
use crate::element::Tag;
use crate::operations::{self, Call, Job, uneven};
use crate::plan::{Bindings, Builder, Launches};
use crate::{Complex, Element, Precision, Result};
use rayon::prelude::*;
use std::ffi::c_void;
use std::fmt;
use std::ops::Range;

/// Kernels to launch, which are in the form `K`, or jobs for the `cpu` device.
pub enum Work<K> {
    Kernels(K),
    Cpu(Vec<Box<dyn Job>>),
}

impl<K> Work<K> {
    pub fn describe(&self, out: &mut fmt::Formatter, launches: fn(&K) -> &Launches) -> fmt::Result {
        match self {
            Work::Kernels(kernels) => write!(out, "{}", launches(kernels)),
            Work::Cpu(_) => writeln!(out, "no launches: the CPU's cores share the batch"),
        }
    }
}

impl Work<Launches> {
    /// The work of the signature's operation on each of `calls`.
    pub fn new(signature: &Signature, calls: Vec<Call>) -> Result<Self> {
        match signature.element {
            Tag::F32 => Self::of::<f32>(signature, calls),
            Tag::F64 => Self::of::<f64>(signature, calls),
            Tag::C64 => Self::of::<Complex<f32>>(signature, calls),
            Tag::C128 => Self::of::<Complex<f64>>(signature, calls),
        }
    }

    fn of<T: Element>(Signature { operation, options, .. }: &Signature, calls: Vec<Call>) -> Result<Self> {
        let Some(capabilities) = options.chosen_device().capabilities()? else {
            let bind = |mut call: Call| {
                call.settings.precision = Precision::Full;
                operations::bind::<T>(*operation, &call)
            };
            return calls.into_iter().map(bind).collect::<Result<_>>().map(Work::Cpu);
        };
        let mut builder = Builder::new(capabilities, options.settings.precision, &options.tuning);
        match &calls[..] {
            [call] => operations::bind::<T>(*operation, call)?.plan(&mut builder),
            _ => uneven::plan::<T>(&mut builder, *operation, &calls)?,
        }
        builder.finish().map(Work::Kernels)
    }

    pub fn workspace_bytes(&self) -> usize {
        if let Work::Kernels(launches) = self { launches.workspace_bytes } else { 0 }
    }

    /// Compiles the kernels for the device that they were planned for.
    pub fn prepare(self, options: &Options) -> Result<Work<Program>> {
        Ok(match self {
            Work::Kernels(launches) => Work::Kernels(Program::new(options.chosen_device(), launches, &options.tuning)?),
            Work::Cpu(jobs) => Work::Cpu(jobs),
        })
    }
}

impl Work<Program> {
    /// # Safety
    /// As for [`Program::run`].
    pub unsafe fn start(
        &self,
        at: &Bindings,
        regions: impl FnOnce() -> Vec<Range<u64>>,
        stream: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the caller's promise, here and below.
        let on_cpu = |job: &dyn Job| unsafe { cpu::run(job.footprint(), at, |member| job.on_cpu(member)) };
        match self {
            Work::Kernels(program) => unsafe { program.run(at, regions, stream) },
            Work::Cpu(jobs) => jobs.par_iter().try_for_each(|job| on_cpu(&**job)),
        }
    }
}
