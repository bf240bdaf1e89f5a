//! Finds a round's candidates, and the *bar*: the best bid of any other column.

use super::span::Span;
use super::standing::{Bid, Record, Standing};
use super::{CANDIDATES, LARGEST_CLUSTER};
use crate::field;
use crate::hw::barrier::{Barrier, publish_barriers};
use crate::hw::cluster::sync_cluster;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::tile::divide;
use crate::tile::lines::stepping;

/// What the warps of a block offer, or the blocks of a cluster: equal shares of the candidates, and a bar each.
#[repr(C)]
pub(super) struct Offers {
    candidates: [Record; CANDIDATES as usize],
    bars: [[u32; 4]; LARGEST_CLUSTER],
}

#[repr(C)]
pub(super) struct Election {
    of_warps: Offers,
    /// For even rounds and for odd ones.
    of_blocks: [Offers; 2],
    landed: [Barrier; 2],
}

impl Shared<Offers> {
    /// This lane's candidate, and one of the `count` bars.
    #[inline(always)]
    fn take(self, count: u32) -> (Standing, Bid) {
        let bar = field!(self.bars).at(lane_id().min(count - 1)).load();
        (Standing::load(field!(self.candidates).at(lane_id())), Bid::of(bar))
    }
}

impl Shared<Election> {
    /// A cluster's blocks call it before their first round.
    #[inline(always)]
    pub(super) fn prepare_cluster(self) {
        if thread_idx_x() < 2 {
            field!(self.landed).at(thread_idx_x()).init(1);
            publish_barriers();
        }
        sync_cluster();
    }

    /// This lane's candidate for the positions from `least` on, and the bar. Every warp gets the same.
    #[inline(always)]
    pub(super) fn hold<const WARPS: usize, const CLUSTERED: bool>(
        self,
        span: Span,
        round: u32,
        least: u32,
        floor: f32,
    ) -> (Standing, Bid) {
        self.offer_to_block::<WARPS>(span, least, floor);
        let (candidate, bar) = if CLUSTERED {
            sync_cluster(); // Other blocks will copy this one's candidates, with the last round's rows of R.
            let (offers, landed) = (field!(self.of_blocks).at(round % 2), field!(self.landed).at(round % 2));
            if warp_id() == 0 {
                self.offer_to_cluster::<WARPS>(span, offers, landed, floor);
            }
            landed.wait_remote(round / 2);
            offers.take(span.blocks)
        } else {
            sync_threads();
            field!(self.of_warps).take(WARPS as u32)
        };
        (candidate, best_of_warp(bar))
    }

    /// A thread offers no more than its best column.
    #[inline(always)]
    fn offer_to_block<const WARPS: usize>(self, span: Span, least: u32, floor: f32) {
        let (mut best, mut second, mut offered) = (Bid::NONE, Bid::NONE, Standing::NONE);
        for index in stepping(thread_idx_x(), span.count, WARPS as u32 * LANES) {
            let own = Standing::load(span.record(index));
            let bid = own.bid(least, floor);
            if bid.beats(best) {
                (best, second, offered) = (bid, best, Standing { origin: span.column(index), ..own });
            } else {
                second = second.or_better(bid);
            }
        }
        let (offers, share, warp) = (field!(self.of_warps), CANDIDATES / WARPS as u32, warp_id());
        for place in rolled(0..share) {
            if best.wins() {
                offered.store(field!(offers.candidates).at(warp * share + place));
                (best, offered) = (Bid::NONE, Standing::NONE);
            }
        }
        let bar = best.or_better(second);
        field!(offers.bars).at(warp).store_if(bar.wins(), bar.words());
    }

    /// One warp sends the block's share of the candidates to every block.
    #[inline(always)]
    fn offer_to_cluster<const WARPS: usize>(self, span: Span, to: Shared<Offers>, landed: Shared<Barrier>, floor: f32) {
        let (offers, share) = (field!(self.of_warps), divide(CANDIDATES, span.blocks).0);
        let ((candidate, bar), (rank, own_place)) = (offers.take(WARPS as u32), divide(lane_id(), share));
        let (mut bid, mut chosen) = (candidate.bid(0, floor), 0);
        for place in rolled(0..share) {
            let winner = bid.winning_lane();
            let exists = warp_shuffle_idx(u32::from(bid.beats(Bid::NONE)), winner) != 0;
            chosen = if place != own_place {
                chosen
            } else if exists {
                winner
            } else {
                CANDIDATES
            };
            bid = if lane_id() == winner { Bid::NONE } else { bid };
        }
        let sent = Standing::load(field!(offers.candidates).at(chosen % CANDIDATES));
        let record = if chosen < CANDIDATES { sent } else { Standing::NONE }.record();
        let place = field!(to.candidates).at(span.rank * share + own_place);
        (0..2).for_each(|half| place.at(half).send_to(rank, record[half as usize], landed));
        let bar = best_of_warp(bid.or_better(bar));
        if lane_id() < span.blocks {
            field!(to.bars).at(span.rank).send_to(lane_id(), bar.words(), landed);
        }
        if lane_id() == 0 {
            landed
                .arrive_expecting(CANDIDATES * size_of::<Record>() as u32 + span.blocks * size_of::<[u32; 4]>() as u32);
        }
        sync_warp();
    }
}

#[inline(always)]
fn best_of_warp(bid: Bid) -> Bid {
    let winner = bid.winning_lane();
    Bid::of(bid.words().map(|word| warp_shuffle_idx(word, winner)))
}
