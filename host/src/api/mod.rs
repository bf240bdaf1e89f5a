//! The library's two levels: ndarray arrays on the host, and beneath them plans on a device's memory.

mod arrays;
mod axes;
mod chunks;
mod draft;
mod empty;
mod layout;
mod operation;
mod options;
mod results;
mod reusable;

pub use arrays::{cholesky, geqrf, lstsq, qr, solve};
pub use layout::Layout;
pub use operation::Operation;
pub use options::{Options, QrMode};
pub use results::{Cholesky, LeastSquares, Qr, Reflectors, Solution};
pub use reusable::Plan;
