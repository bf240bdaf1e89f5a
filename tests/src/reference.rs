//! Textbook linear algebra in f64, real or complex, on ndarray alone. It shares no code with the product, and its QR
//! not even a method.

use ndarray::{Array2, ArrayRef1, ArrayRef2, LinalgScalar, ScalarOperand, s};
use num_complex::ComplexFloat;

/// `f64` or `Complex<f64>`.
pub trait Number: ComplexFloat<Real = f64> + LinalgScalar + ScalarOperand + From<f64> {}

impl<N: ComplexFloat<Real = f64> + LinalgScalar + ScalarOperand + From<f64>> Number for N {}

pub fn adjoint<N: Number>(a: &ArrayRef2<N>) -> Array2<N> {
    a.t().mapv(|value| value.conj())
}

/// The complete Q and R of `a`, by Givens rotations. R's diagonal is real and not negative.
pub fn qr<N: Number>(a: &ArrayRef2<N>) -> (Array2<N>, Array2<N>) {
    let (mut q_adjoint, mut r) = (Array2::eye(a.nrows()), a.to_owned());
    for j in 0..a.nrows().min(a.ncols()) {
        for i in j + 1..a.nrows() {
            let length = r[[j, j]].abs().hypot(r[[i, j]].abs());
            if length > 0.0 {
                let (cosine, sine) = (r[[j, j]] / length.into(), r[[i, j]] / length.into());
                for matrix in [&mut r, &mut q_adjoint] {
                    let (upper, lower) = matrix.multi_slice_mut((s![j, ..], s![i, ..]));
                    ndarray::azip!((x in upper, y in lower) {
                        (*x, *y) = (cosine.conj() * *x + sine.conj() * *y, cosine * *y - sine * *x);
                    });
                }
            }
            r[[i, j]] = N::zero();
        }
        if r[[j, j]] != N::zero() {
            let phase = r[[j, j]].conj() / r[[j, j]].abs().into();
            [&mut r, &mut q_adjoint]
                .into_iter()
                .for_each(|matrix| matrix.row_mut(j).mapv_inplace(|value| value * phase));
        }
    }
    (adjoint(&q_adjoint), r)
}

/// The complete Q that `geqrf`'s `h` and `tau` stand for.
pub fn householder_product<N: Number>(h: &ArrayRef2<N>, tau: &ArrayRef1<N>) -> Array2<N> {
    let mut q = Array2::eye(h.nrows());
    for (j, tau) in tau.iter().enumerate() {
        let mut v = h.slice(s![j.., j]).to_owned();
        v[0] = N::one();
        let conjugate = v.mapv(|value| value.conj());
        for mut row in q.slice_mut(s![.., j..]).rows_mut() {
            let weight = row.dot(&v);
            row.scaled_add(-*tau * weight, &conjugate);
        }
    }
    q
}

/// The lower factor of the positive definite `a`, row by row.
pub fn cholesky<N: Number>(a: &ArrayRef2<N>) -> Array2<N> {
    let mut l = Array2::<N>::zeros(a.dim());
    for i in 0..a.nrows() {
        for j in 0..=i {
            let rest = a[[i, j]] - l.row(i).dot(&l.row(j).mapv(|value| value.conj()));
            // A complex quotient would multiply first, and underflow.
            l[[i, j]] = if i == j { rest.re().sqrt().into() } else { rest * l[[j, j]].re().recip().into() };
        }
    }
    l
}

/// The `x` with `l·x = b`, for a lower triangular `l`.
pub fn forward_substitution<N: Number>(l: &ArrayRef2<N>, b: &ArrayRef2<N>) -> Array2<N> {
    let mut x = b.to_owned();
    for i in 0..l.nrows() {
        let row = (&b.row(i) - l.slice(s![i, ..i]).dot(&x.slice(s![..i, ..]))) / l[[i, i]];
        x.row_mut(i).assign(&row);
    }
    x
}

/// The `x` with `u·x = b`, for an upper triangular `u`.
pub fn back_substitution<N: Number>(u: &ArrayRef2<N>, b: &ArrayRef2<N>) -> Array2<N> {
    forward_substitution(&u.slice(s![..;-1, ..;-1]), &b.slice(s![..;-1, ..])).slice_move(s![..;-1, ..])
}

/// The least-squares solution of least norm, for an `a` of full rank.
pub fn lstsq<N: Number>(a: &ArrayRef2<N>, b: &ArrayRef2<N>) -> Array2<N> {
    let (rows, columns) = a.dim();
    if rows >= columns {
        let (q, r) = qr(a);
        back_substitution(&r.slice(s![..columns, ..]), &adjoint(&q.slice(s![.., ..columns])).dot(b))
    } else {
        let (q, r) = qr(&adjoint(a));
        q.slice(s![.., ..rows]).dot(&forward_substitution(&adjoint(&r.slice(s![..rows, ..])), b))
    }
}

/// The largest sum of a column's magnitudes. It is infinite if `a` holds a NaN.
pub fn norm<N: Number>(a: &ArrayRef2<N>) -> f64 {
    let sums = a.columns().into_iter().map(|column| column.iter().map(|value| value.abs()).sum::<f64>());
    sums.map(|sum| if sum.is_nan() { f64::INFINITY } else { sum }).fold(0.0, f64::max)
}
