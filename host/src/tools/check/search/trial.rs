//! Runs one operation on some matrices, and scores each result against the reference's.

use super::recipe::Recipe;
use crate::tools::check::known::tuned;
use crate::tools::check::reference::ReferenceQr;
use crate::tools::verify::{dense, epsilon, householder};
use crate::{Device, Options, Real};
use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, s, stack};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use std::fmt;

/// An error passes up to this multiple of the reference's, and outright up to so many ε.
const MULTIPLE: f64 = 8.0;
const ALWAYS_PASSES: f64 = 16.0;

/// The reference runs at least this often, on columns rescaled so that they round otherwise.
/// Its worst error counts, or the search would climb toward the matrices on which it is lucky. An error that
/// hangs on one rounding can be lucky several times over, so a result fails only after the larger number of runs.
const REFERENCE_RUNS: [u64; 2] = [4, 16];

/// It takes these sizes of block in turn. LAPACK uses each, and which is more accurate depends on the matrix.
const BLOCKS: [usize; 4] = [1, 64, 32, 64];

/// The error of one solution varies tenfold by chance.
const SIDES: usize = 8;

/// What is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Geqrf,
    Qr,
    /// Least squares with sides that A fits.
    Lstsq,
    /// The same with noise in the sides, which is as large as they are. Only the normal equations are judged by it, since
    /// blocks of reflectors can lose more than the reference does (docs/accuracy.md).
    Regression,
}

impl Goal {
    fn has_sides(self) -> bool {
        matches!(self, Goal::Lstsq | Goal::Regression)
    }
}

/// A goal on matrices of some rows and columns, which are not wide.
#[derive(Clone, Copy, Debug)]
pub struct Trial(pub Goal, pub usize, pub usize);

/// One measure of one result. Errors are in units of ε.
#[derive(Clone, Debug)]
pub struct Score {
    pub trial: Trial,
    pub recipe: Recipe,
    pub measure: &'static str,
    pub error: f64,
    pub reference: f64,
}

impl Score {
    /// The error as a share of what passes.
    pub fn share(&self) -> f64 {
        self.error / (MULTIPLE * self.reference).max(ALWAYS_PASSES)
    }

    pub fn passes(&self) -> bool {
        self.share() <= 1.0
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Score { trial, recipe, measure, error, reference } = self;
        write!(out, "{:.2} of the bound: {measure} {error:.1} ε, reference {reference:.1} ε, in ", self.share())?;
        write!(out, "({trial:?}, {}, &{:?})", recipe.seed, recipe.bends)
    }
}

/// A matrix, and its right-hand sides if the goal has any.
struct System<T> {
    a: Array2<T>,
    b: Array2<T>,
}

impl Trial {
    /// The worst score of each recipe that is not refused. One that proves to be under `bar` is not made more exact, and may be overstated.
    pub fn run<T: Real>(self, options: &Options, recipes: &[Recipe], bar: f64) -> Result<Vec<Score>> {
        let inputs: Vec<_> = recipes.par_iter().map(|recipe| self.input::<T>(recipe)).collect();
        let (results, status) = self.compute(options, &inputs)?;
        // Weights beyond the range of f32's squares can make a matrix count as singular. That is no silent error.
        let is_allowed = |&status: &i32| status == 0 || (status > 0 && self.0.has_sides());
        ensure!(status.iter().all(is_allowed), "{self:?} gave the statuses {status:?}");
        let by_qr = (self.0 == Goal::Regression).then(|| self.compute(&tuned(options, "qr.whole=false")?, &inputs));
        let by_qr = by_qr.transpose()?.map(|([x, _], _)| x);
        let score = |index: usize| {
            let results = results.each_ref().map(|result| result.index_axis(Axis(0), index));
            if by_qr.as_ref().is_some_and(|x| x.index_axis(Axis(0), index) == results[0]) {
                return Score {
                    trial: self,
                    recipe: recipes[index].clone(),
                    measure: "none",
                    error: 0.0,
                    reference: 0.0,
                };
            }
            self.score(&recipes[index], &inputs[index], results, bar)
        };
        Ok((0..recipes.len()).into_par_iter().filter(|&index| status[index] == 0).map(score).collect())
    }

    fn input<T: Real>(self, recipe: &Recipe) -> System<T> {
        let (Trial(goal, rows, columns), random) = (self, &mut SmallRng::seed_from_u64(!recipe.seed));
        let (a, sides) = (recipe.matrix(rows, columns), if goal.has_sides() { SIDES } else { 0 });
        let x = Array2::from_shape_simple_fn((columns, sides), || random.sample(StandardNormal));
        let mut b: Array2<f64> = dense::product(dense::widen(a.view()).view(), x.view());
        if goal == Goal::Regression {
            let size = b.pow2().mean().unwrap_or_default().sqrt();
            b.mapv_inplace(|fitted| fitted + size * random.sample::<f64, _>(StandardNormal));
        }
        System { a, b: b.mapv(T::from_f64) }
    }

    /// H and tau, Q and R, or X and the residual norms; and the statuses.
    fn compute<T: Real>(self, options: &Options, inputs: &[System<T>]) -> Result<([Array3<T>; 2], Vec<i32>)> {
        let batch = |part: fn(&System<T>) -> ArrayView2<T>| stack(Axis(0), &Vec::from_iter(inputs.iter().map(part)));
        let (a, b) = (batch(|input| input.a.view())?, batch(|input| input.b.view())?);
        Ok(match self.0 {
            Goal::Geqrf => options.geqrf(&a).map(|it| ([it.h, it.tau.insert_axis(Axis(2))], it.status))?,
            Goal::Qr => options.qr(&a).map(|it| ([it.q, it.r], it.status))?,
            Goal::Lstsq | Goal::Regression => {
                let fit = options.clone().rcond(0.0).lstsq(&a, &b)?;
                ([fit.x, fit.residuals.insert_axis(Axis(2))], fit.status)
            }
        })
    }

    fn score<T: Real>(self, recipe: &Recipe, input: &System<T>, results: [ArrayView2<T>; 2], bar: f64) -> Score {
        let ones = Array1::from_elem(input.a.ncols(), T::ONE);
        let score = |(measure, error)| Score { trial: self, recipe: recipe.clone(), measure, error, reference: 0.0 };
        let mut scores: Vec<_> = self.errors(input, &ones, results).into_iter().map(score).collect();
        for run in 0..REFERENCE_RUNS[1] {
            let bar = if run < REFERENCE_RUNS[0] { bar } else { bar.max(1.0) };
            if scores.iter().all(|score| score.share() <= bar) {
                break;
            }
            let random = &mut SmallRng::seed_from_u64(run);
            let scales =
                ones.mapv(|one| if run == 0 { one } else { T::from_f64(random.random_range(1f32..2.0).into()) });
            for (score, (_, error)) in
                scores.iter_mut().zip(self.reference_errors(input, &scales, BLOCKS[run as usize % BLOCKS.len()]))
            {
                score.reference = score.reference.max(error);
            }
        }
        scores.into_iter().max_by(|one, other| one.share().total_cmp(&other.share())).expect("a goal has a measure")
    }

    fn reference_errors<T: Real>(
        self,
        input: &System<T>,
        scales: &Array1<T>,
        block: usize,
    ) -> Vec<(&'static str, f64)> {
        let input = System { a: &input.a * scales, b: input.b.clone() };
        let (factors, columns) = (ReferenceQr::factor_in_blocks(input.a.view(), block), input.a.ncols());
        let results = match self.0 {
            Goal::Geqrf => [factors.h(), factors.tau()],
            Goal::Qr => [factors.q(columns), dense::upper(factors.h().slice(s![..columns, ..]))],
            Goal::Lstsq | Goal::Regression => [factors.solve(input.b.view()), Array2::from_elem((0, 0), T::ZERO)],
        };
        self.errors(&input, scales, results.each_ref().map(|result| result.view()))
    }

    /// The errors of `results` for an input whose columns were multiplied by `scales`.
    fn errors<T: Real>(
        self,
        input: &System<T>,
        scales: &Array1<T>,
        results: [ArrayView2<T>; 2],
    ) -> Vec<(&'static str, f64)> {
        let (a, [first, second]) = (dense::widen(input.a.view()), results.map(dense::widen));
        let errors = match self.0 {
            Goal::Geqrf => {
                let r = dense::upper(first.slice(s![..a.ncols(), ..]));
                factor_errors(a, householder::form_q(first.view(), second.column(0)), r)
            }
            Goal::Qr => factor_errors(a, first, second),
            Goal::Lstsq | Goal::Regression => {
                let scales = dense::widen(scales.view().insert_axis(Axis(1)));
                vec![("solution", solution_error(a, dense::widen(input.b.view()), first, scales))]
            }
        };
        // An error of 1 leaves no digit, and so does any larger one.
        errors.into_iter().map(|(measure, error)| (measure, error.min(1.0) / epsilon::<T>())).collect()
    }
}

/// The largest ‖a − Q·r‖₂/‖a‖₂ of a column, and ‖QᵀQ − I‖₂.
fn factor_errors(mut a: Array2<f64>, q: Array2<f64>, r: Array2<f64>) -> Vec<(&'static str, f64)> {
    let lengths = dense::column_lengths(a.view());
    dense::add_product(a.view_mut(), -1.0, q.view(), r.view());
    let residual = dense::largest(dense::column_lengths(a.view()) / lengths);
    let defect = dense::squared(q.t()) - Array2::<f64>::eye(q.ncols());
    vec![("column residual", residual), ("orthogonality", symmetric_norm(defect))]
}

/// The 2-norm of a symmetric matrix of order n, overstated by at most n^(1/128): ‖Mᵏ‖_F^(1/k), for k = 64.
fn symmetric_norm(mut matrix: Array2<f64>) -> f64 {
    let mut norm = 1.0;
    for squarings in 0..=6 {
        let size = matrix.pow2().sum().sqrt();
        if size == 0.0 {
            return 0.0;
        }
        norm *= size.powf(0.5f64.powi(squarings));
        matrix = dense::squared((matrix / size).view());
    }
    norm
}

/// ‖X − X₆₄‖_F/‖X₆₄‖_F, with each unknown multiplied by its column's scale. It is NaN for a singular matrix.
fn solution_error(a: Array2<f64>, b: Array2<f64>, x: Array2<f64>, scales: Array2<f64>) -> f64 {
    let exact = Options::new().device(Device::cpu()).rcond(0.0).lstsq(&a, &b).expect("the shapes match").x;
    let size = |x: Array2<f64>| (x * &scales).pow2().sum().sqrt();
    size(x - &exact) / size(exact)
}
