//! `trifactor update`.

use super::files::{self, FileCommand, Run, Saved, Storable};
use super::{Options, Outcome, cholesky};
use crate::Operation;
use crate::tools::formats::TableOptions;
use crate::tools::terminal::note;
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  trifactor update l.npy x.npy --out grown.npy
  trifactor update r.csv row.csv --out shrunk.csv --upper --downdate")]
pub struct Arguments {
    /// The triangular factor, or a batch of them: .npy, .mtx, .csv, .tsv, .txt, or - for standard input
    l: PathBuf,
    /// The columns X, with as many rows as L; vectors if X has one axis fewer than L
    x: PathBuf,
    /// Write the new factor here
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Take the factor as a U with A = Uᴴ·U, such as the R of a QR
    #[arg(long)]
    upper: bool,
    /// Subtract X·Xᴴ instead of adding it
    #[arg(long)]
    downdate: bool,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    files::run(arguments, &arguments.table, options)
}

impl FileCommand for Arguments {
    fn inputs(&self) -> Vec<&Path> {
        vec![&self.l, &self.x]
    }

    fn outputs(&self) -> Vec<&Path> {
        vec![&self.out]
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        let factors = &run.inputs[0];
        cholesky::ensure_not_one_over(&self.l, "L", factors.shape())?;
        let settings = run.settings.clone().upper(self.upper).downdate(self.downdate);
        let Some(found) = run.compute(Operation::CholeskyUpdate, &settings)? else { return Ok(Outcome::Success) };
        let has_unread = factors.rows().into_iter().enumerate().any(|(index, row)| {
            let (i, n) = (index % row.len().max(1), row.len());
            (if self.upper { 0..i } else { i + 1..n }).any(|j| row[j] != T::ZERO)
        });
        if has_unread {
            let (name, triangle) = (run.names[0].display(), if self.upper { "lower" } else { "upper" });
            note(format_args!(
                "{name}: warning: the {triangle} triangle holds values, which were not read; see --upper"
            ));
        }
        let results = [(self.out.as_path(), Saved::Values(&found.values[0]))];
        run.finish(&results, run.findings(&found.statuses), &found.statuses, |order| {
            format!("the new matrix's leading minor of order {order} is not positive definite, or not finite")
        })
    }
}
