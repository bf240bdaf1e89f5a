//! The lower triangles of a warp's 32 tiny matrices in shared memory, on their way in and out.
//!
//! A lane computes with one matrix. For the copies, the lanes take adjacent elements instead, of as many matrices as fit.

use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{rolled_by, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp};
use crate::tile::{Batch, Element, divide};

/// The elements that a triangle of this order takes. An odd number puts the lanes on different banks.
pub const fn pitch(order: usize) -> usize {
    (order * (order + 1) / 2) | 1
}

#[derive(Clone, Copy)]
pub struct Shelf<T, const ORDER: usize> {
    first: Shared<T>,
    /// The index of the warp's first matrix.
    matrix: u32,
}

impl<T: Element, const ORDER: usize> Shelf<T, ORDER> {
    /// That of this thread's warp, if the thread has the matrix `index`.
    pub fn new(index: u32) -> Self {
        let first = dynamic_shared_mem::<T>().offset((thread_idx_x() - lane_id()) * pitch(ORDER) as u32);
        Shelf { first, matrix: index - lane_id() }
    }

    fn at(self, place: u32, row: u32, column: u32) -> Shared<T> {
        self.first.offset(place * pitch(ORDER) as u32 + row * (row + 1) / 2 + column)
    }

    /// An element of this lane's matrix.
    pub fn own(self, row: usize, column: usize) -> Shared<T> {
        self.at(lane_id(), row as u32, column as u32)
    }

    /// Fills the triangles from `batch`, which is not conjugated, and waits for the warp.
    pub fn load(self, batch: Batch<T>) {
        self.for_each(batch, |here, there, is_lower| {
            if is_lower {
                copy_async(here, there, true)
            }
        });
        commit_copies();
        wait_copies::<0>();
        sync_warp();
    }

    /// Waits for the warp, and writes the whole matrices. Above the diagonal they get zeros, or NaN if they begin with one.
    #[allow(clippy::eq_op, reason = "the difference keeps a NaN")]
    pub fn store(self, batch: Batch<T>) {
        sync_warp();
        self.for_each(batch, |here, there, is_lower| {
            let value = here.load();
            there.store(if is_lower { value } else { value - value })
        });
    }

    /// Visits this lane's share of the elements. One above the diagonal has its matrix's first as its place here.
    fn for_each(self, batch: Batch<T>, visit: impl Fn(Shared<T>, Global<T>, bool)) {
        let (order, count) = (batch.first.rows, batch.count.saturating_sub(self.matrix).min(LANES));
        let together = divide(LANES, order * order).0.max(1);
        let by_rows = batch.first.column_stride.abs() <= batch.first.row_stride.abs();
        for index in rolled_by(lane_id()..together * order * order, LANES) {
            let (line, minor) = divide(index, order);
            let (first, major) = divide(line, order);
            let (row, column) = if by_rows { (major, minor) } else { (minor, major) };
            let mut here = if column <= row { self.at(first, row, column) } else { self.at(first, 0, 0) };
            let (mut there, mut place) = (batch.matrix(self.matrix + first).at(row, column), first);
            while place < count {
                visit(here, there, column <= row);
                (here, place) = (here.offset(together * pitch(ORDER) as u32), place + together);
                there = there.offset(i64::from(together) * batch.stride);
            }
        }
    }
}
