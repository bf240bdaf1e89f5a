//! Plans the [scaling](kernels_gpu::scaling) of rows and columns by powers of two.

use super::{Bindings, Builder, Operand};
use crate::Real;
use kernels_gpu::entry::Grid;
use kernels_gpu::scaling::Window;
use kernels_gpu::scaling::passes::{self, Cut, DEPTH, THREADS};
use std::ops::Range;

/// Enough blocks on a multiprocessor to keep its memory busy. More would only lengthen a launch with nothing to do.
const BUSY_BLOCKS: usize = 8;

/// The shifts of some rows or columns of each matrix, in workspace.
#[derive(Clone, Copy)]
pub struct Shifts {
    exponents: Operand<u32>,
    window: Window,
    sign: i32,
}

impl Shifts {
    pub fn none() -> Shifts {
        Shifts { exponents: Operand::absent(), window: Window::UNIT, sign: 1 }
    }

    /// Shifts into `window` for the columns of `shape`, which are zero until they are [measured](Measure).
    pub fn new(plan: &mut Builder, [batch, _, columns]: [usize; 3], window: Window) -> Shifts {
        let exponents = plan.scratch([batch, columns, 1]);
        plan.zero(exponents);
        Shifts { exponents, window, sign: 1 }
    }

    pub fn exist(self) -> bool {
        self.exponents.rows > 0
    }

    pub fn part(self, lines: Range<usize>) -> Shifts {
        Shifts { exponents: self.exponents.block(lines, 0..1), ..self }
    }

    /// The shifts of a batch of this size, if these are of the one matrix that it shares.
    pub fn repeated(self, batch: usize) -> Shifts {
        Shifts { exponents: self.exponents.repeated(batch), ..self }
    }

    pub fn undone(self) -> Shifts {
        Shifts { sign: -self.sign, ..self }
    }

    /// Shifts that exist, and are all zero.
    pub fn ignored(self) -> Shifts {
        Shifts { sign: 0, ..self }
    }

    /// These shifts as a kernel takes them.
    pub fn bound(self, at: &Bindings) -> passes::Shifts {
        passes::Shifts { exponents: at.batch(self.exponents), window: self.window, sign: self.sign }
    }
}

/// Finds the shifts of the `columns` of `source`.
#[derive(Clone, Copy)]
pub struct Measure<T> {
    pub source: Operand<T>,
    pub columns: Shifts,
    /// Shifts that the rows are about to get.
    pub rows: Shifts,
    /// Set to −1 for each matrix that is not finite, and otherwise left as it is.
    pub status: Operand<i32>,
}

impl<T: Real> Measure<T> {
    pub fn new(source: Operand<T>, columns: Shifts) -> Self {
        Measure { source, columns, rows: Shifts::none(), status: Operand::absent() }
    }

    pub fn plan(self, plan: &mut Builder) {
        self.launch(plan, self.source);
    }

    /// Also leaves the shifted source in `target`, which is the source or apart from it. Unless rows are shifted, or
    /// the data is extreme, that costs no more than a copy.
    pub fn plan_into(self, plan: &mut Builder, target: Operand<T>) {
        let Measure { source, columns, rows, .. } = self;
        let copy = if rows.exist() { source } else { target };
        self.launch(plan, copy);
        Rescale { source: copy, rows, ..Rescale::new(target, columns) }.plan(plan);
    }

    fn launch(self, plan: &mut Builder, copy: Operand<T>) {
        let Measure { source, columns, rows, status } = self;
        let (cut, grid) = cut(plan, source, copy);
        plan.launch(plan.instance(passes::measuring()), grid, move |at| passes::Measuring {
            source: at.batch(source),
            copy: at.batch(if copy == source { copy.nothing() } else { copy }),
            rows: rows.bound(at),
            exponents: at.batch(columns.exponents),
            status: at.batch(status),
            cut,
        });
    }
}

/// Shifts the rows and columns of `source` into `target`. The fields are those of [`passes::Rescaling`].
#[derive(Clone, Copy)]
pub struct Rescale<T> {
    pub source: Operand<T>,
    pub target: Operand<T>,
    pub rows: Shifts,
    pub columns: Shifts,
    pub upper: bool,
    pub refusals: Operand<i32>,
    pub status: Operand<i32>,
}

impl<T: Real> Rescale<T> {
    /// Shifts the columns of `target` in place.
    pub fn new(target: Operand<T>, columns: Shifts) -> Self {
        let (rows, absent) = (Shifts::none(), Operand::absent());
        Rescale { source: target, target, rows, columns, upper: false, refusals: absent, status: absent }
    }

    pub fn plan(self, plan: &mut Builder) {
        let (cut, grid) = cut(plan, self.source, self.target);
        plan.launch(plan.instance(passes::rescaling()), grid, move |at| passes::Rescaling {
            source: at.batch(self.source),
            target: at.batch(self.target),
            rows: self.rows.bound(at),
            columns: self.columns.bound(at),
            in_place: self.source == self.target,
            upper: self.upper,
            refusals: at.batch(self.refusals),
            status: at.batch(self.status),
            cut,
        });
    }
}

/// Plans the search for an [extreme](passes::inspect) matrix, and returns the two flags that it leaves.
pub fn inspect<T: Real>(
    plan: &mut Builder,
    triangle: Operand<T>,
    sides: Shifts,
    status: Operand<i32>,
) -> [Operand<u32>; 2] {
    let (flags, mut diagonal) = (plan.scratch([1, 2, 1]), triangle);
    diagonal.row_stride += triangle.column_stride;
    plan.zero(flags);
    plan.launch(plan.instance(passes::inspecting()), Grid::blocks(triangle.batch), move |at| passes::Inspection {
        diagonal: at.batch(diagonal),
        sides: sides.bound(at),
        status: at.batch(status),
        flags: at.pointer(flags),
    });
    [flags, flags.from(1, 0)]
}

/// The blocks of a pass that reads `source` and may write `target`.
pub fn cut<T>(plan: &Builder, source: Operand<T>, target: Operand<T>) -> (Cut, Grid) {
    let [batch, rows, columns] = source.shape();
    let by_rows = [source, target].map(|matrix| matrix.column_stride.abs() <= matrix.row_stride.abs());
    // Eight columns fill whole sectors on both sides of a transposition.
    let width = columns.next_power_of_two().min(if by_rows == [true; 2] { 64 } else { 8 });
    let groups = batch * columns.div_ceil(width);
    let most_parts = (BUSY_BLOCKS * plan.device.multiprocessors).div_ceil(groups.max(1));
    let height = rows.div_ceil(most_parts).max(1).next_multiple_of((THREADS * DEPTH) as usize / width);
    let (parts, downwards) = (rows.div_ceil(height), (by_rows == [false; 2]).into());
    (
        Cut { width_bits: width.ilog2(), rows: height as u32, parts: parts as u32, downwards },
        Grid::blocks(groups * parts),
    )
}
