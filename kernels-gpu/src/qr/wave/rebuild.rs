//! R, T and V from the steps of a [`sweep`](super::sweep), and from the halves of the panel that it stood for.

use super::gram::NORM;
use super::layout::{Factoring, Memory, Place, Steps, WIDTH, own_tile, staged};
use super::left::Left;
use super::strip::{column, first_row, stage_chunk};
use super::sweep::Pivot;
use crate::field;
use crate::hw::math::F16;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};

/// Stages the factored panel `index`, and writes its T.
pub fn from_steps<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32) {
    let (steps, factoring) = (memory.cast::<Steps>(), memory.cast::<Factoring>());
    let (operations, diagonal) = column_operations(steps);

    // A thread takes four runs of one step: T's column as far as the diagonal, and R's row and V's column beyond it.
    let (j, first) = (thread_idx_x() % WIDTH, |k: usize| 16 * k as u32 + thread_idx_x() / WIDTH * 4);
    let (step, has_top, top) = (steps.at(j), place.rank == index % BLOCKS, index / BLOCKS);
    let (pivot, mut t, mut r) = (Pivot::of(step), [[0.0; 4]; 4], [[0.0; 4]; 4]);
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

/// Xᵀ with a unit diagonal, as a left operand, and the true diagonal of this thread's two columns.
fn column_operations(steps: Shared<Steps>) -> (Left<true>, [f32; 2]) {
    let mut operations = [0.0; 32];
    for i in 0..16 {
        let (j, row) = (column(i % 2), i as u32 / 2 * 8 + first_row());
        let step = steps.at(j);
        let pair: [f32; 2] = field!(step.column).at(row).cast().load();
        for e in 0..2 {
            operations[2 * i + e] = if row + (e as u32) < j { pair[e] } else { f32::from(row + e as u32 == j) };
        }
    }
    (Left::new::<F16>(operations, NORM), [0, 1].map(|c| Pivot::of(steps.at(column(c))).scale))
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
        let mut v = operations.times::<F16, true>(|k| field!(tile.high).across_lines(k));
        for i in 0..32 {
            v[i] *= diagonal[i / 2 % 2] * (1.0 / (NORM * NORM));
        }
        sync_threads();
        if local < end {
            stage_chunk(memory, local, v);
        }
    }
}
