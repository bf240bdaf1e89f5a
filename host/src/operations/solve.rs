//! Solves (A + jitter·I)·X = B for a positive definite A.

use super::Length::{Columns, Rows};
use super::cholesky::{indefinite, jitter};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Member, cholesky, finite_copy};
use crate::methods::solve;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "solve",
    inputs: &[Input("A", Role::Definite), Input("B", Role::Sides)],
    rule: Rule::SQUARE,
    results: |_| &[Output("X", Holds::Elements, &[Rows(1), Columns(1)])],
    statuses: Statuses::Positive(indefinite),
    settings: &[Setting::Upper, Setting::Jitter],
    replaceable: None,
};

/// It reads the lower triangle of `a`.
struct Solve<T> {
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let (a, jitter) = (adjoint_if(call.settings.variant.upper, call.input(0)), jitter::<T>(call.settings)?);
    Ok(Solve::<T> { a, b: call.input(1), x: call.result(0), jitter, status: call.status })
}

impl<T: Element> Job for Solve<T> {
    fn plan(&self, plan: &mut Builder) {
        solve::positive_definite(plan, self.a, self.b, self.x, self.jitter, self.status)
    }

    fn on_cpu(&self, member: &Member) {
        let solve = |b| Ok([cholesky::factor_and_solve(member.input(self.a), self.jitter, b, member.threads)?]);
        member.finish([self.x], finite_copy(member.input(self.b)).and_then(solve), self.status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.b])
    }
}
