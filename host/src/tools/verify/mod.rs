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
use crate::unstable::Double;
use crate::unstable::Variant;
use crate::{Element, Operation};
use dense::reals;
use kernels_gpu::element::Scalar;
use ndarray::{Array2, Array3, ArrayView2, Axis, CowArray, Ix2};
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
pub fn epsilon<T: Element>() -> f64 {
    T::Component::EPSILON.to_f64()
}

/// The measures of each matrix of a batch. Operands are in the order of `task`'s `Operation`.
pub fn each<T: Element>(task: Task, inputs: &[Array3<T>], outputs: &[Array3<T>]) -> Vec<Vec<Measure>> {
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
fn ratios<T: Element>(mut errors: Vec<Measure>, n: usize) -> Vec<Measure> {
    errors.iter_mut().for_each(|error| error.ratio = relative(error.ratio, n as f64 * epsilon::<T>()));
    errors
}

fn measure<W: Double>(task: Task, operands: &[Array2<W>], epsilon: f64) -> Vec<Measure> {
    let views: Vec<_> = operands.iter().map(|operand| operand.view()).collect();
    let Variant { positive, upper, transposed, adjoint, right, unit_diagonal, downdate, .. } = task.variant;
    let backwards = Variant { adjoint: !adjoint, ..task.variant };
    let (is_turned, number) = (task.variant.is_turned(), |operand: ArrayView2<W>| reals(operand)[0]);
    match (task.operation, &views[..]) {
        (Operation::Geqrf, &[a, h, tau]) => factors::reflectors(a, h, tau.column(0)),
        (Operation::Qr, &[a, q, r]) => factors::explicit(a, q, r, positive),
        (Operation::Qr, &[a, r]) => factors::r_alone(a, r, positive),
        (Operation::ApplyQ, &[h, tau, c, out]) => {
            let ([h, tau], [c, out]) =
                ([h, tau].map(|it| conjugated(it, transposed)), [c, out].map(|it| turned(it, right)));
            factors::applied(h.view(), tau.column(0), is_turned, c.view(), out.view())
        }
        (Operation::HouseholderProduct, &[h, tau, q]) => {
            let due = householder::form_q(h, tau.column(0));
            let errors = dense::column_sums((&due - &q).view());
            vec![Measure::residual(worst_relative(errors, dense::column_sums(due.view())))]
        }
        (Operation::Cholesky, &[a, factor]) => factors::cholesky(turned(a, upper).view(), turned(factor, upper).view()),
        (Operation::LogDeterminant, &[factor, out]) => factors::log_determinant(factor, number(out)),
        (Operation::Lstsq, &[a, b, x, lengths]) => solutions::least_squares(a, b, x, reals(lengths).view()),
        (Operation::Solve, &[a, b, x]) => solutions::square(dense::mirror(turned(a, upper).into_owned()).view(), b, x),
        (Operation::CholeskySolve, &[factor, b, x]) => {
            solutions::square(dense::triangle_squared(turned(factor, upper).view()).view(), b, x)
        }
        (Operation::SolveTriangular, &[a, b, x]) => solved(task.variant, a, b, x),
        (Operation::QrPivoted, &[a, ref q @ .., r, permutation, rank]) => {
            pivoted::qr(a, q.first().copied(), r, reals(permutation).view(), number(rank))
        }
        (Operation::LeastNorm, &[a, b, x, lengths, rank]) => {
            pivoted::least_norm(a, b, x, reals(lengths).view(), number(rank), epsilon)
        }
        (
            Operation::LstsqWeighted | Operation::LeastNormWeighted,
            &[a, b, weights, ridge, x, lengths, ref rank @ ..],
        ) => {
            let [weights, ridge, lengths] = [weights, ridge, lengths].map(reals);
            let (a, b, lengths) = solutions::without_weights([a, b, x], weights.view(), ridge.view(), lengths.view());
            match *rank {
                [] => solutions::least_squares(a.view(), b.view(), x, lengths.view()),
                [rank, ..] => pivoted::least_norm(a.view(), b.view(), x, lengths.view(), number(rank), epsilon),
            }
        }
        (Operation::CholeskyPivoted, &[a, l, permutation, rank]) => {
            pivoted::cholesky(a, l, reals(permutation).view(), number(rank), epsilon)
        }
        (Operation::CholeskySafe, &[a, factor, jitter]) => {
            let mut a = turned(a, upper).into_owned();
            a.diag_mut().map_inplace(|value| *value += jitter[[0, 0]]);
            factors::cholesky(a.view(), turned(factor, upper).view())
        }
        (Operation::CholeskyUpdate, &[old, x, new]) => {
            factors::update(turned(old, upper).view(), x, if downdate { -1.0 } else { 1.0 }, turned(new, upper).view())
        }
        (Operation::CholeskyInverse, &[factor, inverse]) => factors::inverse(turned(factor, upper).view(), inverse),
        (Operation::Product, &[a, b, c]) => derivatives::product(dense::adjoint(a).view(), b, c),
        (Operation::CholeskyGradient, &[factor, d_factor, d_a]) => {
            derivatives::cholesky(turned(factor, upper).view(), turned(d_factor, upper).view(), d_a)
        }
        (Operation::QrGradient, &[l, d_q, q, d_a]) => derivatives::qr(l, d_q, q, d_a),
        (Operation::HouseholderGradient, &[h, tau, d_q, d_h, d_tau]) => {
            derivatives::reflectors(h, tau.column(0), d_q, d_h, d_tau.column(0))
        }
        (Operation::SidesGradient, &[a, d_x, d_b]) => solved(backwards, a, d_x, d_b),
        (Operation::SolveGradients, &[a, d_x, x, d_b, d_a]) => {
            let ([x, sides], d_a) = ([x, d_b].map(|it| turned(it, right)), conjugated(d_a, transposed));
            let [left, right] = if upper != is_turned { [x, sides] } else { [sides, x] };
            let (right, d_a) = (dense::adjoint(right.view()), turned(d_a.view(), upper));
            let of_triangle = derivatives::triangle(left.view(), right.view(), d_a.view(), unit_diagonal);
            solved(backwards, a, d_x, d_b).into_iter().chain([of_triangle]).collect()
        }
        _ => unreachable!("{task} has no measure of {} operands", operands.len()),
    }
}

/// The measures of a triangular solve.
fn solved<W: Double>(variant: Variant, a: ArrayView2<W>, b: ArrayView2<W>, x: ArrayView2<W>) -> Vec<Measure> {
    let Variant { upper, transposed, adjoint, right, unit_diagonal, .. } = variant;
    let mut triangle = if upper { dense::upper(a) } else { dense::lower(a) };
    if unit_diagonal {
        triangle.diag_mut().fill(W::ONE);
    }
    // X·A = B is Aᵀ·Xᵀ = Bᵀ.
    let triangle = turned(transposed_if(triangle.view(), transposed != right), adjoint);
    solutions::square(triangle.view(), transposed_if(b, right), transposed_if(x, right))
}

fn transposed_if<W>(a: ArrayView2<W>, wanted: bool) -> ArrayView2<W> {
    if wanted { a.reversed_axes() } else { a }
}

/// `a`, or its adjoint if `wanted`.
fn turned<W: Double>(a: ArrayView2<'_, W>, wanted: bool) -> CowArray<'_, W, Ix2> {
    if wanted { dense::adjoint(a) } else { a.into() }
}

fn conjugated<W: Double>(a: ArrayView2<'_, W>, wanted: bool) -> CowArray<'_, W, Ix2> {
    turned(transposed_if(a, wanted), wanted)
}

/// `error / size`, where no error is none at any size.
fn relative(error: f64, size: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / size }
}

/// The largest of `errors` relative to its own one of `sizes`.
fn worst_relative(errors: impl IntoIterator<Item = f64>, sizes: impl IntoIterator<Item = f64>) -> f64 {
    dense::largest(errors.into_iter().zip(sizes).map(|(error, size)| relative(error, size)))
}
