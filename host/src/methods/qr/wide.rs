//! A wide matrix is the QR of its first square, and then one product of Qᴴ with the other columns.

use super::plain::Plain;
use super::{form_q, geqrf};
use crate::Element;
use crate::methods::product::Multiply;
use crate::plan::{Builder, Measure, Operand, Rescale, Shifts};
use kernels_gpu::scaling::Window;

/// From so many times as many columns as rows, forming Q costs less than the further passes of block reflectors.
const RATIO: usize = 4;

pub fn is_very_wide<T>(a: Operand<T>) -> bool {
    a.columns >= RATIO * a.rows
}

/// The kernel that takes each column of a wide `a` through the reflectors as they are, if a thread can hold one. Beyond
/// 16 rows that is slower than a product with Q.
pub fn column_holder<T: Element>(plan: &Builder, a: Operand<T>) -> Option<Plain<T>> {
    let suits = a.columns > a.rows && (a.rows <= 16 || !is_very_wide(a)) && plan.tuning.apply_plain != Some(false);
    Plain::by_threads(plan, a.rows).filter(|_| suits)
}

/// The first square of `matrix`.
pub fn square<T: Element>(matrix: Operand<T>) -> Operand<T> {
    matrix.block(0..matrix.rows, 0..matrix.rows)
}

/// Fills `h` and `tau`, and sets `status`.
pub fn factor<T: Element>(plan: &mut Builder, [a, h, tau]: [Operand<T>; 3], status: Operand<i32>) {
    geqrf(plan, square(a), square(h), tau, status);
    if let Some(plain) = column_holder(plan, a) {
        return plain.plan(plan, [square(h), tau, a.from(0, a.rows), h.from(0, a.rows)], true, status);
    }
    plan.scoped(|plan| {
        let q = plan.aligned_scratch(square(h).shape());
        form_q(plan, [square(h), tau], q, false);
        finish(plan, [a, q, h], status)
    })
}

/// Fills the other columns of `r`, and adds their failures to `status`.
pub fn finish<T: Element>(plan: &mut Builder, [a, q, r]: [Operand<T>; 3], status: Operand<i32>) {
    let [rest, target] = [a, r].map(|all| all.from(0, a.rows));
    plan.scoped(|plan| {
        let (scaled, shifts) =
            (plan.aligned_scratch(rest.shape()), Shifts::new(plan, rest.shape(), Window::moderate::<T>()));
        Measure { status, ..Measure::new(rest, shifts) }.plan_into(plan, scaled);
        plan.exactly(|plan| {
            Multiply { may_pack: a.rows > 256, ..Multiply::assign(target, q.adjoint(), scaled) }.plan(plan)
        });
        Rescale { status, ..Rescale::new(target, shifts.undone()) }.plan(plan);
    })
}
