//! Input at both ends of the range: what is representable must be found, and what is not must have its status.
//!
//! Each problem is made of small whole numbers, so it stays exact when it is scaled down to the least subnormal. A
//! batch holds it at several scales. The first member is unscaled, and shows what accuracy the others owe.

mod factors;
mod systems;

use super::known::Known;
use crate::Element;
use crate::tools::verify::dense::real_value;
use anyhow::{Result, ensure};
use kernels_gpu::element::Scalar;
use kernels_gpu::scaling::{exponent, shifted};
use ndarray::{Array2, Array3, ArrayRef2, ArrayRef3, ArrayView2, Axis};

/// The checks in `T`, by name.
pub fn all<T: Element>() -> [(&'static str, Known); 11] {
    [
        ("range-qr", factors::qr::<T>),
        ("range-apply-q", factors::apply_q::<T>),
        ("range-cholesky", factors::cholesky::<T>),
        ("range-lstsq-tall", systems::tall::<T>),
        ("range-lstsq-ill-conditioned", systems::ill_conditioned::<T>),
        ("range-lstsq-wide", systems::wide::<T>),
        ("range-lstsq-residuals", systems::residuals::<T>),
        ("range-lstsq-square", systems::square::<T>),
        ("range-lstsq-scaled-rows", systems::scaled_rows::<T>),
        ("range-solve", systems::positive_definite::<T>),
        ("range-triangular", systems::triangular::<T>),
    ]
}

/// The exponent of the least subnormal.
fn least<T: Element>() -> i32 {
    1 - T::Component::MAX_EXPONENT + T::Component::EPSILON.exponent()
}

/// The shift that takes the largest of `values` to within a factor of two of overflow.
fn top<'a, T: Element>(values: impl IntoIterator<Item = &'a f64>) -> i32 {
    T::Component::MAX_EXPONENT - exponent(largest(values), 0)
}

fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// Whole numbers from −`most` to `most`, with no pattern and no zeros.
fn whole_numbers(rows: usize, columns: usize, most: u64) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(row, column)| {
        let place = (row * 7919 + column * 104_729 + columns) as u64;
        let bits = (place * place % 1_000_003).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        (1 + bits / 2 % most) as f64 * if bits.is_multiple_of(2) { 1.0 } else { -1.0 }
    })
}

/// A well-conditioned matrix of whole numbers.
fn general(rows: usize, columns: usize) -> Array2<f64> {
    let mut a = whole_numbers(rows, columns, 3);
    a.diag_mut().fill((8 * rows.min(columns).isqrt() + 5) as f64);
    a
}

/// A well-conditioned lower triangle of whole numbers.
fn triangle(order: usize) -> Array2<f64> {
    let a = general(order, order);
    Array2::from_shape_fn(a.dim(), |(row, column)| if column <= row { a[[row, column]] } else { 0.0 })
}

/// `count` copies of `matrix`, each element multiplied by 2 to the `shift` of its copy, row and column.
fn copies<T: Element>(matrix: &ArrayRef2<f64>, count: usize, shift: impl Fn(usize, usize, usize) -> i32) -> Array3<T> {
    Array3::from_shape_fn((count, matrix.nrows(), matrix.ncols()), |(copy, row, column)| {
        T::from_f64(shifted(matrix[[row, column]], shift(copy, row, column)))
    })
}

/// One member of a batch, in f64.
fn member<T: Element>(batch: &ArrayRef3<T>, index: usize) -> Array2<f64> {
    batch.index_axis(Axis(0), index).mapv(real_value)
}

/// Fails unless `found` is `expected`, with each column multiplied by 2 to its `shift`. The error may be `tolerance`
/// in the scale of `expected`, plus the rounding to a subnormal.
fn agrees<T: Element>(
    found: &ArrayRef2<f64>,
    expected: &ArrayRef2<f64>,
    shift: impl Fn(usize) -> i32,
    tolerance: f64,
) -> Result<()> {
    for ((row, column), &expected) in expected.indexed_iter() {
        let (found, unit) = (shifted(found[[row, column]], -shift(column)), shifted(1.0, least::<T>() - shift(column)));
        let is_close = (found - expected).abs() <= tolerance + 0.5 * unit;
        ensure!(is_close, "less its scale of 2^{}, ({row}, {column}) is {found}, not {expected}", shift(column));
    }
    Ok(())
}

/// A few roundings of the largest of `values`.
fn roundings<T: Element>(values: &ArrayRef2<f64>) -> f64 {
    32.0 * T::Component::EPSILON.to_f64() * largest(values)
}

fn is_poisoned<T: Element>(result: ArrayView2<T>) -> Result<()> {
    ensure!(
        result.iter().all(|value| value.real_part().to_f64().is_nan()),
        "a failed matrix has a result that is not NaN"
    );
    Ok(())
}
