//! Solves by Cholesky factors.

use super::substitution::Substitution;
use super::triangular::{with_scaled_sides, without_status};
use crate::Element;
use crate::methods::cholesky::{self, OnChip};
use crate::plan::{Builder, Operand, poison};

/// Plans [`Operation::Solve`](crate::Operation::Solve).
pub fn positive_definite<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
) {
    if let Some(method) = OnChip::choose_for_solving(plan, b) {
        method.solve(plan, [a, b, x], jitter, status);
        return;
    }
    plan.scoped(|plan| {
        let l = plan.scratch(a.distinct().shape());
        plan.once(a, status, |plan, a, status| cholesky::factor(plan, a, l, jitter, status));
        with_scaled_sides(plan, Substitution::lower(l.repeated(a.batch), b, x), status, Substitution::plan_both_ways);
        poison(plan, status, &[x]);
    })
}

/// Plans [`Operation::CholeskySolve`](crate::Operation::CholeskySolve).
pub fn factored<T: Element>(plan: &mut Builder, l: Operand<T>, b: Operand<T>, x: Operand<T>) {
    without_status(plan, Substitution::lower(l, b, x), Substitution::plan_both_ways)
}
