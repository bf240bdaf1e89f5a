//! The inverse from a Cholesky factor: U·Uᵀ, where Lᵀ·U = I.

use super::matrix::Matrix;
use super::triangular::Triangle;
use crate::Real;
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::triangular::matmul;
use faer::{Accum, MatRef, Par};

/// The columns of U that are held at a time. They are zero below the panel's last row, and those rows are skipped.
const PANEL: usize = 96;

/// The inverse of `l·lᵀ`, from the lower triangle of `l`.
#[doc(alias = "potri")]
pub fn inverse<T: Real>(l: MatRef<T>, threads: Par) -> Matrix {
    let order = l.nrows();
    let (l, mut inverse) = (Matrix::<f64>::copy_of(l), Matrix::zeros(order, order));
    for first in (0..order).step_by(PANEL) {
        let end = order.min(first + PANEL);
        let mut panel = Matrix::zeros(end, end - first);
        (first..end).for_each(|j| panel.column_mut(j - first)[j] = 1.0);
        Triangle::lower(l.view().get(..end, ..end)).transposed_if(true).solve(panel.view_mut(), threads);
        let (sums, u) = (inverse.view_mut().get_mut(..end, ..end), panel.view());
        matmul(sums, TriangularLower, Accum::Add, u, Rectangular, u.transpose(), Rectangular, 1.0, threads);
    }
    let mut both = inverse.view_mut();
    for j in 0..order {
        (0..j).for_each(|i| both[(i, j)] = both[(j, i)]);
    }
    inverse
}
