//! Applies the block reflector of one panel: C ← C − V·T·(Vᵀ·C), with T transposed for Qᵀ.
//!
//! A block owns a *slice* of 32 columns of C, and streams its rows twice. W = Vᵀ·C stays on the chip.
//!
//! ```text
//! pass 1   each warp    its bands of V and C ─► its two stages ─► its part of W, in registers
//!          ── block barrier ──
//!          all warps    add the four parts of W
//!          ── block barrier ──
//!          each warp    eight rows of the weights −T·W, in shared memory
//!          ── block barrier ──
//! pass 2   each warp    its bands of V and C ─► its two stages ─► C + V·weights, to global memory
//! ```
//!
//! Within a pass a warp waits only for its own copies, and blocks never wait for each other. Where the slices are too
//! few to fill the GPU, their rows are cut into chunks with a block for each. The passes are then two launches, and the
//! second adds the chunks' parts of W in a fixed order.

use super::stream::{self, BandPipeline, BandStages, Lines, WARPS};
use crate::field;
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{lane_id, warp_id};
use crate::tile::fragment::{Factor, Square, Sums, load_four};
use crate::tile::product::Product;
use crate::tile::{Batch, Element, Matrix, Scalar, divide};

pub const THREADS: u32 = 32 * WARPS;
/// The most columns of a panel, and the columns of a slice.
pub const WIDTH: u32 = 32;
/// The rows that a block takes at a time.
pub const TURN_ROWS: u32 = WARPS * stream::ROWS;
/// The pairs of elements of W that a thread adds up.
const OWNED: usize = (WIDTH * WIDTH / THREADS / 2) as usize;

#[repr(C)]
pub struct Memory<T> {
    /// Between the two passes, a warp's stages hold its part of Wᵀ.
    stages: [BandStages<T>; WARPS as usize],
    t: Square<T>,
    /// Wᵀ.
    projections: Square<T>,
    /// −(T·W)ᵀ.
    weights: Square<T>,
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Both passes, for a slice that is one chunk.
    Whole,
    /// Writes each chunk's part of W.
    Project,
    /// Reads the parts of W, and updates each chunk.
    Subtract,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// The factored panel. Its upper triangle is not used.
    pub v: Batch<T>,
    pub t: Batch<T>,
    pub c: Batch<T>,
    /// For each slice of each matrix, a row of 32 × 32 elements for each chunk.
    pub parts: Batch<T>,
    pub chunks: u32,
    pub chunk_rows: u32,
    pub phase: Phase,
}

/// One block for each chunk of each slice.
#[doc(alias = "larfb")]
pub fn apply<P: Product<Scalar: Scalar>>(job: Arguments<P::Scalar>) {
    let memory = dynamic_shared_mem::<Memory<P::Scalar>>();
    let slices = job.c.first.columns.div_ceil(WIDTH);
    let (rest, slice) = divide(block_idx_x(), slices);
    let (matrix, chunk) = divide(rest, job.chunks);
    let stream = BandPipeline {
        stages: field!(memory.stages).at(warp_id()),
        v: job.v.matrix(matrix).from(chunk * job.chunk_rows, 0).top(job.chunk_rows),
        c: job.c.matrix(matrix).from(chunk * job.chunk_rows, slice * WIDTH).top(job.chunk_rows),
        at_top: chunk == 0,
    };
    let parts = job.parts.matrix(matrix * slices + slice);
    let element = |i: usize| 2 * (thread_idx_x() + i as u32 * THREADS);
    let owned =
        |square: Shared<Square<P::Scalar>>, i: usize| square.at(element(i) / WIDTH).at(element(i) % WIDTH).cast();

    fetch_square(field!(memory.t), job.t.matrix(matrix));
    stream.start();
    let mut sums = [[P::Scalar::ZERO; 2]; OWNED];
    if job.phase == Phase::Subtract {
        /// Chunks whose loads are in flight together.
        const TOGETHER: u32 = 8;
        for round in 0..job.chunks.div_ceil(TOGETHER) {
            for chunk in (0..TOGETHER).map(|i| round * TOGETHER + i) {
                add_pairs(&mut sums, |i| parts.at(chunk, 0).offset(element(i)).cast().load_if(chunk < job.chunks));
            }
        }
    } else {
        let mine = stream.stages.cast::<Square<P::Scalar>>();
        project::<P>(stream).each(|column, k, sum| mine.at(column).at(k).store(*sum));
        sync_threads();
        for warp in 0..WARPS {
            add_pairs(&mut sums, |i| owned(field!(memory.stages).at(warp).cast(), i).load());
        }
    }
    for i in 0..OWNED {
        parts.at(chunk, 0).offset(element(i)).cast().store_if(job.phase == Phase::Project, sums[i]);
        owned(field!(memory.projections), i).store(sums[i]);
    }
    wait_copies::<2>(); // T has arrived. The two groups after it are the first bands.
    if job.phase != Phase::Project {
        sync_threads();
        if job.phase == Phase::Whole {
            stream.start();
        }
        add_product::<P>(stream, stream.c, memory);
    }
}

fn add_pairs<T: Element>(sums: &mut [[T; 2]; OWNED], pair: impl Fn(usize) -> [T; 2]) {
    for i in 0..OWNED {
        let [first, second] = pair(i);
        sums[i] = [sums[i][0] + first, sums[i][1] + second];
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExpandArguments<T> {
    /// The leaves' V, which the result replaces.
    pub v: Batch<T>,
    /// Each leaf's T·Vᵀ, one below another.
    pub triangles: Batch<T>,
    /// The square X that the level above has left in place of each leaf's R, one below another.
    pub x: Batch<T>,
    pub pieces: u32,
    pub piece_rows: u32,
    /// How many blocks share a piece, and the rows of each. X has no more rows than the first of them.
    pub chunks: u32,
    pub chunk_rows: u32,
}

/// Goes down one level of a [tree](super::panel): each piece becomes Qᵢ·[X; 0] = [X; 0] − V·(T·Vᵀ·X).
#[doc(alias = "orhr_col")]
pub fn expand<P: Product<Scalar: Scalar>>(job: ExpandArguments<P::Scalar>) {
    let memory = dynamic_shared_mem::<Memory<P::Scalar>>();
    let (rest, chunk) = divide(block_idx_x(), job.chunks);
    let (matrix, piece) = divide(rest, job.pieces);
    let (width, start) = (job.v.first.columns, chunk * job.chunk_rows);
    let square = |stack: Batch<P::Scalar>| stack.matrix(matrix).from(piece * width, 0).top(width);
    let v = job.v.matrix(matrix).from(piece * job.piece_rows, 0).top(job.piece_rows).from(start, 0).top(job.chunk_rows);
    let stream =
        BandPipeline { stages: field!(memory.stages).at(warp_id()), v, c: square(job.x).from(start, 0), at_top: false };

    fetch_square(field!(memory.t), square(job.triangles));
    fetch_square(field!(memory.projections), square(job.x).transposed());
    stream.start();
    wait_copies::<2>();
    sync_threads();
    add_product::<P>(stream, v, memory);
}

/// Starts to copy `source`, as a group of its own.
fn fetch_square<T: Element>(square: Shared<Square<T>>, source: Matrix<T>) {
    let warp = warp_id();
    if warp < WIDTH / stream::ROWS {
        stream::fetch(square.cast::<Lines<T>>().offset(warp), source.from(warp * stream::ROWS, 0));
    }
    commit_copies();
}

/// This warp's part of Wᵀ = Cᵀ·V.
fn project<P: Product>(stream: BandPipeline<P::Scalar>) -> Sums<P::Scalar, 2, 4> {
    let mut sums = Sums::ZERO;
    stream.each(|_, stage| {
        let right = Factor::of_columns(field!(stage.v).at(0)).as_right::<P>();
        sums.add_product::<P, 1>(&Factor::of_columns(field!(stage.c).at(0)).0, &right);
    });
    sums
}

/// `result` ← C − V·T·W, from the T and Wᵀ in `memory`. `result` may be C or V.
fn add_product<P: Product>(
    stream: BandPipeline<P::Scalar>,
    result: Matrix<P::Scalar>,
    memory: Shared<Memory<P::Scalar>>,
) {
    // T·W is not left to the tensor cores. One term often dominates a weight, so their errors would not average out.
    let (first, weights, mut sums) = (8 * warp_id(), field!(memory.weights), [P::Scalar::ZERO; 8]);
    for j in rolled(0..WIDTH / 4).map(|four| 4 * four) {
        let projections = load_four(field!(memory.projections).at(lane_id()).at(j));
        for k in 0..8 {
            let t = load_four(field!(memory.t).at(first + k as u32).at(j));
            sums[k] = (0..4).fold(sums[k], |sum, i| (-t[i]).fma(projections[i], sum));
        }
    }
    for k in 0..4 {
        weights.at(lane_id()).at(first + 2 * k as u32).cast().store([sums[2 * k], sums[2 * k + 1]]);
    }
    sync_threads();

    let right = Factor::of_rows(weights.at(0)).as_right::<P>();
    stream.each(|row, stage| {
        let mut sums = if row < stream.c.rows { Sums::<_, 1, 4>::read(field!(stage.c).at(0)) } else { Sums::ZERO };
        sums.add_product::<P, 2>(&Factor::<_, 2, 2>::of_rows(field!(stage.v).at(0)).0, &right);
        sums.store(result.from(row, 0));
    });
}
