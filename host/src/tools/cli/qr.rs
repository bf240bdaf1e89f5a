//! `trifactor qr`.

use super::files::{self, FileCommand, Run, Storable};
use super::{Options, Outcome};
use crate::tools::formats::{TableOptions, ensure_room};
use crate::tools::terminal::note;
use crate::{Operation, QrMode};
use anyhow::Result;
use ndarray::{ArrayD, Axis, Slice};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  trifactor qr a.npy --q q.npy --r r.npy
  trifactor qr a.csv --r r.csv --positive
  trifactor qr batch.npy --h h.npy --tau tau.npy")]
pub struct Arguments {
    /// The matrix, or a batch of them: .npy, .mtx, .csv, .tsv, .txt, or - for a table on standard input
    a: PathBuf,
    /// Write Q, whose columns are orthonormal
    #[arg(long, value_name = "FILE")]
    q: Option<PathBuf>,
    /// Write the upper triangular R
    #[arg(long, value_name = "FILE")]
    r: Option<PathBuf>,
    /// Write R with the reflectors below it, as LAPACK's geqrf does
    #[arg(long, value_name = "FILE")]
    h: Option<PathBuf>,
    /// Write the reflectors' scalars, as LAPACK's geqrf does
    #[arg(long, value_name = "FILE")]
    tau: Option<PathBuf>,
    /// Make Q square, and give R as many rows as A
    #[arg(long)]
    complete: bool,
    /// Choose the signs of Q and R so that R's diagonal is not negative
    #[arg(long)]
    positive: bool,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    files::run(arguments, &arguments.table, options)
}

impl FileCommand for Arguments {
    fn inputs(&self) -> Vec<&Path> {
        vec![&self.a]
    }

    fn outputs(&self) -> Vec<&Path> {
        [&self.q, &self.r, &self.h, &self.tau].into_iter().filter_map(Option::as_deref).collect()
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        let wants_reflectors = self.h.is_some() || self.tau.is_some();
        // Where R can be cut from H, it is, so that the matrix is factored once.
        let wants_factors = self.q.is_some() || (self.r.is_some() && (self.positive || !wants_reflectors));
        let (mut q, mut r, mut h, mut tau, mut statuses) = (None, None, None, None, None);
        if (wants_reflectors || !wants_factors)
            && let Some((mut outputs, status)) = run.compute(Operation::Geqrf, &run.settings)?
        {
            (tau, h, statuses) = (outputs.pop(), outputs.pop(), Some(status));
        }
        if wants_factors
            && let Some((mut outputs, status)) =
                run.compute(Operation::Qr, &run.settings.clone().mode(self.mode()).positive(self.positive))?
        {
            (r, q, statuses) = (outputs.pop(), outputs.pop(), Some(status));
        }
        let Some(statuses) = statuses else { return Ok(Outcome::Success) };
        if self.r.is_some() && self.q.is_none() && (r.is_none() || self.complete) {
            let shape = run.inputs[0].shape();
            let (rows, columns) = (shape[shape.len() - 2], shape[shape.len() - 1]);
            let rows = if self.complete { rows } else { rows.min(columns) };
            r = r.as_ref().or(h.as_ref()).map(|source| upper_triangle(source, rows, &statuses)).transpose()?;
        }
        if self.outputs().is_empty() && !run.options.json {
            note("nothing was written; name a file with --q, --r, --h or --tau");
        }
        let files = [(&self.q, &q), (&self.r, &r), (&self.h, &h), (&self.tau, &tau)];
        let results: Vec<_> = files.iter().filter_map(|(path, array)| path.as_deref().zip(array.as_ref())).collect();
        run.finish(&results, run.summary(&statuses), &[], &statuses, |_| "the factoring failed".to_owned())
    }
}

impl Arguments {
    fn mode(&self) -> QrMode {
        match (&self.q, self.complete) {
            (None, _) => QrMode::R,
            (Some(_), false) => QrMode::Reduced,
            (Some(_), true) => QrMode::Complete,
        }
    }
}

/// The upper triangle of each matrix of `source`, cut or padded to `rows`. A failed matrix is all NaN.
fn upper_triangle<T: Storable>(source: &ArrayD<T>, rows: usize, statuses: &[i32]) -> Result<ArrayD<T>> {
    let row_axis = Axis(source.ndim() - 2);
    let mut shape = source.shape().to_vec();
    let shared = Slice::from(..rows.min(shape[row_axis.0]));
    shape[row_axis.0] = rows;
    ensure_room::<T>(&shape)?;
    let mut triangle = ArrayD::from_elem(shape, T::from(0.0));
    triangle.slice_axis_mut(row_axis, shared).assign(&source.slice_axis(row_axis, shared));
    for (index, mut row) in triangle.rows_mut().into_iter().enumerate() {
        let (count, filler) = if statuses[index / rows] == 0 { (index % rows, 0.0) } else { (row.len(), f32::NAN) };
        row.iter_mut().take(count).for_each(|value| *value = T::from(filler));
    }
    Ok(triangle)
}
