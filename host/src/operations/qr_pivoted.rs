//! QR with column pivoting: A[:, P] = Q·R.

use super::Length::{self, Columns, Rows};
use super::{Call, Description, Holds, Input, Job, Output, QrMode, Role, Rule, Setting, Statuses, lstsq};
use crate::device::cpu::pivoted_qr::Pivoted;
use crate::device::cpu::{Footprint, Member};
use crate::methods::qr::pivoted;
use crate::plan::{Builder, Operand};
use crate::{Element, Result};

pub const DESCRIPTION: Description = Description {
    name: "qr_pivoted",
    inputs: &[Input("A", Role::General)],
    rule: Rule::ANY,
    results: |variant| match variant.mode {
        QrMode::Reduced => {
            &[Output("Q", Holds::Elements, &[Rows(0), Length::KEPT]), REDUCED_R, Output::PERMUTATION, Output::RANK]
        }
        QrMode::Complete => &[
            Output("Q", Holds::Elements, &[Rows(0), Rows(0)]),
            Output("R", Holds::Elements, &[Rows(0), Columns(0)]),
            Output::PERMUTATION,
            Output::RANK,
        ],
        QrMode::R => &[REDUCED_R, Output::PERMUTATION, Output::RANK],
    },
    statuses: Statuses::Negative,
    settings: &[Setting::Mode, Setting::MaxRank, Setting::Rcond],
    replaceable: None,
};

const REDUCED_R: Output = Output("R", Holds::Elements, &[Length::KEPT, Columns(0)]);

struct QrPivoted<T> {
    a: Operand<T>,
    /// It has no columns if only R is wanted.
    q: Operand<T>,
    r: Operand<T>,
    permutation: Operand<i64>,
    rank: Operand<i64>,
    rcond: f64,
    status: Operand<i32>,
}

pub fn bind<T: Element>(call: &Call) -> Result<impl Job + use<T>> {
    let (a, r) = (call.input(0), usize::from(call.settings.variant.mode != QrMode::R));
    Ok(QrPivoted::<T> {
        a,
        q: if r > 0 { call.result(0) } else { a.block(0..a.rows, 0..0) },
        r: call.result(r),
        permutation: call.result(r + 1),
        rank: call.result(r + 2),
        rcond: lstsq::rcond(T::TAG, call.settings)?,
        status: call.status,
    })
}

impl<T: Element> Job for QrPivoted<T> {
    fn plan(&self, plan: &mut Builder) {
        let QrPivoted { a, q, r, permutation, rank, rcond, status } = *self;
        pivoted::Pivoting { a, steps: r.rows, rcond, permutation, rank, status }.explicit(plan, q, r)
    }

    fn on_cpu(&self, member: &Member) {
        let QrPivoted { a, q, r, permutation, rank, rcond, status } = *self;
        let pivoted = Pivoted::of(member.input(a), rcond, Some(r.rows), member.threads);
        let factors = pivoted.as_ref().map(|pivoted| pivoted.qr.explicit(q.columns, r.rows, false));
        let succeeded = member.finish([q, r], factors.map_err(|&status| status), status);
        let (order, found) = match pivoted {
            Ok(pivoted) if succeeded => (pivoted.order, pivoted.rank),
            _ => ((0..a.columns).collect(), 0),
        };
        member.store_indices(permutation, order);
        member.store_indices(rank, [found]);
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(&[self.a, self.q, self.r])
    }
}
