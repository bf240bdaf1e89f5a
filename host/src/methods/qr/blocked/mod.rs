//! The blocked Householder QR, for any shape and type on any GPU.
//!
//! Columns are taken in blocks, and a block in panels. A panel's reflectors update the rest of their block, and the
//! block's together update the rest of the matrix. With look-ahead, the next block is updated first, and is factored
//! beside the update of the others.

pub mod panel;
mod reflector;

use super::gram;
use super::strips::{self, Strips};
use super::wave::{self, Extra};
use crate::Element;
use crate::element::Tag;
use crate::plan::{Builder, MatrixCopy, Measure, Operand, Part, Rescale, Shifts, copy};
use kernels_gpu::scaling::Window;
use panel::Mailboxes;
use reflector::{BlockReflector, apply_panel};
use std::ops::Range;

/// Workspace that wide blocks may take even where the input is smaller.
const SPARE_BYTES: usize = 32 << 20;

/// The most reflectors of a usual block. An update by so many no longer waits for memory.
const WIDEST: usize = 256;

/// A factored matrix, whose Q can be applied or formed.
#[derive(Clone, Copy)]
pub struct Factored<T> {
    pub h: Operand<T>,
    pub tau: Operand<T>,
}

/// Factors `a` and sets `status`, but leaves the results of a failed matrix for the caller to poison.
pub fn factor<T: Element>(plan: &mut Builder, [a, h, tau]: [Operand<T>; 3], status: Operand<i32>) {
    plan.scoped(|plan| {
        plan.zero(status);
        let shifts = Shifts::new(plan, a.shape(), Window::moderate::<T>());
        Measure { status, ..Measure::new(a, shifts) }.plan_into(plan, h);
        factor_in_place(plan, h, tau);
        Rescale { upper: true, status, ..Rescale::new(h, shifts.undone()) }.plan(plan);
    })
}

/// Replaces as many columns of `h` as `tau` counts by their factors, and multiplies the rest by Qᴴ. The columns lie in
/// the moderate [`Window`].
pub fn factor_in_place<T: Element>(plan: &mut Builder, h: Operand<T>, tau: Operand<T>) {
    let (count, width) = (tau.rows, factoring_width(plan, h, tau.rows));
    // One launch takes over once what is left is short enough for it.
    let suits_launch = |start: &usize| {
        let (rest, has_wave) = (h.from(*start, *start), wave::holds(plan, h.block(0..1, 0..1)));
        let is_short = match plan.tuning.qr_wave_rows {
            Some(most) => rest.rows <= most,
            None => plan.tuning.qr_method.is_none() && count - start > if has_wave { WIDEST / 2 } else { WIDEST / 8 },
        };
        *start > 0 && is_short && if has_wave { wave::holds(plan, rest) } else { strips::suit(plan, rest, 0) }
    };
    let end = (0..count).step_by(width).find(suits_launch).unwrap_or(count);
    plan.scoped(|plan| factor_blocks(plan, h, tau.block(0..end, 0..1), width));
    if end == count {
        return;
    }
    // Columns in the window cannot overflow, and those that are not finite have been reported.
    let (rest, sides, tau) = (h.block(end..h.rows, end..count), h.from(end, count), tau.from(end, 0));
    if wave::holds(plan, rest) {
        let extra = if sides.columns > 0 {
            Extra::Transformed { sides, product: sides, is_careful: true }
        } else {
            Extra::Nothing
        };
        let unused = plan.scratch([h.batch, 1, 1]);
        wave::factor(plan, [rest, rest, tau], extra, unused);
    } else {
        let both = [rest, sides];
        Strips { inputs: both, results: both, tau, ..Strips::factoring(rest, rest, Operand::absent()) }.plan(plan);
    }
}

fn factor_blocks<T: Element>(plan: &mut Builder, h: Operand<T>, tau: Operand<T>, width: usize) {
    let mailboxes = panel::mailboxes(plan, h);
    if width <= panel::widest::<T>(plan) {
        return factor_panels(plan, h, tau, mailboxes);
    }
    let own = |block: Range<usize>| (h.block(block.start..h.rows, block.clone()), tau.block(block, 0..1));
    let factor = |plan: &mut Builder, block| {
        let (columns, tau) = own(block);
        factor_panels(plan, columns, tau, mailboxes)
    };
    factor(plan, 0..width.min(tau.rows));
    for block in blocks(tau.rows, width).filter(|block| block.end < h.columns) {
        let (next, rest) = (block.end..tau.rows.min(block.end + width), h.from(block.start, block.end));
        // A large batch fills the GPU with its panels, so there is no waiting to hide.
        let pays = 16 * h.batch <= plan.device.multiprocessors && rest.columns >= 2 * width;
        let ahead = if plan.tuning.qr_ahead.unwrap_or(pays) && !next.is_empty() { next.len() } else { rest.columns };
        let (first, others) = (rest.block(0..rest.rows, 0..ahead), rest.from(0, ahead));
        plan.scoped(|plan| {
            let (v, tau) = own(block);
            let reflector = BlockReflector::new(plan, v, tau);
            let prepared = plan.beside(|plan| reflector.prepare(plan));
            let apply = |plan: &mut Builder, c| reflector.apply(plan, &prepared, [c; 2], true);
            if others.columns > 0 {
                plan.in_background(|plan| apply(plan, others));
            }
            apply(plan, first);
            factor(plan, next);
        });
    }
}

/// [`factor_in_place`], a panel at a time.
fn factor_panels<T: Element>(plan: &mut Builder, mut h: Operand<T>, mut tau: Operand<T>, mailboxes: Mailboxes<T>) {
    while tau.rows > 0 {
        let by_gram = gram_width(plan, h, tau.rows);
        let width = by_gram.unwrap_or(plain_width(plan, h).min(tau.rows));
        let (v, own, rest) = (h.block(0..h.rows, 0..width), tau.block(0..width, 0..1), h.from(0, width));
        plan.scoped(|plan| {
            if by_gram.is_none() {
                let t = plan.scratch([h.batch, if rest.columns > 0 { width } else { 0 }, width]);
                panel::factor(plan, v, own, t, mailboxes);
                return apply_panel(plan, v, t, rest);
            }
            // The last panel takes a few right-hand sides along.
            let taken = if width == tau.rows && h.columns <= gram::WIDEST { h } else { v };
            gram::factor(plan, [taken, taken, own], Operand::absent(), |plan, [columns, tau]| {
                copy(plan, taken, columns);
                factor_panels(plan, columns, tau, mailboxes)
            });
            if taken.columns < h.columns {
                let reflector = BlockReflector::new(plan, v, own);
                let prepared = plan.beside(|plan| reflector.prepare(plan));
                reflector.apply(plan, &prepared, [rest; 2], true)
            }
        });
        (h, tau) = (h.from(width, width), tau.from(width, 0));
    }
}

/// The most columns of the first panel of `h`, by Householder's steps. The reflectors of a squat panel are far from
/// orthogonal, and what then cancels in their block's update would cost a later column several ε.
fn plain_width<T: Element>(plan: &Builder, h: Operand<T>) -> usize {
    let widest = panel::widest::<T>(plan);
    if h.columns <= widest { widest } else { widest.min((h.rows / 4).next_multiple_of(8)).max(8) }
}

/// The width of the first panel of `h`, of whose columns `count` are to be factored, if it should try its Gram matrix.
fn gram_width<T: Element>(plan: &Builder, h: Operand<T>, count: usize) -> Option<usize> {
    // What one block holds is sooner done by Householder's steps, unless the updates between them are general products.
    let is_quick = |width: usize| {
        let first = h.block(0..h.rows, 0..width.min(panel::widest::<T>(plan)));
        panel::is_one_piece(plan, first) && (first.columns == width || !T::IS_COMPLEX)
    };
    let mut widths = [gram::WIDEST, gram::WIDEST / 2].map(|width| width.min(count)).into_iter();
    widths.find(|&width| gram::suits::<T>(plan, h.rows, [width; 2], is_quick(width)))
}

impl<T: Element> Factored<T> {
    /// `c ← Q·c`, or `Qᴴ·c`.
    #[doc(alias = "ormqr")]
    pub fn apply(self, plan: &mut Builder, c: Operand<T>, transposed: bool) {
        self.apply_blocks(plan, c, transposed, |block| [c.from(block.start, 0); 2])
    }

    /// Fills `q` with the first columns of Q. If `positive`, each has the sign that makes R's diagonal positive.
    #[doc(alias = "orgqr")]
    pub fn form_q(self, plan: &mut Builder, q: Operand<T>, positive: bool) {
        MatrixCopy { signs: positive.then_some(self.h), ..MatrixCopy::new(Part::Identity, self.h, q) }.plan(plan);
        // Going backwards, the columns left of a block are still zero in its rows. The first block meets the identity.
        self.apply_blocks(plan, q, false, |block| {
            let part = q.from(block.start, block.start);
            let rows = if block.end == self.tau.rows { part.rows.min(part.columns) } else { part.rows };
            [part, part.block(0..rows, 0..part.columns)]
        })
    }

    /// Applies each block to `parts`, which are what it changes of `c`, and the rows of that which are not zero.
    fn apply_blocks(
        self,
        plan: &mut Builder,
        c: Operand<T>,
        transposed: bool,
        parts: impl Fn(Range<usize>) -> [Operand<T>; 2],
    ) {
        /// The blocks that are prepared side by side.
        const TOGETHER: usize = 8;
        let Factored { h, tau } = self;
        // VᴴV costs as much as so many more columns of C, unless the GPU has nothing else to do.
        let is_busy = 4 * h.batch > plan.device.multiprocessors;
        let width = if is_busy {
            c.columns.next_power_of_two().clamp(64, WIDEST / 2)
        } else {
            widest::<T>(plan, c.columns.min(tau.rows))
        };
        let width = width.min(balanced_width(c));
        let mut order: Vec<_> = blocks(tau.rows, plan.tuning.qr_block_columns.unwrap_or(width)).collect();
        if !transposed {
            order.reverse();
        }
        // The later blocks' T is hidden behind the first's. In single precision the product with it would be less accurate.
        let forms_t = T::TAG.is_double() && !is_busy && order.len() > 2 && c.columns > 4;
        for group in order.chunks(if is_busy { 1 } else { TOGETHER }) {
            plan.scoped(|plan| {
                let prepare = |block: &Range<usize>| {
                    let (v, tau) = (h.block(block.start..h.rows, block.clone()), tau.block(block.clone(), 0..1));
                    let reflector = BlockReflector::new(plan, v, tau);
                    let reflector = if forms_t { reflector.with_t(plan) } else { reflector };
                    (parts(block.clone()), reflector, plan.beside(|plan| reflector.prepare(plan)))
                };
                for (parts, reflector, prepared) in Vec::from_iter(group.iter().map(prepare)) {
                    reflector.apply(plan, &prepared, parts, transposed)
                }
            })
        }
    }
}

fn blocks(count: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(width).map(move |start| start..count.min(start + width))
}

/// The most reflectors of a block, in a matrix of this order. A large one has the work to hide a longer chain of panels.
fn widest<T: Element>(plan: &Builder, order: usize) -> usize {
    let large = if T::TAG == Tag::F32 && plan.device.wgmma { 4096 } else { 7168 };
    if order > large { 2 * WIDEST } else { WIDEST }
}

/// The width of block at which VᴴV, which grows with it, costs as much as each block's launches and passes over `c`.
fn balanced_width<T: Element>(c: Operand<T>) -> usize {
    // In microseconds, on an H100.
    let rows = (c.batch * c.rows) as f64;
    let of_block = 20.0 + 3.0 * rows * (c.columns * size_of::<T>()) as f64 / 2.5e6;
    let of_entry = rows * if T::IS_COMPLEX { 4.0 } else { 1.0 } / 35e6;
    ((of_block / of_entry / 2.0).sqrt() as usize).next_power_of_two().max(32)
}

/// How many of `count` columns of `h` are factored before the rest is updated.
fn factoring_width<T: Element>(plan: &Builder, h: Operand<T>, count: usize) -> usize {
    // An update by 128 reflectors in f64 still waits for memory, but each wider block lengthens the panels' updates.
    // That costs little while a small batch leaves the GPU idle.
    let panel = panel::widest::<T>(plan);
    let mut width = match count {
        ..=256 => panel,
        257..=2048 => 128,
        _ => widest::<T>(plan, count),
    };
    // W and VᴴV must take no more room than the matrix itself.
    let room = (h.rows * h.columns).max(SPARE_BYTES / size_of::<T>() / h.batch);
    while width > panel && width * (h.columns + width) > room {
        width /= 2;
    }
    plan.tuning.qr_block_columns.unwrap_or(width).min(count)
}
