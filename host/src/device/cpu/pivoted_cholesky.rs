//! Cholesky with pivoting. It is left-looking, so of A it reads only the diagonal and the pivots' columns.

use super::Outcome;
use super::matrix::{Matrix, Scratch};
use super::scaling::{quickly_shifted, shift_each};
use super::vector::multiply;
use crate::Element;
use crate::element::sealed::Double;
use faer::{Accum, MatRef, Par};
use kernels_gpu::cholesky::lift_for;
use kernels_gpu::element::Scalar;
use kernels_gpu::poison::NOT_FINITE;

/// The factor of a matrix whose rows and columns are taken in the order of `permutation`.
pub struct Pivoted<W> {
    pub factor: Matrix<W>,
    pub permutation: Vec<usize>,
    pub rank: usize,
}

/// Up to `columns` columns of the factor, from the lower triangle of `a`. The default `tolerance` is LAPACK's.
#[doc(alias = "pstrf")]
pub fn factor<T: Element<Double = W>, W: Double>(
    a: MatRef<T>,
    columns: usize,
    tolerance: Option<f64>,
    threads: Par,
) -> Outcome<Pivoted<W>> {
    let order = a.nrows();
    let largest = (0..order).map(|i| a[(i, i)].real_part().to_f64()).fold(0.0, f64::max);
    let lift = lift_for(largest);
    let lifted = |value: f64| quickly_shifted(value, 2 * lift);
    let entry = |i: usize, j: usize| {
        let value = a[(i.max(j), i.min(j))].converted::<W>().conjugate_if(i < j);
        let value = if i == j { value.made_real() } else { value };
        if value.finite() { Ok(quickly_shifted(value, 2 * lift)) } else { Err(NOT_FINITE) }
    };
    let tolerance = tolerance.map_or(order as f64 * T::Component::EPSILON.to_f64() / 2.0 * lifted(largest), lifted);

    let mut diagonal = Scratch::<f64>::zeros(order);
    for i in 0..order {
        diagonal[i] = entry(i, i)?.real_part();
    }
    let (mut l, mut permutation, mut rank) = (Matrix::<W>::zeros(order, columns), Vec::from_iter(0..order), 0);
    for k in 0..columns {
        let larger = |best: (usize, f64), i: usize| if diagonal[i] > best.1 { (i, diagonal[i]) } else { best };
        let (pivot, square) = (k..order).fold((order, tolerance), larger);
        if pivot == order {
            break;
        }
        diagonal.swap(k, pivot);
        permutation.swap(k, pivot);
        (0..k).for_each(|j| l.column_mut(j).swap(k, pivot));

        let (earlier, later) = l.view_mut().split_at_col_mut(k);
        let (below, row) = (earlier.as_ref().get(k + 1.., ..), earlier.as_ref().get(k..k + 1, ..));
        multiply(later.get_mut(k + 1.., ..1), Accum::Add, below, row.adjoint(), W::ONE, threads);
        let (column, root) = (l.column_mut(k), square.sqrt());
        column[k] = W::of_real(root);
        for i in k + 1..order {
            column[i] = (entry(permutation[i], permutation[k])? - column[i]).over_real(root);
            diagonal[i] -= column[i].absolute_square();
        }
        rank = k + 1;
    }
    if lift != 0 {
        shift_each(l.view_mut(), |_, _| -lift);
    }
    Ok(Pivoted { factor: l, permutation, rank })
}
