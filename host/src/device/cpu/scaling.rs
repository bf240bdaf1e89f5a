//! Scaling by powers of two, which is exact, and keeps squares and products within f64's range.

use faer::Mat;

/// The `e` for which the largest magnitude is in `2ᵉ..2ᵉ⁺¹`, or −1023 if it is smaller still.
pub fn exponent(values: &[f64]) -> i32 {
    let largest = values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    (largest >> 52) as i32 - 1023
}

/// `value·2ᵉˣᵖᵒⁿᵉⁿᵗ`, for an exponent of up to twice f64's range.
pub fn scaled(value: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
    value * power(exponent / 2) * power(exponent - exponent / 2)
}

/// Brings the largest magnitude of each column just under 2, and returns the exponents that restore them.
pub fn normalise_columns(matrix: &mut Mat<f64>) -> Vec<i32> {
    (0..matrix.ncols()).map(|column| normalise(matrix.col_as_slice_mut(column))).collect()
}

/// Brings the largest magnitude just under 2, and returns the exponent that restores it.
pub fn normalise(values: &mut [f64]) -> i32 {
    let exponent = exponent(values);
    for value in values {
        *value = scaled(*value, -exponent);
    }
    exponent
}
