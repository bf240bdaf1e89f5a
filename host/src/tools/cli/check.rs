//! `trifactor check`.

use super::{Options, Outcome};
use crate::tools::check::{self, Case, Subject};
use crate::tools::terminal::{Progress, note, print};
use anyhow::{Result, ensure};
use serde_json::json;
use std::io::IsTerminal;
use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

const CASES_PER_NOTE: usize = 500;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trifactor check
  trifactor check --only cholesky/f64 --list
  trifactor check --search 100000 --seed 7
  compute-sanitizer trifactor check --each-kernel")]
pub struct Arguments {
    /// Only the cases whose names contain TEXT, or that launch a kernel whose name starts so; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Instead of the suite, one small case for each kernel, one at a time
    #[arg(long)]
    each_kernel: bool,
    /// Run the cases of --each-kernel on every core, as those of the suite are
    #[arg(long, hide = true, requires = "each_kernel")]
    parallel: bool,
    /// Print the names of the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Instead of the suite, search through COUNT matrices for the worst error of QR and least squares, in `full` or with --dtype f64
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["only", "each_kernel", "list"])]
    search: Option<NonZero<usize>>,
    /// The seed of that search
    #[arg(long, default_value_t = 0, requires = "search")]
    seed: u64,
}

impl Arguments {
    fn cases(&self, subject: &Subject, options: &Options) -> Vec<Case> {
        let mut cases = if self.each_kernel { check::for_each_kernel(subject) } else { check::cases(subject) };
        cases.retain(|case| {
            let (element, precision) = (case.arithmetic().element(), case.arithmetic().precision());
            options.dtype.is_none_or(|wanted| wanted.element() == element)
                && options.precision.is_none_or(|wanted| !element.is_double() && wanted == precision)
        });
        if !self.only.is_empty() {
            cases.retain(|case| {
                let (name, kernels) = (case.to_string(), case.kernels(subject));
                self.only.iter().any(|text| name.contains(text) || kernels.iter().any(|it| it.starts_with(text)))
            });
        }
        cases
    }
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    let subject = Subject { device: options.open_device()?, tuning: options.tuning()? };
    if let Some(count) = arguments.search {
        return super::search::run(&subject, count.get(), arguments.seed, options);
    }
    let cases = arguments.cases(&subject, options);
    ensure!(!cases.is_empty(), "no case matches; `trifactor check --list` names them all");
    if arguments.list || options.explain {
        for case in &cases {
            let kernels = if options.explain { Vec::from_iter(case.kernels(&subject)) } else { Vec::new() };
            print(format!("{case} {}", kernels.join(" ")).trim_end())?;
        }
        return Ok(Outcome::Success);
    }

    let (start, done, failed) = (Instant::now(), AtomicUsize::new(0), Mutex::new(Vec::new()));
    let progress = Progress::new("checking", cases.len());
    let report = |case: &Case, outcome: Result<()>| {
        if let Err(cause) = outcome {
            note(format_args!("FAILED {case}: {cause:#}"));
            failed.lock().expect("a push does not panic").push(case.to_string());
        }
        progress.advance(1);
        // A log has no progress bar.
        let done = done.fetch_add(1, Relaxed) + 1;
        if arguments.each_kernel {
            // A sanitizer's reports come between these lines, which tell whose they are.
            note(format_args!("{case} ran, after {:.1} s", start.elapsed().as_secs_f64()));
        } else if done % CASES_PER_NOTE == 0 && !std::io::stderr().is_terminal() {
            note(format_args!("{done} of {} cases run after {:.1} s", cases.len(), start.elapsed().as_secs_f64()));
        }
    };
    // --each-kernel is for sanitizers, whose reports repeat only if the launches come in one order.
    if arguments.each_kernel && !arguments.parallel {
        cases.iter().for_each(|case| report(case, case.run(&subject)));
    } else {
        check::run(&cases, &subject, report);
    }
    drop(progress);
    let (device, failed) = (subject.device, failed.into_inner()?);
    if options.json {
        print(json!({ "device": device.to_string(), "cases": cases.len(), "failed": failed }))?;
    } else {
        let (total, seconds) = (cases.len(), start.elapsed().as_secs_f64());
        print(format_args!("{} of {total} cases passed on {} in {seconds:.1} s", total - failed.len(), device.name()))?;
    }
    Ok(if failed.is_empty() { Outcome::Success } else { Outcome::Failed })
}
