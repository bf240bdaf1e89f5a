//! Runs a plan's kernels on the CPU, with host memory standing for the GPU's.

use crate::plan::{Bindings, Launches, Step};
use crate::{Error, Result};
use kernels_gpu::hw::{Launch, emulate};
use std::iter::once;
use std::ops::Range;
use std::ptr::with_exposed_provenance;

/// Runs `launches` to the end. A kernel that reaches outside `regions` is an error.
///
/// `seed` orders the warps of each step, and the steps as far as their dependencies leave that open.
///
/// # Safety
/// Each region is host memory that may be read for the length of the call. Those that the plan writes may be written,
/// and nothing else uses them meanwhile.
pub unsafe fn run(launches: &Launches, bindings: &Bindings, regions: &[Range<u64>], seed: u64) -> Result<()> {
    let mut tables = launches.tables.clone();
    let start = tables.as_mut_ptr().expose_provenance() as u64;
    let bindings = &bindings.with_tables(start);
    let regions = &Vec::from_iter(regions.iter().cloned().chain(once(start..start + size_of_val(&tables[..]) as u64)));
    for step in shuffled(&launches.steps, seed) {
        let Step { kernel, grid, with_arguments, .. } = step;
        let fault = |cause| Err(Error::Device(format!("{}: {cause}", kernel.name)));
        let address = step.condition_address(bindings);
        if address != 0 && !regions.iter().any(|region| region.start <= address && address + 4 <= region.end) {
            return fault("its condition lies in no buffer");
        }
        // SAFETY: the word lies within a region.
        let is_skipped = || address != 0 && unsafe { with_exposed_provenance::<u32>(address as usize).read() } == 0;
        if is_skipped() {
            continue;
        }
        let mut outcome = Ok(());
        with_arguments(bindings, &mut |arguments| {
            // SAFETY: the builder tied these arguments to this kernel; the caller vouches for the regions.
            outcome = unsafe { emulate(&Launch { kernel, grid: *grid, arguments, regions, seed }) };
        });
        outcome.map_err(|fault| Error::Device(fault.to_string()))?;
        if is_skipped() {
            return fault("it cleared its own condition, which on a GPU would stop only some of its threads");
        }
        if tables != launches.tables {
            return fault("it wrote to a table");
        }
    }
    Ok(())
}

/// The steps, in a random order that their dependencies allow.
///
/// A step that has just become ready goes before those that were ready already. So whole branches overtake each other,
/// which shows a missing dependency more often than fair turns would.
fn shuffled(steps: &[Step], seed: u64) -> Vec<&Step> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut awaited: Vec<_> = steps.iter().map(|step| step.after.len()).collect();
    let mut followers = vec![Vec::new(); steps.len()];
    for (index, step) in steps.iter().enumerate() {
        step.after.iter().for_each(|&earlier| followers[earlier].push(index));
    }
    let (mut ready, mut order) = (Vec::from_iter((0..steps.len()).filter(|&step| awaited[step] == 0)), Vec::new());
    let mut seen = 0;
    loop {
        // One turn in four is fair, so that every order can occur.
        let first = if random.u8(..4) == 0 { 0 } else { seen };
        random.shuffle(&mut ready[first..]);
        let Some(next) = ready.pop() else { return order };
        order.push(&steps[next]);
        seen = ready.len();
        for &follower in &followers[next] {
            awaited[follower] -= 1;
            ready.extend((awaited[follower] == 0).then_some(follower));
        }
    }
}
