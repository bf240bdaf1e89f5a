//! Chooses the Cholesky method for a shape.
#![allow(unused_variables)]

use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// Plans [`Job::Cholesky`](crate::job::Job::Cholesky).
pub fn factor<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    l: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}

/// Plans [`Job::LogDeterminant`](crate::job::Job::LogDeterminant).
pub fn log_determinant<T: Real>(plan: &mut Builder, l: Operand<T>, out: Operand<T>) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}
