//! `trifactor cholesky` and `trifactor solve`.

use super::files::{self, FileCommand, Run, Storable};
use super::{Options, Outcome};
use crate::Operation;
use crate::tools::formats::{Format, TableOptions, input_name};
use crate::tools::terminal::note;
use anyhow::{Result, bail};
use ndarray::{ArrayView2, ArrayViewD, Axis};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  trifactor cholesky covariance.csv --out l.csv
  trifactor cholesky kernels.npy --out u.npy --upper --jitter 1e-6")]
pub struct Factor {
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  trifactor solve stiffness.mtx loads.csv --out displacements.csv
  trifactor solve kernels.npy targets.npy --out weights.npy --jitter 1e-6")]
pub struct Solve {
    #[command(flatten)]
    common: Common,
    /// The right-hand sides; vectors if B has one axis fewer than A
    #[arg(help_heading = None)]
    b: PathBuf,
}

#[derive(clap::Args)]
struct Common {
    /// The symmetric positive definite matrix, or a batch of them: .npy, .mtx, .csv, .tsv, .txt, or - for standard input
    a: PathBuf,
    /// Write the result here
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Read the upper triangle of A instead of the lower, so that A = Uᵀ·U
    #[arg(long)]
    upper: bool,
    /// Add this to the diagonal of A
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_hyphen_values = true)]
    jitter: f64,
    #[command(flatten)]
    table: TableOptions,
}

pub fn factor(Factor { common }: &Factor, options: &Options) -> Result<Outcome> {
    files::run(&PositiveDefinite { common, b: None }, &common.table, options)
}

pub fn solve(Solve { common, b }: &Solve, options: &Options) -> Result<Outcome> {
    files::run(&PositiveDefinite { common, b: Some(b) }, &common.table, options)
}

struct PositiveDefinite<'a> {
    common: &'a Common,
    b: Option<&'a Path>,
}

impl FileCommand for PositiveDefinite<'_> {
    fn inputs(&self) -> Vec<&Path> {
        [self.common.a.as_path()].into_iter().chain(self.b).collect()
    }

    fn outputs(&self) -> Vec<&Path> {
        vec![&self.common.out]
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        let Common { out, upper, jitter, .. } = self.common;
        ensure_not_one_over(&self.common.a, run.inputs[0].shape())?;
        let operation = if self.b.is_some() { Operation::Solve } else { Operation::Cholesky };
        let settings = run.settings.clone().upper(*upper).jitter(*jitter);
        let Some((outputs, statuses)) = run.compute(operation, &settings)? else { return Ok(Outcome::Success) };
        if let Some(difference) = find_asymmetry(run.inputs[0].view(), &mut 0) {
            let triangle = if *upper { "upper" } else { "lower" };
            note(format_args!(
                "{}: warning: {difference}; only the {triangle} triangle was read",
                run.names[0].display()
            ));
        }
        run.finish(&[(out, &outputs[0])], run.summary(&statuses), &[], &statuses, |order| {
            format!("its leading minor of order {order} is not positive definite, or not finite; see --jitter")
        })
    }
}

/// Refuses a table that would be square but for one row or column, which is most likely of numbered names.
fn ensure_not_one_over(path: &Path, shape: &[usize]) -> Result<()> {
    let (Format::Table(_), &[rows, columns]) = (Format::of(path)?, shape) else { return Ok(()) };
    let remedy = match columns as isize - rows as isize {
        1 => "if its first column holds labels, give --row-labels yes",
        -1 => "if its first row holds names, give --header yes",
        _ => return Ok(()),
    };
    bail!("{}: A must be square, and is {rows} × {columns}; {remedy}", input_name(path).display())
}

/// Describes the first visibly unsymmetric matrix of a batch of square ones. `index` counts the matrices passed.
fn find_asymmetry<T: Storable>(batch: ArrayViewD<T>, index: &mut usize) -> Option<String> {
    let Ok(matrix) = batch.view().into_dimensionality() else {
        return batch.axis_iter(Axis(0)).find_map(|part| find_asymmetry(part, index));
    };
    *index += 1;
    let (row, column) = unsymmetric_entry(matrix)?;
    let (below, above): (f64, f64) = (matrix[[row, column]].into(), matrix[[column, row]].into());
    let (index, row, column) = (*index - 1, row + 1, column + 1);
    Some(format!(
        "matrix {index} is not symmetric: row {row}, column {column} is {below:?}, and its mirror image is {above:?}"
    ))
}

fn unsymmetric_entry<T: Storable>(matrix: ArrayView2<T>) -> Option<(usize, usize)> {
    /// Well above the rounding of a product formed in f32, relative to the diagonal.
    const VISIBLE: f64 = 1e-4;
    /// Rows are taken in bands, so that the mirror images of one band's entries share cache lines.
    const BAND: usize = 16;
    let at = |row: usize, column: usize| -> f64 { matrix[[row, column]].into() };
    let differs = |&(row, column): &(usize, usize)| {
        let difference = (at(row, column) - at(column, row)).abs();
        difference > 0.0 && difference > VISIBLE * at(row, row).abs().sqrt() * at(column, column).abs().sqrt()
    };
    (0..matrix.nrows()).step_by(BAND).find_map(|top| {
        let bottom = (top + BAND).min(matrix.nrows());
        (0..bottom).flat_map(|column| (top.max(column + 1)..bottom).map(move |row| (row, column))).find(differs)
    })
}
