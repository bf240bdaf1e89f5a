//! Batched dense QR and Cholesky on NVIDIA GPUs, with every kernel in Rust.

mod api;
mod cholesky;
mod cli;
mod device;
mod error;
mod formats;
mod job;
mod memory;
mod plan;
mod precision;
mod product;
mod ptx;
mod qr;
mod real;
mod solve;
mod terminal;

pub use api::{Cholesky, Layout, LeastSquares, Operation, Options, Plan, Qr, QrMode, Reflectors, Solution};
pub use api::{cholesky, geqrf, lstsq, qr, solve};
pub use device::{Device, DeviceBuffer, Stream};
pub use error::{Error, Result};
pub use precision::Precision;
pub use real::Real;

/// What the program and the tests need of the crate. Any of it may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::cli::run as run_command_line;

    /// The readers and writers of files.
    pub mod formats {
        pub use crate::formats::*;
    }
}
