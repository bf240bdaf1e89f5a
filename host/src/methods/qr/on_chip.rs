//! Plans the jobs whose matrices fit on chip. Each is one launch, which also sets the status and fills in NaN. A square
//! system has another, for its second attempt.

use crate::plan::{Builder, Operand, QrMethod};
use crate::{Real, Result};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::qr::on_chip::{Arguments, instances, least_squares};

/// A team takes its right-hand sides a few at a time. More than this, and than the batch, are better spread over the
/// GPU by the blocked method.
const MOST_SIDES: usize = 16;

/// Whether a kernel can factor `a`, and form this many columns of its Q.
pub fn holds<T: Real>(plan: &Builder, a: Operand<T>, q_columns: usize) -> bool {
    cheapest(plan, instances::factor::<T>(), [a.batch, a.rows, a.columns.max(q_columns)]).is_some()
}

/// Writes H and τ, or R and Q if `explicit`, for a job that a kernel [`holds`]. Q may have no columns.
pub fn factor<T: Real>(
    plan: &mut Builder,
    [a, triangle, orthogonal]: [Operand<T>; 3],
    status: Operand<i32>,
    explicit: bool,
    positive: bool,
) {
    let room = [a.batch, a.rows, a.columns.max(orthogonal.columns)];
    let (kernel, grid) = cheapest(plan, instances::factor(), room).expect("a kernel holds the job");
    plan.launch(kernel, grid, move |at| Arguments {
        a: at.batch(a),
        triangle: at.batch(triangle),
        orthogonal: at.batch(orthogonal),
        status: at.batch(status),
        explicit,
        positive,
    });
}

/// Plans [`Operation::Lstsq`](crate::Operation::Lstsq) and returns true, or returns false if this method is not for the job.
pub fn lstsq<T: Real>(
    plan: &mut Builder,
    [a, b, x, residuals]: [Operand<T>; 4],
    rcond: f64,
    status: Operand<i32>,
) -> Result<bool> {
    let wide = a.rows < a.columns;
    let a = if wide { a.transposed() } else { a };
    let is_suitable = plan.tuning.allows(QrMethod::Chip) && b.columns <= MOST_SIDES.max(a.batch);
    let chosen = cheapest(plan, instances::least_squares(), a.shape()).filter(|_| is_suitable);
    let Some((kernel, grid)) = chosen else { return Ok(false) };
    for &second_attempt in if a.rows == a.columns { &[false, true][..] } else { &[false] } {
        plan.launch(kernel, grid, move |at| least_squares::Arguments {
            a: at.batch(a),
            b: at.batch(b),
            x: at.batch(x),
            residuals: at.batch(residuals),
            status: at.batch(status),
            rcond: T::from_f64(rcond),
            wide,
            second_attempt,
        });
    }
    Ok(true)
}

/// The first usable one of `instances` that has room for the matrices, and its grid.
fn cheapest<A>(
    plan: &Builder,
    instances: &'static [Kernel<A>],
    [batch, rows, columns]: [usize; 3],
) -> Option<(&'static Kernel<A>, Grid)> {
    let size = plan.tuning.chip_size.as_deref().unwrap_or_default();
    let kernel = plan.usable(instances).find(|it| it.room.holds(rows, columns) && it.info.name.contains(size))?;
    Some((kernel, Grid::blocks(batch.div_ceil(kernel.room.matrices))))
}
