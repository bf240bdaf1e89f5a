//! Which matrices of a batch a guard has refused, and the steps that then take over.

use crate::Element;
use crate::plan::{Bindings, Builder, Operand, Rescale, Shifts};
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::global::Global;
use kernels_gpu::qr::lopsided;
use kernels_gpu::tile::lines::Lines;

/// Words in workspace, which a guard's kernel writes.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// 1 for each matrix that is refused, and otherwise 0.
    pub refused: Operand<i32>,
    any: Operand<u32>,
}

impl Verdict {
    /// It takes workspace from the current scope, and clears that beside the steps of `before`.
    pub fn new(plan: &mut Builder, batch: usize, before: impl FnOnce(&mut Builder)) -> Self {
        let refused = plan.scratch([batch, 1, 1]);
        let any = if batch > 1 { plan.scratch([1; 3]) } else { refused.words() };
        let cleared = plan.beside(|plan| plan.zero(if batch > 1 { any } else { any.nothing() }));
        before(plan);
        plan.wait_for(&cleared);
        Verdict { refused, any }
    }

    /// One that refuses nothing yet.
    pub fn cleared(plan: &mut Builder, batch: usize) -> Self {
        let words = plan.scratch([batch + 1, 1, 1]);
        plan.zero(words);
        let any = if batch > 1 { words.matrices(batch..batch + 1) } else { words };
        Verdict { refused: words.matrices(0..batch), any: any.words() }
    }

    /// Plans to refuse the matrices whose `r` is [`lopsided`] too.
    pub fn refuse_lopsided<T: Element>(self, plan: &mut Builder, r: Operand<T>) {
        let lines = Lines::new([r.batch, r.rows, 1], r.columns);
        plan.launch(plan.instance(lopsided::instances()), Grid::blocks(lines.blocks()), move |at| {
            lopsided::Arguments { r: at.batch(r), refused: at.batch(self.refused), any: self.any(at), lines }
        });
    }

    /// The word to raise if any matrix is refused, or null if there is only one.
    pub fn any(self, at: &Bindings) -> Global<u32> {
        if self.refused.batch > 1 { at.pointer(self.any) } else { Global::new(0) }
    }

    /// Plans `part` as steps that run only if a matrix was refused. They are `full`, as the guarded way is in any
    /// precision.
    ///
    /// They take the whole batch, but only the refused matrices must get their results. The others' bits are then the
    /// same whatever their neighbours are.
    pub fn otherwise(self, plan: &mut Builder, part: impl FnOnce(&mut Builder)) {
        plan.only_if(self.any, |plan| plan.exactly(part))
    }

    /// Where those steps should leave `result`.
    pub fn stand_in<T: Element>(self, plan: &mut Builder, result: Operand<T>) -> Operand<T> {
        if self.refused.batch > 1 { plan.aligned_scratch(result.shape()) } else { result }
    }

    /// Gives the refused matrices of `result` what its [stand-in](Self::stand_in) holds.
    pub fn deliver<T: Element>(self, plan: &mut Builder, source: Operand<T>, result: Operand<T>) {
        if source != result && !result.shape().contains(&0) {
            Rescale { source, refusals: self.refused, ..Rescale::new(result, Shifts::none()) }.plan(plan);
        }
    }

    /// [`otherwise`](Self::otherwise), for a `part` that fills the stand-ins of `results`.
    pub fn refill<T: Element, const N: usize>(
        self,
        plan: &mut Builder,
        results: [Operand<T>; N],
        part: impl FnOnce(&mut Builder, [Operand<T>; N]),
    ) {
        self.otherwise(plan, |plan| {
            let stand_ins = results.map(|result| self.stand_in(plan, result));
            part(plan, stand_ins);
            stand_ins.into_iter().zip(results).for_each(|(source, result)| self.deliver(plan, source, result));
        })
    }
}
