//! Triangular solves.
#![allow(unused_variables)]

use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// Plans [`Job::SolveTriangular`](crate::job::Job::SolveTriangular).
pub fn triangular<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    upper: bool,
    unit_diagonal: bool,
) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}
