//! The last step of a backward pass, which gives zero gradients to a failed matrix whose cotangent is zero.

use crate::Element;
use crate::device::cpu::Member;
use crate::plan::{Builder, Operand};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::Grid;
use kernels_gpu::idle::{Arguments, instances};

/// See [`kernels_gpu::idle::Arguments`].
#[derive(Clone, Copy)]
pub(super) struct Idle<T> {
    pub factor: Operand<T>,
    pub cotangent: Operand<T>,
    pub is_lower: bool,
    pub gradients: [Option<Operand<T>>; 2],
}

impl<T: Element> Idle<T> {
    pub fn plan(self, plan: &mut Builder) {
        let Idle { factor, cotangent, is_lower, gradients } = self;
        plan.launch(plan.instance(instances()), Grid::blocks(cotangent.batch), move |at| Arguments {
            factor: at.batch(factor),
            cotangent: at.batch(cotangent),
            is_lower,
            gradients: gradients.map(|gradient| at.batch(gradient.map_or(Operand::absent(), Operand::by_rows))),
        });
    }

    pub fn on_cpu(self, member: &Member) {
        let (factor, cotangent) = (member.input(self.factor), member.input(self.cotangent));
        let top = |column| if self.is_lower { column } else { 0 };
        let is_zero = |column| (top(column)..cotangent.nrows()).all(|row| cotangent[(row, column)] == T::ZERO);
        if (0..factor.nrows()).any(|i| factor[(i, i)].magnitude().to_f64().is_nan())
            && (0..cotangent.ncols()).all(is_zero)
        {
            self.gradients.into_iter().flatten().for_each(|gradient| member.output(gradient).fill(T::ZERO));
        }
    }
}
