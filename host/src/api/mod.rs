//! The library's levels: ndarray arrays on the host and typed plans on a device's memory, both over the untyped plan.

mod arrays;
mod axes;
mod buffers;
mod chunks;
mod compute;
mod deficient;
mod draft;
mod foreach;
mod layout;
mod options;
mod results;
mod signature;
mod typed;
mod uneven;
mod untyped;
mod work;

pub use arrays::{cholesky, geqrf, lstsq, qr, solve};
pub use compute::Computed;
pub use deficient::Weighting;
pub use draft::kernels;
pub use foreach::Foreach;
pub use layout::Layout;
pub use options::Options;
pub use results::{
    Cholesky, LeastNorm, LeastSquares, PivotedCholesky, PivotedQr, Qr, Reflectors, SafeCholesky, Solution,
};
pub use signature::{Port, Signature};
pub use typed::Plan;
pub use uneven::UnevenPlan;
pub use untyped::UntypedPlan;
