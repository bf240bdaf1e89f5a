//! Plans QR with column pivoting. [`kernels_gpu::qr::pivoted`] has the method.

use super::{apply_q, form_q, geqrf, room_for_factors};
use crate::Real;
use crate::plan::{Bindings, Builder, MatrixCopy, Measure, Operand, Part, Rescale, Shifts, poison};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::pivoted::least_norm::{self, Pass};
use kernels_gpu::qr::pivoted::{self, Arguments, instances};
use kernels_gpu::scaling::Window;
use kernels_gpu::tile::lines::Lines;

/// Beyond so many rows, a matrix twice as tall as it is wide is first reduced to its R, whose pivots are the same.
const MOST_ROWS_UNREDUCED: usize = 256;

/// One block takes all the steps of a matrix with up to so many elements. Two launches a step would cost more.
const MOST_ELEMENTS_ALONE: usize = 1 << 15;

/// Enough blocks on a multiprocessor to keep its memory busy.
const BUSY_BLOCKS: usize = 4;

/// The elements of a column that each lane of its crew should have, to repay the crew's shuffles.
const ELEMENTS_OF_A_LANE: usize = 8;

/// The pivoted factors of a matrix whose columns are scaled.
#[derive(Clone, Copy)]
pub struct Pivoted<T> {
    /// The H and τ that reduced a tall matrix. Its Q is then theirs times that of `h`.
    reduction: Option<(Operand<T>, Operand<T>)>,
    pub h: Operand<T>,
    tau: Operand<T>,
    shifts: Shifts,
    permutation: Operand<i64>,
    rank: Operand<i64>,
    status: Operand<i32>,
}

impl<T: Real> Pivoted<T> {
    /// Takes up to `steps` pivots of `a`, which may be empty, in workspace of the current scope. It sets `status`.
    pub fn new(
        plan: &mut Builder,
        a: Operand<T>,
        steps: usize,
        rcond: f64,
        [permutation, rank]: [Operand<i64>; 2],
        status: Operand<i32>,
    ) -> Self {
        let [batch, rows, columns] = a.shape();
        let (steps, shifts) = (steps.min(rows).min(columns), Shifts::new(plan, a.shape(), Window::UNIT));
        let may_reduce = steps > 0 && rows > columns;
        let reduces = plan.tuning.pivoted_reduce.unwrap_or(rows > MOST_ROWS_UNREDUCED && rows >= 2 * columns);
        let reduction = (may_reduce && reduces).then(|| room_for_factors(plan, a));
        let h = plan.joinable_scratch([batch, if reduction.is_some() { columns } else { rows }, columns]);
        plan.zero(status);
        if rows * columns > 0 {
            Measure { status, ..Measure::new(a, shifts) }.plan_into(plan, reduction.map_or(h, |(tall, _)| tall));
        }
        if let Some((tall, tau)) = reduction {
            geqrf(plan, tall, tall, tau, status);
            MatrixCopy::new(Part::Upper, tall, h).plan(plan);
        }
        let pivoted = Pivoted { reduction, h, tau: plan.scratch([batch, steps, 1]), shifts, permutation, rank, status };
        plan.scoped(|plan| pivoted.take_steps(plan, rcond));
        pivoted
    }

    fn take_steps(self, plan: &mut Builder, rcond: f64) {
        let [batch, rows, columns] = self.h.shape();
        let most_parts = (BUSY_BLOCKS * plan.device.multiprocessors).div_ceil(batch);
        let spreads = plan.tuning.pivoted_spread.unwrap_or(rows * columns > MOST_ELEMENTS_ALONE && most_parts > 1);
        let kernels = plan.usable(instances::factor());
        let kernel = kernels.clone().find(|kernel| kernel.room.holds(rows, columns)).or(kernels.last());
        let kernel = kernel.expect("every type has portable steps");
        let width = rows.div_ceil(ELEMENTS_OF_A_LANE).next_power_of_two().min(32);
        let (sums, state) = (plan.scratch([batch, pivoted::SUMS, columns]), plan.scratch([batch, 1, pivoted::STATE]));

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
                rcond: T::from_f64(rcond),
                first_phase: phase as u32,
                end_phase: (phase + together) as u32,
                parts: parts as u32,
                width_bits: width.ilog2(),
            });
        }
    }

    fn bound(self, at: &Bindings) -> pivoted::Factors<T> {
        pivoted::Factors {
            h: at.batch(self.h),
            tau: at.batch(self.tau),
            shifts: self.shifts.bound(at),
            permutation: at.batch(self.permutation),
            rank: at.batch(self.rank),
        }
    }

    /// Writes Q, which may have no columns, and R, and finishes the job.
    pub fn explicit(self, plan: &mut Builder, q: Operand<T>, r: Operand<T>) {
        let Pivoted { reduction, h, tau, shifts, status, .. } = self;
        if tau.rows == 0 || reduction.is_some() {
            MatrixCopy::new(Part::Identity, h, q).plan(plan);
        }
        if tau.rows > 0 {
            MatrixCopy::new(Part::Upper, h, r).plan(plan);
            Rescale { status, ..Rescale::new(r, shifts.undone()) }.plan(plan);
        }
        if tau.rows > 0 && q.columns > 0 {
            form_q(plan, self.reflectors(), tau, q.block(0..h.rows, 0..q.columns.min(h.rows)));
            reduction.into_iter().for_each(|(tall, tau)| apply_q(plan, tall, tau, q, q, false));
        }
        self.conclude(plan, [q, r]);
    }

    fn reflectors(self) -> Operand<T> {
        self.h.block(0..self.h.rows, 0..self.tau.rows)
    }

    /// `c ← Qᵀ·c`.
    pub fn transform(self, plan: &mut Builder, c: Operand<T>) {
        self.reduction.into_iter().for_each(|(tall, tau)| apply_q(plan, tall, tau, c, c, true));
        let top = c.block(0..self.h.rows, 0..c.columns);
        apply_q(plan, self.reflectors(), self.tau, top, top, true);
    }

    /// Gives each failed matrix NaN in its `results`, the identity as its permutation and the rank 0.
    pub fn conclude(self, plan: &mut Builder, results: [Operand<T>; 2]) {
        self.pass(plan, Pass::Conclude, 1, Solution::absent());
        poison(plan, self.status, &results);
    }

    /// Adds a pass whose lines are about so long.
    pub fn pass(self, plan: &mut Builder, pass: Pass, length: usize, solution: Solution<T>) {
        let lines = Lines::new([self.h.batch, self.h.columns, 1], length);
        plan.launch(plan.instance(instances::pass()), Grid::blocks(lines.blocks()), move |at| least_norm::Arguments {
            pass,
            lines,
            factors: self.bound(at),
            transpose: at.batch(solution.transpose),
            of_equations: solution.of_equations.bound(at),
            sides: at.batch(solution.sides),
            of_sides: solution.of_sides.bound(at),
            unknowns: at.batch(solution.unknowns),
            x: at.batch(solution.x),
            noise: T::from_f64(solution.noise),
            status: at.batch(self.status),
        });
    }
}

/// What the passes to a solution of least norm work on. The fields are those of [`least_norm::Arguments`].
#[derive(Clone, Copy)]
pub struct Solution<T> {
    pub transpose: Operand<T>,
    pub of_equations: Shifts,
    pub sides: Operand<T>,
    pub of_sides: Shifts,
    pub unknowns: Operand<T>,
    pub x: Operand<T>,
    pub noise: f64,
}

impl<T: Real> Solution<T> {
    fn absent() -> Self {
        let ([transpose, sides, unknowns, x], [of_equations, of_sides]) = ([Operand::absent(); 4], [Shifts::none(); 2]);
        Solution { transpose, of_equations, sides, of_sides, unknowns, x, noise: 0.0 }
    }
}
