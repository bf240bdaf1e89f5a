//! Who holds which rows, and what lies where in shared memory and in the workspace.

use crate::field;
use crate::hw::Plain;
use crate::hw::barrier::{Barrier, publish_barriers};
use crate::hw::cluster::{cluster_rank, sync_cluster};
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_id};
use crate::hw::wgmma::{Tile, swizzled};
use core::mem::offset_of;

/// The columns of a strip and the rows of a chunk: the side of a `wgmma` tile.
pub const WIDTH: u32 = 64;
/// Two warpgroups, so that one splits operands while the other's products run.
pub const THREADS: u32 = 256;
pub const WARPS: usize = 8;
/// The chunks that a warpgroup holds. Five take 160 registers a thread; six would spill.
pub const SLOTS: usize = 5;
/// The rows that a block holds.
pub const BLOCK_ROWS: u32 = 2 * SLOTS as u32 * WIDTH;
pub const LARGEST_CLUSTER: usize = 8;
/// The most columns to peel: the four lanes that share two columns hold one peeled row each.
pub const MOST_PEELED: usize = 4;

/// The reflectors that the unblocked way keeps in shared memory at once.
pub const GROUP: u32 = 16;

/// V and T are multiplied by this before they are split, or low halves in fp16 would be subnormal. |V| ≤ 1 and |T| ≤ 2.
pub fn reflector_scale<H: Half>() -> f32 {
    if H::IS_BF16 { 1.0 } else { 16384.0 }
}

/// A 64 × 64 tile as two halves. For V a line is 64 rows of one reflector; for T it is a column.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SplitTile {
    pub high: Tile<64>,
    pub low: Tile<64>,
}

/// The tiles that the panels before `panel` publish: each its T, then the chunks of V from its diagonal down.
pub fn tiles_before(panel: u32, chunks: u32) -> u32 {
    panel * (2 * chunks + 3 - panel) / 2
}

/// One row of the strip as it arrives, with room for its misalignment.
pub type ArrivingRow = [f32; WIDTH as usize + 4];

/// Shared memory while the strip arrives.
pub type Arriving = [ArrivingRow; BLOCK_ROWS as usize];

/// Shared memory, before the chunks, while reflectors are applied one at a time.
#[repr(C)]
pub struct Unblocked {
    /// The padding puts four neighbouring reflectors in different banks.
    pub reflectors: [[f32; BLOCK_ROWS as usize + 8]; GROUP as usize],
    pub tau: [f32; GROUP as usize],
    /// Each block's products of a reflector with the strip, for even and for odd reflectors.
    pub products: [[Parts<f32>; LARGEST_CLUSTER]; 2],
}

/// Four of the 32 registers of a 64 × 64 product, for each thread of a warpgroup.
pub type Cells = [[f32; 4]; 128];

/// Shared memory while earlier panels are applied.
#[repr(C)]
pub struct Updating {
    pub t: SplitTile,
    /// Partial sums of W = Cᵀ·V on their way to be added.
    pub inbox: [Cells; 16],
    /// W, summed over the cluster.
    pub weights: [Cells; 8],
    /// The block's chunks of V. Later those of its strip: see [`staged`].
    pub v: [[SplitTile; 2]; SLOTS],
}

/// What a warp receives for one reflector from the warps of the same index in the cluster's blocks.
#[repr(C)]
pub struct WarpInbox {
    /// One block's sums lie together, which makes its send quicker.
    pub sums: [[f32; 8]; LARGEST_CLUSTER],
    pub pivot_row: [[f32; 4]; 2],
}

/// Shared memory, before the chunks, while the strip is factored.
#[repr(C)]
pub struct Factoring {
    /// Column by column, with τ on the diagonal and anything below it.
    pub t: [[f32; WIDTH as usize]; WIDTH as usize],
    /// Another block may write here as soon as it has the last W, so these must lie within [`Updating::inbox`].
    pub warp_inboxes: [[WarpInbox; 2]; WARPS],
    /// For each column of T, the eight entries that end with its diagonal, as the leader has them.
    pub t_near_diagonal: [[f32; 8]; WIDTH as usize],
}

/// What the threads exchange in one step of the [`sweep`](super::sweep).
#[repr(C)]
pub struct SweepStep {
    /// A column of G.
    pub products: [f32; WIDTH as usize],
    /// A row and a column of the top rows.
    pub row: [f32; WIDTH as usize],
    pub column: [f32; WIDTH as usize],
    /// Its size also spreads neighbouring steps over the banks.
    pub pivot: [f32; 4],
}

pub type SweepSteps = [SweepStep; WIDTH as usize];

/// Shared memory, before the chunks, during a sweep and the test of its growth.
#[repr(C)]
pub struct Sweeping {
    pub steps: SweepSteps,
    pub operand: Tile<64>,
    /// Each warp's part of a squared norm.
    pub squares: [f32; 4],
}

/// A value for each column, over each warpgroup's rows.
pub type Parts<T> = [[T; WIDTH as usize]; 2];

/// A block's shared memory.
#[repr(C)]
pub struct Memory {
    /// Earlier an `Arriving` and an `Unblocked`, and later a `Sweeping` and a `Factoring`.
    pub updating: Updating,
    /// Each column's norm from the diagonal chunk down.
    pub norms: [f32; WIDTH as usize],
    /// The fields of the cluster's `Assignment`.
    pub assignment: [u32; 4],
    pub barriers: Barriers,
    /// A bound on each column's squared norm.
    pub sizes: Parts<u32>,
    /// Each column's sum of squares from the diagonal chunk down.
    pub squares: Parts<f32>,
    /// What undoes each column's scaling; NaN if the column is not finite.
    pub unscale: [f32; WIDTH as usize],
    /// What each warp finds of the strip's sizes (see `grading`), and what the whole cluster does.
    pub votes: [u32; WARPS],
    pub findings: u32,
    pub ticket: u32,
}

const _: () = assert!(size_of::<Arriving>() <= size_of::<Updating>());
const _: () = assert!(size_of::<Unblocked>() <= offset_of!(Updating, v));
const _: () = assert!(size_of::<Sweeping>() <= offset_of!(Updating, v) && offset_of!(Sweeping, operand) % 1024 == 0);
const _: () = assert!(size_of::<Factoring>() <= offset_of!(Updating, v));
const _: () = assert!(offset_of!(Factoring, warp_inboxes) == offset_of!(Updating, inbox));

/// The place of the block's chunk `local`.
pub fn own_tile(memory: Shared<Memory>, local: u32) -> Shared<SplitTile> {
    field!(memory.updating.v).cast::<SplitTile>().offset(local)
}

/// An element of the chunk `local`, when that is staged in f32. A column lies where its two halves would, and is
/// swizzled alike.
pub fn staged(memory: Shared<Memory>, local: u32, row: u32, column: u32) -> Shared<f32> {
    let half = own_tile(memory, local).cast::<Tile<64>>().offset(row / 32);
    half.offset_bytes(swizzled(column, row % 32 * 2)).cast()
}

/// Eight rows of a staged column.
pub fn staged_run(memory: Shared<Memory>, local: u32, first: u32, column: u32) -> [f32; 8] {
    load_run([first, first + 4].map(|row| staged(memory, local, row, column)))
}

/// Eight numbers, from two vectors.
pub fn load_run(halves: [Shared<f32>; 2]) -> [f32; 8] {
    let [[a, b, c, d], [e, f, g, h]] = halves.map(|half| half.cast().load());
    [a, b, c, d, e, f, g, h]
}

/// Each takes one arrival a phase, unless it says otherwise.
#[repr(C)]
pub struct Barriers {
    pub v: [[Barrier; SLOTS]; 2],
    pub t: Barrier,
    pub inbox: Barrier,
    pub weights: Barrier,
    pub products: [Barrier; 2],
    pub warp_inboxes: [[Barrier; 2]; WARPS],
    /// Counts the warps of the warpgroup.
    pub v_emptied: [[Barrier; SLOTS]; 2],
    /// Counts the lanes of the leader.
    pub reflectors: [Barrier; WIDTH as usize],
}

pub fn init_barriers(memory: Shared<Memory>) {
    // A warp initialises its lanes' barriers one at a time, so all warps take a share.
    let index = lane_id() * WARPS as u32 + thread_idx_x() / LANES;
    if (index as usize) < size_of::<Barriers>() / size_of::<Barrier>() {
        let offset = index as usize * size_of::<Barrier>();
        let arrivals = if offset >= offset_of!(Barriers, reflectors) {
            LANES
        } else if offset >= offset_of!(Barriers, v_emptied) {
            WARPS as u32 / 2
        } else {
            1
        };
        field!(memory.barriers).cast::<Barrier>().offset(index).init(arrivals);
        publish_barriers();
    }
}

/// A thread's place in its cluster. Chunk `c` belongs to block `c % BLOCKS`, whose warpgroups take its chunks in turn.
#[derive(Clone, Copy)]
pub struct Place<const BLOCKS: u32> {
    pub rank: u32,
    pub warp: u32,
    /// The index in the block. To both compilers it seems to depend on the rows, which each phase reads anew. So they
    /// cannot keep what follows from it in registers from one phase to the next.
    pub thread: u32,
    /// The chunks of the whole matrix.
    pub chunks: u32,
}

impl<const BLOCKS: u32> Place<BLOCKS> {
    pub fn new(rows: u32) -> Self {
        let (rank, thread) = (if BLOCKS > 1 { cluster_rank() } else { 0 }, thread_idx_x() + (rows >> 31));
        Place { rank, warp: warp_id(), thread, chunks: rows.div_ceil(WIDTH) }
    }

    pub fn warpgroup(self) -> u32 {
        self.warp / 4
    }

    pub fn leads_cluster(self) -> bool {
        (self.rank == 0) & (self.thread == 0)
    }

    pub fn lane(self) -> u32 {
        self.thread % LANES
    }

    /// Column `c` of this thread's two in the strip. Each half of a warp has every other one, which keeps the stores of
    /// a [`staged`] chunk in different banks.
    pub fn column(self, c: usize) -> u32 {
        self.thread % 128 / 32 * 16 + 8 * c as u32 + self.lane() / 4 % 4 * 2 + self.lane() / 16
    }

    /// Whether this is the first of the block's threads that hold its two columns.
    pub fn leads_columns(self) -> bool {
        (self.warpgroup() == 0) & self.lane().is_multiple_of(4)
    }

    /// The first of this thread's rows in a chunk.
    pub fn first_row(self) -> u32 {
        self.lane() % 4 * 2
    }

    /// The block's chunk number `local`, as a chunk of the matrix.
    pub fn chunk(self, local: u32) -> u32 {
        local * BLOCKS + self.rank
    }

    /// How many of the block's chunks lie above `chunk`.
    pub fn chunks_above(self, chunk: u32) -> u32 {
        (chunk + BLOCKS - 1 - self.rank) / BLOCKS
    }

    /// Which of the block's chunks the warpgroup holds in `slot`.
    pub fn local(self, slot: u32) -> u32 {
        2 * slot + self.warpgroup()
    }

    /// The warpgroup's slots that hold `chunk` and the chunks below it.
    pub fn slots_from(self, chunk: u32) -> core::ops::Range<u32> {
        let odd = 1 - self.warpgroup();
        (self.chunks_above(chunk) + odd) / 2..(self.chunks_above(self.chunks) + odd) / 2
    }

    /// Reads a word of the block `rank`.
    pub fn load_from<T: Plain>(self, rank: u32, word: Shared<T>) -> T {
        if BLOCKS > 1 { word.load_from(rank) } else { word.load() }
    }

    /// A barrier for the cluster. A lone block takes the cheaper one.
    pub fn synchronize(self) {
        if BLOCKS > 1 { sync_cluster() } else { sync_threads() }
    }
}
