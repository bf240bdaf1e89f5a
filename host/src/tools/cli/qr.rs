//! `trifactor qr`.

use super::files::{self, FileCommand, Run, Saved, Storable};
use super::{Options, Outcome};
use crate::tools::formats::{TableOptions, ensure_room};
use crate::tools::terminal::note;
use crate::unstable::Computed;
use crate::{Operation, QrMode};
use anyhow::Result;
use ndarray::{ArrayD, ArrayView1, Axis, Slice};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  trifactor qr a.npy --q q.npy --r r.npy
  trifactor qr a.csv --r r.csv --positive
  trifactor qr batch.npy --h h.npy --tau tau.npy
  trifactor qr a.csv --r r.csv --pivot p.csv")]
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
    /// Pivot, so that A[:, P] = Q·R: write P, counting from 0, and print the rank
    #[arg(long, value_name = "FILE", conflicts_with_all = ["h", "tau"])]
    pivot: Option<PathBuf>,
    /// End the rank where the condition, with columns scaled to unit norm, passes 1/X [default: a small multiple of ε]
    #[arg(long, value_name = "X", allow_hyphen_values = true, requires = "pivot")]
    rcond: Option<f64>,
    /// Stop after K pivots, with as many columns of Q and rows of R
    #[arg(long, value_name = "K", requires = "pivot", conflicts_with = "complete")]
    max_rank: Option<usize>,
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
        [&self.q, &self.r, &self.h, &self.tau, &self.pivot].into_iter().filter_map(Option::as_deref).collect()
    }

    fn permutation(&self) -> Option<&Path> {
        self.pivot.as_deref()
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        if let Some(path) = &self.pivot {
            return self.run_pivoted(run, path);
        }
        let wants_reflectors = self.h.is_some() || self.tau.is_some();
        // Where R can be cut from H, it is, so that the matrix is factored once.
        let wants_factors = self.q.is_some() || (self.r.is_some() && (self.positive || !wants_reflectors));
        let (mut q, mut r, mut h, mut tau, mut statuses) = (None, None, None, None, None);
        if (wants_reflectors || !wants_factors)
            && let Some(mut found) = run.compute(Operation::Geqrf, &run.settings)?
        {
            (tau, h, statuses) = (found.values.pop(), found.values.pop(), Some(found.statuses));
        }
        if wants_factors
            && let Some(mut found) =
                run.compute(Operation::Qr, &run.settings.clone().mode(self.mode()).positive(self.positive))?
        {
            (r, q, statuses) = (found.values.pop(), found.values.pop(), Some(found.statuses));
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
        let results = wanted([(&self.q, &q), (&self.r, &r), (&self.h, &h), (&self.tau, &tau)]);
        run.finish(&results, run.findings(&statuses), &statuses, |_| FAILED.to_owned())
    }
}

const FAILED: &str = "the factoring failed";

/// The arrays that have a file.
fn wanted<'a, T, const N: usize>(
    files: [(&'a Option<PathBuf>, &'a Option<ArrayD<T>>); N],
) -> Vec<(&'a Path, Saved<'a, T>)> {
    files.into_iter().filter_map(|(path, array)| path.as_deref().zip(array.as_ref().map(Saved::Values))).collect()
}

impl Arguments {
    fn run_pivoted<T: Storable>(&self, run: Run<T>, path: &Path) -> Result<Outcome> {
        let settings = self.rcond.into_iter().fold(run.settings.clone().mode(self.mode()), crate::Options::rcond);
        let settings = self.max_rank.into_iter().fold(settings, crate::Options::max_rank);
        let Some(Computed { mut values, indices, statuses }) = run.compute(Operation::QrPivoted, &settings)? else {
            return Ok(Outcome::Success);
        };
        let (mut r, mut q) = (values.pop().expect("every mode has an R"), values.pop());
        if self.positive {
            make_positive(q.as_mut(), &mut r);
        }
        if self.complete && q.is_none() {
            r = upper_triangle(&r, run.inputs[0].len_of(Axis(r.ndim() - 2)), &statuses)?;
        }
        let r = Some(r);
        let (mut results, mut findings) = (wanted([(&self.q, &q), (&self.r, &r)]), run.findings(&statuses));
        results.push((path, Saved::Indices(&indices[0])));
        findings.add_each("rank", &indices[1], Into::into);
        run.finish(&results, findings, &statuses, |_| FAILED.to_owned())
    }

    fn mode(&self) -> QrMode {
        match (&self.q, self.complete) {
            (None, _) => QrMode::R,
            (Some(_), false) => QrMode::Reduced,
            (Some(_), true) => QrMode::Complete,
        }
    }
}

/// Negates each row of `r` whose diagonal element is negative, and that column of `q`.
fn make_positive<T: Storable>(q: Option<&mut ArrayD<T>>, r: &mut ArrayD<T>) {
    let (axis, rows) = (Axis(r.ndim() - 2), r.len_of(Axis(r.ndim() - 2)));
    let is_negative =
        |(index, row): (usize, ArrayView1<T>)| row.get(index % rows).is_some_and(|&it| it.converted::<f64>() < 0.0);
    let negated: Vec<bool> = r.rows().into_iter().enumerate().map(is_negative).collect();
    for lines in [Some(r.rows_mut()), q.map(|q| q.lanes_mut(axis))].into_iter().flatten() {
        for (mut line, _) in lines.into_iter().zip(&negated).filter(|(_, negated)| **negated) {
            line.mapv_inplace(|value| T::ZERO - value);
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
    let mut triangle = ArrayD::from_elem(shape, T::ZERO);
    triangle.slice_axis_mut(row_axis, shared).assign(&source.slice_axis(row_axis, shared));
    for (index, mut row) in triangle.rows_mut().into_iter().enumerate() {
        let (count, filler) = if statuses[index / rows] == 0 { (index % rows, T::ZERO) } else { (row.len(), T::NAN) };
        row.iter_mut().take(count).for_each(|value| *value = filler);
    }
    Ok(triangle)
}
