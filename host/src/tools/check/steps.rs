//! What a plan can ask of a device besides its kernels: branches, conditions and tables.

use crate::tools::verify::on_device::{region, repeat};
use crate::unstable::{self, Buffer, Builder, Operand, copy};
use crate::{DeviceBuffer, Options, Stream};
use anyhow::{Result, ensure};

/// The length of a row. It is no whole number of vectors, so the second table needs padding.
const LENGTH: usize = 3001;

/// What each row of the output must hold, as a multiple of the first table.
const DUE: [f32; 9] = [1.0, -1.0, 1.0, 1.0, -1.0, 1.0, 0.0, 0.0, 0.0];

/// Branches keep their workspace and are waited for, and a condition skips what it should.
pub fn obeyed(options: &Options) -> Result<()> {
    check(options, true)
}

/// The same plan with one dependency left out, which the emulator must show for some seeds.
pub fn with_a_missing_dependency(options: &Options) -> Result<()> {
    check(options, false)
}

fn check(options: &Options, waits: bool) -> Result<()> {
    let stream = Stream::new(unstable::device_of(options))?;
    let out = DeviceBuffer::<f32>::new(stream.device(), DUE.len() * LENGTH)?;
    // A GPU launches the steps one by one at first, and as a graph when the same addresses come again.
    for times in [1, 3] {
        repeat(&stream, times, unstable::tuning_of(options), &[region(&out)], |plan| copies(plan, waits))?;
        for (row, (found, due)) in out.to_vec(&stream)?.chunks(LENGTH).zip(DUE).enumerate() {
            ensure!(found.iter().copied().eq(counting(due)), "row {row} is wrong after {times} runs");
        }
    }
    Ok(())
}

fn counting(step: f32) -> impl Iterator<Item = f32> {
    (1..=LENGTH).map(move |count| count as f32 * step)
}

/// Copies two tables to the rows of the output, each row by another way.
fn copies(plan: &mut Builder, waits: bool) {
    let out = Operand::<f32>::contiguous(Buffer::Argument(0), [1, DUE.len(), LENGTH]);
    let row = |index: usize| out.block(index..index + 1, 0..LENGTH);
    let [plus, minus] = [1.0, -1.0].map(|step| plan.table(&Vec::from_iter(counting(step))));
    let through_workspace = |plan: &mut Builder, table, target| {
        plan.scoped(|plan| {
            let between = plan.scratch([1, 1, LENGTH]);
            copy(plan, table, between);
            copy(plan, between, target);
        })
    };
    plan.zero(out);

    let branch = plan.beside(|plan| through_workspace(plan, plus, row(0)));
    through_workspace(plan, minus, row(1));
    if waits {
        plan.wait_for(&branch);
    }
    copy(plan, row(0), row(2));

    // Only the end of the scope joins this branch, before its workspace is used again.
    plan.scoped(|plan| {
        let between = plan.scratch([1, 1, LENGTH]);
        copy(plan, plus, between);
        plan.beside(|plan| copy(plan, between, row(3)));
    });
    through_workspace(plan, minus, row(4));

    let (set, clear) = (row(1).words(), row(8).words());
    // Both stretches are long enough to become conditional nodes of a graph.
    plan.only_if(set, |plan| {
        (0..4).for_each(|_| through_workspace(plan, minus, row(5)));
        plan.only_if(set, |plan| copy(plan, plus, row(5)));
        plan.only_if(clear, |plan| copy(plan, plus, row(6)));
    });
    plan.only_if(clear, |plan| {
        (0..8).for_each(|_| plan.zero(row(4)));
        plan.only_if(set, |plan| copy(plan, plus, row(7)));
    });
}
