//! `trifactor cholesky`, `solve` and `inverse`.

use super::files::{self, FileCommand, Run, Saved, Storable, count_matrices};
use super::{Options, Outcome};
use crate::tools::formats::{Format, TableOptions, input_name};
use crate::tools::terminal::note;
use crate::unstable::Computed;
use crate::{Complex, Operation};
use anyhow::{Result, bail};
use kernels_gpu::element::{Element as _, Scalar};
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};
use ndarray::{ArrayD, ArrayView2, ArrayViewD, Axis};
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  trifactor cholesky covariance.csv --out l.csv
  trifactor cholesky kernels.npy --out u.npy --upper --jitter 1e-6
  trifactor cholesky kernel.npy --out l.npy --pivot p.npy --max-rank 100")]
pub struct Factor {
    /// Pivot a semidefinite A, so that A[P][:, P] ≈ L·Lᴴ: write P, counting from 0, and print the rank
    #[arg(long, value_name = "FILE", conflicts_with = "jitter")]
    pivot: Option<PathBuf>,
    /// Stop after K pivots, with as many columns of L
    #[arg(long, value_name = "K", requires = "pivot")]
    max_rank: Option<usize>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  trifactor inverse information.csv --out covariance.csv")]
pub struct Inverse {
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
    /// The symmetric or Hermitian positive definite matrix, or a batch of them: .npy, .mtx, .csv, .tsv, .txt, or - for standard input
    a: PathBuf,
    /// Write the result here
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Read the upper triangle of A instead of the lower, so that A = Uᴴ·U
    #[arg(long)]
    upper: bool,
    /// Add this to the diagonal of A; `auto` adds the least of a growing series with which each matrix succeeds
    #[arg(long, value_name = "X|auto", default_value = "0", allow_hyphen_values = true)]
    jitter: Jitter,
    #[command(flatten)]
    table: TableOptions,
}

#[derive(Clone, Copy)]
enum Jitter {
    Fixed(f64),
    Auto,
}

impl FromStr for Jitter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "auto" {
            Ok(Jitter::Auto)
        } else {
            text.parse().map(Jitter::Fixed).or(Err("give a number, or auto"))
        }
    }
}

pub fn factor(Factor { pivot, max_rank, common }: &Factor, options: &Options) -> Result<Outcome> {
    let goal = pivot.as_deref().map_or(Goal::Factor, |path| Goal::Pivoted(path, *max_rank));
    files::run(&Symmetric { common, goal }, &common.table, options)
}

pub fn solve(Solve { common, b }: &Solve, options: &Options) -> Result<Outcome> {
    files::run(&Symmetric { common, goal: Goal::Solution(b) }, &common.table, options)
}

pub fn inverse(Inverse { common }: &Inverse, options: &Options) -> Result<Outcome> {
    files::run(&Symmetric { common, goal: Goal::Inverse }, &common.table, options)
}

struct Symmetric<'a> {
    common: &'a Common,
    goal: Goal<'a>,
}

#[derive(Clone, Copy)]
enum Goal<'a> {
    Factor,
    /// With the file of the permutation, and the most pivots.
    Pivoted(&'a Path, Option<usize>),
    /// With the file of B.
    Solution(&'a Path),
    Inverse,
}

impl FileCommand for Symmetric<'_> {
    fn inputs(&self) -> Vec<&Path> {
        if let Goal::Solution(b) = self.goal { vec![&self.common.a, b] } else { vec![&self.common.a] }
    }

    fn outputs(&self) -> Vec<&Path> {
        if let Goal::Pivoted(path, _) = self.goal { vec![&self.common.out, path] } else { vec![&self.common.out] }
    }

    fn permutation(&self) -> Option<&Path> {
        if let Goal::Pivoted(path, _) = self.goal { Some(path) } else { None }
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        let Common { a, out, upper, .. } = self.common;
        ensure_not_one_over(a, "A", run.inputs[0].shape())?;
        let Some(Computed { values, indices, statuses }) = self.compute(&run)? else { return Ok(Outcome::Success) };
        if let Some(difference) = find_asymmetry(run.inputs[0].view(), &mut 0) {
            let triangle = if *upper { "upper" } else { "lower" };
            note(format_args!(
                "{}: warning: {difference}; only the {triangle} triangle was read",
                run.names[0].display()
            ));
        }
        let (mut results, mut findings) = (vec![(out.as_path(), Saved::Values(&values[0]))], run.findings(&statuses));
        if let Some(jitter) = values.get(1) {
            findings.add_each("jitter", &jitter.mapv(T::real_part), |value| value.to_f64().into());
        }
        if let Goal::Pivoted(path, _) = self.goal {
            results.push((path, Saved::Indices(&indices[0])));
            findings.add_each("rank", &indices[1], Into::into);
        }
        run.finish(&results, findings, &statuses, |order| {
            format!("its leading minor of order {order} is not positive definite, or not finite; see --jitter")
        })
    }
}

impl Symmetric<'_> {
    /// The result, and after it any jitter that was chosen.
    fn compute<T: Storable>(&self, run: &Run<T>) -> Result<Option<Computed<T>>> {
        let (&Common { upper, jitter, .. }, a) = (self.common, run.inputs[0].view());
        let plain = run.settings.clone().upper(upper);
        let (factoring, settings) = match jitter {
            Jitter::Fixed(jitter) => (Operation::Cholesky, plain.clone().jitter(jitter)),
            Jitter::Auto => (Operation::CholeskySafe, plain.clone()),
        };
        let with_factor = match (self.goal, jitter) {
            (Goal::Factor, _) => return run.compute(factoring, &settings),
            (Goal::Pivoted(_, max_rank), _) => return pivoted(run, upper, max_rank),
            (Goal::Solution(_), Jitter::Fixed(_)) => return run.compute(Operation::Solve, &settings),
            (Goal::Solution(_), Jitter::Auto) => Operation::CholeskySolve,
            (Goal::Inverse, _) => Operation::CholeskyInverse,
        };
        let factored = run.compute_on(factoring, &settings, std::slice::from_ref(&a))?;
        let (factor, b) = (factored.as_ref().map_or(a.view(), |it| it.values[0].view()), run.inputs.get(1));
        let inputs = Vec::from_iter([factor].into_iter().chain(b.map(|b| b.view())));
        let result = run.compute_on(with_factor, &plain, &inputs)?;
        Ok(factored.zip(result).map(|(factored, mut result)| concluded(factored, result.values.remove(0), b)))
    }
}

fn pivoted<T: Storable>(run: &Run<T>, upper: bool, max_rank: Option<usize>) -> Result<Option<Computed<T>>> {
    let settings = max_rank.into_iter().fold(run.settings.clone(), crate::Options::max_rank);
    let mut a = run.inputs[0].view();
    let (last, swapped) = (a.ndim() - 1, a.ndim() - 1 - usize::from(upper));
    a.swap_axes(last, swapped);
    let mut computed = run.compute_on(Operation::CholeskyPivoted, &settings, &[a])?;
    computed.iter_mut().for_each(|computed| computed.values[0].swap_axes(last, swapped));
    Ok(computed)
}

/// Puts the `result` of a factor and perhaps `b` in that factor's place, with the statuses that `solve` would give.
fn concluded<T: Storable>(factored: Computed<T>, mut result: ArrayD<T>, b: Option<&ArrayD<T>>) -> Computed<T> {
    let Computed { mut values, mut statuses, indices } = factored;
    if values[0].ndim() == 2 && result.ndim() > 2 {
        // The batch shares A.
        let count = count_matrices(result.shape());
        statuses = statuses.repeat(count);
        values[1..].iter_mut().for_each(|jitter| *jitter = ArrayD::from_elem(vec![count], jitter[[]]));
    }
    let length = (result.len() / statuses.len().max(1)).max(1);
    let sides = b.map(|b| b.as_standard_layout());
    let mut sides = sides.iter().flat_map(|b| b.as_slice().expect("it is row-major").chunks(length)).cycle();
    let is_finite = |values: &[T]| values.iter().all(|value| value.finite());
    for (matrix, status) in result.as_slice_mut().expect("it is row-major").chunks_mut(length).zip(&mut statuses) {
        if !sides.next().is_none_or(is_finite) {
            *status = NOT_FINITE;
        } else if *status == 0 && !is_finite(matrix) {
            *status = OVERFLOW;
        }
        if *status != 0 {
            matrix.fill(T::NAN);
        }
    }
    values[0] = result;
    Computed { values, indices, statuses }
}

/// Refuses a table that would be square but for one row or column, which is most likely of numbered names.
pub fn ensure_not_one_over(path: &Path, name: &str, shape: &[usize]) -> Result<()> {
    let (Format::Table(_), &[rows, columns]) = (Format::of(path)?, shape) else { return Ok(()) };
    let remedy = match columns as isize - rows as isize {
        1 => "if its first column holds labels, give --row-labels yes",
        -1 => "if its first row holds names, give --header yes",
        _ => return Ok(()),
    };
    bail!("{}: {name} must be square, and is {rows} × {columns}; {remedy}", input_name(path).display())
}

/// Describes the first visibly unsymmetric matrix of a batch of square ones. `index` counts the matrices passed.
fn find_asymmetry<T: Storable>(batch: ArrayViewD<T>, index: &mut usize) -> Option<String> {
    let Ok(matrix) = batch.view().into_dimensionality() else {
        return batch.axis_iter(Axis(0)).find_map(|part| find_asymmetry(part, index));
    };
    *index += 1;
    let (row, column) = unsymmetric_entry(matrix)?;
    let [below, above] = [[row, column], [column, row]].map(|place| matrix[place].converted::<Complex<f64>>());
    let (kind, below, above) = match T::IS_COMPLEX {
        true => ("Hermitian", below.to_string(), above.to_string()),
        false => ("symmetric", format!("{:?}", below.re), format!("{:?}", above.re)),
    };
    let (index, row, column) = (*index - 1, row + 1, column + 1);
    Some(format!(
        "matrix {index} is not {kind}: row {row}, column {column} is {below}, and its mirror image is {above}"
    ))
}

fn unsymmetric_entry<T: Storable>(matrix: ArrayView2<T>) -> Option<(usize, usize)> {
    /// Well above the rounding of a product formed in f32, relative to the diagonal.
    const VISIBLE: f64 = 1e-4;
    /// Rows are taken in bands, so that the mirror images of one band's entries share cache lines.
    const BAND: usize = 16;
    let at = |row: usize, column: usize| matrix[[row, column]].converted::<T::Double>();
    let differs = |&(row, column): &(usize, usize)| {
        let difference = (at(row, column) - at(column, row).conjugate()).magnitude();
        difference > 0.0
            && difference
                > VISIBLE * at(row, row).real_part().abs().sqrt() * at(column, column).real_part().abs().sqrt()
    };
    (0..matrix.nrows()).step_by(BAND).find_map(|top| {
        let bottom = (top + BAND).min(matrix.nrows());
        (0..bottom).flat_map(|column| (top.max(column + 1)..bottom).map(move |row| (row, column))).find(differs)
    })
}
