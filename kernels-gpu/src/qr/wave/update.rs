//! Applies a block reflector to a strip on the tensor cores: Cᵀ ← Cᵀ − ((Cᵀ·V)·T)·Vᵀ, with Tᵀ when going backwards.
//!
//! In this transposed form each product's result is the next one's left operand, so it stays in registers, and one
//! copy of V in shared memory serves both the first product and the last.

use super::layout::{Cells, Memory, Place, REFLECTOR_SCALE, SLOTS, SplitTile};
use super::reflectors::Stream;
use super::strip::Strip;
use crate::field;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::wgmma::{self, Accumulator, Descriptor, Tile, WARPGROUP_THREADS};
use crate::tile::Scalar;
use crate::tile::split::split;

#[doc(alias = "larfb")]
pub fn apply_block_reflector<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    stream: &mut Stream<SPLIT, BLOCKS>,
    step: u32,
    strip: &mut Strip,
) {
    stream.begin(step);
    let slots = place.slots_from(stream.order.panel(step));

    let mut partial = Accumulator::new([0.0; 32]);
    for slot in 0..SLOTS {
        if slots.contains(&(slot as u32)) {
            let number = stream.released + slot as u32 - slots.start;
            if place.chunk(place.local(slot as u32)) < place.long_chunks {
                let left = Left::<SPLIT>::new::<H>(strip.slots[slot], 1.0);
                stream.wait(number);
                left.multiply::<H, false>(stream.tile(number), Shared::along_lines, &mut partial, true);
            } else {
                let left = Left::<SPLIT, 1>::new::<H>(strip.slots[slot], 1.0);
                stream.wait(number);
                left.multiply::<H, false>(stream.tile(number), Shared::along_lines, &mut partial, true);
            }
        }
    }
    let weights = if BLOCKS > 1 {
        sum_over_cluster(memory, place, step, partial.values())
    } else {
        sum_over_block(memory, place, partial.values())
    };

    let left = Left::<SPLIT>::new::<H>(weights, 1.0 / REFLECTOR_SCALE);
    field!(memory.barriers.t).wait(step);
    let weights = if stream.order.backwards {
        left.times::<H, true>(field!(memory.updating.t), Shared::across_lines)
    } else {
        left.times::<H, false>(field!(memory.updating.t), Shared::along_lines)
    };
    sync_threads(); // The next panel overwrites T and the inbox.

    let left = Left::<SPLIT>::new::<H>(weights, 1.0 / REFLECTOR_SCALE);
    for slot in 0..SLOTS {
        if slots.contains(&(slot as u32)) {
            // The tensor cores round toward zero, so C would shrink if they did the subtraction.
            let change = left.times::<H, true>(stream.tile(stream.released), Shared::across_lines);
            for i in 0..32 {
                strip.slots[slot][i] = change[i].fma(-1.0 / REFLECTOR_SCALE, strip.slots[slot][i]);
            }
            stream.release();
        }
    }
}

/// A left operand of 64 rows, as steps of 16 along the inner dimension.
struct Left<const SPLIT: bool, const STEPS: usize = 4> {
    high: [[u32; 4]; STEPS],
    low: [[u32; 4]; STEPS],
}

impl<const SPLIT: bool, const STEPS: usize> Left<SPLIT, STEPS> {
    fn new<H: Half>(values: [f32; 32], scale: f32) -> Self {
        let mut left = Left { high: [[0; 4]; STEPS], low: [[0; 4]; STEPS] };
        for i in 0..4 * STEPS {
            let pair = split::<H>(values[2 * i] * scale, values[2 * i + 1] * scale);
            (left.high[i / 4][i % 4], left.low[i / 4][i % 4]) = (pair.high, pair.low);
        }
        left
    }

    /// Sets `sums` to `self · right`, or adds that. The small terms go first, where rounding costs least.
    fn multiply<H: Half, const TRANSPOSED: bool>(
        &self,
        right: Shared<SplitTile>,
        step: impl Fn(Shared<Tile<64>>, u32) -> Descriptor<TRANSPOSED>,
        sums: &mut Accumulator<32>,
        accumulate: bool,
    ) {
        wgmma::fence();
        if SPLIT {
            for k in 0..STEPS {
                sums.multiply::<H, TRANSPOSED>(self.high[k], step(field!(right.low), k as u32), accumulate || k > 0);
                sums.multiply::<H, TRANSPOSED>(self.low[k], step(field!(right.high), k as u32), true);
            }
        }
        for k in 0..STEPS {
            let accumulate = accumulate || SPLIT || k > 0;
            sums.multiply::<H, TRANSPOSED>(self.high[k], step(field!(right.high), k as u32), accumulate);
        }
        wgmma::commit();
        wgmma::wait::<0>();
    }

    fn times<H: Half, const TRANSPOSED: bool>(
        &self,
        right: Shared<SplitTile>,
        step: impl Fn(Shared<Tile<64>>, u32) -> Descriptor<TRANSPOSED>,
    ) -> [f32; 32] {
        let mut product = Accumulator::unset();
        self.multiply::<H, TRANSPOSED>(right, step, &mut product, false);
        product.values()
    }
}

fn quarter(values: &[f32; 32], index: usize) -> [f32; 4] {
    [values[4 * index], values[4 * index + 1], values[4 * index + 2], values[4 * index + 3]]
}

/// Adds the other warpgroup's partial sums.
fn sum_over_block<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, mut sums: [f32; 32]) -> [f32; 32] {
    let cell = |warpgroup: u32, index: usize| {
        field!(memory.updating.inbox).at(warpgroup * 8 + index as u32).at(thread_idx_x() % WARPGROUP_THREADS)
    };
    for index in 0..8 {
        cell(place.warpgroup(), index).store(quarter(&sums, index));
    }
    sync_threads();
    for index in 0..8 {
        let other = cell(1 - place.warpgroup(), index).load();
        for i in 0..4 {
            sums[4 * index + i] += other[i];
        }
    }
    sums
}

/// Adds the partial sums of all warpgroups: each block adds a share of the cells, and sends the totals to all.
///
/// No block can run ahead into buffers that are still in use, since it needs every other's part of this sum first.
fn sum_over_cluster<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    phase: u32,
    mut sums: [f32; 32],
) -> [f32; 32] {
    let (inbox, weights) = (field!(memory.updating.inbox), field!(memory.updating.weights));
    let (inbox_full, weights_full) = (field!(memory.barriers.inbox), field!(memory.barriers.weights));
    let (thread, sources) = (thread_idx_x() % WARPGROUP_THREADS, 2 * BLOCKS);
    if thread_idx_x() == 0 {
        inbox_full.arrive_expecting(16 * size_of::<Cells>() as u32);
        weights_full.arrive_expecting(8 * size_of::<Cells>() as u32);
    }
    for index in 0..8 {
        let cells = index as u32 / BLOCKS * sources + 2 * place.rank + place.warpgroup();
        inbox.at(cells).at(thread).send_to(index as u32 % BLOCKS, quarter(&sums, index), inbox_full);
    }

    inbox_full.wait(phase);
    for round in 0..4u32.div_ceil(BLOCKS) {
        let share = 2 * round + place.warpgroup();
        if share < 8 / BLOCKS {
            let mut total = inbox.at(share * sources).at(thread).load();
            for source in 1..sources {
                let part = inbox.at(share * sources + source).at(thread).load();
                for i in 0..4 {
                    total[i] += part[i];
                }
            }
            for rank in 0..BLOCKS {
                weights.at(share * BLOCKS + place.rank).at(thread).send_to(rank ^ place.rank, total, weights_full);
            }
        }
    }

    weights_full.wait(phase);
    for index in 0..8 {
        let total = weights.at(index as u32).at(thread).load();
        for i in 0..4 {
            sums[4 * index + i] = total[i];
        }
    }
    sums
}
