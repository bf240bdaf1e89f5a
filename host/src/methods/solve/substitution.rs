//! Plans one substitution, and chooses its method.

use crate::Element;
use crate::methods::product::{Multiply, Outline};
use crate::plan::{Bindings, Builder, Operand, ProductMethod, Shifts, TriangularMethod};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::hw::warp::LANES;
use kernels_gpu::solve::{Systems, few_sides, instances, many_sides, resident, tiny};
use std::ops::Range;

pub use many_sides::Sides;

/// Up to here, reading the triangle once for each side costs less than the idle rows of the tensor cores.
const FEW_SIDES: usize = 4;

/// Up to here, plain arithmetic on a triangle in shared memory costs less than the tiles' waits.
const RESIDENT_SIDES: usize = 19;

/// While the tiles solve one row, a multiprocessor could read half so many bytes.
const CHAIN_BYTES: usize = 4500;

/// About so many warps on a multiprocessor keep its memory busy. Fewer systems than that are cut into a relay.
const BUSY_WARPS: usize = 4;

/// A relay needs workspace zeroed first, which a triangle of fewer rows does not repay.
const RELAY_ROWS: usize = 129;

/// A triangle of up to so many rows is never halved, and a larger one only at a multiple of them.
const LEAF_ROWS: usize = 256;

/// A product between two halves must have so many multiplications to repay its launches and the second leaf's.
const FEWEST_FOR_HALVES: usize = 1 << 29;

/// `a·x = b`, from one triangle of `a`. `x` may be `b`.
#[derive(Clone, Copy)]
pub struct Substitution<T> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub x: Operand<T>,
    pub upper: bool,
    pub unit_diagonal: bool,
    /// If this column has rows, it holds the reciprocals of a diagonal that is then called unit, and not read.
    pub reciprocals: Operand<T>,
    /// Unless they are general, `x` is square, and both its axes count in the order of substitution.
    pub sides: Sides,
    /// Shifts for the columns of `b`, unless it is `x`.
    pub shifts: Shifts,
}

impl<T: Element> Substitution<T> {
    pub fn lower(a: Operand<T>, b: Operand<T>, x: Operand<T>) -> Self {
        let (reciprocals, shifts) = (Operand::absent(), Shifts::none());
        Substitution { a, b, x, upper: false, unit_diagonal: false, reciprocals, sides: Sides::General, shifts }
    }

    pub fn upper(a: Operand<T>, b: Operand<T>, x: Operand<T>) -> Self {
        Substitution { upper: true, ..Self::lower(a, b, x) }
    }

    pub fn plan(self, plan: &mut Builder) {
        if let (true, Some(b), Some(x)) = (self.joins() && !self.shifts.exist(), self.b.joined(), self.x.joined()) {
            return Substitution { a: self.a.distinct(), b, x, ..self }.plan(plan);
        }
        match self.choose(plan) {
            TriangularMethod::Tiny => self.by_threads(plan, false),
            TriangularMethod::Resident => self.by_blocks(plan, false),
            TriangularMethod::Few => self.by_warps(plan),
            TriangularMethod::Many => self.by_halves(plan, 0..self.x.rows),
        }
    }

    /// Plans this substitution with a lower triangle, and then one with its adjoint.
    pub fn plan_both_ways(self, plan: &mut Builder) {
        match self.choose(plan) {
            TriangularMethod::Tiny => self.by_threads(plan, true),
            TriangularMethod::Resident if !self.joins() => self.by_blocks(plan, true),
            _ => {
                self.plan(plan);
                Substitution::upper(self.a.adjoint(), self.x, self.x).plan(plan)
            }
        }
    }

    /// Whether the triangle is large and shared, and the sides fill a strip only when they are joined.
    pub fn joins(self) -> bool {
        let (strip, sides) = (64, self.x.columns);
        let is_large = self.x.rows > strip && self.sides == Sides::General;
        self.a.is_shared() && is_large && sides < strip && self.x.batch * sides >= strip
    }

    fn choose(self, plan: &Builder) -> TriangularMethod {
        if self.sides != Sides::General {
            return TriangularMethod::Many;
        }
        let (is_held, tuning) = (self.resident_kernel(plan).is_some(), &plan.tuning);
        let has_tiles = tuning.triangular_tile.or(tuning.triangular_leaf_rows).is_some();
        // A pass over the triangle for each side may take less time than the tiles' longer chain.
        let bytes = self.x.shape().iter().product::<usize>() * size_of::<T>();
        let is_bound_by_chain = bytes <= plan.device.multiprocessors * CHAIN_BYTES;
        let forced = tuning.triangular_method.filter(|&method| is_held || method != TriangularMethod::Resident);
        forced.unwrap_or(match self.x.columns {
            _ if self.tiny_kernel(plan).is_some() => TriangularMethod::Tiny,
            ..=RESIDENT_SIDES if is_held && !has_tiles && tuning.triangular_relay.is_none() => {
                TriangularMethod::Resident
            }
            ..=FEW_SIDES => TriangularMethod::Few,
            _ if is_bound_by_chain && !has_tiles => TriangularMethod::Few,
            _ => TriangularMethod::Many,
        })
    }

    fn tiny_kernel(self, plan: &Builder) -> Option<&'static Kernel<tiny::Arguments<T>>> {
        // Over more than 16 rows, neighbours must read the same triangle and the GPU be full. Tiles that are full win.
        let [batch, rows, sides] = self.x.shape();
        let is_crowded = sides > 1 && batch * sides >= 256 * plan.device.multiprocessors && (rows <= 24 || sides < 16);
        let suits = self.reciprocals.rows == 0 && (rows <= 16 || plan.tuning.triangular_tiny.unwrap_or(is_crowded));
        plan.usable(instances::tiny()).find(|kernel| suits && kernel.room.rows >= rows)
    }

    fn by_threads(self, plan: &mut Builder, both_ways: bool) {
        let kernel = self.tiny_kernel(plan).expect("the triangle is tiny");
        let grid = Grid::blocks((self.x.batch * self.x.columns).div_ceil(tiny::THREADS as usize));
        plan.launch(kernel, grid, move |at| tiny::Arguments { systems: self.systems(at), both_ways });
    }

    fn resident_kernel(self, plan: &Builder) -> Option<&'static Kernel<resident::Arguments<T>>> {
        let [_, rows, sides] = self.x.shape();
        let suits = |kernel: &&Kernel<_>| kernel.room.rows >= rows && 2 * sides > kernel.room.columns;
        plan.usable(instances::resident()).filter(suits).last()
    }

    fn by_blocks(self, plan: &mut Builder, both_ways: bool) {
        let kernel = self.resident_kernel(plan).expect("a block holds the triangle");
        let warps = (self.x.columns.div_ceil(kernel.room.columns) as u32).clamp(1, kernel.info.threads / LANES);
        let bytes = resident::elements(self.x.rows as u32) * size_of::<T>() as u32;
        let grid = Grid { block: Some([warps * LANES, bytes]), ..Grid::blocks(self.x.batch) };
        plan.launch(kernel, grid, move |at| resident::Arguments { systems: self.systems(at), both_ways, warps });
    }

    /// Whether to cut the rows into a relay, if otherwise only so many warps would run.
    fn is_relay(self, plan: &Builder, warps: usize, busy_warps: usize) -> bool {
        let is_starved = self.x.rows >= RELAY_ROWS && warps < busy_warps * plan.device.multiprocessors;
        plan.tuning.triangular_relay.unwrap_or(is_starved)
    }

    fn by_warps(self, plan: &mut Builder) {
        let (kernel, systems) = (plan.instance(instances::few_sides()), self.x.batch * self.x.columns);
        let relay = self.is_relay(plan, systems, BUSY_WARPS);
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

    fn by_tiles(self, plan: &mut Builder, add_x: bool) {
        let [batch, rows, columns] = self.x.shape();
        // The small tile pads less. The large one reads half as much, and has half as many links in a relay's chain.
        let is_narrow = columns <= 32 && (rows < RELAY_ROWS || batch >= plan.device.multiprocessors);
        let size = plan.tuning.triangular_tile.unwrap_or(if rows <= 96 || is_narrow { 32 } else { 64 });
        let kernel = plan.usable(instances::many_sides()).find(|kernel| kernel.room.rows == size);
        let kernel = kernel.unwrap_or_else(|| plan.instance(instances::many_sides()));
        let size = kernel.room.rows;
        let (strips, bands) = (batch * columns.div_ceil(size), size / 16);
        // A relay also evens out the last round of blocks, and strips of unequal lengths.
        let relay = self.is_relay(plan, strips * bands, 8 * BUSY_WARPS);
        plan.scoped(|plan| {
            let words = plan.scratch([1, 1, if relay { 1 + strips * bands } else { 0 }]);
            plan.zero(words);
            plan.launch(kernel, Grid::blocks(strips * if relay { rows.div_ceil(size) } else { 1 }), move |at| {
                let (systems, words) = (self.systems(at), at.pointer(words));
                many_sides::Arguments { systems, sides: self.sides, add_x, relay, words }
            });
        });
    }

    /// Solves for the unknowns `steps`, counted in the order of substitution: the first half, a matrix product, and
    /// then the second half. The products gather in `x`, and each leaf adds them to `b`, so `b` is never copied.
    fn by_halves(self, plan: &mut Builder, steps: Range<usize>) {
        let (in_place, gathered) = (self.x == self.b, steps.start > 0 && self.sides != Sides::Identity);
        let leaf = plan.tuning.triangular_leaf_rows.unwrap_or(LEAF_ROWS);
        let middle = steps.end.min(steps.start + steps.len().div_ceil(2 * leaf) * leaf);
        let (early, late) = (self.rows(steps.start..middle), self.rows(middle..steps.end));
        let columns = self.columns(if self.sides == Sides::Identity { steps.start..middle } else { middle..steps.end });
        let (known, rest) = (self.x.block(early.clone(), columns.clone()), self.x.block(late.clone(), columns));
        let update = Multiply::subtract(rest, self.a.block(late.clone(), early), known);

        // The tiles are as fast as a product by the same instructions.
        let pays = update.choose(plan) == ProductMethod::Warpgroups
            && 2 * rest.rows >= LEAF_ROWS
            && rest.shape().iter().product::<usize>() * known.rows >= FEWEST_FOR_HALVES;
        if late.is_empty() || !(pays || plan.tuning.triangular_leaf_rows.is_some()) {
            let (rows, columns) = (self.rows(steps.clone()), self.columns(steps));
            let [b, x] = [self.b, self.x].map(|operand| operand.block(rows.clone(), columns.clone()));
            return Substitution { b, x, ..self.on_diagonal(rows) }.by_tiles(plan, gathered && !in_place);
        }
        let is_identity = self.sides == Sides::Identity;
        let outline =
            [Outline::FULL, if self.upper { Outline::UPPER } else { Outline::LOWER }][usize::from(is_identity)];
        let update =
            Multiply { adds: !is_identity && (gathered || in_place), outlines: [Outline::FULL, outline], ..update };
        let first_half = |plan: &mut Builder| {
            let (update, measured) = update.balanced(plan);
            self.by_halves(plan, steps.start..middle);
            plan.wait_for(&measured);
            update.plan(plan);
        };
        if !is_identity {
            plan.scoped(first_half);
            return self.by_halves(plan, middle..steps.end);
        }
        // The sides that begin in the second half need nothing of the first.
        plan.scoped(|plan| {
            plan.beside(|plan| self.by_halves(plan, middle..steps.end));
            plan.scoped(first_half);
            Substitution { b: rest, x: rest, sides: Sides::General, ..self.on_diagonal(late) }.plan(plan);
        })
    }

    /// With only these rows and columns of the triangle.
    fn on_diagonal(self, rows: Range<usize>) -> Self {
        let given = self.reciprocals;
        let reciprocals = if given.rows > 0 { given.block(rows.clone(), 0..1) } else { given };
        Substitution { a: self.a.block(rows.clone(), rows), reciprocals, ..self }
    }

    /// The rows that `steps` of the substitution solve.
    fn rows(self, steps: Range<usize>) -> Range<usize> {
        if self.upper { self.x.rows - steps.end..self.x.rows - steps.start } else { steps }
    }

    /// The sides that `steps` solve for, apart from those of the identity that earlier steps have begun.
    fn columns(self, steps: Range<usize>) -> Range<usize> {
        match self.sides {
            Sides::General => 0..self.x.columns,
            Sides::Identity => self.rows(steps),
            Sides::Leading => self.rows(steps.start..self.x.columns),
        }
    }

    /// The problem as a forward substitution.
    fn systems(self, at: &Bindings) -> Systems<T> {
        let Substitution { a, b, x, upper, unit_diagonal, reciprocals, sides, shifts } = self;
        let [a, b, x, reciprocals] = Operand::first_plain([a, b, x, reciprocals]);
        let turned = |square| flip(flip(square).transposed()).transposed();
        let [l, b, x] = match (upper, sides) {
            (false, _) => [a, b, x],
            (true, Sides::General) => [turned(a), flip(b), flip(x)],
            (true, _) => [a, b, x].map(turned),
        };
        let reciprocals = at.batch(if upper { flip(reciprocals) } else { reciprocals });
        Systems { l: at.batch(l), b: at.batch(b), x: at.batch(x), unit_diagonal, reciprocals, shifts: shifts.bound(at) }
    }
}

/// The same rows, last first.
fn flip<T>(operand: Operand<T>) -> Operand<T> {
    let last = operand.rows.saturating_sub(1) as isize * operand.row_stride;
    let mut flipped = operand.advanced(last);
    flipped.row_stride = -flipped.row_stride;
    flipped
}
