//! Runs a plan's kernels on the CPU, with host memory standing for the GPU's.

use crate::plan::{Bindings, Launches, Step};
use crate::{Error, Result};
use kernels_gpu::hw::{Launch, emulate};
use std::ops::Range;

/// Runs `launches` to the end. A kernel that reaches outside `regions` is an error. `seed` orders the warps.
///
/// # Safety
/// Each region is host memory that may be read for the length of the call. Those that the plan writes may be written,
/// and nothing else uses them meanwhile.
pub unsafe fn run(launches: &Launches, bindings: &Bindings, regions: &[Range<u64>], seed: u64) -> Result<()> {
    for step in &launches.steps {
        match step {
            Step::Zero { buffer, offset_bytes, words } => {
                let start = bindings.address(*buffer) + *offset_bytes as u64;
                let end = start + 4 * *words as u64;
                if !regions.iter().any(|region| region.start <= start && end <= region.end) {
                    return Err(Error::Device("the plan zeroes memory that lies in no buffer".into()));
                }
                // SAFETY: the words lie within a region.
                unsafe { std::ptr::with_exposed_provenance_mut::<u8>(start as usize).write_bytes(0, 4 * words) };
            }
            Step::Launch { kernel, grid, with_arguments } => {
                let mut outcome = Ok(());
                with_arguments(bindings, &mut |arguments| {
                    // SAFETY: the builder tied these arguments to this kernel; the caller vouches for the regions.
                    outcome = unsafe { emulate(&Launch { kernel, grid: *grid, arguments, regions, seed }) };
                });
                outcome.map_err(|fault| Error::Device(fault.to_string()))?;
            }
        }
    }
    Ok(())
}
