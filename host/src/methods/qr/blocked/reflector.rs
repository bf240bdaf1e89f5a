//! Plans the use of a block reflector Q = I − V·T·Vᴴ, whose V is read where it lies in H.
//!
//! A panel comes with its T, and is applied by one fused kernel if its element has one. Any other block is applied by
//! general products. Its T⁻¹ is diag(1/τ) plus the strictly upper triangle of VᴴV, so a triangular solve takes the
//! place of T.

use crate::Element;
use crate::methods::product::{Multiply, Outline, Written};
use crate::methods::qr::{SHORT, with_accuracy_for};
use crate::methods::solve::{Sides, Substitution};
use crate::plan::{Branch, Builder, Operand};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::blocked::instances;
use kernels_gpu::qr::blocked::update::{self, Phase};

/// The most columns of a panel.
pub const PANEL: usize = update::WIDTH as usize;

/// The reflectors of some columns of H, from their first pivot down.
#[derive(Clone, Copy)]
pub struct BlockReflector<T> {
    v: Operand<T>,
    tau: Operand<T>,
    /// Its lower triangle is that of VᴴV.
    gram: Operand<T>,
    /// The lower triangle of Tᴴ, if it is [formed](Self::with_t).
    t: Option<Operand<T>>,
}

impl<T: Element> BlockReflector<T> {
    /// It takes workspace from the current scope, and must be [prepared](Self::prepare) before it is applied.
    pub fn new(plan: &mut Builder, v: Operand<T>, tau: Operand<T>) -> Self {
        BlockReflector { v, tau, gram: plan.aligned_scratch([v.batch, v.columns, v.columns]), t: None }
    }

    /// Forms T as it is prepared, so that applying it takes a product in place of the longer solve.
    pub fn with_t(self, plan: &mut Builder) -> Self {
        BlockReflector { t: Some(plan.aligned_scratch(self.gram.shape())), ..self }
    }

    pub fn prepare(self, plan: &mut Builder) {
        let product = self.suited(Multiply::assign(self.gram, self.v.adjoint(), self.v));
        let outlines = [Outline::UNIT_LOWER.transposed(), Outline::UNIT_LOWER];
        plan.exactly(|plan| Multiply { outlines, written: Written::Lower, ..product }.plan(plan));
        if let Some(t) = self.t {
            Substitution { sides: Sides::Identity, ..self.solve(t, true) }.plan(plan);
        }
    }

    /// The solve that multiplies `sides` by T, or by Tᴴ.
    fn solve(self, sides: Operand<T>, transposed: bool) -> Substitution<T> {
        let solve = match transposed {
            true => Substitution::lower(self.gram, sides, sides),
            false => Substitution::upper(self.gram.adjoint(), sides, sides),
        };
        Substitution { unit_diagonal: true, reciprocals: self.tau.conjugated_if(transposed), ..solve }
    }

    /// Multiplies `c` by Q, or by Qᴴ. Its rows below those of `nonzero` are zero.
    pub fn apply(self, plan: &mut Builder, prepared: &Branch, [c, nonzero]: [Operand<T>; 2], transposed: bool) {
        plan.scoped(|plan| {
            let projections = self.project(plan, nonzero);
            plan.wait_for(prepared);
            self.finish(plan, c, projections, transposed)
        })
    }

    /// Vᴴ·C, in workspace of the current scope. Rows that `c` lacks count as zeros.
    fn project(self, plan: &mut Builder, c: Operand<T>) -> Operand<T> {
        // The product that reads it finds its inner dimension contiguous.
        let projections = plan.joinable_scratch([c.batch, self.v.columns, c.columns]);
        let product = Multiply::assign(projections, self.v.block(0..c.rows, 0..self.v.columns).adjoint(), c);
        let outlines = [Outline::UNIT_LOWER.transposed(), Outline::FULL];
        with_accuracy_for(plan, c.rows, |plan| Multiply { outlines, ..self.suited(product) }.plan(plan));
        projections
    }

    /// `c ← Q·c`, or `Qᴴ·c`, given its `projections`.
    fn finish(self, plan: &mut Builder, c: Operand<T>, projections: Operand<T>, transposed: bool) {
        let weights = if self.t.is_some() { plan.joinable_scratch(projections.shape()) } else { projections };
        plan.exactly(|plan| match self.t {
            Some(t) => {
                let (t, outline) = if transposed { (t, Outline::LOWER) } else { (t.adjoint(), Outline::UPPER) };
                Multiply { outlines: [outline, Outline::FULL], ..Multiply::assign(weights, t, projections) }.plan(plan)
            }
            None => self.solve(projections, transposed).plan(plan),
        });
        let (update, outlines) = (Multiply::subtract(c, self.v, weights), [Outline::UNIT_LOWER, Outline::FULL]);
        with_accuracy_for(plan, c.rows, |plan| Multiply { outlines, ..self.suited(update) }.plan(plan))
    }

    fn suited(self, product: Multiply<T>) -> Multiply<T> {
        Multiply { may_pack: self.v.rows > SHORT, ..product }
    }
}

/// `c ← Qᴴ·c`, for the panel `v` and its `t`.
pub fn apply_panel<T: Element>(plan: &mut Builder, v: Operand<T>, t: Operand<T>, c: Operand<T>) {
    if c.columns > 0 {
        let method = if instances::update::<T>().is_empty() { by_products } else { fused };
        with_accuracy_for(plan, c.rows, |plan| plan.scoped(|plan| method(plan, v, t.adjoint(), c)))
    }
}

fn by_products<T: Element>(plan: &mut Builder, v: Operand<T>, t: Operand<T>, c: Operand<T>) {
    let [projections, weights] = [(); 2].map(|()| plan.joinable_scratch([c.batch, v.columns, c.columns]));
    let with = |outline, product| Multiply { outlines: [outline, Outline::FULL], ..product };
    with(Outline::UNIT_LOWER.transposed(), Multiply::assign(projections, v.adjoint(), c)).plan(plan);
    plan.exactly(|plan| Multiply::assign(weights, t, projections).plan(plan));
    with(Outline::UNIT_LOWER, Multiply::subtract(c, v, weights)).plan(plan);
}

fn fused<T: Element>(plan: &mut Builder, v: Operand<T>, t: Operand<T>, c: Operand<T>) {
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

/// The rows that one block takes, so that the blocks fill the GPU. Each block adds up the part of W = Vᴴ·C that every
/// chunk of its columns has made, so the chunks are at most about √(rows / 8).
fn chunk_rows(rows: usize, slices: usize, multiprocessors: usize) -> usize {
    let chunks = (2 * multiprocessors / slices).min((rows / 8).isqrt());
    if rows <= SHORT || chunks < 2 { rows } else { rows.div_ceil(chunks) }
}
