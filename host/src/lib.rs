//! Batched dense QR and Cholesky on NVIDIA GPUs, with every kernel in Rust.

mod api;
mod device;
mod element;
mod error;
mod memory;
mod methods;
mod operations;
mod plan;
mod precision;
mod ptx;
mod tools;

pub use api::{Cholesky, Layout, LeastSquares, Options, Plan, Port, Qr, Reflectors, Signature, Solution, UntypedPlan};
pub use api::{cholesky, geqrf, lstsq, qr, solve};
pub use device::{Device, DeviceBuffer, Stream};
pub use element::{DataType, Element, Real};
pub use error::{Error, Result};
pub use operations::{Length, Operation, QrMode};
pub use precision::Precision;

/// What the program and the tests need of the crate. Any of it may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::tools::cli::{Allocator, run as run_command_line};

    /// The correctness suite, and the generators and measures that it is made of.
    pub mod check {
        pub use crate::operations::Variant;
        pub use crate::tools::check::*;
        pub use crate::tools::generate::{Family, Kind, Spectrum};
        pub use crate::tools::task::Task;
        pub use crate::tools::verify::{Measure, each as measures};
    }

    /// The readers and writers of files.
    pub mod formats {
        pub use crate::tools::formats::*;
    }
}
