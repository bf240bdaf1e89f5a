//! log det(L·Lᴴ), from the diagonal of L.

use super::job::{is_empty, zero};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Statuses};
use crate::device::cpu::{Footprint, Member};
use crate::methods::cholesky;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};
use kernels_gpu::element::{Element as _, Scalar};

pub const DESCRIPTION: Description = Description {
    name: "log_determinant",
    inputs: &[Input("the factor", Role::Triangle)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the logarithm", Holds::Reals, &[])],
    statuses: Statuses::None,
    settings: &[],
    replaceable: None,
};

struct LogDeterminant<T: Element> {
    l: Operand<T>,
    out: Operand<T::Component>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(LogDeterminant::<T> { l: call.input(0), out: call.result(0) })
}

impl<T: Element> Job for LogDeterminant<T> {
    fn plan(&self, plan: &mut Builder) {
        if is_empty(self.l) {
            zero(plan, self.out);
            return;
        }
        cholesky::log_determinant(plan, self.l, self.out)
    }

    fn on_cpu(&self, member: &Member) {
        let l = member.input(self.l);
        let sum =
            (0..self.l.rows).fold(0.0, |sum, i| sum + l[(i, i)].converted::<T::Double>().signed_size().abs().ln());
        member.output(self.out).fill(T::Component::rounded_from(2.0 * sum));
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.out])
    }
}
