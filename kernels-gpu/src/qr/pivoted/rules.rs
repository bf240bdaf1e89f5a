//! The rules that every device shares: when a column is passed over, and how the columns' scales weigh on the solution
//! of least norm. docs/methods/pivoted-qr.md gives the reasons for each.
//!
//! Columns are held divided by a power of two, and that power is a column's *exponent*.

use crate::tile::{Element, Scalar};

/// The new *floor*, after a column that had kept this `share` of its squares has failed the rank test. A column that
/// has kept no more than the floor is passed over, while there are others. The rounding errors of dependent columns
/// differ widely, so the floor is at 128 times the norm of this one's.
pub fn raised_floor<T: Scalar>(share: T) -> T {
    (share * T::power_of_two(14)).larger(T::power_of_two(-T::MAX_EXPONENT))
}

/// The part of a column's norm that counts as rounding error. It is at most the default `rcond` of f32.
pub fn noise(rcond: f64) -> f64 {
    rcond.min(32.0 * f32::EPSILON as f64)
}

/// Whether an element of R, in a dependent column of this `norm`, is that column's rounding error and lies in the row
/// of a far smaller column. It could then pass for the smaller column, so the solution takes it as zero.
pub fn is_spurious<T: Element>(element: T, norm: T::Real, noise: T::Real, [of_row, of_column]: [i32; 2]) -> bool {
    (of_column > of_row + 4) & (element.magnitude() <= noise * norm)
}

/// A column's scale beside that of the `first` pivot. It has a least value, which keeps the unknowns in range.
pub fn weight<T: Scalar>(exponent: i32, first: i32) -> T {
    T::power_of_two((exponent - first).max(-T::MAX_EXPONENT * 5 / 8))
}
