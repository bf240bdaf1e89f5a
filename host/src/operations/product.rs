//! Aᴴ·B, which derivatives are made of.

use super::Length::Columns;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Statuses};
use crate::device::cpu::{Footprint, Matrix, Member, multiply};
use crate::methods::product::Multiply;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};
use faer::Accum;
use kernels_gpu::element::Element as _;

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

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(Product::<T> { a: call.input::<T>(0).adjoint(), b: call.input(1), c: call.result(0) })
}

impl<T: Element> Job for Product<T> {
    fn plan(&self, plan: &mut Builder) {
        Multiply::assign(self.c, self.a, self.b).plan_balanced(plan)
    }

    fn on_cpu(&self, member: &Member) {
        // In f32, a long sum after one large term would lose more than a GPU's partial sums do.
        let [a, b] = [self.a, self.b].map(|factor| Matrix::<T::Double>::copy_of(member.input(factor)));
        let mut c = Matrix::zeros(self.c.rows, self.c.columns);
        multiply(c.view_mut(), Accum::Replace, a.view(), b.view(), T::Double::ONE, member.threads);
        member.store(self.c, c.view());
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.b, self.c])
    }
}
