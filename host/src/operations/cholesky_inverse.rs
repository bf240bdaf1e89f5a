//! The inverse of L·Lᴴ.

use super::Length::{Columns, Rows};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Member, inverse};
use crate::methods::cholesky;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_inverse",
    inputs: &[Input("the factor", Role::Triangle)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the inverse", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::None,
    settings: &[Setting::Upper],
    replaceable: None,
};

/// It reads the lower triangle of `l`.
struct CholeskyInverse<T> {
    l: Operand<T>,
    inverse: Operand<T>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(CholeskyInverse::<T> { l: adjoint_if(call.settings.variant.upper, call.input(0)), inverse: call.result(0) })
}

impl<T: Element> Job for CholeskyInverse<T> {
    fn plan(&self, plan: &mut Builder) {
        cholesky::inverse(plan, self.l, self.inverse)
    }

    fn on_cpu(&self, member: &Member) {
        member.store(self.inverse, inverse::inverse(member.input(self.l), member.threads).view());
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.l, self.inverse])
    }
}
