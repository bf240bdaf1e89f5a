//! Batched dense QR and Cholesky on NVIDIA GPUs, with every kernel in Rust.

mod api;
mod bench;
mod check;
mod cholesky;
mod cli;
mod device;
mod error;
mod formats;
mod generate;
mod job;
mod memory;
mod plan;
mod precision;
mod product;
mod ptx;
mod qr;
mod real;
mod solve;
mod task;
mod terminal;
mod verify;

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

    /// The correctness suite, and the generators and measures that it is made of.
    pub mod check {
        pub use crate::check::*;
        pub use crate::generate::{Family, Kind, Spectrum};
        pub use crate::task::Task;
        pub use crate::verify::{Measure, each as measures};
    }

    /// The readers and writers of files.
    pub mod formats {
        pub use crate::formats::*;
    }
}
