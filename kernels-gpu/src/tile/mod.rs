//! Matrix views, register fragments and split products: the vocabulary that kernels are written in.

mod matrix;
mod scalar;
pub mod split;

pub use matrix::{Batch, Matrix};
pub use scalar::Scalar;
