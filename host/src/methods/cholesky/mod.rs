//! Chooses the Cholesky method for a shape.
//!
//! `cholesky.method=tiny|resident|wavefront` skips the methods for smaller matrices.

mod on_chip;
mod wavefront;

pub use on_chip::OnChip;

use crate::plan::{Builder, Operand};
use crate::{Real, Result};
use kernels_gpu::cholesky::determinant;
use kernels_gpu::entry::{self, Grid};
use kernels_gpu::hw::warp::LANES;

/// Plans [`Operation::Cholesky`](crate::Operation::Cholesky).
pub fn factor<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    l: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
) -> Result<()> {
    match OnChip::choose(plan, a.rows)? {
        Some(method) => method.factor(plan, a, l, jitter, status),
        None => wavefront::factor(plan, a, l, jitter, status)?,
    }
    Ok(())
}

/// Plans [`Operation::LogDeterminant`](crate::Operation::LogDeterminant).
pub fn log_determinant<T: Real>(plan: &mut Builder, l: Operand<T>, out: Operand<T>) -> Result<()> {
    let kernel = plan.instance(&[&entry::cholesky_determinant_f32, &entry::cholesky_determinant_f64]);
    let grid = Grid::blocks(l.batch.div_ceil((determinant::THREADS / LANES) as usize));
    plan.launch(kernel, grid, move |at| determinant::Arguments { l: at.batch(l), out: at.batch(out) });
    Ok(())
}
