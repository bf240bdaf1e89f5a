//! Scaling by powers of two, which is exact, and keeps squares and products within range.

use super::elementwise::all;
use super::matrix::{Matrix, Scratch};
use super::vector::{parts, vectorised};
use crate::Element;
use crate::element::sealed::Double;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use kernels_gpu::element::Scalar;
use kernels_gpu::scaling::{self, EXPONENT_OF_ZERO, Window, shifted};

/// The `e` for which the largest magnitude is in `2ᵉ..2ᵉ⁺¹`, or −1023 if all are zero.
#[inline(always)]
pub fn exponent<W: Double>(values: &[W]) -> i32 {
    let mut largest = 0;
    for value in parts(values) {
        largest = largest.max((value.to_bits() >> 32) as i32 & i32::MAX);
    }
    if largest >> 20 == 0 { subnormal_exponent(parts(values)) } else { (largest >> 20) - 1023 }
}

#[cold]
fn subnormal_exponent(parts: &[f64]) -> i32 {
    let largest = parts.iter().fold(0.0, |largest, part| part.abs().max(largest));
    if largest == 0.0 { -1023 } else { scaling::exponent(largest, 0) }
}

/// Whether every element is zero or within the moderate window, so that no line needs a shift.
pub fn is_moderate<T: Element>(matrix: MatRef<T>) -> bool {
    let nearest = |exponent| exponent + Window::moderate::<T>().shift(exponent);
    let (least, beyond) = (
        T::Component::power_of_two(nearest(-T::Component::MAX_EXPONENT)),
        T::Component::power_of_two(nearest(T::Component::MAX_EXPONENT) + 1),
    );
    is_within(matrix, least, beyond)
}

/// Whether every element is zero or has a magnitude in `least..beyond`.
pub fn is_within<T: Element>(matrix: MatRef<T>, least: T::Component, beyond: T::Component) -> bool {
    all(matrix, move |value| (value == T::ZERO) | ((value.magnitude() >= least) & (value.magnitude() < beyond)))
}

/// The shifts that bring the largest magnitude of each row to between 1 and 2.
pub fn row_shifts<W: Double>(a: MatRef<W>) -> Scratch<i32> {
    Scratch::from_fn(a.nrows(), |i| {
        Window::UNIT
            .shift(scaling::exponent(a.row(i).iter().fold(0.0, |largest, value| value.magnitude().max(largest)), 0))
    })
}

/// Shifts each row of `b` by `of_rows`, and each column as the moderate window then asks. It returns the columns' shifts.
pub fn moderate_columns<W: Double>(b: MatMut<W>, of_rows: Option<&[i32]>) -> Scratch<i32> {
    if of_rows.is_none() && is_moderate(b.rb()) {
        return Scratch::zeros(b.ncols());
    }
    let of_row = |i| of_rows.map_or(0, |shifts| shifts[i]);
    let largest = |j| (0..b.nrows()).map(|i| scaling::exponent(b[(i, j)], of_row(i))).fold(EXPONENT_OF_ZERO, i32::max);
    let shifts = Scratch::from_fn(b.ncols(), |j| Window::moderate::<f64>().shift(largest(j)));
    shift_each(b, |i, j| of_row(i) + shifts[j]);
    shifts
}

/// Undoes the shifts of [`moderate_columns`].
pub fn restore_columns<W: Double>(b: MatMut<W>, shifts: &[i32]) {
    if shifts.iter().any(|&shift| shift != 0) {
        shift_each(b, |_, j| -shifts[j]);
    }
}

/// Has `work` replace `b` by a linear function of each column, with the columns scaled meanwhile.
pub fn with_moderate_sides<W: Double>(mut b: MatMut<W>, work: impl FnOnce(MatMut<W>)) {
    let shifts = moderate_columns(b.rb_mut(), None);
    work(b.rb_mut());
    restore_columns(b, &shifts);
}

/// Multiplies each element by 2 to the `shift` of its row and column.
pub fn shift_each<W: Double>(mut matrix: MatMut<W>, shift: impl Fn(usize, usize) -> i32) {
    for j in 0..matrix.ncols() {
        for i in 0..matrix.nrows() {
            matrix[(i, j)] = quickly_shifted(matrix[(i, j)], shift(i, j));
        }
    }
}

/// [`shifted`], by one factor where one is enough.
#[inline(always)]
pub fn quickly_shifted<W: Double>(value: W, shift: i32) -> W {
    if shift.abs() < 1023 {
        value.times_real(f64::from_bits(((shift + 1023) as u64) << 52))
    } else {
        shifted(value, shift)
    }
}

/// Multiplies each of `values` by 2 to the `shift`.
#[inline(always)]
pub fn shift_all<W: Double>(values: &mut [W], shift: i32) {
    for value in values {
        *value = quickly_shifted(*value, shift);
    }
}

/// Brings the largest magnitude of each column just under 2, and returns the exponents that restore them.
pub fn normalise_columns<W: Double>(matrix: &mut Matrix<W>) -> Scratch<i32> {
    let mut exponents = Scratch::zeros(matrix.view().ncols());
    vectorised!(for (j, exponent) in exponents.iter_mut().enumerate() {
        *exponent = normalise(matrix.column_mut(j));
    });
    exponents
}

/// Brings the largest magnitude just under 2, and returns the exponent that restores it.
#[inline(always)]
pub fn normalise<W: Double>(values: &mut [W]) -> i32 {
    let exponent = exponent(values);
    shift_all(values, -exponent);
    exponent
}
