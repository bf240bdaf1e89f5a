//! The steps of one round: first on the candidates alone, and then on every column.

use super::span::Span;
use super::standing::{Bid, Standing};
use super::{CANDIDATES, symmetric};
use crate::field;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_any, warp_id, warp_shuffle_idx};
use crate::solve::condition::{Estimate, Turn};
use crate::tile::lines::stepping;
use crate::tile::{Crew, Element, Matrix, Scalar};
use core::array::from_fn;

/// The share of its squares below which a column is rounding error. Dividing by that would spoil the others.
const NOISE: f64 = 1.0 / (1u64 << 46) as f64;

/// The rows of R that a thread computes together.
const GROUP: usize = 8;

/// What the other columns need to know of a step.
#[repr(C)]
struct Step {
    turn: Turn<f32>,
    /// The index of the pivot's copy, its column of G, and the position that it left.
    pivot: [u32; 4],
    /// The reciprocal of R's diagonal element.
    inverse: f64,
    padding: f64,
}

#[repr(C)]
pub(super) struct Board {
    /// What was left of the candidates' rows and columns of G after the last multiple of four steps.
    left: [[f64; CANDIDATES as usize]; CANDIDATES as usize],
    steps: [Step; CANDIDATES as usize],
    /// How many steps the round took, and the bits of the floor after them.
    outcome: [u32; 4],
}

/// The test of rank. Only the first warp keeps more than the floor up to date.
pub(super) struct Rank {
    pub floor: f32,
    pub estimate: Estimate<f32>,
    pub found: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Round {
    pub board: Shared<Board>,
    pub span: Span,
    pub gram: Matrix<f64>,
    /// The position of the launch's first step, and how many steps it has taken.
    pub first: u32,
    pub done: u32,
}

impl Round {
    /// Takes up to `most` steps, and returns how many. With none, it has raised the floor.
    #[inline(always)]
    pub fn play<const WARPS: usize, const CLUSTERED: bool>(
        self,
        (candidate, bar): (Standing, Bid),
        most: u32,
        rank: &mut Rank,
    ) -> u32 {
        let board = self.board;
        self.gather::<WARPS, CLUSTERED>(candidate.origin);
        sync_threads();
        if warp_id() == 0 {
            let count = self.choose(candidate, bar, most, rank);
            field!(board.outcome).store_if(lane_id() == 0, [count, rank.floor.to_bits(), 0, 0]);
        }
        sync_threads();
        let [count, floor, ..] = field!(board.outcome).load();
        rank.floor = f32::from_bits(floor);
        for index in stepping(thread_idx_x(), self.span.count, WARPS as u32 * LANES) {
            if (count > 0) & (self.span.column(index) < self.gram.rows) {
                self.catch_up(index, count);
            }
        }
        warp_shuffle_idx(count, 0)
    }

    /// Copies the candidates' columns of R, and sets the board. Each lane passes its candidate's `column` of G.
    #[inline(always)]
    fn gather<const WARPS: usize, const CLUSTERED: bool>(self, column: u32) {
        let (Round { board, span, gram, done, .. }, warp, lane) = (self, warp_id(), lane_id());
        let rows: [u32; GROUP] = from_fn(|i| warp * GROUP as u32 + i as u32);
        let has_rows = rows[0] < CANDIDATES;
        let of_gram = rows.map(|row| symmetric(gram, warp_shuffle_idx(column, row % LANES), column).load_if(has_rows));

        let (rank, index) = span.home(column);
        for first in stepping(4 * warp, CANDIDATES, 4 * WARPS as u32) {
            let homes: [_; 4] = from_fn(|i| [rank, index].map(|it| warp_shuffle_idx(it, first + i as u32)));
            for step in stepping(lane, done, LANES) {
                let elements = homes.map(|[rank, index]| {
                    let from = span.element(step, index).cast::<[u32; 2]>();
                    if CLUSTERED { [from.at(0).load_from(rank), from.at(1).load_from(rank)] } else { from.load() }
                });
                (0..4).for_each(|i| span.element(step, span.copy_of(first + i)).cast().store(elements[i as usize]));
            }
        }
        sync_threads();
        if has_rows {
            let sums = span.products(span.copy_of(lane), rows.map(|row| span.copy_of(row)), 0, done & !3);
            (0..GROUP).for_each(|i| field!(board.left).at(rows[i]).at(lane).store(of_gram[i] - sums[i]));
        }
    }

    /// Takes steps on the candidates, with a lane for each, for as long as the best of them beats the `bar`.
    #[inline(always)]
    fn choose(self, mut own: Standing, bar: Bid, most: u32, rank: &mut Rank) -> u32 {
        let (Round { board, span, first, done, .. }, lane) = (self, lane_id());
        for count in rolled(0..most) {
            let (step, k) = (done + count, first + done + count);
            // Every lane reckons as if it were the pivot, beside the election. The vote reads the result, which
            // is never negative, so that no compiler puts it off.
            let (bid, sums) = (own.bid(k, rank.floor), own.sums());
            let is_signal = own.left.is_normal() & (own.left > NOISE * f64::from(sums.above.squares + sums.left));
            let inverse = core::hint::select_unpredictable(is_signal, inverse_root(own.left), 0.0);
            let pivot = bid.winning_lane();
            if !warp_any(bid.beats(bar) & (inverse >= 0.0)) {
                return count;
            }
            let [sum] = span.products(span.copy_of(lane), [span.copy_of(pivot)], done & !3, step);
            let rest = field!(board.left).at(pivot).at(lane).load() - sum;
            let mut tried = Estimate { status: 0, ..rank.estimate };
            let turn = tried.admit(Crew::WARP, pivot, sums.above, (own.left * inverse) as f32);
            let element = rest * warp_shuffle_idx(inverse, pivot);
            // A failed pivot raises the floor many times over, and none is above a floor of 1, so this ends.
            if warp_any((lane == pivot) & (rank.found == k) & (tried.status != 0) & sums.are_above(rank.floor)) {
                rank.floor = warp_shuffle_idx(sums.raised_floor(), pivot);
                return count;
            }
            (rank.found, rank.estimate) = (rank.found + u32::from((rank.found == k) & (tried.status == 0)), tried);

            let noted = field!(board.steps).at(count);
            field!(noted.turn).store_if(lane == pivot, turn);
            field!(noted.pivot).store_if(lane == pivot, [span.copy_of(lane), own.origin, own.position, 0]);
            field!(noted.inverse).store_if(lane == pivot, inverse);
            span.element(step, span.copy_of(lane)).store(element);
            own.take_step(element, turn, k, warp_shuffle_idx(own.position, pivot));
            sync_warp();
        }
        most
    }

    /// Takes the column at `index` through the `count` steps on the board.
    #[inline(always)]
    fn catch_up(self, index: u32, count: u32) {
        let Round { board, span, gram, first, done } = self;
        let mut own = Standing::load(span.record(index));
        let noted = |step: u32| field!(board.steps).at(step.min(count - 1));
        let pivots_from = |start: u32| -> [_; GROUP] {
            from_fn(|i| {
                let noted = noted(start + i as u32);
                field!(noted.pivot).load()
            })
        };
        // These loads are scattered, so each group's are under way during the one before.
        let load = |start: u32| {
            pivots_from(start).map(|[_, column, ..]| symmetric(gram, span.column(index), column).load_if(start < count))
        };
        let mut of_gram = load(0);
        for start in stepping(0, count, GROUP as u32) {
            let pivots = pivots_from(start);
            let sums = span.products(index, pivots.map(|[copy, ..]| copy), 0, done + start);
            let mut rests: [_; GROUP] = from_fn(|i| of_gram[i] - sums[i]);
            of_gram = load(start + GROUP as u32);
            for i in 0..GROUP {
                if start + (i as u32) < count {
                    let (step, noted) = (done + start + i as u32, noted(start + i as u32));
                    let element = rests[i] * field!(noted.inverse).load();
                    for later in i + 1..GROUP {
                        rests[later] = (-element).fma(span.element(step, pivots[later][0]).load(), rests[later]);
                    }
                    span.element(step, index).store(element);
                    own.take_step(element, field!(noted.turn).load(), first + step, pivots[i][2]);
                }
            }
        }
        own.store(span.record(index));
    }
}

/// `1 / √value` for a normal number, without the branch that other numbers need. One step of third order refines 20 bits.
#[inline(always)]
fn inverse_root(value: f64) -> f64 {
    let rough = value.rough_inverse_root();
    let error = (-value * rough).fma(rough, 1.0);
    (rough * error).fma(error.fma(0.375, 0.5), rough)
}
