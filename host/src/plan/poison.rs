//! The last step of a job whose kernels leave the results of a failed matrix half written.

use super::{Builder, Operand};
use crate::Real;
use kernels_gpu::entry::{self, Grid, Kernel};
use kernels_gpu::poison::Arguments;

/// Adds the launches that fill `results` with NaN for each matrix whose status is not zero.
pub fn poison<T: Real>(plan: &mut Builder, status: Operand<i32>, results: &[Operand<T>]) {
    poison_as(plan, &entry::poison_f32, status, results);
    poison_as(plan, &entry::poison_f64, status, results);
}

/// Does nothing unless `T` is `U`.
fn poison_as<T: Real, U: Real>(
    plan: &mut Builder,
    kernel: &'static Kernel<Arguments<U>>,
    status: Operand<i32>,
    results: &[Operand<T>],
) {
    let results: Vec<Operand<U>> = results.iter().filter_map(|result| result.of_type()).collect();
    for pair in results.chunks(2) {
        let pair = [pair[0], pair.get(1).copied().unwrap_or(pair[0].block(0..0, 0..0))];
        plan.launch(kernel, Grid::blocks(status.batch), move |at| Arguments {
            status: at.batch(status),
            results: pair.map(|result| at.batch(result)),
        });
    }
}
