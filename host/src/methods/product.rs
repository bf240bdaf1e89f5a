//! Plans the general matrix product.
//!
//! A block computes one tile of C, and walks the inner dimension a line of 128 bytes at a time. Where the tiles are too
//! few to fill the GPU, the inner dimension is cut into parts (split-K), and a second launch adds their products.

use crate::Real;
use crate::plan::{Builder, Operand};
use kernels_gpu::entry::Grid;
use kernels_gpu::multiply::{Arguments, LINE_BYTES, PartArguments, THREADS, TILE_COLUMNS, instances, part_instances};

/// `c ← beta·c + sign·a·b`, in the plan's precision, over the whole range of the type. `c` overlaps neither factor.
#[derive(Clone, Copy)]
#[doc(alias = "gemm")]
pub struct Multiply<T> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub c: Operand<T>,
    /// If it is zero, `c` is not read.
    pub beta: f64,
    /// 1 or −1.
    pub sign: f64,
    /// Whether only the lower triangle of `c` is written.
    pub lower: bool,
}

/// A part shorter than this many lines spends more time filling its pipeline than multiplying.
const FEWEST_LINES: usize = 4;

impl<T: Real> Multiply<T> {
    /// `c ← a·b`.
    pub fn assign(c: Operand<T>, a: Operand<T>, b: Operand<T>) -> Self {
        Multiply { a, b, c, beta: 0.0, sign: 1.0, lower: false }
    }

    /// `c ← c − a·b`.
    pub fn subtract(c: Operand<T>, a: Operand<T>, b: Operand<T>) -> Self {
        Multiply { a, b, c, beta: 1.0, sign: -1.0, lower: false }
    }

    /// Adds the product's launches to `plan`. Their workspace is at most 20 MiB on 132 multiprocessors.
    pub fn plan(self, plan: &mut Builder) {
        let Multiply { a, b, c, beta, lower, .. } = self;
        assert!(a.rows == c.rows && b.columns == c.columns && a.columns == b.rows, "the shapes do not make a product");
        if c.shape().contains(&0) {
            return;
        }
        let (tile_rows, parts) = self.tiling(plan.device.multiprocessors);
        let tile_rows = plan.tuning.multiply_rows.unwrap_or(tile_rows);
        let parts = plan.tuning.multiply_parts.unwrap_or(parts);
        let part_length = a.columns.max(1).div_ceil(parts).next_multiple_of(Self::LINE);
        let parts = a.columns.div_ceil(part_length);
        if parts <= 1 {
            self.launch(plan, tile_rows, 1, part_length);
            return;
        }
        plan.scoped(|plan| {
            let products = plan.scratch([c.batch * parts, c.rows, c.columns]);
            Multiply { c: products, beta: 0.0, ..self }.launch(plan, tile_rows, parts, part_length);
            let kernel = plan.instance(part_instances());
            let grid = Grid::blocks((c.batch * c.rows * c.columns).div_ceil(THREADS as usize));
            plan.launch(kernel, grid, move |at| PartArguments {
                products: at.batch(products),
                c: at.batch(c),
                beta: T::from_f64(beta),
                parts: parts as u32,
                lower: lower.into(),
            });
        });
    }

    /// The elements of the inner dimension that a block takes at a time.
    const LINE: usize = LINE_BYTES as usize / size_of::<T>();

    fn tiles(&self, tile_rows: usize) -> usize {
        self.c.batch * self.c.rows.div_ceil(tile_rows) * self.c.columns.div_ceil(TILE_COLUMNS as usize)
    }

    /// The tile's rows and the number of parts that finish soonest, by a model of their cost. Its unit of time is
    /// about what one line of a 64 × 64 tile takes.
    fn tiling(&self, multiprocessors: usize) -> (usize, usize) {
        let lines = self.a.columns.div_ceil(Self::LINE);
        let choices = [128, 64].into_iter().flat_map(|rows| {
            let most = (4 * multiprocessors * 64 / rows / self.tiles(rows)).min(lines / FEWEST_LINES).max(1);
            (1..=most).map(move |parts| (rows, parts))
        });
        let time = |&(rows, parts): &(usize, usize)| {
            let blocks = (self.tiles(rows) * parts).div_ceil(if self.lower && self.c.rows > 256 { 2 } else { 1 });
            // A lone block leaves its multiprocessor idle at each barrier, and the small tile moves a third more data.
            let rounds = (blocks.div_ceil(multiprocessors) as f64).max(1.4);
            let line_time = if rows == 128 { 2.0 } else { 1.1 };
            let summing = if parts > 1 { 8.0 + parts as f64 / 8.0 } else { 0.0 };
            (rounds * line_time * (lines.div_ceil(parts) + 2) as f64 + summing) as u64
        };
        choices.min_by_key(time).expect("one part is always a choice")
    }

    fn launch(self, plan: &mut Builder, tile_rows: usize, parts: usize, part_length: usize) {
        let Multiply { a, b, c, beta, sign, lower } = self;
        let kernel = plan.usable(instances()).find(|kernel| kernel.room.rows == tile_rows);
        plan.launch(
            kernel.expect("both tiles have a portable instance"),
            Grid::blocks(self.tiles(tile_rows)),
            move |at| Arguments {
                a: at.batch(a),
                b: at.batch(b),
                c: at.batch(c),
                beta: T::from_f64(beta),
                sign: T::from_f64(sign),
                parts: parts as u32,
                part_length: part_length as u32,
                lower: lower.into(),
            },
        );
    }
}
