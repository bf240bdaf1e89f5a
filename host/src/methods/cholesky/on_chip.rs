//! The methods that hold a whole matrix in one thread or one block, and need no workspace.

use crate::plan::{Builder, Operand};
use crate::{Error, Real, Result};
use kernels_gpu::cholesky::{Arguments, SIDE, tiny};
use kernels_gpu::entry::{self, Grid, Kernel};
use kernels_gpu::hw::warp::LANES;
use std::any::Any;

/// The instances with a block to a matrix, smallest first. Each has a warp for every 16 rows.
const RESIDENT: [&dyn Any; 10] = [
    &entry::cholesky_resident_16_f32,
    &entry::cholesky_resident_32_f32,
    &entry::cholesky_resident_48_f32,
    &entry::cholesky_resident_64_f32,
    &entry::cholesky_resident_96_f32,
    &entry::cholesky_resident_128_f32,
    &entry::cholesky_resident_160_f32,
    &entry::cholesky_resident_16_f64,
    &entry::cholesky_resident_32_f64,
    &entry::cholesky_resident_64_f64,
];

/// Up to this many right-hand sides, solving them one by one beside the factor beats two more passes over it.
const MOST_SIDES: usize = 16;

/// A kernel that holds matrices of some order.
pub struct OnChip<T: 'static> {
    kernel: &'static Kernel<Arguments<T>>,
    matrices_per_block: usize,
}

impl<T: Real> OnChip<T> {
    /// The smallest kernel that holds `order` rows, if any does.
    pub fn choose(plan: &Builder, order: usize) -> Result<Option<Self>> {
        let method: Option<String> = plan.tuning.get("cholesky.method")?;
        match method.as_deref() {
            None | Some("tiny") if order <= tiny::MOST_ROWS => {
                let kernel = plan.instance(&[&entry::cholesky_tiny_f32, &entry::cholesky_tiny_f64]);
                Ok(Some(OnChip { kernel, matrices_per_block: tiny::THREADS as usize }))
            }
            None | Some("tiny" | "resident") => {
                let holds = |kernel: &Kernel<_>| order <= (kernel.info.threads / LANES * SIDE) as usize;
                let kernel = plan.usable(&RESIDENT).find(|kernel| holds(kernel));
                Ok(kernel.map(|kernel| OnChip { kernel, matrices_per_block: 1 }))
            }
            Some("wavefront") => Ok(None),
            Some(other) => Err(Error::Invalid(format!("cholesky.method cannot be `{other}`"))),
        }
    }

    /// The kernel that factors and solves for the columns of `b` in one launch, if that is the fastest way.
    pub fn choose_for_solving(plan: &Builder, b: Operand<T>) -> Result<Option<Self>> {
        Ok(Self::choose(plan, b.rows)?.filter(|_| b.columns <= MOST_SIDES))
    }

    /// Writes the factor of `a` to `l`.
    pub fn factor(self, plan: &mut Builder, a: Operand<T>, l: Operand<T>, jitter: f64, status: Operand<i32>) {
        let none = a.block(0..0, 0..0);
        self.launch(plan, [a, l, none, none], jitter, status);
    }

    /// Solves `a·x = b`, and keeps no factor.
    pub fn solve(self, plan: &mut Builder, [a, b, x]: [Operand<T>; 3], jitter: f64, status: Operand<i32>) {
        self.launch(plan, [a, a.block(0..0, 0..0), b, x], jitter, status);
    }

    fn launch(self, plan: &mut Builder, operands: [Operand<T>; 4], jitter: f64, status: Operand<i32>) {
        let grid = Grid::blocks(operands[0].batch.div_ceil(self.matrices_per_block));
        plan.launch(self.kernel, grid, move |at| {
            let [a, l, b, x] = operands.map(|operand| at.batch(operand));
            Arguments { a, l, b, x, status: at.batch(status), jitter: T::from_f64(jitter) }
        });
    }
}
