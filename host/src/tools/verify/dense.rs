//! The f64 arithmetic of verification: ndarray's arrays, multiplied by faer.

use crate::Element;
use crate::unstable::Double;
use faer::linalg::matmul::{matmul, triangular, triangular::BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array, Array1, Array2, ArrayRef, ArrayView2, ArrayViewMut2, CowArray, Dimension, Ix2, Zip};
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
pub fn widen<T: Element>(a: ArrayView2<T>) -> Array2<T::Double> {
    let mut wide = Array2::zeros(a.dim());
    wide.zip_mut_with(&a, |wide, value| *wide = value.converted());
    wide
}

/// `a`, with zeros above the diagonal.
pub fn lower<W: Double>(a: ArrayView2<W>) -> Array2<W> {
    Zip::indexed(a).map_collect(|(i, j), value| if i >= j { *value } else { W::ZERO })
}

/// `a`, with zeros below the diagonal.
pub fn upper<T: Element>(a: ArrayView2<T>) -> Array2<T> {
    Zip::indexed(a).map_collect(|(i, j), value| if i <= j { *value } else { T::ZERO })
}

/// The conjugate transpose, which is a copy only if it is complex.
pub fn adjoint<W: Double>(a: ArrayView2<'_, W>) -> CowArray<'_, W, Ix2> {
    if W::IS_COMPLEX { a.t().mapv(W::conjugate).into() } else { a.reversed_axes().into() }
}

/// The absolute values.
pub fn sizes<W: Double, D: Dimension>(a: &ArrayRef<W, D>) -> Array<f64, D> {
    a.mapv(size)
}

pub fn size<W: Double>(value: W) -> f64 {
    value.signed_size().abs()
}

/// The first column of an operand that is real. An imaginary part makes NaN.
pub fn reals<W: Double>(a: ArrayView2<W>) -> Array1<f64> {
    a.column(0).mapv(real_value)
}

/// `value` in f64, or NaN if it has an imaginary part.
pub fn real_value<T: Element>(value: T) -> f64 {
    if value == value.made_real() { value.converted() } else { f64::NAN }
}

/// The Hermitian matrix that has this lower triangle.
pub fn mirror<W: Double>(mut a: Array2<W>) -> Array2<W> {
    // In blocks, so that the column that is read stays in the cache.
    const BLOCK: usize = 64;
    let n = a.nrows();
    for start in (0..n).step_by(BLOCK) {
        for j in start..n {
            (start..j.min(start + BLOCK)).for_each(|i| a[[i, j]] = a[[j, i]].conjugate());
        }
    }
    a.diag_mut().mapv_inplace(W::made_real);
    a
}

/// `a·b`.
pub fn product<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>) -> Array2<W> {
    let mut c = Array2::zeros((a.nrows(), b.ncols()));
    add_product(c.view_mut(), 1.0, a, b);
    c
}

/// `aᴴ·b`.
pub fn adjoint_product<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>) -> Array2<W> {
    product(adjoint(a).view(), b)
}

/// `c += sign·a·b`.
pub fn add_product<W: Double>(c: ArrayViewMut2<W>, sign: f64, a: ArrayView2<W>, b: ArrayView2<W>) {
    let threads = threads(c.len().max(a.len()).max(b.len()));
    matmul(borrow_mut(c), Accum::Add, borrow(a), borrow(b), W::of_real(sign), threads);
}

/// `a·aᴴ`.
pub fn squared<W: Double>(a: ArrayView2<W>) -> Array2<W> {
    hermitian_product(a, BlockStructure::Rectangular)
}

/// `l·lᴴ`, from the lower triangle of `l`.
pub fn triangle_squared<W: Double>(l: ArrayView2<W>) -> Array2<W> {
    hermitian_product(l, BlockStructure::TriangularLower)
}

fn hermitian_product<W: Double>(a: ArrayView2<W>, part: BlockStructure) -> Array2<W> {
    let mut c = Array2::zeros((a.nrows(), a.nrows()));
    let (out, lower, threads) = (borrow_mut(c.view_mut()), BlockStructure::TriangularLower, threads(a.len()));
    triangular::matmul(
        out,
        lower,
        Accum::Replace,
        borrow(a),
        part,
        borrow(a).adjoint(),
        part.transpose(),
        W::ONE,
        threads,
    );
    mirror(c)
}

/// The singular values, largest first. A matrix that is not finite has none.
pub fn singular_values<W: Double>(a: ArrayView2<W>) -> Option<Vec<f64>> {
    let scale = Some(norm(a).max(f64::MIN_POSITIVE)).filter(|scale| scale.is_finite())?;
    let values = if a.is_empty() { Vec::new() } else { borrow((&a / scale).view()).singular_values().ok()? };
    Some(values.into_iter().map(|value| value * scale).collect())
}

/// The first `rank` columns of U and of V, and the singular values between them, of a finite matrix.
pub fn truncated_svd<W: Double>(a: ArrayView2<W>, rank: usize) -> Option<(Array2<W>, Array1<f64>, Array2<W>)> {
    let svd = borrow(a).thin_svd().ok()?;
    let first = |vectors: MatRef<W>| Array2::from_shape_fn((vectors.nrows(), rank), |place| vectors[place]);
    Some((first(svd.U()), Array1::from_shape_fn(rank, |i| svd.S()[i].real_part()), first(svd.V())))
}

/// The 1-norm of each column.
pub fn column_sums<W: Double>(a: ArrayView2<W>) -> Array1<f64> {
    let mut sums = Array1::zeros(a.ncols());
    a.outer_iter().for_each(|row| sums.zip_mut_with(&row, |sum, value| *sum += size(*value)));
    sums
}

/// The 2-norm of each column, with no square out of range, and no error that grows with the rows.
pub fn column_lengths<W: Double>(a: ArrayView2<W>) -> Array1<f64> {
    let scales = column_sums(a).mapv(|sum| if sum == 0.0 { 1.0 } else { sum });
    // Kahan's summation: each sum, and what it has gained by rounding.
    let mut sums = Array1::from_elem(a.ncols(), (0.0, 0.0));
    for row in a.outer_iter() {
        Zip::from(&mut sums).and(&row).and(&scales).for_each(|(sum, gained), value, scale| {
            let term = (*value / *scale).absolute_square() - *gained;
            (*sum, *gained) = (*sum + term, ((*sum + term) - *sum) - term);
        });
    }
    sums.mapv(|(sum, _): (f64, f64)| sum.sqrt()) * scales
}

/// The 1-norm.
pub fn norm<W: Double>(a: ArrayView2<W>) -> f64 {
    largest(column_sums(a))
}

/// The largest of `values`, which are not negative. NaN counts as infinite.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|value| if value.is_nan() { f64::INFINITY } else { value }).fold(0.0, f64::max)
}

fn borrow<W: Double>(a: ArrayView2<'_, W>) -> MatRef<'_, W> {
    // SAFETY: these are the view's own elements, borrowed for as long.
    unsafe { MatRef::from_raw_parts(a.as_ptr(), a.nrows(), a.ncols(), a.strides()[0], a.strides()[1]) }
}

fn borrow_mut<W: Double>(mut a: ArrayViewMut2<'_, W>) -> MatMut<'_, W> {
    // SAFETY: these are the view's own elements, and it gives up its exclusive borrow of them.
    unsafe { MatMut::from_raw_parts_mut(a.as_mut_ptr(), a.nrows(), a.ncols(), a.strides()[0], a.strides()[1]) }
}
