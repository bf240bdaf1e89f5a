//! Plans one panel of up to 32 columns, as a tree of pieces if it is too tall for one block.
//!
//! Tuning key: `qr.piece` caps the rows of a piece.

use crate::plan::{Builder, Operand, Part, Transfer};
use crate::{Real, Result};
use kernels_gpu::entry::{self, Grid, Kernel};
use kernels_gpu::qr::blocked::panel::Arguments;
use kernels_gpu::qr::blocked::update::{ExpandArguments, THREADS};
use std::any::Any;

/// The panel kernels with the rows and columns that each holds, narrowest first and then shortest. The largest of a
/// width keeps 128 to 144 registers of the piece in each thread.
const INSTANCES: [(&dyn Any, usize, usize); 9] = [
    (&entry::qr_panel_1024x8_f32, 1024, 8),
    (&entry::qr_panel_1024x16_f32, 1024, 16),
    (&entry::qr_panel_768x24_f32, 768, 24),
    (&entry::qr_panel_256x32_f32, 256, 32),
    (&entry::qr_panel_1024x32_f32, 1024, 32),
    (&entry::qr_panel_1024x8_f64, 1024, 8),
    (&entry::qr_panel_512x16_f64, 512, 16),
    (&entry::qr_panel_256x32_f64, 256, 32),
    (&entry::qr_panel_512x32_f64, 512, 32),
];

/// A panel kernel, and the most rows that it is given.
#[derive(Clone, Copy)]
struct Holder<T: 'static> {
    kernel: &'static Kernel<Arguments<T>>,
    rows: usize,
    /// The most rows of a root's head, which has half a warp to itself, and of its body.
    head_rows: usize,
    body_rows: usize,
}

impl<T: Real> Holder<T> {
    /// The kernels for this many columns, shortest first.
    fn all(plan: &Builder, columns: usize) -> Result<Vec<Self>> {
        let cap = plan.tuning.get("qr.piece")?.unwrap_or(usize::MAX).max(3 * columns);
        let fitting =
            INSTANCES.iter().filter(|(kernel, _, width)| kernel.is::<Kernel<Arguments<T>>>() && *width >= columns);
        let narrowest = fitting.clone().map(|instance| instance.2).min();
        let holder = |&(kernel, rows, _): &(&'static dyn Any, usize, usize)| {
            let kernel = plan.instance(&[kernel]);
            let head_rows = rows / (kernel.info.threads as usize / 16);
            Holder { kernel, rows: rows.min(cap), head_rows, body_rows: (rows - head_rows).min(cap - columns) }
        };
        Ok(fitting.filter(|instance| Some(instance.2) == narrowest).map(holder).collect())
    }
}

/// One level of a tree, after its leaves have been factored.
struct Level<T> {
    v: Operand<T>,
    /// The leaves' R. By the time that the level is expanded, it holds their X.
    stack: Operand<T>,
    triangles: Operand<T>,
    piece_rows: usize,
}

impl<T: Real> Level<T> {
    /// Factors `body` in pieces, which are as short as they can be if `goal` rows of their stack are to suffice.
    fn factor(plan: &mut Builder, body: Operand<T>, v: Operand<T>, goal: usize) -> Result<Self> {
        let holders = Holder::all(plan, body.columns)?;
        let suffices = |holder: &&Holder<T>| body.rows.div_ceil(holder.rows) * body.columns <= goal;
        let holder = holders.iter().find(suffices).unwrap_or(&holders[holders.len() - 1]);
        let (pieces, piece_rows) = (body.rows.div_ceil(holder.rows), holder.rows);
        // The R of a piece that is wide has only that piece's rows. A row of zeros could become a pivot further up.
        let stack_rows = (pieces - 1) * body.columns + body.columns.min(body.rows - (pieces - 1) * piece_rows);
        let stack = plan.scratch([body.batch, stack_rows, body.columns]);
        let triangles = if v.rows > 0 { plan.scratch([body.batch, pieces * body.columns, body.columns]) } else { v };
        plan.launch(holder.kernel, Grid::blocks(body.batch * pieces), move |at| Arguments {
            head: at.batch(body.nothing()),
            body: at.batch(body),
            v: at.batch(v),
            result: at.batch(stack),
            triangles: at.batch(triangles),
            pieces: pieces as u32,
            piece_rows: piece_rows as u32,
        });
        Ok(Level { v, stack, triangles, piece_rows })
    }

    fn expand(&self, plan: &mut Builder, x: Operand<T>) {
        let Level { v, triangles, piece_rows, .. } = *self;
        let (pieces, rows) = (v.rows.div_ceil(piece_rows), piece_rows.min(v.rows));
        // Each block of a piece repeats its T·Vᵀ·X, which is worth it only to fill the GPU.
        let chunks = (4 * plan.limits.multiprocessors).div_ceil(v.batch * pieces);
        let chunk_rows = rows.div_ceil(chunks).next_multiple_of(THREADS as usize);
        let chunks = rows.div_ceil(chunk_rows);
        let kernel = plan.instance(&[&entry::qr_expand_f32, &entry::qr_expand_f64]);
        plan.launch(kernel, Grid::blocks(v.batch * pieces * chunks), move |at| ExpandArguments {
            v: at.batch(v),
            triangles: at.batch(triangles),
            x: at.batch(x),
            pieces: pieces as u32,
            piece_rows: piece_rows as u32,
            chunks: chunks as u32,
            chunk_rows: chunk_rows as u32,
        });
    }
}

/// Replaces `panel`, which is not wide, by its H. `t` receives T, unless it has no rows.
pub fn factor<T: Real>(plan: &mut Builder, panel: Operand<T>, tau: Operand<T>, t: Operand<T>) -> Result<()> {
    let width = panel.columns;
    let holders = Holder::<T>::all(plan, width)?;
    let most = holders[holders.len() - 1];
    let head_rows = holders.iter().find(|holder| panel.rows <= holder.rows).map_or(width, |holder| holder.head_rows);
    let head = panel.block(0..head_rows.min(panel.rows), 0..width);
    plan.scoped(|plan| {
        let (mut body, mut levels) = (panel.from(head.rows, 0), Vec::new());
        while body.rows > most.body_rows {
            levels.push(Level::factor(plan, body, body, most.body_rows)?);
            body = levels[levels.len() - 1].stack;
        }
        let root =
            holders.iter().find(|root| head.rows <= root.head_rows && body.rows <= root.body_rows).unwrap_or(&most);
        plan.launch(root.kernel, Grid::blocks(panel.batch), move |at| Arguments {
            head: at.batch(head),
            body: at.batch(body),
            v: at.batch(body),
            result: at.batch(tau),
            triangles: at.batch(t),
            pieces: 1,
            piece_rows: body.rows as u32,
        });
        levels.iter().rev().for_each(|level| level.expand(plan, level.stack));
        Ok(())
    })
}

/// The R of `a`, which is not wide, and its reduced Q unless `q` has no rows. R's signs are the tree's, not LAPACK's.
/// Whatever in `a` is not finite reaches R, and so `status`, which starts as zero.
pub fn explicit<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    q: Operand<T>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
) -> Result<()> {
    plan.scoped(|plan| {
        let mut levels = vec![Level::factor(plan, a, q, a.columns)?];
        let mut stack = levels[0].stack;
        while stack.rows > a.columns {
            levels.push(Level::factor(plan, stack, if q.rows > 0 { stack } else { q }, a.columns)?);
            stack = levels[levels.len() - 1].stack;
        }
        let signs = positive.then_some(stack);
        Transfer { signs, status: Some(status), ..Transfer::new(Part::Upper, stack, r) }.plan(plan);
        if q.rows > 0 {
            let first = plan.scratch(stack.shape());
            Transfer { signs, ..Transfer::new(Part::Identity, stack, first) }.plan(plan);
            levels.iter().rev().fold(first, |x, level| {
                level.expand(plan, x);
                level.v
            });
        }
        Ok(())
    })
}
