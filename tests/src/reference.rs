//! Textbook linear algebra in f64, on ndarray alone. It shares no code with the product, and its QR not even a method.

use ndarray::{Array2, ArrayRef1, ArrayRef2, s};

/// The complete Q and R of `a`, by Givens rotations. R's diagonal is not negative.
pub fn qr(a: &ArrayRef2<f64>) -> (Array2<f64>, Array2<f64>) {
    let (mut q_transposed, mut r) = (Array2::eye(a.nrows()), a.to_owned());
    for j in 0..a.nrows().min(a.ncols()) {
        for i in j + 1..a.nrows() {
            let length = r[[j, j]].hypot(r[[i, j]]);
            if length > 0.0 {
                let (cosine, sine) = (r[[j, j]] / length, r[[i, j]] / length);
                for matrix in [&mut r, &mut q_transposed] {
                    let (upper, lower) = matrix.multi_slice_mut((s![j, ..], s![i, ..]));
                    ndarray::azip!((x in upper, y in lower) (*x, *y) = (cosine * *x + sine * *y, cosine * *y - sine * *x));
                }
            }
            r[[i, j]] = 0.0;
        }
        if r[[j, j]] < 0.0 {
            [&mut r, &mut q_transposed].into_iter().for_each(|matrix| matrix.row_mut(j).mapv_inplace(|value| -value));
        }
    }
    (q_transposed.reversed_axes(), r)
}

/// The complete Q that `geqrf`'s `h` and `tau` stand for.
pub fn householder_product(h: &ArrayRef2<f64>, tau: &ArrayRef1<f64>) -> Array2<f64> {
    let mut q = Array2::eye(h.nrows());
    for (j, tau) in tau.iter().enumerate() {
        let mut v = h.slice(s![j.., j]).to_owned();
        v[0] = 1.0;
        for mut row in q.slice_mut(s![.., j..]).rows_mut() {
            let weight = row.dot(&v);
            row.scaled_add(-tau * weight, &v);
        }
    }
    q
}

/// The lower factor of the positive definite `a`, row by row.
pub fn cholesky(a: &ArrayRef2<f64>) -> Array2<f64> {
    let mut l = Array2::<f64>::zeros(a.dim());
    for i in 0..a.nrows() {
        for j in 0..=i {
            let rest = a[[i, j]] - l.row(i).dot(&l.row(j));
            l[[i, j]] = if i == j { rest.sqrt() } else { rest / l[[j, j]] };
        }
    }
    l
}

/// The `x` with `l·x = b`, for a lower triangular `l`.
pub fn forward_substitution(l: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    let mut x = b.to_owned();
    for i in 0..l.nrows() {
        let row = (&b.row(i) - l.slice(s![i, ..i]).dot(&x.slice(s![..i, ..]))) / l[[i, i]];
        x.row_mut(i).assign(&row);
    }
    x
}

/// The `x` with `u·x = b`, for an upper triangular `u`.
pub fn back_substitution(u: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    forward_substitution(&u.slice(s![..;-1, ..;-1]), &b.slice(s![..;-1, ..])).slice_move(s![..;-1, ..])
}

/// The least-squares solution of least norm, for an `a` of full rank.
pub fn lstsq(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    let (rows, columns) = a.dim();
    if rows >= columns {
        let (q, r) = qr(a);
        back_substitution(&r.slice(s![..columns, ..]), &q.slice(s![.., ..columns]).t().dot(b))
    } else {
        let (q, r) = qr(&a.t());
        q.slice(s![.., ..rows]).dot(&forward_substitution(&r.slice(s![..rows, ..]).t(), b))
    }
}

/// The largest sum of a column's magnitudes. It is infinite if `a` holds a NaN.
pub fn norm(a: &ArrayRef2<f64>) -> f64 {
    let sums = a.columns().into_iter().map(|column| column.abs().sum());
    sums.map(|sum| if sum.is_nan() { f64::INFINITY } else { sum }).fold(0.0, f64::max)
}
