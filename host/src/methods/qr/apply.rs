//! Plans products with the Q of an H, and chooses their method.

use super::blocked::Factored;
use super::plain::{FEW_COLUMNS, Plain};
use super::strips::{self, Strips};
use crate::Element;
use crate::element::Tag;
use crate::plan::{Builder, MatrixCopy, Measure, Operand, Part, QrMethod, Rescale, Shifts};
use kernels_gpu::scaling::Window;

/// Plans [`Operation::ApplyQ`](crate::Operation::ApplyQ).
pub fn apply_q<T: Element>(
    plan: &mut Builder,
    h: Operand<T>,
    tau: Operand<T>,
    c: Operand<T>,
    out: Operand<T>,
    transposed: bool,
) {
    if let Some(plain) = Plain::choose(plan, h, c) {
        return plain.plan(plan, [h, tau, c, out], transposed, Operand::absent());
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
    let ([h, tau], c) = match (c.joined().filter(|_| h.is_shared() && tau.is_shared()), Plain::choose(plan, h, c)) {
        (Some(all), _) => ([h.distinct(), tau.distinct()], all),
        (None, Some(plain)) => return plain.plan(plan, [h, tau, c, c], transposed, Operand::absent()),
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
    if let Some(plain) = Plain::choose(plan, h, q) {
        MatrixCopy { signs, ..MatrixCopy::new(Part::Identity, h, q) }.plan(plan);
        plain.plan(plan, [h, tau, q, q], false, Operand::absent())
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
