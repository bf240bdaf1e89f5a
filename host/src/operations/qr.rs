//! QR with explicit factors.

use super::Length::{Columns, Diagonal, Rows};
use super::job::{is_empty, zeros};
use super::{Call, Description, Holds, Input, Job, Output, QrMode, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Householder, Member};
use crate::methods::qr;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "qr",
    inputs: &[Input("A", Role::General)],
    rule: Rule::ANY,
    results: |variant| match variant.mode {
        QrMode::Reduced => &[Output("Q", Holds::Elements, &[Rows(0), Diagonal(0)]), REDUCED_R],
        QrMode::Complete => {
            &[Output("Q", Holds::Elements, &[Rows(0), Rows(0)]), Output("R", Holds::Elements, &[Rows(0), Columns(0)])]
        }
        QrMode::R => &[REDUCED_R],
    },
    statuses: Statuses::Negative,
    settings: &[Setting::Mode, Setting::Positive],
    replaceable: None,
};

const REDUCED_R: Output = Output("R", Holds::Elements, &[Diagonal(0), Columns(0)]);

struct Qr<T> {
    a: Operand<T>,
    q: Option<Operand<T>>,
    r: Operand<T>,
    positive: bool,
    status: Operand<i32>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let variant = call.settings.variant;
    let (q, r) =
        if variant.mode == QrMode::R { (None, call.result(0)) } else { (Some(call.result(0)), call.result(1)) };
    Ok(Qr::<T> { a: call.input(0), q, r, positive: variant.positive, status: call.status })
}

impl<T: Element> Job for Qr<T> {
    fn plan(&self, plan: &mut Builder) {
        let Qr { a, q, r, positive, status } = *self;
        if is_empty(a) {
            // The complete Q of no columns is the identity, and so is that of a column of zeros.
            let (a, r) = (zeros(plan, [a.batch, a.rows, 1]), plan.scratch([a.batch, a.rows, 1]));
            return qr::explicit(plan, a, q, r, true, status);
        }
        qr::explicit(plan, a, q, r, positive, status)
    }

    fn on_cpu(&self, member: &Member) {
        let Qr { a, q, r, positive, status } = *self;
        let q = q.unwrap_or(a.block(0..a.rows, 0..0));
        let qr = Householder::of(member.input(a), member.threads);
        member.finish([q, r], qr.map(|qr| qr.explicit(q.columns, r.rows, positive)), status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.q.unwrap_or(self.r), self.r])
    }
}
