//! `trifactor lstsq`, on two files. [`regression`](super::regression) has the form that takes one table.

use super::files::{self, FileCommand, Run, Storable};
use super::{Options, Outcome, regression};
use crate::Operation;
use crate::tools::formats::TableOptions;
use anyhow::Result;
use std::cmp::Ordering;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    override_usage = "\
trifactor lstsq [OPTIONS] <A> <B> --out <FILE>
       trifactor lstsq [OPTIONS] <TABLE> --target <NAME>",
    after_help = "\
Examples:
  trifactor lstsq a.npy b.npy --out x.npy
  trifactor lstsq data.csv --target y --intercept
  trifactor lstsq data.csv --target price --columns area,rooms --intercept --json"
)]
pub struct Arguments {
    /// The matrix, or a batch of them: .npy, .mtx, .csv, .tsv, .txt, or - for standard input. With --target, a table with a header
    pub a: PathBuf,
    /// The right-hand sides; vectors if B has one axis fewer than A
    #[arg(required_unless_present = "target", conflicts_with_all = ["target", "columns", "intercept"], requires = "out")]
    b: Option<PathBuf>,
    /// Write the solution here; it is the one of least norm if A is wide
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Fail a matrix whose condition, with columns scaled to unit norm, passes 1/X [default: a small multiple of ε]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    rcond: Option<f64>,
    /// Fit this column of the table, and print the coefficients by name
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// The predictors [default: every other column]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', requires = "target")]
    pub columns: Vec<String>,
    /// Add a constant term
    #[arg(long, requires = "target")]
    pub intercept: bool,
    #[command(flatten)]
    pub table: TableOptions,
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    match &arguments.target {
        Some(target) => regression::run(arguments, target, options),
        None => files::run(arguments, &arguments.table, options),
    }
}

impl Arguments {
    /// `settings`, with this command's own.
    pub fn settings(&self, settings: &crate::Options) -> crate::Options {
        self.rcond.into_iter().fold(settings.clone(), crate::Options::rcond)
    }
}

impl FileCommand for Arguments {
    fn inputs(&self) -> Vec<&Path> {
        [self.a.as_path()].into_iter().chain(self.b.as_deref()).collect()
    }

    fn outputs(&self) -> Vec<&Path> {
        self.out.as_deref().into_iter().collect()
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        let Some((outputs, statuses)) = run.compute(Operation::Lstsq, &self.settings(&run.settings))? else {
            return Ok(Outcome::Success);
        };
        let mut summary = run.summary(&statuses);
        if run.options.json {
            summary["residual_norms"] = outputs[1].iter().map(|&norm| Into::<f64>::into(norm)).collect();
        }
        let shape = run.inputs[0].shape();
        let line = if shape[shape.len() - 2] < shape[shape.len() - 1] { "row" } else { "column" };
        let results: Vec<_> = self.outputs().into_iter().zip(&outputs).collect();
        run.finish(&results, summary, &[], &statuses, |index| {
            let aside = about_scale(shape);
            format!(
                "its rank is deficient, as {line} {index} is zero or depends on those before it; see --rcond{aside}"
            )
        })
    }
}

/// The other cause of a rank failure, for matrices of this shape. A square system has had its rows scaled already.
pub fn about_scale(shape: &[usize]) -> &'static str {
    match shape[shape.len() - 2].cmp(&shape[shape.len() - 1]) {
        Ordering::Greater => ". Rows of very different scale can also cause this",
        Ordering::Less => ". Columns of very different scale can also cause this",
        Ordering::Equal => "",
    }
}
