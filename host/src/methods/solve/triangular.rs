//! Plans triangular solves, with the scaling that keeps their substitutions in range.

use super::substitution::Substitution;
use crate::Real;
use crate::element::Tag;
use crate::plan::{Builder, Measure, Operand, Rescale, Shifts, inspect};
use kernels_gpu::scaling::Window;

/// Plans [`Operation::SolveTriangular`](crate::Operation::SolveTriangular).
pub fn triangular<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    upper: bool,
    unit_diagonal: bool,
) {
    without_status(plan, &[Substitution { upper, unit_diagonal, ..Substitution::lower(a, b, x) }])
}

/// Plans `substitutions` with one triangle, each on the result of the one before, to the range of plain arithmetic.
///
/// Split products have less range than that: their halves hold no bits below 2⁻¹³⁶. So the sides are scaled for them,
/// and a batch with an extreme diagonal is solved without them, one side at a time.
pub fn without_status<T: Real>(plan: &mut Builder, substitutions: &[Substitution<T>]) {
    let first = substitutions[0];
    let splits = match T::TAG {
        Tag::F32 => first.multiplies(plan),
        Tag::F64 => false,
    };
    if !splits && !first.joins(plan) {
        return Substitution::plan_all(plan, substitutions);
    }
    with_scaled_sides(plan, substitutions, Operand::absent(), |plan, substitutions| {
        if first.unit_diagonal || !splits {
            return Substitution::plan_all(plan, substitutions);
        }
        let [extreme, ordinary] = inspect(plan, first.a, Shifts::none(), Operand::absent());
        plan.only_if(extreme, |plan| {
            plan.zero(ordinary);
            substitutions.iter().for_each(|substitution| substitution.by_warps(plan, false));
        });
        plan.only_if(ordinary, |plan| Substitution::plan_all(plan, substitutions))
    })
}

/// Has `solve` plan `substitutions` on sides that are scaled, and scales the solution back. `status`, if it has rows,
/// reports sides that are not finite, and the overflow of a last substitution that goes upwards.
pub fn with_scaled_sides<T: Real>(
    plan: &mut Builder,
    substitutions: &[Substitution<T>],
    status: Operand<i32>,
    solve: impl FnOnce(&mut Builder, &[Substitution<T>]),
) {
    let (Substitution { b, x, .. }, mut substitutions) = (substitutions[0], substitutions.to_vec());
    plan.scoped(|plan| {
        let shifts = Shifts::new(plan, b.shape(), Window::moderate::<T>());
        let measure = Measure { status, ..Measure::new(b, shifts) };
        let mut solution = x;
        if substitutions[0].joins(plan) {
            solution = plan.joinable_scratch(x.shape());
            measure.plan_into(plan, solution);
            substitutions.iter_mut().for_each(|it| (it.b, it.x) = (solution, solution));
        } else if b == x {
            measure.plan_into(plan, x);
        } else {
            measure.plan(plan);
            substitutions[0].shifts = shifts;
        }
        solve(plan, &substitutions);
        Rescale { source: solution, status, ..Rescale::new(x, shifts.undone()) }.plan(plan);
    })
}
