//! Sums over the blocks of a cluster, on a GPU that has clusters.
//!
//! The elements of a sum are dealt to the blocks in turn. Each block sends its terms to their owners, and an owner adds them
//! in a fixed order and sends the total to all. No block can overwrite an inbox that is still in use, since it first needs
//! the totals that were made from it.

use crate::field;
use crate::hw::barrier::{Barrier, publish_barriers};
use crate::hw::cluster::{cluster_rank, sync_cluster};
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, rolled, rolled_by, thread_idx_x};
use crate::tile::{Element, divide};

/// The most blocks of a cluster on Hopper.
pub const MOST_BLOCKS: u32 = 16;

#[repr(C)]
pub struct Barriers {
    terms: Barrier,
    totals: Barrier,
}

pub struct Cluster {
    pub blocks: u32,
    pub rank: u32,
    /// Those of a block.
    threads: u32,
    barriers: Shared<Barriers>,
    /// Room for the elements of a sum, and [`MOST_BLOCKS`] more.
    inbox: Shared<u64>,
    /// The sums so far.
    phase: u32,
}

impl Cluster {
    /// With several `blocks`, it is a barrier of all. With one, it uses nothing that only Hopper has.
    pub fn new(blocks: u32, threads: u32, barriers: Shared<Barriers>, inbox: Shared<u64>) -> Self {
        if blocks > 1 {
            if thread_idx_x() == 0 {
                field!(barriers.terms).init(1);
                field!(barriers.totals).init(1);
                publish_barriers();
            }
            sync_cluster();
        }
        Cluster { blocks, rank: if blocks > 1 { cluster_rank() } else { 0 }, threads, barriers, inbox, phase: 0 }
    }

    /// Combines the blocks' `term` of each of `count` elements, and gives all of them the same bits at its `place`. Zero must be
    /// neutral.
    ///
    /// A barrier of the block lies between two calls. After it, a place is used only to compute its own term.
    pub fn combine<E: Element>(
        &mut self,
        count: u32,
        term: impl Fn(u32) -> E,
        place: impl Fn(u32) -> Shared<E>,
        combine: impl Fn(E, E) -> E,
    ) {
        let Cluster { blocks, rank, threads, barriers, phase, .. } = *self;
        let (thread, inbox) = (compiler_barrier(thread_idx_x()), self.inbox.cast::<E>());
        let owned = divide(count + blocks - 1 - rank, blocks).0;
        if thread == 0 {
            field!(barriers.terms).arrive_expecting(owned * blocks * size_of::<E>() as u32);
            field!(barriers.totals).arrive_expecting(count * size_of::<E>() as u32);
        }
        for index in rolled_by(thread..count, threads) {
            let owner = divide(index, blocks).1;
            inbox.offset(index - owner + rank).send_to(owner, term(index), field!(barriers.terms));
        }
        field!(barriers.terms).wait_remote(phase);
        for first in rolled_by(thread..owned, threads).map(|own| own * blocks) {
            let term = |from: u32| inbox.offset(first + from).load_or(from < blocks, E::ZERO);
            let four =
                |from: u32| combine(combine(term(from), term(from + 1)), combine(term(from + 2), term(from + 3)));
            let total = rolled_by(4..blocks, 4).fold(four(0), |total, from| combine(total, four(from)));
            for to in rolled(0..blocks) {
                place(first + rank).send_to(to, total, field!(barriers.totals));
            }
        }
        field!(barriers.totals).wait_remote(phase);
        self.phase += 1;
    }
}
