//! Matrix views, register fragments and split products: the vocabulary that kernels are written in.

pub mod block;
mod column;
mod crew;
pub mod cut;
pub mod fetch;
pub mod fragment;
pub mod lines;
mod matrix;
mod outline;
pub mod product;
pub mod ring;
pub mod split;

pub use crate::element::{Element, Scalar};
pub use crew::Crew;
pub use matrix::{Batch, Matrix};
pub use outline::Outline;

/// The quotient and remainder by a `count` that is not zero. The operators would bring a panic into the kernel.
#[inline(always)]
pub fn divide(index: u32, count: u32) -> (u32, u32) {
    (index / count.max(1), index % count.max(1))
}

/// `√x`, almost always correctly rounded, for a normal `x`. Unlike [`Scalar::square_root`] it has no branch, so other
/// work can overlap with it.
#[inline(always)]
pub fn normal_root<T: Scalar>(x: T) -> T {
    let inverse = x.rough_inverse_root();
    let (half, mut root) = (inverse * T::from_f64(0.5), x * inverse);
    // Each step gains 20 bits.
    for _ in 0..size_of::<T>() / 4 {
        root = (-root).fma(root, x).fma(half, root);
    }
    root
}
