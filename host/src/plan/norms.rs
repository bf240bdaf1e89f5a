//! Plans the norms of columns.

use super::{Builder, Operand, Shifts, cut};
use crate::Element;
use kernels_gpu::norms;

/// Gives `norms`, a column, the norm of each column of `a`, shifted.
pub fn column_norms<T: Element>(
    plan: &mut Builder,
    a: Operand<T>,
    shifts: Shifts,
    norms: Operand<T::Component>,
    status: Operand<i32>,
) {
    let (cut, grid) = cut(plan, a, a);
    let launch = |plan: &mut Builder, norms, shifts: Shifts, status| {
        plan.launch(plan.instance(norms::instances()), grid, move |at| norms::Arguments {
            a: at.batch(a),
            norms: at.batch(norms),
            shifts: shifts.bound(at),
            status: at.batch(status),
            cut,
        })
    };
    if cut.parts == 1 {
        return launch(plan, norms.transposed(), shifts, status);
    }
    plan.scoped(|plan| {
        let of_parts = plan.scratch([a.batch, cut.parts as usize, a.columns]);
        launch(plan, of_parts, Shifts::none(), Operand::absent());
        column_norms(plan, of_parts, shifts, norms, status)
    })
}
