//! A piece of a panel, held in the registers of a block.
//!
//! Each half of a warp holds 4·`ROWS` consecutive rows. Its 16 lanes form a 4 × 4 square that tiles those rows, so a
//! lane has every fourth element of every fourth row. A *slot* is four adjacent columns: one for each lane of a row.

use crate::hw::shared::Shared;
use crate::hw::thread::thread_idx_x;
use crate::hw::warp::{lane_id, warp_shuffle_idx, warp_shuffle_xor};
use crate::tile::{Matrix, Scalar};

/// This lane's elements, by slot and row.
pub struct Piece<T, const SLOTS: usize, const ROWS: usize>([[T; ROWS]; SLOTS]);

/// Which half of a warp this thread is in, counted through the block.
pub fn half_warp() -> u32 {
    thread_idx_x() / 16
}

/// This lane's row and column within the square.
fn place() -> (u32, u32) {
    (lane_id() / 4 % 4, lane_id() % 4)
}

impl<T: Scalar, const SLOTS: usize, const ROWS: usize> Piece<T, SLOTS, ROWS> {
    /// The rows that half a warp holds.
    pub const SHARE: u32 = 4 * ROWS as u32;

    /// Loads this half-warp's rows from the top of `share`, with zeros outside it.
    pub fn load(share: Matrix<T>) -> Self {
        let (row, column) = place();
        let mine = share.from(row, column);
        let mut values = [[T::ZERO; ROWS]; SLOTS];
        for r in 0..ROWS {
            for slot in 0..SLOTS {
                values[slot][r] = mine.load_or_zero(4 * r as u32, 4 * slot as u32);
            }
        }
        Piece(values)
    }

    /// Writes this half-warp's rows to the top of `share`, but for the first `skipped` of them.
    pub fn store(&self, share: Matrix<T>, skipped: u32) {
        let (row, column) = place();
        let mine = share.from(row, column);
        for r in 0..ROWS {
            let wanted = (r >= SLOTS) | (4 * r as u32 + row >= skipped);
            for slot in 0..SLOTS {
                let (row, column) = (4 * r as u32, 4 * slot as u32);
                mine.at(row, column).store_if(wanted & mine.contains(row, column), self.0[slot][r]);
            }
        }
    }

    /// Multiplies each column by its entry of `factors`.
    pub fn scale_columns(&mut self, factors: Shared<[T; 32]>) {
        for slot in 0..SLOTS {
            let factor = factors.at(4 * slot as u32 + place().1).load();
            for r in 0..ROWS {
                self.0[slot][r] *= factor;
            }
        }
    }

    /// Moves the row `4·slot + index` of the piece into `line`, and leaves zeros in its place.
    pub fn take_row(&mut self, slot: usize, index: u32, line: Shared<T>) {
        if thread_idx_x() / 4 == index {
            for other in 0..SLOTS {
                line.offset(4 * other as u32 + place().1).store(self.0[other][slot]);
                self.0[other][slot] = T::ZERO;
            }
        }
    }

    /// This lane's rows of the column `4·slot + index`.
    pub fn column(&self, slot: usize, index: u32) -> [T; ROWS] {
        let mut column = self.0[slot];
        for r in 0..ROWS {
            column[r] = warp_shuffle_idx(column[r], lane_id() & !3 | index);
        }
        column
    }

    /// Adds `x` to each column from the slot `first` on, times that column's entry of `weights`.
    pub fn add_multiples(&mut self, first: usize, x: &[T; ROWS], weights: Shared<[T; 32]>) {
        for slot in first..SLOTS {
            let weight = weights.at(4 * slot as u32 + place().1).load();
            for r in 0..ROWS {
                self.0[slot][r] = x[r].fma(weight, self.0[slot][r]);
            }
        }
    }

    /// Folds each column over the warp's rows by `add(sum, r, element)`. Lane `j` gets the total of column `j`.
    pub fn column_sums(&self, add: impl Fn(T, usize, T) -> T) -> T {
        let mut sums = [T::ZERO; 8];
        for r in 0..ROWS {
            for slot in 0..SLOTS {
                sums[slot] = add(sums[slot], r, self.0[slot][r]);
            }
        }
        // At each stage a lane passes half of its sums to a partner, so eight sums take seven shuffles.
        for stage in 0..3 {
            let half = 4 >> stage;
            let upper = lane_id() & (4 * half as u32) != 0;
            for slot in 0..half.min(SLOTS) {
                let (low, high) = (sums[slot], sums[if slot + half < SLOTS { slot + half } else { slot }]);
                let (kept, passed) = if upper { (high, low) } else { (low, high) };
                sums[slot] = kept + warp_shuffle_xor(passed, 4 * half as u32);
            }
        }
        sums[0]
    }
}
