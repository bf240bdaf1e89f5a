//! A strip in registers, transposed: each chunk is laid out as a `wgmma` accumulator whose rows are the strip's columns.
//!
//! A thread holds two columns, eight apart. Register `4i + 2c + e` of a slot is column `c` of them, and row
//! `8i + 2·(lane % 4) + e` of the chunk.

use super::arrival::Arrival;
use super::layout::{ArrivingRow, Memory, Parts, Place, SLOTS, WIDTH, staged};
use crate::field;
use crate::hw::Plain;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, sync_threads_or, thread_idx_x};
use crate::hw::warp::warp_shuffle_xor;

pub struct Strip {
    pub slots: [[f32; 32]; SLOTS],
}

impl Strip {
    /// Waits for the strip and takes it.
    pub fn load<const BLOCKS: u32>(place: Place<BLOCKS>, arrival: &Arrival) -> Self {
        arrival.wait();
        let firsts = [0, 1].map(|e| arrival.row(place.first_row() + e).offset(place.column(0)).cast::<ArrivingRow>());
        let mut slots = [[0.0; 32]; SLOTS];
        for slot in 0..SLOTS {
            if arrival.slots.contains(&(slot as u32)) {
                for i in 0..32 {
                    let row = firsts[i % 2].offset(place.local(slot as u32) * WIDTH + i as u32 / 4 * 8);
                    slots[slot][i] = row.at(i as u32 / 2 % 2 * 8).load();
                }
            }
        }
        Strip { slots }
    }

    /// Visits a slot that is chosen at run time. Registers have no index, so each slot gets its own copy of `visit`.
    pub fn with_slot<R>(&mut self, slot: u32, visit: impl Fn(&mut [f32; 32]) -> R) -> R {
        let mut at = |slot: usize| {
            let result = visit(&mut self.slots[slot]);
            compiler_barrier(slot as u32); // Or LLVM would merge the copies, and index the slots in local memory.
            result
        };
        const { assert!(SLOTS == 5) };
        if slot < 2 {
            if slot == 0 { at(0) } else { at(1) }
        } else if compiler_barrier(slot) == 2 {
            at(2)
        } else if compiler_barrier(slot) == 3 {
            at(3)
        } else {
            at(4)
        }
    }

    /// Writes the block's chunks, from the matrix's chunk `first` down, to their [`staged`] places in shared memory.
    pub fn stage<const BLOCKS: u32>(&self, memory: Shared<Memory>, place: Place<BLOCKS>, first: u32) {
        for slot in 0..SLOTS {
            if place.slots_from(first).contains(&(slot as u32)) {
                stage_chunk(memory, place, place.local(slot as u32), self.slots[slot]);
            }
        }
    }
}

/// Writes one slot's registers to shared memory, as the chunk `local`.
pub fn stage_chunk<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, local: u32, values: [f32; 32]) {
    for i in 0..16 {
        staged_pair(memory, place, local, i as u32).store([values[2 * i], values[2 * i + 1]]);
    }
}

/// Where the registers `2i` and `2i + 1` of the chunk `local` are staged.
pub fn staged_pair<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    local: u32,
    i: u32,
) -> Shared<[f32; 2]> {
    // Eight columns or 32 rows further on, the swizzle is the same.
    let first = staged(memory, local, place.first_row(), place.column(0)).flip(i / 2 % 4 * 8 * size_of::<f32>() as u32);
    first.offset(i / 8 * 32 * WIDTH + i % 2 * 8 * 32).cast()
}

/// Waits for the block, and tells whether the strip was finite when it was loaded.
pub fn synchronize_on_finite(memory: Shared<Memory>) -> bool {
    !sync_threads_or(field!(memory.unscale).at(thread_idx_x() % WIDTH).load().is_nan())
}

/// Combines the threads' values for their two columns over all rows, in the same order everywhere. It waits for the
/// cluster. Combining with the default value must change nothing.
pub fn over_rows<T: Plain + Default, const BLOCKS: u32>(
    place: Place<BLOCKS>,
    parts: Shared<Parts<T>>,
    values: [T; 2],
    combine: impl Fn(T, T) -> T + Copy,
) -> [T; 2] {
    let of_group = |group: u32| parts.at(group).at(place.thread % 128 / 4 * 2);
    of_group(place.warpgroup()).cast().store_if(place.lane().is_multiple_of(4), over_quad(values, combine));
    place.synchronize();

    let mut values = [T::default(); 2];
    for group in (0..BLOCKS.div_ceil(2)).map(|round| 4 * round + place.lane() % 4) {
        for c in 0..2 {
            let part = place.load_from(group / 2 % BLOCKS, of_group(group % 2).offset(c as u32));
            values[c] = combine(values[c], if group < 2 * BLOCKS { part } else { T::default() });
        }
    }
    over_quad(values, combine)
}

/// Combines the values of the four lanes that share two columns.
pub fn over_quad<T: Plain>(mut values: [T; 2], combine: impl Fn(T, T) -> T) -> [T; 2] {
    for mask in [1, 2] {
        let other = warp_shuffle_xor(values, mask);
        values = [combine(values[0], other[0]), combine(values[1], other[1])];
    }
    values
}
