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
    into_either(plan, a, shifts, (norms, Operand::absent()), status)
}

/// The norms in f64, with all its digits.
pub fn wide_column_norms<T: Element>(plan: &mut Builder, a: Operand<T>, norms: Operand<f64>) {
    into_either(plan, a, Shifts::none(), (Operand::absent(), norms), Operand::absent())
}

/// Norms in the element's own precision, and in f64. One of the two is absent.
type Norms<T> = (Operand<<T as Element>::Component>, Operand<f64>);

fn into_either<T: Element>(plan: &mut Builder, a: Operand<T>, shifts: Shifts, norms: Norms<T>, status: Operand<i32>) {
    let (cut, grid) = cut(plan, a, a);
    let launch = |plan: &mut Builder, (plain, wide): Norms<T>, shifts: Shifts, status| {
        plan.launch(plan.instance(norms::instances()), grid, move |at| norms::Arguments {
            a: at.batch(a),
            norms: at.batch(plain),
            wide_norms: at.batch(wide),
            shifts: shifts.bound(at),
            status: at.batch(status),
            cut,
        })
    };
    if cut.parts == 1 {
        return launch(plan, (norms.0.transposed(), norms.1.transposed()), shifts, status);
    }
    plan.scoped(|plan| {
        let shape = [a.batch, cut.parts as usize, a.columns];
        if norms.1.rows > 0 {
            let of_parts = plan.scratch(shape);
            launch(plan, (Operand::absent(), of_parts), Shifts::none(), Operand::absent());
            column_norms(plan, of_parts, shifts, norms.1, status)
        } else {
            let of_parts = plan.scratch(shape);
            launch(plan, (of_parts, Operand::absent()), Shifts::none(), Operand::absent());
            column_norms(plan, of_parts, shifts, norms.0, status)
        }
    })
}
