//! The factor of L·Lᴴ ± X·Xᴴ.

use super::Length::{Columns, Rows};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Member, update};
use crate::methods::cholesky::Update;
use crate::plan::Builder;
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_update",
    inputs: &[Input("the factor", Role::Triangle), Input("X", Role::Sides)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the factor", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::Positive(super::cholesky::indefinite),
    settings: &[Setting::Upper, Setting::Downdate],
    replaceable: None,
};

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let variant = call.settings.variant;
    let [old, new] = [call.input(0), call.result(0)].map(|operand| adjoint_if(variant.upper, operand));
    Ok(Update::<T> { old, x: call.input(1), new, downdate: variant.downdate, status: call.status })
}

impl<T: Element> Job for Update<T> {
    fn plan(&self, plan: &mut Builder) {
        self.add_to(plan)
    }

    fn on_cpu(&self, member: &Member) {
        let factor = update::update(member.input(self.old), member.input(self.x), self.downdate);
        member.finish([self.new], factor.map(|l| [l]), self.status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.old, self.x])
    }
}
