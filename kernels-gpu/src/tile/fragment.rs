//! Moves the fragments of a [`Product`] between memory and registers.

use super::product::Product;
use super::{Element, Matrix};
use crate::hw::shared::Shared;
use crate::hw::warp::lane_id;
use core::array::from_fn;
use core::mem::transmute_copy;

/// This lane's `(g, t)`: its row of a fragment, and its place among the four lanes that share that row.
pub fn lane_place() -> (u32, u32) {
    (lane_id() / 4, lane_id() % 4)
}

/// Four adjacent values, from an address that is a multiple of 16.
pub fn load_four<T: Element>(first: Shared<T>) -> [T; 4] {
    four_of(|i| first.cast().offset(i).load())
}

/// The same without a branch. Unless `wanted`, it gives zeros and touches nothing.
pub fn load_four_if<T: Element>(first: Shared<T>, wanted: bool) -> [T; 4] {
    four_of(|i| first.cast().offset(i).load_or(wanted, [0; 4]))
}

/// The elements in the first few vectors.
fn four_of<T: Element>(vector: impl Fn(u32) -> [u32; 4]) -> [T; 4] {
    let later = |i| if 4 * (i as usize) < size_of::<T>() { vector(i) } else { [0; 4] };
    let vectors = [vector(0), later(1), later(2), later(3)];
    // SAFETY: four elements are no larger than four vectors, and any bits are valid.
    unsafe { transmute_copy(&vectors) }
}

/// The inverse of [`load_four`].
#[inline(always)]
pub fn store_four<T: Element>(first: Shared<T>, values: [T; 4]) {
    for i in 0..size_of::<T>() / 4 {
        // SAFETY: four elements fill that many vectors, and have no padding.
        let vector = unsafe { values.as_ptr().cast::<[u32; 4]>().add(i).read() };
        first.cast().offset_bytes(16 * i as u32).store(vector);
    }
}

impl<T: Element> Matrix<T> {
    /// Whether each row is contiguous, and starts at a multiple of `bytes`.
    pub fn has_aligned_rows(self, bytes: usize) -> bool {
        let starts = self.origin.address() | (self.row_stride as u64).wrapping_mul(size_of::<T>() as u64);
        (self.column_stride == 1) & starts.is_multiple_of(bytes as u64)
    }

    /// Whether every row is made of aligned pairs.
    fn has_pairs(self) -> bool {
        self.has_aligned_rows(2 * size_of::<T>()) & self.columns.is_multiple_of(2)
    }
}

/// A row of 32 in shared memory. The padding puts the eight rows of a fragment on different banks.
#[repr(C)]
pub struct Line<T>([T; 32], [u32; 4]);

/// 32 × 32 elements in shared memory.
pub type Square<T> = [Line<T>; 32];

impl<T> Shared<Line<T>> {
    /// The address of an element.
    pub fn at(self, index: u32) -> Shared<T> {
        self.cast::<[T; 32]>().at(index)
    }
}

/// A lane's part of an operand of 8·`ROWS` × 16·`STEPS`: a left factor, or the transpose of a right one. The entry
/// `[i]` lies in the row `8·i + g`, with `g` from [`lane_place`]. Each constructor deals the inner indices to the lanes
/// in its own way, so both operands of a product must come from the same one.
pub struct Factor<T, const ROWS: usize, const STEPS: usize>(pub [[[T; 4]; STEPS]; ROWS]);

impl<T: Element, const ROWS: usize> Factor<T, ROWS, 2> {
    /// Reads whole lines, from `first` on. A lane takes runs of 32 bytes.
    pub fn of_rows(first: Shared<Line<T>>) -> Self {
        let (g, t) = lane_place();
        let (start, stride) = if size_of::<T>() == 4 { (8 * t, 4) } else { (4 * t, 16) };
        Factor(from_fn(|i| from_fn(|step| load_four(first.offset(g + 8 * i as u32).at(start + stride * step as u32)))))
    }
}

impl<T: Element> Factor<T, 4, 1> {
    /// Reads the transpose of 16 lines, from `first` on.
    pub fn of_columns(first: Shared<Line<T>>) -> Self {
        let (g, t) = lane_place();
        let line = |k: usize| first.offset(2 * t + (k % 2 + k / 2 * 8) as u32);
        Factor(from_fn(|i| [from_fn(|k| line(k).at(g + 8 * i as u32).load())]))
    }
}

impl<T: Element, const ROWS: usize, const STEPS: usize> Factor<T, ROWS, STEPS> {
    /// The values, made ready as a right factor.
    pub fn as_right<P: Product<Scalar = T>>(&self) -> [[P::Right; STEPS]; ROWS] {
        let mut right = [[P::right([T::ZERO; 4]); STEPS]; ROWS];
        for i in 0..ROWS {
            for step in 0..STEPS {
                right[i][step] = P::right(self.0[i][step]);
            }
        }
        right
    }
}

/// A warp's sums for a block of 16·`ROWS` × 8·`COLUMNS`.
#[derive(Clone, Copy)]
pub struct Sums<T, const ROWS: usize, const COLUMNS: usize>(pub [[[T; 4]; COLUMNS]; ROWS]);

impl<T: Element, const ROWS: usize, const COLUMNS: usize> Sums<T, ROWS, COLUMNS> {
    pub const ZERO: Self = Sums([[[T::ZERO; 4]; COLUMNS]; ROWS]);

    /// Adds a product, summed [apart](Product::add). `left` has two entries for each 16 rows, as a [`Factor`] does.
    pub fn add_product<P: Product<Scalar = T>, const STEPS: usize>(
        &mut self,
        left: &[[[T; 4]; STEPS]],
        right: &[[P::Right; STEPS]; COLUMNS],
    ) {
        for i in 0..ROWS {
            let mut band = [P::left([T::ZERO; 4], [T::ZERO; 4]); STEPS];
            for step in 0..STEPS {
                band[step] = P::left(left[2 * i][step], left[2 * i + 1][step]);
            }
            P::add(&mut self.0[i], &band, right, true);
        }
    }

    pub fn converted<U: Element>(self) -> Sums<U, ROWS, COLUMNS> {
        let mut sums = Sums::ZERO;
        for i in 0..ROWS * COLUMNS {
            sums.0[i / COLUMNS][i % COLUMNS] = self.0[i / COLUMNS][i % COLUMNS].map(T::converted);
        }
        sums
    }

    /// Visits each of this lane's pairs of neighbours, with its row and column counted from those of the lane's first.
    fn each_pair(&mut self, mut visit: impl FnMut(u32, u32, &mut [T; 2])) {
        for i in 0..2 * ROWS {
            for j in 0..COLUMNS {
                visit(8 * i as u32, 8 * j as u32, &mut self.0[i / 2][j].as_chunks_mut().0[i % 2]);
            }
        }
    }

    /// Visits each of this lane's sums, with its row and column.
    pub fn each(&mut self, mut visit: impl FnMut(u32, u32, &mut T)) {
        let (g, t) = lane_place();
        self.each_pair(|row, column, [first, second]| {
            visit(g + row, 2 * t + column, first);
            visit(g + row, 2 * t + column + 1, second);
        });
    }

    /// The top left corner of the lines from `first` on.
    pub fn read(first: Shared<Line<T>>) -> Self {
        let ((g, t), mut sums) = (lane_place(), Self::ZERO);
        sums.each_pair(|row, column, pair| *pair = first.offset(g + row).at(2 * t + column).cast().load());
        sums
    }

    /// The top left corner of `matrix`, with zeros outside it.
    pub fn load(matrix: Matrix<T>) -> Self {
        let (g, t) = lane_place();
        let (mine, mut sums) = (matrix.from(g, 2 * t), Self::ZERO);
        if matrix.has_pairs() {
            let mine = Matrix { column_stride: 1, ..mine };
            sums.each_pair(|row, column, pair| *pair = mine.at(row, column).cast().load_if(mine.contains(row, column)));
        } else {
            sums.each_pair(|row, column, pair| {
                *pair = [mine.load_or_zero(row, column), mine.load_or_zero(row, column + 1)];
            });
        }
        sums
    }

    /// Writes the top left corner of `matrix`, as far as the matrix goes.
    pub fn store(self, matrix: Matrix<T>) {
        self.store_lower(matrix, 8 * COLUMNS as i32);
    }

    /// Like [`store`](Self::store), but writes only where `column ≤ row + reach`.
    pub fn store_lower(mut self, matrix: Matrix<T>, reach: i32) {
        let (g, t) = lane_place();
        let mine = matrix.from(g, 2 * t);
        if matrix.has_pairs() & (reach >= 8 * COLUMNS as i32) {
            let mine = Matrix { column_stride: 1, ..mine };
            self.each_pair(|row, column, pair| mine.at(row, column).cast().store_if(mine.contains(row, column), *pair));
        } else {
            let reach = reach + g as i32 - 2 * t as i32;
            self.each_pair(|row, first, pair| {
                for (column, value) in [(first, pair[0]), (first + 1, pair[1])] {
                    let wanted = mine.contains(row, column) & (column as i32 - row as i32 <= reach);
                    mine.at(row, column).store_if(wanted, value);
                }
            });
        }
    }
}
