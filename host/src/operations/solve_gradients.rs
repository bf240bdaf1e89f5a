//! The backward pass of a triangular solve A·X = B, from the gradient by X: to the one by B, or to those by A and B.

use super::Length::{Columns, Rows};
use super::idle::Idle;
use super::job::{adjoint_if, is_empty};
use super::{Call, Description, Holds, Input, Job, Output, Role, Variant, solve_triangular};
use crate::device::cpu::triangular::{self, Triangle};
use crate::device::cpu::{Footprint, Member, multiply};
use crate::methods::product::{Multiply, Written};
use crate::methods::solve;
use crate::plan::{Builder, MatrixCopy, Operand, Part, copy};
use crate::{Element, Error, Result};
use faer::Accum;
use faer::reborrow::ReborrowMut;

const A: Input = Input("A", Role::Triangle);
const BY_X: Input = Input("the gradient by X", Role::Sides);
const BY_B: Output = Output("the gradient by B", Holds::Elements, &[Rows(1), Columns(1)]);

pub mod by_sides {
    use super::*;

    pub const DESCRIPTION: Description = Description {
        name: "sides_gradient",
        inputs: &[A, BY_X],
        results: |_| &[BY_B],
        replaceable: None,
        ..solve_triangular::DESCRIPTION
    };

    pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
        Ok(Gradients::<T>::new(call))
    }
}

pub mod by_both {
    use super::*;

    pub const DESCRIPTION: Description = Description {
        name: "solve_gradients",
        inputs: &[A, BY_X, Input("X", Role::Sides)],
        results: |_| &[BY_B, Output("the gradient by A", Holds::Elements, &[Rows(0), Columns(0)])],
        ..by_sides::DESCRIPTION
    };

    pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
        let (job, Variant { transposed, right, .. }) = (Gradients::<T>::new(call), call.settings.variant);
        let d_a = adjoint_if(call.settings.variant.is_turned(), call.result::<T>(1).conjugated_if(transposed));
        let x = adjoint_if(right, call.input(2));
        if x.shape() != job.d_x.shape() {
            return Err(Error::Invalid("X and the gradient by X must have one shape".into()));
        }
        Ok(Gradients { of_triangle: Some([x, d_a]), ..job })
    }
}

/// `aᴴ·d_b = d_x`, from one triangle of `a`. The same triangle of `d_a` is that of `−d_b·xᴴ`, and the rest is zero.
struct Gradients<T> {
    a: Operand<T>,
    d_x: Operand<T>,
    d_b: Operand<T>,
    /// `x` and `d_a`.
    of_triangle: Option<[Operand<T>; 2]>,
    upper: bool,
    unit_diagonal: bool,
}

impl<T: Element> Gradients<T> {
    fn new(call: &Call) -> Self {
        let Variant { upper, transposed, right, unit_diagonal, .. } = call.settings.variant;
        let (is_turned, [d_x, d_b]) =
            (call.settings.variant.is_turned(), [call.input(1), call.result(0)].map(|it| adjoint_if(right, it)));
        let a = adjoint_if(is_turned, call.input::<T>(0).conjugated_if(transposed));
        Gradients { a, d_x, d_b, of_triangle: None, upper: upper != is_turned, unit_diagonal }
    }

    /// `[c, left, right]`, where `c` is `d_a` or its adjoint, and its lower triangle is that of `−left·rightᴴ`.
    fn lower_product(&self) -> Option<[Operand<T>; 3]> {
        let [x, d_a] = self.of_triangle?;
        Some(if self.upper { [d_a.adjoint(), x, self.d_b] } else { [d_a, self.d_b, x] })
    }

    /// A unit diagonal is not read, so it shows no failure.
    fn idle(&self) -> Option<Idle<T>> {
        let gradients = [Some(self.d_b), self.of_triangle.map(|[_, d_a]| d_a)];
        (!self.unit_diagonal).then_some(Idle { factor: self.a, cotangent: self.d_x, is_lower: false, gradients })
    }
}

impl<T: Element> Job for Gradients<T> {
    fn plan(&self, plan: &mut Builder) {
        let zeroed = plan.beside(|plan| match self.lower_product() {
            Some([c, ..]) if self.unit_diagonal || is_empty(self.d_x) => copy(plan, c.nothing(), c),
            Some([c, ..]) => MatrixCopy::new(Part::Cleared, c.transposed(), c.transposed()).plan(plan),
            None => (),
        });
        if is_empty(self.d_x) {
            return;
        }
        solve::triangular(plan, self.a.adjoint(), self.d_x, self.d_b, !self.upper, self.unit_diagonal);
        plan.wait_for(&zeroed);
        if let Some([c, left, right]) = self.lower_product() {
            let skipped = usize::from(self.unit_diagonal);
            let c = c.block(skipped..c.rows, 0..c.columns - skipped);
            let right = right.block(0..c.columns, 0..right.columns).adjoint();
            let product = Multiply::assign(c, left.from(skipped, 0), right);
            Multiply { written: Written::Lower, factor: -1.0, ..product }.plan_balanced(plan);
        }
        self.idle().into_iter().for_each(|idle| idle.plan(plan));
    }

    fn on_cpu(&self, member: &Member) {
        let a =
            Triangle { upper: self.upper, unit_diagonal: self.unit_diagonal, ..Triangle::lower(member.input(self.a)) };
        triangular::solve(a.adjoint_if(true), member.output_from(self.d_x, self.d_b), member.threads);
        if let Some([c, left, right]) = self.lower_product() {
            let (mut c, left, right) = (member.output(c), member.input(left), member.input(right));
            multiply(c.rb_mut(), Accum::Replace, left, right.adjoint(), -T::ONE, member.threads);
            (0..c.ncols()).for_each(|j| c.rb_mut().get_mut(..j + usize::from(self.unit_diagonal), j).fill(T::ZERO));
        }
        self.idle().into_iter().for_each(|idle| idle.on_cpu(member));
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.d_x])
    }
}
