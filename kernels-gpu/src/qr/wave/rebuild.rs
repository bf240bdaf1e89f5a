//! R, T and V from the steps of a [`sweep`](super::sweep), and from the halves of the panel that it stood for.

use super::gram::NORM;
use super::layout::{Factoring, Memory, Place, SweepSteps, WIDTH, own_tile, staged};
use super::left::{ASCENDING, Left};
use super::strip::stage_chunk;
use super::sweep::pivot_of;
use crate::field;
use crate::hw::math::F16;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};

/// X's entries are at most the root of the growth times its diagonal, so this keeps them in the range of fp16.
const OPERATION_SCALE: f32 = 1024.0;

/// Stages the factored panel `index`, and writes its T.
pub fn from_steps<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32) {
    let (steps, factoring) = (memory.cast::<SweepSteps>(), memory.cast::<Factoring>());
    let operations = Left::new::<F16>(column_operations(steps, place), OPERATION_SCALE);
    let diagonal = [0, 1].map(|c| pivot_of(steps.at(place.column(c))).scale);

    // A thread takes four runs of one step: T's column as far as the diagonal, and R's row and V's column beyond it.
    let (j, first) = (thread_idx_x() % WIDTH, |k: usize| 16 * k as u32 + thread_idx_x() / WIDTH * 4);
    let (step, has_top, top) = (steps.at(j), place.rank == index % BLOCKS, index / BLOCKS);
    let (pivot, mut t, mut r) = (pivot_of(step), [[0.0; 4]; 4], [[0.0; 4]; 4]);
    for k in 0..4 {
        let [products, row, column, norms] =
            [field!(step.products), field!(step.row), field!(step.column), field!(memory.norms)]
                .map(|line| line.at(first(k)).cast::<[f32; 4]>().load());
        for e in 0..4 {
            let (on_diagonal, of_r) = (first(k) + e as u32 == j, products[e] * pivot.inverse_beta);
            t[k][e] = if on_diagonal { pivot.tau() } else { of_r - row[e] };
            r[k][e] = norms[e] * if on_diagonal { pivot.beta() } else { of_r };
        }
        staged(memory, top, first(k), j).cast().store_if(has_top, column.map(|value| value * pivot.scale));
    }
    sync_threads(); // T lies where the steps do, and R replaces what has just been put above V.
    for k in 0..4 {
        field!(factoring.t).at(j).at(first(k)).cast().store(t[k]);
        for e in 0..4 {
            // Sixteen columns further on, the swizzle is the same.
            let to = staged(memory, top, j, first(0) + e as u32).offset(16 * 32 * k as u32);
            to.store_if(has_top & (first(k) + e as u32 >= j), r[k][e]);
        }
    }
    form_v(memory, place, index, operations, diagonal);
}

/// Xᵀ, with each row divided by its diagonal entry, laid out as a chunk of the strip.
pub fn column_operations<const BLOCKS: u32>(steps: Shared<SweepSteps>, place: Place<BLOCKS>) -> [f32; 32] {
    let mut operations = [0.0; 32];
    for i in 0..16 {
        let (j, row) = (place.column(i % 2), i as u32 / 2 * 8 + place.first_row());
        let step = steps.at(j);
        let pair: [f32; 2] = field!(step.column).at(row).cast().load();
        for e in 0..2 {
            operations[2 * i + e] = if row + (e as u32) < j { pair[e] } else { f32::from(row + e as u32 == j) };
        }
    }
    operations
}

/// Replaces the halves of each chunk below the diagonal by `V = C·X`, staged.
fn form_v<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    operations: Left<true>,
    diagonal: [f32; 2],
) {
    let (first, end) = (place.chunks_above(index + 1), place.chunks_above(place.chunks));
    for round in rolled(0..(end - first).div_ceil(2)) {
        let local = first + 2 * round + place.warpgroup();
        // A warpgroup with no chunk left multiplies another's, in vain.
        let tile = own_tile(memory, local.min(end - 1));
        let mut v = operations.times::<F16, true>(|k| field!(tile.high).across_lines(k), ASCENDING);
        for i in 0..32 {
            v[i] *= diagonal[i / 2 % 2] * (1.0 / (NORM * OPERATION_SCALE));
        }
        sync_threads();
        if local < end {
            stage_chunk(memory, place, local, v);
        }
    }
}
