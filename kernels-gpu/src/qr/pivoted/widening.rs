//! The copies between an f32 matrix and the f64 one whose [Gram matrix](super::gram) gives its pivots.

use crate::scaling::passes::Shifts;
use crate::scaling::shifted;
use crate::tile::Batch;
use crate::tile::cut::{Cut, Share};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub narrow: Batch<f32>,
    pub wide: Batch<f64>,
    pub shifts: Shifts,
    /// If it has no rows, `narrow` is shifted into `wide`. Otherwise it receives these columns of `wide`.
    pub permutation: Batch<i64>,
    pub cut: Cut,
}

pub fn convert(job: Arguments) {
    let share = job.cut.share(job.narrow);
    let Share { matrix, column, end, .. } = share;
    if job.permutation.first.rows == 0 {
        let (wide, shift) = (job.wide.matrix(matrix), job.shifts.of(matrix, column));
        // It is shifted in f32, so that narrowing it again is exact.
        let store = |row, value, _| wide.at(row, column).store_if(row < end, shifted::<f32>(value, shift).into());
        share.for_each(job.narrow, |_| 0, store);
    } else {
        let (narrow, source) =
            (job.narrow.matrix(matrix), job.permutation.matrix(matrix).at(column, 0).load_if(end > 0));
        let store = |row, value: f64, _| narrow.at(row, column).store_if(row < end, value as f32);
        Share { column: source as u32, ..share }.for_each(job.wide, |_| 0, store);
    }
}
