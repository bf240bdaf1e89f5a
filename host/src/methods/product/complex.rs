//! Plans a complex product as [one real one](kernels_gpu::multiply::complex), which has the faster kernels.

use super::{Multiply, Outline, Written};
use crate::Element;
use crate::plan::{Builder, MatrixCopy, Operand, Part};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::multiply::complex::{Arguments, THREADS, gathering, spreading};

impl<T: Element> Multiply<T> {
    /// Whether it can be planned so. The real product skips no zeros, which costs little only for reflectors.
    pub(super) fn has_real_form(self) -> bool {
        let outlines = [Outline::FULL, Outline::UNIT_LOWER, Outline::UNIT_LOWER.transposed()];
        let is_small = [self.a, self.b, self.c].iter().all(|it| it.shape().iter().product::<usize>() < 1 << 30);
        T::IS_COMPLEX
            && is_small
            && self.written == Written::All
            && self.outlines.iter().all(|it| outlines.contains(it))
    }

    /// The pass goes over the smallest of the three matrices, and the largest is used where it lies if it can be.
    pub(super) fn as_real(self, plan: &mut Builder) {
        let ([_, rows, columns], inner) = (self.c.shape(), self.a.columns);
        plan.scoped(|plan| {
            if inner > rows.min(columns) {
                let is_turned = if columns >= rows { !self.b.is_by_rows() } else { !self.a.is_by_rows() };
                if is_turned { self.transposed() } else { self }.gathered(plan)
            } else {
                if self.c.is_by_rows() { self } else { self.transposed() }.spread(plan)
            }
        })
    }

    fn gathered(self, plan: &mut Builder) {
        let [b, a, c] = Operand::first_plain([self.b, self.a, self.c]);
        let (a, b) = (in_rows(plan, a.transposed(), self.outlines[0].transposed()), in_rows(plan, b, self.outlines[1]));
        let double = plan.aligned_scratch([c.batch, 2 * c.rows, c.columns]);
        let real = Multiply::assign(parts(double), parts(a).transposed(), parts(b));
        Multiply { factor: self.factor, ..real }.plan(plan);
        pass(plan, gathering(), [c, double], a.is_conjugated, self.adds)
    }

    fn spread(self, plan: &mut Builder) {
        let [c, a, b] = Operand::first_plain([self.c, self.a, self.b]);
        if c.column_stride != 1 {
            return Multiply { may_pack: false, ..self }.plan(plan);
        }
        let a = in_rows(plan, a, self.outlines[0]);
        let b = if self.outlines[1] == Outline::FULL { b } else { in_rows(plan, b, self.outlines[1]) };
        let double = plan.aligned_scratch([b.batch, 2 * b.rows, b.columns]);
        pass(plan, spreading(), [b, double], a.is_conjugated, false);
        Multiply { adds: self.adds, factor: self.factor, ..Multiply::assign(parts(c), parts(a), parts(double)) }
            .plan(plan)
    }
}

/// `matrix`, or a copy of it, with contiguous rows and with its ones and zeros stored.
fn in_rows<T: Element>(plan: &mut Builder, matrix: Operand<T>, outline: Outline) -> Operand<T> {
    if outline == Outline::FULL && matrix.column_stride == 1 {
        return matrix;
    }
    let copy = plan.aligned_scratch(matrix.shape());
    match (outline.below, outline.above) {
        (true, true) => MatrixCopy::new(Part::All, matrix, copy),
        (true, false) => MatrixCopy::new(Part::UnitLower, matrix, copy),
        (false, _) => MatrixCopy::new(Part::UnitLower, matrix.transposed(), copy.transposed()),
    }
    .plan(plan);
    copy
}

/// What memory holds of a matrix with contiguous rows, as a real one with twice the columns.
fn parts<T: Element>(matrix: Operand<T>) -> Operand<T::Component> {
    let mut parts = matrix.real_parts();
    (parts.columns, parts.column_stride) = (2 * matrix.columns, 1);
    parts
}

fn pass<T: Element>(
    plan: &mut Builder,
    kernels: &'static [Kernel<Arguments<T>>],
    [single, double]: [Operand<T>; 2],
    conjugates: bool,
    adds: bool,
) {
    let grid = Grid::blocks(single.shape().iter().product::<usize>().div_ceil(THREADS as usize));
    plan.launch(plan.instance(kernels), grid, move |at| Arguments {
        single: at.batch(single),
        double: at.batch(double),
        conjugates,
        adds,
    })
}
