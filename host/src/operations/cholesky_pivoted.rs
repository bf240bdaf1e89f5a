//! Cholesky with pivoting, of a semidefinite matrix: A[P][:, P] ≈ L·Lᵀ.

use super::Length::{self, Rows};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::{Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_pivoted",
    inputs: &[Input("A", Role::Semidefinite)],
    rule: Rule::SQUARE,
    results: |_| &[Output("L", Holds::Elements, &[Rows(0), Length::KEPT]), Output::PERMUTATION, Output::RANK],
    statuses: Statuses::Negative,
    settings: &[Setting::MaxRank, Setting::Tolerance],
    replaceable: None,
};

pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
    let _ = std::marker::PhantomData::<T>;
    Err(crate::Error::Unavailable("no device computes this".into()))
}
