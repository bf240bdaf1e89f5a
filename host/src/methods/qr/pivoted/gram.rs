//! Plans the choice of an f32 matrix's pivots from its Gram matrix in f64 ([`kernels_gpu::qr::pivoted::gram`]).

use super::Pivoted;
use crate::methods::product::{Multiply, Written};
use crate::plan::{Bindings, Builder, Measure, Operand, cut};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::hw::warp::LANES;
use kernels_gpu::qr::pivoted::gram::{Arguments, FILLING_THREADS, LARGEST_CLUSTER, Record, steps_within};
use kernels_gpu::qr::pivoted::{instances, widening};

/// With fewer steps between them, the products would cost as much as steps on the matrix itself.
const FEWEST_STEPS: usize = 6;

/// Up to so many columns, each pivot is the longest column, whatever that costs.
const MOST_STRICT_COLUMNS: usize = 256;

/// How one launch holds the columns that are left.
struct Holder {
    kernel: &'static Kernel<Arguments>,
    blocks: usize,
    span: usize,
    steps: usize,
}

impl Holder {
    /// The smallest kernel with a thread for each column, or else the largest.
    fn of(plan: &Builder, columns: usize) -> Holder {
        let kernels = plan.usable(instances::gram::<f32>());
        let wanted = plan.tuning.pivoted_cluster;
        let kernel = kernels.clone().find(|it| it.room.columns >= columns && wanted.is_none()).or(kernels.last());
        let kernel = kernel.expect("the Gram matrix has a portable kernel");
        let most = if kernel.info.needs.is_empty() { 1 } else { plan.device.largest_cluster.min(LARGEST_CLUSTER) };
        let enough = wanted.unwrap_or(columns.div_ceil(kernel.room.columns));
        let blocks = enough.next_power_of_two().min(1 << most.ilog2());
        let span = columns.div_ceil(blocks).next_multiple_of(LANES as usize);
        let steps = steps_within(kernel.room.rows, span).min(plan.tuning.pivoted_block.unwrap_or(usize::MAX));
        Holder { kernel, blocks, span, steps }
    }
}

/// Whether the device has room for a useful block of steps on so many columns.
pub fn holds(plan: &Builder, columns: usize) -> bool {
    Holder::of(plan, columns).steps >= FEWEST_STEPS
}

impl Pivoted<f32> {
    /// Sets the permutation, the rank and the shifts, and fills `h` with the scaled columns of `a` in their order.
    pub(super) fn order_by_gram(self, plan: &mut Builder, a: Operand<f32>, steps: usize, rcond: f64) {
        let [batch, _, columns] = a.shape();
        let (wide, gram) = (plan.joinable_scratch::<f64>(a.shape()), plan.aligned_scratch([batch, columns, columns]));
        let convert = |plan: &mut Builder, narrow, permutation| {
            let (cut, grid) = cut(plan, narrow, wide);
            plan.launch(plan.instance(instances::convert::<f32>()), grid, move |at| widening::Arguments {
                narrow: at.batch(narrow),
                wide: at.batch(wide),
                shifts: self.shifts.bound(at),
                permutation: at.batch(permutation),
                cut,
            })
        };
        Measure::new(a, self.shifts).plan(plan);
        convert(plan, a, Operand::absent());
        Multiply { written: Written::Lower, ..Multiply::assign(gram, wide.transposed(), wide) }.plan(plan);

        let (records, state) = (plan.scratch::<Record>([batch, columns, 1]), plan.scratch([batch, 3, 1]));
        let mut first = 0;
        while first < steps {
            let (gram, Holder { kernel, blocks, span, steps: most }) =
                (gram.from(first, first), Holder::of(plan, columns - first));
            let count = (steps - first).div_ceil((steps - first).div_ceil(most));
            plan.scoped(|plan| {
                let (rows, moves) =
                    (plan.aligned_scratch([batch, gram.rows, count]).transposed(), plan.scratch([batch, gram.rows, 1]));
                let arguments = move |at: &Bindings| Arguments {
                    factors: self.bound(at),
                    gram: at.batch(gram),
                    rows: at.batch(rows),
                    moves: at.batch(moves),
                    records: at.batch(records),
                    state: at.batch(state),
                    rcond: rcond as f32,
                    first: first as u32,
                    is_lenient: columns > MOST_STRICT_COLUMNS,
                    span: span as u32,
                };
                plan.launch(kernel, Grid::clusters(batch, blocks), arguments);
                if first + count < steps {
                    let grid = Grid::blocks(batch * count * gram.rows.div_ceil(FILLING_THREADS as usize));
                    plan.launch(plan.instance(instances::fill_holes::<f32>()), grid, arguments);
                    let (rest, rows) = (gram.from(count, count), rows.from(0, count));
                    Multiply { written: Written::Lower, ..Multiply::subtract(rest, rows.transposed(), rows) }
                        .plan(plan);
                }
            });
            first += count;
        }
        convert(plan, self.h, self.permutation);
    }
}
