//! Cholesky factors and triangular solves, by faer.

use super::Outcome;
use super::scaling::{shift_each, with_moderate_sides};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatMut, MatRef, Par};
use kernels_gpu::cholesky::lift_for;

/// Turns the lower triangle of `a + jitter·I` into its factor, and zeroes the upper one.
pub fn factor(mut a: Mat<f64>, jitter: f64, threads: Par) -> Outcome<Mat<f64>> {
    let order = a.nrows();
    for i in 0..order {
        a[(i, i)] += jitter;
    }
    let lifts: Vec<_> = (0..order).map(|i| lift_for(a[(i, i)])).collect();
    let is_lifted = lifts.iter().any(|&lift| lift > 0);
    if is_lifted {
        shift_each(&mut a, |i, j| lifts[i] + lifts[j]);
    }
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(order, threads, Default::default()));
    cholesky_in_place(a.as_mut(), Default::default(), threads, MemStack::new(&mut scratch), Default::default())
        .map_err(|LltError::NonPositivePivot { index }| index as i32 + 1)?;
    // faer's vector stores reach above the diagonal.
    for column in 0..order {
        a.col_as_slice_mut(column)[..column].fill(0.0);
    }
    if is_lifted {
        shift_each(&mut a, |i, _| -lifts[i]);
    }
    Ok(a)
}

/// Solves `l·lᵀ·x = b`.
pub fn solve(l: MatRef<f64>, mut b: Mat<f64>, threads: Par) -> Mat<f64> {
    solve_in_place(l, &mut b, threads);
    b
}

/// Solves `(a + jitter·I)·x = b`, from the lower triangle of `a`.
pub fn factor_and_solve(a: Mat<f64>, jitter: f64, mut b: Mat<f64>, threads: Par) -> Outcome<Mat<f64>> {
    let l = factor(a, jitter, threads)?;
    with_moderate_sides(&mut b, |b| solve_in_place(l.as_ref(), b, threads));
    Ok(b)
}

fn solve_in_place(l: MatRef<f64>, b: &mut Mat<f64>, threads: Par) {
    solve_lower(l, b.as_mut(), false, threads);
    solve_lower(l, b.as_mut(), true, threads);
}

/// Like [`solve_lower`], for sides of any size.
pub fn solve_triangular(l: MatRef<f64>, mut b: Mat<f64>, transposed: bool, threads: Par) -> Mat<f64> {
    with_moderate_sides(&mut b, |b| solve_lower(l, b.as_mut(), transposed, threads));
    b
}

/// Replaces `b` by `l⁻¹·b`, or by `l⁻ᵀ·b`, reading only the lower triangle.
pub fn solve_lower(l: MatRef<f64>, b: MatMut<f64>, transposed: bool, threads: Par) {
    // faer multiplies by the reciprocals of the diagonal.
    if !l.diagonal().column_vector().iter().all(|&value| value == 0.0 || value.recip().is_normal()) {
        let (l, b) = if transposed { (l.transpose().reverse_rows_and_cols(), b.reverse_rows_mut()) } else { (l, b) };
        divide_through(l, b);
    } else if transposed {
        solve_upper_triangular_in_place(l.transpose(), b, threads);
    } else {
        solve_lower_triangular_in_place(l, b, threads);
    }
}

/// Forward substitution that divides by the diagonal.
fn divide_through(l: MatRef<f64>, mut b: MatMut<f64>) {
    for side in 0..b.ncols() {
        for j in 0..l.ncols() {
            b[(j, side)] /= l[(j, j)];
            for i in j + 1..l.nrows() {
                b[(i, side)] -= l[(i, j)] * b[(j, side)];
            }
        }
    }
}
