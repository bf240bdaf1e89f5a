//! Cholesky factors: `L·Lᴴ = A`, from the lower triangle of A, which is not conjugated. The imaginary part of its diagonal
//! is ignored, and that of L is zero.
//!
//! - [`tiny`] gives a matrix to a thread.
//! - [`crews`] gives it to a few lanes of a warp.
//! - [`resident`] gives it to a thread block, which holds it as one tile.
//! - [`wavefront`] cuts it into tiles, which thread blocks hand to each other.
//!
//! A tile is made of 16 × 16 blocks, and each warp holds one row of them, a *band*, in registers. The tiled kernels factor
//! `S·A·S`, where the powers of two in the diagonal S bring every row of the factor into the range of fp16. That is
//! exact, and dividing the rows by S gives L.
//!
//! A row never affects those above it, nor an element above the diagonal one below. So whatever lies beyond the last
//! row or above the diagonal may be anything, and a pivot that is not positive just spreads NaN downwards: the first
//! NaN on the diagonal is LAPACK's `info`, and no kernel branches on a failure.
//!
//! [`retry`] runs those methods again with jitter. [`pivoted`], [`update`] and [`inverse`] have methods of their own.

mod band;
mod block;
pub mod crews;
pub mod determinant;
mod diagonal;
mod failure;
pub mod instances;
pub mod inverse;
mod packed;
pub mod pivoted;
pub mod resident;
pub mod retry;
mod shelf;
mod staging;
mod substitution;
pub mod tiny;
pub mod update;
pub mod wavefront;

pub use block::SIDE;
pub use packed::Packing;

use crate::scaling::{Window, exponent};
use crate::tile::{Batch, Element, Scalar};

/// The arguments of the kernels that hold a whole matrix, and so can solve `A·x = b` as well.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub a: Batch<T>,
    /// Has no rows if the factor is not wanted.
    pub l: Batch<T>,
    /// Has no columns if there is nothing to solve.
    pub b: Batch<T>,
    pub x: Batch<T>,
    pub status: Batch<i32>,
    pub jitter: T::Real,
}

/// The shift of a row and its column that keeps a tiny `diagonal` clear of the subnormals. It is zero for any other.
pub fn lift_for<T: Scalar>(diagonal: T) -> i32 {
    Window::moderate::<T>().shift(exponent(diagonal, 0)).max(0) / 2
}

/// The power of two that scales a row and its column. A row of L has the norm `√diagonal`, which becomes at most 2¹⁵.
fn scale_for<T: Scalar>(diagonal: T) -> T {
    T::power_of_two((29 - diagonal.exponent()) >> 1)
}
