//! Plans the one-launch Hopper QR for f32 (`kernels_gpu::qr::wave`).
//!
//! Tuning keys: `qr.method=wave` forces it, `wave.cluster` sets the blocks that share a strip,
//! `wave.split=bf16` keeps bf16 halves on short matrices, `wave.gram=false` factors every panel column by column, and
//! `wave.stagger` sets `STAGGER_NANOSECONDS`.

use crate::plan::{Builder, Operand};
use crate::{Error, Precision, Real, Result};
use kernels_gpu::entry::{self, Grid, Kernel};
use kernels_gpu::qr::wave::{Arguments, BLOCK_ROWS, LARGEST_CLUSTER, MOST_RIDERS, SplitTile, WIDTH, tiles_before};

/// The error of bf16 halves does not shrink with the matrix as the gates do, so up to here fp16 halves stand in.
/// They do for an explicit Q as well, which would lose orthogonality.
const SHORT_ROWS: usize = 256;

/// Clusters that start together stay in step: all load their strips at once, then all leave memory idle. Spreading
/// their starts over about one strip's time evens that out, and pays once each has several strips to do.
const STAGGER_NANOSECONDS: u32 = 70_000;
const STAGGERED_ROUNDS: usize = 8;

/// A panel with fewer rows is seldom conditioned well enough for the way through its Gram matrix, and one with fewer
/// columns is done sooner without.
const LEAST_GRAM_ROWS: usize = 160;
const LEAST_GRAM_COLUMNS: usize = 24;

/// What the workspace may take beyond the input's size.
const SPARE_BYTES: usize = 60 << 20;

/// What the launch computes besides H and τ.
#[derive(Clone, Copy)]
pub enum Extra<T> {
    Nothing,
    /// `product = Qᵀ·sides`. Sides that are not finite give status −1.
    Transformed {
        sides: Operand<T>,
        product: Operand<T>,
    },
    /// The first columns of Q.
    Q(Operand<T>),
}

/// Plans the factoring and returns true, or returns false if this method is not for the job.
///
/// It sets the status, but leaves the results of a failed matrix for the caller to poison.
pub fn factor<T: Real>(
    plan: &mut Builder,
    [a, h, tau]: [Operand<T>; 3],
    extra: Extra<T>,
    status: Operand<i32>,
) -> Result<bool> {
    let none = a.block(0..0, 0..0); // Without columns too, since those count as strips.
    let (sides, product, forms_q) = match extra {
        Extra::Nothing => (none, none, false),
        Extra::Transformed { sides, product } => (sides, product, false),
        Extra::Q(q) => (none, q, true),
    };
    let [Some(a), Some(h), Some(tau), Some(sides), Some(product)] =
        [a, h, tau, sides, product].map(Operand::of_type::<f32>)
    else {
        return Ok(false);
    };
    let chosen = plan.tuning.get::<String>("qr.method")?.map_or(a.rows > WIDTH as usize, |method| method == "wave");
    if !chosen || !plan.supports(&entry::qr_wave_f16_1) || a.rows > LARGEST_CLUSTER * BLOCK_ROWS as usize {
        return Ok(false);
    }
    let cluster = cluster(plan, a.rows)?;
    let kernel = kernel(plan, a.rows > SHORT_ROWS && !forms_q, cluster)?;

    let [chunks, own_strips, extra_strips] = [a.rows, a.columns, product.columns].map(|n| n.div_ceil(WIDTH as usize));
    let strips = own_strips + extra_strips;
    let tiles_per_matrix = tiles_before(chunks.min(own_strips).min(strips - 1) as u32, chunks as u32);
    let panels_with = |least: usize, length: usize| (length + WIDTH as usize).saturating_sub(least) / WIDTH as usize;
    let gram_panels = panels_with(LEAST_GRAM_ROWS, a.rows).min(panels_with(LEAST_GRAM_COLUMNS, a.columns)) as u32;
    let gram_panels = if plan.tuning.get("wave.gram")?.unwrap_or(true) { gram_panels } else { 0 };
    let lag = plan.tuning.get("wave.lag")?.unwrap_or(0);
    let hints: String = plan.tuning.get("wave.hints")?.unwrap_or("nnnn".into());
    let policies = std::array::from_fn(|i| match hints.as_bytes()[i] {
        b'f' => 0x12F0u64 << 48,
        b'l' => 0x14F0 << 48,
        _ => 0x1000 << 48,
    });
    let resident = plan.limits.multiprocessors / cluster;
    let last_width = (if extra_strips > 0 { product.columns } else { a.columns } - 1) % WIDTH as usize + 1;
    let may_ride = cluster == 1 && strips > 1 && !forms_q && last_width <= MOST_RIDERS;
    // Riders lengthen the chain of panels, which counts only while a small batch leaves the GPU idle.
    let has_riders = may_ride && plan.tuning.get("wave.riders")?.unwrap_or(a.batch >= resident);
    let staggered = if a.batch * strips >= STAGGERED_ROUNDS * resident { resident as u32 } else { 0 };
    let stagger_nanoseconds = plan.tuning.get("wave.stagger")?.unwrap_or(STAGGER_NANOSECONDS) / staggered.max(1);
    let allowed_bytes = a.batch * a.rows * a.columns * size_of::<f32>() + SPARE_BYTES;
    let matrix_bytes = tiles_per_matrix as usize * size_of::<SplitTile>() + size_of::<u32>();
    let at_once = a.batch.div_ceil((a.batch * matrix_bytes).div_ceil(allowed_bytes));
    plan.scoped(|plan| {
        let tiles = plan.scratch::<SplitTile>([at_once, tiles_per_matrix as usize, 1]);
        let counters = plan.scratch::<u32>([1, 1 + at_once, 1]);
        for first in (0..a.batch).step_by(at_once) {
            let part = first..a.batch.min(first + at_once);
            let [a, h, tau, sides, product] = [a, h, tau, sides, product].map(|all| all.matrices(part.clone()));
            let status = status.matrices(part);
            plan.zero(counters);
            plan.launch(kernel, Grid::clusters(a.batch * strips, cluster), move |at| Arguments {
                a: at.batch(a),
                h: at.batch(h),
                tau: at.batch(tau),
                status: at.batch(status),
                sides: at.batch(sides),
                product: at.batch(product),
                forms_q: forms_q.into(),
                gram_panels,
                has_riders: has_riders.into(),
                lag,
                policies,
                staggered,
                stagger_nanoseconds,
                tiles: at.pointer(tiles),
                tiles_per_matrix,
                counters: at.pointer(counters),
            });
        }
    });
    Ok(true)
}

fn kernel(plan: &Builder, bf16_is_enough: bool, cluster: usize) -> Result<&'static Kernel<Arguments>> {
    let bf16 = plan.tuning.get::<String>("wave.split")?.map_or(bf16_is_enough, |half| half == "bf16");
    let by_cluster = match plan.precision {
        Precision::SplitBf16 if bf16 => {
            [&entry::qr_wave_bf16_1, &entry::qr_wave_bf16_2, &entry::qr_wave_bf16_4, &entry::qr_wave_bf16_8]
        }
        Precision::SplitBf16 | Precision::Full => {
            [&entry::qr_wave_f16_1, &entry::qr_wave_f16_2, &entry::qr_wave_f16_4, &entry::qr_wave_f16_8]
        }
        // A scaled fp16 has the same 11 bits as TF32, and its product is twice as fast.
        Precision::Tf32 => {
            [&entry::qr_wave_unsplit_1, &entry::qr_wave_unsplit_2, &entry::qr_wave_unsplit_4, &entry::qr_wave_unsplit_8]
        }
    };
    Ok(by_cluster[cluster.ilog2() as usize])
}

/// The fewest blocks that hold a strip, since every column of a panel waits for an exchange among them.
fn cluster(plan: &Builder, rows: usize) -> Result<usize> {
    let least = rows.div_ceil(BLOCK_ROWS as usize).next_power_of_two();
    match plan.tuning.get::<usize>("wave.cluster")? {
        Some(size) if !size.is_power_of_two() || size > LARGEST_CLUSTER => {
            Err(Error::Invalid("wave.cluster must be 1, 2, 4 or 8".into()))
        }
        size => Ok(size.unwrap_or(1).max(least)),
    }
}
