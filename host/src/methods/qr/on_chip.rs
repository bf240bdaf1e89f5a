//! Plans the jobs whose matrices fit on chip. Each is one launch, which also sets the status and fills in NaN. A square
//! system has another, for its second attempt.

use crate::Element;
use crate::plan::{Builder, Operand};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::qr::on_chip::{Arguments, instances, least_squares};

/// A team takes its right-hand sides a few at a time. More than this are better left to kernels that take them all
/// together.
const MOST_SIDES: usize = 16;

/// Whether a kernel can factor `a`, and form this many columns of its Q.
pub fn factors<T: Element>(plan: &Builder, a: Operand<T>, q_columns: usize) -> bool {
    cheapest(plan, instances::factor::<T>(), [a.batch, a.rows, a.columns.max(q_columns)]).is_some()
}

/// Writes H and τ, or R and Q if `explicit`, if a kernel [`factors`] the matrices. Q may have no columns.
pub fn factor<T: Element>(
    plan: &mut Builder,
    [a, triangle, orthogonal]: [Operand<T>; 3],
    status: Operand<i32>,
    explicit: bool,
    positive: bool,
) {
    let [a, triangle, orthogonal] = Operand::first_plain([a, triangle, orthogonal]);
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

/// Whether least squares with `a` and this many right-hand sides is a job for these kernels. A wide `a` is transposed.
pub fn solves<T: Element>(plan: &Builder, a: Operand<T>, sides: usize) -> bool {
    let room = [a.batch, a.rows.max(a.columns), a.rows.min(a.columns)];
    sides <= MOST_SIDES && cheapest(plan, instances::least_squares::<T>(), room).is_some()
}

/// Plans [`Operation::Lstsq`](crate::Operation::Lstsq), if a kernel [`solves`] it.
pub fn lstsq<T: Element>(
    plan: &mut Builder,
    [a, b, x]: [Operand<T>; 3],
    residuals: Operand<T::Component>,
    rcond: f64,
    status: Operand<i32>,
) {
    let wide = a.rows < a.columns;
    let [a, b, x] = Operand::first_plain([if wide { a.adjoint() } else { a }, b, x]);
    let (kernel, grid) = cheapest(plan, instances::least_squares(), a.shape()).expect("a kernel holds the job");
    for &second_attempt in if a.rows == a.columns { &[false, true][..] } else { &[false] } {
        plan.launch(kernel, grid, move |at| least_squares::Arguments {
            a: at.batch(a),
            b: at.batch(b),
            x: at.batch(x),
            residuals: at.batch(residuals),
            status: at.batch(status),
            rcond: T::Component::rounded_from(rcond),
            wide,
            second_attempt,
        });
    }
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
