//! Plans the use of a block reflector I − V·T·Vᵀ: by one fused kernel if it is a single panel, and by general products
//! if it is wider.

use crate::Real;
use crate::methods::product::Multiply;
use crate::plan::{Builder, MatrixCopy, Operand, Part};
use kernels_gpu::entry::{Accuracy, Grid};
use kernels_gpu::qr::blocked::update::{self, Phase};
use kernels_gpu::qr::blocked::{instances, triangle};

/// The most columns of a panel.
pub const PANEL: usize = update::WIDTH as usize;

/// Up to this many rows, products have full accuracy whatever the precision, which costs no more. The bound on a
/// residual shrinks with the matrix, and the error of a split-bf16 product does not.
const SHORT: usize = 256;

#[derive(Clone, Copy)]
pub struct BlockReflector<T> {
    /// A panel as H holds it, or a wider V with its ones and zeros.
    v: Operand<T>,
    t: Operand<T>,
}

impl<T: Real> BlockReflector<T> {
    /// The reflector of the columns `h`, whose T is known. It may take workspace from the current scope.
    pub fn new(plan: &mut Builder, h: Operand<T>, t: Operand<T>) -> Self {
        BlockReflector { v: if h.columns > PANEL { unpack(plan, h) } else { h }, t }
    }

    /// Like [`new`](Self::new), but first fills `t` from `h` and `tau`.
    pub fn form(plan: &mut Builder, h: Operand<T>, tau: Operand<T>, t: Operand<T>) -> Self {
        let v = unpack(plan, h);
        plan.scoped(|plan| {
            let gram = plan.scratch(t.shape());
            let product = Multiply { lower: true, ..Multiply::assign(gram.transposed(), v.transposed(), v) };
            exactly(plan, true, |plan| product.plan(plan));
            let kernel = plan.instance(instances::triangle());
            plan.launch(kernel, Grid::blocks(t.batch * t.rows.div_ceil(triangle::ROWS)), move |at| {
                triangle::Arguments { gram: at.batch(gram), tau: at.batch(tau), t: at.batch(t) }
            });
            BlockReflector { v, t }
        })
    }

    /// `c ← Q·c`, or `Qᵀ·c`.
    pub fn apply(self, plan: &mut Builder, c: Operand<T>, transposed: bool) {
        let (v, t) = (self.v, if transposed { self.t.transposed() } else { self.t });
        if c.columns == 0 {
            return;
        }
        exactly(plan, c.rows <= SHORT, |plan| {
            plan.scoped(|plan| if v.columns <= PANEL { fused(plan, v, t, c) } else { by_products(plan, v, t, c) })
        })
    }
}

/// V with its ones and zeros.
fn unpack<T: Real>(plan: &mut Builder, h: Operand<T>) -> Operand<T> {
    let v = plan.aligned_scratch(h.shape());
    MatrixCopy::new(Part::UnitLower, h, v).plan(plan);
    v
}

/// Plans `part`, with full accuracy if `wanted`.
fn exactly<R>(plan: &mut Builder, wanted: bool, part: impl FnOnce(&mut Builder) -> R) -> R {
    let accuracy = plan.accuracy;
    if wanted {
        plan.accuracy = Accuracy::Full;
    }
    let result = part(plan);
    plan.accuracy = accuracy;
    result
}

fn by_products<T: Real>(plan: &mut Builder, v: Operand<T>, t: Operand<T>, c: Operand<T>) {
    // Both are stored transposed, so that the products that read them find their inner dimension contiguous.
    let [projections, weights] = [(); 2].map(|()| plan.scratch([c.batch, c.columns, v.columns]));
    Multiply::assign(projections, c.transposed(), v).plan(plan);
    exactly(plan, true, |plan| Multiply::assign(weights, projections, t.transposed()).plan(plan));
    Multiply::subtract(c, v, weights.transposed()).plan(plan)
}

fn fused<T: Real>(plan: &mut Builder, v: Operand<T>, t: Operand<T>, c: Operand<T>) {
    let kernel = plan.instance(instances::update());
    let slices = c.batch * c.columns.div_ceil(PANEL);
    let chunk_rows = plan.tuning.qr_chunk_rows.unwrap_or(chunk_rows(c.rows, slices, plan.device.multiprocessors));
    let chunk_rows = chunk_rows.next_multiple_of(update::TURN_ROWS as usize);
    let chunks = c.rows.div_ceil(chunk_rows);
    let phases = if chunks > 1 { &[Phase::Project, Phase::Subtract][..] } else { &[Phase::Whole] };
    let parts = plan.scratch([slices, if chunks > 1 { chunks } else { 0 }, PANEL * PANEL]);
    for &phase in phases {
        plan.launch(kernel, Grid::blocks(slices * chunks), move |at| update::Arguments {
            v: at.batch(v),
            t: at.batch(t),
            c: at.batch(c),
            parts: at.batch(parts),
            chunks: chunks as u32,
            chunk_rows: chunk_rows as u32,
            phase,
        });
    }
}

/// The rows that one block takes, so that the blocks fill the GPU. Each block adds up the part of W = Vᵀ·C that every
/// chunk of its columns has made, so the chunks are at most about √(rows / 8).
fn chunk_rows(rows: usize, slices: usize, multiprocessors: usize) -> usize {
    let chunks = (2 * multiprocessors / slices).min((rows / 8).isqrt());
    if rows <= SHORT || chunks < 2 { rows } else { rows.div_ceil(chunks) }
}
