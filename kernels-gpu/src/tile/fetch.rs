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
        let has_vectors = source.has_aligned_rows(16) & source.columns.min(self.columns).is_multiple_of(vector);
        let is_by_rows = source.column_stride.abs() <= source.row_stride.abs();
        let (row, column) = if has_vectors {
            (thread / (self.columns / vector), thread % (self.columns / vector) * vector)
        } else if is_by_rows {
            (thread / self.columns, thread % self.columns)
        } else {
            // A warp takes 8 rows by 4 columns, which are whole sectors and lie in 32 different banks.
            (thread % 8, thread / 8)
        };
        let (first, source) = (self.at::<T>(row, column), source.from(row, column));
        if has_vectors {
            self.walk::<T, [u32; 4]>(first.cast(), source, self.threads * vector / self.columns);
        } else if is_by_rows {
            self.walk::<T, T>(first.cast(), source, self.threads / self.columns);
        } else {
            for column in (0..8 * self.columns / self.threads).map(|part| part * self.threads / 8) {
                self.walk::<T, T>(first.offset(column).cast(), source.from(0, column), 8);
            }
        }
    }

    /// Copies a `Run` from every `step`-th row of the first column of `source`.
    #[inline(always)]
    fn walk<T: Element, Run: crate::hw::Plain>(&self, first: Shared<L>, source: Matrix<T>, step: u32) {
        // The barrier keeps this choice out of each copy's predicate, and those out of a loop's registers.
        let (rows, mut from) = (compiler_barrier(if source.columns > 0 { source.rows } else { 0 }), source.origin);
        for i in 0..self.rows / step {
            copy_async::<Run>(first.offset(i * step).cast(), from.cast(), i * step < rows);
            from = from.offset(i64::from(step) * source.row_stride);
        }
    }

    /// Like [`fetch`](Self::fetch), for the block at `(top, left)` of a matrix with this `outline`.
    #[inline(always)]
    pub fn fetch_within<T: Element>(&self, matrix: Matrix<T>, outline: Outline, top: u32, left: u32) {
        if outline.covers(top..top + self.rows, left..left + self.columns) {
            return self.fetch(matrix.from(top, left));
        }
        let source = matrix.from(top, left);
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
