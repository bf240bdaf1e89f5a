//! Chooses the Cholesky method for a shape.

mod gradient;
mod inverse;
mod on_chip;
mod pivoted;
mod retries;
mod update;
mod wavefront;

pub use gradient::gradient;
pub use inverse::inverse;
pub use on_chip::OnChip;
pub use pivoted::Pivoted;
pub use retries::Retries;
pub use update::Update;

use crate::Element;
use crate::plan::{Builder, CholeskyMethod, Operand, copy, poison};
use kernels_gpu::cholesky::{determinant, instances};
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::warp::LANES;

/// The kernel that holds matrices with as many rows as `a`, or `None` if they are for the wavefront.
fn choose<T: Element>(plan: &Builder, a: Operand<T>, is_solving: bool) -> Option<OnChip<T>> {
    // Beyond 32 rows, a crew beats a block only in a batch that fills the GPU, and beyond 40 only at solving.
    let suits_crews = a.rows <= 32 || ((is_solving || a.rows <= 40) && a.batch >= 8 * plan.device.multiprocessors);
    let usual = if suits_crews { CholeskyMethod::Tiny } else { CholeskyMethod::Resident };
    [
        (CholeskyMethod::Tiny, instances::tiny()),
        (CholeskyMethod::Crews, instances::crews()),
        (CholeskyMethod::Resident, instances::resident()),
    ]
    .into_iter()
    .filter(|(method, _)| *method >= plan.tuning.cholesky_method.unwrap_or(usual))
    .find_map(|(_, instances)| plan.usable(instances).find(|kernel| kernel.room.holds(a.rows, a.rows)))
    .map(|kernel| OnChip { kernel })
}

/// Plans [`Operation::Cholesky`](crate::Operation::Cholesky).
pub fn factor<T: Element>(plan: &mut Builder, a: Operand<T>, l: Operand<T>, jitter: f64, status: Operand<i32>) {
    match choose(plan, a, false) {
        Some(on_chip) => on_chip.factor(plan, a, l, jitter, status),
        None => wavefront::factor(plan, a, l, jitter, status, None),
    }
}

/// Plans [`Operation::CholeskySafe`](crate::Operation::CholeskySafe).
pub fn factor_safely<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    l: Operand<T>,
    retries: Retries<T::Component>,
    status: Operand<i32>,
) {
    match choose(plan, a, false).zip(Retries::kernel(plan, a)) {
        Some((on_chip, kernel)) => {
            on_chip.factor(plan, a, l, 0.0, status);
            retries.on_chip(plan, kernel, [a, l], status)
        }
        None => {
            if retries.tries == 0 {
                copy(plan, retries.used.nothing(), retries.used);
            }
            wavefront::factor(plan, a, l, 0.0, status, Some(retries));
            poison(plan, status, &[retries.used])
        }
    }
}

/// Plans [`Operation::LogDeterminant`](crate::Operation::LogDeterminant).
pub fn log_determinant<T: Element>(plan: &mut Builder, l: Operand<T>, out: Operand<T::Component>) {
    let kernel = plan.instance(instances::determinant());
    let grid = Grid::blocks(l.batch.div_ceil((determinant::THREADS / LANES) as usize));
    plan.launch(kernel, grid, move |at| determinant::Arguments { l: at.batch(l), out: at.batch(out) });
}
