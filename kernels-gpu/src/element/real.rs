//! The arithmetic of `f32` and `f64`.

use super::{Element, Tag};
use crate::hw::math;
use core::ops::Div;

/// A real element: `f32` or `f64`.
pub trait Scalar: Element + PartialOrd + Div<Output = Self> {
    /// The distance from 1 to the next larger number.
    const EPSILON: Self;
    /// The exponent of the largest finite number.
    const MAX_EXPONENT: i32;

    fn rounded_from(value: f64) -> Self;
    fn to_f64(self) -> f64;
    fn square_root(self) -> Self;
    /// `1 / √self` to about two ulps. For f32, subnormal input counts as zero.
    fn quick_inverse_root(self) -> Self;
    /// `1 / self` to about one ulp. Subnormal input and output count as zero.
    fn quick_reciprocal(self) -> Self;
    /// `1 / √self` to 20 bits or more, in one instruction. Subnormal input counts as zero.
    fn rough_inverse_root(self) -> Self;
    /// The larger of the two, ignoring NaN.
    fn larger(self, other: Self) -> Self;
    fn with_sign_of(self, other: Self) -> Self;
    /// `⌊log₂ |self|⌋`; `−MAX_EXPONENT` for zero and subnormals, and `MAX_EXPONENT + 1` if not finite.
    fn exponent(self) -> i32;
    /// The first 32 bits of `|self|`. They order numbers by size, with NaN above all others.
    fn size_bits(self) -> u32;
    /// The [`exponent`](Self::exponent) of a number with these [`size_bits`](Self::size_bits).
    fn exponent_of_bits(bits: u32) -> i32;
    /// `2^exponent`, with the exponent clamped so that both the result and its reciprocal are normal.
    fn power_of_two(exponent: i32) -> Self;
}

macro_rules! scalar {
    ($float:ident, $tag:ident, $bits:ident, $fma:path, $root:path, $inverse_root:expr, $reciprocal:expr, $rough:expr) => {
        impl Element for $float {
            type Real = Self;
            type Wide = f64;
            const TAG: Tag = Tag::$tag;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const NAN: Self = $float::NAN;

            #[inline(always)]
            fn of_parts(real: Self, _: Self) -> Self {
                real
            }
            #[inline(always)]
            fn real_part(self) -> Self {
                self
            }
            #[inline(always)]
            fn imaginary_part(self) -> Self {
                0.0
            }
            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                $fma(self, factor, addend)
            }
            #[inline(always)]
            fn add_square_to(self, sum: Self) -> Self {
                $fma(self, self, sum)
            }
            #[inline(always)]
            fn absolute_square(self) -> Self {
                self * self
            }
            #[inline(always)]
            fn divided_by(self, divisor: Self) -> Self {
                self / divisor
            }
            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn signed_size(self) -> Self {
                self
            }
            #[inline(always)]
            fn along(size: Self, other: Self) -> Self {
                size.copysign(other)
            }
            #[inline(always)]
            fn finite(self) -> bool {
                self.is_finite()
            }
        }

        impl Scalar for $float {
            const EPSILON: Self = $float::EPSILON;
            const MAX_EXPONENT: i32 = $float::MAX_EXP - 1;

            #[inline(always)]
            fn rounded_from(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn square_root(self) -> Self {
                $root(self)
            }
            #[inline(always)]
            fn quick_inverse_root(self) -> Self {
                $inverse_root(self)
            }
            #[inline(always)]
            fn quick_reciprocal(self) -> Self {
                $reciprocal(self)
            }
            #[inline(always)]
            fn rough_inverse_root(self) -> Self {
                $rough(self)
            }
            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }
            #[inline(always)]
            fn with_sign_of(self, other: Self) -> Self {
                self.copysign(other)
            }
            #[inline(always)]
            fn exponent(self) -> i32 {
                (self.abs().to_bits() >> ($float::MANTISSA_DIGITS - 1)) as i32 - Self::MAX_EXPONENT
            }
            #[inline(always)]
            fn size_bits(self) -> u32 {
                (self.to_bits() >> ($bits::BITS - 32)) as u32 & (u32::MAX >> 1)
            }
            #[inline(always)]
            fn exponent_of_bits(bits: u32) -> i32 {
                (bits >> ($float::MANTISSA_DIGITS + 31 - $bits::BITS)) as i32 - Self::MAX_EXPONENT
            }
            #[inline(always)]
            fn power_of_two(exponent: i32) -> Self {
                let biased = exponent.clamp(1 - Self::MAX_EXPONENT, Self::MAX_EXPONENT - 1) + Self::MAX_EXPONENT;
                Self::from_bits((biased as $bits) << ($float::MANTISSA_DIGITS - 1))
            }
        }
    };
}

scalar!(f32, F32, u32, math::fma_f32, math::sqrt_f32, math::rsqrt_f32, math::reciprocal_f32, math::rsqrt_f32);
scalar!(f64, F64, u64, math::fma_f64, math::sqrt_f64, math::rsqrt_f64, math::reciprocal_f64, math::rough_rsqrt_f64);
