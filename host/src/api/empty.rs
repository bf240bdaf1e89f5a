//! Plans the jobs that have no rows, columns or right-hand sides, so that no planner or kernel has to.
//!
//! Most of their outputs are empty or zero. The rest come from an ordinary job with a stand-in of zeros.

use crate::job::Job;
use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// Adds the launches of `job`, whatever its shape.
pub fn plan_any<T: Real>(job: Job<T>, plan: &mut Builder) -> Result<()> {
    match job {
        // No reflectors make the identity, and so does the reflector of a zero column.
        Job::Qr { a, q: Some(q), status, .. } if is_empty(a) && !is_empty(q) => {
            let (a, r) = (zeros(plan, [a.batch, a.rows, 1]), plan.scratch([a.batch, a.rows, 1]));
            return Job::Qr { a, q: Some(q), r, positive: true, status }.plan(plan);
        }
        Job::ApplyQ { tau, c, out, transposed, .. } if is_empty(tau) && !is_empty(c) => {
            let (h, tau) = (zeros(plan, [c.batch, c.rows, 1]), zeros(plan, [c.batch, 1, 1]));
            return Job::ApplyQ { h, tau, c, out, transposed }.plan(plan);
        }
        // With no unknowns the residual is the right-hand side, whose norm is its R.
        Job::Lstsq { a, b, residuals, status, .. } if is_empty(a) && !is_empty(b) => {
            for side in 0..b.columns {
                let (a, r) = (b.block(0..b.rows, side..side + 1), residuals.block(side..side + 1, 0..1));
                plan.scoped(|plan| Job::Qr { a, q: None, r, positive: true, status }.plan(plan))?;
            }
        }
        Job::Lstsq { b, x, residuals, status, .. } if is_empty(b) => {
            zero(plan, x);
            zero(plan, residuals);
            zero(plan, status);
        }
        Job::Geqrf { a, status, .. }
        | Job::Qr { a, status, .. }
        | Job::Cholesky { a, status, .. }
        | Job::Solve { b: a, status, .. }
            if is_empty(a) =>
        {
            zero(plan, status)
        }
        Job::ApplyQ { c: b, .. } | Job::CholeskySolve { b, .. } | Job::SolveTriangular { b, .. } if is_empty(b) => {}
        Job::LogDeterminant { l, out } if is_empty(l) => zero(plan, out),
        _ => return job.plan(plan),
    }
    Ok(())
}

fn is_empty<T>(operand: Operand<T>) -> bool {
    operand.shape().contains(&0)
}

fn zeros<T: Copy>(plan: &mut Builder, shape: [usize; 3]) -> Operand<T> {
    let operand = plan.scratch(shape);
    plan.zero(operand);
    operand
}

/// Zeroes an operand of any strides, by halving it until its parts are contiguous.
fn zero<T: Copy>(plan: &mut Builder, operand: Operand<T>) {
    let [batch, rows, columns] = operand.shape();
    let steps = |length, stride, expected| length == 1 || stride == expected as isize;
    let parts = if is_empty(operand) {
        return;
    } else if steps(columns, operand.column_stride, 1)
        && steps(rows, operand.row_stride, columns)
        && steps(batch, operand.batch_stride, rows * columns)
    {
        return plan.zero(operand);
    } else if batch > 1 {
        [0..batch / 2, batch / 2..batch].map(|half| operand.matrices(half))
    } else if rows > 1 {
        [0..rows / 2, rows / 2..rows].map(|half| operand.block(half, 0..columns))
    } else {
        [0..columns / 2, columns / 2..columns].map(|half| operand.block(0..1, half))
    };
    for part in parts {
        zero(plan, part);
    }
}
