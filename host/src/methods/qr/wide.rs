//! A very wide matrix is its first square's Q and R, and then one product of Qᴴ with the other columns.

use crate::Element;
use crate::methods::product::Multiply;
use crate::plan::{Builder, Measure, Operand, Rescale, Shifts};
use kernels_gpu::scaling::Window;

/// From so many times as many columns as rows, forming Q costs less than the further passes of block reflectors.
const RATIO: usize = 4;

pub fn suits<T>(a: Operand<T>) -> bool {
    a.columns >= RATIO * a.rows
}

/// The first square of `matrix`.
pub fn square<T: Element>(matrix: Operand<T>) -> Operand<T> {
    matrix.block(0..matrix.rows, 0..matrix.rows)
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
