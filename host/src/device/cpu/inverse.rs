//! The Hermitian matrices that follow from solves with a Cholesky factor: the inverse, and the gradient.

use super::matrix::Matrix;
use super::triangular::Triangle;
use crate::Element;
use crate::element::sealed::Double;
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::triangular::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// The columns of U that are held at a time. They are zero below the panel's last row, and those rows are skipped.
const PANEL: usize = 96;

/// The inverse of `l·lᴴ`, from the lower triangle of `l`. It is U·Uᴴ, where Lᴴ·U = I.
#[doc(alias = "potri")]
pub fn inverse<T: Element<Double = W>, W: Double>(l: MatRef<T>, threads: Par) -> Matrix<W> {
    let order = l.nrows();
    let (l, mut inverse) = (Matrix::<W>::copy_of(l), Matrix::zeros(order, order));
    for first in (0..order).step_by(PANEL) {
        let end = order.min(first + PANEL);
        let mut panel = Matrix::zeros(end, end - first);
        (first..end).for_each(|j| panel.column_mut(j - first)[j] = W::ONE);
        Triangle::lower(l.view().get(..end, ..end)).adjoint_if(true).solve(panel.view_mut(), threads);
        let (sums, u) = (inverse.view_mut().get_mut(..end, ..end), panel.view());
        matmul(sums, TriangularLower, Accum::Add, u, Rectangular, u.adjoint(), Rectangular, W::ONE, threads);
    }
    mirror(inverse.view_mut());
    inverse
}

/// The gradient by `l·lᴴ` of a function whose gradient by `l` is `d_l`, from the lower triangles of the two.
pub fn gradient<T: Element<Double = W>, W: Double>(l: MatRef<T>, d_l: MatRef<T>, threads: Par) -> Matrix<W> {
    let ([l, d_l], mut d_a) = ([l, d_l].map(Matrix::<W>::copy_of), Matrix::zeros(l.nrows(), l.nrows()));
    let (upper, lower) = (Triangle::lower(l.view()).adjoint_if(true), TriangularLower);
    matmul(
        d_a.view_mut(),
        lower,
        Accum::Replace,
        l.view().adjoint(),
        lower.transpose(),
        d_l.view(),
        lower,
        W::from_f64(0.5),
        threads,
    );
    mirror(d_a.view_mut());
    upper.solve(d_a.view_mut(), threads);
    Triangle { is_conjugated: false, ..upper }.solve(d_a.view_mut().transpose_mut(), threads);
    d_a
}

/// Makes the Hermitian matrix that has this lower triangle.
pub fn mirror<T: Element>(mut square: MatMut<T>) {
    for j in 0..square.ncols() {
        (0..j).for_each(|i| square[(i, j)] = square[(j, i)].conjugate());
        square[(j, j)] = square[(j, j)].made_real();
    }
}
