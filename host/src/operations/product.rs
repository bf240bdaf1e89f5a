//! Aᵀ·B, which derivatives are made of.

use super::Length::Columns;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Statuses};
use crate::device::cpu::{Footprint, Member, multiply};
use crate::methods::product::Multiply;
use crate::plan::{Builder, Operand};
use crate::{Real, Result};
use faer::Accum;

pub const DESCRIPTION: Description = Description {
    name: "product",
    inputs: &[Input("A", Role::General), Input("B", Role::Sides)],
    rule: Rule::ANY,
    results: |_| &[Output("the product", Holds::Elements, &[Columns(0), Columns(1)])],
    statuses: Statuses::None,
    settings: &[],
    replaceable: None,
};

/// `c = a·b`.
struct Product<T> {
    a: Operand<T>,
    b: Operand<T>,
    c: Operand<T>,
}

pub fn bind<T: Real>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(Product::<T> { a: call.input::<T>(0).adjoint(), b: call.input(1), c: call.result(0) })
}

impl<T: Real> Job for Product<T> {
    fn plan(&self, plan: &mut Builder) {
        Multiply::assign(self.c, self.a, self.b).plan_balanced(plan)
    }

    fn on_cpu(&self, member: &Member) {
        let (a, b) = (member.input(self.a), member.input(self.b));
        multiply(member.output(self.c), Accum::Replace, a, b, T::ONE, member.threads);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.b])
    }
}
