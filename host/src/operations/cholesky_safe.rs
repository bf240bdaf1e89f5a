//! The Cholesky factor of A, or else of A plus the first of a series of growing jitters that succeeds.

use super::Length::{Columns, Rows};
use super::job::{adjoint_if, is_empty, zero};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{self, Footprint, Member};
use crate::methods::cholesky;
use crate::plan::{Builder, Operand};
use crate::{Element, Error, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_safe",
    inputs: &[Input("A", Role::Definite)],
    rule: Rule::SQUARE,
    results: |_| {
        &[Output("the factor", Holds::Elements, &[Rows(0), Columns(0)]), Output("the jitter", Holds::Reals, &[])]
    },
    statuses: Statuses::Positive(super::cholesky::indefinite),
    settings: &[Setting::Upper, Setting::Jitter, Setting::Tries],
    replaceable: None,
};

const DEFAULT_TRIES: usize = 6;

/// Each try may have launches of its own, so their number is bounded. This many span more than the range of f32.
const MOST_TRIES: usize = 100;

/// It reads the lower triangle of `a`, and zeroes the upper one of `l`.
struct CholeskySafe<T: Element> {
    a: Operand<T>,
    l: Operand<T>,
    used: Operand<T::Component>,
    first: f64,
    tries: u32,
    status: Operand<i32>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let (first, tries) = (super::cholesky::jitter::<T>(call.settings)?, call.settings.tries.unwrap_or(DEFAULT_TRIES));
    if first < 0.0 {
        return Err(Error::Invalid(format!("the first jitter to try cannot be negative, and is {first:e}")));
    }
    if tries > MOST_TRIES {
        return Err(Error::Invalid(format!("tries must be at most {MOST_TRIES}, and is {tries}")));
    }
    let [a, l] = [call.input(0), call.result(0)].map(|operand| adjoint_if(call.settings.variant.upper, operand));
    Ok(CholeskySafe::<T> { a, l, used: call.result(1), first, tries: tries as u32, status: call.status })
}

impl<T: Element> Job for CholeskySafe<T> {
    fn plan(&self, plan: &mut Builder) {
        let CholeskySafe { a, l, used, first, tries, status } = *self;
        if is_empty(a) {
            zero(plan, used);
            zero(plan, status);
            return;
        }
        cholesky::factor_safely(plan, a, l, cholesky::Retries { first, tries, used }, status)
    }

    fn on_cpu(&self, member: &Member) {
        let outcome = cpu::cholesky::factor_safely(member.input(self.a), self.first, self.tries, member.threads);
        member.finish_with_reals(self.l, self.used, outcome, self.status);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a])
    }
}
