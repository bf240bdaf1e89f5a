//! Left-looking Cholesky of any size and batch in one launch, tile by tile.
//!
//! For the tile `(i, j)`, a thread block forms `C = Aᵢⱼ − Σₖ Lᵢₖ·Lⱼₖᵀ` in registers. It then factors C if `i = j`, or
//! else solves `Lᵢⱼ = C·Lⱼⱼ⁻ᵀ`. It writes the tile to the result, and also to the workspace as *slabs*: 16 columns
//! each, in the form that the tensor cores read. Each row of tiles has a [`Progress`] counter of its finished slabs, so
//! a tile follows those that it depends on by a few slabs rather than a whole tile.
//!
//! Blocks stay for the whole launch, and take one tile after another by [ticket](crate::handoff). A tile's arithmetic
//! does not depend on who runs it or when, so results repeat bit for bit. A block's warps have three jobs, and pass
//! work on through three rings in shared memory:
//!
//! ```text
//!   slabs of rows i and j, and their counters, from other blocks
//!        │ waits for the counters, and for an empty slot
//!   feeding warp          takes the tickets, and starts the copies
//!        │ ring of tiles: which one is next
//!        │ ring of stages: one slab of row i and one of row j each
//!        ▼ wait for a filled slot
//!   working warps         each holds a band, 16 rows of C, in registers; stores L and the slabs
//!        │ ring of notices: how many more slabs are stored
//!        ▼ waits for a notice from all of them
//!   publishing warp       adds to the counter of row i, for other blocks
//! ```
//!
//! A tile on the diagonal needs no notices: its warps finish one after another, and each then publishes its own slab.
//!
//! Products with fewer bits can make a definite matrix fail. So a launch with those is only a *rough attempt*: a second
//! one repeats, with all bits, the matrices that failed, and ends at once if none did.

mod edges;
mod feed;
mod publish;
mod retry;
mod shifted;
mod sum;
mod tiling;
mod worker;
mod zeros;

pub use edges::{EDGE_THREADS, conclude, prepare};
pub use retry::{RetryArguments, prepare_retry};
pub use tiling::Tiling;

use super::block::Block;
use super::diagonal::{SlabPair, factor_tile};
use super::packed::SlabStage;
use super::packed::{Packing, Slab};
use crate::field;
use crate::handoff::{Progress, Tickets};
use crate::hw::barrier::publish_barriers;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, warp_id, warp_shuffle_idx};
use crate::tile::product::Split;
use crate::tile::ring::{Gate, Ring};
use crate::tile::{Batch, Element};
use publish::{Notice, dismiss, publish};
use sum::Terms;
use tiling::TileIndex;
use worker::{Private, Worker};

/// A thread block has a warp for each band of a tile, one that feeds them, and one that publishes their slabs.
pub const HELPER_WARPS: u32 = 2;

/// A tile below the diagonal publishes its slabs this many at a time. One release takes about as long as making a slab.
const CADENCE: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub a: Batch<T>,
    /// It is not conjugated.
    pub l: Batch<T>,
    pub status: Batch<i32>,
    pub jitter: T::Real,
    pub tiling: Tiling,
    /// The columns of tiles that are handed out together.
    pub group: u32,
    /// Not zero if there are so many matrices that throughput decides the time, and not the latency of any one. A block
    /// then takes its next ticket before it has finished a tile, and the tiles on the diagonal write all the zeros.
    pub crowded: u32,
    /// The slabs of each matrix, row of tiles after row.
    pub packed: Global<T>,
    /// The power of two that scales each row of each matrix, the padding to whole blocks of 16 included.
    pub scales: Global<T::Real>,
    /// For each of two attempts: the tickets and whether any matrix failed, then for each matrix its failed rows and
    /// the progress of each row of tiles.
    pub counters: Global<u32>,
    /// 1 after a rough attempt or in a retry, else 0.
    pub attempt: u32,
}

impl<T: Element> Arguments<T> {
    /// The length of `counters`.
    pub fn counters(tiling: Tiling, matrices: u32) -> u32 {
        2 * Self::counters_before(tiling, matrices)
    }

    /// An attempt's counters before those of `matrix`.
    fn counters_before(tiling: Tiling, matrix: u32) -> u32 {
        2 + matrix * (1 + tiling.tiles)
    }

    fn is_crowded(&self) -> bool {
        self.crowded != 0
    }

    fn tickets(&self) -> Tickets {
        Tickets(self.counters.offset(self.attempt * Self::counters_before(self.tiling, self.a.count)))
    }

    fn any_failed(&self) -> Global<u32> {
        self.tickets().0.offset(1)
    }

    /// How many rows there are from the first failed pivot on.
    fn failed_rows(&self, matrix: u32) -> Global<u32> {
        self.tickets().0.offset(Self::counters_before(self.tiling, matrix))
    }

    fn progress(&self, matrix: u32, row: u32) -> Progress {
        Progress(self.failed_rows(matrix).offset(1 + row))
    }

    fn slabs<P: Packing, const BLOCKS: usize>(&self, matrix: u32, row: u32) -> Global<Slab<P, BLOCKS>> {
        let earlier_matrices = i64::from(matrix) * i64::from(self.tiling.slabs_above(self.tiling.tiles));
        self.packed.cast::<Slab<P, BLOCKS>>().offset(earlier_matrices).offset(self.tiling.slabs_above(row))
    }
}

/// A [`TileIndex`] as one vector: its matrix, row and column.
type TileWords = [u32; 4];

/// Stands for the matrix when no tile is left.
const NO_MATRIX: u32 = u32::MAX;

#[repr(C)]
pub struct Memory<P: Packing, const BLOCKS: usize, const STAGES: usize> {
    stages: [SlabStage<P, BLOCKS>; STAGES],
    slab_pair: SlabPair<P, BLOCKS>,
    private: [Private<P::Scalar, BLOCKS>; BLOCKS],
    tiles: [TileWords; 2],
    notices: [Notice; 2],
    stage_gates: [Gate; STAGES],
    tile_gates: [Gate; 2],
    notice_gates: [Gate; 2],
}

/// The kernel for f32 on Hopper.
pub fn with_warpgroups<H: Half, const SPLIT: bool, const STAGES: usize>(arguments: Arguments<f32>) {
    run::<Split<H>, SPLIT, 8, STAGES>(&arguments, true, true, sum::by_warpgroups::<H, SPLIT>);
}

/// The kernel for any type and GPU.
pub fn with_warps<P: Packing, const SPLIT: bool, const BLOCKS: usize, const STAGES: usize, const HOPPER: bool>(
    arguments: Arguments<P::Scalar>,
) {
    run::<P, SPLIT, BLOCKS, STAGES>(&arguments, HOPPER, false, sum::by_warps::<P, SPLIT, BLOCKS>);
}

/// The last two warps feed and publish. Each of the others works on its band of one tile after another.
fn run<P: Packing, const SPLIT: bool, const BLOCKS: usize, const STAGES: usize>(
    arguments: &Arguments<P::Scalar>,
    hopper: bool,
    wgmma: bool,
    sum: impl Fn(&mut Ring<SlabStage<P, BLOCKS>>, Terms, [Block<P::Scalar>; BLOCKS]) -> [Block<P::Scalar>; BLOCKS],
) {
    let memory = dynamic_shared_mem::<Memory<P, BLOCKS, STAGES>>();
    let mut tiles = Ring::new(field!(memory.tiles), field!(memory.tile_gates), hopper);
    let mut stages = Ring::new(field!(memory.stages), field!(memory.stage_gates), hopper).read_by_wgmma(wgmma);
    let mut notices = Ring::new(field!(memory.notices), field!(memory.notice_gates), hopper);
    if thread_idx_x() == 0 {
        notices.init(BLOCKS as u32, 1);
        tiles.init(1, BLOCKS as u32);
        stages.init(if hopper { 1 } else { LANES }, BLOCKS as u32);
        if hopper {
            publish_barriers();
        }
    }
    sync_threads();

    let warp = warp_id();
    if warp == BLOCKS as u32 {
        return feed::feed::<P, SPLIT, BLOCKS>(arguments, tiles, stages);
    }
    if warp > BLOCKS as u32 {
        return publish(notices);
    }
    loop {
        let slot = tiles.next_filled();
        // The shuffle tells ptxas that the tile is uniform.
        let [matrix, row, column, _] = warp_shuffle_idx(slot.contents.load(), 0);
        if matrix == NO_MATRIX {
            return dismiss(&mut notices);
        }
        let (tile, diagonal, warps) = (TileIndex { matrix, row, column }, row == column, arguments.tiling.width(row));
        if warp >= warps {
            slot.leave();
            continue;
        }
        let worker = Worker::<P, BLOCKS> { arguments, tile, warp, private: field!(memory.private).at(warp) };
        worker.start_loading();
        let end = arguments.tiling.start(column);
        // A is added before the last slabs of the sum. On the critical path they are not ready yet, so that costs
        // nothing.
        let early = Terms { warp, first: 0, end: end.saturating_sub(CADENCE), diagonal };
        let mut band = worker.band(sum(&mut stages, early, [Block::ZERO; BLOCKS]));
        band.blocks = sum(&mut stages, Terms { first: early.end, end, ..early }, band.blocks);
        if diagonal {
            // Other warps may still use the pair of slabs and its named barriers for the last tile.
            tiles.await_empty();
            factor_tile(band, warp, warps, field!(memory.slab_pair), Some(worker.publication()));
        } else {
            worker.substitute(band, &mut stages, &mut notices);
        }
        slot.leave();
        worker.store();
    }
}
