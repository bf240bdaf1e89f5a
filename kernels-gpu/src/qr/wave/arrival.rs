//! A strip's way from global into shared memory.
//!
//! Ordinary loads wait in L1, of which the shared memory leaves little. Asynchronous copies do not, so the whole strip
//! is under way at once. A contiguous row goes in aligned vectors, and keeps its misalignment in shared memory.

use super::layout::{ArrivingRow, Memory, Place, THREADS, WIDTH};
use crate::hw::copy::{commit_copies, copy_async, copy_first_bytes, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::lane_id;
use crate::tile::Matrix;

/// The vectors of an aligned row. Any other ends in one more.
const VECTORS: u32 = WIDTH / 4;

/// The block's rows of a strip in shared memory, padded with zeros.
pub struct Arrival {
    rows: Shared<ArrivingRow>,
    source: Matrix<f32>,
    /// Whether the matrix has columns to the left, into which a row's first vector may reach.
    preceded: bool,
}

impl Arrival {
    /// Copies the columns of `matrix` from `first` on, and waits for the whole block.
    pub fn fetch<const BLOCKS: u32>(
        memory: Shared<Memory>,
        place: Place<BLOCKS>,
        matrix: Matrix<f32>,
        first: u32,
    ) -> Self {
        let source = Matrix { columns: (matrix.columns - first).min(WIDTH), ..matrix.from(0, first) };
        let arrival = Arrival { rows: memory.cast(), source, preceded: first > 0 };
        if source.column_stride == 1 {
            for item in (thread_idx_x()..WIDTH * (VECTORS + 1)).step_by(THREADS as usize) {
                let overhang = item >= WIDTH * VECTORS;
                let (row, vector) = if overhang { (item % WIDTH, VECTORS) } else { (item / VECTORS, item % VECTORS) };
                arrival.fetch_vector(place, row, vector);
            }
        } else {
            for local in 0..place.chunks_above(place.chunks) {
                arrival.fetch_elements(place, local);
            }
        }
        commit_copies();
        wait_copies::<0>();
        sync_threads();
        arrival
    }

    /// The first element of `row` of the block's first chunk. Rows a multiple of four apart are misaligned alike.
    pub fn row(&self, row: u32) -> Shared<f32> {
        let shift = if self.source.column_stride == 1 { self.source.at(row, 0).address() as u32 % 16 } else { 0 };
        self.rows.offset(row).offset_bytes(shift).cast()
    }

    /// Copies one vector of `row` of each chunk. It reads nothing outside the matrix.
    fn fetch_vector<const BLOCKS: u32>(&self, place: Place<BLOCKS>, row: u32, vector: u32) {
        let mine = self.source.from(place.chunk(0) * WIDTH + row, 0);
        let shift = mine.origin.address() as u32 % 16;
        let bytes = (shift + 4 * mine.columns).saturating_sub(16 * vector).min(16);
        let mut from = mine.origin.offset(i64::from(4 * vector) - i64::from(shift / 4));
        for local in 0..place.chunks_above(place.chunks) {
            let to = self.rows.offset(local * WIDTH + row).at(4 * vector);
            let bytes = if local * BLOCKS * WIDTH < mine.rows { bytes } else { 0 };
            if self.preceded || vector > 0 || shift == 0 {
                copy_first_bytes(to.cast(), from.cast(), bytes);
            } else {
                for i in 1..4 {
                    copy_async(to.offset(i), from.offset(i), (shift..bytes).contains(&(4 * i)));
                }
            }
            from = from.offset(mine.row_stride * i64::from(BLOCKS * WIDTH));
        }
    }

    /// Copies a chunk with any strides. A warp takes eight rows, which are a sector if columns are contiguous.
    fn fetch_elements<const BLOCKS: u32>(&self, place: Place<BLOCKS>, local: u32) {
        let (row, column) = (8 * place.warp + lane_id() % 8, lane_id() / 8);
        let mine = self.source.from(place.chunk(local) * WIDTH + row, column);
        let (mut from, columns) = (mine.origin, if mine.rows > 0 { mine.columns } else { 0 });
        for step in 0..WIDTH / 4 {
            copy_async(self.rows.offset(local * WIDTH + row).at(column + 4 * step), from, 4 * step < columns);
            from = from.offset(4 * mine.column_stride);
        }
    }
}
