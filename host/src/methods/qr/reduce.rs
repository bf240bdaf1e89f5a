//! Reduces a least-squares problem to a triangle, and chooses how.

use super::blocked;
use super::strips::{self, Strips};
use super::wave::{self, Extra};
use super::{Goal, apply, choose, geqrf, on_chip, refine, room_for_factors};
use crate::Element;
use crate::plan::{Builder, Measure, Operand, QrMethod, Rescale, Shifts, column_norms, copy, inspect};
use kernels_gpu::entry::Grid;
use kernels_gpu::qr::heavy_rows;
use kernels_gpu::scaling::Window;

/// A least-squares problem after QR. Its columns are still scaled, since R itself may be out of range.
pub struct Reduced<T> {
    /// A square whose upper triangle is R.
    pub r: Operand<T>,
    /// The first rows of Qᴴ·B, and below them columns that are as long as the rest of it.
    pub sides: Operand<T>,
    /// Those of A's columns, and those of B's.
    pub shifts: [Shifts; 2],
}

#[derive(Clone, Copy)]
struct Problem<T> {
    a: Operand<T>,
    b: Operand<T>,
    rows: Shifts,
    shifts: [Shifts; 2],
    status: Operand<i32>,
}

/// Reduces `a`, which is not wide, and `b`, with their `rows` shifted, into workspace of the current scope. It sets
/// `status`.
pub fn reduce<T: Element>(
    plan: &mut Builder,
    [a, b]: [Operand<T>; 2],
    rows: Shifts,
    status: Operand<i32>,
) -> Reduced<T> {
    let problem = Problem::new(plan, [a, b], rows, status);
    if !refine::suits(plan, a, b.columns) {
        return problem.by_reflectors(plan);
    }
    let fit = problem.compact(plan);
    refine::plan(plan, [a, b], &fit, |plan, residuals| {
        let unused = plan.scratch(status.shape());
        Problem::new(plan, [a, residuals], rows, unused).by_reflectors(plan)
    });
    fit
}

impl<T: Element> Problem<T> {
    fn new(plan: &mut Builder, [a, b]: [Operand<T>; 2], rows: Shifts, status: Operand<i32>) -> Self {
        let shifts = [a.distinct(), b].map(|it| Shifts::new(plan, it.shape(), Window::moderate::<T>()));
        Problem { a, b, rows, shifts, status }
    }

    fn reduced(self, [r, sides]: [Operand<T>; 2]) -> Reduced<T> {
        Reduced { r, sides, shifts: [self.shifts[0].repeated(self.a.batch), self.shifts[1]] }
    }

    /// Workspace for so many rows of the sides. Those of a shared A can be joined.
    fn room_for_sides(self, plan: &mut Builder, rows: usize) -> Operand<T> {
        let shape = [self.b.batch, rows, self.b.columns];
        if self.a.is_shared() { plan.joinable_scratch(shape) } else { plan.aligned_scratch(shape) }
    }

    /// Keeps only R, and sides of one row more. That frees the reflectors' workspace, in which the sides may be [`refine`]d.
    fn compact(self, plan: &mut Builder) -> Reduced<T> {
        let Problem { a, b, .. } = self;
        let to_r = plan.aligned_scratch([a.distinct().batch, a.columns, a.columns]);
        let to_sides = self.room_for_sides(plan, a.columns + 1);
        plan.scoped(|plan| {
            let Reduced { r, sides, .. } = self.by_reflectors(plan);
            let last_row = to_sides.from(a.columns, 0).real_parts().transposed();
            copy(plan, r.distinct(), to_r);
            copy(plan, sides.block(0..a.columns, 0..b.columns), to_sides);
            column_norms(plan, sides.from(a.columns, 0), Shifts::none(), last_row, Operand::absent());
        });
        self.reduced([to_r.repeated(a.batch), to_sides])
    }

    fn by_reflectors(self, plan: &mut Builder) -> Reduced<T> {
        let Problem { a, b, rows, shifts: [of_a, of_b], status } = self;
        let method = choose(plan, a, Goal::Solution { sides: b.columns });
        let is_one_launch = matches!(method, QrMethod::Strips | QrMethod::Wave);
        let is_small = !is_one_launch && plan.tuning.allows(QrMethod::Chip) && on_chip::factors(plan, a, 0);
        if a.is_shared() || is_small {
            return self.reduced(self.apart(plan));
        }
        // Beside the work of a cluster, a copy in which to lift the heavy rows costs little.
        if method == QrMethod::Strips && (a.rows == a.columns || strips::hold::<T>(plan, a.rows, 1)) {
            return self.reduced(self.by_strips(plan));
        }
        // The wave is soonest done with strips that begin at a whole vector.
        let (n, first_side) = (a.columns, a.columns.next_multiple_of(if method == QrMethod::Wave { 4 } else { 1 }));
        let both = plan.aligned_scratch([a.batch, a.rows, first_side + b.columns]);
        let (h, sides, tau) = (both.block(0..a.rows, 0..n), both.from(0, first_side), plan.scratch([a.batch, n, 1]));
        let by_wave = |plan: &mut Builder, a, b| {
            wave::factor(plan, [a, h, tau], Extra::Transformed { sides: b, product: sides, is_careful: true }, status)
        };
        let scale = |plan: &mut Builder, status| {
            for (source, columns, target) in [(a, of_a, h), (b, of_b, sides)] {
                Measure { rows, status, ..Measure::new(source, columns) }.plan_into(plan, target);
            }
        };
        let mut reduced = both;
        match method {
            QrMethod::Wave if rows.exist() => {
                scale(plan, Operand::absent());
                by_wave(plan, h, sides);
            }
            // The wave needs no copy of A, and measuring A would cost a pass. R's diagonal tells as much afterwards.
            QrMethod::Wave => {
                let measured = plan.beside(|plan| {
                    of_a.clear(plan);
                    Measure::new(b, of_b).plan(plan);
                });
                by_wave(plan, a, b);
                plan.wait_for(&measured);
                let [extreme, _] = inspect(plan, h.block(0..n, 0..n), of_b, status);
                plan.only_if(extreme, |plan| {
                    Measure::new(a, of_a).plan_into(plan, h);
                    Rescale { source: b, ..Rescale::new(sides, of_b) }.plan(plan);
                    by_wave(plan, h, sides)
                });
            }
            QrMethod::Tsqr => {
                scale(plan, Operand::absent());
                lift_heavy_rows(plan, both, n);
                reduced = plan.scratch([a.batch, both.columns, both.columns]);
                blocked::panel::explicit(plan, both, both.nothing(), reduced, false, status);
            }
            QrMethod::Strips => {
                scale(plan, Operand::absent());
                lift_heavy_rows(plan, both, n);
                let r = h.block(0..n, 0..n);
                Strips { inputs: [h, sides], results: [r, sides], ..Strips::factoring(h, r, status) }.plan(plan);
            }
            QrMethod::Chip | QrMethod::Wide | QrMethod::Blocked => {
                plan.zero(status);
                scale(plan, status);
                lift_heavy_rows(plan, both, n);
                blocked::factor_in_place(plan, both, tau);
            }
        }
        self.reduced([reduced.block(0..n, 0..n), reduced.from(0, first_side)])
    }

    /// The strips scale the columns themselves, but not the rows.
    fn by_strips(self, plan: &mut Builder) -> [Operand<T>; 2] {
        let Problem { a, b, rows, shifts, status } = self;
        let results = [[a.batch, a.columns, a.columns], b.shape()].map(|shape| plan.aligned_scratch(shape));
        let strips = Strips { inputs: [a, b], results, shifts, ..Strips::factoring(a, results[0], status) };
        if !rows.exist() {
            strips.plan(plan);
            return results;
        }
        // Only a square system has its rows shifted, so the results have room for it.
        for ((source, columns), target) in [a, b].into_iter().zip(shifts).zip(results) {
            Measure { rows, ..Measure::new(source, columns) }.plan_into(plan, target);
        }
        Strips { inputs: results, shifts: [Shifts::none(); 2], ..strips }.plan(plan);
        results
    }

    /// A is factored by itself, and its Q then meets B. An A that the batch shares is factored once.
    fn apart(self, plan: &mut Builder) -> [Operand<T>; 2] {
        let Problem { a, b, rows, shifts: [of_a, of_b], status } = self;
        let (h, tau) = room_for_factors(plan, a.distinct());
        let sides = self.room_for_sides(plan, b.rows);
        plan.once(a, status, |plan, a, status| {
            Measure { rows, ..Measure::new(a, of_a) }.plan_into(plan, h);
            geqrf(plan, h, h, tau, status);
        });
        Measure { rows, status, ..Measure::new(b, of_b) }.plan_into(plan, sides);
        let [h, tau] = [h, tau].map(|it| it.repeated(a.batch));
        apply::in_window(plan, [h, tau], sides, true);
        [h.block(0..a.columns, 0..a.columns), sides]
    }
}

/// Exchanges rows of A and B, which are side by side in `both`, so that the [heavy ones](heavy_rows) come first. The rows
/// of a square system are no weights, and are left as they are.
fn lift_heavy_rows<T: Element>(plan: &mut Builder, both: Operand<T>, unknowns: usize) {
    plan.scoped(|plan| {
        let batch = if both.rows > unknowns { both.batch } else { 0 };
        let weights = plan.scratch([batch, both.rows, 1]);
        let bands = both.rows.div_ceil(heavy_rows::BAND as usize);
        for (kernels, blocks) in [(heavy_rows::weighing(), batch * bands), (heavy_rows::lifting(), batch)] {
            plan.launch(plan.instance(kernels), Grid::blocks(blocks), move |at| heavy_rows::Arguments {
                both: at.batch(both),
                unknowns: unknowns as u32,
                weights: at.batch(weights),
            });
        }
    })
}
