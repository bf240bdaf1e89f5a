//! The conditions under which a panel may go through its Gram matrix.
//!
//! G̃ is G for columns of unit norm. Z is X·diag(τ), or R⁻¹, for those columns. The *growth* ‖Z‖₂² is what multiplies
//! the rounding errors of G̃. It is at most 1 + ‖Z·Zᴴ − I‖_F, and at most ‖Z‖_F².

use crate::tile::{Element, Scalar};

/// A thread's share of what the guards look at. Adding the shares gives the block's.
#[derive(Clone, Copy)]
pub struct Guards {
    /// ‖G̃ − I‖_F².
    pub coupling: f64,
    /// ‖Z·Zᴴ − I‖_F², or in single precision ‖Z‖_F². Whatever else is wrong with the panel makes it NaN.
    pub growth: f64,
}

impl Guards {
    /// f64 has 29 bits more than f32, and a growth may take 22 of them.
    pub const MOST_GROWTH: f64 = (1 << 22) as f64;

    /// Whether a column with this sum of squares is far from both ends of the range of `T`. Nothing that counts has then
    /// underflowed, no result can overflow, and a fit would not shift the column.
    #[inline(always)]
    pub(crate) fn is_in_range<T: Element>(squares: f64) -> bool {
        squares.exponent().abs() <= T::Real::MAX_EXPONENT * 3 / 4
    }

    /// Whether it also leaves room for a quotient of three norms, which the normal equations pass through in f64.
    #[inline(always)]
    pub(crate) fn is_in_narrow_range<T: Element>(squares: f64) -> bool {
        Self::is_in_range::<T>(squares) & (squares.exponent().abs() <= f64::MAX_EXPONENT / 2)
    }

    /// Whether a column of these `squares` has enough of a tail beside its pivot. One with none must get τ = 0, as in LAPACK.
    /// Right-hand sides ask for more: Householder's steps keep a heavy pivot row out of their later sums, while G rounds
    /// them all at its size, and no other guard looks at them.
    #[inline(always)]
    pub(crate) fn has_tail<T: Element>(pivot: T::Wide, squares: f64, has_sides: bool) -> bool {
        let least_share = if T::TAG.is_double() && has_sides { 1.0 / 8.0 } else { 1.0 / 1024.0 };
        pivot.absolute_square() < squares * (1.0 - least_share)
    }

    /// In double precision no bits are to spare, and the growth may be 6.5.
    #[inline(always)]
    pub(super) fn hold<T: Element>(self) -> bool {
        if T::TAG.is_double() {
            (self.coupling <= 3.0 * 3.0) & (self.growth <= 5.5 * 5.5)
        } else {
            self.growth <= Self::MOST_GROWTH
        }
    }

    /// The same bounds in double precision, from the squared Frobenius distances of R̃ and of Z from a diagonal of signs. The
    /// 2-norm of either is at most 1 more than its distance.
    #[inline(always)]
    pub(crate) fn hold_near_identity(of_r: f64, of_z: f64) -> bool {
        (of_r <= 1.0) & (of_z <= 2.4)
    }

    /// The fewest rows with which Gaussian panels of so many columns pass. A shorter panel does not try.
    pub fn least_rows<T: Element>(columns: usize) -> usize {
        if T::TAG.is_double() { columns * columns / 12 + 4 * columns + 48 } else { columns + 16 }
    }
}
