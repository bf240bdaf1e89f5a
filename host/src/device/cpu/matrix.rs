//! Working copies. A thread keeps the memory of its small ones, so a batch of tiny matrices allocates only at its start.

use super::elementwise::copy;
use crate::Element;
use bytemuck::{Pod, Zeroable};
use faer::{MatMut, MatRef};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

// SAFETY: it is 64 bytes of any value, without padding.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

/// The size of the blocks that are kept. The work on anything larger dwarfs its allocation.
const KEPT_LINES: usize = 128;

thread_local! {
    static KEPT: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// A slice that starts at a cache line.
pub struct Scratch<T> {
    lines: Vec<Line>,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    #[inline(always)]
    pub fn zeros(length: usize) -> Self {
        let count = (length * size_of::<T>()).div_ceil(size_of::<Line>());
        let kept =
            if count <= KEPT_LINES { KEPT.try_with(|kept| kept.borrow_mut().pop()).ok().flatten() } else { None };
        let mut lines = kept.unwrap_or_else(|| Vec::with_capacity(count.max(KEPT_LINES)));
        lines.resize(count, Line::zeroed());
        Scratch { lines, length, element: PhantomData }
    }

    #[inline]
    pub fn from_fn(length: usize, mut value: impl FnMut(usize) -> T) -> Self {
        let mut values = Self::zeros(length);
        values.iter_mut().enumerate().for_each(|(index, slot)| *slot = value(index));
        values
    }
}

impl<T> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        if self.lines.capacity() == KEPT_LINES {
            self.lines.clear();
            // A thread that is ending keeps nothing.
            let _ = KEPT.try_with(|kept| kept.borrow_mut().push(std::mem::take(&mut self.lines)));
        }
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}

/// A column-major matrix.
pub struct Matrix<T> {
    values: Scratch<T>,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<T: Element> Matrix<T> {
    #[inline(always)]
    pub fn zeros(rows: usize, columns: usize) -> Self {
        // Long columns lie an odd number of cache lines apart, which spreads a row over the sets of the cache.
        let line = size_of::<Line>() / size_of::<T>();
        let stride = if rows < 64 { rows } else { (rows.div_ceil(line) | 1) * line };
        Matrix { values: Scratch::zeros(stride * columns), rows, columns, stride }
    }

    #[inline(always)]
    pub fn copy_of<S: Element>(source: MatRef<S>) -> Self {
        let mut matrix = Self::zeros(source.nrows(), source.ncols());
        copy(source, matrix.view_mut());
        matrix
    }

    #[inline(always)]
    pub fn view(&self) -> MatRef<'_, T> {
        // SAFETY: `zeros` made room for this shape, and nothing changes it.
        unsafe { MatRef::from_raw_parts(self.values.as_ptr(), self.rows, self.columns, 1, self.stride as isize) }
    }

    #[inline(always)]
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let start = self.values.as_mut_ptr();
        // SAFETY: as in `view`, and the columns do not overlap.
        unsafe { MatMut::from_raw_parts_mut(start, self.rows, self.columns, 1, self.stride as isize) }
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &[T] {
        &self.values[j * self.stride..][..self.rows]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [T] {
        &mut self.values[j * self.stride..][..self.rows]
    }
}

/// A column of a view whose columns are contiguous.
#[inline(always)]
pub fn column<T>(matrix: MatRef<'_, T>, j: usize) -> &[T] {
    matrix.col(j).try_as_col_major().expect("the columns are contiguous").as_slice()
}

/// Like [`column()`].
#[inline(always)]
pub fn column_mut<T>(matrix: MatMut<'_, T>, j: usize) -> &mut [T] {
    matrix.col_mut(j).try_as_col_major_mut().expect("the columns are contiguous").as_slice_mut()
}
