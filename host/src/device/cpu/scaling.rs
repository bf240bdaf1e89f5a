//! Scaling by powers of two, which is exact, and keeps squares and products within f64's range.

use faer::Mat;
use kernels_gpu::scaling::{self, EXPONENT_OF_ZERO, Window, shifted};

/// The `e` for which the largest magnitude is in `2ᵉ..2ᵉ⁺¹`, or −1023 if it is smaller still.
pub fn exponent(values: &[f64]) -> i32 {
    let largest = values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    (largest >> 52) as i32 - 1023
}

/// The shifts that bring the largest magnitude of each row to between 1 and 2.
pub fn row_shifts(a: &Mat<f64>) -> Vec<i32> {
    a.row_iter().map(|row| Window::UNIT.shift(scaling::exponent(row.norm_max(), 0))).collect()
}

/// Shifts each row of `b` by `of_row`, and each column as the moderate window then asks. It returns the columns' shifts.
pub fn moderate_columns(b: &mut Mat<f64>, of_row: impl Fn(usize) -> i32) -> Vec<i32> {
    let largest = |j| (0..b.nrows()).map(|i| scaling::exponent(b[(i, j)], of_row(i))).fold(EXPONENT_OF_ZERO, i32::max);
    let shifts: Vec<_> = (0..b.ncols()).map(|j| Window::moderate::<f64>().shift(largest(j))).collect();
    shift_each(b, |i, j| of_row(i) + shifts[j]);
    shifts
}

/// Has `work` replace `b` by a linear function of each column, with the columns scaled meanwhile.
pub fn with_moderate_sides(b: &mut Mat<f64>, work: impl FnOnce(&mut Mat<f64>)) {
    let shifts = moderate_columns(b, |_| 0);
    work(b);
    shift_each(b, |_, j| -shifts[j]);
}

/// Multiplies each element by 2 to the `shift` of its row and column.
pub fn shift_each(matrix: &mut Mat<f64>, shift: impl Fn(usize, usize) -> i32) {
    for j in 0..matrix.ncols() {
        for (i, value) in matrix.col_as_slice_mut(j).iter_mut().enumerate() {
            *value = shifted(*value, shift(i, j));
        }
    }
}

/// Brings the largest magnitude of each column just under 2, and returns the exponents that restore them.
pub fn normalise_columns(matrix: &mut Mat<f64>) -> Vec<i32> {
    (0..matrix.ncols()).map(|column| normalise(matrix.col_as_slice_mut(column))).collect()
}

/// Brings the largest magnitude just under 2, and returns the exponent that restores it.
pub fn normalise(values: &mut [f64]) -> i32 {
    let exponent = exponent(values);
    for value in values {
        *value = shifted(*value, -exponent);
    }
    exponent
}
