//! Solves L·Lᴴ·X = B.

use super::Length::{Columns, Rows};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::triangular::{self, Triangle};
use crate::device::cpu::{Footprint, Member};
use crate::methods::solve;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_solve",
    inputs: &[Input("the factor", Role::Triangle), Input("B", Role::Sides)],
    rule: Rule::SQUARE,
    results: |_| &[Output("X", Holds::Elements, &[Rows(1), Columns(1)])],
    statuses: Statuses::None,
    settings: &[Setting::Upper],
    replaceable: Some(1),
};

/// It reads the lower triangle of `l`.
struct CholeskySolve<T> {
    l: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let l = adjoint_if(call.settings.variant.upper, call.input(0));
    Ok(CholeskySolve::<T> { l, b: call.input(1), x: call.result(0) })
}

impl<T: Element> Job for CholeskySolve<T> {
    fn plan(&self, plan: &mut Builder) {
        solve::factored(plan, self.l, self.b, self.x)
    }

    fn on_cpu(&self, member: &Member) {
        triangular::solve_factored(
            Triangle::lower(member.input(self.l)),
            member.output_from(self.b, self.x),
            member.threads,
        );
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.l, self.b])
    }
}
