//! Moves the top of a column between global memory and one thread's registers.

use super::{Element, Matrix};

impl<T: Element> Matrix<T> {
    /// The first `N` elements of the first column, with zeros outside the matrix.
    pub fn load_column<const N: usize>(self) -> [T; N] {
        let (mut values, mut at) = ([T::ZERO; N], self.origin);
        let rows = if self.columns > 0 { self.rows } else { 0 };
        for i in 0..N {
            values[i] = at.load_if((i as u32) < rows);
            at = at.offset(self.row_stride);
        }
        values
    }

    /// Writes those of the first `N` elements of the first column that lie inside the matrix.
    pub fn store_column<const N: usize>(self, values: [T; N]) {
        let mut at = self.origin;
        let rows = if self.columns > 0 { self.rows } else { 0 };
        for i in 0..N {
            at.store_if((i as u32) < rows, values[i]);
            at = at.offset(self.row_stride);
        }
    }
}
