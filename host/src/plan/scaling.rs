//! Plans the [scaling](kernels_gpu::scaling) of rows and columns by powers of two.

use super::{Bindings, Builder, Operand, cut};
use crate::Element;
use kernels_gpu::entry::Grid;
use kernels_gpu::scaling::Window;
use kernels_gpu::scaling::passes;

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

    /// Shifts into `window` for the columns of `shape`, which have yet to be [measured](Measure) or cleared.
    pub fn new(plan: &mut Builder, [batch, _, columns]: [usize; 3], window: Window) -> Shifts {
        Shifts { exponents: plan.scratch([batch, columns, 1]), window, sign: 1 }
    }

    /// Plans to make them all zero.
    pub fn clear(self, plan: &mut Builder) {
        plan.zero(self.exponents)
    }

    pub fn exist(self) -> bool {
        self.exponents.rows > 0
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
    /// Whether what lies below the diagonal is left out.
    pub upper: bool,
    /// Set to −1 for each matrix that is not finite, and otherwise left as it is.
    pub status: Operand<i32>,
}

impl<T: Element> Measure<T> {
    pub fn new(source: Operand<T>, columns: Shifts) -> Self {
        Measure { source, columns, rows: Shifts::none(), upper: false, status: Operand::absent() }
    }

    pub fn plan(self, plan: &mut Builder) {
        self.launch(plan, self.source, self.source.nothing());
    }

    /// Also leaves the shifted source in `target`, which is the source or apart from it. Unless rows are shifted, or
    /// the data is extreme, that costs no more than a copy.
    pub fn plan_into(self, plan: &mut Builder, target: Operand<T>) {
        let Measure { source, columns, rows, .. } = self;
        let copy = if rows.exist() { source } else { target };
        if !self.launch(plan, copy, target) {
            Rescale { source: copy, rows, ..Rescale::new(target, columns) }.plan(plan);
        }
    }

    /// Tells whether the launch has written `target` too.
    fn launch(self, plan: &mut Builder, copy: Operand<T>, target: Operand<T>) -> bool {
        let Measure { source, columns, rows, upper, status } = self;
        let (cut, grid) = cut(plan, source, copy);
        if cut.parts > 1 {
            columns.clear(plan);
        }
        plan.launch(plan.instance(passes::measuring()), grid, move |at| passes::Measuring {
            source: at.batch(source),
            copy: at.batch(if copy == source { copy.nothing() } else { copy }),
            rows: rows.bound(at),
            columns: columns.bound(at),
            target: at.batch(if cut.parts == 1 { target } else { target.nothing() }),
            upper,
            status: at.batch(status),
            cut,
        });
        cut.parts == 1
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

impl<T: Element> Rescale<T> {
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
pub fn inspect<T: Element>(
    plan: &mut Builder,
    triangle: Operand<T>,
    sides: Shifts,
    status: Operand<i32>,
) -> [Operand<u32>; 2] {
    let (flags, diagonal) = (plan.scratch([1, 2, 1]), triangle.diagonal());
    plan.zero(flags);
    plan.launch(plan.instance(passes::inspecting()), Grid::blocks(triangle.batch), move |at| passes::Inspection {
        diagonal: at.batch(diagonal),
        sides: sides.bound(at),
        status: at.batch(status),
        flags: at.pointer(flags),
    });
    [flags, flags.from(1, 0)]
}
