//! The blocked Householder QR, for any shape and type on any GPU.
//!
//! Columns are taken in blocks, and a block in panels. A panel's reflectors update the rest of their block; the block's
//! are then merged, and update the rest of the matrix.

pub mod panel;
mod reflector;

pub use reflector::PANEL;

use crate::Real;
use crate::plan::{Builder, MatrixCopy, Measure, Operand, Part, Rescale, Shifts};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::blocked::{instances, short};
use kernels_gpu::scaling::Window;
use panel::Mailboxes;
use reflector::BlockReflector;
use std::ops::Range;

/// Workspace that wide blocks may take even where the input is smaller.
const SPARE_BYTES: usize = 32 << 20;

/// A factored matrix, whose Q can be applied or formed.
#[derive(Clone, Copy)]
pub struct Factored<T> {
    pub h: Operand<T>,
    pub tau: Operand<T>,
    /// The T of each block, one below another, if they were kept.
    pub triangles: Option<Operand<T>>,
}

/// Factors `a` and sets `status`, but leaves the results of a failed matrix for the caller to poison.
pub fn factor<T: Real>(
    plan: &mut Builder,
    [a, h, tau]: [Operand<T>; 3],
    status: Operand<i32>,
    keep: bool,
) -> Factored<T> {
    plan.zero(status);
    let shifts = Shifts::new(plan, a.shape(), Window::moderate::<T>());
    Measure { status, ..Measure::new(a, shifts) }.plan_into(plan, h);
    let factored = factor_in_place(plan, h, tau, keep);
    Rescale { upper: true, status, ..Rescale::new(h, shifts.undone()) }.plan(plan);
    factored
}

/// Replaces as many columns of `h` as `tau` counts by their factors, and multiplies the rest by Qᵀ. If `keep`, the T
/// of every block stays in the workspace of the current scope. The columns lie in the moderate [`Window`].
pub fn factor_in_place<T: Real>(plan: &mut Builder, h: Operand<T>, tau: Operand<T>, keep: bool) -> Factored<T> {
    let width = block_width(plan, h, tau.rows);
    let triangles = keep.then(|| plan.scratch([h.batch, tau.rows, width]));
    let mailboxes = panel::mailboxes(plan, h);
    for block in blocks(tau.rows, width) {
        let (columns, tau) = (h.block(block.start..h.rows, block.clone()), tau.block(block.clone(), 0..1));
        let rest = h.from(block.start, block.end);
        plan.scoped(|plan| {
            let t = match triangles {
                Some(triangles) => triangles.block(block.clone(), 0..block.len()),
                None => plan.scratch([h.batch, if rest.columns > 0 { block.len() } else { 0 }, block.len()]),
            };
            if block.len() <= PANEL {
                panel::factor(plan, columns, tau, t, mailboxes);
                return BlockReflector::new(plan, columns, t).apply(plan, rest, true);
            }
            factor_block(plan, columns, tau, mailboxes);
            if t.rows > 0 {
                BlockReflector::form(plan, columns, tau, t).apply(plan, rest, true);
            }
        });
    }
    Factored { h, tau, triangles }
}

/// Replaces one block by its factors, a panel at a time.
fn factor_block<T: Real>(plan: &mut Builder, block: Operand<T>, tau: Operand<T>, mailboxes: Mailboxes<T>) {
    blocks(block.columns, PANEL).for_each(|range| {
        let (columns, rest) = (block.block(range.start..block.rows, range.clone()), block.from(range.start, range.end));
        plan.scoped(|plan| {
            let t = plan.scratch([block.batch, if rest.columns > 0 { range.len() } else { 0 }, range.len()]);
            panel::factor(plan, columns, tau.block(range, 0..1), t, mailboxes);
            BlockReflector::new(plan, columns, t).apply(plan, rest, true)
        })
    })
}

impl<T: Real> Factored<T> {
    /// `c ← Q·c`, or `Qᵀ·c`.
    #[doc(alias = "ormqr")]
    pub fn apply(self, plan: &mut Builder, c: Operand<T>, transposed: bool) {
        self.apply_blocks(plan, c, transposed, |start| c.from(start, 0))
    }

    /// Fills `q` with the first columns of Q. If `positive`, each has the sign that makes R's diagonal positive.
    #[doc(alias = "orgqr")]
    pub fn form_q(self, plan: &mut Builder, q: Operand<T>, positive: bool) {
        MatrixCopy { signs: positive.then_some(self.h), ..MatrixCopy::new(Part::Identity, self.h, q) }.plan(plan);
        // Going backwards, the columns left of a block are still zero in its rows.
        self.apply_blocks(plan, q, false, |start| q.from(start, start))
    }

    /// Applies each block to the `part` of `c` that it changes, given the block's first column.
    fn apply_blocks(self, plan: &mut Builder, c: Operand<T>, transposed: bool, part: impl Fn(usize) -> Operand<T>) {
        let Factored { h, tau, triangles } = self;
        let width = triangles.map_or(block_width(plan, c, tau.rows), |triangles| triangles.columns);
        let mut order: Vec<_> = blocks(tau.rows, width).collect();
        if !transposed {
            order.reverse();
        }
        order.into_iter().for_each(|block| {
            let (columns, size) = (h.block(block.start..h.rows, block.clone()), block.len());
            plan.scoped(|plan| {
                let reflector = match triangles {
                    Some(triangles) => BlockReflector::new(plan, columns, triangles.block(block.clone(), 0..size)),
                    None => {
                        let t = plan.scratch([h.batch, size, size]);
                        BlockReflector::form(plan, columns, tau.block(block.clone(), 0..1), t)
                    }
                };
                reflector.apply(plan, part(block.start), transposed)
            })
        })
    }
}

/// `out = Q·c` or `Qᵀ·c`, for a `c` of at most [`short::MOST_ROWS`] rows.
pub fn apply_short<T: Real>(
    plan: &mut Builder,
    [h, tau]: [Operand<T>; 2],
    c: Operand<T>,
    out: Operand<T>,
    transposed: bool,
) {
    let kernel = plan.instance(instances::apply_short());
    for part in blocks(c.batch, i32::MAX as usize / c.columns) {
        let [h, tau, c, out] = [h, tau, c, out].map(|all| all.matrices(part.clone()));
        plan.launch(kernel, Grid::blocks((c.batch * c.columns).div_ceil(short::THREADS as usize)), move |at| {
            let [h, tau, c, out] = [h, tau, c, out].map(|operand| at.batch(operand));
            short::Arguments { h, tau, c, out, transposed: transposed.into() }
        });
    }
}

fn blocks(count: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(width).map(move |start| start..count.min(start + width))
}

/// How many of `count` reflectors are applied to `c` at a time.
fn block_width<T: Real>(plan: &Builder, c: Operand<T>, count: usize) -> usize {
    // An update by 128 reflectors in f64 still waits for memory, but each wider block lengthens the panels' updates.
    // That costs little while a small batch leaves the GPU idle.
    let mut width = match count {
        ..=256 => PANEL,
        257..=768 => 128,
        769..=2048 if c.batch > 2 => 128,
        _ => 256,
    };
    // V, two copies of W, T and VᵀV must take no more room than the matrix itself.
    let room = (c.rows * c.columns).max(SPARE_BYTES / size_of::<T>() / c.batch);
    while width > PANEL && width * (c.rows + 2 * c.columns + 2 * width) > room {
        width /= 2;
    }
    plan.tuning.qr_block_columns.unwrap_or(width).min(count)
}
