//! Applies a block reflector to a strip on the tensor cores: Cᵀ ← Cᵀ − ((Cᵀ·V)·T)·Vᵀ, with Tᵀ when going backwards.
//!
//! In this transposed form each product's result is the next one's left operand, so it stays in registers, and one
//! copy of V in shared memory serves both the first product and the last.

use super::layout::{Memory, Place, SLOTS, reflector_scale};
use super::left::Left;
use super::stream::Stream;
use super::strip::Strip;
use super::total::sum_over_warpgroups;
use crate::field;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::{afresh, sync_threads};
use crate::hw::wgmma::Accumulator;
use crate::tile::Scalar;

#[doc(alias = "larfb")]
pub fn apply_block_reflector<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    stream: &mut Stream<SPLIT, BLOCKS>,
    step: u32,
    strip: &mut Strip,
) {
    // There is no register to hoist an address into, so to both compilers they all seem to change with the step.
    let memory = memory.offset_bytes(afresh(step) >> 31);
    let place = Place { warp: afresh(stream.place.warp), ..stream.place };
    stream.begin(memory, step);
    let (slots, unscale) = (stream.slots(step), 1.0 / reflector_scale::<H>());

    let mut partial = Accumulator::new([0.0; 32]);
    for slot in 0..SLOTS {
        if slots >> slot & 1 != 0 {
            let left = Left::<SPLIT>::new::<H>(strip.slots[slot], 1.0);
            stream.wait(slot as u32);
            left.multiply::<H, false>(stream.tile(slot as u32), Shared::along_lines, &mut partial, true);
        }
    }
    let weights = sum_over_warpgroups(memory, place, step, partial.values());

    let left = Left::<SPLIT>::new::<H>(weights, unscale);
    field!(memory.barriers.t).wait(step);
    let weights = if stream.order.backwards {
        left.times::<H, true>(field!(memory.updating.t), Shared::across_lines)
    } else {
        left.times::<H, false>(field!(memory.updating.t), Shared::along_lines)
    };
    sync_threads(); // The next panel overwrites T and the inbox.

    let left = Left::<SPLIT>::new::<H>(weights, unscale);
    for slot in 0..SLOTS {
        if slots >> slot & 1 != 0 {
            // The tensor cores round toward zero, so C would shrink if they did the subtraction.
            let change = left.times::<H, true>(stream.tile(slot as u32), Shared::across_lines);
            for i in 0..32 {
                strip.slots[slot][i] = change[i].fma(-unscale, strip.slots[slot][i]);
            }
            stream.release(slot as u32);
        }
        stream.refill(slot as u32);
    }
}
