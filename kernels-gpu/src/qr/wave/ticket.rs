//! The order in which clusters take up the strips. Each strip depends only on those of earlier tickets.
//!
//! In a small batch, every matrix's first strip comes before any second one. In a large one, a round takes the first
//! strip of `lag` matrices, the second of the `lag` before them, and so on. Strips that mostly load then run beside strips
//! that mostly compute, and a V is read again while L2 may still have it.

use super::Arguments;
use super::layout::{Memory, Place, init_barriers};
use crate::field;
use crate::hw::shared::Shared;
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::divide;

/// Prepares the barriers, and returns this cluster's matrix and strip.
pub fn take<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    arguments: &Arguments,
    strips: u32,
) -> (u32, u32) {
    if place.leads_cluster() {
        field!(memory.ticket).store(draw(arguments, strips));
    }
    init_barriers(memory);
    place.synchronize();
    warp_shuffle_idx([0, 1].map(|i| place.load_from(0, field!(memory.ticket).at(i))), 0).into()
}

fn draw(arguments: &Arguments, strips: u32) -> [u32; 2] {
    let (batch, lag) = (arguments.a.count, arguments.lag);
    loop {
        let ticket = arguments.counters.fetch_add(1);
        if lag == 0 {
            let (index, matrix) = divide(ticket, batch);
            return [matrix, index];
        }
        let (round, within) = divide(ticket, lag * strips);
        let (index, member) = divide(within, lag);
        // The first and the last rounds have places for matrices that do not exist.
        if round >= index && (round - index) * lag + member < batch {
            return [(round - index) * lag + member, index];
        }
    }
}
