//! Plans the jobs whose matrices fit on chip. Each is one launch, which also sets the status and fills in NaN.
//!
//! Each planner tells whether it took the job. Tuning keys: any `qr.method` but `chip` makes them decline, and
//! `chip.size` allows only the kernels whose names contain it.

use crate::plan::{Builder, Operand};
use crate::{Real, Result};
use kernels_gpu::entry::*;
use kernels_gpu::qr::on_chip::{self, least_squares, shape::*};
use std::any::Any;

/// The kernels of one [`Shape`], for each type.
struct Size {
    rows: usize,
    columns: usize,
    matrices_per_block: usize,
    kernels: &'static [&'static (dyn Any + Sync)],
}

impl Size {
    const fn of<S: Shape>(kernels: &'static [&'static (dyn Any + Sync)]) -> Size {
        Size { rows: S::ROWS as usize, columns: S::COLUMNS as usize, matrices_per_block: S::TEAMS as usize, kernels }
    }
}

/// Cheapest first.
static FACTORING: &[Size] = &[
    Size::of::<Square4>(&[&chip_qr_square4_f32, &chip_qr_square4_f64]),
    Size::of::<Square8>(&[&chip_qr_square8_f32, &chip_qr_square8_f64]),
    Size::of::<Square16>(&[&chip_qr_square16_f32, &chip_qr_square16_f64]),
    Size::of::<Square32>(&[&chip_qr_square32_f32, &chip_qr_square32_f64]),
    Size::of::<Tall128>(&[&chip_qr_tall128_f32, &chip_qr_tall128_f64]),
    Size::of::<Tall48>(&[&chip_qr_tall48_f32, &chip_qr_tall48_f64]),
    Size::of::<Tall64>(&[&chip_qr_tall64_f32, &chip_qr_tall64_f64]),
    Size::of::<Square64>(&[&chip_qr_square64_f32, &chip_qr_square64_f64]),
    Size::of::<Tall256>(&[&chip_qr_tall256_f32, &chip_qr_tall256_f64]),
    Size::of::<Square128>(&[&chip_qr_square128_f32, &chip_qr_square128_f64]),
];

static FITTING: &[Size] = &[
    Size::of::<Square4>(&[&chip_lstsq_square4_f32, &chip_lstsq_square4_f64]),
    Size::of::<Square16>(&[&chip_lstsq_square16_f32, &chip_lstsq_square16_f64]),
    Size::of::<Tall128>(&[&chip_lstsq_tall128_f32, &chip_lstsq_tall128_f64]),
    Size::of::<Tall64>(&[&chip_lstsq_tall64_f32, &chip_lstsq_tall64_f64]),
    Size::of::<Square64>(&[&chip_lstsq_square64_f32, &chip_lstsq_square64_f64]),
    Size::of::<Tall256>(&[&chip_lstsq_tall256_f32, &chip_lstsq_tall256_f64]),
    Size::of::<Square128>(&[&chip_lstsq_square128_f32, &chip_lstsq_square128_f64]),
];

/// A team takes its right-hand sides a few at a time. More than this, and than the batch, are better spread over the
/// GPU by the blocked method.
const MOST_SIDES: usize = 16;

/// Plans [`Operation::Geqrf`](crate::Operation::Geqrf).
pub fn geqrf<T: Real>(plan: &mut Builder, [a, h, tau]: [Operand<T>; 3], status: Operand<i32>) -> Result<bool> {
    factor(plan, [a, h, tau], status, false, false)
}

/// Plans [`Operation::Qr`](crate::Operation::Qr).
pub fn explicit<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    q: Option<Operand<T>>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
) -> Result<bool> {
    factor(plan, [a, r, q.unwrap_or(r.block(0..0, 0..0))], status, true, positive)
}

fn factor<T: Real>(
    plan: &mut Builder,
    [a, triangle, orthogonal]: [Operand<T>; 3],
    status: Operand<i32>,
    explicit: bool,
    positive: bool,
) -> Result<bool> {
    let room = [a.batch, a.rows, a.columns.max(orthogonal.columns)];
    let Some((kernel, grid)) = choose(plan, FACTORING, room)? else { return Ok(false) };
    plan.launch(kernel, grid, move |at| on_chip::Arguments {
        a: at.batch(a),
        triangle: at.batch(triangle),
        orthogonal: at.batch(orthogonal),
        status: at.batch(status),
        explicit,
        positive,
    });
    Ok(true)
}

/// Plans [`Operation::Lstsq`](crate::Operation::Lstsq).
pub fn lstsq<T: Real>(
    plan: &mut Builder,
    [a, b, x, residuals]: [Operand<T>; 4],
    rcond: f64,
    status: Operand<i32>,
) -> Result<bool> {
    let wide = a.rows < a.columns;
    let a = if wide { a.transposed() } else { a };
    let chosen = choose(plan, FITTING, a.shape())?.filter(|_| b.columns <= MOST_SIDES.max(a.batch));
    let Some((kernel, grid)) = chosen else { return Ok(false) };
    plan.launch(kernel, grid, move |at| least_squares::Arguments {
        a: at.batch(a),
        b: at.batch(b),
        x: at.batch(x),
        residuals: at.batch(residuals),
        status: at.batch(status),
        rcond: T::from_f64(rcond),
        wide,
    });
    Ok(true)
}

/// The first kernel of `sizes` that has room for the matrices, takes the arguments `A` and fits the device.
fn choose<A: 'static>(
    plan: &Builder,
    sizes: &[Size],
    [batch, rows, columns]: [usize; 3],
) -> Result<Option<(&'static Kernel<A>, Grid)>> {
    if plan.tuning.get::<String>("qr.method")?.is_some_and(|method| method != "chip") {
        return Ok(None);
    }
    let name: String = plan.tuning.get("chip.size")?.unwrap_or_default();
    Ok(sizes.iter().filter(|size| rows <= size.rows && columns <= size.columns).find_map(|size| {
        let kernel: &Kernel<A> = size.kernels.iter().find_map(|&kernel| (kernel as &dyn Any).downcast_ref())?;
        let grid = Grid::blocks(batch.div_ceil(size.matrices_per_block));
        (plan.supports(kernel) && kernel.info.name.contains(&name)).then_some((kernel, grid))
    }))
}
