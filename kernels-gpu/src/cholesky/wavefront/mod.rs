//! Left-looking Cholesky of any size and batch in one launch, with a task for each tile on or below the diagonal.
//!
//! The task `(i, j)` forms `C = Aᵢⱼ − Σₖ Lᵢₖ·Lⱼₖᵀ` in registers, then factors it if `i = j`, or else solves
//! `Lᵢⱼ = C·Lⱼⱼ⁻ᵀ`. It writes the tile once to the result, and once to the workspace as packed slabs of 16 columns.
//! Each row of tiles has a counter of its finished slabs, so the next tasks on the chain follow a few slabs behind
//! rather than a tile.
//!
//! Thread blocks draw tasks from a counter, in an order in which each depends only on earlier ones. Whatever a task
//! waits for is therefore running, however few blocks the GPU holds. A tile's arithmetic does not depend on who runs it
//! or when, so results repeat bit for bit.
//!
//! Products with fewer bits can make a definite matrix fail. So a launch with those is only a rough attempt: a second
//! one repeats, with all bits, the matrices that failed, and ends at once if none did.

mod edges;
mod feed;
mod publish;
mod ring;
mod shifted;
mod sum;
mod tiling;
mod worker;
mod zeros;

pub use edges::{EDGE_THREADS, conclude, prepare};
pub use tiling::Tiling;

use super::block::Block;
use super::diagonal::{SlabPair, factor_tile};
use super::packed::{Packing, Slab};
use crate::field;
use crate::handoff::{Progress, Tickets};
use crate::hw::barrier::publish_barriers;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, warp_id, warp_shuffle_idx};
use crate::tile::Batch;
use crate::tile::product::Split;
use publish::{Notice, announce, publish};
use ring::{Gate, Ring, Stage};
use sum::Terms;
use tiling::Task;
use worker::{Private, Worker};

/// A thread block has a warp for each band of a tile, one that feeds them, and one that publishes their slabs.
pub const HELPER_WARPS: u32 = 2;

/// A tile below the diagonal publishes its slabs this many at a time. A release takes about as long as making one.
const CADENCE: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub a: Batch<T>,
    pub l: Batch<T>,
    pub status: Batch<i32>,
    pub jitter: T,
    pub tiling: Tiling,
    /// The columns of tiles that are handed out together.
    pub group: u32,
    /// Not zero if there are so many matrices that no chain of pivots matters. A thread block then draws its next ticket
    /// before it has finished a task, and the tasks on the diagonal write all the zeros.
    pub crowded: u32,
    /// The slabs of each matrix, row of tiles after row.
    pub packed: Global<T>,
    /// One for each padded row of each matrix.
    pub scales: Global<T>,
    /// For each of two attempts: the tickets and whether any matrix failed, then for each matrix its failed rows and
    /// the progress of each row of tiles.
    pub counters: Global<u32>,
    /// 1 after a rough attempt, else 0.
    pub attempt: u32,
}

impl<T> Arguments<T> {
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

/// A task's matrix, row and column.
type Message = [u32; 4];

/// Stands for the matrix when no task is left.
const NO_MATRIX: u32 = u32::MAX;

#[repr(C)]
pub struct Memory<P: Packing, const BLOCKS: usize, const STAGES: usize> {
    stages: [Stage<P, BLOCKS>; STAGES],
    slab_pair: SlabPair<P, BLOCKS>,
    private: [Private<P::Scalar, BLOCKS>; BLOCKS],
    tasks: [Message; 2],
    notices: [Notice; 2],
    stage_gates: [Gate; STAGES],
    task_gates: [Gate; 2],
    notice_gates: [Gate; 2],
}

/// The kernel for f32 on Hopper.
pub fn with_warpgroups<H: Half, const SPLIT: bool, const STAGES: usize>(arguments: Arguments<f32>) {
    run::<Split<H>, SPLIT, 8, STAGES>(&arguments, true, sum::by_warpgroups::<H, SPLIT>);
}

/// The kernel for any type and GPU.
pub fn with_warps<P: Packing, const SPLIT: bool, const BLOCKS: usize, const STAGES: usize, const HOPPER: bool>(
    arguments: Arguments<P::Scalar>,
) {
    run::<P, SPLIT, BLOCKS, STAGES>(&arguments, HOPPER, sum::by_warps::<P, SPLIT, BLOCKS>);
}

/// The last two warps feed and publish. Each of the others works on its band of one task after another.
fn run<P: Packing, const SPLIT: bool, const BLOCKS: usize, const STAGES: usize>(
    arguments: &Arguments<P::Scalar>,
    hopper: bool,
    sum: impl Fn(&mut Ring<Stage<P, BLOCKS>>, Terms, [Block<P::Scalar>; BLOCKS]) -> [Block<P::Scalar>; BLOCKS],
) {
    let memory = dynamic_shared_mem::<Memory<P, BLOCKS, STAGES>>();
    let mut tasks = Ring::new(field!(memory.tasks), field!(memory.task_gates), hopper);
    let mut stages = Ring::new(field!(memory.stages), field!(memory.stage_gates), hopper)
        .read_by_wgmma(hopper && size_of::<P::Scalar>() == 4);
    let mut notices = Ring::new(field!(memory.notices), field!(memory.notice_gates), hopper);
    if thread_idx_x() == 0 {
        notices.init(BLOCKS as u32, 1);
        tasks.init(1, BLOCKS as u32);
        stages.init(if hopper { 1 } else { LANES }, BLOCKS as u32);
        if hopper {
            publish_barriers();
        }
    }
    sync_threads();

    let warp = warp_id();
    if warp == BLOCKS as u32 {
        return feed::feed::<P, SPLIT, BLOCKS>(arguments, tasks, stages);
    }
    if warp > BLOCKS as u32 {
        return publish(notices);
    }
    loop {
        let slot = tasks.next_filled();
        // The shuffle tells ptxas that the task is uniform.
        let [matrix, row, column, _] = warp_shuffle_idx(slot.contents.load(), 0);
        if matrix == NO_MATRIX {
            return announce(&mut notices, Progress(arguments.counters), 0);
        }
        let (task, diagonal, warps) = (Task { matrix, row, column }, row == column, arguments.tiling.width(row));
        if warp >= warps {
            slot.leave();
            continue;
        }
        let worker = Worker::<P, BLOCKS> { arguments, task, warp, private: field!(memory.private).at(warp) };
        worker.start_loading();
        let end = arguments.tiling.start(column);
        // A joins the sums before the last slabs, which on the chain is while waiting for them.
        let early = Terms { warp, first: 0, end: end.saturating_sub(CADENCE), diagonal };
        let mut band = worker.band(sum(&mut stages, early, [Block::ZERO; BLOCKS]));
        band.blocks = sum(&mut stages, Terms { first: early.end, end, ..early }, band.blocks);
        if diagonal {
            tasks.await_empty(); // Other warps may still use the slab_pair and its barriers for the last task.
            factor_tile(band, warp, warps, field!(memory.slab_pair), Some(worker.publication()));
        } else {
            worker.substitute(band, &mut stages, &mut notices);
        }
        slot.leave();
        worker.store();
    }
}
