//! The errors of the operations that derivatives are made of.

use super::dense::{self, column_lengths, sizes};
use super::{Measure, worst_relative};
use crate::unstable::Double;
use ndarray::{Array2, ArrayView2};

/// The error of each element of `c`, relative to that of |A|·|B|.
pub fn product<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>, c: ArrayView2<W>) -> Vec<Measure> {
    let errors = sizes(&(dense::product(a, b) - c));
    vec![Measure::residual(worst_relative(errors, dense::product(sizes(&a).view(), sizes(&b).view())))]
}

/// The same, where `c` is the lower triangle of `−a·b`, or the `strict` one, with zeros elsewhere.
pub fn triangle<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>, c: ArrayView2<W>, strict: bool) -> Measure {
    let mut due = dense::lower(dense::product(a, b).view());
    let mut terms = dense::lower(dense::product(sizes(&a).view(), sizes(&b).view()).view());
    if strict {
        due.diag_mut().fill(W::ZERO);
        terms.diag_mut().fill(0.0);
    }
    // The sums are as long as the sides are many, whatever the order.
    Measure::new("triangle", worst_relative(sizes(&(due + c)), terms) / a.ncols().max(1) as f64)
}

/// How far Lᴴ·dA·L is from the Hermitian matrix whose lower triangle is that of Lᴴ·dL / 2, relative to the size of the
/// terms of both.
pub fn cholesky<W: Double>(l: ArrayView2<W>, d_l: ArrayView2<W>, d_a: ArrayView2<W>) -> Vec<Measure> {
    let (l, d_l) = (dense::lower(l), dense::lower(d_l));
    fn sides<W: Double>(l: ArrayView2<W>, d_l: ArrayView2<W>, d_a: ArrayView2<W>) -> [Array2<W>; 2] {
        [dense::product(dense::adjoint_product(l, d_a).view(), l), dense::mirror(dense::adjoint_product(l, d_l)) / 2.0]
    }
    let [found, due] = sides(l.view(), d_l.view(), d_a);
    let [first, second] = sides(sizes(&l).view(), sizes(&d_l).view(), sizes(&d_a).view());
    let size = dense::largest(column_lengths((first + second).view()));
    vec![Measure::residual(super::relative(dense::largest(column_lengths((found - due).view())), size))]
}

/// How far Lᴴ·dA + S·Q is from dQ, where S mirrors dQ·Qᴴ, relative to the size of the terms.
pub fn qr<W: Double>(l: ArrayView2<W>, d_q: ArrayView2<W>, q: ArrayView2<W>, d_a: ArrayView2<W>) -> Vec<Measure> {
    fn terms<W: Double>([l, d_q, q, d_a]: [ArrayView2<W>; 4]) -> Array2<W> {
        let s = dense::mirror(dense::product(d_q, dense::adjoint(q).view()));
        dense::adjoint_product(l, d_a) + dense::product(s.view(), q)
    }
    let l = dense::lower(l);
    let operands = [l.view(), d_q.view(), q.view(), d_a.view()];
    let errors = terms(operands) - d_q;
    let bounds = terms(operands.map(|it| sizes(&it)).each_ref().map(|it| it.view())) + sizes(&d_q);
    vec![Measure::residual(worst_relative(column_lengths(errors.view()), column_lengths(bounds.view())))]
}
