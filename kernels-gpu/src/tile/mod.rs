//! Matrix views, register fragments and split products: the vocabulary that kernels are written in.

mod column;
mod crew;
pub mod fragment;
mod matrix;
pub mod product;
mod scalar;
pub mod split;

pub use crew::Crew;
pub use matrix::{Batch, Matrix};
pub use scalar::Scalar;

/// The quotient and remainder by a `count` that is not zero. The operators would bring a panic into the kernel.
#[inline(always)]
pub fn divide(index: u32, count: u32) -> (u32, u32) {
    (index / count.max(1), index % count.max(1))
}
