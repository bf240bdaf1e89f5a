//! Judges results in f64, every matrix by itself.
//!
//! Each measure is a ratio: a relative error divided by n·ε, where n is the larger dimension and ε the spacing of the
//! type at 1. A result that is not finite has an infinite ratio, and 0/0 counts as 0.

pub mod dense;
mod derivatives;
mod factors;
pub mod householder;
pub mod on_device;
mod pivoted;
mod solutions;

use crate::tools::task::Task;
use crate::unstable::Variant;
use crate::{Operation, Real};
use ndarray::{Array2, Array3, ArrayView2, Axis};
use std::fmt;

/// One error of one matrix.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub name: &'static str,
    pub ratio: f64,
    /// The published pass mark, if this measure has one. The others need only be finite.
    pub gate: Option<f64>,
    /// Its place in the batch, once it has been chosen as the worst.
    pub matrix: usize,
}

impl Measure {
    /// A relative error that has yet to be divided by n·ε.
    fn new(name: &'static str, error: f64) -> Self {
        Measure { name, ratio: dense::largest([error]), gate: None, matrix: 0 }
    }

    fn residual(error: f64) -> Self {
        Measure { gate: Some(20.0), ..Self::new("residual", error) }
    }

    /// A property that holds exactly or not at all.
    fn exact(name: &'static str, holds: bool) -> Self {
        Self::new(name, if holds { 0.0 } else { f64::INFINITY })
    }

    pub fn passes(&self) -> bool {
        self.ratio <= self.gate.unwrap_or(f64::MAX)
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "matrix {} has a {} ratio of {:.3e}", self.matrix, self.name, self.ratio)
    }
}

/// The spacing of `T` at 1.
pub fn epsilon<T: Real>() -> f64 {
    T::EPSILON.to_f64()
}

/// The measures of each matrix of a batch. Operands are in the order of `task`'s `Operation`.
pub fn each<T: Real>(task: Task, inputs: &[Array3<T>], outputs: &[Array3<T>]) -> Vec<Vec<Measure>> {
    let (batch, rows, columns) = inputs[0].dim();
    dense::for_each((0..batch).collect(), rows * columns, |index| {
        let operands = inputs.iter().chain(outputs).map(|operand| dense::widen(operand.index_axis(Axis(0), index)));
        ratios::<T>(measure(task, &operands.collect::<Vec<_>>(), epsilon::<T>()), rows.max(columns))
    })
}

/// The worst of each measure over the matrices of a batch.
pub fn worst_of(matrices: impl IntoIterator<Item = Vec<Measure>>) -> Vec<Measure> {
    let mut worst = Vec::<Measure>::new();
    for (matrix, measures) in matrices.into_iter().enumerate() {
        if matrix == 0 {
            worst.clone_from(&measures);
        }
        for (worst, measure) in worst.iter_mut().zip(measures).filter(|(worst, new)| new.ratio > worst.ratio) {
            *worst = Measure { matrix, ..measure };
        }
    }
    worst
}

/// Divides relative errors by n·ε.
fn ratios<T: Real>(mut errors: Vec<Measure>, n: usize) -> Vec<Measure> {
    errors.iter_mut().for_each(|error| error.ratio = relative(error.ratio, n as f64 * epsilon::<T>()));
    errors
}

fn measure(task: Task, operands: &[Array2<f64>], epsilon: f64) -> Vec<Measure> {
    let views: Vec<_> = operands.iter().map(|operand| operand.view()).collect();
    let Variant { positive, upper, transposed, right, unit_diagonal, downdate, .. } = task.variant;
    let backwards = Variant { transposed: !transposed, ..task.variant };
    match (task.operation, &views[..]) {
        (Operation::Geqrf, &[a, h, tau]) => factors::reflectors(a, h, tau.column(0)),
        (Operation::Qr, &[a, q, r]) => factors::explicit(a, q, r, positive),
        (Operation::Qr, &[a, r]) => factors::r_alone(a, r, positive),
        (Operation::ApplyQ, &[h, tau, c, out]) => {
            factors::applied(h, tau.column(0), transposed != right, turned(c, right), turned(out, right))
        }
        (Operation::HouseholderProduct, &[h, tau, q]) => {
            let due = householder::form_q(h, tau.column(0));
            let errors = dense::column_sums((&due - &q).view());
            vec![Measure::residual(worst_relative(errors, dense::column_sums(due.view())))]
        }
        (Operation::Cholesky, &[a, factor]) => factors::cholesky(turned(a, upper), turned(factor, upper)),
        (Operation::LogDeterminant, &[factor, out]) => factors::log_determinant(factor, out[[0, 0]]),
        (Operation::Lstsq, &[a, b, x, lengths]) => solutions::least_squares(a, b, x, lengths.column(0)),
        (Operation::Solve, &[a, b, x]) => solutions::square(dense::mirror(turned(a, upper).to_owned()).view(), b, x),
        (Operation::CholeskySolve, &[factor, b, x]) => {
            solutions::square(dense::triangle_squared(turned(factor, upper)).view(), b, x)
        }
        (Operation::SolveTriangular, &[a, b, x]) => solved(task.variant, a, b, x),
        (Operation::QrPivoted, &[a, ref q @ .., r, permutation, rank]) => {
            pivoted::qr(a, q.first().copied(), r, permutation.column(0), rank[[0, 0]])
        }
        (Operation::LeastNorm, &[a, b, x, lengths, rank]) => {
            pivoted::least_norm(a, b, x, lengths.column(0), rank[[0, 0]], epsilon)
        }
        (
            Operation::LstsqWeighted | Operation::LeastNormWeighted,
            &[a, b, weights, ridge, x, lengths, ref rank @ ..],
        ) => {
            let (a, b, lengths) =
                solutions::without_weights([a, b, x], weights.column(0), ridge.column(0), lengths.column(0));
            match rank {
                [] => solutions::least_squares(a.view(), b.view(), x, lengths.view()),
                [rank, ..] => pivoted::least_norm(a.view(), b.view(), x, lengths.view(), rank[[0, 0]], epsilon),
            }
        }
        (Operation::CholeskyPivoted, &[a, l, permutation, rank]) => {
            pivoted::cholesky(a, l, permutation.column(0), rank[[0, 0]], epsilon)
        }
        (Operation::CholeskySafe, &[a, factor, jitter]) => {
            let mut a = turned(a, upper).to_owned();
            a.diag_mut().map_inplace(|value| *value += jitter[[0, 0]]);
            factors::cholesky(a.view(), turned(factor, upper))
        }
        (Operation::CholeskyUpdate, &[old, x, new]) => {
            factors::update(turned(old, upper), x, if downdate { -1.0 } else { 1.0 }, turned(new, upper))
        }
        (Operation::CholeskyInverse, &[factor, inverse]) => factors::inverse(turned(factor, upper), inverse),
        (Operation::Product, &[a, b, c]) => derivatives::product(a.t(), b, c),
        (Operation::CholeskyGradient, &[factor, d_factor, d_a]) => {
            derivatives::cholesky(turned(factor, upper), turned(d_factor, upper), d_a)
        }
        (Operation::QrGradient, &[l, d_q, q, d_a]) => derivatives::qr(l, d_q, q, d_a),
        (Operation::SidesGradient, &[a, d_x, d_b]) => solved(backwards, a, d_x, d_b),
        (Operation::SolveGradients, &[a, d_x, x, d_b, d_a]) => {
            let (is_turned, [x, sides]) = (transposed != right, [x, d_b].map(|it| turned(it, right)));
            let [left, right] = if upper != is_turned { [x, sides] } else { [sides, x] };
            let of_triangle = derivatives::triangle(left, right.t(), turned(d_a, upper), unit_diagonal);
            solved(backwards, a, d_x, d_b).into_iter().chain([of_triangle]).collect()
        }
        _ => unreachable!("{task} has no measure of {} operands", operands.len()),
    }
}

/// The measures of a triangular solve.
fn solved(variant: Variant, a: ArrayView2<f64>, b: ArrayView2<f64>, x: ArrayView2<f64>) -> Vec<Measure> {
    let Variant { upper, transposed, right, unit_diagonal, .. } = variant;
    let mut triangle = if upper { dense::upper(a) } else { dense::lower(a) };
    if unit_diagonal {
        triangle.diag_mut().fill(1.0);
    }
    solutions::square(turned(triangle.view(), transposed != right), turned(b, right), turned(x, right))
}

fn turned(a: ArrayView2<f64>, transposed: bool) -> ArrayView2<f64> {
    if transposed { a.reversed_axes() } else { a }
}

/// `error / size`, where no error is none at any size.
fn relative(error: f64, size: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / size }
}

/// The largest of `errors` relative to its own one of `sizes`.
fn worst_relative(errors: impl IntoIterator<Item = f64>, sizes: impl IntoIterator<Item = f64>) -> f64 {
    dense::largest(errors.into_iter().zip(sizes).map(|(error, size)| relative(error, size)))
}
