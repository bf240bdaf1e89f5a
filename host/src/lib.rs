//! Batched dense QR and Cholesky on NVIDIA GPUs, with every kernel in Rust.

mod cholesky;
mod device;
mod error;
mod job;
mod plan;
mod precision;
mod product;
mod ptx;
mod qr;
mod real;
mod solve;

pub use error::{Error, Result};
pub use precision::Precision;
pub use real::Real;
