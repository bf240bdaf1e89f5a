//! The inverse of L·Lᵀ.

use super::Length::{Columns, Rows};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::{Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_inverse",
    inputs: &[Input("the factor", Role::Triangle)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the inverse", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::None,
    settings: &[Setting::Upper],
    replaceable: None,
};

pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
    let _ = std::marker::PhantomData::<T>;
    Err(crate::Error::Unavailable("no device computes this".into()))
}
