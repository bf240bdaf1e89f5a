//! The last step of a job whose kernels leave the results of a failed matrix half written.

use super::{Builder, Operand};
use crate::Element;
use kernels_gpu::entry::Grid;
use kernels_gpu::poison::{Arguments, THREADS, instances};

/// A thread fills about so many elements of a failed matrix, unless a whole block has more to fill.
const SHARE: usize = 64;

/// Adds the launches that fill `results` with NaN for each matrix whose status is not zero.
pub fn poison<T: Element>(plan: &mut Builder, status: Operand<i32>, results: &[Operand<T>]) {
    poison_after_attempts(plan, [status, Operand::absent()], results);
}

/// The same for a `result` and its `reals`, such as norms. First the statuses of a `second` attempt, which may be absent,
/// are merged into the positive ones of `status`.
pub fn poison_with_reals<T: Element>(
    plan: &mut Builder,
    [status, second]: [Operand<i32>; 2],
    result: Operand<T>,
    reals: Operand<T::Component>,
) {
    if T::IS_COMPLEX {
        poison_after_attempts(plan, [status, second], &[result]);
        poison(plan, status, &[reals])
    } else {
        poison_after_attempts(plan, [status, second], &[result, reals.cast()])
    }
}

fn poison_after_attempts<T: Element>(plan: &mut Builder, [status, second]: [Operand<i32>; 2], results: &[Operand<T>]) {
    for pair in results.chunks(2) {
        let pair = [pair[0], pair.get(1).copied().unwrap_or(pair[0].block(0..0, 0..0))];
        let elements: usize = pair.iter().map(|result| result.rows * result.columns).sum();
        let crew = elements.div_ceil(SHARE).next_power_of_two().min(THREADS as usize);
        let grid = Grid::blocks((status.batch * crew).div_ceil(THREADS as usize));
        plan.launch(plan.instance(instances()), grid, move |at| Arguments {
            status: at.batch(status),
            second: at.batch(second),
            results: pair.map(|result| at.batch(result)),
            crew_bits: crew.ilog2(),
        });
    }
}
