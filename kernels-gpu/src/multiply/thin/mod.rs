//! Products in which one long matrix passes by once, and the others are small.
//!
//! | kernel | computes | where the long axis is |
//! |---|---|---|
//! | [`long`] | C = Lᴴ·R | the inner one |
//! | [`tall`] | C = A·B | that of C's rows |
//!
//! Both take the long matrix straight from global memory into fragments, and multiply in f64 whatever its type. The
//! instruction is 8 × 4 times 4 × 8, so a matrix of a few columns is hardly padded.

pub mod instances;
pub mod long;
pub mod tall;

use crate::hw::global::Global;
use crate::hw::mma::mma_f64;
use crate::hw::thread::compiler_barrier;
use crate::tile::{Batch, Element, Outline};
use core::hint::select_unpredictable as choose;

pub const THREADS: u32 = 128;
const WARPS: u32 = THREADS / 32;

/// The columns of two batches with equally many rows, side by side.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Columns<T> {
    pub first: Batch<T>,
    /// It may have no columns.
    pub second: Batch<T>,
    /// That of the whole.
    pub outline: Outline,
}

impl<T: Element> Columns<T> {
    #[inline(always)]
    fn count(&self) -> u32 {
        self.first.first.columns + self.second.first.columns
    }

    /// The elements from `(row, column)` on that lie `apart` rows and columns from each other, column by column. Those
    /// outside the matrix, or in rows from `end` on, are zeros.
    #[inline(always)]
    fn load<const ROWS: usize, const COLUMNS: usize>(
        &self,
        matrix: u32,
        [row, column]: [u32; 2],
        apart: [u32; 2],
        end: u32,
    ) -> [[T; ROWS]; COLUMNS] {
        let (first, second, mut values) =
            (self.first.matrix(matrix), self.second.matrix(matrix), [[T::ZERO; ROWS]; COLUMNS]);
        let down = |mut at: Global<T>, stride: i64, is_inside: bool| {
            let (rows, mut values) =
                (compiler_barrier(if is_inside { end.saturating_sub(row) } else { 0 }), [T::ZERO; ROWS]);
            for i in 0..ROWS {
                values[i] = at.load_if(i as u32 * apart[0] < rows);
                at = at.offset(i64::from(apart[0]) * stride);
            }
            values
        };
        let (mut of_first, own) = (first.at(row, column), |j: usize| column + j as u32 * apart[1]);
        // One batch alone is the usual case, and needs half the instructions.
        if second.columns == 0 {
            for j in 0..COLUMNS {
                values[j] = down(of_first, first.row_stride, own(j) < first.columns);
                of_first = of_first.offset(i64::from(apart[1]) * first.column_stride);
            }
            return values;
        }
        let mut of_second = second.at(row, column).offset(-i64::from(first.columns) * second.column_stride);
        for j in 0..COLUMNS {
            let is_first = own(j) < first.columns;
            let stride = choose(is_first, first.row_stride, second.row_stride);
            values[j] = down(choose(is_first, of_first, of_second), stride, own(j) < self.count());
            of_first = of_first.offset(i64::from(apart[1]) * first.column_stride);
            of_second = of_second.offset(i64::from(apart[1]) * second.column_stride);
        }
        values
    }
}

/// What counts at a place of a matrix with this `outline`, given what is stored there.
#[inline(always)]
fn outlined<T: Element>(outline: Outline, row: u32, column: u32, stored: T) -> T {
    let otherwise = if outline.unit & (row == column) { T::ONE } else { T::ZERO };
    if outline.holds(row, column) { stored } else { otherwise }
}

/// The small matrices, in the element's own precision or in f64. The other batch has no rows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Small<T: Element> {
    pub plain: Batch<T>,
    pub wide: Batch<T::Wide>,
}

impl<T: Element> Small<T> {
    #[inline(always)]
    fn is_wide(&self) -> bool {
        self.wide.first.rows > 0
    }
}

/// `sums + a·b`, where the lanes' values are as [`mma_f64`] takes them.
#[inline(always)]
fn add_product<W: Element<Real = f64>>(a: W, b: W, sums: [W; 2]) -> [W; 2] {
    let mut real = mma_f64(a.real_part(), b.real_part(), sums.map(W::real_part));
    let mut imaginary = sums.map(W::imaginary_part);
    if W::IS_COMPLEX {
        imaginary = mma_f64(a.real_part(), b.imaginary_part(), imaginary);
        real = mma_f64(-a.imaginary_part(), b.imaginary_part(), real);
        imaginary = mma_f64(a.imaginary_part(), b.real_part(), imaginary);
    }
    [W::of_parts(real[0], imaginary[0]), W::of_parts(real[1], imaginary[1])]
}
