//! Plans the jobs whose matrices fit on chip. Each is one launch, which also sets the status and fills in NaN. A square
//! system has another, for its second attempt.

use crate::Element;
use crate::element::Tag;
use crate::plan::{Builder, Operand};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::qr::on_chip::{Arguments, instances, least_squares};

/// Up to so many sides, a solution in double precision is refined. That takes six times the work for each.
const REFINED_SIDES: usize = 4;

/// A room of half a multiprocessor's registers has that to itself, and leaves it idle at every barrier. Its chain is shorter
/// than that of the strips, which are faster once the batch needs a second round.
const LONE_ROOM_BYTES: usize = 128 << 10;

/// A team takes its right-hand sides a few at a time. More than this are better left to kernels that take them all together.
fn most_sides<T: Element>(plan: &Builder, a: Operand<T>, grid: Grid) -> usize {
    let is_crowded = |count: usize, each: usize| count >= each * plan.device.multiprocessors;
    match a.columns {
        _ if a.rows < a.columns => 16,
        // The strips' tensor cores make up for their further launches, except against plain f32.
        49.. if T::TAG != Tag::F32 && plan.tuning.qr_method.is_none() => 12,
        ..=16 if is_crowded(grid.blocks as usize, 4) => 1 << 16,
        _ if is_crowded(a.batch, 2) => (4 * a.columns).max(64),
        _ => 64,
    }
}

/// Whether a kernel can factor `a`, and form this many columns of its Q.
pub fn factors<T: Element>(plan: &Builder, a: Operand<T>, q_columns: usize) -> bool {
    cheapest::<T, _>(plan, instances::factor::<T>(), [a.batch, a.rows, a.columns.max(q_columns)]).is_some()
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
    let (kernel, grid) = cheapest::<T, _>(plan, instances::factor(), room).expect("a kernel holds the job");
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
    cheapest::<T, _>(plan, instances::least_squares::<T>(), room)
        .is_some_and(|(_, grid)| sides <= most_sides(plan, a, grid))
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
    let (kernel, grid) = cheapest::<T, _>(plan, instances::least_squares(), a.shape()).expect("a kernel holds the job");
    // Only a warp's way refines. Otherwise the crews are sooner done, unless each warp has no more than two sides.
    let warps = (kernel.info.threads as usize / kernel.room.matrices).div_ceil(32);
    let is_few = b.columns <= if T::TAG.is_double() { REFINED_SIDES } else { 2 * warps };
    let by_crews = !wide && plan.tuning.chip_crews.unwrap_or(!is_few);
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
            by_crews: by_crews && !second_attempt,
        });
    }
}

/// The first usable one of `instances` that has room for the matrices, and its grid.
fn cheapest<T, A>(
    plan: &Builder,
    instances: &'static [Kernel<A>],
    [batch, rows, columns]: [usize; 3],
) -> Option<(&'static Kernel<A>, Grid)> {
    let size = plan.tuning.chip_size.as_deref().unwrap_or_default();
    let kernel = plan.usable(instances).find(|it| it.room.holds(rows, columns) && it.info.name.contains(size))?;
    let is_alone = kernel.room.rows * kernel.room.columns * size_of::<T>() >= LONE_ROOM_BYTES;
    (!is_alone || batch <= plan.device.multiprocessors)
        .then(|| (kernel, Grid::blocks(batch.div_ceil(kernel.room.matrices))))
}
