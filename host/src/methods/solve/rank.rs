//! Plans the rank status of a triangular factor.

use crate::Element;
use crate::plan::{Builder, Operand};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::global::Global;
use kernels_gpu::solve::instances;
use kernels_gpu::solve::rank::{Arguments, THREADS, TURN_ROWS};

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
        let (turns, segments) = (plan.scratch([r.batch, TURN_ROWS, r.columns]), r.columns.div_ceil(THREADS as usize));
        let is_starved = segments > 2 && r.batch < 4 * plan.device.multiprocessors;
        let words = plan.tuning.triangular_relay.unwrap_or(is_starved).then(|| plan.scratch([1, 1, 1 + r.batch]));
        words.into_iter().for_each(|words| plan.zero(words));
        let ([r], grid) = (Operand::first_plain([r]), Grid::blocks(r.batch * words.map_or(1, |_| segments)));
        plan.launch(plan.instance(instances::rank()), grid, move |at| {
            let [refused, words] = [refused, words].map(|word| word.map_or(Global::new(0), |word| at.pointer(word)));
            let rcond = T::Component::rounded_from(rcond);
            Arguments { r: at.batch(r), turns: at.batch(turns), status: at.batch(status), rcond, refused, words }
        });
    });
}
