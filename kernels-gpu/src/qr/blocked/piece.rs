//! A piece of a panel, held in the registers of a block.
//!
//! Each half of a warp holds 4·`ROWS` consecutive rows. Its 16 lanes form a 4 × 4 square that tiles those rows, so a
//! lane has every fourth element of every fourth row. A *slot* is four adjacent columns, of which a lane holds one.
//! The pivot rows are the first of half-warp 0.

use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::thread_idx_x;
use crate::hw::warp::{lane_id, warp_shuffle_idx, warp_shuffle_xor};
use crate::tile::{Element, Matrix};
use core::ops::Range;

/// This lane's elements, by slot and row.
pub struct Piece<T, const SLOTS: usize, const ROWS: usize>([[T; ROWS]; SLOTS]);

/// Which half of a warp this thread is in, counted through the block.
pub fn half_warp() -> u32 {
    thread_idx_x() / 16
}

/// This lane's row and column in its half-warp's 4 × 4 square.
pub fn place() -> (u32, u32) {
    (lane_id() / 4 % 4, lane_id() % 4)
}

/// This lane's entry of `line` for each slot.
pub fn entries<T: Element, const SLOTS: usize>(line: Shared<T>) -> [T; SLOTS] {
    let mut values = [T::ZERO; SLOTS];
    for slot in 0..SLOTS {
        values[slot] = line.offset(4 * slot as u32 + place().1).load();
    }
    values
}

impl<T: Element, const SLOTS: usize, const ROWS: usize> Piece<T, SLOTS, ROWS> {
    /// The rows that half a warp holds.
    pub const SHARE: u32 = 4 * ROWS as u32;

    /// Visits each of this lane's elements with its address in `share`, and whether it lies inside.
    fn each(&mut self, share: Matrix<T>, mut visit: impl FnMut(&mut T, Global<T>, bool)) {
        let mine = share.from(place().0, place().1);
        let mut walk = |column_stride: i64| {
            let mut first = mine.origin;
            for r in 0..ROWS {
                for slot in 0..SLOTS {
                    let rows = if 4 * (slot as u32) < mine.columns { mine.rows } else { 0 };
                    visit(&mut self.0[slot][r], first.offset(4 * slot as i64 * column_stride), 4 * (r as u32) < rows);
                }
                first = first.offset(4 * mine.row_stride);
            }
        };
        // Contiguous rows get a copy of their own, in which the offsets are constants.
        if mine.column_stride == 1 { walk(1) } else { walk(mine.column_stride) }
    }

    /// Loads this half-warp's rows from the top of `share`, with zeros outside it.
    pub fn load(share: Matrix<T>) -> Self {
        let mut piece = Piece([[T::ZERO; ROWS]; SLOTS]);
        piece.each(share, |value, address, inside| *value = address.load_if(inside));
        piece
    }

    /// Writes this half-warp's rows to the top of `share`.
    pub fn store(mut self, share: Matrix<T>) {
        self.each(share, |value, address, inside| address.store_if(inside, *value));
    }

    /// Visits the elements of the piece's first 4·`SLOTS` rows, with their rows and columns.
    pub fn each_of_top(&mut self, mut visit: impl FnMut(u32, u32, &mut T)) {
        if half_warp() == 0 {
            for r in 0..SLOTS {
                for slot in 0..SLOTS {
                    visit(4 * r as u32 + place().0, 4 * slot as u32 + place().1, &mut self.0[slot][r]);
                }
            }
        }
    }

    /// Visits this lane's elements of its first row, with their slots.
    pub fn each_of_first_row(&mut self, mut visit: impl FnMut(usize, &mut T)) {
        for slot in 0..SLOTS {
            visit(slot, &mut self.0[slot][0]);
        }
    }

    /// Rotates the columns left by four, and each half-warp's first 4·`SLOTS` rows up by four. `SLOTS` calls restore
    /// the order. The `pivots` rows that have just been finished become zero.
    ///
    /// Registers cannot be indexed at run time. This brings the next four pivots into the registers that held the last
    /// four, so that one rolled loop factors every slot.
    pub fn rotate(&mut self, pivots: u32) {
        let old = self.0;
        for slot in 0..SLOTS {
            for r in 0..ROWS {
                let value = old[(slot + 1) % SLOTS][if r < SLOTS { (r + 1) % SLOTS } else { r }];
                self.0[slot][r] = if r == SLOTS - 1 && thread_idx_x() / 4 < pivots { T::ZERO } else { value };
            }
        }
    }

    pub fn scale_columns(&mut self, factors: [T; SLOTS]) {
        for slot in 0..SLOTS {
            for r in 0..ROWS {
                self.0[slot][r] *= factors[slot];
            }
        }
    }

    /// This lane's rows of the column `4·slot + index`.
    pub fn column(&self, slot: usize, index: u32) -> [T; ROWS] {
        let mut column = self.0[slot];
        for r in 0..ROWS {
            column[r] = warp_shuffle_idx(column[r], (lane_id() & !3) | index);
        }
        column
    }

    /// Adds to each column of `slots` its multiple of `x`.
    pub fn add_multiples(&mut self, slots: Range<usize>, x: &[T; ROWS], weights: &[T; SLOTS]) {
        for slot in 0..SLOTS {
            if slots.contains(&slot) {
                for r in 0..ROWS {
                    self.0[slot][r] = x[r].fma(weights[slot], self.0[slot][r]);
                }
            }
        }
    }

    /// Folds each column over the warp's rows by `add(sum, r, element)`. Lane `j` gets the total of column `j`.
    pub fn column_sums(&self, add: impl Fn(T, usize, T) -> T) -> T {
        // With few slots, a second chain of sums for each keeps the arithmetic busy.
        let mut chains = [[T::ZERO; 8]; 2];
        for r in 0..ROWS {
            let chain = if SLOTS <= 4 { r % 2 } else { 0 };
            for slot in 0..SLOTS {
                chains[chain][slot] = add(chains[chain][slot], r, self.0[slot][r]);
            }
        }
        let mut sums = chains[0];
        for slot in 0..if SLOTS <= 4 { SLOTS } else { 0 } {
            sums[slot] += chains[1][slot];
        }
        // At each level a lane passes half of its sums to a partner, so eight sums take seven shuffles.
        for level in 0..3 {
            let half = 4 >> level;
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
