//! `trifactor --n N`: generate a batch, factor it by QR, verify it and time it.

use super::{Dtype, Options, Outcome, bench::verdict, report};
use crate::tools::bench::{self, Benchmark, Method, Procedure, plot::duration, three_digits};
use crate::tools::generate::Family;
use crate::tools::task::Task;
use crate::tools::terminal::{Progress, print};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
#[command(next_help_heading = "Factor generated matrices")]
pub struct Arguments {
    /// Generate matrices of N columns, factor them by QR, verify the factors in f64, and print the time
    #[arg(long, value_name = "N")]
    pub n: Option<usize>,
    /// Their rows [default: N]
    #[arg(long, value_name = "ROWS", requires = "n")]
    m: Option<usize>,
    /// How many matrices
    #[arg(long, value_name = "B", default_value_t = 1, requires = "n")]
    batch: usize,
    /// What they are like
    #[arg(long, value_enum, value_name = "F", default_value_t, requires = "n")]
    family: Family,
    /// The seed of their random numbers
    #[arg(long, value_name = "S", default_value_t = 0, requires = "n")]
    seed: u64,
}

pub fn run(arguments: &Arguments, n: usize, options: &Options) -> Result<Outcome> {
    let &Arguments { m, batch, family, seed, .. } = arguments;
    let shape = [batch, m.unwrap_or(n), n];
    let element = options.dtype.unwrap_or(Dtype::F32).element();
    ensure!(options.is_real(), "--n generates real matrices; --dtype is f32 or f64 there");
    let case = Benchmark { element, family, seed, ..Benchmark::new(Task::GEQRF, shape) };
    let device = options.open_device()?;
    let choice = super::bench::choice(&case, options, device, options.tuning()?);
    if options.explain {
        return print(bench::explain(&case, &choice)?).map(|()| Outcome::Success);
    }

    let procedure = Procedure { method: Method::Events, verified: batch, launches: false };
    let progress = Progress::clock("factoring and verifying");
    let timing = bench::time(&case, device, &[choice], procedure)?.remove(0);
    drop(progress);
    let ratios = if batch == 0 { vec![0.0; 2] } else { timing.ratios() };
    if options.json {
        let mut summary = report::summary(device, case.type_name(), &shape, &timing.statuses);
        summary["us"] = ((timing.microseconds * 1e3).round() / 1e3).into();
        summary["ratios"] = ratios.into();
        print(summary)?;
    } else {
        let (long, short) = (shape[1].max(n) as f64, shape[1].min(n) as f64);
        let operations = batch as f64 * 2.0 * short * short * (long - short / 3.0);
        print(format_args!("device         {}", device.name()))?;
        print(format_args!("input          {batch} × {} × {n}, {}, {}", shape[1], case.type_name(), family.name()))?;
        print(format_args!("time           {}", duration(timing.microseconds)))?;
        print(format_args!("rate           {} GFLOP/s", three_digits(operations / timing.microseconds / 1e3)))?;
        print(format_args!("residual       {:<9} ‖R − QᵀA‖₁ / (n·ε·‖A‖₁), passes up to 20", three_digits(ratios[0])))?;
        print(format_args!("orthogonality  {:<9} ‖QᵀQ − I‖₁ / (n·ε), passes up to 100", three_digits(ratios[1])))?;
    }
    Ok(verdict(&timing))
}
