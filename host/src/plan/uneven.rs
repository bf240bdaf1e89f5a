//! Plans the [moves](kernels_gpu::uneven) between matrices of different shapes and a padded batch of them.

use super::{Builder, Operand, cut};
use crate::Element;
use kernels_gpu::entry::Grid;
use kernels_gpu::uneven::{Entry, LISTED, Listing, Moving, entry_of, listing, moving};

/// Where some lone matrices lie, as a list in workspace.
#[derive(Clone, Copy)]
pub struct List<'a> {
    matrices: &'a [Operand<()>],
    entries: Operand<Entry>,
}

impl<'a> List<'a> {
    /// Plans the launches that write the list, in workspace of the current scope.
    pub fn new(plan: &mut Builder, matrices: &'a [Operand<()>]) -> Self {
        let entries = plan.scratch::<Entry>([matrices.len().next_multiple_of(LISTED), 1, 1]);
        for (index, part) in matrices.chunks(LISTED).enumerate() {
            let (part, list) = (part.to_vec(), entries.advanced((index * LISTED) as isize));
            plan.launch(plan.instance(listing::<f32>()), Grid::blocks(1), move |at| Listing {
                list: at.pointer(list).cast(),
                entries: std::array::from_fn(|i| part.get(i).map_or([[0; 2]; 2], |&it| entry_of(at.batch(it).first))),
            });
        }
        List { matrices, entries }
    }

    /// Takes the first `count` matrices off the list.
    pub fn take(&mut self, count: usize) -> Self {
        let (taken, rest) = self.matrices.split_at(count);
        let first = List { matrices: taken, entries: self.entries };
        *self = List { matrices: rest, entries: self.entries.advanced(count as isize) };
        first
    }

    /// Fills `padded` with the matrices, each continued by a `diagonal` from its bottom right corner, and by zeros.
    pub fn gather<T: Element>(self, plan: &mut Builder, padded: Operand<T>, diagonal: T) {
        self.launch(plan, padded, true, diagonal)
    }

    /// Fills each matrix from the top left corner of its counterpart in `padded`.
    pub fn scatter<T: Element>(self, plan: &mut Builder, padded: Operand<T>) {
        self.launch(plan, padded, false, T::ZERO)
    }

    fn launch<T: Element>(self, plan: &mut Builder, padded: Operand<T>, gathers: bool, diagonal: T) {
        let by_columns = self.matrices.iter().find(|it| it.column_stride.abs() > it.row_stride.abs());
        let ((cut, grid), entries) = (cut(plan, padded, by_columns.map_or(padded, |it| it.cast())), self.entries);
        plan.launch(plan.instance(moving()), grid, move |at| Moving {
            list: at.pointer(entries),
            padded: at.batch(padded),
            gathers,
            diagonal,
            cut,
        });
    }
}
