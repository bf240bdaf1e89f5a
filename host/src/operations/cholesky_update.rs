//! The factor of L·Lᵀ ± X·Xᵀ.

use super::Length::{Columns, Rows};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::{Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_update",
    inputs: &[Input("the factor", Role::Triangle), Input("X", Role::Sides)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the factor", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::Positive(super::cholesky::indefinite),
    settings: &[Setting::Upper, Setting::Downdate],
    replaceable: None,
};

pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
    let _ = std::marker::PhantomData::<T>;
    Err(crate::Error::Unavailable("no device computes this".into()))
}
