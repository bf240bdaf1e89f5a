//! The errors of the operations that derivatives are made of.

use super::dense::{self, column_lengths, sizes};
use super::{Measure, worst_relative};
use crate::unstable::Double;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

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

/// The largest error of a column of `d_h` or an element of `d_tau`, relative to 4·‖dQ‖_F, which bounds their terms.
///
/// The reflector j stands between A = (H₁⋯Hⱼ₋₁)ᴴ·dQ and B = Hⱼ₊₁⋯E. With a = Aᴴ·v and b = Bᴴ·v, its gradients are
/// −aᴴ·b and −τ̄·A·b − τ·B·a.
pub fn reflectors<W: Double>(
    h: ArrayView2<W>,
    tau: ArrayView1<W>,
    d_q: ArrayView2<W>,
    d_h: ArrayView2<W>,
    d_tau: ArrayView1<W>,
) -> Vec<Measure> {
    let mut v = dense::lower(h);
    v.diag_mut().fill(W::ONE);
    // Applies the reflectors in turn. It returns each one's Cᴴ·v, and adds its scale times C·`others` to `errors`.
    let pass = |is_forward: bool, others: &[Array1<W>], errors: &mut Array2<W>| {
        let mut c = if is_forward {
            d_q.to_owned()
        } else {
            Array2::from_shape_fn(h.dim(), |(i, j)| W::from_f64(f64::from(i == j)))
        };
        let mut products = vec![Array1::zeros(0); tau.len()];
        for j in (0..tau.len()).map(|turn| if is_forward { turn } else { tau.len() - 1 - turn }) {
            let (scale, mut product) = (tau[j].conjugate_if(is_forward), Array1::<W>::zeros(h.ncols()));
            (j..h.nrows()).for_each(|i| product.scaled_add(v[[i, j]].conjugate(), &c.row(i)));
            if let Some(other) = others.get(j) {
                errors.slice_mut(s![j + 1.., j]).scaled_add(scale, &c.slice(s![j + 1.., ..]).dot(other));
            }
            (j..h.nrows()).for_each(|i| c.row_mut(i).scaled_add(-scale * v[[i, j]], &product));
            products[j] = product.mapv(W::conjugate);
        }
        products
    };
    let mut errors = d_h.to_owned();
    let of_b = pass(false, &[], &mut errors);
    let of_a = pass(true, &of_b, &mut errors);
    pass(false, &of_a, &mut errors);
    let of_tau = (0..tau.len()).map(|j| dense::size(d_tau[j] + of_a[j].mapv(W::conjugate).dot(&of_b[j])));
    let error = dense::largest(column_lengths(errors.view()).into_iter().chain(of_tau));
    vec![Measure::residual(super::relative(error, 4.0 * column_lengths(d_q).pow2().sum().sqrt()))]
}
