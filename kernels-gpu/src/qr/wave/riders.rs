//! A last strip of very few columns rides along with the others.
//!
//! On its own it would read every V, and the tensor cores would take as long for it as for 64 columns. Instead each strip
//! applies its block reflector to those columns in plain f32, while V and T are still in its shared memory. They travel
//! from strip to strip in the result, where the last strip finds them. Only lone blocks do this.

use super::layout::{Factoring, Memory, Place, THREADS, WARPS, WIDTH, staged};
use super::publish::{lines_and_first, load_run, t_run, v_run};
use crate::field;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{lane_id, warp_shuffle_xor};
use crate::tile::{Matrix, Scalar};

/// Starts to copy the columns of `riders` into shared memory, from the diagonal of the panel `index` down.
pub fn fetch<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32, riders: Matrix<f32>) {
    let factoring = memory.cast::<Factoring>();
    for rider in rolled(0..riders.columns) {
        for pass in rolled(0..((place.chunks - index) * WIDTH).div_ceil(THREADS)) {
            let row = index * WIDTH + pass * THREADS + thread_idx_x();
            if row < place.chunks * WIDTH {
                copy_async(field!(factoring.riders).at(rider).at(row), riders.at(row, rider), row < riders.rows);
            }
        }
    }
    commit_copies();
}

/// Writes `c − V·Tᵀ·Vᵀ·c` to `target` for each fetched column `c`. The staged panel has `width` reflectors.
pub fn reflect<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    width: u32,
    target: Matrix<f32>,
) {
    let (factoring, (lines, first)) = (memory.cast::<Factoring>(), lines_and_first());
    let (products, weights) = (field!(factoring.rider_products), field!(factoring.rider_weights));
    wait_copies::<0>();
    sync_threads();
    for rider in rolled(0..target.columns) {
        let (column, mut sums) = (field!(factoring.riders).at(rider), [0.0; 2]);
        for chunk in rolled(index..place.chunks) {
            let run = load_run([0, 4].map(|half| column.at(chunk * WIDTH + first + half)));
            sums = [0, 1].map(|i| sums[i] + dot(v_run(memory, chunk, chunk == index, lines[i], first), run));
        }
        share(products, sums);
        let run = load_run([0, 4].map(|half| products.at(first + half)));
        share(weights, lines.map(|line| dot(t_run(memory, width, line, first), run)));

        for round in rolled(0..(place.chunks - index + WARPS as u32 - 1 - place.warp) / WARPS as u32) {
            let chunk = index + place.warp + round * WARPS as u32;
            let (row, mut change) = (chunk * WIDTH + 2 * lane_id(), [0.0; 2]);
            for eighth in rolled(0..WIDTH / 8) {
                let weights = load_run([0, 4].map(|half| weights.at(8 * eighth + half)));
                for i in 0..8 {
                    let line = 8 * eighth + i as u32;
                    let pair: [f32; 2] = staged(memory, chunk, 2 * lane_id(), line).cast().load();
                    for e in 0..2 {
                        let (row, diagonal) = (row + e as u32, index * WIDTH + line);
                        let v = if row > diagonal { pair[e] } else { f32::from(row == diagonal) };
                        change[e] = v.fma(weights[i], change[e]);
                    }
                }
            }
            let old: [f32; 2] = column.at(row).cast().load();
            (0..2).for_each(|e| target.store_inside(row + e as u32, rider, old[e] - change[e]));
        }
    }
}

fn dot(x: [f32; 8], y: [f32; 8]) -> f32 {
    (1..8).fold(x[0] * y[0], |sum, i| x[i].fma(y[i], sum))
}

/// Adds the parts of the eight threads that share two lines, and gives the whole block the totals.
fn share(totals: Shared<[f32; WIDTH as usize]>, mut sums: [f32; 2]) {
    for mask in [1, 2, 4] {
        let other = warp_shuffle_xor(sums, mask);
        sums = [sums[0] + other[0], sums[1] + other[1]];
    }
    let (lines, first) = lines_and_first();
    (0..2).for_each(|i| totals.at(lines[i]).store_if(first == 0, sums[i]));
    sync_threads();
}
