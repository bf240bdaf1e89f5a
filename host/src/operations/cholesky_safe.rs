//! The Cholesky factor of A, or else of A plus the first of a series of growing jitters that succeeds.

use super::Length::{Columns, Rows};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::{Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_safe",
    inputs: &[Input("A", Role::Definite)],
    rule: Rule::SQUARE,
    results: |_| {
        &[Output("the factor", Holds::Elements, &[Rows(0), Columns(0)]), Output("the jitter", Holds::Reals, &[])]
    },
    statuses: Statuses::Positive(super::cholesky::indefinite),
    settings: &[Setting::Upper, Setting::Jitter, Setting::Tries],
    replaceable: None,
};

pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
    let _ = std::marker::PhantomData::<T>;
    Err(crate::Error::Unavailable("no device computes this".into()))
}
