//! The factor of L·Lᵀ ± X·Xᵀ.

use super::Length::{Columns, Rows};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Member, update};
use crate::plan::{Builder, Operand};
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

/// It reads the lower triangle of `old`, and zeroes the upper one of `new`.
struct CholeskyUpdate<T> {
    old: Operand<T>,
    x: Operand<T>,
    new: Operand<T>,
    downdate: bool,
    status: Operand<i32>,
}

pub fn bind<T: Real>(call: &Call) -> Result<impl Job + use<T>> {
    let variant = call.settings.variant;
    let [old, new] = [call.input(0), call.result(0)].map(|operand| adjoint_if(variant.upper, operand));
    Ok(CholeskyUpdate::<T> { old, x: call.input(1), new, downdate: variant.downdate, status: call.status })
}

impl<T: Real> Job for CholeskyUpdate<T> {
    fn plan(&self, _plan: &mut Builder) {} // No kernels yet.

    fn on_cpu(&self, member: &Member) {
        let factor = update::update(member.input(self.old), member.input(self.x), self.downdate);
        member.finish([self.new], factor.map(|l| [l]), self.status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.old, self.x])
    }
}
