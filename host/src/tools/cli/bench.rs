//! `trifactor bench SUITE`.

use super::{Dtype, Options, Outcome, report};
use crate::tools::bench::plot::{self, Point};
use crate::tools::bench::{self, Benchmark, Method, Procedure, Suite, Timing, geometric_mean, three_digits};
use crate::tools::formats::Outputs;
use crate::tools::task::Task;
use crate::tools::terminal::{Progress, note, print};
use crate::unstable::Tuning;
use crate::{Device, Precision};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const SOLVER: &str = "trifactor";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trifactor bench qr --plot qr.svg
  trifactor bench cholesky --n 512,1024
  trifactor bench everyday --job 8 --shape 1000x500x16")]
pub struct Arguments {
    suite: Suite,
    /// Only the jobs of so many columns
    #[arg(long, value_name = "N", value_delimiter = ',')]
    n: Vec<usize>,
    /// Only these jobs, counted from 0
    #[arg(long, value_name = "INDEX", value_delimiter = ',')]
    job: Vec<usize>,
    /// Time this shape instead, as the first of the chosen jobs; may be repeated
    #[arg(long, value_name = "BATCHxROWSxCOLUMNS", value_parser = parse_shape)]
    shape: Vec<[usize; 3]>,
    /// Skip the verification of every matrix in f64, which takes far longer than the timing
    #[arg(long)]
    no_verify: bool,
    /// Draw the times
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Add other solvers' times to the plot, from lines like those of --json; may be repeated
    #[arg(long, value_name = "FILE.jsonl", requires = "plot")]
    beside: Vec<PathBuf>,
    /// Verify only so many matrices of each batch
    #[arg(long, hide = true, conflicts_with = "no_verify")]
    verify_first: Option<usize>,
    /// Time each launch too, and sum the times by kernel
    #[arg(long, hide = true)]
    launches: bool,
}

fn parse_shape(text: &str) -> Result<[usize; 3], &'static str> {
    let sizes: Option<Vec<_>> = text.split('x').map(|size| size.parse().ok().filter(|&size| size > 0)).collect();
    sizes.and_then(|sizes| sizes.try_into().ok()).ok_or("a shape is three positive numbers, such as 64x512x512")
}

impl Arguments {
    fn chosen(&self, mut cases: Vec<Benchmark>, dtype: Option<Dtype>) -> Result<Vec<Benchmark>> {
        if !self.job.is_empty() {
            let job =
                |&index: &usize| cases.get(index).copied().with_context(|| format!("the suite has no job {index}"));
            cases = self.job.iter().map(job).collect::<Result<_>>()?;
        }
        for n in &self.n {
            ensure!(cases.iter().any(|case| case.shape[2] == *n), "no job has {n} columns; --shape takes any size");
        }
        cases.retain(|case| self.n.is_empty() || self.n.contains(&case.shape[2]));
        if !self.shape.is_empty() {
            cases = self.shape.iter().map(|&shape| Benchmark { shape, ..cases[0] }).collect();
        }
        cases.iter_mut().for_each(|case| case.element = dtype.map_or(case.element, Dtype::element));
        Ok(cases)
    }

    fn procedure(&self) -> Procedure {
        Procedure {
            method: if self.suite == Suite::Everyday { Method::Wall } else { Method::Events },
            verified: if self.no_verify { 0 } else { self.verify_first.unwrap_or(usize::MAX) },
            launches: self.launches,
        }
    }
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    ensure!(options.is_real(), "the jobs of bench are real matrices; --dtype is f32 or f64 there");
    let Some(cases) = arguments.suite.cases() else {
        let Arguments { n, job, shape, plot, .. } = arguments;
        ensure!(
            n.len() + job.len() + shape.len() == 0 && plot.is_none(),
            "switches takes no --n, --job, --shape or --plot"
        );
        return super::switches::run(options);
    };
    let cases = arguments.chosen(cases, options.dtype)?;
    let peers = arguments.beside.iter().map(|path| read_points(path, arguments.suite)).collect::<Result<Vec<_>>>()?;
    if let Some(path) = &arguments.plot {
        ensure!(path.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg")), "--plot writes a .svg file");
        Outputs::default().stage_text(path, "")?; // Finds a folder that cannot be written before the long run.
    }
    let device = options.open_device()?;
    let tunings = if options.tune.is_empty() { vec![Tuning::default()] } else { options.tune.clone() };
    let choices = |case| tunings.iter().map(|tuning| choice(case, options, device, tuning.clone())).collect::<Vec<_>>();
    if options.explain {
        for case in &cases {
            choices(case).iter().try_for_each(|choice| print(bench::explain(case, choice)?))?;
        }
        return Ok(Outcome::Success);
    }

    let solvers: Vec<_> = match tunings.len() {
        1 => vec![SOLVER.to_owned()],
        count => (0..count).map(|index| format!("tune {index}")).collect(),
    };
    if !options.json {
        print(format_args!("{:<44}{:>13}  ratios", device.name(), "µs"))?;
    }
    let (mut outcome, mut points) = (Outcome::Success, Vec::new());
    let progress = Progress::new("timing", cases.len());
    for case in &cases {
        for (timing, solver) in bench::time(case, device, &choices(case), arguments.procedure())?.iter().zip(&solvers) {
            let row = row(arguments.suite, case, solver, device, timing);
            let point = point(&row).expect("a row names its job");
            print(if options.json { row.to_string() } else { line(&point, timing) })?;
            for (kernel, launches, microseconds) in &timing.kernels {
                note(format_args!("    {kernel:<32}{launches:>6} ×{microseconds:>13.1}"));
            }
            if verdict(timing) == Outcome::Failed {
                outcome = Outcome::Failed;
            }
            points.push(point);
        }
        progress.advance(1);
    }

    for solver in &solvers {
        let times: Vec<_> = points.iter().filter(|it| it.solver == *solver).map(|it| it.microseconds).collect();
        let line = format!("{:<44}{:>13.1}", format!("geometric mean of {solver}"), geometric_mean(&times));
        if options.json { note(line) } else { print(line)? }
    }
    if let Some(path) = &arguments.plot {
        let title = format!("Time for the whole batch: the {} suite on {}", suite_name(arguments.suite), device.name());
        draw(path, &title, points, peers.into_iter().flatten())?;
    }
    Ok(outcome)
}

/// Plots `points`, and those of `peers` that are of the same jobs.
fn draw(path: &Path, title: &str, mut points: Vec<Point>, peers: impl Iterator<Item = Point>) -> Result<()> {
    let peers: Vec<_> = peers.filter(|peer| points.iter().any(|point| point.job == peer.job)).collect();
    points.extend(peers);
    let mut outputs = Outputs::default();
    outputs.stage_text(path, &plot::svg(title, &points))?;
    outputs.commit()
}

/// One row of the table.
fn line(point: &Point, timing: &Timing) -> String {
    let ratios: String = timing.ratios().iter().map(|&ratio| format!("  {:<10}", three_digits(ratio))).collect();
    let solver = if point.solver == SOLVER { "" } else { &point.solver };
    format!("{:<44}{:>13.1}{ratios}  {solver}", point.job, timing.microseconds).trim_end().to_owned()
}

/// The library's options for `case`. QR defaults to split-bf16, whose accuracy passes the suite's gates.
pub fn choice(case: &Benchmark, options: &Options, device: Device, tuning: Tuning) -> crate::Options {
    let usual = if matches!(case.task, Task::GEQRF | Task::QR) { Precision::SplitBf16 } else { Precision::Full };
    crate::Options::new().device(device).precision(options.precision.unwrap_or(usual)).tuning(tuning)
}

/// Names each matrix that has a status, and each measure that fails.
pub fn verdict(timing: &Timing) -> Outcome {
    let statuses = report::failures(&timing.statuses, |_| "it was found to be singular".to_owned());
    let failed: Vec<_> = timing.measures.iter().filter(|measure| !measure.passes()).collect();
    failed.iter().for_each(|measure| note(format_args!("verification failed: {measure}")));
    if failed.is_empty() { statuses } else { Outcome::Failed }
}

fn suite_name(suite: Suite) -> String {
    format!("{suite:?}").to_lowercase()
}

/// The line that `--json` prints.
fn row(suite: Suite, case: &Benchmark, solver: &str, device: Device, timing: &Timing) -> Value {
    let [batch, rows, columns] = case.shape;
    let ratios: Vec<_> = timing.ratios().into_iter().map(three_digits).collect();
    let us = (timing.microseconds * 10.0).round() / 10.0;
    let mut row =
        json!({ "suite": suite_name(suite), "solver": solver, "ratios": ratios, "us": us, "gpu": device.name() });
    if suite == Suite::Everyday {
        let operation =
            [(Task::QR, "qr"), (Task::LSTSQ, "lstsq")].iter().find(|it| it.0 == case.task).map_or("solve", |it| it.1);
        let dtype = if case.element.is_double() { "float64" } else { "float32" };
        row["job"] = json!([operation, dtype, batch, rows, columns, case.sides, case.application]);
    } else {
        (row["batch"], row["n"], row["family"]) = (batch.into(), columns.into(), case.family.name().into());
        if rows != columns {
            row["m"] = rows.into();
        }
    }
    row
}

/// What the plot shows of a line of JSON.
fn point(row: &Value) -> Option<Point> {
    let job = match row["job"].as_array().map(Vec::as_slice) {
        Some([operation, dtype, batch, rows, columns, ..]) => {
            format!("{} {} {batch} × {rows} × {columns}", operation.as_str()?, dtype.as_str()?)
        }
        _ => {
            let rows = row.get("m").map(|rows| format!("{rows} × ")).unwrap_or_default();
            let family = row["family"].as_str().filter(|&family| family != "dense").map(|family| format!(" {family}"));
            format!("{} × {rows}{}{}", row.get("batch")?, row.get("n")?, family.unwrap_or_default())
        }
    };
    Some(Point { job, solver: row["solver"].as_str()?.to_owned(), microseconds: row["us"].as_f64()? })
}

/// The lines of a file, without those that name another suite, whose jobs may have the same shapes.
fn read_points(path: &Path, suite: Suite) -> Result<Vec<Point>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut points = Vec::new();
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let misfit = || format!("{}, line {}: expected a line like those of --json", path.display(), index + 1);
        let row: Value = serde_json::from_str(line).ok().with_context(misfit)?;
        let point = point(&row).with_context(misfit)?;
        points.extend(row["suite"].as_str().is_none_or(|name| name == suite_name(suite)).then_some(point));
    }
    Ok(points)
}
