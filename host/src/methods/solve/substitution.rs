//! Plans one substitution, and chooses its method.

use crate::Real;
use crate::methods::product::Multiply;
use crate::plan::{Bindings, Builder, Operand, Shifts, TriangularMethod};
use kernels_gpu::entry::Grid;
use kernels_gpu::multiply::TILE_COLUMNS;
use kernels_gpu::solve::{Systems, few_sides, instances, many_sides, tiny};
use std::ops::Range;

/// Up to here, reading the triangle once for each side costs less than the idle lanes of a thread for each side.
const FEW_SIDES: usize = 4;

/// About so many warps on a multiprocessor keep its memory busy. Fewer systems than that are cut into a relay.
const BUSY_WARPS: usize = 4;

/// A relay needs workspace zeroed first, which a triangle of four segments or fewer does not repay.
const RELAY_ROWS: usize = 129;

/// `a·x = b`, from one triangle of `a`. `x` may be `b`.
#[derive(Clone, Copy)]
pub struct Substitution<T> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub x: Operand<T>,
    pub upper: bool,
    pub unit_diagonal: bool,
    /// Shifts for the columns of `b`, unless it is `x`.
    pub shifts: Shifts,
}

impl<T: Real> Substitution<T> {
    pub fn lower(a: Operand<T>, b: Operand<T>, x: Operand<T>) -> Self {
        Substitution { a, b, x, upper: false, unit_diagonal: false, shifts: Shifts::none() }
    }

    pub fn upper(a: Operand<T>, b: Operand<T>, x: Operand<T>) -> Self {
        Substitution { upper: true, ..Self::lower(a, b, x) }
    }

    pub fn plan(self, plan: &mut Builder) {
        if let (true, Some(b), Some(x)) = (self.joins(plan) && !self.shifts.exist(), self.b.joined(), self.x.joined()) {
            return Substitution { a: self.a.distinct(), b, x, ..self }.plan(plan);
        }
        match self.choose(plan) {
            TriangularMethod::Tiny => self.by_threads(plan),
            TriangularMethod::Few => self.by_warps(plan, false),
            TriangularMethod::Relay => self.by_warps(plan, true),
            TriangularMethod::Many => self.by_halves(plan, 0..self.x.rows, leaf_rows(plan)),
        }
    }

    pub fn plan_all(plan: &mut Builder, all: &[Self]) {
        all.iter().for_each(|substitution| substitution.plan(plan))
    }

    /// Whether the triangle is shared, and the sides fill the tiles of its products only when they are joined.
    pub fn joins(self, plan: &Builder) -> bool {
        let (tile, sides) = (TILE_COLUMNS as usize, self.x.columns);
        self.a.is_shared() && self.x.rows > leaf_rows(plan) && sides < tile && self.x.batch * sides >= tile
    }

    /// Whether its plan has matrix products.
    pub fn multiplies(self, plan: &Builder) -> bool {
        self.joins(plan) || self.choose(plan) == TriangularMethod::Many && self.x.rows > leaf_rows(plan)
    }

    fn choose(self, plan: &Builder) -> TriangularMethod {
        let starved = self.x.batch * self.x.columns < BUSY_WARPS * plan.device.multiprocessors;
        plan.tuning.triangular_method.unwrap_or(match self.x.rows {
            ..=tiny::MOST_ROWS => TriangularMethod::Tiny,
            _ if self.x.columns > FEW_SIDES => TriangularMethod::Many,
            RELAY_ROWS.. if starved => TriangularMethod::Relay,
            _ => TriangularMethod::Few,
        })
    }

    fn by_threads(self, plan: &mut Builder) {
        let kernel = plan.instance(instances::tiny());
        let grid = Grid::blocks((self.x.batch * self.x.columns).div_ceil(tiny::THREADS as usize));
        plan.launch(kernel, grid, move |at| self.systems(at));
    }

    pub fn by_warps(self, plan: &mut Builder, relay: bool) {
        let kernel = plan.instance(instances::few_sides());
        let systems = self.x.batch * self.x.columns;
        plan.scoped(|plan| {
            let (lanes, mut segments, mut words) = (few_sides::THREADS as usize, 1, plan.scratch([0; 3]));
            if relay {
                segments = self.x.rows.div_ceil(lanes);
                words = plan.scratch([1, 1, 1 + systems * segments * lanes]);
                plan.zero(words);
            }
            plan.launch(kernel, Grid::blocks(systems * segments), move |at| few_sides::Arguments {
                systems: self.systems(at),
                relay,
                words: at.pointer(words),
            });
        });
    }

    /// Solves for the unknowns `steps`, counted in the order of substitution: the first half, a matrix product, and
    /// then the second half. The products gather in `x`, and each leaf adds them to `b`, so `b` is never copied.
    fn by_halves(self, plan: &mut Builder, steps: Range<usize>, leaf: usize) {
        let (sides, in_place, gathered) = (0..self.x.columns, self.x == self.b, steps.start > 0);
        if steps.len() <= leaf {
            let rows = self.rows(steps);
            let [b, x] = [self.b, self.x].map(|operand| operand.block(rows.clone(), sides.clone()));
            let part = Substitution { a: self.a.block(rows.clone(), rows), b, x, ..self };
            let kernel = plan.instance(instances::many_sides());
            let grid = Grid::blocks(x.batch * x.columns.div_ceil(many_sides::THREADS as usize));
            let add_x = gathered && !in_place;
            plan.launch(kernel, grid, move |at| many_sides::Arguments { systems: part.systems(at), add_x });
            return;
        }
        let middle = steps.start + steps.len().div_ceil(2 * leaf) * leaf;
        let (early, late) = (self.rows(steps.start..middle), self.rows(middle..steps.end));
        self.by_halves(plan, steps.start..middle, leaf);
        let coupling = self.a.block(late.clone(), early.clone());
        let update = Multiply::subtract(self.x.block(late, sides.clone()), coupling, self.x.block(early, sides));
        Multiply { beta: f64::from(gathered || in_place), ..update }.plan(plan);
        self.by_halves(plan, middle..steps.end, leaf)
    }

    /// The rows that `steps` of the substitution solve.
    fn rows(self, steps: Range<usize>) -> Range<usize> {
        if self.upper { self.x.rows - steps.end..self.x.rows - steps.start } else { steps }
    }

    /// The problem as a forward substitution.
    fn systems(self, at: &Bindings) -> Systems<T> {
        let Substitution { a, b, x, upper, unit_diagonal, shifts } = self;
        let [l, b, x] = if upper { [flip(flip(a).transposed()).transposed(), flip(b), flip(x)] } else { [a, b, x] };
        Systems { l: at.batch(l), b: at.batch(b), x: at.batch(x), unit_diagonal, shifts: shifts.bound(at) }
    }
}

/// The most rows that are solved without a matrix product.
fn leaf_rows(plan: &Builder) -> usize {
    plan.tuning.triangular_leaf_rows.unwrap_or(many_sides::MOST_ROWS as usize)
}

/// The same rows, last first.
fn flip<T>(operand: Operand<T>) -> Operand<T> {
    let last = (operand.rows - 1) as isize * operand.row_stride;
    let mut flipped = operand.advanced(last);
    flipped.row_stride = -flipped.row_stride;
    flipped
}
