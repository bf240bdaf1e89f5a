//! The errors of the operations that derivatives are made of.

use super::dense::{self, column_lengths};
use super::{Measure, worst_relative};
use ndarray::ArrayView2;

/// The error of each element of `c`, relative to that of |A|·|B|.
pub fn product(a: ArrayView2<f64>, b: ArrayView2<f64>, c: ArrayView2<f64>) -> Vec<Measure> {
    let errors = (dense::product(a, b) - c).abs();
    vec![Measure::residual(worst_relative(errors, dense::product(a.abs().view(), b.abs().view())))]
}

/// The same, where `c` is the lower triangle of `−a·b`, or the `strict` one, with zeros elsewhere.
pub fn triangle(a: ArrayView2<f64>, b: ArrayView2<f64>, c: ArrayView2<f64>, strict: bool) -> Measure {
    let [mut due, mut sizes] =
        [dense::product(a, b), dense::product(a.abs().view(), b.abs().view())].map(|all| dense::lower(all.view()));
    if strict {
        due.diag_mut().fill(0.0);
        sizes.diag_mut().fill(0.0);
    }
    // The sums are as long as the sides are many, whatever the order.
    Measure::new("triangle", worst_relative((due + c).abs(), sizes) / a.ncols().max(1) as f64)
}

/// How far Lᵀ·dA·L is from the symmetric matrix whose lower triangle is that of Lᵀ·dL / 2, relative to the size of the
/// terms of both.
pub fn cholesky(l: ArrayView2<f64>, d_l: ArrayView2<f64>, d_a: ArrayView2<f64>) -> Vec<Measure> {
    let (l, d_l) = (dense::lower(l), dense::lower(d_l));
    let sides = |l: ArrayView2<f64>, d_l: ArrayView2<f64>, d_a: ArrayView2<f64>| {
        [dense::product(dense::product(l.t(), d_a).view(), l), dense::mirror(dense::product(l.t(), d_l)) / 2.0]
    };
    let [found, due] = sides(l.view(), d_l.view(), d_a);
    let [first, second] = sides(l.abs().view(), d_l.abs().view(), d_a.abs().view());
    let size = dense::largest(column_lengths((first + second).view()));
    vec![Measure::residual(super::relative(dense::largest(column_lengths((found - due).view())), size))]
}

/// How far Lᵀ·dA + S·Q is from dQ, where S mirrors dQ·Qᵀ, relative to the size of the terms.
pub fn qr(l: ArrayView2<f64>, d_q: ArrayView2<f64>, q: ArrayView2<f64>, d_a: ArrayView2<f64>) -> Vec<Measure> {
    let terms = |l: ArrayView2<f64>, d_q: ArrayView2<f64>, q: ArrayView2<f64>, d_a: ArrayView2<f64>| {
        dense::product(l.t(), d_a) + dense::product(dense::mirror(dense::product(d_q, q.t())).view(), q)
    };
    let l = dense::lower(l);
    let errors = terms(l.view(), d_q, q, d_a) - d_q;
    let sizes = terms(l.abs().view(), d_q.abs().view(), q.abs().view(), d_a.abs().view()) + d_q.abs();
    vec![Measure::residual(worst_relative(column_lengths(errors.view()), column_lengths(sizes.view())))]
}
