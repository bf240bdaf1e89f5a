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

use crate::hw::mma::mma_f64;
use crate::tile::{Batch, Element, Outline};
use core::hint::select_unpredictable as choose;
use core::ops::Range;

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

    /// `N` elements of one column, `apart` rows from each other. Those outside `rows` or the matrix are zeros.
    #[inline(always)]
    fn load<const N: usize>(&self, matrix: u32, rows: Range<u32>, column: u32, apart: u32) -> [T; N] {
        let (first, second) = (self.first.matrix(matrix), self.second.matrix(matrix));
        let is_first = column < first.columns;
        let (of_first, of_second) =
            (first.at(rows.start, column), second.at(rows.start, column.wrapping_sub(first.columns)));
        let mut at = choose(is_first, of_first, of_second);
        let stride = i64::from(apart) * choose(is_first, first.row_stride, second.row_stride);
        let (count, mut values) =
            (if column < self.count() { rows.end.saturating_sub(rows.start) } else { 0 }, [T::ZERO; N]);
        for i in 0..N {
            values[i] = at.load_if(i as u32 * apart < count);
            at = at.offset(stride);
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
