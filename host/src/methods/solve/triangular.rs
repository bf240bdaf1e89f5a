//! Plans triangular solves, and the copies and scalings of their sides.

use super::substitution::Substitution;
use crate::Element;
use crate::plan::{Builder, Measure, Operand, Rescale, Shifts};
use kernels_gpu::scaling::Window;

/// What plans a substitution: one way, or both.
pub type Solver<T> = fn(Substitution<T>, &mut Builder);

/// Plans [`Operation::SolveTriangular`](crate::Operation::SolveTriangular).
pub fn triangular<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    upper: bool,
    unit_diagonal: bool,
) {
    without_status(plan, Substitution { upper, unit_diagonal, ..Substitution::lower(a, b, x) }, Substitution::plan)
}

/// Has `solver` plan `substitution`, on a copy of the sides if they are to be joined.
pub fn without_status<T: Element>(plan: &mut Builder, substitution: Substitution<T>, solver: Solver<T>) {
    if substitution.joins() {
        with_scaled_sides(plan, substitution, Operand::absent(), solver)
    } else {
        solver(substitution, plan)
    }
}

/// Has `solver` plan `substitution` on sides that are scaled, and scales the solution back. `status`, if it has rows,
/// reports sides that are not finite, and the overflow of a last substitution that goes upwards.
pub fn with_scaled_sides<T: Element>(
    plan: &mut Builder,
    mut substitution: Substitution<T>,
    status: Operand<i32>,
    solver: Solver<T>,
) {
    let Substitution { b, x, .. } = substitution;
    plan.scoped(|plan| {
        let shifts = Shifts::new(plan, b.shape(), Window::moderate::<T>());
        let measure = Measure { status, ..Measure::new(b, shifts) };
        if substitution.joins() {
            let solution = plan.joinable_scratch(x.shape());
            measure.plan_into(plan, solution);
            (substitution.b, substitution.x) = (solution, solution);
        } else if b == x {
            measure.plan_into(plan, x);
        } else {
            measure.plan(plan);
            substitution.shifts = shifts;
        }
        solver(substitution, plan);
        Rescale { source: substitution.x, status, ..Rescale::new(x, shifts.undone()) }.plan(plan);
    })
}
