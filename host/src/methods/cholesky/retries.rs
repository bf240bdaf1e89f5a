//! The tries with jitter that follow a factorisation. Their launches end at once where nothing has failed.

use crate::plan::{Bindings, Builder, Operand};
use crate::{Element, Real};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::retry::{Arguments, Jitters};
use kernels_gpu::entry::Grid;

/// The fields are those of [`Jitters`].
#[derive(Clone, Copy)]
pub struct Retries<T> {
    pub first: f64,
    pub tries: u32,
    pub used: Operand<T>,
}

impl<T: Real> Retries<T> {
    /// The jitters as a kernel takes them.
    pub(super) fn bound(self, at: &Bindings) -> Jitters<T> {
        Jitters { first: self.first, tries: self.tries, used: at.batch(self.used) }
    }

    /// Plans all the tries as one launch, for matrices that were factored on chip.
    pub(super) fn on_chip<E: Element<Component = T>>(
        self,
        plan: &mut Builder,
        a: Operand<E>,
        l: Operand<E>,
        status: Operand<i32>,
    ) {
        let [a, l] = Operand::first_plain([a, l]);
        let kernel = plan.usable(instances::retry()).find(|kernel| kernel.room.holds(a.rows, a.rows));
        let kernel = kernel.expect("whatever is factored on chip can be retried there");
        plan.launch(kernel, Grid::blocks(a.batch.div_ceil(kernel.room.matrices)), move |at| Arguments {
            a: at.batch(a),
            l: at.batch(l),
            status: at.batch(status),
            jitters: self.bound(at),
        });
    }
}
