//! The X of least norm among those that minimise ‖A·X − B‖, at any rank.

use super::Length::Columns;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::{Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "least_norm",
    inputs: &[Input("A", Role::General), Input("B", Role::Sides)],
    rule: Rule::ANY,
    results: |_| {
        &[
            Output("X", Holds::Elements, &[Columns(0), Columns(1)]),
            Output("the residual norms", Holds::Reals, &[Columns(1)]),
            Output::RANK,
        ]
    },
    statuses: Statuses::Negative,
    settings: &[Setting::Rcond],
    replaceable: None,
};

pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
    let _ = std::marker::PhantomData::<T>;
    Err(crate::Error::Unavailable("no device computes this".into()))
}
