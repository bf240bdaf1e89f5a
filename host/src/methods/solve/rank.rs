//! Plans the rank status of a triangular factor.

use crate::Element;
use crate::plan::{Builder, Operand};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::global::Global;
use kernels_gpu::solve::instances;
use kernels_gpu::solve::rank::{Arguments, SUMS};

/// Where `status` is 0, sets it to the first j at which the first j columns of the upper triangle `r`, scaled to unit
/// norm, have an estimated condition past `1/rcond`. It raises the word `refused`, if there is one, when it does.
#[doc(alias = "laic1")]
pub fn check<T: Element>(
    plan: &mut Builder,
    r: Operand<T>,
    rcond: f64,
    status: Operand<i32>,
    refused: Option<Operand<u32>>,
) {
    if !r.is_shared() {
        return check_each(plan, r, rcond, status, refused);
    }
    // A shared triangle is checked once. Only if it fails is it checked again for each status.
    plan.scoped(|plan| {
        let verdict = plan.scratch([1; 3]);
        plan.zero(verdict);
        check_each(plan, r.distinct(), rcond, verdict, None);
        plan.only_if(verdict.words(), |plan| check_each(plan, r, rcond, status, refused));
    })
}

fn check_each<T: Element>(
    plan: &mut Builder,
    r: Operand<T>,
    rcond: f64,
    status: Operand<i32>,
    refused: Option<Operand<u32>>,
) {
    plan.scoped(|plan| {
        let sums = plan.scratch([r.batch, SUMS, r.columns]);
        // The estimate is a chain, so a large batch wants many small blocks. The other threads only feed it.
        let is_small = r.columns <= 32 || (r.columns <= 512 && r.batch > 2 * plan.device.multiprocessors);
        plan.launch(&instances::rank()[usize::from(!is_small)], Grid::blocks(r.batch), move |at| Arguments {
            r: at.batch(r),
            sums: at.batch(sums),
            status: at.batch(status),
            rcond: T::Component::rounded_from(rcond),
            refused: refused.map_or(Global::new(0), |word| at.pointer(word)),
        });
    });
}
