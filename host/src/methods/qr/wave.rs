//! Plans the QR that is one launch, as a wave of column strips (`kernels_gpu::qr::wave`).

use super::SHORT;
use crate::Element;
use crate::plan::{Builder, MatrixCopy, Operand, Part};
use kernels_gpu::entry::{Accuracy, Grid, Kernel};
use kernels_gpu::qr::wave::{Arguments, BLOCK_ROWS, Formula, Guards, MOST_PEELED, SplitTile, WIDTH, instances};
use kernels_gpu::qr::wave::{tiles_before, words_per_matrix};

/// A panel with fewer columns is done sooner without its Gram matrix.
const LEAST_GRAM_COLUMNS: usize = 24;

/// The guards of a precision, and the fewest rows with which a Gaussian panel passes them. A shorter one does not try.
/// docs/methods/wave-qr.md derives the numbers.
const FULL: (Guards, usize) = (Guards { most_growth: 6.5, squarings: 3, least_size: 0.25, checks_all_weights: 0 }, 256);
const FEWER_BITS: (Guards, usize) =
    (Guards { most_growth: 200.0, squarings: 0, least_size: 0.0, checks_all_weights: 0 }, 160);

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
        /// Whether to refuse every update that one weight dominates. A solution feels that long before the factors do.
        is_careful: bool,
    },
    /// The first columns of Q.
    Q(Operand<T>),
}

/// Whether the device has a kernel that holds a strip of `a`.
pub fn holds<T: Element>(plan: &Builder, a: Operand<T>) -> bool {
    kernel::<T>(plan, Accuracy::Full, a.rows).is_some()
}

/// Plans the factoring of a matrix that the wave [`holds`].
///
/// It sets the status, but leaves the results of a failed matrix for the caller to poison.
pub fn factor<T: Element>(plan: &mut Builder, [a, h, tau]: [Operand<T>; 3], extra: Extra<T>, status: Operand<i32>) {
    let none = a.block(0..0, 0..0); // Without columns too, since those count as strips.
    let (sides, product, formula) = match extra {
        Extra::Nothing => (none, none, Formula::Transformed),
        Extra::Transformed { sides, product, .. } => (sides, product, Formula::Transformed),
        Extra::Q(q) if q.columns == q.rows && has_room_beside(plan, a, q) => {
            (none, q.transposed(), Formula::QTransposed)
        }
        Extra::Q(q) => (none, q, Formula::Q),
    };
    // fp16 halves stand in for bf16 in a short matrix, and in an explicit Q, which would lose orthogonality.
    let accuracy = accuracy(plan, a.rows > SHORT && formula == Formula::Transformed);
    let is_careful = matches!(extra, Extra::Transformed { is_careful: true, .. });
    let wave = Wave { a, h, tau, sides, product, status, formula, is_careful, peeled: h.block(0..0, 0..0) };
    let count = if matches!(extra, Extra::Nothing) { columns_to_peel(plan, a) } else { 0 };
    if count == 0 {
        return wave.plan(plan, accuracy);
    }
    plan.scoped(|plan| {
        // Every strip reads these reflectors, so their columns are contiguous.
        let peeled = plan.scratch([a.batch, count, a.rows]).transposed();
        let [a, h] = [a, h].map(|all| all.block(0..all.rows, 0..count));
        Wave { a, h: peeled, tau: tau.block(0..count, 0..1), ..wave }.plan(plan, accuracy);
        Wave { peeled, ..wave }.plan(plan, accuracy);
        MatrixCopy::new(Part::All, peeled, h).plan(plan);
    })
}

/// Whether all the strips of `a` and `q` run at once. Large clusters cannot use every multiprocessor.
fn has_room_beside<T>(plan: &Builder, a: Operand<T>, q: Operand<T>) -> bool {
    let strips = a.columns.div_ceil(WIDTH as usize) + q.columns.div_ceil(WIDTH as usize);
    let fits = 8 * a.batch * strips * cluster(plan, a.rows) <= 7 * plan.device.multiprocessors;
    plan.tuning.wave_beside.unwrap_or(fits)
}

/// The columns beyond the last whole strip, if an extra launch for them pays. In a small batch it only adds to the chain.
fn columns_to_peel<T>(plan: &Builder, a: Operand<T>) -> usize {
    let count = a.columns % WIDTH as usize;
    let is_possible = count <= MOST_PEELED && count < a.rows.min(a.columns) && cluster(plan, a.rows - count) == 1;
    let pays = plan.tuning.wave_peel.unwrap_or(a.batch >= plan.device.multiprocessors);
    if is_possible && pays { count } else { 0 }
}

/// One wave over a batch. The fields are those of [`Arguments`].
#[derive(Clone, Copy)]
struct Wave<T> {
    a: Operand<T>,
    h: Operand<T>,
    tau: Operand<T>,
    sides: Operand<T>,
    product: Operand<T>,
    status: Operand<i32>,
    formula: Formula,
    is_careful: bool,
    peeled: Operand<T>,
}

impl<T: Element> Wave<T> {
    fn plan(self, plan: &mut Builder, accuracy: Accuracy) {
        let Wave { a, h, tau, sides, product, status, formula, is_careful, peeled } = self;
        let (rows, columns) = (a.rows - peeled.columns, a.columns - peeled.columns);
        let (cluster, kernel) = (cluster(plan, rows), kernel(plan, accuracy, rows).expect("the wave holds the matrix"));
        let [chunks, own_strips, extra_strips] = [rows, columns, product.columns].map(|n| n.div_ceil(WIDTH as usize));
        let strips = own_strips + extra_strips;

        let (guards, least_rows) = if plan.accuracy == Accuracy::Full { FULL } else { FEWER_BITS };
        let most_growth = plan.tuning.wave_growth.map_or(guards.most_growth, |growth| growth as f32);
        let least_size = if plan.tuning.wave_unblocked.unwrap_or(true) { guards.least_size } else { 0.0 };
        let guards = Guards { most_growth, least_size, checks_all_weights: is_careful.into(), ..guards };
        let panels_with =
            |least: usize, length: usize| (length + WIDTH as usize).saturating_sub(least) / WIDTH as usize;
        let gram_panels = panels_with(least_rows, rows).min(panels_with(LEAST_GRAM_COLUMNS, columns)) as u32;
        let gram_panels = if plan.tuning.wave_gram.unwrap_or(true) { gram_panels } else { 0 };

        let words_per_matrix = words_per_matrix(chunks.min(own_strips) as u32);
        let tiles_per_matrix = tiles_before(chunks.min(own_strips).min(strips - 1) as u32, chunks as u32);
        let allowed_bytes = a.batch * a.rows * columns * size_of::<T>() + SPARE_BYTES;
        let matrix_bytes =
            tiles_per_matrix as usize * size_of::<SplitTile>() + words_per_matrix as usize * size_of::<u32>();
        let at_once = a.batch.div_ceil((a.batch * matrix_bytes).div_ceil(allowed_bytes));
        plan.scoped(|plan| {
            let tiles = plan.scratch::<SplitTile>([at_once, tiles_per_matrix as usize, 1]);
            let words = plan.scratch::<u32>([1, 1 + at_once * words_per_matrix as usize, 1]);
            for first in (0..a.batch).step_by(at_once) {
                let part = first..a.batch.min(first + at_once);
                let [a, h, tau, sides, product, peeled] =
                    [a, h, tau, sides, product, peeled].map(|all| all.matrices(part.clone()));
                let (status, grid) = (status.matrices(part), Grid::clusters(a.batch * strips, cluster));
                plan.zero(words);
                plan.launch(kernel, grid, move |at| Arguments {
                    a: at.batch(a),
                    h: at.batch(h),
                    tau: at.batch(tau),
                    status: at.batch(status),
                    sides: at.batch(sides),
                    product: at.batch(product),
                    formula,
                    gram_panels,
                    guards,
                    peeled: at.batch(peeled),
                    tiles: at.pointer(tiles),
                    tiles_per_matrix,
                    words: at.pointer(words),
                    words_per_matrix,
                });
            }
        });
    }
}

/// The plan's accuracy, but with fp16 halves in place of bf16 halves unless those are enough.
fn accuracy(plan: &Builder, bf16_is_enough: bool) -> Accuracy {
    let halves = if bf16_is_enough { Accuracy::SplitBf16 } else { Accuracy::Full };
    if plan.accuracy == Accuracy::SplitBf16 { plan.tuning.wave_split.unwrap_or(halves) } else { plan.accuracy }
}

/// The instance for strips of this many rows, if the device can run it.
fn kernel<T: Element>(plan: &Builder, accuracy: Accuracy, rows: usize) -> Option<&'static Kernel<Arguments<T>>> {
    let strip_rows = cluster(plan, rows) * BLOCK_ROWS as usize;
    plan.usable(instances::factor()).find(|kernel| kernel.accuracy == accuracy && kernel.room.rows == strip_rows)
}

/// The fewest blocks that hold a strip, since every column of a panel waits for an exchange among them.
fn cluster(plan: &Builder, rows: usize) -> usize {
    rows.div_ceil(BLOCK_ROWS as usize).next_power_of_two().max(plan.tuning.wave_cluster.unwrap_or(1))
}
