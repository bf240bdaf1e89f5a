//! Plans QR with column pivoting, and chooses its method. [`kernels_gpu::qr::pivoted`] describes them.

mod gram;
mod steps;

use super::wave::{self, Extra};
use super::{Goal, apply_q, choose, form_q, geqrf, room_for_factors};
use crate::Element;
use crate::element::Tag;
use crate::plan::{Bindings, Builder, MatrixCopy, Measure, Operand, Part, PivotingMethod, QrMethod};
use crate::plan::{Rescale, Shifts, poison};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::qr::pivoted::least_norm::{self, Pass};
use kernels_gpu::qr::pivoted::{self, instances, on_chip};
use kernels_gpu::scaling::Window;
use kernels_gpu::tile::lines::Lines;

/// Beyond so many rows, a matrix twice as tall as it is wide is first reduced to its R, whose pivots are the same.
const MOST_ROWS_UNREDUCED: usize = 256;

/// So few steps on the matrix itself cost less than its Gram matrix and its whole QR.
const MOST_STEPS_WITHOUT_GRAM: usize = 32;

/// The Gram matrix of a wider matrix would be mostly of no use, and far larger than the matrix.
const WIDEST_ASPECT: usize = 4;

/// The Gram matrix cannot tell a smaller `rcond` from zero.
const LEAST_RCOND_FOR_GRAM: f64 = 1.0 / (1 << 20) as f64;

/// The pivoted factors of a matrix whose columns are scaled.
#[derive(Clone, Copy)]
pub struct Pivoted<T> {
    /// The H and τ that reduced a tall matrix. Its Q is then theirs times that of `h`.
    reduction: Option<(Operand<T>, Operand<T>)>,
    pub h: Operand<T>,
    tau: Operand<T>,
    /// If the method only puts the columns of `h` in order, room for the τ of them all.
    unfactored: Option<Operand<T>>,
    shifts: Shifts,
    permutation: Operand<i64>,
    rank: Operand<i64>,
    status: Operand<i32>,
    /// Whether R has been written, and a failed matrix's permutation and rank.
    is_concluded: bool,
}

/// What is asked of a factorisation.
#[derive(Clone, Copy)]
pub struct Pivoting<T> {
    /// It may be empty.
    pub a: Operand<T>,
    /// The most pivots.
    pub steps: usize,
    pub rcond: f64,
    pub permutation: Operand<i64>,
    pub rank: Operand<i64>,
    pub status: Operand<i32>,
}

impl<T: Element> Pivoting<T> {
    /// Plans [`Operation::QrPivoted`](crate::Operation::QrPivoted). Q may have no columns.
    pub fn explicit(self, plan: &mut Builder, q: Operand<T>, r: Operand<T>) {
        plan.scoped(|plan| self.plan(plan, r, q.columns > 0).explicit(plan, q, r))
    }

    /// Takes the pivots, in workspace of the current scope, and sets the status. `sides` becomes Qᴴ·`b`, whose columns it
    /// measures and scales by `shifts`.
    pub fn reduce(self, plan: &mut Builder, [b, sides]: [Operand<T>; 2], shifts: Shifts) -> Pivoted<T> {
        let (Pivoting { a, status, .. }, measure) = (self, Measure::new(b, shifts));
        let pivoted = self.plan(plan, Operand::absent(), true);
        if b.columns == 0 {
            pivoted.finish(plan);
        } else if let Some(tau) = pivoted.unfactored.filter(|_| wave_takes(plan, a, b)) {
            measure.plan_into(plan, sides);
            // The rounding errors of dependent columns would have updates refused, to no purpose.
            let extra = Extra::Transformed { sides, product: sides, is_careful: false };
            wave::factor(plan, [pivoted.h, pivoted.h, tau], extra, status);
        } else {
            pivoted.finish(plan);
            Measure { status, ..measure }.plan_into(plan, sides);
            pivoted.transform(plan, sides);
        }
        pivoted
    }

    /// The method for the matrix, and whether it is reduced to its R first.
    fn choose(self, plan: &Builder, steps: usize) -> (PivotingMethod, bool) {
        let ([_, rows, columns], forced) = (self.a.shape(), plan.tuning.pivoted_method);
        let may_reduce = |pays| steps > 0 && rows > columns && plan.tuning.pivoted_reduce.unwrap_or(pays);
        let reduces = may_reduce(on_chip_kernel::<T>(plan, rows, columns).is_none());
        let fits = steps > 0 && on_chip_kernel::<T>(plan, if reduces { columns } else { rows }, columns).is_some();
        if fits && forced.is_none_or(|forced| forced == PivotingMethod::Chip) {
            return (PivotingMethod::Chip, reduces);
        }
        let has_wider_type = match T::TAG {
            Tag::F32 => true,
            Tag::F64 | Tag::C64 | Tag::C128 => false,
        };
        let pays = steps > MOST_STEPS_WITHOUT_GRAM && columns <= WIDEST_ASPECT * rows;
        let is_possible =
            has_wider_type && steps > 0 && self.rcond >= LEAST_RCOND_FOR_GRAM && gram::holds(plan, columns);
        if is_possible && forced.map_or(pays, |forced| forced == PivotingMethod::Gram) {
            return (PivotingMethod::Gram, false);
        }
        (PivotingMethod::Steps, may_reduce(rows > MOST_ROWS_UNREDUCED && rows >= 2 * columns))
    }

    /// A method may write `r` on its way, and may leave out the reflectors unless they are `wanted`.
    fn plan(self, plan: &mut Builder, r: Operand<T>, wanted: bool) -> Pivoted<T> {
        let (Pivoting { a, rcond, permutation, rank, status, .. }, [batch, rows, columns]) = (self, self.a.shape());
        let (steps, shifts) = (self.steps.min(rows).min(columns), Shifts::new(plan, a.shape(), Window::UNIT));
        let (method, reduces) = self.choose(plan, steps);
        let reduction = reduces.then(|| room_for_factors(plan, a));
        let (is_on_chip, height) = (method == PivotingMethod::Chip, if reduces { columns } else { rows });
        let h = plan.joinable_scratch([batch, if wanted || reduces || !is_on_chip { height } else { 0 }, columns]);
        let every_tau = plan.scratch([batch, rows.min(columns), 1]);
        let (tau, is_concluded) = (every_tau.block(0..steps, 0..1), is_on_chip && r.rows > 0);
        let unfactored = (method == PivotingMethod::Gram).then_some(every_tau);
        let pivoted = Pivoted { reduction, h, tau, unfactored, shifts, permutation, rank, status, is_concluded };
        if let Some((tall, tau)) = reduction {
            Measure::new(a, shifts).plan_into(plan, tall);
            geqrf(plan, tall, tall, tau, status);
            MatrixCopy::new(Part::Upper, tall, h).plan(plan);
        }
        plan.scoped(|plan| match method {
            PivotingMethod::Chip => {
                let kernel = on_chip_kernel(plan, height, columns).expect("a kernel holds the matrix");
                plan.launch(kernel, Grid::blocks(batch), move |at| on_chip::Arguments {
                    a: at.batch(if reduces { h } else { a }),
                    factors: pivoted.bound(at),
                    r: at.batch(r),
                    status: at.batch(status),
                    rcond: T::from_f64(rcond),
                    is_scaled: reduces,
                })
            }
            PivotingMethod::Gram => {
                let (h, tau, reduction, unfactored) = (h.cast(), tau.cast(), None, None);
                let single = Pivoted { reduction, h, tau, unfactored, shifts, permutation, rank, status, is_concluded };
                single.order_by_gram(plan, a.cast(), steps, rcond)
            }
            PivotingMethod::Steps => {
                if !reduces {
                    plan.zero(status);
                    Measure { status, ..Measure::new(a, shifts) }.plan_into(plan, h);
                }
                pivoted.take_steps(plan, rcond)
            }
        });
        pivoted
    }
}

fn wave_takes<T: Element>(plan: &Builder, a: Operand<T>, b: Operand<T>) -> bool {
    choose(plan, a, Goal::Solution { sides: b.columns }) == QrMethod::Wave
}

fn on_chip_kernel<T: Element>(
    plan: &Builder,
    rows: usize,
    columns: usize,
) -> Option<&'static Kernel<on_chip::Arguments<T>>> {
    plan.usable(instances::on_chip()).find(|kernel| kernel.room.holds(rows, columns))
}

impl<T: Element> Pivoted<T> {
    fn bound(self, at: &Bindings) -> pivoted::Factors<T> {
        pivoted::Factors {
            h: at.batch(self.h),
            tau: at.batch(self.tau),
            shifts: self.shifts.bound(at),
            permutation: at.batch(self.permutation),
            rank: at.batch(self.rank),
        }
    }

    /// Factors `h`, unless the method has.
    fn finish(self, plan: &mut Builder) {
        self.unfactored.into_iter().for_each(|tau| geqrf(plan, self.h, self.h, tau, self.status))
    }

    /// Writes Q, which may have no columns, and R, and concludes the job.
    fn explicit(self, plan: &mut Builder, q: Operand<T>, r: Operand<T>) {
        let Pivoted { reduction, h, tau, shifts, status, is_concluded, .. } = self;
        self.finish(plan);
        if tau.rows == 0 || reduction.is_some() {
            MatrixCopy::new(Part::Identity, h, q).plan(plan);
        }
        if tau.rows > 0 && !is_concluded {
            MatrixCopy::new(Part::Upper, h, r).plan(plan);
            Rescale { status, ..Rescale::new(r, shifts.undone()) }.plan(plan);
        }
        if tau.rows > 0 && q.columns > 0 {
            form_q(plan, [self.reflectors(), tau], q.block(0..h.rows, 0..q.columns.min(h.rows)), false);
            reduction.into_iter().for_each(|(tall, tau)| apply_q(plan, tall, tau, q, q, false));
        }
        if !is_concluded {
            self.conclude(plan);
            poison(plan, status, &[q, r]);
        } else if q.columns > 0 {
            poison(plan, status, &[q]);
        }
    }

    fn reflectors(self) -> Operand<T> {
        self.h.block(0..self.h.rows, 0..self.tau.rows)
    }

    /// `c ← Qᴴ·c`.
    fn transform(self, plan: &mut Builder, c: Operand<T>) {
        self.reduction.into_iter().for_each(|(tall, tau)| apply_q(plan, tall, tau, c, c, true));
        let top = c.block(0..self.h.rows, 0..c.columns);
        apply_q(plan, self.reflectors(), self.tau, top, top, true);
    }

    /// Gives each failed matrix the identity as its permutation and the rank 0.
    pub fn conclude(self, plan: &mut Builder) {
        self.pass(plan, Pass::Conclude, 1, Solution::absent());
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
            noise: T::Component::rounded_from(solution.noise),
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

impl<T: Element> Solution<T> {
    fn absent() -> Self {
        let ([transpose, sides, unknowns, x], [of_equations, of_sides]) = ([Operand::absent(); 4], [Shifts::none(); 2]);
        Solution { transpose, of_equations, sides, of_sides, unknowns, x, noise: 0.0 }
    }
}
