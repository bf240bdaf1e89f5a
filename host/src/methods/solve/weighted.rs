//! Plans least squares with weights and a ridge, around an unweighted method. [`kernels_gpu::weighting`] has the
//! mathematics.

use super::factored;
use crate::Element;
use crate::methods::cholesky;
use crate::methods::product::{Multiply, Written};
use crate::plan::{Bindings, Builder, Measure, Operand, Shifts, copy, poison_with_reals};
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::global::Global;
use kernels_gpu::scaling::Window;
use kernels_gpu::tile::lines::{Lines, THREADS};
use kernels_gpu::weighting::{instances, residuals, stiff, system};

/// One block eliminates a tableau of up to so many entries, in one launch. Larger ones take a launch for each step.
const MOST_ENTRIES_OF_A_BLOCK: usize = 1 << 14;

/// Enough blocks on a multiprocessor to keep its memory busy.
const BUSY_BLOCKS: usize = 4;

/// From so many sides on, a thread for each reads X in whole sectors.
const MANY_SIDES: usize = 8;

/// The operands of an unweighted problem.
#[derive(Clone, Copy)]
pub struct Fit<T: Element> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub x: Operand<T>,
    pub residuals: Operand<T::Component>,
    /// It is absent unless the method finds the rank.
    pub rank: Operand<i64>,
    pub status: Operand<i32>,
}

/// A problem with weights and a ridge, either of which may have no rows.
#[derive(Clone, Copy)]
pub struct Weighted<T: Element> {
    pub fit: Fit<T>,
    pub weights: Operand<T::Component>,
    pub ridge: Operand<T::Component>,
}

/// A problem, and the workspace that holds its system.
#[derive(Clone, Copy)]
struct Formed<T: Element> {
    given: Weighted<T>,
    system: Fit<T>,
    surveys: Operand<u32>,
    any_stiff: Option<Operand<u32>>,
}

/// What the stiff stage leaves for the residuals.
#[derive(Clone, Copy)]
struct Left<W> {
    remainders: Operand<W>,
    verdict: Operand<i32>,
}

impl<T: Element> Weighted<T> {
    /// Whether the system has slack, and is wide. The rank of such a system would not be that of the problem.
    pub fn has_slack(self) -> bool {
        let Fit { a, rank, .. } = self.fit;
        (1..a.columns).contains(&a.rows) && self.ridge.rows <= 1 && rank.rows == 0
    }

    /// The rows and columns of the system.
    pub fn system_shape(self) -> [usize; 2] {
        let [_, rows, columns] = self.fit.a.shape();
        match self.ridge.rows {
            _ if self.has_slack() => [rows, rows + columns],
            0 => [rows, columns],
            _ => [columns + rows, columns],
        }
    }

    /// Adds the launches. `solve` plans the unweighted method, for any shape.
    pub fn plan(self, plan: &mut Builder, solve: impl Fn(&mut Builder, Fit<T>)) {
        let (Fit { a, b, x, residuals, status, .. }, [rows, columns]) = (self.fit, self.system_shape());
        plan.scoped(|plan| {
            let system = Fit {
                a: plan.aligned_scratch([a.batch, rows, columns]),
                b: plan.scratch([a.batch, rows, b.columns]),
                x: if self.has_slack() { plan.scratch([a.batch, columns, b.columns]) } else { x },
                ..self.fit
            };
            let surveys = plan.scratch([1, a.batch + 1, 4]);
            let can_be_stiff = self.weights.rows > 1 && a.columns > 0 && !self.has_slack();
            let formed =
                Formed { given: self, system, surveys, any_stiff: can_be_stiff.then(|| surveys.from(a.batch, 0)) };
            formed.form(plan);
            let left = match formed.any_stiff {
                Some(flag) => plan.only_if(flag, |plan| formed.stiff_stage(plan, &solve)),
                None => Left { remainders: Operand::absent(), verdict: Operand::absent() },
            };
            solve(plan, system);
            formed.conclude(plan, left);
            if self.has_slack() {
                copy(plan, system.x.from(a.rows, 0), x);
            }
        });
        poison_with_reals(plan, [status, Operand::absent()], x, residuals);
    }
}

impl<T: Element> Formed<T> {
    fn bound(self, at: &Bindings, lines: Lines) -> system::Problem<T> {
        let Weighted { fit, weights, ridge } = self.given;
        system::Problem {
            a: at.batch(fit.a),
            b: at.batch(fit.b),
            weights: at.batch(weights),
            ridge: at.batch(ridge),
            surveys: at.pointer(self.surveys).cast(),
            any_stiff: self.any_stiff.map_or(Global::new(0), |word| at.pointer(word)),
            system: at.batch(self.system.a),
            sides: at.batch(self.system.b),
            lines,
        }
    }

    /// A line for each row of the system.
    fn rows(self) -> Lines {
        let Fit { a, b, .. } = self.system;
        Lines::new([a.batch, a.rows, 1], a.columns.max(b.columns))
    }

    fn form(self, plan: &mut Builder) {
        let count = self.given.weights.rows.max(self.given.ridge.rows);
        let parts = Lines::new([self.system.a.batch, count.div_ceil(system::SURVEYED as usize), 1], count);
        plan.zero(self.surveys);
        for (kernels, lines) in [(instances::survey(), parts), (instances::form(), self.rows())] {
            plan.launch(plan.instance(kernels), grid(lines), move |at| self.bound(at, lines));
        }
    }

    fn stiff_stage(self, plan: &mut Builder, solve: impl Fn(&mut Builder, Fit<T>)) -> Left<T::Double> {
        let (system, [batch, rows, columns], lines) = (self.system, self.system.a.shape(), self.rows());
        let (most_steps, verdict) = (rows.min(columns), plan.scratch([batch, 1, 1]));
        let both = plan.scratch([batch, rows + most_steps, most_steps + system.b.columns]);
        let (factors, remainders) = (both.block(0..both.rows, 0..most_steps), both.from(0, most_steps));
        plan.scoped(|plan| {
            let (entries, sizes) = (plan.scratch([batch, both.rows, columns]), plan.scratch([batch, rows, 1]));
            let order = plan.scratch([batch, columns + most_steps, 1]);
            let tableau = move |at: &Bindings| stiff::Tableau {
                entries: at.batch(entries),
                sizes: at.batch(sizes),
                factors: at.batch(factors),
                remainders: at.batch(remainders),
                steps: at.batch(order),
                pivots: at.batch(order.from(columns, 0)),
                verdict: at.batch(verdict),
                rank: at.batch(system.rank),
            };
            let shifts = Shifts::new(plan, system.a.shape(), Window::UNIT);
            let arguments = move |at: &Bindings| stiff::Arguments {
                problem: self.bound(at, lines),
                tableau: tableau(at),
                columns: shifts.bound(at),
            };
            plan.zero(both);
            plan.zero(order);
            Measure::new(system.a.from(rows - self.given.fit.a.rows, 0), shifts).plan(plan);
            plan.launch(plan.instance(instances::equilibrate()), grid(lines), arguments);
            solve(plan, Fit { status: verdict, ..system });
            self.eliminate(plan, tableau);
            subtract_fit(plan, factors, remainders, rows);
            plan.launch(plan.instance(instances::restate()), grid(lines), arguments);
        });
        Left { remainders, verdict }
    }

    fn eliminate(
        self,
        plan: &mut Builder,
        tableau: impl Fn(&Bindings) -> stiff::Tableau<T::Double> + Copy + Send + Sync + 'static,
    ) {
        let ([batch, rows, columns], lines) = (self.system.a.shape(), self.rows());
        let width = columns.next_power_of_two().min(THREADS as usize);
        let parts = match rows * columns {
            ..=MOST_ENTRIES_OF_A_BLOCK => 1,
            _ => {
                (BUSY_BLOCKS * plan.device.multiprocessors).div_ceil(batch).min(rows.div_ceil(THREADS as usize / width))
            }
        };
        let (candidates, rounds) = (plan.scratch([batch, 2, parts]), rows.min(columns) + 1);
        let together = if parts == 1 { rounds } else { 1 };
        for first in (0..rounds).step_by(together) {
            plan.launch(plan.instance(instances::eliminate()), Grid::blocks(batch * parts), move |at| stiff::Rounds {
                problem: self.bound(at, lines),
                tableau: tableau(at),
                candidates: at.batch(candidates),
                first: first as u32,
                end: (first + together) as u32,
                width_bits: width.ilog2(),
            });
        }
    }

    /// Replaces the system's residual norms by the problem's, and completes the status.
    fn conclude(self, plan: &mut Builder, Left { remainders, verdict }: Left<T::Double>) {
        let Fit { a, b, residuals: norms, rank, status, .. } = self.given.fit;
        let mut source = plan.scratch([b.batch, b.columns, b.rows]);
        let lines = Lines::new(b.shape(), if b.columns < MANY_SIDES { a.columns } else { 1 });
        plan.launch(plan.instance(instances::weigh()), grid(lines), move |at| residuals::Arguments {
            problem: self.bound(at, lines),
            solution: at.batch(self.system.x),
            remainders: at.batch(remainders),
            residuals: at.batch(source.transposed()),
        });
        while source != norms {
            let parts = source.columns.div_ceil(residuals::SUMMED as usize);
            let target = if parts > 1 { plan.scratch([b.batch, b.columns, parts]) } else { norms };
            let lines = Lines::new(target.shape(), source.columns);
            plan.launch(plan.instance(instances::norms()), grid(lines), move |at| residuals::Norms {
                source: at.batch(source),
                target: at.batch(target),
                lines,
            });
            source = target;
        }
        let lines = Lines::new([b.batch, 1, 1], b.columns);
        plan.launch(plan.instance(instances::conclude()), grid(lines), move |at| residuals::Conclusion {
            problem: self.bound(at, lines),
            norms: at.batch(norms),
            verdict: at.batch(verdict),
            status: at.batch(status),
            rank: at.batch(rank),
        });
    }
}

/// Subtracts `factors`·y from `remainders`, for the y that fits their first `rows` best.
///
/// The second pass wins back what the normal equations lose to the square of L's condition.
fn subtract_fit<W: Element>(plan: &mut Builder, factors: Operand<W>, remainders: Operand<W>, rows: usize) {
    let ([batch, _, order], sides) = (factors.shape(), remainders.columns);
    if sides == 0 {
        return;
    }
    let (l, top) = (factors.block(0..rows, 0..order), remainders.block(0..rows, 0..sides));
    let [gram, root] = [(); 2].map(|()| plan.scratch([batch, order, order]));
    let (y, unused) = (plan.scratch([batch, order, sides]), plan.scratch([batch, 1, 1]));
    Multiply { written: Written::Lower, ..Multiply::assign(gram, l.adjoint(), l) }.plan(plan);
    cholesky::factor(plan, gram, root, stiff::JITTER, unused); // A failure leaves NaN, which is reported later.
    for _ in 0..2 {
        Multiply::assign(y, l.adjoint(), top).plan(plan);
        factored(plan, root, y, y);
        Multiply::subtract(remainders, factors, y).plan(plan);
    }
}

fn grid(lines: Lines) -> Grid {
    Grid::blocks(lines.blocks())
}
