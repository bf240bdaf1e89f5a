//! Finds the pivots of an f32 matrix A from G = AᵀA in f64, by Cholesky with pivoting.
//!
//! RᵀR = G, so that takes the same pivots as QR would. G's rounding errors are 2⁻⁵³ of the squared norms, and so hide
//! only what is below 2⁻²⁶ of a column: less than QR in f32 would. A step reads one row of G, and not all of A.
//!
//! A launch takes a *block* of steps, and keeps their rows of R in shared memory, with a thread for each column. A
//! cluster shares the columns of a large matrix. No column moves meanwhile: each knows its position in the order.
//!
//! Norms only shrink. So a *round* takes 32 of the longest columns as candidates, and pivots among those alone until none
//! is longer than some other column was when the round began. The threads then meet once for a run of pivots. The norms of
//! a large matrix lie so close that a run would end after four or so. So there, a pivot may be a little shorter.
//!
//! ```text
//! every warp   offers ─► the candidates ─► their part of G ─┐                     ┌─► those rows of R ─► offers
//! first warp                                                └─► a run of pivots ──┘
//! ```
//!
//! Between launches, [`fill_holes`] brings what is left of G into the new order, and a product subtracts RᵀR from it.

mod offers;
mod round;
mod span;
mod standing;

pub use span::steps_within;
pub use standing::Record;

use super::Factors;
use crate::field;
use crate::hw::cluster::{cluster_rank, cluster_size, sync_cluster};
use crate::hw::global::Global;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::scaling::EXPONENT_OF_ZERO;
use crate::solve::condition::Estimate;
use crate::tile::lines::stepping;
use crate::tile::{Batch, Matrix, divide};
use offers::Election;
use round::{Board, Rank, Round};
use span::Span;
use standing::Standing;

/// The most steps of a launch.
const MOST_STEPS: usize = 128;
pub const LARGEST_CLUSTER: usize = 16;
const CANDIDATES: u32 = LANES;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    /// Only its shifts, its permutation and its rank are used.
    pub factors: Factors<f32>,
    /// The lower triangle of G, from the position `first` on.
    pub gram: Batch<f64>,
    /// Receives a row of R for each step, with its columns in their new order, from the position `first` on.
    pub rows: Batch<f64>,
    /// Receives the new position of each column of `gram`, less `first`.
    pub moves: Batch<u32>,
    /// A row for each position.
    pub records: Batch<Record>,
    /// What a launch leaves for the next: the floor, and the estimate's two singular values.
    pub state: Batch<f32>,
    pub rcond: f32,
    pub first: u32,
    /// Whether a pivot may be shorter than another column, by less than 2%.
    pub is_lenient: bool,
    /// The columns of a block: a multiple of a warp's lanes.
    pub span: u32,
}

#[repr(C)]
pub struct Memory<const WORDS: usize> {
    election: Election,
    board: Board,
    /// The [`Span`].
    words: [f64; WORDS],
}

/// An element of a symmetric matrix, of which the lower triangle is stored.
#[inline(always)]
fn symmetric(matrix: Matrix<f64>, one: u32, other: u32) -> Global<f64> {
    matrix.at(one.max(other), one.min(other))
}

/// One cluster for each matrix, or one block unless `CLUSTERED`.
#[doc(alias = "pstrf")]
pub fn choose<const WARPS: usize, const WORDS: usize, const CLUSTERED: bool>(job: Arguments) {
    let (memory, steps) = (dynamic_shared_mem::<Memory<WORDS>>(), job.rows.first.rows);
    let place = if CLUSTERED { [cluster_rank(), cluster_size()] } else { [0, 1] };
    let span = Span::new(field!(memory.words).cast(), job.span, steps, place);
    let (matrix, first) = (divide(block_idx_x(), span.blocks).0, job.first);
    let (gram, state, found) = (job.gram.matrix(matrix), job.state.matrix(matrix), job.factors.rank.matrix(matrix));
    for index in stepping(thread_idx_x(), span.count, WARPS as u32 * LANES) {
        let column = span.column(index);
        if column < gram.rows { job.standing(matrix, column) } else { Standing::NONE }.store(span.record(index));
    }
    let [floor, smallest, largest] = Matrix { rows: if first > 0 { 3 } else { 0 }, ..state }.load_column();
    let estimate = if first > 0 { Estimate::resumed(job.rcond, smallest, largest) } else { Estimate::new(job.rcond) };
    let mut rank = Rank { floor, estimate, found: found.origin.load_if(first > 0) as u32 };
    if CLUSTERED {
        field!(memory.election).prepare_cluster();
    }

    let (mut done, mut rounds) = (0, 0);
    while done < steps {
        let (candidate, bar) = field!(memory.election).hold::<WARPS, CLUSTERED>(span, rounds, first + done, rank.floor);
        let offers = (candidate, if job.is_lenient { bar.lowered() } else { bar });
        let round = Round { board: field!(memory.board), span, gram, first, done };
        (done, rounds) = (done + round.play::<WARPS, CLUSTERED>(offers, steps - done, &mut rank), rounds + 1);
    }

    if CLUSTERED {
        sync_cluster(); // No block may end while another reads its rows.
    }
    sync_warp();
    for line in stepping(warp_id() * LANES, span.count, WARPS as u32 * LANES) {
        job.store_line(matrix, span, line);
    }
    if (span.rank == 0) & (thread_idx_x() == 0) {
        state.store_column([rank.floor, rank.estimate.smallest, rank.estimate.largest]);
        found.origin.store(rank.found.into());
    }
}

impl Arguments {
    #[inline(always)]
    fn record(&self, matrix: u32, position: u32) -> Global<[u32; 4]> {
        self.records.matrix(matrix).at(position, 0).cast()
    }

    /// That of a column of `gram` when the launch begins.
    #[inline(always)]
    fn standing(&self, matrix: u32, column: u32) -> Standing {
        let (position, resumes) = (self.first + column, self.first > 0);
        let stored = self.record(matrix, position);
        let earlier = Standing::of([stored.load_if(resumes), stored.offset(1).load_if(resumes)]);
        let (left, shift) =
            (self.gram.matrix(matrix).at(column, column).load(), self.factors.shifts.of(matrix, position));
        Standing { left, position, origin: if resumes { earlier.origin } else { column }, shift, above: earlier.above }
    }

    /// Stores a warp's columns from the index `line` on, each at its new position.
    #[inline(always)]
    fn store_line(&self, matrix: u32, span: Span, line: u32) {
        let (own, rows) = (Standing::load(span.record(line + lane_id())), self.rows.matrix(matrix));
        if own.position != u32::MAX {
            (0..2).for_each(|half| self.record(matrix, own.position).offset(half).store(own.record()[half as usize]));
            self.moves.matrix(matrix).at(span.column(line + lane_id()), 0).store(own.position - self.first);
            self.factors.permutation.matrix(matrix).at(own.position, 0).store(own.origin.into());
            let exponent = self.factors.shifts.exponents.matrix(matrix).at(own.position, 0);
            exponent.store((-own.shift - EXPONENT_OF_ZERO) as u32);
        }
        for index in rolled(line..line + LANES) {
            let position = warp_shuffle_idx(own.position, index % LANES);
            for step in stepping(lane_id(), if position == u32::MAX { 0 } else { rows.rows }, LANES) {
                rows.at(step, position - self.first).store(span.element(step, index).load());
            }
        }
    }
}

pub const FILLING_THREADS: u32 = 256;

/// Moves the row and column of G of each displaced column to the place that a pivot has left.
///
/// A block takes one of the launch's first positions. Only those can be displaced, and none of them is a target.
pub fn fill_holes(job: Arguments) {
    let (steps, parts) = (job.rows.first.rows, job.gram.first.rows.div_ceil(FILLING_THREADS));
    let (rest, part) = divide(block_idx_x(), parts);
    let ((matrix, source), other) = (divide(rest, steps), part * FILLING_THREADS + thread_idx_x());
    let (gram, moves) = (job.gram.matrix(matrix), job.moves.matrix(matrix));
    let (hole, place) = (moves.at(source, 0).load(), moves.at(other, 0).load_if(other < gram.rows));
    // A pair of displaced columns is moved by the later one.
    if (hole >= steps) & (place >= steps) & ((other >= steps) | (other <= source)) {
        symmetric(gram, hole, place).store(symmetric(gram, source, other).load());
    }
}
