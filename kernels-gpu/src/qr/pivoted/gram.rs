//! Finds the pivots of an f32 matrix A from G = AᵀA in f64, by Cholesky with pivoting.
//!
//! RᵀR = G, so that takes the same pivots as QR would. G's rounding errors are 2⁻⁵³ of the squared norms, and so hide
//! only what is below 2⁻²⁶ of a column: less than QR in f32 would. A step reads one row of G, and not all of A.
//!
//! A launch takes a *block* of steps, and keeps their rows of R in shared memory, with a thread for each column. A
//! cluster shares the columns of a large matrix. No column moves meanwhile: each knows its position in the order.
//!
//! ```text
//! all threads   claims ─► the block's best ─► sent to the cluster ─► the pivot ─┬► its row of G, from global memory ─┬► a row of R
//!                                                                              └► its column of R, from its block ──┘
//! ```
//!
//! Between launches, [`fill_holes`] brings what is left of G into the new order, and a product subtracts RᵀR from it.

use super::{Factors, Sums, winning_lane};
use crate::field;
use crate::hw::barrier::{Barrier, publish_barriers};
use crate::hw::cluster::{cluster_rank, cluster_size, sync_cluster};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::scaling::EXPONENT_OF_ZERO;
use crate::solve::condition::{Column, Estimate};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Crew, Matrix, Scalar, divide};

/// The most steps of a launch.
pub const MOST_STEPS: usize = 128;
pub const LARGEST_CLUSTER: usize = 16;

/// The share of its squares below which a column is rounding error. Dividing by that would spoil the others.
const NOISE: f64 = 1.0 / (1u64 << 46) as f64;

/// A column's standing in the choice of pivots.
#[derive(Clone, Copy)]
struct Standing {
    /// Its diagonal element of what is left of G.
    left: f64,
    /// `u32::MAX` for no column at all.
    position: u32,
    /// Its column of A. In a block's offer, its position when the launch began.
    origin: u32,
    above: Column<f32>,
    shift: i32,
}

/// A [`Standing`] in memory.
pub type Record = [[u32; 4]; 2];

impl Standing {
    #[inline(always)]
    fn of([[low, high, position, origin], [squares, small, large, shift]]: Record) -> Self {
        let [squares, small, large] = [squares, small, large].map(f32::from_bits);
        let left = f64::from_bits(u64::from(high) << 32 | u64::from(low));
        Standing { left, position, origin, above: Column { squares, small, large }, shift: shift as i32 }
    }

    #[inline(always)]
    fn record(self) -> Record {
        let (bits, Column { squares, small, large }) = (self.left.to_bits(), self.above);
        let sums = [squares.to_bits(), small.to_bits(), large.to_bits(), self.shift as u32];
        [[bits as u32, (bits >> 32) as u32, self.position, self.origin], sums]
    }

    #[inline(always)]
    fn load(from: Shared<Record>) -> Self {
        Self::of([from.at(0).load(), from.at(1).load()])
    }

    #[inline(always)]
    fn store(self, to: Shared<Record>) {
        (0..2).for_each(|half| to.at(half).store(self.record()[half as usize]))
    }

    #[inline(always)]
    fn sums(self) -> Sums<f32> {
        Sums { above: self.above, left: (self.left as f32).larger(0.0) }
    }

    /// The best of the `offers`, of which there are at most 32. The whole warp makes this call together.
    #[inline(always)]
    fn best(offers: Shared<Record>, count: u32, floor: f32) -> Self {
        let own = Self::load(offers.offset(lane_id().min(count - 1)));
        Self::load(offers.offset(winning_lane(own.sums().claim(own.shift, floor), own.position).min(count - 1)))
    }
}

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
    /// The columns of a block. It is odd, which puts a column of R in different banks.
    pub span: u32,
}

#[repr(C)]
pub struct Memory<const WARPS: usize, const WORDS: usize> {
    /// Each warp's best column, and each block's, for even and for odd rounds of offers.
    of_warps: [[Record; WARPS]; 2],
    of_blocks: [[Record; LARGEST_CLUSTER]; 2],
    landed: [Barrier; 2],
    /// The pivot's column of the rows so far.
    pivot: [f64; MOST_STEPS],
    /// A record for each column of the span, and then the rows.
    words: [f64; WORDS],
}

/// The steps for which so many `words` have room, with this span.
pub fn steps_within(words: usize, span: usize) -> usize {
    (words / span).saturating_sub(size_of::<Record>() / size_of::<f64>()).min(MOST_STEPS)
}

/// One block's part of a launch.
struct Span<const WARPS: usize, const WORDS: usize, const CLUSTERED: bool> {
    memory: Shared<Memory<WARPS, WORDS>>,
    rank: u32,
    blocks: u32,
    /// Its first column of `gram`, and how many it has.
    start: u32,
    count: u32,
    pitch: u32,
    rounds: u32,
}

impl<const WARPS: usize, const WORDS: usize, const CLUSTERED: bool> Span<WARPS, WORDS, CLUSTERED> {
    const THREADS: u32 = WARPS as u32 * LANES;

    #[inline(always)]
    fn own(&self) -> impl Iterator<Item = u32> + use<WARPS, WORDS, CLUSTERED> {
        stepping(thread_idx_x(), self.count, Self::THREADS)
    }

    #[inline(always)]
    fn record(&self, index: u32) -> Shared<Record> {
        let memory = self.memory;
        field!(memory.words).cast::<Record>().offset(index)
    }

    #[inline(always)]
    fn element(&self, step: u32, index: u32) -> Shared<f64> {
        self.record(self.pitch).cast::<f64>().offset(step * self.pitch + index)
    }

    /// The best column of the cluster from the position `least` on.
    #[inline(always)]
    fn elect(&mut self, least: u32, floor: f32) -> Standing {
        let (memory, round, mut best) = (self.memory, self.rounds, (0, 0, 0));
        self.rounds += 1;
        for index in self.own() {
            let own = Standing::load(self.record(index));
            let offer = (own.sums().claim(own.shift, floor), !own.position, index);
            if (own.position >= least) & ((offer.0 > best.0) | ((offer.0 == best.0) & (offer.1 > best.1))) {
                best = offer;
            }
        }
        let (claim, position, index) = (best.0, !best.1, best.2);
        let of_warps = field!(memory.of_warps).at(round % 2);
        if lane_id() == winning_lane(claim, position) {
            let own = if position == u32::MAX { Standing::of([[0; 4]; 2]) } else { Standing::load(self.record(index)) };
            Standing { position, origin: self.start + index, ..own }.store(of_warps.at(thread_idx_x() / LANES));
        }
        sync_threads();
        if !CLUSTERED {
            return Standing::best(of_warps.at(0), WARPS as u32, floor);
        }
        let (of_blocks, landed) = (field!(memory.of_blocks).at(round % 2), field!(memory.landed).at(round % 2));
        if warp_id() == 0 {
            let [first, second] = Standing::best(of_warps.at(0), WARPS as u32, floor).record();
            let (rank, half) = (lane_id() / 2, lane_id() % 2);
            if rank < self.blocks {
                of_blocks.at(self.rank).at(half).send_to(rank, if half == 0 { first } else { second }, landed);
            }
            if lane_id() == 0 {
                landed.arrive_expecting(self.blocks * size_of::<Record>() as u32);
            }
            sync_warp();
        }
        landed.wait_remote(round / 2);
        Standing::best(of_blocks.at(0), self.blocks, floor)
    }

    /// Starts to fetch the pivot's column of the first `steps` rows. A barrier of the block must follow.
    #[inline(always)]
    fn fetch_pivot(&self, origin: u32, steps: u32) {
        let (memory, (rank, index)) = (self.memory, divide(origin, self.pitch));
        for word in stepping(thread_idx_x(), 2 * steps, Self::THREADS) {
            let from = self.element(word / 2, index).cast::<u32>().offset(word % 2);
            field!(memory.pivot).cast::<u32>().offset(word).store(if CLUSTERED {
                from.load_from(rank)
            } else {
                from.load()
            });
        }
    }

    /// The product of the pivot's column and another, over the first `steps` rows.
    #[inline(always)]
    fn product(&self, index: u32, steps: u32) -> f64 {
        let (memory, mut sums) = (self.memory, [0.0; 4]);
        for first in stepping(0, steps & !3, 4) {
            let pivot = crate::tile::fragment::load_four(field!(memory.pivot).at(first));
            for i in 0..4 {
                sums[i] = pivot[i].fma(self.element(first + i as u32, index).load(), sums[i]);
            }
        }
        for step in rolled(steps & !3..steps) {
            sums[0] = field!(memory.pivot).at(step).load().fma(self.element(step, index).load(), sums[0]);
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}

/// An element of a symmetric matrix, of which the lower triangle is stored.
#[inline(always)]
fn symmetric(matrix: Matrix<f64>, one: u32, other: u32) -> Global<f64> {
    matrix.at(one.max(other), one.min(other))
}

/// One cluster for each matrix, or one block unless `CLUSTERED`.
#[doc(alias = "pstrf")]
pub fn choose<const WARPS: usize, const WORDS: usize, const CLUSTERED: bool>(job: Arguments) {
    let memory = dynamic_shared_mem::<Memory<WARPS, WORDS>>();
    let (rank, blocks) = if CLUSTERED { (cluster_rank(), cluster_size()) } else { (0, 1) };
    let (matrix, first) = (divide(block_idx_x(), blocks).0, job.first);
    let (gram, state, start) = (job.gram.matrix(matrix), job.state.matrix(matrix), rank * job.span);
    let count = gram.rows.saturating_sub(start).min(job.span);
    let mut span = Span::<WARPS, WORDS, CLUSTERED> { memory, rank, blocks, start, count, pitch: job.span, rounds: 0 };
    let record = |position: u32| job.records.matrix(matrix).at(position, 0).cast::<[u32; 4]>();
    for index in span.own() {
        let (column, stored) = (start + index, record(first + start + index));
        let earlier = Standing::of([stored.load_if(first > 0), stored.offset(1).load_if(first > 0)]);
        let (left, shift) = (gram.at(column, column).load(), job.factors.shifts.of(matrix, first + column));
        let origin = if first > 0 { earlier.origin } else { column };
        Standing { left, position: first + column, origin, shift, above: earlier.above }.store(span.record(index));
    }
    let [mut floor, smallest, largest] = Matrix { rows: if first > 0 { 3 } else { 0 }, ..state }.load_column();
    let mut estimate =
        if first > 0 { Estimate::resumed(job.rcond, smallest, largest) } else { Estimate::new(job.rcond) };
    let mut found = job.factors.rank.matrix(matrix).origin.load_if(first > 0) as u32;
    if CLUSTERED {
        if thread_idx_x() < 2 {
            field!(memory.landed).at(thread_idx_x()).init(1);
            publish_barriers();
        }
        sync_cluster();
    }

    let (mut step, steps) = (0, job.rows.first.rows);
    while step < steps {
        let (k, pivot) = (first + step, span.elect(first + step, floor));
        let of_gram = |index: u32| symmetric(gram, start + index, pivot.origin).load_if(index < count);
        let mut ahead = of_gram(thread_idx_x());
        span.fetch_pivot(pivot.origin, step);
        let (sums, mut tried) = (pivot.sums(), Estimate::resumed(job.rcond, estimate.smallest, estimate.largest));
        let is_noise = !(pivot.left > NOISE * f64::from(sums.above.squares + sums.left));
        let inverse = if is_noise { 0.0 } else { pivot.left.quick_inverse_root() };
        let turn = tried.admit(Crew { size: 1, stride: 1 }, k, sums.above, (pivot.left * inverse) as f32);
        sync_threads();
        // A failed pivot raises the floor 16 times or more, and none is above a floor of 1, so this ends.
        if warp_shuffle_idx(u32::from((found == k) & (tried.status != 0) & sums.are_above(floor)), 0) != 0 {
            floor = sums.raised_floor();
            continue;
        }
        (found, estimate) = (found + u32::from((found == k) & (tried.status == 0)), tried);
        for index in span.own() {
            let of_gram = core::mem::replace(&mut ahead, of_gram(index + WARPS as u32 * LANES));
            let (element, mut own) =
                ((of_gram - span.product(index, step)) * inverse, Standing::load(span.record(index)));
            span.element(step, index).store(element);
            own.left = (-element).fma(element, own.left);
            own.above.absorb(element as f32, turn);
            let displaced = if own.position == k { pivot.position } else { own.position };
            Standing { position: if own.position == pivot.position { k } else { displaced }, ..own }
                .store(span.record(index));
        }
        step += 1;
    }

    if CLUSTERED {
        sync_cluster(); // No block may end while another reads its rows.
    }
    for index in span.own() {
        let own = Standing::load(span.record(index));
        (0..2).for_each(|half| record(own.position).offset(half).store(own.record()[half as usize]));
        job.moves.matrix(matrix).at(start + index, 0).store(own.position - first);
        job.factors.permutation.matrix(matrix).at(own.position, 0).store(own.origin.into());
        job.factors.shifts.exponents.matrix(matrix).at(own.position, 0).store((-own.shift - EXPONENT_OF_ZERO) as u32);
        for step in 0..steps {
            job.rows.matrix(matrix).at(step, own.position - first).store(span.element(step, index).load());
        }
    }
    if (rank == 0) & (thread_idx_x() == 0) {
        state.store_column([floor, estimate.smallest, estimate.largest]);
        job.factors.rank.matrix(matrix).origin.store(found.into());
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
