//! A warp's 16 rows of a tile in shared memory, on their way in and out.
//!
//! Global memory is read and written along whichever axis is contiguous, so neither the strides nor the alignment of a
//! matrix changes anything but these copies.

use super::block::{Block, SIDE};
use crate::hw::Plain;
use crate::hw::copy::copy_async;
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::compiler_barrier;
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_ballot};
use crate::tile::fragment::lane_place;
use crate::tile::{Element, Matrix};

/// One row of a tile. The padding puts the rows that a block's lanes reach at once in different banks.
#[repr(C)]
pub struct Row<T, const BLOCKS: usize> {
    blocks: [[T; SIDE as usize]; BLOCKS],
    padding: [T; 8],
}

pub type Staging<T, const BLOCKS: usize> = [Row<T, BLOCKS>; SIDE as usize];

/// What happens to each run of elements.
#[derive(Clone, Copy)]
enum Movement<T> {
    Fetch,
    Store,
    Fill(T),
}

impl<T: Element> Movement<T> {
    fn apply<Run: Plain>(self, here: Shared<T>, there: Global<T>, inside: bool) {
        let (here, there) = (here.cast::<Run>(), there.cast::<Run>());
        match self {
            Movement::Fetch => copy_async(here, there, inside),
            Movement::Store => there.store_if(inside, here.load()),
            // SAFETY: a run is no longer than four elements, and any bits are valid.
            Movement::Fill(value) => there.store_if(inside, unsafe { core::mem::transmute_copy(&[value; 4]) }),
        }
    }
}

impl<T: Element, const BLOCKS: usize> Shared<Staging<T, BLOCKS>> {
    pub(super) fn element(self, row: u32, column: u32) -> Shared<T> {
        self.cast::<Row<T, BLOCKS>>().offset(row).cast::<T>().offset(column)
    }

    fn pair(self, block: u32, half: usize, r: usize) -> Shared<[T; 2]> {
        let (g, t) = lane_place();
        self.element(g + 8 * r as u32, SIDE * block + 8 * half as u32 + 2 * t).cast()
    }

    pub(super) fn block(self, block: u32) -> Block<T> {
        Block([0, 1].map(|half| [0, 1].map(|r| self.pair(block, half, r).load())))
    }

    /// Writes a block, with this lane's two rows multiplied by `factors`.
    pub(super) fn put_block(self, block: u32, Block(values): Block<T>, factors: [T::Real; 2]) {
        for i in 0..4 {
            let (half, r) = (i / 2, i % 2);
            self.pair(block, half, r).store(values[half][r].map(|value| value.times_real(factors[r])));
        }
    }

    /// The first of the warp's `rows` whose pivot, in the finished diagonal `block`, failed.
    pub(super) fn first_failure(self, block: u32, rows: u32) -> Option<u32> {
        sync_warp();
        let row = lane_id() % SIDE;
        let sound = self.element(row, SIDE * block + row).load().real_part() > T::Real::ZERO;
        let failed = warp_ballot(!sound & (row < rows));
        (failed != 0).then(|| failed.trailing_zeros())
    }

    /// Starts to copy the first `blocks` blocks of `matrix` here.
    pub(super) fn fetch(self, matrix: Matrix<T>, blocks: u32) {
        self.for_each_run(Movement::Fetch, matrix, blocks);
    }

    /// Copies the first `blocks` blocks to `matrix`.
    pub(super) fn store_to(self, matrix: Matrix<T>, blocks: u32) {
        sync_warp(); // Other lanes wrote these elements.
        self.for_each_run(Movement::Store, matrix, blocks);
    }

    /// Sets the first `blocks` blocks of `matrix` to `value`.
    pub(super) fn fill(self, matrix: Matrix<T>, blocks: u32, value: T) {
        self.for_each_run(Movement::Fill(value), matrix, blocks);
    }

    /// Applies `movement` to the first `blocks` blocks: in vectors if `matrix` has aligned rows, and else by elements,
    /// with the lanes along its rows if those are contiguous, or down its columns.
    fn for_each_run(self, movement: Movement<T>, matrix: Matrix<T>, blocks: u32) {
        let (rows, columns) = (matrix.rows.min(SIDE), matrix.columns.min(SIDE * blocks));
        // Hoisted out of the wavefront's loop over tiles, these offsets would take the registers that its products need.
        let (lane, width, vector) = (compiler_barrier(lane_id()), SIDE * BLOCKS as u32, 16 / size_of::<T>() as u32);
        if matrix.has_aligned_rows(16) & columns.is_multiple_of(vector) {
            let across = (width / vector).next_power_of_two().min(LANES);
            let (row, down) = (lane / across, LANES / across);
            for column in (0..width.div_ceil(across * vector)).map(|part| (part * across + lane % across) * vector) {
                if column < columns {
                    let mut there = Matrix { column_stride: 1, ..matrix }.at(row, column);
                    for row in (0..SIDE / down).map(|pass| row + pass * down) {
                        movement.apply::<[u32; 4]>(self.element(row, column), there, row < rows);
                        there = there.offset(matrix.row_stride * i64::from(down));
                    }
                }
            }
        } else if matrix.column_stride == 1 {
            let mut there = matrix.origin.offset(lane);
            for row in 0..rows {
                for first in (0..width.div_ceil(LANES)).map(|pass| pass * LANES) {
                    if first + lane < columns {
                        movement.apply::<T>(self.element(row, first + lane), there.offset(first), true);
                    }
                }
                there = there.offset(matrix.row_stride);
            }
        } else {
            let (row, mut column) = (lane % SIDE, lane / SIDE);
            let mut there = matrix.at(row, column);
            while column < columns {
                movement.apply::<T>(self.element(row, column), there, row < rows);
                (there, column) = (there.offset(2 * matrix.column_stride), column + 2);
            }
        }
    }
}
