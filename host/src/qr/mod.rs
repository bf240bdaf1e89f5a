//! Chooses the QR method for a shape.
#![allow(unused_variables)]

pub mod wave;

use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// Plans [`Job::Geqrf`](crate::job::Job::Geqrf).
pub fn geqrf<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    h: Operand<T>,
    tau: Operand<T>,
    status: Operand<i32>,
) -> Result<()> {
    if wave::factor(plan, [a, h, tau], wave::Extra::Nothing, status)? {
        crate::plan::poison(plan, status, &[h, tau]);
        return Ok(());
    }
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}

/// Plans [`Job::Qr`](crate::job::Job::Qr).
pub fn explicit<T: Real>(
    plan: &mut Builder,
    a: Operand<T>,
    q: Option<Operand<T>>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}

/// Plans [`Job::ApplyQ`](crate::job::Job::ApplyQ).
pub fn apply_q<T: Real>(
    plan: &mut Builder,
    h: Operand<T>,
    tau: Operand<T>,
    c: Operand<T>,
    out: Operand<T>,
    transposed: bool,
) -> Result<()> {
    Err(crate::Error::Unavailable("no GPU method for this job".into()))
}
