//! The Cholesky factor: L·Lᴴ = A + jitter·I.

use super::Length::{Columns, Rows};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Settings, Statuses};
use crate::device::cpu::{self, Footprint, Member};
use crate::methods::cholesky;
use crate::plan::{Builder, Operand};
use crate::{Element, Error, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky",
    inputs: &[Input("A", Role::Definite)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the factor", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::Positive(indefinite),
    settings: &[Setting::Upper, Setting::Jitter],
    replaceable: Some(0),
};

pub(super) fn indefinite(order: i32) -> String {
    format!("the input is not positive-definite (the leading minor of order {order} is not positive-definite)")
}

/// It reads the lower triangle of `a`, and zeroes the upper one of `l`.
struct Cholesky<T> {
    a: Operand<T>,
    l: Operand<T>,
    jitter: f64,
    status: Operand<i32>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let [a, l] = [call.input(0), call.result(0)].map(|operand| adjoint_if(call.settings.variant.upper, operand));
    Ok(Cholesky::<T> { a, l, jitter: jitter::<T>(call.settings)?, status: call.status })
}

/// The jitter, if it is finite in `T`.
pub(super) fn jitter<T: Element>(Settings { jitter, .. }: Settings) -> Result<f64> {
    let largest = if T::TAG.is_double() { f64::MAX } else { f32::MAX.into() };
    if jitter.abs() <= largest {
        return Ok(jitter);
    }
    Err(Error::Invalid(format!("the jitter must be finite in {}, and is {jitter:e}", T::DATA_TYPE)))
}

impl<T: Element> Job for Cholesky<T> {
    fn plan(&self, plan: &mut Builder) {
        cholesky::factor(plan, self.a, self.l, self.jitter, self.status)
    }

    fn on_cpu(&self, member: &Member) {
        let factor = cpu::cholesky::factor(member.input(self.a), self.jitter, member.threads);
        member.finish([self.l], factor.map(|l| [l]), self.status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a])
    }
}
