//! `trifactor lstsq`, on two files. [`regression`](super::regression) has the form that takes one table.

use super::files::{self, FileCommand, Findings, Run, Saved, Storable};
use super::{Options, Outcome, incomplete, regression};
use crate::Operation;
use crate::tools::formats::{Format, TableOptions};
use crate::tools::terminal::note;
use crate::unstable::Computed;
use anyhow::{Result, ensure};
use ndarray::Array1;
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
  trifactor lstsq data.csv --target price --columns area,rooms --intercept --json
  trifactor lstsq survey.csv --target income --weights count --intercept --drop-incomplete --min-norm"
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
    /// Give the solution of least norm at any rank, and print the rank
    #[arg(long)]
    pub min_norm: bool,
    /// Weigh each row's squared residual by this file, or with --target by this column; 0 leaves a row out
    #[arg(long, value_name = "FILE|NAME")]
    pub weights: Option<PathBuf>,
    /// Add X times the squared norm of the solution, without any intercept, to what is minimised
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_hyphen_values = true)]
    pub ridge: f64,
    /// Leave out the rows that have a hole or NaN, and say how many
    #[arg(long)]
    drop_incomplete: bool,
    /// Count the rank as deficient where the condition, with columns scaled to unit norm, passes 1/X [default: a small multiple of ε]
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
    table: TableOptions,
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    let table = TableOptions { holes: arguments.drop_incomplete, ..arguments.table.clone() };
    match &arguments.target {
        Some(target) => regression::run(arguments, target, &table, options),
        None => files::run(arguments, &table, options),
    }
}

impl Arguments {
    /// The weights, unless they are a column of the table.
    pub fn weights_file(&self) -> Option<&Path> {
        self.weights.as_deref().filter(|path| self.target.is_none() || Format::of(path).is_ok())
    }

    /// Solves for A, B and any weights, which it leaves in `run` as it has used them.
    pub fn fit<T: Storable>(&self, run: &mut Run<T>) -> Result<Option<(Computed<T>, Findings)>> {
        let ridge = T::from_f64(self.ridge);
        ensure!(
            ridge.finite() && ridge.converted::<f64>() >= 0.0,
            "--ridge must be finite in {} and at least 0, and is {:e}",
            T::DATA_TYPE,
            self.ridge
        );
        let [.., rows, columns] = *run.inputs[0].shape() else { unreachable!("a matrix has two axes") };
        if let Some(weights) = run.inputs.get_mut(2).filter(|it| it.shape() == [rows, 1] || it.shape() == [1, rows]) {
            *weights = weights.flatten().into_owned().into_dyn();
        }
        // The library would take an empty array for weights of 1, and a batch of them for several regressions.
        let fits = |shape: &[usize]| shape.last() == Some(&rows) && (shape.len() == 1 || self.target.is_none());
        ensure!(
            run.inputs.get(2).is_none_or(|weights| fits(weights.shape())),
            "--weights must hold a number for each of the {rows} rows, as one column or row"
        );
        let dropped = self.drop_incomplete.then(|| incomplete::drop_rows(&mut run.inputs));
        if let Some(count) = dropped {
            note(format_args!("dropped {count} incomplete row{}", if count == 1 { "" } else { "s" }));
            ensure!(rows == 0 || !run.inputs[0].is_empty() || columns == 0, "every row has a hole");
        }

        let ridges = match self.intercept {
            _ if ridge == T::ZERO => Array1::from(Vec::new()),
            true => Array1::from_shape_fn(columns, |j| if j == 0 { T::ZERO } else { ridge }),
            false => Array1::from_elem(1, ridge),
        };
        let mut inputs = Vec::from_iter(run.inputs.iter().map(|input| input.view()));
        if !ridges.is_empty() || inputs.len() > 2 {
            inputs.resize(3, ndarray::aview1(&[]).into_dyn());
            inputs.push(ridges.view().into_dyn());
        }
        let operation = match (self.min_norm, inputs.len() > 2) {
            (false, false) => Operation::Lstsq,
            (false, true) => Operation::LstsqWeighted,
            (true, false) => Operation::LeastNorm,
            (true, true) => Operation::LeastNormWeighted,
        };
        let settings = self.rcond.into_iter().fold(run.settings.clone(), crate::Options::rcond);
        let Some(found) = run.compute_on(operation, &settings, &inputs)? else { return Ok(None) };
        let mut findings = run.findings(&found.statuses);
        dropped.into_iter().for_each(|count| findings.summary["dropped_rows"] = count.into());
        found.indices.iter().for_each(|rank| findings.add_each("rank", rank, Into::into));
        Ok(Some((found, findings)))
    }

    /// The solution, if it has a file.
    pub fn results<'a, T>(&'a self, found: &'a Computed<T>) -> Vec<(&'a Path, Saved<'a, T>)> {
        self.out.iter().map(|path| (path.as_path(), Saved::Values(&found.values[0]))).collect()
    }
}

impl FileCommand for Arguments {
    fn inputs(&self) -> Vec<&Path> {
        [self.a.as_path()].into_iter().chain(self.b.as_deref()).chain(self.weights_file()).collect()
    }

    fn outputs(&self) -> Vec<&Path> {
        self.out.as_deref().into_iter().collect()
    }

    fn run<T: Storable>(&self, mut run: Run<T>) -> Result<Outcome> {
        let Some((found, mut findings)) = self.fit(&mut run)? else { return Ok(Outcome::Success) };
        if run.options.json {
            findings.summary["residual_norms"] = found.values[1].iter().map(|&norm| norm.converted::<f64>()).collect();
        }
        let shape = run.inputs[0].shape();
        let line = if shape[shape.len() - 2] < shape[shape.len() - 1] { "row" } else { "column" };
        run.finish(&self.results(&found), findings, &found.statuses, |index| {
            let aside = about_scale(shape);
            format!(
                "its rank is deficient, as {line} {index} is zero or depends on those before it; see --min-norm{aside}"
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
