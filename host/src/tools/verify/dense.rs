//! The f64 arithmetic of verification: ndarray's arrays, multiplied by faer.

use crate::Real;
use faer::linalg::matmul::{matmul, triangular, triangular::BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Zip};
use rayon::prelude::*;

/// From this many elements a matrix is worth several threads.
const LARGE: usize = 1 << 21;

/// Runs `work` on each of a batch of `matrices` of so many `elements`. The threads share out either the batch or, if
/// there are too few matrices for that, each product.
pub fn for_each<M: Send, R: Send>(matrices: Vec<M>, elements: usize, work: impl Fn(M) -> R + Send + Sync) -> Vec<R> {
    if elements >= LARGE && 4 * matrices.len() <= rayon::current_num_threads().max(4) {
        matrices.into_iter().map(work).collect()
    } else {
        matrices.into_par_iter().map(work).collect()
    }
}

fn threads(elements: usize) -> Par {
    if elements >= LARGE / 8 && rayon::current_thread_index().is_none() { Par::rayon(0) } else { Par::Seq }
}

/// A row-major copy in f64.
pub fn widen<T: Real>(a: ArrayView2<T>) -> Array2<f64> {
    let mut wide = Array2::zeros(a.dim());
    wide.zip_mut_with(&a, |wide, value| *wide = value.to_f64());
    wide
}

/// `a`, with zeros above the diagonal.
pub fn lower(a: ArrayView2<f64>) -> Array2<f64> {
    Zip::indexed(a).map_collect(|(i, j), value| if i >= j { *value } else { 0.0 })
}

/// `a`, with zeros below the diagonal.
pub fn upper(a: ArrayView2<f64>) -> Array2<f64> {
    Zip::indexed(a).map_collect(|(i, j), value| if i <= j { *value } else { 0.0 })
}

/// Copies the lower triangle over the upper one.
pub fn mirror(mut a: Array2<f64>) -> Array2<f64> {
    // In blocks, so that the column that is read stays in the cache.
    const BLOCK: usize = 64;
    let n = a.nrows();
    for start in (0..n).step_by(BLOCK) {
        for j in start..n {
            (start..j.min(start + BLOCK)).for_each(|i| a[[i, j]] = a[[j, i]]);
        }
    }
    a
}

/// `a·b`.
pub fn product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    let mut c = Array2::zeros((a.nrows(), b.ncols()));
    add_product(c.view_mut(), 1.0, a, b);
    c
}

/// `c += sign·a·b`.
pub fn add_product(c: ArrayViewMut2<f64>, sign: f64, a: ArrayView2<f64>, b: ArrayView2<f64>) {
    let threads = threads(c.len().max(a.len()).max(b.len()));
    matmul(borrow_mut(c), Accum::Add, borrow(a), borrow(b), sign, threads);
}

/// `a·aᵀ`.
pub fn squared(a: ArrayView2<f64>) -> Array2<f64> {
    symmetric_product(a, BlockStructure::Rectangular)
}

/// `l·lᵀ`, from the lower triangle of `l`.
pub fn triangle_squared(l: ArrayView2<f64>) -> Array2<f64> {
    symmetric_product(l, BlockStructure::TriangularLower)
}

fn symmetric_product(a: ArrayView2<f64>, part: BlockStructure) -> Array2<f64> {
    let mut c = Array2::zeros((a.nrows(), a.nrows()));
    let (out, lower, threads) = (borrow_mut(c.view_mut()), BlockStructure::TriangularLower, threads(a.len()));
    triangular::matmul(out, lower, Accum::Replace, borrow(a), part, borrow(a.t()), part.transpose(), 1.0, threads);
    mirror(c)
}

/// The singular values, largest first. A matrix that is not finite has none.
pub fn singular_values(a: ArrayView2<f64>) -> Option<Vec<f64>> {
    let scale = Some(norm(a).max(f64::MIN_POSITIVE)).filter(|scale| scale.is_finite())?;
    let values = if a.is_empty() { Vec::new() } else { borrow((&a / scale).view()).singular_values().ok()? };
    Some(values.into_iter().map(|value| value * scale).collect())
}

/// The first `rank` columns of U and of V, and the singular values between them, of a finite matrix.
pub fn truncated_svd(a: ArrayView2<f64>, rank: usize) -> Option<(Array2<f64>, Array1<f64>, Array2<f64>)> {
    let svd = borrow(a).thin_svd().ok()?;
    let first = |vectors: MatRef<f64>| Array2::from_shape_fn((vectors.nrows(), rank), |place| vectors[place]);
    Some((first(svd.U()), Array1::from_shape_fn(rank, |i| svd.S()[i]), first(svd.V())))
}

/// The 1-norm of each column.
pub fn column_sums(a: ArrayView2<f64>) -> Array1<f64> {
    let mut sums = Array1::zeros(a.ncols());
    a.outer_iter().for_each(|row| sums.zip_mut_with(&row, |sum, value| *sum += value.abs()));
    sums
}

/// The 2-norm of each column, with no square out of range, and no error that grows with the rows.
pub fn column_lengths(a: ArrayView2<f64>) -> Array1<f64> {
    let scales = column_sums(a).mapv(|sum| if sum == 0.0 { 1.0 } else { sum });
    // Kahan's summation: each sum, and what it has gained by rounding.
    let mut sums = Array1::from_elem(a.ncols(), (0.0, 0.0));
    for row in a.outer_iter() {
        Zip::from(&mut sums).and(&row).and(&scales).for_each(|(sum, gained), value, scale| {
            let term = (value / scale).powi(2) - *gained;
            (*sum, *gained) = (*sum + term, ((*sum + term) - *sum) - term);
        });
    }
    sums.mapv(|(sum, _): (f64, f64)| sum.sqrt()) * scales
}

/// The 1-norm.
pub fn norm(a: ArrayView2<f64>) -> f64 {
    largest(column_sums(a))
}

/// The largest of `values`, which are not negative. NaN counts as infinite.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|value| if value.is_nan() { f64::INFINITY } else { value }).fold(0.0, f64::max)
}

fn borrow(a: ArrayView2<'_, f64>) -> MatRef<'_, f64> {
    // SAFETY: these are the view's own elements, borrowed for as long.
    unsafe { MatRef::from_raw_parts(a.as_ptr(), a.nrows(), a.ncols(), a.strides()[0], a.strides()[1]) }
}

fn borrow_mut(mut a: ArrayViewMut2<'_, f64>) -> MatMut<'_, f64> {
    // SAFETY: these are the view's own elements, and it gives up its exclusive borrow of them.
    unsafe { MatMut::from_raw_parts_mut(a.as_mut_ptr(), a.nrows(), a.ncols(), a.strides()[0], a.strides()[1]) }
}
