//! A 32 × 32 tile of a triangular matrix, which one warp copies to shared memory and back. The 32 rows that a row of tiles
//! spans are a *segment*.

use crate::hw::copy::copy_async;
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, rolled, rolled_by};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_any, warp_shuffle_idx};
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Element, Matrix, Scalar};

pub const SIDE: u32 = LANES;

/// The padding keeps rows aligned for vector loads, and puts neighbouring rows in different banks.
const PITCH: u32 = SIDE + 4;

pub type TriangleTile<T> = [[T; PITCH as usize]; SIDE as usize];

impl<T: Element> Shared<TriangleTile<T>> {
    /// Starts to copy the tile `(down, across)` of the lower triangle `l`. What lies outside it becomes zero.
    pub(crate) fn fetch(self, l: Matrix<T>, down: u32, across: u32) {
        let tile = l.from(down * SIDE, across * SIDE);
        if down != across && tile.has_aligned_rows(16) {
            return self.for_each_vector(tile, copy_async);
        }
        let ((lines, start, step), lane) = (self.line_of(tile), compiler_barrier(lane_id()));
        let in_triangle = if step == PITCH { u32::MAX << lane } else { u32::MAX >> (SIDE - 1 - lane) };
        let inside = if lane < lines.columns { !u32::MAX.unbounded_shl(lines.rows) } else { 0 };
        let wanted = if down == across { inside & in_triangle } else { inside };
        let mut from = lines.at(0, lane);
        for i in 0..SIDE {
            copy_async(start.offset(i * step), from, wanted >> i & 1 != 0);
            from = from.offset(lines.row_stride);
        }
    }

    /// Writes the tile, or else `zeros`, at the corner of `target`, as far as that goes.
    pub(crate) fn write(self, target: Matrix<T>, zeros: bool) {
        /// Loads in flight.
        const TOGETHER: u32 = 8;
        if target.has_aligned_rows(16) & target.columns.min(SIDE).is_multiple_of(Matrix::<T>::VECTOR) {
            return self.for_each_vector(target, |from, to, is_inside| {
                to.store_if(is_inside, if zeros { [0; 4] } else { from.load() })
            });
        }
        let (lines, mut from, step) = self.line_of(target);
        let (count, mut to) = (if lane_id() < lines.columns { lines.rows } else { 0 }, lines.at(0, lane_id()));
        for first in rolled_by(0..lines.rows.min(SIDE), TOGETHER) {
            let values: [T; TOGETHER as usize] =
                core::array::from_fn(|i| if zeros { T::ZERO } else { from.offset(i as u32 * step).load() });
            for i in 0..TOGETHER {
                to.store_if(i < count.saturating_sub(first), values[i as usize]);
                to = to.offset(lines.row_stride);
            }
            from = from.offset(TOGETHER * step);
        }
    }

    /// Visits this lane's vectors of the tile, with their places in a `matrix` of aligned rows, and whether it has them.
    #[inline(always)]
    fn for_each_vector(self, matrix: Matrix<T>, visit: impl Fn(Shared<[u32; 4]>, Global<[u32; 4]>, bool)) {
        let (vector, lane) = (Matrix::<T>::VECTOR, compiler_barrier(lane_id()));
        let (row, column) = (lane / (SIDE / vector), lane % (SIDE / vector) * vector);
        let mine = Matrix { column_stride: 1, ..matrix }.from(row, column);
        let (mut place, rows) = (mine.origin, if mine.columns > 0 { mine.rows } else { 0 });
        for down in (0..SIDE / vector).map(|pass| pass * vector) {
            visit(self.at(row).at(column).offset(down * PITCH).cast(), place.cast(), down < rows);
            place = place.offset(i64::from(vector) * mine.row_stride);
        }
    }

    /// The lanes lie along whichever axis of `matrix` is closer in memory, and each copies a line along the other. This
    /// gives the matrix with those lines as its columns, and the start and the step of this lane's line in the tile.
    fn line_of(self, matrix: Matrix<T>) -> (Matrix<T>, Shared<T>, u32) {
        match matrix.column_stride.abs() <= matrix.row_stride.abs() {
            true => (matrix, self.at(0).at(lane_id()), PITCH),
            false => (matrix.transposed(), self.at(lane_id()).at(0), 1),
        }
    }

    /// The elements `(row, 4·run..4·run + 4)`.
    pub(crate) fn run(self, row: usize, run: usize) -> [T; 4] {
        load_four(self.at(row as u32).at(4 * run as u32))
    }

    /// Replaces the diagonal by its reciprocals, unless they are `given`. The whole warp makes this call together.
    fn invert_diagonal(self, given: Option<T>) {
        let element = self.at(lane_id()).at(lane_id());
        element.store(given.unwrap_or_else(|| T::ONE.divided_by(element.load())));
        sync_warp();
    }

    /// This lane's element of `tile⁻¹·rest`, where the matrix has `rows` rows from the top of the tile down. Every lane
    /// solves four unknowns at a time, which quarters the chain of shuffles. It may overwrite the diagonal, and
    /// the padding.
    pub(crate) fn substitute(self, mut rest: T, rows: u32, given: Option<T>) -> T {
        if warp_any(given.is_none() & needs_division(self.at(lane_id()).at(lane_id()).load())) {
            return self.divide_through(rest, rows);
        }
        self.invert_diagonal(given);
        let (lane, mut own, mut corner) = (lane_id(), self.at(lane_id()).at(0), self.at(0).at(0));
        // The shuffle hides the bound from the compiler, which keeps the loop rolled. Each warp of a relay runs this code
        // only once, so unrolled code would make all later warps wait on the instruction cache.
        for first in rolled_by(0..warp_shuffle_idx(rows.min(SIDE), 0), 4) {
            let elements = load_four(own);
            let mut solved: [T; 4] = core::array::from_fn(|i| warp_shuffle_idx(rest, first + i as u32));
            for i in 0..4 {
                eliminate(&mut solved, i, 0, load_four(corner.offset(i as u32 * PITCH)));
                rest = elements[i].fma(-solved[i], rest);
            }
            // The solution waits in the padding, since `rest` is now spoilt in the lanes that it belongs to.
            if lane == first {
                store_four(self.at(lane).at(SIDE), solved);
            }
            (own, corner) = (own.offset(4_u32), corner.offset(4 * PITCH + 4));
        }
        sync_warp();
        if lane < rows { self.at(lane & !3).at(SIDE + lane % 4).load() } else { T::ZERO }
    }

    /// The same as [`substitute`](Self::substitute), for a diagonal that has no reciprocals.
    fn divide_through(self, mut rest: T, rows: u32) -> T {
        core::hint::cold_path();
        for column in rolled(0..rows.min(SIDE)) {
            let element = self.at(lane_id()).at(column).load();
            let solved = warp_shuffle_idx(rest, column).divided_by(warp_shuffle_idx(element, column));
            if lane_id() >= column {
                rest = if lane_id() == column { solved } else { (-element).fma(solved, rest) };
            }
        }
        rest
    }
}

/// Whether the reciprocal of a diagonal element may overflow or be subnormal. Zero, which also pads the last tile, has
/// the same effect as its reciprocal, and so has whatever is not finite.
pub fn needs_division<T: Element>(diagonal: T) -> bool {
    (diagonal.magnitude().exponent().abs() >= T::Real::MAX_EXPONENT - 1) & (diagonal != T::ZERO) & diagonal.finite()
}

/// Takes `rest[row]` through the columns `4·run..4·run + 4` of a tile's row, whose `elements` they are,
/// with the diagonal inverted. `rest` is solved above that row.
pub fn eliminate<T: Element, const N: usize>(rest: &mut [T; N], row: usize, run: usize, elements: [T; 4]) {
    for i in 0..4 {
        let column = 4 * run + i;
        if column < row {
            // Negating the loaded factor would cost an instruction.
            rest[row] = elements[i].fma(-rest[column], rest[row]);
        } else if column == row {
            rest[row] *= elements[i];
        }
    }
}
