//! The order in which clusters take up the strips. Each strip depends only on those of earlier tickets.

use super::Arguments;
use super::layout::{Memory, Place, init_barriers};
use crate::field;
use crate::hw::shared::Shared;
use crate::hw::thread::sleep;
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::divide;

/// Prepares the barriers, and returns this cluster's matrix and strip.
pub fn take<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, arguments: &Arguments) -> (u32, u32) {
    if place.leads_cluster() {
        field!(memory.ticket).store(draw(arguments));
    }
    init_barriers(memory);
    place.synchronize();
    warp_shuffle_idx([0, 1].map(|i| place.load_from(0, field!(memory.ticket).at(i))), 0).into()
}

fn draw(arguments: &Arguments) -> [u32; 2] {
    let (batch, lag, strips) = (arguments.a.count, arguments.lag, arguments.strips());
    loop {
        let ticket = arguments.counters.fetch_add(1);
        if lag == 0 {
            if ticket < arguments.staggered {
                sleep(ticket * arguments.stagger_nanoseconds);
            }
            let (index, matrix) = divide(ticket, batch);
            return [matrix, index];
        }
        let (round, within) = divide(ticket, lag * strips);
        let (index, member) = divide(within, lag);
        let matrix = round.wrapping_sub(index).wrapping_mul(lag).wrapping_add(member);
        if matrix < batch {
            return [matrix, index];
        }
    }
}
