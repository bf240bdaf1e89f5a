//! Which matrices of a batch a guard has refused, and the steps that then take over.

use crate::Element;
use crate::plan::{Bindings, Builder, Operand, Rescale, Shifts};
use kernels_gpu::entry::Grid;
use kernels_gpu::hw::global::Global;
use kernels_gpu::qr::lopsided;
use kernels_gpu::tile::lines::Lines;
use kernels_gpu::verdict;

/// Words in workspace, which a guard's kernel writes.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// 1 for each matrix that is refused, and otherwise 0.
    pub refused: Operand<i32>,
    any: Operand<u32>,
}

impl Verdict {
    /// It takes workspace from the current scope.
    pub fn new(plan: &mut Builder, batch: usize) -> Self {
        let words = plan.scratch::<i32>([batch + 1, 1, 1]);
        let any = if batch > 1 { words.matrices(batch..batch + 1) } else { words };
        Verdict { refused: words.matrices(0..batch), any: any.words() }
    }

    /// Plans what must come before a guard that [records](verdict::Verdict::record) each matrix.
    pub fn clear_any(self, plan: &mut Builder) {
        if self.refused.batch > 1 {
            plan.zero(self.any)
        }
    }

    /// Plans one that refuses the matrices whose `r` is [`lopsided`].
    pub fn on_lopsided<T: Element>(plan: &mut Builder, r: Operand<T>) -> Self {
        let (verdict, lines) = (Verdict::new(plan, r.batch), Lines::new([r.batch, r.rows, 1], r.columns));
        plan.scoped(|plan| {
            plan.beside(|plan| verdict.clear_any(plan));
            plan.zero(verdict.refused)
        });
        plan.launch(plan.instance(lopsided::instances()), Grid::blocks(lines.blocks()), move |at| {
            lopsided::Arguments { r: at.batch(r), verdict: verdict.bound(at), lines }
        });
        verdict
    }

    /// The words as a kernel takes them. A lone matrix's own word stands for any.
    pub fn bound(self, at: &Bindings) -> verdict::Verdict {
        let any = if self.refused.batch > 1 { at.pointer(self.any) } else { Global::new(0) };
        verdict::Verdict { refused: at.batch(self.refused), any }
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
