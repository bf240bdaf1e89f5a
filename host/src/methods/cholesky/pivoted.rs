//! Plans Cholesky with pivoting: who takes the steps, and where a matrix product takes over their sums.

use crate::Element;
use crate::methods::product::{Multiply, Written};
use crate::plan::{Bindings, Builder, Operand};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::pivoted::{Arguments, EDGE_ROWS, STATE_WORDS};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::global::Global;

/// Handing a step on between blocks takes about as long as a block takes over three turns of rows.
const MOST_TURNS_ALONE: usize = 3;

/// With this many matrices for each multiprocessor, a block for each already fills the GPU.
const BUSY_BLOCKS: usize = 2;

/// A product forms the sums of all columns. It pays only if one in so many may become a pivot's.
const SPARSEST_USE: usize = 4;

/// The outputs are those of [`Operation::CholeskyPivoted`](crate::Operation::CholeskyPivoted). `l` may have no columns.
#[derive(Clone, Copy)]
pub struct Pivoted<T> {
    pub a: Operand<T>,
    pub l: Operand<T>,
    pub permutation: Operand<i64>,
    pub rank: Operand<i64>,
    pub tolerance: Option<f64>,
    pub status: Operand<i32>,
}

impl<T: Element> Pivoted<T> {
    pub fn add_to(self, plan: &mut Builder) {
        plan.scoped(|plan| self.plan_in_scope(plan))
    }

    fn plan_in_scope(self, plan: &mut Builder) {
        let Pivoted { a, l, permutation, rank, tolerance, status } = self;
        let [batch, order, steps] = l.shape();
        let spread = plan.instance(instances::pivoted_spread());
        let threads = spread.info.threads as usize;
        let is_starved = order > MOST_TURNS_ALONE * threads && batch < BUSY_BLOCKS * plan.device.multiprocessors;
        let (kernel, part_rows) = if plan.tuning.cholesky_spread.unwrap_or(is_starved) {
            (spread, plan.tuning.cholesky_block.unwrap_or(order.div_ceil(threads).next_multiple_of(threads)))
        } else {
            let kernels = plan.usable(instances::pivoted_alone());
            let kernel = kernels.clone().find(|kernel| kernel.room.rows >= order).or(kernels.last());
            (kernel.expect("every type has portable steps"), order)
        };
        let part_rows = part_rows.clamp(order.div_ceil(threads), order);
        let (parts, block) = (order.div_ceil(part_rows), steps_between_products(plan, order, steps));
        let launches = steps.div_ceil(block);

        let columns = plan.aligned_scratch([batch, steps, order]);
        let sums = if launches > 1 { plan.aligned_scratch(a.shape()) } else { Operand::absent() };
        let (diagonal, positions) = (plan.scratch([batch, 1, order]), plan.scratch([batch, 1, order]));
        let (limits, candidates) = (plan.scratch([batch, 1, 2]), plan.scratch([batch, 2, parts]));
        let words = plan.scratch([batch, 1, STATE_WORDS + launches]);
        let flags = plan.scratch::<u32>([1, 1, launches.saturating_sub(1)]);
        let arguments = move |at: &Bindings, launch: usize| Arguments {
            a: at.batch(a),
            l: at.batch(l),
            permutation: at.batch(permutation),
            rank: at.batch(rank),
            status: at.batch(status),
            tolerance: T::Component::rounded_from(tolerance.unwrap_or(-1.0)),
            columns: at.batch(columns),
            sums: at.batch(sums),
            diagonal: at.batch(diagonal),
            positions: at.batch(positions),
            limits: at.batch(limits),
            candidates: at.batch(candidates),
            words: at.batch(words),
            launch: launch as u32,
            first: (launch * block) as u32,
            end: steps.min((launch + 1) * block) as u32,
            part_rows: part_rows as u32,
            unfinished: if launch + 1 < launches { at.pointer(flags.from(0, launch)) } else { Global::new(0) },
        };
        let take_steps = |plan: &mut Builder, launch| {
            plan.launch(kernel, Grid::blocks(batch * parts), move |at| arguments(at, launch));
        };

        plan.zero(flags);
        plan.launch(plan.instance(instances::pivoted_begin()), Grid::blocks(batch), move |at| arguments(at, 0));
        if launches > 0 {
            take_steps(plan, 0);
        }
        // The last pivots lie near the rounding error of the first, which products with fewer bits would far exceed.
        for launch in 1..launches {
            plan.only_if(flags.from(0, launch - 1), |plan| {
                let recent = columns.block((launch - 1) * block..launch * block, 0..order);
                let product = Multiply::assign(sums, recent.transposed(), recent.conjugated());
                plan.exactly(|plan| Multiply { adds: launch > 1, written: Written::Lower, ..product }.plan(plan));
                take_steps(plan, launch);
            });
        }
        let grid = Grid::blocks(batch * order.div_ceil(EDGE_ROWS as usize));
        plan.launch(plan.instance(instances::pivoted_gather()), grid, move |at| arguments(at, 0));
    }
}

/// The steps of one launch. A step reads all the launch's earlier columns, and a product reads and writes all the sums.
fn steps_between_products(plan: &Builder, order: usize, steps: usize) -> usize {
    let block = if order <= 2048 { 64 } else { 128 };
    let pays = steps > 2 * block && SPARSEST_USE * steps >= order;
    plan.tuning.cholesky_block.unwrap_or(if pays { block } else { steps }).clamp(1, steps.max(1))
}
