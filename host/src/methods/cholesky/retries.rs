//! The tries with jitter that follow a factorisation. Their launches end at once where nothing has failed.

use crate::plan::{Bindings, Builder, Operand};
use crate::{Element, Real};
use kernels_gpu::cholesky::instances;
use kernels_gpu::cholesky::retry::{Arguments, Jitters};
use kernels_gpu::entry::{Grid, Kernel};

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

    /// The kernel that makes all the tries on chip, if one has room for `a`.
    pub(super) fn kernel<E: Element<Component = T>>(
        plan: &Builder,
        a: Operand<E>,
    ) -> Option<&'static Kernel<Arguments<E>>> {
        plan.usable(instances::retry()).find(|kernel| kernel.room.holds(a.rows, a.rows))
    }

    /// Plans all the tries as one launch of that `kernel`.
    pub(super) fn on_chip<E: Element<Component = T>>(
        self,
        plan: &mut Builder,
        kernel: &'static Kernel<Arguments<E>>,
        [a, l]: [Operand<E>; 2],
        status: Operand<i32>,
    ) {
        let [a, l] = Operand::first_plain([a, l]);
        plan.launch(kernel, Grid::blocks(a.batch.div_ceil(kernel.room.matrices)), move |at| Arguments {
            a: at.batch(a),
            l: at.batch(l),
            status: at.batch(status),
            jitters: self.bound(at),
        });
    }
}
