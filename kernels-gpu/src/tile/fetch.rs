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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Vectors,
    /// Adjacent threads take adjacent elements of a row.
    Rows,
    /// A warp takes 8 rows by 4 columns, which are whole sectors and lie in 32 different banks.
    Columns,
}

/// What one thread copies. A loop can keep it for the blocks further right, and spare itself the arithmetic.
#[derive(Clone, Copy)]
pub struct Route<T> {
    way: Way,
    /// From the thread's first element on.
    source: Matrix<T>,
    /// That element's place in the block, in bytes.
    offset: u32,
}

impl<T: Element> Route<T> {
    /// The route for a block that begins `left` columns further on, a multiple of its width, and has all its columns.
    #[inline(always)]
    pub fn moved(self, left: u32) -> Self {
        Route { source: Matrix { origin: self.source.at(0, left), columns: u32::MAX, ..self.source }, ..self }
    }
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
        self.follow(self.route(source, compiler_barrier(thread_idx_x())))
    }

    /// This `thread`'s part in copying the top left corner of `source`.
    #[inline(always)]
    pub fn route<T: Element>(&self, source: Matrix<T>, thread: u32) -> Route<T> {
        let (thread, vector) = (thread % self.threads, Matrix::<T>::VECTOR);
        let (way, row, column) =
            if source.has_aligned_rows(16) & source.columns.min(self.columns).is_multiple_of(vector) {
                (Way::Vectors, thread / (self.columns / vector), thread % (self.columns / vector) * vector)
            } else if source.column_stride.abs() <= source.row_stride.abs() {
                (Way::Rows, thread / self.columns, thread % self.columns)
            } else {
                (Way::Columns, thread % 8, thread / 8)
            };
        let offset = row * size_of::<L>() as u32 + column * size_of::<T>() as u32;
        Route { way, source: source.from(row, column), offset }
    }

    /// Starts this thread's copies.
    #[inline(always)]
    pub fn follow<T: Element>(&self, Route { way, source, offset }: Route<T>) {
        let first = self.first.offset_bytes(offset);
        if way == Way::Vectors {
            self.walk::<T, [u32; 4]>(first, source, self.threads * Matrix::<T>::VECTOR / self.columns);
        } else if way == Way::Rows {
            self.walk::<T, T>(first, source, self.threads / self.columns);
        } else {
            for column in (0..8 * self.columns / self.threads).map(|part| part * self.threads / 8) {
                self.walk::<T, T>(first.cast::<T>().offset(column).cast(), source.from(0, column), 8);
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
