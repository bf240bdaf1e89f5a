//! Fetches a band whose rows are contiguous but not aligned.
//!
//! Copies of single elements pass through the L1 cache, and the wavefront's shared memory leaves little of that. Copies
//! of 16 bytes bypass it, but must be aligned at both ends. So each row is copied in aligned vectors, and lies in
//! shared memory shifted to the right by its misalignment.

use crate::cholesky::block::{Block, SIDE};
use crate::cholesky::staging::{Row, Staging};
use crate::element::Tag;
use crate::hw::copy::copy_async;
use crate::hw::shared::Shared;
use crate::hw::thread::compiler_barrier;
use crate::hw::warp::{LANES, lane_id};
use crate::tile::fragment::lane_place;
use crate::tile::{Element, Matrix};

/// The band at the corner of a matrix with such rows.
#[derive(Clone, Copy)]
pub struct Shifted<T>(Matrix<T>);

impl<T: Element> Shifted<T> {
    const VECTOR: u32 = Matrix::<T>::VECTOR;

    /// `None` unless the rows are of that kind. The kernels for larger elements have no registers to spare for this.
    pub fn of(matrix: Matrix<T>) -> Option<Self> {
        let has_registers = match T::TAG {
            Tag::F32 => true,
            Tag::F64 | Tag::C64 | Tag::C128 => false,
        };
        (has_registers && matrix.column_stride == 1 && !matrix.has_aligned_rows(16)).then_some(Shifted(matrix))
    }

    /// How far into a vector `row` starts, and so every fourth row after it.
    pub fn shift(&self, row: u32) -> u32 {
        self.0.misalignment(row)
    }

    /// Starts to copy the first `blocks` blocks. It reads nothing else.
    pub fn fetch<const BLOCKS: usize>(&self, staging: Shared<Staging<T, BLOCKS>>, blocks: u32) {
        const { assert!(!matches!(T::TAG, Tag::F32) || SIDE * BLOCKS as u32 <= LANES * Self::VECTOR) };
        let (lane, rows, columns) =
            (compiler_barrier(lane_id()), self.0.rows.min(SIDE), self.0.columns.min(SIDE * blocks));
        let (place, stride) = (lane * Self::VECTOR, self.0.row_stride);
        for first in 0..4 {
            let shift = self.shift(first);
            let mut there = self.0.origin.offset(i64::from(first) * stride + i64::from(place) - i64::from(shift));
            if place >= shift && place + Self::VECTOR <= shift + columns {
                for row in (0..SIDE / 4).map(|pass| first + 4 * pass) {
                    copy_async(staging.element(row, place).cast::<[u32; 4]>(), there.cast(), row < rows);
                    there = there.offset(4 * stride);
                }
            }
        }

        // For each row, an even lane copies the elements before its first whole vector, and an odd one those after its
        // last.
        let (row, shift) = (lane / 2, self.shift(lane / 2));
        let head = Matrix { columns, ..self.0 }.before_vectors(row);
        let (first, end) =
            if lane.is_multiple_of(2) { (0, head) } else { (columns - (columns - head) % Self::VECTOR, columns) };
        let there = Matrix { column_stride: 1, ..self.0 }.at(row, first);
        for i in 0..Self::VECTOR - 1 {
            if first + i < end {
                copy_async(staging.element(row, first + shift).offset(i), there.offset(i), row < rows);
            }
        }
    }

    /// One block of the fetched band.
    pub fn block<const BLOCKS: usize>(&self, staging: Shared<Staging<T, BLOCKS>>, block: u32) -> Block<T> {
        let (g, t) = lane_place();
        let first = staging.element(g, self.shift(g) + 2 * t).cast::<Row<T, BLOCKS>>();
        let element = |half: u32, r: u32, e: u32| first.offset(8 * r).cast::<T>().offset(SIDE * block + 8 * half + e);
        Block([0, 1].map(|half| [0, 1].map(|r| [0, 1].map(|e| element(half, r, e).load()))))
    }
}
