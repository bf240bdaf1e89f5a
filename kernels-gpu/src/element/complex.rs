//! The arithmetic of complex numbers, whose layout is that of LAPACK, CUDA and NumPy.

use super::{Element, Scalar, Tag};
use crate::hw::Plain;
use num_traits::NumAssign;

pub use num_complex::Complex;

/// NumPy's `complex64`.
#[allow(non_camel_case_types)]
pub type c64 = Complex<f32>;
/// NumPy's `complex128`.
#[allow(non_camel_case_types)]
pub type c128 = Complex<f64>;

/// A [`Scalar`] for which [`Complex`] has operators.
pub trait ComplexPart: Scalar<Real = Self, Wide = f64> + NumAssign {}

impl<R: Scalar<Real = R, Wide = f64> + NumAssign> ComplexPart for R {}

// SAFETY: it is two numbers, with no padding.
unsafe impl<R: ComplexPart> Plain for Complex<R> {
    const HAS_CONJUGATE: bool = true;

    #[inline(always)]
    fn seen_through(self, is_conjugated: bool) -> Self {
        self.conjugate_if(is_conjugated)
    }
}

impl<R: ComplexPart> Element for Complex<R> {
    type Real = R;
    type Wide = c128;
    const TAG: Tag = if R::TAG.is_double() { Tag::C128 } else { Tag::C64 };
    const ZERO: Self = Complex::new(R::ZERO, R::ZERO);
    const ONE: Self = Complex::new(R::ONE, R::ZERO);
    const NAN: Self = Complex::new(R::NAN, R::NAN);

    #[inline(always)]
    fn of_parts(real: R, imaginary: R) -> Self {
        Complex::new(real, imaginary)
    }

    #[inline(always)]
    fn real_part(self) -> R {
        self.re
    }

    #[inline(always)]
    fn imaginary_part(self) -> R {
        self.im
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        self.fma_real(factor.re, Complex::new(-self.im, self.re).fma_real(factor.im, addend))
    }

    #[inline(always)]
    fn add_square_to(self, sum: R) -> R {
        self.re.add_square_to(self.im.add_square_to(sum))
    }

    #[inline(always)]
    fn absolute_square(self) -> R {
        self.re.add_square_to(self.im * self.im)
    }

    /// By Smith's method, which squares nothing, and rounds only once if the divisor is real.
    #[inline(always)]
    fn divided_by(self, divisor: Self) -> Self {
        let is_steep = divisor.im.magnitude() > divisor.re.magnitude();
        let turned = |value: Self| if is_steep { Complex::new(value.im, -value.re) } else { value };
        let (dividend, divisor) = (turned(self), turned(divisor));
        let slope = divisor.im / divisor.re;
        Complex::new(dividend.im, -dividend.re).fma_real(slope, dividend).over_real(divisor.im.fma(slope, divisor.re))
    }

    #[inline(always)]
    fn magnitude(self) -> R {
        let (real, imaginary) = (self.re.magnitude(), self.im.magnitude());
        if (real > imaginary) | real.partial_cmp(&real).is_none() { real } else { imaginary }
    }

    #[inline(always)]
    fn signed_size(self) -> R {
        let exponent = self.magnitude().exponent();
        self.times_real(R::power_of_two(-exponent)).absolute_square().square_root() * R::power_of_two(exponent)
    }

    #[inline(always)]
    fn along(size: R, other: Self) -> Self {
        let near_one = other.times_real(R::power_of_two(-other.magnitude().exponent()));
        let turned = near_one.over_real(near_one.absolute_square().square_root()).times_real(size.magnitude());
        if other.im == R::ZERO { Self::of_real(size.with_sign_of(other.re)) } else { turned }
    }

    #[inline(always)]
    fn finite(self) -> bool {
        self.re.finite() & self.im.finite()
    }
}
