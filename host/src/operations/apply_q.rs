//! A product with the square Q of `geqrf`'s reflectors, which is never formed.

use super::Length::{Columns, Rows};
use super::job::{adjoint_if, is_empty};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses, Variant};
use crate::device::cpu::{Footprint, ImplicitQ, Member};
use crate::methods::qr;
use crate::plan::{Builder, Operand, copy};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "apply_q",
    inputs: &[Input("H", Role::Reflectors), Input("tau", Role::Scales), Input("C", Role::Sides)],
    rule: Rule::ANY,
    results: |_| &[Output("the product", Holds::Elements, &[Rows(2), Columns(2)])],
    statuses: Statuses::None,
    settings: &[Setting::Transposed, Setting::Adjoint, Setting::Right],
    replaceable: Some(2),
};

/// `out = Q·c`, or `Qᴴ·c`.
struct ApplyQ<T> {
    h: Operand<T>,
    tau: Operand<T>,
    c: Operand<T>,
    out: Operand<T>,
    transposed: bool,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let variant @ Variant { transposed, right, .. } = call.settings.variant;
    let [c, out] = [call.input(2), call.result(0)].map(|operand| adjoint_if(right, operand));
    let [h, tau] = [0, 1].map(|index| call.input::<T>(index).conjugated_if(transposed));
    Ok(ApplyQ { h, tau, c, out, transposed: variant.is_turned() })
}

impl<T: Element> Job for ApplyQ<T> {
    fn plan(&self, plan: &mut Builder) {
        let ApplyQ { h, tau, c, out, transposed } = *self;
        if is_empty(tau) {
            copy(plan, c, out);
            return;
        }
        qr::apply_q(plan, h, tau, c, out, transposed)
    }

    fn on_cpu(&self, member: &Member) {
        let q = ImplicitQ { h: member.input(self.h), tau: &member.vector(self.tau), transposed: self.transposed };
        q.apply_in_range(member.output_from(self.c, self.out), member.threads);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.h, self.c])
    }
}
