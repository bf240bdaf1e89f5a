//! Fetches a strip whose rows are contiguous but not aligned.
//!
//! Copies of single elements wait in L1, of which the wavefront's shared memory leaves little. So each row goes in aligned
//! vectors, arrives shifted by its misalignment, and is then moved back.

use crate::cholesky::block::SIDE;
use crate::cholesky::staging::Staging;
use crate::hw::copy::copy_async;
use crate::hw::shared::Shared;
use crate::hw::thread::{afresh, rolled};
use crate::hw::warp::{LANES, lane_id, sync_warp};
use crate::tile::{Matrix, Scalar};

/// The strip at the corner of a matrix with such rows.
pub struct Shifted<T>(Matrix<T>);

impl<T: Scalar> Shifted<T> {
    const VECTOR: u32 = 16 / size_of::<T>() as u32;

    pub fn of(matrix: Matrix<T>) -> Option<Self> {
        (matrix.column_stride == 1 && !matrix.has_aligned_rows(16)).then_some(Shifted(matrix))
    }

    /// How far into a vector `row` starts.
    fn shift(&self, row: u32) -> u32 {
        let first = self.0.origin.address() as u32 / size_of::<T>() as u32;
        first.wrapping_add(row.wrapping_mul(self.0.row_stride as u32)) % Self::VECTOR
    }

    /// Starts to copy the first `blocks` blocks. It reads nothing else.
    pub fn fetch<const BLOCKS: usize>(&self, staging: Shared<Staging<T, BLOCKS>>, blocks: u32) {
        const { assert!(SIDE * BLOCKS as u32 <= LANES * Self::VECTOR) };
        let (lane, rows, columns) = (afresh(lane_id()), self.0.rows.min(SIDE), self.0.columns.min(SIDE * blocks));
        let (place, mut there) = (lane * Self::VECTOR, self.0.origin.offset(lane * Self::VECTOR));
        for row in rolled(0..rows) {
            let shift = self.shift(row);
            if place >= shift && place + Self::VECTOR <= shift + columns {
                copy_async(staging.element(row, place).cast::<[u32; 4]>(), there.offset(-(shift as i32)).cast(), true);
            }
            there = there.offset(self.0.row_stride);
        }

        // Two lanes to a row take what lies before its first whole vector, and after its last.
        let (row, shift) = (lane / 2, self.shift(lane / 2));
        let head = (shift.wrapping_neg() % Self::VECTOR).min(columns);
        let (first, end) =
            if lane.is_multiple_of(2) { (0, head) } else { (columns - (columns - head) % Self::VECTOR, columns) };
        for column in rolled(first..if row < rows { end } else { first }) {
            copy_async(staging.element(row, column + shift), self.0.at(row, column), true);
        }
    }

    /// Moves the rows into place, once the whole warp's copies have landed.
    pub fn settle<const BLOCKS: usize>(&self, staging: Shared<Staging<T, BLOCKS>>) {
        let lane = afresh(lane_id());
        for pair in rolled(0..SIDE / 2) {
            let (rows, mut values) = ([2 * pair, 2 * pair + 1], [[T::ZERO; 2]; BLOCKS]);
            for pass in 0..BLOCKS / 2 {
                values[pass] =
                    rows.map(|row| staging.element(row, pass as u32 * LANES + lane + self.shift(row)).load());
            }
            sync_warp();
            for i in 0..BLOCKS {
                staging.element(rows[i % 2], i as u32 / 2 * LANES + lane).store(values[i / 2][i % 2]);
            }
        }
        sync_warp();
    }
}
