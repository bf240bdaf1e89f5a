//! The types that matrices are made of, and the arithmetic of each.
//!
//! A kernel that is generic over [`Element`] is written for complex numbers. For real ones the conjugates and the
//! imaginary parts cost no instruction.

mod complex;
mod real;

pub use complex::{Complex, ComplexPart, c64, c128};
pub use real::Scalar;

use crate::hw::Plain;
use core::fmt::Debug;
use core::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub, SubAssign};

/// Names an [`Element`] at run time.
///
/// Whatever differs between elements matches on this, never on their sizes and never with a wildcard. A new element
/// then fails to compile wherever it has yet to be thought of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    F32,
    F64,
    /// Two f32.
    C64,
    /// Two f64.
    C128,
}

impl Tag {
    /// Whether its parts are f64, and not f32.
    pub const fn is_double(self) -> bool {
        match self {
            Tag::F32 | Tag::C64 => false,
            Tag::F64 | Tag::C128 => true,
        }
    }

    pub const fn is_complex(self) -> bool {
        match self {
            Tag::F32 | Tag::F64 => false,
            Tag::C64 | Tag::C128 => true,
        }
    }
}

/// What a matrix is made of.
pub trait Element:
    Plain
    + Debug
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    /// The type of its parts, and of a norm.
    type Real: Scalar<Real = Self::Real, Wide = f64>;
    /// The element whose parts are f64, and which is complex if this is.
    type Wide: Element<Real = f64>;
    const TAG: Tag;
    const IS_COMPLEX: bool = Self::TAG.is_complex();
    const ZERO: Self;
    const ONE: Self;
    /// NaN in every part.
    const NAN: Self;

    /// A real element drops the imaginary part.
    fn of_parts(real: Self::Real, imaginary: Self::Real) -> Self;
    fn real_part(self) -> Self::Real;
    fn imaginary_part(self) -> Self::Real;
    /// `self · factor + addend`. Rust never fuses the two by itself.
    fn fma(self, factor: Self, addend: Self) -> Self;
    /// `|self|² + sum`.
    fn add_square_to(self, sum: Self::Real) -> Self::Real;
    /// `|self|²`.
    fn absolute_square(self) -> Self::Real;
    /// The quotient. It overflows only where the result, or an operand, is near the end of the range.
    fn divided_by(self, divisor: Self) -> Self;
    /// The larger absolute value of its parts, or NaN if either is. That is within √2 of `|self|`, and never overflows.
    fn magnitude(self) -> Self::Real;
    /// A real number as far from zero as this one: itself if it is real, and otherwise `|self|`.
    fn signed_size(self) -> Self::Real;
    /// `|size|`, with the sign or the phase of `other`. That of zero is the sign of its real part.
    fn along(size: Self::Real, other: Self) -> Self;
    fn finite(self) -> bool;

    #[inline(always)]
    fn of_real(value: Self::Real) -> Self {
        Self::of_parts(value, Self::Real::ZERO)
    }

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self::of_real(Self::Real::rounded_from(value))
    }

    /// This value as another element. It is rounded if that is narrower, and loses its imaginary part if that is real.
    #[inline(always)]
    fn converted<U: Element>(self) -> U {
        let part = |part: Self::Real| U::Real::rounded_from(part.to_f64());
        U::of_parts(part(self.real_part()), part(self.imaginary_part()))
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::of_parts(self.real_part(), -self.imaginary_part())
    }

    #[inline(always)]
    fn conjugate_if(self, wanted: bool) -> Self {
        // Adding zero keeps a zero from becoming −0.
        let sign = if wanted { -Self::Real::ONE } else { Self::Real::ONE };
        Self::of_parts(self.real_part(), self.imaginary_part().fma(sign, Self::Real::ZERO))
    }

    /// Without its imaginary part.
    #[inline(always)]
    fn made_real(self) -> Self {
        Self::of_real(self.real_part())
    }

    #[inline(always)]
    fn times_real(self, factor: Self::Real) -> Self {
        Self::of_parts(self.real_part() * factor, self.imaginary_part() * factor)
    }

    /// [`fma`](Self::fma) by a real factor, which rounds each part once.
    #[inline(always)]
    fn fma_real(self, factor: Self::Real, addend: Self) -> Self {
        let real = self.real_part().fma(factor, addend.real_part());
        Self::of_parts(real, self.imaginary_part().fma(factor, addend.imaginary_part()))
    }

    #[inline(always)]
    fn over_real(self, divisor: Self::Real) -> Self {
        Self::of_parts(self.real_part() / divisor, self.imaginary_part() / divisor)
    }
}
