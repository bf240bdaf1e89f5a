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
#[cfg(feature = "tools")]
mod tools;
#[doc(hidden)]
pub mod unstable;

pub use api::{Cholesky, Layout, LeastSquares, Options, Plan, Port, Qr, Reflectors, Signature, Solution, UntypedPlan};
pub use api::{Foreach, LeastNorm, PivotedCholesky, PivotedQr, SafeCholesky, UnevenPlan, Weighting};
pub use api::{cholesky, geqrf, lstsq, qr, solve};
pub use device::{Device, DeviceBuffer, Stream};
pub use element::{DataType, Element, Real};
pub use error::{Error, Result};
pub use num_complex::Complex;
pub use operations::{Length, Operation, QrMode};
pub use precision::Precision;
