//! Cholesky with pivoting, of a semidefinite matrix: A[P][:, P] ≈ L·Lᴴ.

use super::Length::{self, Rows};
use super::job::{is_empty, zero};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Member, pivoted_cholesky};
use crate::methods::cholesky::Pivoted;
use crate::plan::Builder;
use crate::{Element, Error, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_pivoted",
    inputs: &[Input("A", Role::Semidefinite)],
    rule: Rule::SQUARE,
    results: |_| &[Output("L", Holds::Elements, &[Rows(0), Length::KEPT]), Output::PERMUTATION, Output::RANK],
    statuses: Statuses::Negative,
    settings: &[Setting::MaxRank, Setting::Tolerance],
    replaceable: None,
};

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let (tolerance, status) = (call.settings.tolerance, call.status);
    if let Some(refused) = tolerance.filter(|tolerance| !(0.0..f64::INFINITY).contains(tolerance)) {
        return Err(Error::Invalid(format!("the tolerance must be finite and at least 0, and is {refused}")));
    }
    let (permutation, rank) = (call.result(1), call.result(2));
    Ok(Pivoted::<T> { a: call.input(0), l: call.result(0), permutation, rank, tolerance, status })
}

impl<T: Element> Job for Pivoted<T> {
    fn plan(&self, plan: &mut Builder) {
        if is_empty(self.a) {
            zero(plan, self.rank);
            zero(plan, self.status);
            return;
        }
        self.add_to(plan)
    }

    fn on_cpu(&self, member: &Member) {
        let Pivoted { a, l, permutation, rank, tolerance, status } = *self;
        let mut pivots = None;
        let factor = pivoted_cholesky::factor(member.input(a), l.columns, tolerance, member.threads).map(|found| {
            pivots = Some((found.permutation, found.rank));
            [found.factor]
        });
        let succeeded = member.finish([l], factor, status);
        let (order, count) = pivots.filter(|_| succeeded).unwrap_or_else(|| (Vec::from_iter(0..a.rows), 0));
        member.store_indices(permutation, order);
        member.store_indices(rank, [count]);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.l])
    }
}
