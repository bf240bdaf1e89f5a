//! Copies between layouts.

use super::{Builder, Operand, cut};
use crate::Element;
use kernels_gpu::convert;
use kernels_gpu::copy::{Arguments, DEPTH, THREADS, instances};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::Grid;

pub use kernels_gpu::copy::Part;

/// Fills `target` from a part of `source`. Whatever lies outside `source` counts as zero.
#[derive(Clone, Copy)]
pub struct MatrixCopy<T> {
    pub source: Operand<T>,
    pub target: Operand<T>,
    pub part: Part,
    pub factor: f64,
    /// A matrix by the signs of whose diagonal the rows are multiplied.
    pub signs: Option<Operand<T>>,
}

/// Adds a launch that copies `source` to `target`, unless they are the same.
pub fn copy<T: Element>(plan: &mut Builder, source: Operand<T>, target: Operand<T>) {
    MatrixCopy::new(Part::All, source, target).plan(plan);
}

/// Adds a launch that copies `source` to `target`, which is of double precision.
pub fn widen<T: Element>(plan: &mut Builder, source: Operand<T>, target: Operand<T::Double>) {
    converting(plan, source, target, true)
}

/// Adds a launch that rounds `source` into `target`.
pub fn narrow<T: Element>(plan: &mut Builder, source: Operand<T::Double>, target: Operand<T>) {
    converting(plan, target, source, false)
}

fn converting<T: Element>(plan: &mut Builder, plain: Operand<T>, wide: Operand<T::Double>, widens: bool) {
    let (cut, grid) = cut(plan, plain, wide);
    plan.launch(plan.instance(convert::instances()), grid, move |at| convert::Arguments {
        plain: at.batch(plain),
        wide: at.batch(wide),
        widens,
        cut,
    });
}

/// Has `part` plan steps that fill `output`, through an operand that is not conjugated. They must not read what it held.
pub fn with_plain_output<T: Element>(
    plan: &mut Builder,
    output: Operand<T>,
    part: impl FnOnce(&mut Builder, Operand<T>),
) {
    let [plain] = Operand::first_plain([output]);
    part(plan, plain);
    copy(plan, plain, output);
}

impl<T: Element> MatrixCopy<T> {
    pub fn new(part: Part, source: Operand<T>, target: Operand<T>) -> Self {
        MatrixCopy { source, target, part, factor: 1.0, signs: None }
    }

    /// Adds the launch. Source and target are either the same or apart.
    pub fn plan(self, plan: &mut Builder) {
        let MatrixCopy { mut source, mut target, part, factor, signs } = self;
        let keeps_values = source == target && factor == 1.0 && signs.is_none();
        if target.shape().contains(&0) || (keeps_values && part == Part::All) {
            return;
        }
        let part = if keeps_values && part == Part::Upper { Part::Cleared } else { part };
        if part == Part::Cleared {
            target = target.block(0..target.rows, 0..target.rows.min(target.columns));
        }
        let turned = !target.is_by_rows();
        if turned {
            (source, target) = (source.transposed(), target.transposed());
        }
        // Eight columns fill whole sectors on both sides of a transposition.
        let transposes = part != Part::Identity && !source.is_by_rows();
        let width = target.columns.next_power_of_two().min(if transposes { 8 } else { 64 });
        let (threads, depth) = (THREADS as usize, DEPTH as usize);
        let height = target.rows.div_ceil(depth).next_power_of_two().min(threads / width);
        let tiles = target.batch * target.rows.div_ceil(height * depth) * target.columns.div_ceil(width);
        let grid = Grid::blocks(tiles.div_ceil(threads / (width * height)));
        plan.launch(plan.instance(instances()), grid, move |at| Arguments {
            source: at.batch(source),
            target: at.batch(target),
            part,
            factor: T::Component::rounded_from(factor),
            signs: at.batch(signs.unwrap_or(source.nothing())),
            turned: turned.into(),
            width_bits: width.ilog2(),
            height_bits: height.ilog2(),
        });
    }
}
