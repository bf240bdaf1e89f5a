//! Solves A·X = B, or X·A = B, for a triangular A.

use super::Length::{Columns, Rows};
use super::job::adjoint_if;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Setting, Statuses, Variant};
use crate::device::cpu::triangular::{self, Triangle};
use crate::device::cpu::{Footprint, Member};
use crate::methods::solve;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "solve_triangular",
    inputs: &[Input("A", Role::Triangle), Input("B", Role::Sides)],
    rule: Rule::SQUARE,
    results: |_| &[Output("X", Holds::Elements, &[Rows(1), Columns(1)])],
    statuses: Statuses::None,
    settings: &[Setting::Upper, Setting::Transposed, Setting::Adjoint, Setting::Right, Setting::UnitDiagonal],
    replaceable: Some(1),
};

/// `a·x = b`, from one triangle of `a`.
struct SolveTriangular<T> {
    a: Operand<T>,
    b: Operand<T>,
    x: Operand<T>,
    upper: bool,
    unit_diagonal: bool,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let Variant { upper, transposed, right, unit_diagonal, .. } = call.settings.variant;
    let is_turned = call.settings.variant.is_turned();
    let [b, x] = [call.input(1), call.result(0)].map(|operand| adjoint_if(right, operand));
    Ok(SolveTriangular::<T> {
        a: adjoint_if(is_turned, call.input::<T>(0).conjugated_if(transposed)),
        b,
        x,
        upper: upper != is_turned,
        unit_diagonal,
    })
}

impl<T: Element> Job for SolveTriangular<T> {
    fn plan(&self, plan: &mut Builder) {
        solve::triangular(plan, self.a, self.b, self.x, self.upper, self.unit_diagonal)
    }

    fn on_cpu(&self, member: &Member) {
        let a =
            Triangle { upper: self.upper, unit_diagonal: self.unit_diagonal, ..Triangle::lower(member.input(self.a)) };
        triangular::solve(a, member.output_from(self.b, self.x), member.threads);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.b])
    }
}
