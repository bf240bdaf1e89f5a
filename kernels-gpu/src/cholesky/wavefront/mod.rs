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

mod edges;
mod feed;
mod ring;
mod sum;
mod tiling;

pub use edges::{EDGE_THREADS, conclude, prepare};
pub use tiling::Tiling;

use super::block::{Block, SIDE};
use super::diagonal::{Exchange, FIRST_FREE_BARRIER, Publication, factor_tile};
use super::packed::{Outlet, Packing, Slab};
use super::staging::Staging;
use super::strip::{Scales, Strip};
use crate::field;
use crate::hw::barrier::publish_barriers;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{sync_named, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::tile::product::SplitF16;
use crate::tile::{Batch, Scalar};
use ring::{Gate, Ring, Stage};
use sum::Terms;
use tiling::Task;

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
    /// After how many slabs the tile just below the diagonal publishes them: a power of two. Others wait for their end.
    pub cadence: u32,
    /// The most slabs that the tensor cores sum by themselves.
    pub part: u32,
    /// The slabs of each matrix, row of tiles after row.
    pub packed: Global<T>,
    /// One for each padded row of each matrix.
    pub scales: Global<T>,
    /// The tickets, then for each matrix its failed rows and the progress of each row of tiles.
    pub counters: Global<u32>,
}

impl<T> Arguments<T> {
    /// The length of `counters`.
    pub fn counters(tiling: Tiling, matrices: u32) -> u32 {
        1 + matrices * (1 + tiling.tiles)
    }

    fn tickets(&self) -> Global<u32> {
        self.counters
    }

    /// How many rows there are from the first failed pivot on.
    fn failed_rows(&self, matrix: u32) -> Global<u32> {
        self.counters.offset(Self::counters(self.tiling, matrix))
    }

    fn progress(&self, matrix: u32, row: u32) -> Global<u32> {
        self.failed_rows(matrix).offset(1 + row)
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

/// What only one warp uses.
#[repr(C)]
struct Private<T, const BLOCKS: usize> {
    staging: Staging<T, BLOCKS>,
    row_scales: [T; SIDE as usize],
    column_scales: [[T; SIDE as usize]; BLOCKS],
}

#[repr(C)]
pub struct Memory<P: Packing, const BLOCKS: usize, const STAGES: usize> {
    stages: [Stage<P, BLOCKS>; STAGES],
    exchange: Exchange<P, BLOCKS>,
    private: [Private<P::Scalar, BLOCKS>; BLOCKS],
    task: [Message; 1],
    stage_gates: [Gate; STAGES],
    task_gate: [Gate; 1],
}

/// The kernel for f32 on Hopper.
pub fn with_warpgroups<const STAGES: usize>(arguments: Arguments<f32>) {
    run::<SplitF16, 8, STAGES>(&arguments, true, sum::by_warpgroups);
}

/// The kernel for any type and GPU.
pub fn with_warps<P: Packing, const BLOCKS: usize, const STAGES: usize, const HOPPER: bool>(
    arguments: Arguments<P::Scalar>,
) {
    run::<P, BLOCKS, STAGES>(&arguments, HOPPER, sum::by_warps);
}

/// A thread block has a warp for each strip of a tile, and one more that feeds them.
fn run<P: Packing, const BLOCKS: usize, const STAGES: usize>(
    arguments: &Arguments<P::Scalar>,
    hopper: bool,
    sum: impl Fn(&mut Ring<Stage<P, BLOCKS>>, Terms) -> [Block<P::Scalar>; BLOCKS],
) {
    let memory = dynamic_shared_mem::<Memory<P, BLOCKS, STAGES>>();
    let mut tasks = Ring::new(field!(memory.task), field!(memory.task_gate), hopper);
    let mut stages = Ring::new(field!(memory.stages), field!(memory.stage_gates), hopper);
    if thread_idx_x() == 0 {
        tasks.init(1, BLOCKS as u32);
        stages.init(if hopper { 1 } else { LANES }, BLOCKS as u32);
        if hopper {
            publish_barriers();
        }
    }
    sync_threads();

    let warp = warp_id();
    if warp == BLOCKS as u32 {
        return feed::feed(arguments, tasks, stages);
    }
    loop {
        let slot = tasks.next_filled();
        // The shuffle tells ptxas that the task is uniform.
        let [matrix, row, column, _] = warp_shuffle_idx(slot.contents.load(), 0);
        if matrix == NO_MATRIX {
            return;
        }
        if warp >= arguments.tiling.width(row) {
            slot.leave();
            continue;
        }
        let task = Task { matrix, row, column };
        let worker = Worker::<P, BLOCKS> { arguments, task, warp, private: field!(memory.private).at(warp) };
        worker.start_loading();
        let sums = sum(
            &mut stages,
            Terms { warp, part: arguments.part, slabs: arguments.tiling.start(column), diagonal: row == column },
        );
        let strip = worker.strip(sums);
        if row == column {
            factor_tile(strip, warp, arguments.tiling.width(row), field!(memory.exchange), Some(worker.publication()));
        } else {
            worker.substitute(strip, &mut stages);
        }
        slot.leave();
        worker.store();
    }
}

/// One warp's part of a task.
struct Worker<'a, P: Packing, const BLOCKS: usize> {
    arguments: &'a Arguments<P::Scalar>,
    task: Task,
    warp: u32,
    private: Shared<Private<P::Scalar, BLOCKS>>,
}

impl<P: Packing, const BLOCKS: usize> Worker<'_, P, BLOCKS> {
    /// The first row and column of the strip.
    fn corner(&self) -> (u32, u32) {
        let tiling = self.arguments.tiling;
        (SIDE * (tiling.start(self.task.row) + self.warp), SIDE * tiling.start(self.task.column))
    }

    fn on_diagonal(&self) -> bool {
        self.task.row == self.task.column
    }

    /// The blocks of the strip that lie on or below the diagonal.
    fn blocks(&self) -> u32 {
        if self.on_diagonal() { self.warp + 1 } else { self.arguments.tiling.width(self.task.column) }
    }

    fn publication(&self) -> Publication<P, BLOCKS> {
        let Task { matrix, row, column } = self.task;
        let slabs = self.arguments.slabs::<P, BLOCKS>(matrix, row).offset(self.arguments.tiling.start(column));
        Publication { slabs, progress: self.arguments.progress(matrix, row) }
    }

    /// Starts to load the strip and its scales, and meanwhile zeroes this warp's part of the tile's mirror image.
    fn start_loading(&self) {
        let (Arguments { a, l, tiling, scales, .. }, private) = (*self.arguments, self.private);
        let ((row, column), matrix, staging) = (self.corner(), self.task.matrix, field!(private.staging));
        sync_warp(); // The last task's strip has left.
        staging.fetch(a.matrix(matrix).from(row, column), self.blocks());
        let scales = scales.offset(matrix * tiling.padded_order());
        let fetch_scales = |to: Shared<P::Scalar>, first: u32, count: u32| {
            let index = lane_id() * 16 / size_of::<P::Scalar>() as u32;
            if index < count {
                copy_async(to.offset(index).cast::<[u32; 4]>(), scales.offset(first + index).cast(), true);
            }
        };
        const { assert!(size_of::<[[P::Scalar; SIDE as usize]; BLOCKS]>() <= 16 * LANES as usize) };
        fetch_scales(field!(private.row_scales).cast(), row, SIDE);
        fetch_scales(field!(private.column_scales).cast(), column, SIDE * self.blocks());
        commit_copies();

        let width = tiling.width(self.task.column);
        let (mirror_column, blocks) = if self.on_diagonal() {
            (row + SIDE, width - self.blocks())
        } else {
            (row - SIDE * self.warp, BLOCKS as u32)
        };
        if self.warp < width {
            staging.fill(l.matrix(matrix).from(column + SIDE * self.warp, mirror_column), blocks, P::Scalar::ZERO);
        }
    }

    /// The strip of `A + sums`.
    fn strip(&self, sums: [Block<P::Scalar>; BLOCKS]) -> Strip<P, BLOCKS> {
        let private = self.private;
        let staging = field!(private.staging);
        wait_copies::<0>();
        sync_warp();
        if self.on_diagonal() && lane_id() < SIDE {
            let diagonal = staging.element(lane_id(), SIDE * self.warp + lane_id());
            diagonal.store(diagonal.load() + self.arguments.jitter);
        }
        sync_warp();
        let scales = Scales { rows: field!(private.row_scales).cast(), columns: field!(private.column_scales).cast() };
        Strip::new(staging, scales, sums)
    }

    /// Finishes a strip below the diagonal, a step for each slab of the diagonal tile.
    fn substitute(&self, mut strip: Strip<P, BLOCKS>, stages: &mut Ring<Stage<P, BLOCKS>>) {
        let (publication, last) = (self.publication(), self.blocks() - 1);
        let cadence = if self.task.row == self.task.column + 1 { self.arguments.cadence } else { BLOCKS as u32 };
        let mut unpublished = 0;
        for step in 0..last + 1 {
            let slot = stages.next_filled();
            let stage = slot.contents;
            let slab = field!(stage.columns);
            let finished = strip.substitute(step, slab.at(step).cast());
            finished.store(Outlet { shared: None, global: Some(publication.slabs.offset(step).at(self.warp)) });
            unpublished += 1;
            if unpublished == cadence || step == last {
                sync_named(FIRST_FREE_BARRIER, LANES * BLOCKS as u32);
                if thread_idx_x() == LANES * step {
                    publication.progress.release_add(unpublished);
                }
                unpublished = 0;
            }
            strip.update(&finished, slab, step, last);
            slot.leave();
        }
    }

    /// Writes the finished strip to the result, and notes a failure.
    fn store(&self) {
        let ((row, column), private) = (self.corner(), self.private);
        let (staging, l) = (field!(private.staging), self.arguments.l.matrix(self.task.matrix).from(row, column));
        staging.store_to(l, self.blocks());
        if self.on_diagonal()
            && let Some(failure) = staging.first_failure(self.warp, l.rows)
        {
            self.arguments.failed_rows(self.task.matrix).raise_to(l.rows - failure);
        }
    }
}
