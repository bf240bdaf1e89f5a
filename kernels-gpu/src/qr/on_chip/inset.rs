//! Matrices in global memory, with their rows counted as in a team's room.

use crate::hw::global::Global;
use crate::tile::{Element, Matrix};

/// Its first row has the number `margin`. The columns are counted from 0.
#[derive(Clone, Copy)]
pub struct Inset<T> {
    pub matrix: Matrix<T>,
    pub margin: u32,
}

impl<T: Element> Inset<T> {
    /// The address of an element, or of where one outside would lie.
    pub fn at(self, row: u32, column: u32) -> Global<T> {
        self.matrix.at(row, column).offset(-i64::from(self.margin) * self.matrix.row_stride)
    }

    pub fn contains(self, row: u32, column: u32) -> bool {
        self.matrix.contains(row.wrapping_sub(self.margin), column)
    }

    pub fn load_or_zero(self, row: u32, column: u32) -> T {
        self.at(row, column).load_if(self.contains(row, column))
    }

    /// The four elements from `(row, column)` down, with zeros outside.
    pub fn run(self, row: u32, column: u32) -> [T; 4] {
        let first = self.at(row, column);
        [0, 1, 2, 3]
            .map(|i| first.offset(i64::from(i) * self.matrix.row_stride).load_if(self.contains(row + i, column)))
    }

    pub fn store_inside(self, row: u32, column: u32, value: T) {
        self.at(row, column).store_if(self.contains(row, column), value)
    }
}
