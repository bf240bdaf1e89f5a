//! An A that the whole batch shares is factored once, and meets all the batch's columns as one matrix.

use super::blocked::Factored;
use super::{Reduced, geqrf, room_for_factors};
use crate::Element;
use crate::plan::{Builder, Measure, Operand, Shifts};
use kernels_gpu::scaling::Window;

/// [`reduce`](super::reduce) for a shared `a`, whose R and shifts are then shared too.
pub fn reduce<T: Element>(
    plan: &mut Builder,
    [a, b]: [Operand<T>; 2],
    rows: Shifts,
    status: Operand<i32>,
) -> Reduced<T> {
    let ((h, tau), sides) = (room_for_factors(plan, a.distinct()), plan.joinable_scratch(b.shape()));
    let [of_a, of_b] = [h, b].map(|it| Shifts::new(plan, it.shape(), Window::moderate::<T>()));
    plan.once(a, status, |plan, a, status| {
        Measure { rows, ..Measure::new(a, of_a) }.plan_into(plan, h);
        geqrf(plan, h, h, tau, status);
    });
    Measure { rows, status, ..Measure::new(b, of_b) }.plan_into(plan, sides);
    let [h, tau] = [h, tau].map(|it| it.repeated(a.batch));
    apply(plan, [h, tau], sides, true);
    Reduced { r: h.block(0..a.columns, 0..a.columns), sides, shifts: [of_a.repeated(a.batch), of_b] }
}

/// `c ← Q·c`, or `Qᴴ·c`, where the reflectors may be shared. The columns lie in the moderate [`Window`].
pub fn apply<T: Element>(plan: &mut Builder, [h, tau]: [Operand<T>; 2], c: Operand<T>, transposed: bool) {
    let (h, tau, c) = match c.joined() {
        Some(all) if h.is_shared() && tau.is_shared() => (h.distinct(), tau.distinct(), all),
        _ => (h, tau, c),
    };
    Factored { h, tau }.apply(plan, c, transposed)
}
