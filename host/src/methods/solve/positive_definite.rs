//! Solves by Cholesky factors.

use super::triangular;
use crate::methods::cholesky::{self, OnChip};
use crate::plan::{Builder, MatrixCopy, Operand, Part, poison};
use crate::{Real, Result};

/// Plans [`Operation::Solve`](crate::Operation::Solve).
pub fn positive_definite<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
) -> Result<()> {
    if let Some(method) = OnChip::choose_for_solving(plan, b)? {
        method.solve(plan, [a, b, x], jitter, status);
        return Ok(());
    }
    plan.scoped(|plan| {
        let l = plan.scratch(a.shape());
        cholesky::factor(plan, a, l, jitter, status)?;
        MatrixCopy { status: Some(status), ..MatrixCopy::new(Part::All, b, b) }.plan(plan);
        factored(plan, l, b, x)?;
        poison(plan, status, &[x]);
        Ok(())
    })
}

/// Plans [`Operation::CholeskySolve`](crate::Operation::CholeskySolve).
pub fn factored<T: Real>(plan: &mut Builder, l: Operand<T>, b: Operand<T>, x: Operand<T>) -> Result<()> {
    triangular(plan, l, b, x, false, false)?;
    triangular(plan, l.transposed(), x, x, true, false)
}
