//! The X that minimises ‖A·X − B‖, of least norm if A is wide.

use super::Length::Columns;
use super::job::{is_empty, zero};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Settings, Statuses};
use crate::device::cpu::{Footprint, Member, least_squares};
use crate::element::Tag;
use crate::methods::solve;
use crate::plan::{Builder, Operand};
use crate::{Error, Precision, Real, Result};

pub const DESCRIPTION: Description = Description {
    name: "lstsq",
    inputs: &[Input("A", Role::General), Input("B", Role::Sides)],
    rule: Rule::ANY,
    results: |_| {
        &[
            Output("X", Holds::Elements, &[Columns(0), Columns(1)]),
            Output("the residual norms", Holds::Reals, &[Columns(1)]),
        ]
    },
    statuses: Statuses::Positive(dependent),
    settings: &[Setting::Rcond],
    replaceable: None,
};

pub(super) fn dependent(count: i32) -> String {
    format!(
        "A does not have full rank (its first {count} columns, or rows if it is wide, are dependent). A tall A's rows, or \
         a wide A's columns, can also cause this if they are of very different scale"
    )
}

struct Lstsq<T> {
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    residuals: Operand<T>,
    rcond: f64,
    status: Operand<i32>,
}

pub fn bind<T: Real>(call: &Call) -> Result<impl Job + use<T>> {
    let (rcond, status) = (rcond(T::TAG, call.settings)?, call.status);
    Ok(Lstsq::<T> { a: call.input(0), b: call.input(1), x: call.result(0), residuals: call.result(1), rcond, status })
}

/// The default lies above the rounding of the products, which would make dependent columns look independent.
pub(super) fn rcond(element: Tag, settings: Settings) -> Result<f64> {
    let rcond = settings.rcond.unwrap_or(match (element, settings.precision) {
        (Tag::F64, _) => 32.0 * f64::EPSILON,
        (Tag::F32, Precision::Full) => 32.0 * f64::from(f32::EPSILON),
        (Tag::F32, Precision::SplitBf16) => 2f64.powi(-14),
        (Tag::F32, Precision::Tf32) => 2f64.powi(-9),
    });
    if (0.0..1.0).contains(&rcond) {
        return Ok(rcond);
    }
    Err(Error::Invalid(format!("rcond must be at least 0 and less than 1, and is {rcond}")))
}

impl<T: Real> Job for Lstsq<T> {
    fn plan(&self, plan: &mut Builder) {
        let Lstsq { a, b, x, residuals, rcond, status } = *self;
        if is_empty(b) {
            zero(plan, x);
            zero(plan, residuals);
            zero(plan, status);
            return;
        }
        if is_empty(a) {
            solve::without_unknowns(plan, b, residuals, status);
            return;
        }
        solve::lstsq(plan, a, b, x, residuals, rcond, status)
    }

    fn on_cpu(&self, member: &Member) {
        let Lstsq { a, b, x, residuals, rcond, status } = *self;
        let refine = match T::TAG {
            Tag::F32 => false, // Results that are rounded from f64 have digits to spare.
            Tag::F64 => true,
        };
        let solution = least_squares::solve(member.input(a), member.input(b), rcond, refine, member.threads);
        member.finish([x, residuals], solution, status);
    }

    fn footprint(&self) -> Footprint {
        let Lstsq { a, b, x, .. } = *self;
        Footprint::of(&[a, a, a, b, b, b, b, x])
    }
}
