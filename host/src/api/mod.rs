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

use crate::{Error, Result, memory};

/// `count` copies of `value`, or an error where `vec!` would abort the process.
pub(crate) fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let needed = count.saturating_mul(size_of::<T>());
    require_host_memory(needed)?;
    values.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { needed, free: memory::available() })?;
    values.resize(count, value);
    Ok(values)
}

/// Refuses work that would have the process killed: the system grants more memory than it can back.
pub(crate) fn require_host_memory(needed: usize) -> Result<()> {
    /// Asking reads several files, which would slow small calls.
    const LEAST_WORTH_ASKING: usize = 64 << 20;
    let free = if needed < LEAST_WORTH_ASKING { usize::MAX } else { memory::available() };
    if needed <= free { Ok(()) } else { Err(Error::OutOfMemory { needed, free }) }
}
