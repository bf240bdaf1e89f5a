//! A strip's way from global into shared memory.
//!
//! Ordinary loads wait in L1, of which the shared memory leaves little. Asynchronous copies do not, so the whole strip
//! is under way at once. A contiguous row goes in aligned vectors, and keeps its misalignment in shared memory.

use super::layout::{Arriving, ArrivingRow, Memory, Place, THREADS, WIDTH};
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};
use crate::hw::warp::lane_id;
use crate::tile::Matrix;
use core::ops::Range;

/// The vectors of an aligned row. Any other ends in one more.
const VECTORS: u32 = WIDTH / 4;

/// The block's rows of a strip in shared memory, padded with zeros.
pub struct Arrival {
    rows: Shared<ArrivingRow>,
    matrix: Matrix<f32>,
    /// The strip's first column.
    first: u32,
    /// The warpgroup's slots that are here. The others are zero.
    pub slots: Range<u32>,
}

impl Arrival {
    /// Starts to copy the columns of `matrix` from `first` on.
    pub fn start<const BLOCKS: u32>(
        memory: Shared<Memory>,
        place: Place<BLOCKS>,
        matrix: Matrix<f32>,
        first: u32,
    ) -> Self {
        let arrival = Arrival { rows: memory.cast::<Arriving>().at(0), matrix, first, slots: place.slots_from(0) };
        if matrix.column_stride == 1 {
            for pass in rolled(0..(WIDTH * VECTORS) / THREADS + 1) {
                let item = pass * THREADS + thread_idx_x();
                let overhang = item >= WIDTH * VECTORS;
                let (row, vector) = if overhang { (item % WIDTH, VECTORS) } else { (item / VECTORS, item % VECTORS) };
                if !overhang || (item < WIDTH * (VECTORS + 1) && arrival.shift(row) > 0) {
                    arrival.fetch_vector(place, row, vector);
                }
            }
        } else {
            for local in rolled(0..place.chunks_above(place.chunks)) {
                arrival.fetch_elements(place, local);
            }
        }
        arrival
    }

    /// The columns of the identity from `first` on, in place of `matrix`. Only one chunk is not zero.
    pub fn identity<const BLOCKS: u32>(
        memory: Shared<Memory>,
        place: Place<BLOCKS>,
        matrix: Matrix<f32>,
        first: u32,
    ) -> Self {
        let (rows, chunk) = (memory.cast::<Arriving>().at(0), first / WIDTH);
        for item in rolled(0..WIDTH * VECTORS / THREADS).map(|pass| pass * THREADS + thread_idx_x()) {
            let (row, column) = (item / VECTORS, item % VECTORS * 4);
            let vector = [0, 1, 2, 3].map(|i| f32::from(row == column + i));
            rows.offset(chunk / BLOCKS * WIDTH + row).at(column).cast().store(vector);
        }
        let slots = place.slots_from(chunk).start..place.slots_from(chunk + 1).start;
        // Only contiguous rows are shifted.
        Arrival { rows, matrix: Matrix { column_stride: 0, ..matrix }, first, slots }
    }

    /// Waits for the copies of the whole block.
    pub fn wait(&self) {
        commit_copies();
        wait_copies::<0>();
        sync_threads();
    }

    /// The first element of `row` of the block's first chunk.
    pub fn row(&self, row: u32) -> Shared<f32> {
        self.rows.offset(row).at(if self.matrix.column_stride == 1 { self.shift(row) } else { 0 })
    }

    /// How far into a vector the strip starts in `row`, and so in every fourth row after it.
    fn shift(&self, row: u32) -> u32 {
        self.matrix.from(0, self.first).misalignment(row)
    }

    /// Copies one vector of `row` of each chunk. It reads nothing outside the strip, where another block may be writing.
    fn fetch_vector<const BLOCKS: u32>(&self, place: Place<BLOCKS>, row: u32, vector: u32) {
        let mine = self.matrix.from(place.chunk(0) * WIDTH + row, 0);
        let column = (self.first + 4 * vector).wrapping_sub(self.shift(row));
        let width = mine.columns.saturating_sub(self.first).min(WIDTH);
        let inside = [0, 1, 2, 3].map(|i| column.wrapping_add(i).wrapping_sub(self.first) < width);
        let chunks = if inside[0] | inside[1] | inside[2] | inside[3] { mine.rows.div_ceil(BLOCKS * WIDTH) } else { 0 };
        let to = |local: u32| self.rows.offset(local * WIDTH + row).at(4 * vector);
        let (mut from, stride) = (mine.origin.offset(column as i32), mine.row_stride * i64::from(BLOCKS * WIDTH));
        if inside[0] & inside[3] {
            for local in rolled(0..chunks) {
                copy_async(to(local).cast::<[u32; 4]>(), from.cast(), true);
                from = from.offset(stride);
            }
        } else {
            for local in rolled(0..chunks) {
                (0..4).for_each(|i| copy_async(to(local).offset(i), from.offset(i), inside[i as usize]));
                from = from.offset(stride);
            }
        }
        for local in rolled(chunks..place.chunks_above(place.chunks)) {
            to(local).cast().store([0u32; 4]);
        }
    }

    /// Copies a chunk with any strides. A warp takes eight rows, which are a sector if columns are contiguous.
    fn fetch_elements<const BLOCKS: u32>(&self, place: Place<BLOCKS>, local: u32) {
        let (row, column) = (8 * place.warp + lane_id() % 8, lane_id() / 8);
        let mine = self.matrix.from(place.chunk(local) * WIDTH + row, self.first + column);
        let (mut from, columns) = (mine.origin, if mine.rows > 0 { mine.columns } else { 0 });
        for step in rolled(0..VECTORS) {
            copy_async(self.rows.offset(local * WIDTH + row).at(column + 4 * step), from, 4 * step < columns);
            from = from.offset(4 * mine.column_stride);
        }
    }
}
