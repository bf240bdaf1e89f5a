//! Cholesky factors, by faer unless they are tiny.

use super::elementwise::copy;
use super::matrix::{Matrix, Scratch};
use super::scaling::{is_moderate, shift_each, with_moderate_sides};
use super::triangular::Triangle;
use super::{Outcome, WithReals};
use crate::Element;
use crate::element::sealed::Double;
use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatRef, Par};
use kernels_gpu::cholesky::lift_for;
use kernels_gpu::element::Scalar;

/// Up to this order, columns are too short for vectors to repay their setting up.
const LARGEST_TINY_ORDER: usize = 12;

/// The factor of `a + jitter·I`, from the lower triangle of `a`, with zeros above its diagonal.
pub fn factor<T: Element<Double = W>, W: Double>(a: MatRef<T>, jitter: f64, threads: Par) -> Outcome<Matrix<W>> {
    /// The triangle is copied as rectangles of this width.
    const STEP: usize = 32;
    let order = a.nrows();
    let mut l = Matrix::<W>::zeros(order, order);
    for first in (0..order).step_by(STEP) {
        let columns = first..order.min(first + STEP);
        copy(a.get(first.., columns.clone()), l.view_mut().get_mut(first.., columns));
    }
    for j in 0..order {
        l.column_mut(j)[j] = W::of_real(l.column(j)[j].real_part() + jitter);
    }
    let diagonal = l.view().diagonal().column_vector();
    let lifts =
        (!is_moderate(diagonal.as_mat())).then(|| Scratch::from_fn(order, |i| lift_for(diagonal[i].real_part())));
    if let Some(lifts) = &lifts {
        shift_each(l.view_mut(), |i, j| lifts[i] + lifts[j]);
    }
    if order <= LARGEST_TINY_ORDER { factor_tiny(&mut l) } else { factor_by_faer(&mut l, threads) }?;
    // The rectangles reach above the diagonal, and so do faer's vector stores.
    for j in 0..order {
        l.column_mut(j)[..j].fill(W::ZERO);
        l.column_mut(j)[j] = l.column(j)[j].made_real();
    }
    if let Some(lifts) = &lifts {
        shift_each(l.view_mut(), |i, _| -lifts[i]);
    }
    Ok(l)
}

/// The factor of `a`, or else of `a` with the first of `tries` jitters that succeeds, and that jitter.
///
/// Each jitter is ten times the last. A `first` of zero stands for ε times the mean of the diagonal.
pub fn factor_safely<T: Element<Double = W>, W: Double>(
    a: MatRef<T>,
    first: f64,
    tries: u32,
    threads: Par,
) -> Outcome<WithReals<W>> {
    let attempt = |jitter: f64| {
        let l = factor(a, jitter, threads)?;
        Ok((l, Matrix::copy_of(MatRef::from_column_major_slice(&[jitter], 1, 1))))
    };
    let finite = (0..a.nrows()).map(|i| a[(i, i)].real_part().to_f64()).filter(|value| value.is_finite());
    let mean: f64 = finite.map(|value| value / a.nrows() as f64).sum();
    let first = if first > 0.0 { first } else { T::Component::EPSILON.to_f64() * mean.max(0.0) };
    let jitters = std::iter::successors(Some(first), |jitter| Some(10.0 * jitter)).take(tries as usize);
    jitters
        .fold(attempt(0.0), |outcome, jitter| outcome.or_else(|_| attempt(T::Component::rounded_from(jitter).to_f64())))
}

fn factor_by_faer<W: Double>(l: &mut Matrix<W>, threads: Par) -> Outcome<()> {
    let order = l.view().nrows();
    let needed = cholesky_in_place_scratch::<W>(order, threads, Default::default());
    let mut scratch = Scratch::<u8>::zeros(needed.unaligned_bytes_required());
    // SAFETY: faer leaves only f64 values there, and nothing reads them afterwards.
    let stack = MemStack::new(unsafe { std::slice::from_raw_parts_mut(scratch.as_mut_ptr().cast(), scratch.len()) });
    cholesky_in_place(l.view_mut(), Default::default(), threads, stack, Default::default())
        .map_err(|LltError::NonPositivePivot { index }| index as i32 + 1)?;
    Ok(())
}

#[doc(alias = "potf2")]
fn factor_tiny<W: Double>(l: &mut Matrix<W>) -> Outcome<()> {
    let mut l = l.view_mut();
    let order = l.nrows();
    for j in 0..order {
        // SAFETY: the matrix is square, and every index is under its order.
        let remainder = |l: MatRef<W>, i: usize| unsafe {
            (0..j).fold(*l.get_unchecked(i, j), |rest, k| {
                rest - *l.get_unchecked(i, k) * W::conjugate(*l.get_unchecked(j, k))
            })
        };
        let pivot = remainder(l.as_ref(), j).real_part();
        if !(pivot > 0.0 && pivot.is_finite()) {
            return Err(j as i32 + 1);
        }
        let root = pivot.sqrt();
        l[(j, j)] = W::of_real(root);
        for i in j + 1..order {
            l[(i, j)] = remainder(l.as_ref(), i).over_real(root);
        }
    }
    Ok(())
}

/// Solves `(a + jitter·I)·x = b`, from the lower triangle of `a`.
pub fn factor_and_solve<T: Element<Double = W>, W: Double>(
    a: MatRef<T>,
    jitter: f64,
    mut b: Matrix<W>,
    threads: Par,
) -> Outcome<Matrix<W>> {
    let l = factor(a, jitter, threads)?;
    with_moderate_sides(b.view_mut(), |b| Triangle::lower(l.view()).solve_twice(b, threads));
    Ok(b)
}
