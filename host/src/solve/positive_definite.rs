//! Solves by Cholesky factors.
#![allow(unused_variables)]

use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// Plans [`Job::Solve`](crate::job::Job::Solve).
pub fn positive_definite<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}

/// Plans [`Job::CholeskySolve`](crate::job::Job::CholeskySolve).
pub fn factored<T: Real>(plan: &mut Builder, l: Operand<T>, b: Operand<T>, x: Operand<T>) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}
