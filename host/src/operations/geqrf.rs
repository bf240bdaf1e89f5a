//! Householder QR in LAPACK's compact form.

use super::Length::{Columns, Diagonal, Rows};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Statuses};
use crate::device::cpu::{Footprint, Householder, Member};
use crate::methods::qr;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "geqrf",
    inputs: &[Input("A", Role::General)],
    rule: Rule::ANY,
    results: |_| {
        &[Output("H", Holds::Elements, &[Rows(0), Columns(0)]), Output("tau", Holds::Elements, &[Diagonal(0)])]
    },
    statuses: Statuses::Negative,
    settings: &[],
    replaceable: Some(0),
};

struct Geqrf<T> {
    a: Operand<T>,
    h: Operand<T>,
    tau: Operand<T>,
    status: Operand<i32>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(Geqrf::<T> { a: call.input(0), h: call.result(0), tau: call.result(1), status: call.status })
}

impl<T: Element> Job for Geqrf<T> {
    fn plan(&self, plan: &mut Builder) {
        qr::geqrf(plan, self.a, self.h, self.tau, self.status)
    }

    fn on_cpu(&self, member: &Member) {
        let qr = Householder::of(member.input(self.a), member.threads);
        member.finish([self.h, self.tau], qr.map(Householder::into_lapack_form), self.status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a])
    }
}
