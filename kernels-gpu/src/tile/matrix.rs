//! Strided views of matrices in global memory.

use super::Element;
use crate::hw::global::Global;

/// One matrix. Strides count elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    pub origin: Global<T>,
    pub rows: u32,
    pub columns: u32,
    pub row_stride: i64,
    pub column_stride: i64,
}

impl<T: Copy> Matrix<T> {
    /// The address of an element.
    #[inline(always)]
    pub fn at(self, row: u32, column: u32) -> Global<T> {
        self.origin.offset(i64::from(row) * self.row_stride + i64::from(column) * self.column_stride)
    }

    #[inline(always)]
    pub fn contains(self, row: u32, column: u32) -> bool {
        (row < self.rows) & (column < self.columns)
    }

    /// The same elements, with rows and columns exchanged.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        let Matrix { origin, rows, columns, row_stride, column_stride } = self;
        Matrix { origin, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    /// Everything below and to the right of an element, that element included. It may be empty.
    #[inline(always)]
    pub fn from(self, row: u32, column: u32) -> Self {
        let (rows, columns) = (self.rows.saturating_sub(row), self.columns.saturating_sub(column));
        Matrix { origin: self.at(row, column), rows, columns, ..self }
    }

    /// The first `rows` rows, or all if there are fewer.
    #[inline(always)]
    pub fn top(self, rows: u32) -> Self {
        Matrix { rows: self.rows.min(rows), ..self }
    }
}

impl<T: Element> Matrix<T> {
    /// The elements in 16 bytes, the most that one instruction moves.
    pub const VECTOR: u32 = 16 / size_of::<T>() as u32;

    /// The conjugate transpose.
    #[inline(always)]
    pub fn adjoint(self) -> Self {
        Matrix { origin: self.origin.conjugated(), ..self.transposed() }
    }

    /// How many elements of a 16-byte vector come before the start of a contiguous `row`. It repeats every four rows.
    #[inline(always)]
    pub fn misalignment(self, row: u32) -> u32 {
        let first = self.origin.address() as u32 / size_of::<T>() as u32;
        first.wrapping_add(row.wrapping_mul(self.row_stride as u32)) % Self::VECTOR
    }

    /// How many elements of a contiguous `row` come before its first whole vector.
    #[inline(always)]
    pub fn before_vectors(self, row: u32) -> u32 {
        (self.misalignment(row).wrapping_neg() % Self::VECTOR).min(self.columns)
    }

    /// An element, or zero outside the matrix.
    #[inline(always)]
    pub fn load_or_zero(self, row: u32, column: u32) -> T {
        self.at(row, column).load_if(self.contains(row, column))
    }

    /// Writes an element, unless it lies outside the matrix.
    #[inline(always)]
    pub fn store_inside(self, row: u32, column: u32, value: T) {
        self.at(row, column).store_if(self.contains(row, column), value);
    }
}

/// Matrices of one shape, `stride` elements apart.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Batch<T> {
    pub first: Matrix<T>,
    pub count: u32,
    pub stride: i64,
}

impl<T: Copy> Batch<T> {
    #[inline(always)]
    pub fn matrix(self, index: u32) -> Matrix<T> {
        Matrix { origin: self.first.origin.offset(i64::from(index) * self.stride), ..self.first }
    }

    /// The same layout from the same address, for values of another type.
    #[inline(always)]
    pub fn cast<U>(self) -> Batch<U> {
        let Matrix { origin, rows, columns, row_stride, column_stride } = self.first;
        let first = Matrix { origin: origin.cast(), rows, columns, row_stride, column_stride };
        Batch { first, count: self.count, stride: self.stride }
    }
}
