//! Plans one panel of up to 32 columns, as a tree of pieces if it is too tall for one block.
//!
//! Each leaf factors a piece of the rows. Their R factors, one below another, are the stack, which the next level
//! factors in turn, until one block holds it: the root. Q is then carried back down, a level at a time. For LAPACK's
//! signs the root also takes the panel's top rows, its head, above the rest, its body. A linked launch runs the root
//! together with its leaves.

use super::reflector::PANEL;
use crate::Element;
use crate::plan::{Builder, Operand};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::qr::blocked::instances;
use kernels_gpu::qr::blocked::link::LeafMailboxes;
use kernels_gpu::qr::blocked::panel::{Arguments, Role};
use kernels_gpu::qr::blocked::update::{ExpandArguments, TURN_ROWS};

/// The most blocks of one matrix in a linked launch: the half-warps of the tallest kernel of full width.
const MOST_LINKED: usize = 16;

/// The most columns of a panel of `T`.
pub fn widest<T: Element>(plan: &Builder) -> usize {
    plan.usable(instances::panel::<T>()).map(|kernel| kernel.room.columns).fold(0, usize::max)
}

/// Whether one block holds `panel`, which has no more than the [`widest`] columns.
pub fn is_one_piece<T: Element>(plan: &Builder, panel: Operand<T>) -> bool {
    Holder::<T>::all(plan, panel.columns).iter().any(|holder| panel.rows <= holder.rows)
}

/// A panel kernel, and the most rows that it is given.
#[derive(Clone, Copy)]
struct Holder<T: 'static> {
    kernel: &'static Kernel<Arguments<T>>,
    rows: usize,
    /// The most rows of a root's head, which has half a warp to itself, and of its body.
    head_rows: usize,
    body_rows: usize,
    /// A linked root has half a warp for its head and for each leaf.
    half_warps: usize,
}

impl<T: Element> Holder<T> {
    /// The kernels for this many columns, shortest first.
    fn all(plan: &Builder, columns: usize) -> Vec<Self> {
        let cap = plan.tuning.qr_piece_rows.unwrap_or(usize::MAX).max(3 * columns);
        let fitting = plan.usable(instances::panel()).filter(|kernel| kernel.room.columns >= columns);
        let narrowest = fitting.clone().map(|kernel| kernel.room.columns).min();
        let holder = |kernel: &'static Kernel<Arguments<T>>| {
            let rows = kernel.room.rows;
            let half_warps = kernel.info.threads as usize / 16;
            let head_rows = rows / half_warps;
            Holder {
                kernel,
                rows: rows.min(cap),
                head_rows,
                body_rows: (rows - head_rows).min(cap - columns),
                half_warps,
            }
        };
        fitting.filter(|kernel| Some(kernel.room.columns) == narrowest).map(holder).collect()
    }

    /// The kernel for the leaves of a tree: the shortest that divides the rows by 16 or more, since small blocks hide
    /// each other's waits.
    fn leaf(holders: &[Self]) -> Self {
        *holders.iter().find(|holder| holder.rows >= 16 * PANEL).unwrap_or(&holders[holders.len() - 1])
    }
}

/// A launch of a panel kernel: its [`Arguments`], as operands.
#[derive(Clone, Copy)]
struct Pieces<T> {
    role: Role,
    blocks: usize,
    piece_rows: usize,
    head: Operand<T>,
    head_v: Operand<T>,
    body: Operand<T>,
    v: Operand<T>,
    stack: Operand<T>,
    triangles: Operand<T>,
    tau: Operand<T>,
    t: Operand<T>,
    status: Operand<i32>,
    input: Operand<T>,
    mailboxes: Mailboxes<T>,
}

/// Zeroed workspace through which the leaves of a linked launch send their R to its root, with a row for each block.
/// With no rows, no launch is linked.
pub type Mailboxes<T> = Operand<LeafMailboxes<T>>;

impl<T: Element> Pieces<T> {
    /// One block for each matrix, which writes only `v`.
    fn new(role: Role, body: Operand<T>, v: Operand<T>) -> Self {
        let [head, stack, triangles, tau, t, input] = [body.nothing(); 6];
        let (status, mailboxes) = (Operand::absent(), Operand::absent());
        Pieces {
            role,
            blocks: 1,
            piece_rows: body.rows,
            head,
            head_v: head,
            body,
            v,
            stack,
            triangles,
            tau,
            t,
            status,
            input,
            mailboxes,
        }
    }

    /// Leaves of `piece_rows`, with new workspace for their results.
    fn leaves(plan: &mut Builder, body: Operand<T>, v: Operand<T>, piece_rows: usize) -> Self {
        let (blocks, width) = (body.rows.div_ceil(piece_rows), body.columns);
        // The R of a piece that is wide has only that piece's rows. A row of zeros could become a pivot further up.
        let stack_rows = (blocks - 1) * width + width.min(body.rows - (blocks - 1) * piece_rows);
        let stack = plan.scratch([body.batch, stack_rows, width]);
        let triangles = if v.rows > 0 { plan.scratch([body.batch, blocks * width, width]) } else { v };
        Pieces { blocks, piece_rows, stack, triangles, ..Self::new(Role::Leaves, body, v) }
    }

    fn launch(self, plan: &mut Builder, holder: Holder<T>) -> Self {
        plan.launch(holder.kernel, Grid::blocks(self.body.batch * self.blocks), move |at| Arguments {
            role: self.role,
            blocks: self.blocks as u32,
            piece_rows: self.piece_rows as u32,
            head: at.batch(self.head),
            head_v: at.batch(self.head_v),
            body: at.batch(self.body),
            v: at.batch(self.v),
            stack: at.batch(self.stack),
            triangles: at.batch(self.triangles),
            tau: at.batch(self.tau),
            t: at.batch(self.t),
            status: at.batch(self.status),
            input: at.batch(self.input),
            mailboxes: at.pointer(self.mailboxes),
        });
        self
    }

    /// Multiplies each leaf's Q by its square of the stack, which the level above has replaced by then.
    fn expand(&self, plan: &mut Builder) {
        let Pieces { v, triangles, stack: x, piece_rows, .. } = *self;
        let (pieces, rows) = (v.rows.div_ceil(piece_rows), piece_rows.min(v.rows));
        // Each block of a piece repeats its T·Vᵀ·X, which is worth it only to fill the GPU.
        let chunks = (4 * plan.device.multiprocessors).div_ceil(v.batch * pieces);
        let chunk_rows = rows.div_ceil(chunks).next_multiple_of(2 * TURN_ROWS as usize);
        let chunks = rows.div_ceil(chunk_rows);
        let kernel = plan.instance(instances::expand());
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

/// Mailboxes for panels of `h`, if they may be tall enough to need a tree and the GPU can hold their roots at once.
///
/// A root that waits for its leaves holds a multiprocessor idle, which pays only while the GPU has some to spare.
pub fn mailboxes<T: Element>(plan: &mut Builder, h: Operand<T>) -> Mailboxes<T> {
    let holders = Holder::<T>::all(plan, h.columns.min(widest::<T>(plan)));
    let blocks = 1 + h.rows.div_ceil(holders[0].rows);
    if h.rows <= holders[holders.len() - 1].rows || 2 * h.batch > plan.device.multiprocessors {
        return Operand::absent();
    }
    let mailboxes = plan.scratch([1, h.batch * blocks.min(MOST_LINKED), 1]);
    plan.zero(mailboxes);
    mailboxes
}

/// Replaces `panel`, which is not wide, by its H. `t` receives T, unless it has no rows.
pub fn factor<T: Element>(
    plan: &mut Builder,
    panel: Operand<T>,
    tau: Operand<T>,
    t: Operand<T>,
    mailboxes: Mailboxes<T>,
) {
    let width = panel.columns;
    let holders = Holder::<T>::all(plan, width);
    let leaf = Holder::leaf(&holders);
    let head_rows = holders.iter().find(|holder| panel.rows <= holder.rows).map_or(width, |holder| holder.head_rows);
    let head = panel.block(0..head_rows.min(panel.rows), 0..width);
    plan.scoped(|plan| {
        let (mut body, mut levels) = (panel.from(head.rows, 0), Vec::new());
        loop {
            if let Some(&root) = holders.iter().find(|root| head.rows <= root.head_rows && body.rows <= root.body_rows)
            {
                Pieces { head, head_v: head, tau, t, ..Pieces::new(Role::Root, body, body) }.launch(plan, root);
                break;
            }
            let linked = holders.iter().find(|holder| {
                let blocks = 1 + body.rows.div_ceil(holder.rows);
                blocks <= holder.half_warps && panel.batch * blocks <= mailboxes.rows
            });
            let leaves = Pieces::leaves(plan, body, body, linked.unwrap_or(&leaf).rows);
            if let Some(&holder) = linked {
                let (role, blocks) = (Role::Linked, leaves.blocks + 1);
                let all = Pieces { role, blocks, head, head_v: head, tau, t, mailboxes, ..leaves };
                levels.push(all.launch(plan, holder));
                break;
            }
            levels.push(leaves.launch(plan, leaf));
            body = leaves.stack;
        }
        levels.iter().rev().for_each(|level| level.expand(plan));
    });
}

/// The R of `a`, which is not wide, and its reduced Q unless `q` has no rows. It sets `status`, and
/// fills the results of a failed matrix with NaN.
pub fn explicit<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    q: Operand<T>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
) {
    let holders = Holder::<T>::all(plan, a.columns);
    let (leaf, most) = (Holder::leaf(&holders), holders[holders.len() - 1]);
    plan.scoped(|plan| {
        let head_rows = if a.rows > most.rows { a.columns } else { 0 };
        let [head, head_v] = [a, q].map(|all| all.block(0..head_rows.min(all.rows), 0..all.columns));
        let (mut body, mut v, mut levels) = (a.from(head.rows, 0), q.from(head_v.rows, 0), Vec::new());
        let room = |root: &Holder<T>| if head_rows > 0 { root.body_rows } else { root.rows };
        while body.rows > room(&most) {
            let leaves = Pieces::leaves(plan, body, v, leaf.rows).launch(plan, leaf);
            (body, v) = (leaves.stack, if q.rows > 0 { leaves.stack } else { q });
            levels.extend((q.rows > 0).then_some(leaves));
        }
        let root = holders.iter().find(|root| head_rows <= root.head_rows && body.rows <= room(root)).unwrap_or(&most);
        let role = if positive { Role::Positive } else { Role::Explicit };
        Pieces { head, head_v, stack: r, status, input: a, ..Pieces::new(role, body, v) }.launch(plan, *root);
        levels.iter().rev().for_each(|level| level.expand(plan));
    });
}
