//! Plans pivoting in global memory.

use super::Pivoted;
use crate::Element;
use crate::plan::Builder;
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::pivoted::instances;
use kernels_gpu::qr::pivoted::steps::{Arguments, STATE, SUMS};

/// One block takes all the steps of a matrix with up to so many elements. Two launches a step would cost more.
const MOST_ELEMENTS_ALONE: usize = 1 << 15;

/// Enough blocks on a multiprocessor to keep its memory busy.
const BUSY_BLOCKS: usize = 4;

/// The elements of a column that each lane of its crew should have, to repay the crew's shuffles.
const ELEMENTS_OF_A_LANE: usize = 8;

impl<T: Element> Pivoted<T> {
    /// Factors `h`, which is scaled.
    pub(super) fn take_steps(self, plan: &mut Builder, rcond: f64) {
        let [batch, rows, columns] = self.h.shape();
        let most_parts = (BUSY_BLOCKS * plan.device.multiprocessors).div_ceil(batch);
        let spreads = plan.tuning.pivoted_spread.unwrap_or(rows * columns > MOST_ELEMENTS_ALONE && most_parts > 1);
        let kernel = plan.instance(instances::steps());
        let width = rows.div_ceil(ELEMENTS_OF_A_LANE).next_power_of_two().min(32);
        let (sums, state) = (plan.scratch([batch, SUMS, columns]), plan.scratch([batch, 1, STATE]));

        let phases = 2 * self.tau.rows + 1;
        let together = if spreads { 1 } else { phases };
        for phase in (0..phases).step_by(together) {
            let parts = match spreads && phase % 2 == 0 {
                true => ((columns - phase / 2) * width).div_ceil(kernel.info.threads as usize).clamp(1, most_parts),
                false => 1,
            };
            plan.launch(kernel, Grid::blocks(batch * parts), move |at| Arguments {
                factors: self.bound(at),
                sums: at.batch(sums),
                state: at.batch(state),
                rcond: T::Component::rounded_from(rcond),
                first_phase: phase as u32,
                end_phase: (phase + together) as u32,
                parts: parts as u32,
                width_bits: width.ilog2(),
            });
        }
    }
}
