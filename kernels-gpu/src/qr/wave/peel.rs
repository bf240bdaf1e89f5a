//! Applies the reflectors of a few leading columns, which an earlier launch has factored, to a strip as it arrives.
//!
//! One to four columns beyond a multiple of 64 would be a strip of their own, as slow to update as a whole one. So that
//! many *leading* columns are *peeled* off, with as many rows, and each costs a strip one [unblocked](super::unblocked)
//! reflector. Only lone blocks do this. Lane `l` of the first warpgroup holds the peeled row `l % 4`.

use super::assignment::{Arguments, Assignment};
use super::layout::{Memory, Place, WIDTH};
use super::strip::Strip;
use super::unblocked::{RowSums, fetch, reflect};
use crate::field;
use crate::hw::copy::fence_async_shared;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads};
use crate::hw::wgmma::WARPGROUP_THREADS;
use crate::poison::OVERFLOW;
use crate::tile::{Element, Matrix, Scalar};

/// This thread's two entries of the `peeled` rows, for the strip whose columns are the first of `a`.
pub fn load_rows<const BLOCKS: u32>(place: Place<BLOCKS>, a: Matrix<f32>, peeled: u32) -> [f32; 2] {
    [0, 1].map(|c| own_rows(place, a, peeled).load_or_zero(place.lane() % 4, place.column(c)))
}

/// Reflects the scaled strip and its peeled rows `top`, and writes those, which are then rows of R, to H.
pub fn apply<const BLOCKS: u32>(memory: Shared<Memory>, arguments: &Arguments, strip: &mut Strip, top: [f32; 2]) {
    sync_threads(); // Every column's scale is now in shared memory.
    let (Assignment { matrix, index, rows, .. }, peeled) = (Assignment::recall(memory), arguments.peeled::<BLOCKS>());
    let (place, h) = (Place::<BLOCKS>::new(rows), arguments.peeled.matrix(matrix));
    fetch(memory.cast(), place, h.from(peeled, 0), arguments.tau.matrix(matrix).top(peeled), peeled.wrapping_neg(), 0);

    let unscale = [0, 1].map(|c| field!(memory.unscale).at(place.column(c)).load());
    let mut top = [0, 1].map(|c| top[c] * unscale[c].quick_reciprocal());
    let (row, heads, mut sums) = (place.lane() % 4, own_rows(place, h, peeled), RowSums::new(memory, place));
    for i in rolled(0..peeled) {
        let below = heads.at(row, i).load_if((row > i) & (row < heads.rows));
        let head = if row == i && row < heads.rows { 1.0 } else { below };
        let weights = reflect(&mut sums, 0, i, top.map(|entry| head * entry), strip);
        top = [0, 1].map(|c| head.fma(weights[c], top[c]));
    }
    let (r, entries) =
        (arguments.h.matrix(matrix).from(0, peeled + WIDTH * index), [0, 1].map(|c| top[c] * unscale[c]));
    (0..2).for_each(|c| own_rows(place, r, peeled).store_inside(row, place.column(c), entries[c]));
    if entries[0].is_infinite() | entries[1].is_infinite() {
        arguments.fail(matrix, OVERFLOW);
    }
    fence_async_shared();
    sync_threads(); // Bulk copies write next where the reflectors lie.
}

fn own_rows<const BLOCKS: u32>(place: Place<BLOCKS>, matrix: Matrix<f32>, peeled: u32) -> Matrix<f32> {
    matrix.top(if place.thread < WARPGROUP_THREADS { peeled } else { 0 })
}
