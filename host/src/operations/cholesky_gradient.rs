//! The backward pass of a Cholesky factorisation: from the gradient by L to the Hermitian one by A = L·Lᴴ.

use super::Length::{Columns, Rows};
use super::idle::Idle;
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses};
use crate::device::cpu::{Footprint, Member, inverse};
use crate::methods::cholesky;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "cholesky_gradient",
    inputs: &[Input("the factor", Role::Triangle), Input("its gradient", Role::Gradient)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the gradient", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::None,
    settings: &[Setting::Upper],
    replaceable: None,
};

/// It reads the lower triangles of `l` and `d_l`.
struct CholeskyGradient<T> {
    l: Operand<T>,
    d_l: Operand<T>,
    d_a: Operand<T>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let [l, d_l] = [0, 1].map(|index| adjoint_if(call.settings.variant.upper, call.input(index)));
    Ok(CholeskyGradient::<T> { l, d_l, d_a: call.result(0) })
}

impl<T: Element> CholeskyGradient<T> {
    fn idle(&self) -> Idle<T> {
        Idle { factor: self.l, cotangent: self.d_l, is_lower: true, gradients: [Some(self.d_a), None] }
    }
}

impl<T: Element> Job for CholeskyGradient<T> {
    fn plan(&self, plan: &mut Builder) {
        cholesky::gradient(plan, [self.l, self.d_l, self.d_a]);
        self.idle().plan(plan);
    }

    fn on_cpu(&self, member: &Member) {
        member.store(self.d_a, inverse::gradient(member.input(self.l), member.input(self.d_l), member.threads).view());
        self.idle().on_cpu(member);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.l, self.d_l, self.d_a])
    }
}
