//! The X that minimises ‖A·X − B‖, of least norm if A is wide.

use super::Length::Columns;
use super::job::{is_empty, zero};
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Settings, Statuses};
use crate::device::cpu::{Footprint, Member, least_squares};
use crate::element::Tag;
use crate::methods::solve::{self, Fit};
use crate::plan::{Builder, Operand};
use crate::{Element, Error, Precision, Result};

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
        "A does not have full rank (its first {count} columns, or rows if it is wide, are dependent). The solution of \
         least norm exists at any rank: see least_norm, or driver=\"gelsy\" in Python. A tall A's rows, or a wide \
         A's columns, can also cause this if they are of very different scale"
    )
}

struct Lstsq<T: Element> {
    fit: Fit<T>,
    rcond: f64,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(Lstsq::<T> { fit: operands(call), rcond: rcond(T::TAG, call.settings)? })
}

/// The operands that every operation of least squares has.
pub(super) fn operands<T: Element>(call: &Call) -> Fit<T> {
    let (a, b, x, residuals) = (call.input(0), call.input(1), call.result(0), call.result(1));
    Fit { a, b, x, residuals, rank: Operand::absent(), status: call.status }
}

/// The default lies above the rounding of the products, which would make dependent columns look independent.
pub(super) fn rcond(element: Tag, settings: Settings) -> Result<f64> {
    let rcond = settings.rcond.unwrap_or(match (element, settings.precision) {
        (Tag::F64 | Tag::C128, _) => 32.0 * f64::EPSILON,
        (Tag::F32 | Tag::C64, Precision::Full) => 32.0 * f64::from(f32::EPSILON),
        (Tag::F32 | Tag::C64, Precision::SplitBf16) => 2f64.powi(-14),
        (Tag::F32 | Tag::C64, Precision::Tf32) => 2f64.powi(-9),
    });
    if (0.0..1.0).contains(&rcond) {
        return Ok(rcond);
    }
    Err(Error::Invalid(format!("rcond must be at least 0 and less than 1, and is {rcond}")))
}

/// Adds the launches for a problem of any shape.
pub(super) fn plan<T: Element>(plan: &mut Builder, Fit { a, b, x, residuals, status, .. }: Fit<T>, rcond: f64) {
    if is_empty(b) {
        zero(plan, x);
        zero(plan, residuals);
        zero(plan, status);
    } else if is_empty(a) {
        solve::without_unknowns(plan, b, residuals, status);
    } else {
        solve::lstsq(plan, a, b, x, residuals, rcond, status);
    }
}

impl<T: Element> Job for Lstsq<T> {
    fn plan(&self, builder: &mut Builder) {
        plan(builder, self.fit, self.rcond)
    }

    fn on_cpu(&self, member: &Member) {
        let Fit { a, b, x, residuals, status, .. } = self.fit;
        let (a, b) = (member.input(a), member.input(b));
        let refine = least_squares::refines(T::TAG, a.ncols(), b.ncols());
        member.finish_with_reals(x, residuals, least_squares::solve(a, b, self.rcond, refine, member.threads), status);
    }

    fn footprint(&self) -> Footprint {
        let Fit { a, b, x, .. } = self.fit;
        Footprint::of(&[a, a, a, b, b, b, b, x])
    }
}
