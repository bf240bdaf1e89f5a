//! Least squares by QR.
#![allow(unused_variables)]

use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// Plans [`Job::Lstsq`](crate::job::Job::Lstsq).
pub fn lstsq<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    residuals: Operand<T>,
    rcond: f64,
    status: Operand<i32>,
) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}
