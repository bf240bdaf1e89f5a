//! The backward errors of one matrix's solutions, each right-hand side by itself.

use super::dense::{self, column_lengths, column_sums};
use super::{Measure, worst_relative};
use crate::unstable::Double;
use crate::{Device, Options};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, concatenate};

/// ‖b − A·x‖₁ / (‖A‖₁·‖x‖₁).
pub fn square<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>, x: ArrayView2<W>) -> Vec<Measure> {
    let sizes = column_sums(x) * dense::norm(a);
    vec![Measure::residual(worst_relative(column_sums(residual(a, b, x).view()), sizes))]
}

/// How far `x` is from the solution of least norm, and `lengths` from the lengths of its residuals.
///
/// For a tall A, with its columns scaled to unit length, the residual is ‖Aᴴ·(b − A·x)‖₂ / (‖x‖₂ + ‖b‖₂). For a wide
/// one, with its longest row so scaled, it is ‖b − A·x‖₂ / (‖x‖₂ + ‖b‖₂).
pub fn least_squares<W: Double>(
    a: ArrayView2<W>,
    b: ArrayView2<W>,
    x: ArrayView2<W>,
    lengths: ArrayView1<f64>,
) -> Vec<Measure> {
    let residual = residual(a, b, x);
    let true_lengths = column_lengths(residual.view());
    let (errors, sizes, stray) = if a.nrows() >= a.ncols() {
        let scales = column_lengths(a).insert_axis(Axis(1));
        let gradient = dense::adjoint_product(a, residual.view()) / &scales;
        (column_lengths(gradient.view()), column_lengths((&x * &scales).view()), 0.0)
    } else {
        (true_lengths.clone(), column_lengths(x) * dense::largest(column_lengths(a.t())), outside_row_space(a, x))
    };
    let sizes = sizes + column_lengths(b);
    vec![
        Measure::residual(worst_relative(errors, sizes.clone())),
        Measure::new("residual length", worst_relative((true_lengths - lengths).abs(), sizes)),
        Measure::new("null space", stray),
    ]
}

/// With A's rows scaled to unit length, the least ‖x − Aᴴ·y‖₂, relative to ‖y‖₂.
fn outside_row_space<W: Double>(a: ArrayView2<W>, x: ArrayView2<W>) -> f64 {
    let rows = &dense::adjoint(a) / &column_lengths(a.t());
    let Ok(fit) = Options::new().device(Device::cpu()).rcond(0.0).lstsq(&rows, &x) else { return f64::INFINITY };
    worst_relative(column_lengths(residual(rows.view(), x, fit.x.view()).view()), column_lengths(fit.x.view()))
}

/// The unweighted problem that has the same solution, and the lengths that its residuals then have.
pub fn without_weights<W: Double>(
    [a, b, x]: [ArrayView2<W>; 3],
    weights: ArrayView1<f64>,
    ridge: ArrayView1<f64>,
    lengths: ArrayView1<f64>,
) -> (Array2<W>, Array2<W>, Array1<f64>) {
    let roots = Array2::from_shape_fn((a.nrows(), 1), |(i, _)| weights.get(i).map_or(1.0, |weight| weight.sqrt()));
    let added = if ridge.is_empty() { 0 } else { a.ncols() };
    let diagonal = |(i, j): (usize, usize)| if i == j { W::of_real(ridge[j % ridge.len()].sqrt()) } else { W::ZERO };
    let below = Array2::from_shape_fn((added, a.ncols()), diagonal);
    let mut lengths = lengths.to_owned();
    lengths.zip_mut_with(&column_lengths(dense::product(below.view(), x).view()), |own, more| *own = own.hypot(*more));
    let zeros = Array2::zeros((added, b.ncols()));
    (concatenate![Axis(0), &a * &roots, below], concatenate![Axis(0), &b * &roots, zeros], lengths)
}

pub fn residual<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>, x: ArrayView2<W>) -> Array2<W> {
    let mut residual = b.to_owned();
    dense::add_product(residual.view_mut(), -1.0, a, x);
    residual
}
