//! `trifactor bench switches`. It verifies nothing, since `check` tests both sides of every switch.

use super::{Dtype, Options, Outcome};
use crate::tools::bench::switches::{self, Switch};
use crate::tools::bench::{self, Benchmark, Method, Procedure, three_digits};
use crate::tools::check::{Arithmetic, Subject};
use crate::tools::terminal::{Progress, print};
use crate::{Device, Precision};
use anyhow::{Result, ensure};
use serde_json::json;

pub fn run(options: &Options) -> Result<Outcome> {
    let subject = Subject { device: options.open_device()?, tuning: options.tuning()? };
    ensure!(
        subject.device != Device::cpu(),
        "the cpu device has no kernels; --device emulator --explain lists an H100's switches"
    );
    let single = Arithmetic::Single(options.precision.unwrap_or(Precision::Full));
    let chosen = [(Dtype::F32, single), (Dtype::F64, Arithmetic::Double)].into_iter();
    for (_, arithmetic) in chosen.filter(|&(dtype, _)| options.dtype.is_none_or(|wanted| wanted == dtype)) {
        let (all, choice) = (switches::all(&subject, arithmetic), [subject.options(arithmetic)]);
        let progress = Progress::new("timing", all.len());
        for Switch { jobs, kernels } in all {
            let (task, [before, after]) = (jobs[0].task, jobs.each_ref().map(name));
            let mut row = json!({ "task": task.to_string(), "dtype": jobs[0].type_name(), "jobs": [&before, &after], "kernels": kernels });
            let mut finding = kernels.map(|own| own.join(" ")).join(" → ");
            if !options.explain {
                let procedure = Procedure { method: Method::Events, verified: 0, launches: false };
                let time = |job| bench::time(job, subject.device, &choice, procedure).map(|it| it[0].microseconds);
                let times = [time(&jobs[0])?, time(&jobs[1])?];
                let ratios = [0, 1].map(|side| three_digits(times[side] / switches::floor(&jobs[side])));
                (row["us"], row["over_floor"]) = (times.map(three_digits).into(), ratios.into());
                let change = ratios[0].max(ratios[1]) / ratios[0].min(ratios[1]);
                finding = format!("{:>6} → {:<6} times the floor, a change of {change:.2}", ratios[0], ratios[1]);
            }
            let line = format!("{:<20}{:<4}{before:>28} → {after:<28}{finding}", task.to_string(), jobs[0].type_name());
            print(if options.json { row.to_string() } else { line })?;
            progress.advance(1);
        }
    }
    Ok(Outcome::Success)
}

fn name(job: &Benchmark) -> String {
    let [batch, rows, columns] = job.shape;
    format!("{batch}x{rows}x{columns}") + &if job.sides > 0 { format!("/sides={}", job.sides) } else { String::new() }
}
