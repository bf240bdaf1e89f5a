//! Applies a block reflector to a strip on the tensor cores: Cᵀ ← Cᵀ − ((Cᵀ·V)·T)·Vᵀ, with Tᵀ when going backwards.
//!
//! In this transposed form each product's result is the next one's left operand, so it stays in registers, and one
//! copy of V in shared memory serves both the first product and the last.
//!
//! The loops over the slots stay rolled. Unrolling them gains 2%, but the kernel then takes a third longer to compile.

use super::layout::{Memory, Place, SplitTile, reflector_scale};
use super::left::Left;
use super::stream::Stream;
use super::strip::Strip;
use super::total::sum_over_warpgroups;
use crate::field;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, sync_threads};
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
    let memory = memory.offset_bytes(compiler_barrier(step) >> 31);
    let place = Place { warp: compiler_barrier(stream.place.warp), ..stream.place };
    stream.begin(memory, step);
    let (slots, unscale) = (stream.slots(step), 1.0 / reflector_scale::<H>());
    let first = stream.tile(0);
    let (v, t) = (field!(first.high), field!(memory.updating.t.high));

    let mut partial = Accumulator::new([0.0; 32]);
    for slot in slots.clone() {
        let left = strip.with_slot(slot, |values| {
            let left = Left::<SPLIT>::new::<H>(*values, 1.0);
            stream.wait(slot); // Here the splitting hides its latency.
            left
        });
        left.multiply::<H, false>(|k| v.along_lines(k).offset::<[SplitTile; 2]>(slot), &mut partial, true);
    }
    let weights = sum_over_warpgroups(memory, place, step, partial.values());

    let left = Left::<SPLIT>::new::<H>(weights, unscale);
    field!(memory.barriers.t).wait(step);
    let weights = if stream.order.backwards {
        left.times::<H, true>(|k| t.across_lines(k))
    } else {
        left.times::<H, false>(|k| t.along_lines(k))
    };
    sync_threads(); // The next panel overwrites T and the inbox.

    let left = Left::<SPLIT>::new::<H>(weights, unscale);
    for slot in slots {
        // The tensor cores round toward zero, so C would shrink if they did the subtraction.
        let change = left.times::<H, true>(|k| v.across_lines(k).offset::<[SplitTile; 2]>(slot));
        strip.with_slot(slot, |values| (0..32).for_each(|i| values[i] = change[i].fma(-unscale, values[i])));
        stream.release(slot);
    }
}
