//! Applies a block reflector to a strip on the tensor cores: Cᵀ ← Cᵀ − ((Cᵀ·V)·T)·Vᵀ, with Tᵀ when going backwards.
//!
//! In this transposed form each product's result is the next one's left operand, so it stays in registers, and one
//! copy of V in shared memory serves both the first product and the last.
//!
//! The rows of (Cᵀ·V)·T are the *weights* with which the reflectors are taken from each column. They are known before the
//! strip changes, so an update can still be refused then, and left to the [unblocked](super::unblocked) way.
//!
//! The loops over the slots stay rolled. Unrolling them gains 2%, but the kernel then takes a third longer to compile.

use super::assignment::Guards;
use super::feed::PanelFeed;
use super::grading::{GRADED, SPIKED};
use super::layout::{Memory, Place, SplitTile, reflector_scale};
use super::left::{ASCENDING, DESCENDING, Left};
use super::strip::{Strip, over_quad};
use super::total::{Parked, sum_over_warpgroups};
use super::{is_full, is_guarded};
use crate::field;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, sync_threads, sync_threads_or};
use crate::hw::warp::warp_any;
use crate::hw::wgmma::Accumulator;
use crate::tile::Element;
use core::ops::Add;

/// A weight *dominates* with more than this share of its column's squared weights. Of 33 Gaussian ones, the largest has a
/// fifth.
const MOST_SHARE: f32 = 0.4;

/// A weight below this, in a scaled strip, is under a quarter of its column's norm.
const LEAST_DOMINANT: f32 = 724.0;

/// Applies the panel of `step`, or else leaves the strip as it was and returns false.
#[doc(alias = "larfb")]
pub fn apply_block_reflector<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    guards: &Guards,
    feed: &mut PanelFeed<SPLIT, BLOCKS>,
    step: u32,
    strip: &mut Strip,
) -> bool {
    // No register is free to hoist an address into. So every address is made to depend on the step, by adding a zero
    // that neither LLVM nor ptxas can see to be one.
    let memory = memory.offset_bytes(compiler_barrier(step) >> 31);
    let place = Place { warp: compiler_barrier(feed.place.warp), ..feed.place };
    feed.begin(memory, step);
    let (slots, unscale) = (feed.slots(step), 1.0 / reflector_scale::<H>());
    let first = feed.tile(0);
    let (v, t) = (field!(first.high), field!(memory.updating.t.high));

    let mut arrived = |slot| {
        strip.with_slot(slot, |values| {
            let left = Left::<SPLIT>::new::<H>(*values, 1.0);
            feed.wait(slot); // Here the splitting hides its latency.
            left
        })
    };
    let v_of = |slot| move |k| v.along_lines(k).offset::<[SplitTile; 2]>(slot);
    let partial = if is_full::<H, SPLIT>() {
        // The tensor cores cut a sum toward zero at every step, so each chunk starts a new one. The sum so far has no
        // registers meanwhile, and waits in shared memory.
        let (parked, mut partial) = (Parked::new(memory, place), [0.0; 32]);
        for slot in slots.clone() {
            partial = arrived(slot).times::<H, false>(v_of(slot), DESCENDING);
            // LLVM would copy the loop for its first and last slots, and ptxas must know that the tests are uniform.
            if warp_any(compiler_barrier(slot) > slots.start) {
                parked.add_to(&mut partial);
            }
            if warp_any(compiler_barrier(slot) + 1 < slots.end) {
                parked.store(&partial);
            }
        }
        partial
    } else {
        let mut partial = Accumulator::new([0.0; 32]);
        slots.clone().for_each(|slot| arrived(slot).multiply::<H, false>(v_of(slot), DESCENDING, &mut partial, true));
        partial.values()
    };
    let weights = sum_over_warpgroups(memory, place, step, partial);

    let left = Left::<SPLIT>::new::<H>(weights, unscale);
    field!(memory.barriers.t).wait(step);
    let weights = if feed.order.backwards {
        left.times::<H, true>(|k| t.across_lines(k), DESCENDING)
    } else {
        left.times::<H, false>(|k| t.along_lines(k), ASCENDING)
    };
    // The next panel overwrites T and the inbox after this barrier.
    if is_guarded::<H, SPLIT>(guards) {
        let findings = field!(memory.findings).load();
        let checks_weights = warp_any((guards.checks_all_weights != 0) | (findings & SPIKED != 0));
        if warp_any(sync_threads_or((checks_weights && is_dominated(&weights, unscale)) | (findings & GRADED != 0))) {
            slots.for_each(|slot| feed.release(slot));
            return false;
        }
    } else {
        sync_threads();
    }

    let left = Left::<SPLIT>::new::<H>(weights, unscale);
    for slot in slots {
        // The tensor cores round toward zero, so C would shrink if they did the subtraction.
        let change = left.times::<H, true>(|k| v.across_lines(k).offset::<[SplitTile; 2]>(slot), ASCENDING);
        strip.with_slot(slot, |values| (0..32).for_each(|i| values[i] = change[i].fma(-unscale, values[i])));
        feed.release(slot);
    }
    true
}

/// Whether, in one of this thread's columns, one large weight holds more than [`MOST_SHARE`] of the squares of them all.
///
/// The others then come from cancelling that one, and have its errors, which are several times those of plain f32.
/// Every block of a cluster has the same weights.
fn is_dominated(weights: &[f32; 32], unscale: f32) -> bool {
    let (mut largest, mut squares) = ([0.0f32; 2], [0.0; 2]);
    for i in 0..32 {
        largest[i / 2 % 2] = largest[i / 2 % 2].max(weights[i].abs());
        squares[i / 2 % 2] = weights[i].fma(weights[i], squares[i / 2 % 2]);
    }
    let squares = over_quad(squares, f32::add);
    let dominates =
        |c: usize| (largest[c] * unscale > LEAST_DOMINANT) & (largest[c] * largest[c] > MOST_SHARE * squares[c]);
    dominates(0) | dominates(1)
}
