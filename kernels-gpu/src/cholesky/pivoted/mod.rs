//! Cholesky with pivoting, left-looking: of A it reads only the diagonal and the pivots' columns.
//!
//! No row is ever moved. A thread owns some rows, and keeps for each what is left of its diagonal element and the
//! position to which LAPACK's swaps would have taken it. Step k has a pivot p, and gives every row i its element
//!
//! ```text
//!   W[k, i] = (A[i, p] − Σₜ W[t, i]·conj(W[t, p])) / √diagonal[p]
//! ```
//!
//! and then the threads choose the next pivot. At the end [`gather`] puts the rows in their positions. The steps may be
//! cut into several launches, between which a matrix product takes over the sums so far.
//!
//! [`alone`] gives a matrix to one block. [`spread`] cuts its rows into parts. Each part of each step is then a ticket,
//! which waits for all the parts of the step before.

mod candidate;
mod edges;

pub use edges::{EDGE_ROWS, EDGE_THREADS, EdgeMemory, begin, gather};

use super::failure::Failure;
use crate::field;
use crate::handoff::{Progress, Tickets};
use crate::hw::global::Global;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, warp_shuffle_idx};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::tile::{Batch, Element, Scalar, divide};
use candidate::{Candidate, Finalists};
use core::ops::Range;

/// The words of a matrix that come before its counters of tickets: its rank, its `Failure` and its progress.
pub const STATE_WORDS: usize = 3;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub a: Batch<T>,
    pub l: Batch<T>,
    pub permutation: Batch<i64>,
    pub rank: Batch<i64>,
    pub status: Batch<i32>,
    /// Negative for the default.
    pub tolerance: T::Real,
    /// W, which has a row for each column of L.
    pub columns: Batch<T>,
    /// The lower triangle of Wᵀ·conj(W), over the steps before `first`.
    pub sums: Batch<T>,
    /// One row each. In f32 the diagonal would take a rounding error of its first size at every step.
    pub diagonal: Batch<f64>,
    pub positions: Batch<u32>,
    /// One row of two: the power of two that scales L, and the tolerance in that scale.
    pub limits: Batch<T::Real>,
    /// A column for each part, with its best candidate for even steps and for odd ones.
    pub candidates: Batch<[u32; 4]>,
    /// One row of [`STATE_WORDS`], and then the tickets of each launch.
    pub words: Batch<u32>,
    /// The index of this launch among those that take steps, and its steps.
    pub launch: u32,
    pub first: u32,
    pub end: u32,
    /// The rows of a part.
    pub part_rows: u32,
    /// Raised if any matrix takes the last step of this launch. It may be null.
    pub unfinished: Global<u32>,
}

#[repr(C)]
pub struct Memory<const WARPS: usize> {
    finalists: [Finalists<WARPS>; 2],
    ticket: u32,
}

/// One block for each matrix.
#[doc(alias = "pstf2")]
pub fn alone<T: Element, const WARPS: usize>(job: Arguments<T>) {
    let (memory, this) = (dynamic_shared_mem::<Memory<WARPS>>(), Factoring::new(&job, block_idx_x()));
    let mut pivot = this.candidate_for(job.first, 0, true);
    for step in rolled(job.first..job.end) {
        if !this.accepts(pivot) {
            return;
        }
        let best = this.take_step::<WARPS>(step, pivot, 0..job.a.first.rows);
        pivot = best.best_of_block(field!(memory.finalists).at(step % 2));
    }
    this.candidate(job.end, 0).store_if(thread_idx_x() == 0, pivot.0);
}

/// As many blocks for each matrix as it has parts, which are no more than a block has threads.
pub fn spread<T: Element, const WARPS: usize>(job: Arguments<T>) {
    let (parts, thread) = (job.candidates.first.columns, thread_idx_x());
    let (memory, this) = (dynamic_shared_mem::<Memory<WARPS>>(), Factoring::new(&job, divide(block_idx_x(), parts).0));
    let (progress, tickets) = (Progress(this.word(2)), Tickets(this.word(STATE_WORDS as u32 + job.launch)));
    if this.stopped_before(job.first) {
        return;
    }
    loop {
        if thread == 0 {
            let ticket = job.first * parts + tickets.take();
            if ticket < job.end * parts {
                progress.wait_for(divide(ticket, parts).0 * parts);
            }
            field!(memory.ticket).store(ticket);
        }
        sync_threads();
        // The shuffle tells ptxas that the ticket is uniform.
        let (step, part) = divide(warp_shuffle_idx(field!(memory.ticket).load(), 0), parts);
        if step >= job.end {
            return;
        }
        let pivot = this.candidate_for(step, thread, thread < parts).best_of_block(field!(memory.finalists).at(0));
        let goes_on = this.accepts(pivot);
        if goes_on {
            let rows = part * job.part_rows..job.a.first.rows.min((part + 1) * job.part_rows);
            let best = this.take_step::<WARPS>(step, pivot, rows).best_of_block(field!(memory.finalists).at(1));
            this.candidate(step + 1, part).store_if(thread == 0, best.0);
        }
        // Even a part that stops is published, since other blocks may already hold tickets of the next step.
        if thread == 0 {
            progress.publish(1);
        }
        if !goes_on {
            return;
        }
    }
}

/// One matrix of the batch, after [`begin`].
struct Factoring<'a, T: Element> {
    job: &'a Arguments<T>,
    matrix: u32,
    scale: T::Real,
    tolerance: T::Real,
}

impl<'a, T: Element> Factoring<'a, T> {
    fn new(job: &'a Arguments<T>, matrix: u32) -> Self {
        let limits = job.limits.matrix(matrix);
        Factoring { job, matrix, scale: limits.at(0, 0).load(), tolerance: limits.at(0, 1).load() }
    }

    fn word(&self, index: u32) -> Global<u32> {
        self.job.words.matrix(self.matrix).at(0, index)
    }

    fn rank(&self) -> Global<u32> {
        self.word(0)
    }

    fn failure(&self) -> Global<u32> {
        self.word(1)
    }

    /// The steps before `step` must be over. Later ones may be raising the rank, but that cannot change the answer.
    fn stopped_before(&self, step: u32) -> bool {
        self.rank().peek_if(true) < step
    }

    fn candidate(&self, step: u32, part: u32) -> Global<[u32; 4]> {
        self.job.candidates.matrix(self.matrix).at(step % 2, part)
    }

    /// A part's candidate, if it is `wanted` and the matrix has not stopped, which would leave an old one there.
    fn candidate_for(&self, step: u32, part: u32, wanted: bool) -> Candidate {
        let stored = Candidate(self.candidate(step, part).load_if(wanted));
        if self.stopped_before(step) { Candidate::NONE } else { stored }
    }

    fn accepts(&self, pivot: Candidate) -> bool {
        pivot.diagonal::<T::Real>() > self.tolerance
    }

    /// Takes this thread's share of `rows` through a step, and returns the best of them for the next.
    fn take_step<const WARPS: usize>(&self, step: u32, pivot: Candidate, rows: Range<u32>) -> Candidate {
        let Factoring { job, matrix, scale, .. } = *self;
        let root = pivot.diagonal::<T::Real>().square_root();
        let (inverse, mut best, mut failure) = (T::Real::ONE / root, Candidate::NONE, Failure::NONE);
        let mut row = rows.start + thread_idx_x();
        if row == 0 {
            self.rank().raise_to(step + 1);
            job.unfinished.post_if((step + 1 == job.end) & (job.unfinished.address() != 0), 1);
        }
        while row < rows.end {
            // No load depends on another, so that their latencies overlap. Rows that are finished load in vain.
            let (diagonal, place) = (job.diagonal.matrix(matrix).at(0, row), job.positions.matrix(matrix).at(0, row));
            let (down, across) = (row.max(pivot.row()), row.min(pivot.row()));
            let entry = job.a.matrix(matrix).at(down, across).load().conjugate_if(row < down);
            let entry = if down == across { entry.made_real() } else { entry };
            let earlier = job.sums.matrix(matrix).at(down, across).load_if(job.first > 0).conjugate_if(row < down);
            let (left, position) = (diagonal.load(), place.load());
            let recent = self.recent_sum(step, row, pivot.row());

            let (position, element) = if row == pivot.row() {
                (step, T::of_real(root))
            } else if position < step {
                (position, T::ZERO)
            } else {
                let rest = (entry.times_real(scale).times_real(scale) - earlier) - recent;
                (if position == step { pivot.position() } else { position }, rest.times_real(inverse))
            };
            // Taking a complex element's two squares away in turn would round twice at the diagonal's size.
            let left = left - element.converted::<T::Wide>().absolute_square();
            job.columns.matrix(matrix).at(step, row).store(element);
            diagonal.store(left);
            place.store(position);
            best = best.or(if position > step { T::Real::from_f64(left) } else { T::Real::ZERO }, position, row);
            failure.note(!entry.finite(), NOT_FINITE);
            failure.note(!element.finite(), OVERFLOW);
            row += WARPS as u32 * LANES;
        }
        if failure.0 != 0 {
            self.failure().raise_to(failure.0);
        }
        best
    }

    /// `Σₜ W[t, row]·W[t, pivot]`, over this launch's steps before `step`.
    fn recent_sum(&self, step: u32, row: u32, pivot: u32) -> T {
        /// Pairs of loads in flight.
        const TOGETHER: usize = 16;
        let (columns, mut sum) = (self.job.columns.matrix(self.matrix).top(step), T::ZERO);
        for group in rolled(0..(step - self.job.first).div_ceil(TOGETHER as u32)) {
            let first = self.job.first + group * TOGETHER as u32;
            let mine: [T; TOGETHER] = columns.from(first, row).load_column();
            let pivots: [T; TOGETHER] = columns.from(first, pivot).load_column();
            sum += (0..TOGETHER).fold(T::ZERO, |sum, t| mine[t].fma(pivots[t].conjugate(), sum));
        }
        sum
    }
}
