//! The words in which a guard marks the matrices that need further steps.

use crate::hw::global::Global;
use crate::tile::Batch;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Verdict {
    /// 1 for each matrix that is refused, and otherwise 0.
    pub refused: Batch<i32>,
    /// Unless it is null, this word is raised if any is refused. It has been cleared.
    pub any: Global<u32>,
}

impl Verdict {
    /// For one thread of each matrix.
    #[inline(always)]
    pub fn record(self, matrix: u32, is_refused: bool) {
        self.refused.matrix(matrix).origin.store(i32::from(is_refused));
        self.any.post_if(is_refused & (self.any.address() != 0), 1);
    }

    /// For any number of threads, once the matrices' words have been cleared too.
    #[inline(always)]
    pub fn refuse_if(self, matrix: u32, is_refused: bool) {
        self.refused.matrix(matrix).origin.post_if(is_refused, 1);
        self.any.post_if(is_refused & (self.any.address() != 0), 1);
    }
}
