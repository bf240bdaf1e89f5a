//! Least squares with weights and a ridge, around an unweighted method. [`kernels_gpu::weighting`] has the mathematics.

mod stiff;

use super::matrix::{Matrix, Scratch};
use super::scaling::{normalise, quickly_shifted};
use super::vector::{multiply, squares};
use super::{Outcome, WithReals};
use crate::Element;
use crate::element::sealed::Double;
use faer::{Accum, MatRef, Par};
use kernels_gpu::element::Scalar;
use kernels_gpu::poison::NOT_FINITE;
use kernels_gpu::weighting::residuals::of_stiff_row;
use kernels_gpu::weighting::survey::Survey;

/// An unweighted method, which gives the solution of a system and its rank.
pub type Method<'a, W> = &'a dyn Fn(MatRef<W>, MatRef<W>) -> Outcome<(Matrix<W>, usize)>;

/// The solutions and the norms of their weighted residuals, and the rank. The system has the given `shape`.
pub fn solve<T: Element<Double = W>, W: Double>(
    [a, b]: [MatRef<T>; 2],
    [weights, ridge]: [MatRef<T::Component>; 2],
    shape: [usize; 2],
    method: Method<W>,
    threads: Par,
) -> Outcome<(WithReals<W>, usize)> {
    let survey_of = |values: MatRef<T::Component>, of: fn(f64) -> Survey| {
        values.col(0).iter().fold(Survey::EMPTY, |survey, value| survey.merged(of(value.to_f64())))
    };
    let survey = survey_of(weights, Survey::of_weight).merged(survey_of(ridge, Survey::of_ridge));
    if !survey.is_valid() {
        return Err(NOT_FINITE);
    }
    let weights = Scratch::from_fn(a.nrows(), |i| if weights.nrows() > 0 { weights[(i, 0)].to_f64() } else { 1.0 });
    let ridge_of = |j: usize| if ridge.nrows() > 0 { ridge[(j % ridge.nrows(), 0)].to_f64() } else { 0.0 };
    let (a, b) = (without_ignored_rows(a, &weights), without_ignored_rows(b, &weights));
    let ridge = Scratch::from_fn(shape[0] - weights.len(), ridge_of);
    let problem = Problem { a: a.view(), b: b.view(), weights: &weights, ridge: &ridge, survey, method, threads };
    let (x, mut residuals, rank) = if shape[1] > problem.a.ncols() {
        problem.with_slack(ridge_of(0))?
    } else if survey.is_stiff() && shape[1] > 0 {
        problem.stiff()?
    } else {
        problem.stacked()?
    };
    let mut norms = Matrix::zeros(problem.b.ncols(), 1);
    for (j, norm) in norms.column_mut(0).iter_mut().enumerate() {
        let residual = residuals.column_mut(j);
        let exponent = normalise(residual);
        *norm = quickly_shifted(squares(residual).sqrt(), exponent);
    }
    Ok(((x, norms), rank))
}

fn without_ignored_rows<T: Element<Double = W>, W: Double>(source: MatRef<T>, weights: &[f64]) -> Matrix<W> {
    let mut copy = Matrix::copy_of(source);
    for i in (0..weights.len()).filter(|&i| weights[i] == 0.0) {
        copy.view_mut().row_mut(i).fill(W::ZERO);
    }
    copy
}

/// A matrix with the element that `value` gives for each row and column.
fn tabulate<W: Double>([rows, columns]: [usize; 2], value: impl Fn(usize, usize) -> W) -> Matrix<W> {
    let mut matrix = Matrix::zeros(rows, columns);
    for j in 0..columns {
        matrix.column_mut(j).iter_mut().enumerate().for_each(|(i, slot)| *slot = value(i, j));
    }
    matrix
}

struct Problem<'a, W> {
    a: MatRef<'a, W>,
    b: MatRef<'a, W>,
    weights: &'a [f64],
    /// One for each of the ridge's rows in the system.
    ridge: &'a [f64],
    survey: Survey,
    method: Method<'a, W>,
    threads: Par,
}

/// Each way to solve it gives X, the weighted residuals and the rank.
impl<W: Double> Problem<'_, W> {
    /// The stacked system and its sides, with each row multiplied by the `root` of its weight or ridge.
    fn stack(&self, root: impl Fn(f64) -> f64) -> [Matrix<W>; 2] {
        let (top, roots) = (self.ridge.len(), Scratch::from_fn(self.weights.len(), |i| root(self.weights[i])));
        let [mut system, sides] = [self.a, self.b].map(|source| {
            let value = |i: usize, j| i.checked_sub(top).map_or(W::ZERO, |i| source[(i, j)].times_real(roots[i]));
            tabulate([top + source.nrows(), source.ncols()], value)
        });
        self.ridge.iter().enumerate().for_each(|(j, &ridge)| system.column_mut(j)[j] = W::of_real(root(ridge)));
        [system, sides]
    }

    fn stacked(&self) -> Outcome<(Matrix<W>, Matrix<W>, usize)> {
        let [system, sides] = self.stack(|weight| self.survey.root(weight));
        let (x, rank) = (self.method)(system.view(), sides.view())?;
        let mut differences = Matrix::copy_of(self.b);
        multiply(differences.view_mut(), Accum::Add, self.a, x.view(), -W::ONE, self.threads);
        let residuals =
            tabulate(self.b.shape().into(), |i, j| differences.column(j)[i].times_real(self.weights[i].sqrt()));
        Ok((x, residuals, rank))
    }

    fn with_slack(&self, ridge: f64) -> Outcome<(Matrix<W>, Matrix<W>, usize)> {
        let (rows, weights) = (self.a.nrows(), self.weights);
        let root = |i: usize, of: f64| self.survey.of_row(weights[i]).root(of);
        let roots = Scratch::from_fn(rows, |i| root(i, weights[i]));
        let system = tabulate([rows, rows + self.a.ncols()], |i, j| match j.checked_sub(rows) {
            Some(j) => self.a[(i, j)].times_real(roots[i]),
            None if i != j => W::ZERO,
            None if weights[i] > 0.0 => W::of_real(root(i, ridge)),
            None => W::ONE,
        });
        let sides = tabulate(self.b.shape().into(), |i, j| self.b[(i, j)].times_real(roots[i]));
        let (solution, rank) = (self.method)(system.view(), sides.view())?;
        let residual =
            |i: usize, j| if weights[i] > 0.0 { solution.column(j)[i].times_real(ridge.sqrt()) } else { W::ZERO };
        Ok((Matrix::copy_of(solution.view().get(rows.., ..)), tabulate(self.b.shape().into(), residual), rank))
    }

    fn stiff(&self) -> Outcome<(Matrix<W>, Matrix<W>, usize)> {
        let (top, survey) = (self.ridge.len(), self.survey);
        let root = |i: usize| survey.root(if i < top { self.ridge[i] } else { self.weights[i - top] });
        let roots = Scratch::from_fn(top + self.weights.len(), root);
        let unweighted = self.stack(|weight| f64::from(weight > 0.0));
        let (x, remainders, rank) = stiff::solve(unweighted, top, &roots, self.method, self.threads)?;

        let magnitudes = |source: MatRef<W>| tabulate(source.shape().into(), |i, j| source[(i, j)].magnitude());
        let (mut terms, of_a, of_x) = (magnitudes(self.b), magnitudes(self.a), magnitudes(x.view()));
        multiply(terms.view_mut(), Accum::Add, of_a.view(), of_x.view(), 1.0, self.threads);
        let residuals = tabulate(self.b.shape().into(), |i, j| {
            let remainder = quickly_shifted(remainders.column(j)[top + i].signed_size(), -survey.shift());
            W::of_real(of_stiff_row(remainder, self.weights[i].sqrt() * terms.column(j)[i]))
        });
        Ok((x, residuals, rank))
    }
}
