//! QR with column pivoting: A[:, P] = Q·R.

use super::Length::{self, Columns, Rows};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::{Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "qr_pivoted",
    inputs: &[Input("A", Role::General)],
    rule: Rule::ANY,
    results: |variant| match variant.mode {
        super::QrMode::Reduced => {
            &[Output("Q", Holds::Elements, &[Rows(0), Length::KEPT]), REDUCED_R, Output::PERMUTATION, Output::RANK]
        }
        super::QrMode::Complete => &[
            Output("Q", Holds::Elements, &[Rows(0), Rows(0)]),
            Output("R", Holds::Elements, &[Rows(0), Columns(0)]),
            Output::PERMUTATION,
            Output::RANK,
        ],
        super::QrMode::R => &[REDUCED_R, Output::PERMUTATION, Output::RANK],
    },
    statuses: Statuses::Negative,
    settings: &[Setting::Mode, Setting::MaxRank, Setting::Rcond],
    replaceable: None,
};

const REDUCED_R: Output = Output("R", Holds::Elements, &[Length::KEPT, Columns(0)]);

pub fn bind<T: Real>(_call: &Call) -> Result<Box<dyn Job>> {
    let _ = std::marker::PhantomData::<T>;
    Err(crate::Error::Unavailable("no device computes this".into()))
}
