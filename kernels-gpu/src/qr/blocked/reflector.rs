//! One Householder reflector, by a short chain of instructions with no branch.

use crate::hw::math::{rough_reciprocal_f64, rough_rsqrt_f64};
use crate::tile::Scalar;

/// I − τ·v·vᵀ with v = (1, `scale`·x), which maps (α, x) to (β, 0).
#[doc(alias = "larfg")]
pub struct Reflector<T> {
    pub beta: T,
    pub tau: T,
    pub scale: T,
}

impl<T: Scalar> Reflector<T> {
    /// From α and ‖x‖², which is zero or well inside the range of `T`. The identity if x is zero.
    pub fn new(alpha: T, square: T) -> Self {
        let (size, total) = (alpha.magnitude(), alpha.fma(alpha, square));
        // Beside an α whose square may overflow, x is negligible.
        let alone = size > T::power_of_two(T::MAX_EXPONENT / 2 - 8);

        // Each estimate is good to 20 bits, and one step of third order finishes it.
        let inverse = rough_inverse_root(total);
        let root = total * inverse;
        let error = root.fma(-inverse, T::ONE);
        let correction = error * error.fma(T::from_f64(0.375), T::from_f64(0.5));
        let (root, norm) = if alone { (size, size) } else { (root, root.fma(correction, root)) };
        let tau = if alone { T::from_f64(2.0) } else { size.fma(inverse.fma(correction, inverse), T::ONE) };

        let scale = rough_reciprocal(size + root);
        let error = (size + norm).fma(-scale, T::ONE);
        let scale = scale.with_sign_of(alpha);
        let scale = scale.fma(error.fma(error, error), scale);

        let unless_zero = |value, otherwise| if square == T::ZERO { otherwise } else { value };
        Reflector {
            beta: unless_zero(-norm.with_sign_of(alpha), alpha),
            tau: unless_zero(tau, T::ZERO),
            scale: unless_zero(scale, T::ZERO),
        }
    }
}

fn rough_inverse_root<T: Scalar>(value: T) -> T {
    if size_of::<T>() == 4 { value.quick_inverse_root() } else { T::from_f64(rough_rsqrt_f64(value.to_f64())) }
}

fn rough_reciprocal<T: Scalar>(value: T) -> T {
    if size_of::<T>() == 4 { value.quick_reciprocal() } else { T::from_f64(rough_reciprocal_f64(value.to_f64())) }
}
