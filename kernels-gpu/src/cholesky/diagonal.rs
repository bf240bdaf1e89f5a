//! The Cholesky factor of one tile on the diagonal, right-looking, with a warp to each band.
//!
//! In step `k`, warp `k` factors its diagonal block and the warps below substitute close behind. Warp `k + 1` needs only
//! its own result to update its diagonal block, so it starts the next step while the others share theirs and update.
//!
//! ```text
//!                 EARLY_PIVOTS    ALL_PIVOTS            SLAB_READY
//!   warp k       factor ─▼── factor ─▼                               finished
//!   warp k + 1           ● substitute ● substitute, store ─▼─ update its diagonal block, then factor (step k + 1)
//!   warps below          ● substitute ● substitute, store ─●─ update every block, from the slab in shared memory
//! ```
//!
//! The headings are named barriers, at which a warp either only arrives (▼) or waits (●).

use super::band::Band;
use super::packed::{Outlet, Packing, Slab};
use crate::handoff::Progress;
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::{arrive_named, compiler_barrier, keep_order, sync_named};
use crate::hw::warp::{LANES, lane_id};

/// The slabs of two consecutive steps. The diagonal block's place in a slab holds its pivots.
pub type SlabPair<P, const BLOCKS: usize> = [Slab<P, BLOCKS>; 2];

/// Where the slabs go for other thread blocks, and the flag that counts them.
pub struct Publication<P: Packing, const BLOCKS: usize> {
    pub slabs: Global<Slab<P, BLOCKS>>,
    pub progress: Progress,
}

// The numbers of the named barriers.
const EARLY_PIVOTS: u32 = 1;
const ALL_PIVOTS: u32 = 2;
const SLAB_READY: u32 = 3;
/// Step `k` uses the barrier `SLAB_WRITTEN + k`. Warp `k` waits there to publish, and nobody waits for it, so the
/// others may be several steps further on.
const SLAB_WRITTEN: u32 = 4;

/// Factors a tile of `warps` bands, of which this is the band `warp`.
#[doc(alias = "potrf")]
pub fn factor_tile<P: Packing, const BLOCKS: usize>(
    mut band: Band<P, BLOCKS>,
    warp: u32,
    warps: u32,
    slab_pair: Shared<SlabPair<P, BLOCKS>>,
    publication: Option<Publication<P, BLOCKS>>,
) {
    let outlet = |step: u32| Outlet {
        shared: Some(slab_pair.at(step % 2).block(warp)),
        global: publication.as_ref().map(|to| to.slabs.offset(step).block(warp)),
    };
    // The threads of a step's barriers: those from the warp that factors on, and those after it.
    let from_pivots = |step: u32| LANES * (warps - step);
    let below_pivots = |step: u32| from_pivots(step) - LANES;

    for step in 0..warp {
        let (slab, remaining) = (slab_pair.at(step % 2), compiler_barrier(warp - step));
        sync_named(EARLY_PIVOTS, from_pivots(step));
        let finished = band.substitute(step, slab.block(step).cast(), || sync_named(ALL_PIVOTS, from_pivots(step)));
        finished.store(outlet(step));
        if publication.is_some() {
            arrive_named(SLAB_WRITTEN + step, from_pivots(step));
        }
        if BLOCKS == 2 || remaining == 1 {
            arrive_named(SLAB_READY, below_pivots(step));
            band.update_diagonal(&finished);
        } else {
            sync_named(SLAB_READY, below_pivots(step));
            band.update(&finished, slab, step, remaining);
        }
    }

    let announce = |barrier| {
        arrive_named(barrier, from_pivots(warp));
        keep_order();
    };
    let factor = band.front().factor::<BLOCKS>(outlet(warp).cast(), || announce(EARLY_PIVOTS));
    announce(ALL_PIVOTS);
    band.record(warp, factor.lower_triangle());
    if let Some(publication) = &publication {
        // This warp has nothing else to do, so it waits for the slab below its pivots and publishes it.
        sync_named(SLAB_WRITTEN + warp, from_pivots(warp));
        if lane_id() == 0 {
            publication.progress.publish(1);
        }
    }
}
