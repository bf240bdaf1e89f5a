//! The backward pass of A = Q·R, for a square R that is not used itself. Every operand is transposed.
//!
//! dA = (dQ − Q·S)·R⁻ᴴ, where S is the Hermitian matrix with the lower triangle of dQᴴ·Q.

use super::Length::{Columns, Rows};
use super::idle::Idle;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Statuses};
use crate::device::cpu::triangular::{self, Triangle};
use crate::device::cpu::{Footprint, Matrix, Member, inverse, multiply};
use crate::methods::product::{Multiply, Written};
use crate::methods::solve;
use crate::plan::{Builder, Operand, copy};
use crate::{Element, Error, Result};
use faer::Accum;
use faer::reborrow::ReborrowMut;

pub const DESCRIPTION: Description = Description {
    name: "qr_gradient",
    inputs: &[Input("R", Role::Triangle), Input("the gradient by Q", Role::Sides), Input("Q", Role::Sides)],
    rule: Rule::SQUARE,
    results: |_| &[Output("the gradient", Holds::Elements, &[Rows(1), Columns(1)])],
    statuses: Statuses::None,
    settings: &[],
    replaceable: None,
};

/// `lᴴ·d_a = d_q − S·q`, from the lower triangles of `l` and of `d_q·qᴴ`.
struct QrGradient<T> {
    l: Operand<T>,
    d_q: Operand<T>,
    q: Operand<T>,
    d_a: Operand<T>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let [l, d_q, q] = [0, 1, 2].map(|index| call.input::<T>(index));
    if q.shape() != d_q.shape() {
        return Err(Error::Invalid("Q and the gradient by Q must have one shape".into()));
    }
    Ok(QrGradient { l, d_q, q, d_a: call.result(0) })
}

impl<T: Element> QrGradient<T> {
    fn idle(&self) -> Idle<T> {
        Idle { factor: self.l, cotangent: self.d_q, is_lower: false, gradients: [Some(self.d_a), None] }
    }
}

impl<T: Element> Job for QrGradient<T> {
    fn plan(&self, plan: &mut Builder) {
        let &QrGradient { l, d_q, q, d_a } = self;
        plan.scoped(|plan| {
            let (s, copied) = (plan.aligned_scratch(l.shape()), plan.beside(|plan| copy(plan, d_q, d_a)));
            Multiply { written: Written::Mirrored, ..Multiply::assign(s, d_q, q.adjoint()) }.plan_balanced(plan);
            plan.wait_for(&copied);
            Multiply::subtract(d_a, s, q).plan_balanced(plan);
        });
        solve::triangular(plan, l.adjoint(), d_a, d_a, true, false);
        self.idle().plan(plan);
    }

    fn on_cpu(&self, member: &Member) {
        let (d_q, q, mut s) = (member.input(self.d_q), member.input(self.q), Matrix::zeros(self.l.rows, self.l.rows));
        multiply(s.view_mut(), Accum::Replace, d_q, q.adjoint(), T::ONE, member.threads);
        inverse::mirror(s.view_mut());
        let mut d_a = member.output_from(self.d_q, self.d_a);
        multiply(d_a.rb_mut(), Accum::Add, s.view(), q, -T::ONE, member.threads);
        triangular::solve(Triangle::lower(member.input(self.l)).adjoint_if(true), d_a, member.threads);
        self.idle().on_cpu(member);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.l, self.l, self.q, self.d_q])
    }
}
