//! A staged strip's way back into global memory.

use super::layout::{Memory, Place, WARPS, WIDTH, staged, staged_run};
use crate::field;
use crate::hw::math::select;
use crate::hw::shared::Shared;
use crate::hw::thread::rolled;
use crate::hw::warp::{LANES, lane_id};
use crate::tile::Matrix;

/// The numbers in a sector of L2.
const SECTOR: u32 = 8;

/// Writes the strip to the first 64 columns of `target`. Column `j` is scaled back down to the row `diagonal + j`.
/// It tells whether one of this thread's entries overflowed then.
pub fn store<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    target: Matrix<f32>,
    diagonal: u32,
) -> bool {
    let largest = match target.column_stride {
        1 => store_rows(memory, place, target, diagonal),
        _ => store_columns(memory, place, target, diagonal),
    };
    largest == f32::INFINITY
}

/// A warp writes eight contiguous rows of each chunk. It gives the largest magnitude that this thread wrote.
///
/// Writing part of a sector is slow. So a row's first store starts at a sector, and its second takes both ends.
fn store_rows<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    target: Matrix<f32>,
    diagonal: u32,
) -> f32 {
    let (columns, within) = ([lane_id(), LANES + lane_id()], 8 * place.warp);
    let unscale = columns.map(|column| field!(memory.unscale).at(column).load());
    // Eight rows further on, a row starts at the same place in a sector.
    let (mut is_before_sector, mut largest) = ([false; 8], 0.0f32);
    for i in 0..8 {
        is_before_sector[i] = lane_id() < (target.at(i as u32, 0).address() as u32 / 4).wrapping_neg() % SECTOR;
    }
    for local in rolled(0..place.chunks_above(place.chunks)) {
        let runs = columns.map(|column| staged_run(memory, local, within, column));
        let row = place.chunk(local) * WIDTH + within;
        let mine = target.from(row, 0);
        let scaled = columns.map(|column| (diagonal + column + 1).saturating_sub(row));
        let mut to = mine.origin;
        for i in 0..8 {
            let mut values = [0.0; 2];
            for c in 0..2 {
                values[c] = if (i as u32) < scaled[c] { runs[c][i] * unscale[c] } else { runs[c][i] };
                largest = largest.max(values[c].abs());
            }
            for pass in 0..2 {
                let is_right = is_before_sector[i] == (pass == 0);
                let column = if is_right { columns[1] } else { columns[0] };
                let inside = ((i as u32) < mine.rows) & (column < mine.columns);
                to.offset(column).store_if(inside, select(is_right, values[1], values[0]));
            }
            to = to.offset(mine.row_stride);
        }
    }
    largest
}

/// The same for any strides. Neighbouring lanes write neighbouring rows.
fn store_columns<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    target: Matrix<f32>,
    diagonal: u32,
) -> f32 {
    let mut largest = 0.0f32;
    for column in (place.warp..target.columns.min(WIDTH)).step_by(WARPS) {
        let unscale = field!(memory.unscale).at(column).load();
        for local in rolled(0..place.chunks_above(place.chunks)) {
            for within in [lane_id(), LANES + lane_id()] {
                let row = place.chunk(local) * WIDTH + within;
                let value = staged(memory, local, within, column).load();
                let value = if row <= diagonal + column { value * unscale } else { value };
                target.store_inside(row, column, value);
                largest = largest.max(value.abs());
            }
        }
    }
    largest
}
