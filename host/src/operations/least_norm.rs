//! The X of least norm among those that minimise ‖A·X − B‖, at any rank.

use super::Length::Columns;
use super::job::{is_empty, zero};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses, lstsq};
use crate::device::cpu::{Footprint, Member, Outcome, WithReals, least_norm};
use crate::methods::solve::{self, Fit};
use crate::plan::Builder;
use crate::{Element, Result};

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

struct LeastNorm<T: Element> {
    fit: Fit<T>,
    rcond: f64,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let fit = Fit { rank: call.result(2), ..lstsq::operands(call) };
    Ok(LeastNorm::<T> { fit, rcond: lstsq::rcond(T::TAG, call.settings)? })
}

/// Adds the launches for a problem of any shape.
pub(super) fn plan<T: Element>(plan: &mut Builder, fit: Fit<T>, rcond: f64) {
    if is_empty(fit.a) {
        zero(plan, fit.rank);
        lstsq::plan(plan, fit, rcond);
    } else {
        solve::least_norm(plan, fit, rcond);
    }
}

impl<T: Element> Job for LeastNorm<T> {
    fn plan(&self, builder: &mut Builder) {
        plan(builder, self.fit, self.rcond)
    }

    fn on_cpu(&self, member: &Member) {
        let Fit { a, b, .. } = self.fit;
        finish(member, self.fit, least_norm::solve(member.input(a), member.input(b), self.rcond, member.threads));
    }

    fn footprint(&self) -> Footprint {
        let Fit { a, b, x, .. } = self.fit;
        Footprint::of(&[a, a, b, x, x])
    }
}

/// Stores a solution, its residual norms and its rank, or else the failure.
pub(super) fn finish<T: Element>(member: &Member, fit: Fit<T>, solved: Outcome<(WithReals<T::Double>, usize)>) {
    let found = solved.as_ref().map_or(0, |&(_, rank)| rank);
    let succeeded = member.finish_with_reals(fit.x, fit.residuals, solved.map(|(results, _)| results), fit.status);
    member.store_indices(fit.rank, [if succeeded { found } else { 0 }]);
}
