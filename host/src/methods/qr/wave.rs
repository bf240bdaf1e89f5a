//! Plans the one-launch Hopper QR for f32 (`kernels_gpu::qr::wave`).
//!
//! Tuning keys: `qr.method=wave` forces it, `wave.cluster` sets the blocks that share a strip, `wave.split=bf16` keeps
//! bf16 halves on short matrices, `wave.gram=false` factors every panel column by column, and `wave.peel` says whether to
//! peel columns where that is possible.

use crate::plan::{Builder, Operand, Part, Transfer};
use crate::{Error, Precision, Real, Result};
use kernels_gpu::entry::{self, Grid, Kernel};
use kernels_gpu::qr::wave::{Arguments, BLOCK_ROWS, LARGEST_CLUSTER, MOST_PEELED, SplitTile, WIDTH, tiles_before};

/// The error of bf16 halves does not shrink with the matrix as the gates do, so up to here fp16 halves stand in.
/// They do for an explicit Q as well, which would lose orthogonality.
const SHORT_ROWS: usize = 256;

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
    let kernels = kernels(plan, a.rows > SHORT_ROWS && !forms_q)?;
    let wave = Wave { a, h, tau, sides, product, status, forms_q, peeled: h.block(0..0, 0..0) };
    let count = if matches!(extra, Extra::Nothing) { columns_to_peel(plan, a)? } else { 0 };
    if count == 0 {
        return wave.plan(plan, kernels).map(|()| true);
    }
    plan.scoped(|plan| {
        // Every strip reads these reflectors, so their columns are contiguous.
        let peeled = plan.scratch([a.batch, count, a.rows]).transposed();
        let [a, h] = [a, h].map(|all| all.block(0..all.rows, 0..count));
        Wave { a, h: peeled, tau: tau.block(0..count, 0..1), ..wave }.plan(plan, kernels)?;
        Wave { peeled, ..wave }.plan(plan, kernels)?;
        Transfer::new(Part::All, peeled, h).plan(plan);
        Ok(true)
    })
}

/// The columns beyond the last whole strip, if an extra launch for them pays. In a small batch it only adds to the chain.
fn columns_to_peel(plan: &Builder, a: Operand<f32>) -> Result<usize> {
    let count = a.columns % WIDTH as usize;
    let is_possible = count <= MOST_PEELED && count < a.rows.min(a.columns) && cluster(plan, a.rows - count)? == 1;
    let pays = plan.tuning.get("wave.peel")?.unwrap_or(a.batch >= plan.limits.multiprocessors);
    Ok(if is_possible && pays { count } else { 0 })
}

/// One wave over a batch. The fields are those of [`Arguments`].
#[derive(Clone, Copy)]
struct Wave {
    a: Operand<f32>,
    h: Operand<f32>,
    tau: Operand<f32>,
    sides: Operand<f32>,
    product: Operand<f32>,
    status: Operand<i32>,
    forms_q: bool,
    peeled: Operand<f32>,
}

impl Wave {
    fn plan(self, plan: &mut Builder, kernels: Kernels) -> Result<()> {
        let Wave { a, h, tau, sides, product, status, forms_q, peeled } = self;
        let (rows, columns) = (a.rows - peeled.columns, a.columns - peeled.columns);
        let cluster = cluster(plan, rows)?;
        let [chunks, own_strips, extra_strips] = [rows, columns, product.columns].map(|n| n.div_ceil(WIDTH as usize));
        let strips = own_strips + extra_strips;

        let panels_with =
            |least: usize, length: usize| (length + WIDTH as usize).saturating_sub(least) / WIDTH as usize;
        let gram_panels = panels_with(LEAST_GRAM_ROWS, rows).min(panels_with(LEAST_GRAM_COLUMNS, columns)) as u32;
        let gram_panels = if plan.tuning.get("wave.gram")?.unwrap_or(true) { gram_panels } else { 0 };

        let tiles_per_matrix = tiles_before(chunks.min(own_strips).min(strips - 1) as u32, chunks as u32);
        let allowed_bytes = a.batch * a.rows * columns * size_of::<f32>() + SPARE_BYTES;
        let matrix_bytes = tiles_per_matrix as usize * size_of::<SplitTile>() + size_of::<u32>();
        let at_once = a.batch.div_ceil((a.batch * matrix_bytes).div_ceil(allowed_bytes));
        plan.scoped(|plan| {
            let tiles = plan.scratch::<SplitTile>([at_once, tiles_per_matrix as usize, 1]);
            let counters = plan.scratch::<u32>([1, 1 + at_once, 1]);
            for first in (0..a.batch).step_by(at_once) {
                let part = first..a.batch.min(first + at_once);
                let [a, h, tau, sides, product, peeled] =
                    [a, h, tau, sides, product, peeled].map(|all| all.matrices(part.clone()));
                let (status, grid) = (status.matrices(part), Grid::clusters(a.batch * strips, cluster));
                plan.zero(counters);
                plan.launch(kernels[cluster.ilog2() as usize], grid, move |at| Arguments {
                    a: at.batch(a),
                    h: at.batch(h),
                    tau: at.batch(tau),
                    status: at.batch(status),
                    sides: at.batch(sides),
                    product: at.batch(product),
                    forms_q: forms_q.into(),
                    gram_panels,
                    peeled: at.batch(peeled),
                    tiles: at.pointer(tiles),
                    tiles_per_matrix,
                    counters: at.pointer(counters),
                });
            }
        });
        Ok(())
    }
}

/// The instances for clusters of 1, 2, 4 and 8.
type Kernels = [&'static Kernel<Arguments>; 4];

fn kernels(plan: &Builder, bf16_is_enough: bool) -> Result<Kernels> {
    let bf16 = plan.tuning.get::<String>("wave.split")?.map_or(bf16_is_enough, |half| half == "bf16");
    Ok(match plan.precision {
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
    })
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
