//! The Householder reflector I − τ·v·vᵀ that maps a column (α, x) to (β, 0). As in LAPACK, β = −sign(α)·‖(α, x)‖ and
//! v = (1, x / (α − β)). Each kernel sums the squares of the *tail* x in its own way, and this module does the rest.
//!
//! For complex columns β is real, with the sign opposite to α's real part, and τ = (β − α) / β is complex. It is then
//! the adjoint, I − τ̄·v·vᴴ, that maps the column. Only a real α above a tail of zeros gives the identity.
//!
//! **Overflow.** Kernels first scale each column by a power of two, so that its norm is below 2³².
//!
//! **Underflow.** What remains of a dependent column shrinks at every step, until its squares underflow and the
//! reflector would no longer be orthogonal. So if the sum [`is_faint`], the kernel multiplies the tail by
//! [`magnification`], which is exact, and sums again. Once is always enough:
//!
//! | | a faint tail's norm | magnified | the least subnormal, magnified |
//! |---|---|---|---|
//! | f32 | below 2⁻⁵⁰ | below 2⁴⁰ | 2⁻⁵⁹ |
//! | f64 | below 2⁻⁴⁰⁹ | below 2³²¹ | 2⁻³⁴⁴ |

use crate::hw::math::rough_reciprocal_f64;
use crate::scaling::times_power;
use crate::tile::{Element, Scalar, normal_root};

/// Whether a tail with this sum of squares must be magnified. Otherwise squares that underflowed cannot matter.
pub fn is_faint<T: Scalar>(squares: T) -> bool {
    squares < T::power_of_two(-T::MAX_EXPONENT * 4 / 5)
}

/// The factor for a faint tail.
pub fn magnification<T: Scalar>() -> T {
    T::power_of_two(magnification_exponent::<T>())
}

fn magnification_exponent<T: Scalar>() -> i32 {
    T::MAX_EXPONENT * 5 / 7
}

/// A reflector whose three numbers are each good to about an ulp.
#[doc(alias = "larfg")]
pub struct Reflector<T: Element> {
    pub beta: T::Real,
    pub tau: T,
    /// Turns the tail, as it was summed, into v's.
    pub scale: T,
}

impl<T: Element> Reflector<T> {
    /// From α and the `squares` of a tail that is not faint, or has been `magnified`. α and β are in the column's own
    /// scale either way. A tail of zeros gives the identity. It is a short chain of instructions with no branch.
    pub fn new(alpha: T, squares: T::Real, magnified: bool) -> Self {
        let growth = if magnified { magnification_exponent::<T::Real>() } else { 0 };
        if T::IS_COMPLEX {
            return Self::of_complex(alpha, squares, growth);
        }
        let Reflector { beta, tau, scale } = Reflector::of_real(alpha.real_part(), squares, growth);
        Reflector { beta, tau: T::of_real(tau), scale: T::of_real(scale) }
    }

    /// The column is first brought near 1, so that no square of α leaves the range. The root and the quotients are
    /// rounded properly: the real reflector's estimates would leave a column with a short tail an error of over 8ε.
    fn of_complex(alpha: T, squares: T::Real, growth: i32) -> Self {
        let (zero, grown) = (T::Real::ZERO, times_power(alpha, growth));
        let exponent = grown.magnitude().exponent().max(squares.exponent() / 2);
        let (head, tail) = (times_power(grown, -exponent), times_power(times_power(squares, -exponent), -exponent));
        let beta = -normal_root(head.add_square_to(tail)).with_sign_of(head.real_part());
        let pivot = head - T::of_real(beta);
        let scale = times_power(pivot.conjugate().over_real(pivot.absolute_square()), -exponent);
        let is_identity = (squares == zero) & (alpha.imaginary_part() == zero);
        Reflector {
            beta: if is_identity { alpha.real_part() } else { times_power(times_power(beta, exponent), -growth) },
            tau: if is_identity { T::ZERO } else { pivot.over_real(-beta) },
            scale: if squares == zero { T::ZERO } else { scale },
        }
    }
}

impl<T: Scalar<Real = T>> Reflector<T> {
    fn of_real(alpha: T, squares: T, growth: i32) -> Self {
        let size = alpha.magnitude() * T::power_of_two(growth);
        let total = size.fma(size, squares);
        // Beside an α whose square may overflow, the tail is negligible.
        let alone = size > T::power_of_two(T::MAX_EXPONENT / 2 - 8);
        let Norm { rough, norm, inverse } = Norm::of(total);
        let (rough, norm) = if alone { (size, size) } else { (rough, norm) };
        let tau = if alone { T::from_f64(2.0) } else { size.fma(inverse, T::ONE) };
        let scale = reciprocal(size + norm, size + rough).with_sign_of(alpha);

        let unless_zero = |value, otherwise| if squares == T::ZERO { otherwise } else { value };
        Reflector {
            beta: unless_zero(-norm.with_sign_of(alpha) * T::power_of_two(-growth), alpha),
            tau: unless_zero(tau, T::ZERO),
            scale: unless_zero(scale, T::ZERO),
        }
    }
}

/// The root of a sum of squares. Its `rough` value comes sooner, and is good to 20 bits.
pub(crate) struct Norm<T> {
    pub rough: T,
    pub norm: T,
    pub inverse: T,
}

impl<T: Scalar<Real = T>> Norm<T> {
    /// One step of third order finishes the hardware's estimate.
    pub fn of(squares: T) -> Self {
        let inverse = squares.rough_inverse_root();
        let rough = squares * inverse;
        let error = rough.fma(-inverse, T::ONE);
        let correction = error * error.fma(T::from_f64(0.375), T::from_f64(0.5));
        Norm { rough, norm: rough.fma(correction, rough), inverse: inverse.fma(correction, inverse) }
    }
}

/// `1/value`, by such a step from the estimate for its `rough` value.
pub(crate) fn reciprocal<T: Scalar>(value: T, rough: T) -> T {
    let guess =
        if T::TAG.is_double() { T::from_f64(rough_reciprocal_f64(rough.to_f64())) } else { rough.quick_reciprocal() };
    let error = value.fma(-guess, T::ONE);
    guess.fma(error.fma(error, error), guess)
}

/// A reflector from the hardware's own inverse root and reciprocal, good to a few ulps, for a chain of pivots on which
/// every instruction counts. The tail must not be faint, and a tail of zeros does not give the identity.
#[derive(Clone, Copy)]
pub struct QuickReflector<T> {
    pub alpha: T,
    /// β², the squared norm of the whole column.
    pub squared: T,
    pub inverse_beta: T,
    /// 1 / (α − β), which turns the tail into v's.
    pub scale: T,
}

impl<T: Scalar<Real = T>> QuickReflector<T> {
    pub fn new(alpha: T, squared: T) -> Self {
        let inverse_norm = squared.quick_inverse_root();
        let scale = squared.fma(inverse_norm, alpha.magnitude()).quick_reciprocal().with_sign_of(alpha);
        QuickReflector { alpha, squared, inverse_beta: -inverse_norm.with_sign_of(alpha), scale }
    }

    /// After a step of Newton's method, which leaves about an ulp. It adds two instructions to the chain.
    pub fn refined(self) -> Self {
        let QuickReflector { alpha, squared, inverse_beta, scale } = self;
        let (beta, half) = (self.beta(), T::from_f64(0.5));
        let error = half * (-beta).fma(inverse_beta, T::ONE);
        let head = (-beta).fma(error, alpha - beta);
        let (inverse_beta, scale) =
            (inverse_beta.fma(error, inverse_beta), scale.fma((-head).fma(scale, T::ONE), scale));
        QuickReflector { alpha, squared, inverse_beta, scale }
    }

    pub fn beta(self) -> T {
        self.squared * self.inverse_beta
    }

    pub fn tau(self) -> T {
        (-self.alpha).fma(self.inverse_beta, T::ONE)
    }
}
