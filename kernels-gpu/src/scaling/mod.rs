//! Scaling by powers of two, which keeps intermediate results away from both ends of the range.
//!
//! Multiplying a row or a column by 2ˢ is exact, and changes no rounding that follows unless something overflows or is
//! subnormal. s is the line's *shift*. It is the least that brings the exponent of the line's largest element into a
//! [`Window`], so ordinary data has none. Kernels that hold a whole line shift it themselves, and [`passes`] does it
//! for those that do not.

pub mod passes;

use crate::tile::{Element, Scalar};

/// Stands for the exponent of zero. It is below that of any number, however that is shifted.
pub const EXPONENT_OF_ZERO: i32 = -(1 << 14);

/// The exponents, both included, between which a line is left as it is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Window {
    low: i32,
    high: i32,
}

impl Window {
    /// Brings every line's largest element to between 1 and 2.
    pub const UNIT: Window = Window { low: 0, high: 0 };

    /// From 2⁻⁶⁴ to 2¹⁰³ in f32, and from 2⁻⁵¹² to 2⁹⁷⁰ in f64. The top leaves room for a growth of 1/ε and no more,
    /// because shifting down can cost a line its smallest elements.
    pub fn moderate<T: Element>() -> Window {
        Window { low: -(T::Real::MAX_EXPONENT + 1) / 2, high: T::Real::MAX_EXPONENT - digits::<T::Real>() }
    }

    /// The shift of a line whose largest element has this [`exponent`].
    pub fn shift(self, exponent: i32) -> i32 {
        if exponent == EXPONENT_OF_ZERO { 0 } else { exponent.max(self.low).min(self.high) - exponent }
    }
}

/// The bits of a significand.
fn digits<T: Scalar>() -> i32 {
    1 - T::EPSILON.exponent()
}

/// ⌊log₂ |value·2ˢʰⁱᶠᵗ|⌋, even where that number is subnormal or out of range. Of a complex value it is that of the
/// larger part.
#[doc(alias = "ilogb")]
pub fn exponent<T: Element>(value: T, shift: i32) -> i32 {
    let value = if T::IS_COMPLEX { value.magnitude() } else { value.real_part() };
    let lift = if value.exponent() == -T::Real::MAX_EXPONENT { digits::<T::Real>() } else { 0 };
    if value == T::Real::ZERO {
        EXPONENT_OF_ZERO
    } else {
        (value * T::Real::power_of_two(lift)).exponent() - lift + shift
    }
}

/// value·2ˢʰⁱᶠᵗ. Three factors reach from the least subnormal to the largest number.
#[doc(alias = "ldexp")]
pub fn shifted<T: Element>(value: T, shift: i32) -> T {
    let third = shift / 3;
    times_power(times_power(times_power(value, third), third), shift - 2 * third)
}

/// [`shifted`] by one factor, for a shift that [`Scalar::power_of_two`] reaches.
#[inline(always)]
pub fn times_power<T: Element>(value: T, shift: i32) -> T {
    value.times_real(T::Real::power_of_two(shift))
}
