//! A 32 × 32 tile of a triangular matrix, which one warp copies to shared memory. The 32 rows that a row of tiles
//! spans are a *segment*.

use crate::hw::copy::copy_async;
use crate::hw::shared::Shared;
use crate::hw::thread::rolled;
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_any, warp_shuffle_idx};
use crate::tile::fragment::load_four;
use crate::tile::{Matrix, Scalar};

pub const SIDE: u32 = LANES;

/// The padding keeps rows aligned for vector loads, and puts neighbouring rows in different banks.
const PITCH: u32 = SIDE + 4;

pub type TriangleTile<T> = [[T; PITCH as usize]; SIDE as usize];

impl<T: Scalar> Shared<TriangleTile<T>> {
    /// Starts to copy the tile `(down, across)` of the lower triangle `l`. What lies outside it becomes zero.
    pub(crate) fn fetch(self, l: Matrix<T>, down: u32, across: u32) {
        let (tile, lane) = (l.from(down * SIDE, across * SIDE), lane_id());
        // The lanes lie along whichever axis is closer in memory, and each copies a line along the other.
        let along_rows = tile.column_stride.abs() <= tile.row_stride.abs();
        let (lines, start, step, in_triangle) = if along_rows {
            (tile, self.at(0).at(lane), PITCH, u32::MAX << lane)
        } else {
            (tile.transposed(), self.at(lane).at(0), 1, u32::MAX >> (SIDE - 1 - lane))
        };
        let inside = if lane < lines.columns { !u32::MAX.unbounded_shl(lines.rows) } else { 0 };
        let wanted = if down == across { inside & in_triangle } else { inside };
        let mut from = lines.at(0, lane);
        for i in 0..SIDE {
            copy_async(start.offset(i * step), from, wanted >> i & 1 != 0);
            from = from.offset(lines.row_stride);
        }
    }

    /// The elements `(row, 4·run..4·run + 4)`.
    pub(crate) fn run(self, row: usize, run: usize) -> [T; 4] {
        load_four(self.at(row as u32).at(4 * run as u32))
    }

    /// Replaces the diagonal by its reciprocals, unless they are `given`, and returns this lane's. The whole warp makes
    /// this call together.
    pub(super) fn invert_diagonal(self, given: Option<T>) -> T {
        let element = self.at(lane_id()).at(lane_id());
        let inverse = given.unwrap_or_else(|| T::ONE / element.load());
        element.store(inverse);
        sync_warp();
        inverse
    }

    /// This lane's element of `tile⁻¹·rest`, where the matrix has `rows` rows from the top of the tile down. Every lane
    /// solves four unknowns at a time, which quarters the chain of shuffles. It may overwrite the diagonal.
    pub(crate) fn substitute(self, mut rest: T, rows: u32, given: Option<T>) -> T {
        if warp_any(given.is_none() & needs_division(self.at(lane_id()).at(lane_id()).load())) {
            return self.divide_through(rest, rows);
        }
        let inverse = self.invert_diagonal(given);
        // The shuffle hides the bound from the compiler, which keeps the loop rolled. Each warp of a relay runs this code
        // only once, so unrolled code would make all later warps wait on the instruction cache.
        for run in 0..warp_shuffle_idx(rows.min(SIDE).div_ceil(4), 0) as usize {
            let elements = self.run(lane_id() as usize, run);
            let mut solved: [T; 4] = core::array::from_fn(|i| warp_shuffle_idx(rest, (4 * run + i) as u32));
            for i in 0..4 {
                eliminate(&mut solved, i, 0, self.run(4 * run + i, run));
                if ((4 * run + i) as u32) < lane_id() {
                    rest = (-elements[i]).fma(solved[i], rest);
                }
            }
        }
        rest * inverse
    }

    /// The same as [`substitute`](Self::substitute), for a diagonal that has no reciprocals.
    fn divide_through(self, mut rest: T, rows: u32) -> T {
        core::hint::cold_path();
        for column in rolled(0..rows.min(SIDE)) {
            let element = self.at(lane_id()).at(column).load();
            let solved = warp_shuffle_idx(rest, column) / warp_shuffle_idx(element, column);
            if lane_id() >= column {
                rest = if lane_id() == column { solved } else { (-element).fma(solved, rest) };
            }
        }
        rest
    }
}

/// Whether the reciprocal of a diagonal element may overflow or be subnormal. Zero, which also pads the last tile, has
/// the same effect as its reciprocal, and so has whatever is not finite.
pub fn needs_division<T: Scalar>(diagonal: T) -> bool {
    (diagonal.exponent().abs() >= T::MAX_EXPONENT - 1) & (diagonal != T::ZERO) & diagonal.finite()
}

/// Takes `rest[row]` through the columns `4·run..4·run + 4` of an [inverted](Shared::invert_diagonal) tile's row,
/// whose `elements` they are. `rest` is solved above that row.
pub fn eliminate<T: Scalar, const N: usize>(rest: &mut [T; N], row: usize, run: usize, elements: [T; 4]) {
    for i in 0..4 {
        let column = 4 * run + i;
        if column < row {
            rest[row] = (-elements[i]).fma(rest[column], rest[row]);
        } else if column == row {
            rest[row] *= elements[i];
        }
    }
}
