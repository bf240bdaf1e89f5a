//! Plans the [thin products](kernels_gpu::multiply::thin).

use super::{Multiply, Outline, Written, add_parts};
use crate::Element;
use crate::plan::{Bindings, Builder, Operand};
use kernels_gpu::entry::Grid;
use kernels_gpu::multiply::thin::{self, instances, long, tall};

/// A [`Tall`] product of any element takes factors of so many columns.
pub const WIDEST: usize = 64;

/// A part of a [`Long`] product with fewer rows takes no less time.
const FEWEST_ROWS: usize = 128;

/// The columns of two batches, side by side.
#[derive(Clone, Copy, PartialEq)]
pub struct Columns<T> {
    parts: [Operand<T>; 2],
    outline: Outline,
}

impl<T: Element> Columns<T> {
    pub fn of(all: Operand<T>) -> Self {
        Self::beside(all, all.block(0..all.rows, 0..0))
    }

    pub fn beside(first: Operand<T>, second: Operand<T>) -> Self {
        Columns { parts: [first, second], outline: Outline::FULL }
    }

    /// Batch, rows and columns.
    fn shape(self) -> [usize; 3] {
        let [first, second] = self.parts;
        [first.batch, first.rows, first.columns + second.columns]
    }

    fn bound(self, at: &Bindings) -> thin::Columns<T> {
        thin::Columns { first: at.batch(self.parts[0]), second: at.batch(self.parts[1]), outline: self.outline }
    }
}

/// The small matrices of a product.
#[derive(Clone, Copy)]
pub enum Small<T: Element> {
    Plain(Operand<T>),
    Wide(Operand<T::Double>),
}

impl<T: Element> Small<T> {
    fn bound(self, at: &Bindings) -> thin::Small<T> {
        match self {
            Small::Plain(plain) => thin::Small { plain: at.batch(plain), wide: at.batch(Operand::absent()) },
            Small::Wide(wide) => thin::Small { plain: at.batch(Operand::absent()), wide: at.batch(wide) },
        }
    }
}

/// `c ← factor·leftᴴ·right`. The fields are those of [`long::Arguments`].
#[derive(Clone, Copy)]
pub struct Long<T: Element> {
    left: Columns<T>,
    right: Columns<T>,
    c: Small<T>,
    factor: f64,
    adds: bool,
    is_gram: bool,
}

impl<T: Element> Long<T> {
    /// Gives `c` the product in f64, or its lower triangle if the factors are the same.
    pub fn wide(c: Operand<T::Double>, left: Columns<T>, right: Columns<T>) -> Self {
        Long { left, right, c: Small::Wide(c), factor: 1.0, adds: false, is_gram: left == right }
    }

    /// `product` in this form, if it has one.
    pub(super) fn of(product: Multiply<T>) -> Option<Self> {
        let Multiply { a, b, c, outlines, written, adds, factor, .. } = product;
        let left = Columns { outline: outlines[0].transposed(), ..Columns::of(a.adjoint()) };
        let right = Columns { outline: outlines[1], ..Columns::of(b) };
        let is_gram = written == Written::Lower && left == right;
        (is_gram || written == Written::All).then_some(Long { left, right, c: Small::Plain(c), factor, adds, is_gram })
    }

    pub fn plan(self, plan: &mut Builder) {
        let ([batch, inner, rows], [.., columns]) = (self.left.shape(), self.right.shape());
        let kernels = instances::long::<T>();
        let kernel = kernels.iter().find(|it| it.room.holds(rows, columns)).unwrap_or(&kernels[kernels.len() - 1]);
        let [down, across] = [rows, columns].map(|length| length.div_ceil(kernel.room.rows));
        let tiles = batch * if self.is_gram { down * (down + 1) / 2 } else { down * across };
        let resident = plan.device.multiprocessors * kernel.info.blocks_per_multiprocessor as usize;
        let parts = (resident / tiles).min(inner / FEWEST_ROWS).max(inner.div_ceil(long::MOST_ROWS));
        let part_rows = inner.div_ceil(plan.tuning.multiply_parts.unwrap_or(parts).max(1)).max(1).next_multiple_of(16);
        let parts = inner.div_ceil(part_rows).max(1);

        let launch = |plan: &mut Builder, c: Small<T>, adds| {
            plan.launch(kernel, Grid::blocks(batch * parts * down * across), move |at| long::Arguments {
                left: self.left.bound(at),
                right: self.right.bound(at),
                c: c.bound(at),
                factor: self.factor,
                parts: parts as u32,
                part_rows: part_rows as u32,
                adds,
                is_gram: self.is_gram,
            })
        };
        let (shape, written) =
            ([batch * parts, rows, columns], if self.is_gram { Written::Lower } else { Written::All });
        plan.scoped(|plan| match self.c {
            _ if parts == 1 => launch(plan, self.c, self.adds),
            Small::Plain(c) => {
                let products = plan.scratch(shape);
                launch(plan, Small::Plain(products), false);
                add_parts(plan, products, c, written, self.adds)
            }
            Small::Wide(c) => {
                let products = plan.scratch(shape);
                launch(plan, Small::Wide(products), false);
                add_parts(plan, products, c, written, self.adds)
            }
        })
    }
}

/// `c ← factor·a·b`, where `c` may be `a`. The fields are those of [`tall::Arguments`].
#[derive(Clone, Copy)]
pub struct Tall<T: Element> {
    a: Columns<T>,
    b: Small<T>,
    outline: Outline,
    c: Operand<T>,
    factor: f64,
    adds: bool,
    skipped: Operand<i32>,
}

impl<T: Element> Tall<T> {
    /// It leaves alone each matrix whose word in `skipped` is not zero.
    pub fn new(c: Operand<T>, a: Operand<T>, b: Operand<T::Double>, outline: Outline, skipped: Operand<i32>) -> Self {
        Tall { a: Columns::of(a), b: Small::Wide(b), outline, c, factor: 1.0, adds: false, skipped }
    }

    /// Whether a kernel takes factors of so many `columns`.
    pub fn holds(columns: usize) -> bool {
        instances::tall::<T>().iter().any(|kernel| kernel.room.columns >= columns)
    }

    /// `product` in this form, if it has one.
    pub(super) fn of(product: Multiply<T>) -> Option<Self> {
        let Multiply { a, b, c, outlines: [of_a, outline], written, adds, factor, .. } = product;
        let (a, skipped) = (Columns { outline: of_a, ..Columns::of(a) }, Operand::absent());
        let fits = written == Written::All && b.rows.max(b.columns) <= WIDEST;
        fits.then_some(Tall { a, b: Small::Plain(b), outline, c, factor, adds, skipped })
    }

    pub fn plan(self, plan: &mut Builder) {
        /// The rounds over which a block spreads the cost of fetching B.
        const MOST_ROUNDS: usize = 8;
        let [batch, rows, inner] = self.a.shape();
        let kernel = instances::tall::<T>().iter().find(|kernel| kernel.room.columns >= inner.max(self.c.columns));
        let kernel = kernel.expect("the factors are narrow");
        let resident = plan.device.multiprocessors * kernel.info.blocks_per_multiprocessor as usize;
        let rounds = rows.div_ceil(kernel.room.rows).max(1);
        let blocks = rounds.div_ceil((batch * rounds).div_ceil(resident).clamp(1, MOST_ROUNDS));
        plan.launch(kernel, Grid::blocks(batch * blocks), move |at| tall::Arguments {
            a: self.a.bound(at),
            b: self.b.bound(at),
            outline: self.outline,
            adds: self.adds,
            c: at.batch(self.c),
            factor: self.factor,
            skipped: at.batch(self.skipped),
            blocks: blocks as u32,
            block_rows: (rounds.div_ceil(blocks) * kernel.room.rows) as u32,
        })
    }
}

impl<T: Element> Multiply<T> {
    /// Whether the tiles of the other methods would be mostly padding.
    pub(super) fn is_thin(self) -> bool {
        let ([_, rows, columns], inner) = (self.c.shape(), self.a.columns);
        let (short, long) = (rows.min(columns), rows.max(columns));
        match self.as_tall() {
            Some(_) if long > inner => short.min(inner) <= 32,
            _ => Long::of(self).is_some() && inner >= 32 && (long <= 32 || short <= 16),
        }
    }

    /// It or its transpose, whichever has the more rows.
    fn as_tall(self) -> Option<Tall<T>> {
        Tall::of(if self.c.rows >= self.c.columns { self } else { self.transposed() })
    }

    pub(super) fn thinly(self, plan: &mut Builder) {
        match self.as_tall() {
            Some(tall) if self.c.rows.max(self.c.columns) > self.a.columns => tall.plan(plan),
            _ => Long::of(self).expect("the product has one of the thin forms").plan(plan),
        }
    }
}
