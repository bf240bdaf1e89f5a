//! The X of least norm among those that minimise ‖A·X − B‖, at any rank.

use super::Length::Columns;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses, lstsq};
use crate::device::cpu::{Footprint, Member, least_norm};
use crate::plan::{Builder, Operand};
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

pub(super) struct LeastNorm<T> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub x: Operand<T>,
    pub residuals: Operand<T>,
    pub rank: Operand<i64>,
    pub rcond: f64,
    pub status: Operand<i32>,
}

pub fn bind<T: Real>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(LeastNorm::<T> {
        a: call.input(0),
        b: call.input(1),
        x: call.result(0),
        residuals: call.result(1),
        rank: call.result(2),
        rcond: lstsq::rcond(T::TAG, call.settings)?,
        status: call.status,
    })
}

impl<T: Real> Job for LeastNorm<T> {
    fn plan(&self, _plan: &mut Builder) {
        unimplemented!("only the cpu device pivots")
    }

    fn on_cpu(&self, member: &Member) {
        let LeastNorm { a, b, x, residuals, rank, rcond, status } = *self;
        let solution = least_norm::solve(member.input(a), member.input(b), rcond, member.threads);
        let found = solution.as_ref().map_or(0, |&(_, rank)| rank);
        let succeeded = member.finish([x, residuals], solution.map(|(results, _)| results), status);
        member.store_indices(rank, [if succeeded { found } else { 0 }]);
    }

    fn footprint(&self) -> Footprint {
        let LeastNorm { a, b, x, .. } = *self;
        Footprint::of(&[a, a, b, x, x])
    }
}
