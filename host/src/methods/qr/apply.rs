//! Plans products with the Q of an H, and chooses their method.

use super::blocked::Factored;
use super::strips::{self, Strips};
use crate::Element;
use crate::element::Tag;
use crate::plan::{Builder, MatrixCopy, Measure, Operand, Part, QrMethod, Rescale, Shifts};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::qr::apply::{Arguments, by_blocks, by_threads};
use kernels_gpu::scaling::Window;

/// Up to so many columns, a pass over H for each pair costs less than the three passes of block reflectors.
const FEW_COLUMNS: usize = 8;

/// Up to so many rows, the tiles of block reflectors are mostly padding.
const FEW_ROWS: usize = 32;

/// Plans [`Operation::ApplyQ`](crate::Operation::ApplyQ).
pub fn apply_q<T: Element>(
    plan: &mut Builder,
    h: Operand<T>,
    tau: Operand<T>,
    c: Operand<T>,
    out: Operand<T>,
    transposed: bool,
) {
    if let Some(kernel) = plain_kernel(plan, h, c) {
        return plainly(plan, kernel, [h, tau, c, out], transposed, Operand::absent());
    }
    // A strip that is mostly padding loses to one that the batch's columns fill between them.
    let is_shared = h.is_shared() && tau.is_shared();
    if suits_strips(plan, h, c) && !(is_shared && c.columns <= FEW_COLUMNS) {
        return Strips::applying([h, tau, c, out], transposed).plan(plan);
    }
    plan.scoped(|plan| {
        let shifts = Shifts::new(plan, c.shape(), Window::moderate::<T>());
        let product = if is_shared && out.joined().is_none() { plan.joinable_scratch(c.shape()) } else { out };
        Measure::new(c, shifts).plan_into(plan, product);
        in_window(plan, [h, tau], product, transposed);
        Rescale { source: product, ..Rescale::new(out, shifts.undone()) }.plan(plan);
    })
}

/// `c ← Q·c`, or `Qᴴ·c`, for columns that lie in the moderate [`Window`]. Shared reflectors meet them all as one matrix.
pub fn in_window<T: Element>(plan: &mut Builder, [h, tau]: [Operand<T>; 2], c: Operand<T>, transposed: bool) {
    let ([h, tau], c) = match (c.joined().filter(|_| h.is_shared() && tau.is_shared()), plain_kernel(plan, h, c)) {
        (Some(all), _) => ([h.distinct(), tau.distinct()], all),
        (None, Some(kernel)) => return plainly(plan, kernel, [h, tau, c, c], transposed, Operand::absent()),
        (None, None) => ([h, tau], c),
    };
    match suits_strips(plan, h, c) {
        true => Strips::applying([h, tau, c, c], transposed).plan(plan),
        false => Factored { h, tau }.apply(plan, c, transposed),
    }
}

/// Plans [`Operation::HouseholderProduct`](crate::Operation::HouseholderProduct). If `positive`, each column has the sign
/// that makes R's diagonal positive.
pub fn form_q<T: Element>(plan: &mut Builder, [h, tau]: [Operand<T>; 2], q: Operand<T>, positive: bool) {
    let signs = positive.then_some(h);
    if let Some(kernel) = plain_kernel(plan, h, q) {
        MatrixCopy { signs, ..MatrixCopy::new(Part::Identity, h, q) }.plan(plan);
        plainly(plan, kernel, [h, tau, q, q], false, Operand::absent())
    } else if suits_strips(plan, h, q) {
        Strips::forming([h, tau, q]).plan(plan);
        give_signs(plan, q, signs)
    } else {
        Factored { h, tau }.form_q(plan, q, positive)
    }
}

/// Gives each column of `q` the sign that makes the diagonal of `signs` positive, if there is one.
pub fn give_signs<T: Element>(plan: &mut Builder, q: Operand<T>, signs: Option<Operand<T>>) {
    MatrixCopy { signs, ..MatrixCopy::new(Part::All, q.transposed(), q.transposed()) }.plan(plan)
}

fn suits_strips<T: Element>(plan: &Builder, h: Operand<T>, c: Operand<T>) -> bool {
    // Block reflectors have the shorter chain for a lone matrix, and the faster products for many columns.
    let is_batch = c.batch >= if T::TAG == Tag::F64 { 8 } else { 2 };
    let clusters_pay = is_batch && h.columns >= 32 && (5..=512).contains(&c.columns);
    plan.tuning.allows(QrMethod::Strips) && strips::hold::<T>(plan, c.rows, if clusters_pay { u32::MAX } else { 1 })
}

/// The kernel that applies the reflectors without tensor cores, if that is the fastest way.
fn plain_kernel<T: Element>(plan: &Builder, h: Operand<T>, c: Operand<T>) -> Option<&'static Kernel<Arguments<T>>> {
    // A thread takes long over a column of more than 16 rows, which only many columns make up for.
    let are_many = c.columns > 2 || c.batch >= 32 * plan.device.multiprocessors;
    let by_threads = plan.usable(by_threads()).filter(|_| c.rows <= 16 || are_many);
    let kernel = by_threads.chain(plan.usable(by_blocks())).find(|kernel| kernel.room.rows >= c.rows)?;
    // While every pair has a multiprocessor to itself, more pairs take no longer.
    let pairs = c.batch * c.columns.div_ceil(2);
    let is_few = c.columns <= FEW_COLUMNS && !h.is_shared() || pairs <= plan.device.multiprocessors;
    // A lone matrix's block reflectors are prepared side by side, and so make the shorter chain.
    let is_long = c.batch <= 4 && h.columns * size_of::<T>() > 2048;
    let is_forced_otherwise = plan.tuning.qr_method == Some(QrMethod::Strips);
    plan.tuning
        .apply_plain
        .unwrap_or((is_few && !is_long && !is_forced_otherwise) || c.rows <= FEW_ROWS)
        .then_some(kernel)
}

/// `all` is H, τ, C and the product. Only a kernel with a thread for each column may be given a `status`.
pub fn plainly<T: Element>(
    plan: &mut Builder,
    kernel: &'static Kernel<Arguments<T>>,
    all: [Operand<T>; 4],
    transposed: bool,
    status: Operand<i32>,
) {
    let (all, [batch, _, columns]) = (Operand::first_plain(all), all[2].shape());
    let at_once = i32::MAX as usize / columns;
    for first in (0..batch).step_by(at_once) {
        let [h, tau, c, out] = all.map(|all| all.matrices(first..batch.min(first + at_once)));
        let status = if status.rows > 0 { status.matrices(first..first + c.batch) } else { status };
        // A thread for each column takes the columns of several matrices, and a block for each pair those of one.
        let width = kernel.room.columns;
        let blocks = if width > 2 { (c.batch * columns).div_ceil(width) } else { c.batch * columns.div_ceil(width) };
        plan.launch(kernel, Grid::blocks(blocks), move |at| {
            let [h, tau, c, out] = [h, tau, c, out].map(|operand| at.batch(operand));
            Arguments { h, tau, c, out, status: at.batch(status), transposed: transposed.into() }
        });
    }
}
