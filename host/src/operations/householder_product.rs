//! The first columns of the Q of `geqrf`'s reflectors, as many as H has.

use super::Length::{Columns, Rows};
use super::job::is_empty;
use super::{Call, Description, Holds, Input, Job, Output, Role, Rule, Statuses};
use crate::device::cpu::{Footprint, ImplicitQ, Matrix, Member};
use crate::methods::qr;
use crate::plan::{Builder, MatrixCopy, Operand, Part};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "householder_product",
    inputs: &[Input("H", Role::Reflectors), Input("tau", Role::Scales)],
    rule: Rule { words: "have no more columns than rows", allows: |rows, columns| columns <= rows },
    results: |_| &[Output("Q", Holds::Elements, &[Rows(0), Columns(0)])],
    statuses: Statuses::None,
    settings: &[],
    replaceable: None,
};

struct HouseholderProduct<T> {
    h: Operand<T>,
    tau: Operand<T>,
    q: Operand<T>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    Ok(HouseholderProduct::<T> { h: call.input(0), tau: call.input(1), q: call.result(0) })
}

impl<T: Element> Job for HouseholderProduct<T> {
    fn plan(&self, plan: &mut Builder) {
        if is_empty(self.tau) {
            MatrixCopy::new(Part::Identity, self.h, self.q).plan(plan);
            return;
        }
        qr::form_q(plan, [self.h, self.tau], self.q, false)
    }

    fn on_cpu(&self, member: &Member) {
        let mut q = Matrix::zeros(self.q.rows, self.q.columns);
        q.view_mut().diagonal_mut().fill(T::ONE);
        ImplicitQ { h: member.input(self.h), tau: &member.vector(self.tau), transposed: false }
            .form(q.view_mut(), member.threads);
        member.store(self.q, q.view());
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.h, self.q])
    }
}
