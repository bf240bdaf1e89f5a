//! Writes a factored panel from shared memory: split V and T for the strips to its right, and τ.

use super::layout::{Factoring, Memory, Place, SplitTile, THREADS, WIDTH, load_run, reflector_scale, staged_run};
use super::published::Published;
use crate::field;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};
use crate::hw::wgmma::{Tile, swizzled};
use crate::tile::Matrix;
use crate::tile::split::split;

/// Publishes the block's part of the panel `index`, which has `width` reflectors. One block `keeps_t`.
pub fn block_reflector<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    published: Published,
    index: u32,
    width: u32,
    keeps_t: bool,
) {
    // A thread takes a run of eight entries from each of two lines of a tile.
    let (lines, first) = ([thread_idx_x() / 8, (thread_idx_x() + THREADS) / 8], thread_idx_x() % 8 * 8);
    for local in rolled(place.chunks_above(index)..place.chunks_above(place.chunks)) {
        let runs = lines.map(|line| v_run(memory, local, place.chunk(local) == index, line, first));
        for i in 0..2 {
            store_run::<H, SPLIT>(published.v(place, index, place.chunk(local)), lines[i], first, runs[i]);
        }
    }
    if keeps_t {
        for line in rolled(0..2).map(|half| lines[0] + half * THREADS / 8) {
            store_run::<H, SPLIT>(published.t(place, index), line, first, t_run(memory, width, line, first));
        }
    }
    sync_threads();
    if thread_idx_x() == 0 {
        published.tiles_progress().publish(1);
    }
}

/// Eight rows of a column of V, from the staged chunk `local`.
fn v_run(memory: Shared<Memory>, local: u32, on_diagonal: bool, line: u32, first: u32) -> [f32; 8] {
    let mut run = staged_run(memory, local, first, line);
    if on_diagonal {
        for i in 0..8 {
            let row = first + i as u32;
            run[i] = if row > line { run[i] } else { f32::from(row == line) };
        }
    }
    run
}

/// Eight rows of a column of T, for a panel of `width` reflectors.
fn t_run(memory: Shared<Memory>, width: u32, line: u32, first: u32) -> [f32; 8] {
    let factoring = memory.cast::<Factoring>();
    let mut run = load_run([first, first + 4].map(|row| field!(factoring.t).at(line).at(row)));
    for i in 0..8 {
        run[i] = if line < width && first + i as u32 <= line { run[i] } else { 0.0 };
    }
    run
}

fn store_run<H: Half, const SPLIT: bool>(tile: Global<SplitTile>, line: u32, first: u32, run: [f32; 8]) {
    let (mut high, mut low) = ([0; 4], [0; 4]);
    for i in 0..4 {
        let pair = split::<H>(run[2 * i] * reflector_scale::<H>(), run[2 * i + 1] * reflector_scale::<H>());
        (high[i], low[i]) = (pair.high, pair.low);
    }
    let place = tile.cast::<u8>().offset(swizzled(line, first));
    place.cast().store(high);
    if SPLIT {
        place.offset(size_of::<Tile<64>>() as u32).cast().store(low);
    }
}

/// Writes the first 64 entries of `tau`.
pub fn tau(memory: Shared<Memory>, tau: Matrix<f32>) {
    let (factoring, column) = (memory.cast::<Factoring>(), thread_idx_x());
    if column < tau.rows.min(WIDTH) {
        tau.at(column, 0).store(field!(factoring.t).at(column).at(column).load());
    }
}
