//! Asynchronous copies of a block of any matrix to shared memory, where its rows are contiguous.

use super::{Element, Matrix, Outline};
use crate::hw::copy::copy_async;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, rolled, thread_idx_x};

/// A block of shared memory, and the threads that fill it. The numbers are constant powers of two.
///
/// A row is an `L`, whose padding of 16 bytes keeps both the copies and the reads of fragments on separate banks.
pub struct Landing<L> {
    pub first: Shared<L>,
    /// At least 16.
    pub rows: u32,
    pub columns: u32,
    /// So many adjacent threads make each call together. They are at least the columns, and at most 8 times as many.
    pub threads: u32,
}

impl<L> Landing<L> {
    #[inline(always)]
    fn at<T>(&self, row: u32, column: u32) -> Shared<T> {
        self.first.offset(row).cast::<T>().offset(column)
    }

    /// Starts to copy the top left corner of `source`, with zeros outside it.
    #[inline(always)]
    pub fn fetch<T: Element>(&self, source: Matrix<T>) {
        // Otherwise the offsets of all three ways would be hoisted out of the caller's loop, and fill its registers.
        let (thread, vector) = (compiler_barrier(thread_idx_x()) % self.threads, Matrix::<T>::VECTOR);
        if source.has_aligned_rows(16) & source.columns.min(self.columns).is_multiple_of(vector) {
            let (source, across) = (Matrix { column_stride: 1, ..source }, self.columns / vector);
            self.walk::<T, [u32; 4]>(source, thread / across, thread % across * vector, self.threads / across);
        } else if source.column_stride.abs() <= source.row_stride.abs() {
            self.walk::<T, T>(source, thread / self.columns, thread % self.columns, self.threads / self.columns);
        } else {
            // A warp takes 8 rows by 4 columns, which are whole sectors and lie in 32 different banks.
            for part in 0..8 * self.columns / self.threads {
                self.walk::<T, T>(source, thread % 8, thread / 8 + part * self.threads / 8, 8);
            }
        }
    }

    /// Copies a `Run` from every `step`-th row, from one element down.
    #[inline(always)]
    fn walk<T: Element, Run: crate::hw::Plain>(&self, source: Matrix<T>, row: u32, column: u32, step: u32) {
        let rows = if column < source.columns { source.rows.saturating_sub(row) } else { 0 };
        let mut from = source.at(row, column);
        for i in 0..self.rows / step {
            copy_async::<Run>(self.at::<T>(row + i * step, column).cast(), from.cast(), i * step < rows);
            from = from.offset(i64::from(step) * source.row_stride);
        }
    }

    /// Like [`fetch`](Self::fetch), for the block at `(top, left)` of a matrix with this `outline`.
    #[inline(always)]
    pub fn fetch_within<T: Element>(&self, matrix: Matrix<T>, outline: Outline, top: u32, left: u32) {
        let source = matrix.from(top, left);
        if outline.covers(top..top + self.rows, left..left + self.columns) {
            return self.fetch(source);
        }
        let along_rows = source.column_stride.abs() <= source.row_stride.abs();
        for turn in rolled(0..self.rows * self.columns / self.threads) {
            let index = turn * self.threads + thread_idx_x() % self.threads;
            let (row, column) = match along_rows {
                true => (index / self.columns, index % self.columns),
                false => (index % self.rows, index / self.rows),
            };
            let is_inside = source.contains(row, column);
            if is_inside & outline.unit & (top + row == left + column) {
                self.at(row, column).store(T::ONE);
            } else {
                let is_stored = is_inside & outline.holds(top + row, left + column);
                copy_async(self.at(row, column), source.at(row, column), is_stored);
            }
        }
    }
}
