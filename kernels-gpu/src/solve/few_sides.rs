//! Substitution for one right-hand side at a time, at the speed of reading the triangle.
//!
//! A block is one warp. It takes a segment of 32 rows, one to a lane, and goes along the segment's tiles: it subtracts
//! each tile left of the diagonal times that tile's part of x, and then solves the tile on the diagonal.
//!
//! With systems enough to fill the GPU, one warp takes all the segments of a system in turn. Otherwise they form a
//! *relay*, in which each segment has a warp of its own and waits only for the part of x that its next tile needs:
//!
//! ```text
//!            time →
//!   warp 0   solve L₀₀ ─ x₀ ─┐
//!   warp 1                   ├─ subtract L₁₀·x₀, solve L₁₁ ─ x₁ ─┐
//!   warp 2                   └─ subtract L₂₀·x₀                  └─ subtract L₂₁·x₁, solve L₂₂
//! ```
//!
//! Each element of x travels through a [`Mailbox`] of its own.

use super::Systems;
use super::triangle_tile::{SIDE, TriangleTile};
use crate::handoff::{Mailbox, Tickets, poll};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::block_idx_x;
use crate::hw::warp::{lane_id, sync_warp, warp_shuffle_idx};
use crate::tile::{Element, divide};

pub const THREADS: u32 = SIDE;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub systems: Systems<T>,
    /// Whether each segment has a block of its own, rather than each right-hand side.
    pub relay: bool,
    /// For a relay, zeros: the counter of tickets, and then a mailbox for each lane of each segment of each right-hand side.
    pub words: Global<T>,
}

/// One tile is in use while the next arrives.
pub type Memory<T> = [TriangleTile<T>; 2];

#[doc(alias = "trsv")]
pub fn solve<T: Element>(Arguments { systems, relay, words }: Arguments<T>) {
    let Systems { l, b, x, unit_diagonal, .. } = systems;
    let lane = lane_id();
    // Tickets go out in the order of the segments, so a warp only waits for warps that are already running.
    let ticket = || Tickets(words.cast()).take_for_warp();
    let (first, system) = if relay { divide(ticket(), x.count * x.first.columns) } else { (0, block_idx_x()) };
    let segments = x.first.rows.div_ceil(SIDE);
    let end = if relay { first + 1 } else { segments };
    let (matrix, side) = divide(system, x.first.columns);
    let (l, b, x) = (l.matrix(matrix), b.matrix(matrix), x.matrix(matrix));
    let mailbox = |segment: u32| {
        Mailbox(words.offset(1 + i64::from(system * segments + segment) * i64::from(SIDE) + i64::from(lane)))
    };

    let scale = systems.scale(matrix, side);
    let memory = dynamic_shared_mem::<Memory<T>>();
    let mut turn = 0;
    memory.at(0).fetch(l, first, 0);
    commit_copies();
    for segment in first..end {
        let row = segment * SIDE + lane;
        let mut rest = b.load_or_zero(row, side).times_real(scale);
        let given = unit_diagonal.then(|| systems.given_reciprocal(matrix, row));
        for across in 0..segment + 1 {
            let (tile, spare) = (memory.at(turn % 2), memory.at(!turn % 2));
            // The first poll is issued before the fetch, so that their latencies overlap if x is there already.
            let message = mailbox(across).look_if(relay & (across < segment));
            let (down, next) = if across < segment { (segment, across + 1) } else { (segment + 1, 0) };
            if down < end {
                spare.fetch(l, down, next);
            }
            commit_copies();
            let solved = if relay && across < segment {
                poll(message, |message| message.is_empty(), || mailbox(across).look_if(true)).0
            } else {
                x.at(across * SIDE + lane, side).load_if(across < segment)
            };
            wait_copies::<1>();
            sync_warp();
            rest = if across < segment {
                rest - product(tile, solved)
            } else {
                tile.substitute(rest, x.rows - segment * SIDE, given)
            };
            sync_warp(); // The next fetch overwrites this tile.
            turn += 1;
        }
        mailbox(segment).send_if(relay, rest);
        x.store_inside(row, side, rest);
    }
}

/// This lane's element of `tile·vector`.
fn product<T: Element>(tile: Shared<TriangleTile<T>>, vector: T) -> T {
    let mut sums = [T::ZERO; 4];
    for run in 0..SIDE as usize / 4 {
        let elements = tile.run(lane_id() as usize, run);
        for i in 0..4 {
            sums[i] = elements[i].fma(warp_shuffle_idx(vector, (4 * run + i) as u32), sums[i]);
        }
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
