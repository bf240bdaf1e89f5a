//! Exchanges within a warp. All 32 lanes must make each call together.

use super::thread::thread_idx_x;
use super::twin::sync as twin;
use super::{Plain, from_vectors, from_words, has_two_vectors, to_vectors, to_words};

pub const LANES: u32 = 32;

#[inline(always)]
pub fn lane_id() -> u32 {
    thread_idx_x() % LANES
}

/// The warp's index in its block. The shuffle tells ptxas that it is uniform, so that branches on it cannot diverge.
#[inline(always)]
#[track_caller]
pub fn warp_id() -> u32 {
    warp_shuffle_idx(thread_idx_x() / LANES, 0)
}

/// Waits for the warp, and orders its lanes' memory accesses. A shuffle does not order them.
#[inline(always)]
#[track_caller]
pub fn sync_warp() {
    twin::sync_warp();
}

/// True in one lane, the same each time. ptxas then knows that a bulk copy's operands are uniform. Hopper only.
#[inline(always)]
#[track_caller]
pub fn elect_one() -> bool {
    twin::elect_one()
}

/// The `value` of the lane `lane % 32`.
#[inline(always)]
#[track_caller]
pub fn warp_shuffle_idx<T: Plain>(value: T, lane: u32) -> T {
    if const { has_two_vectors::<T>() } {
        let [first, second] = to_vectors(value);
        return from_vectors([twin::shuffle(first, 4, lane), twin::shuffle(second, 4, lane)]);
    }
    from_words(twin::shuffle(to_words(value), size_of::<T>().div_ceil(4), lane))
}

/// The `value` of the lane `lane_id() ^ mask`.
#[inline(always)]
#[track_caller]
pub fn warp_shuffle_xor<T: Plain>(value: T, mask: u32) -> T {
    if const { has_two_vectors::<T>() } {
        let [first, second] = to_vectors(value);
        return from_vectors([twin::shuffle_xor(first, 4, mask), twin::shuffle_xor(second, 4, mask)]);
    }
    from_words(twin::shuffle_xor(to_words(value), size_of::<T>().div_ceil(4), mask))
}

/// One bit for each lane that passed `true`.
#[inline(always)]
#[track_caller]
pub fn warp_ballot(vote: bool) -> u32 {
    twin::ballot(vote)
}

/// Whether any lane passed `true`.
#[inline(always)]
#[track_caller]
pub fn warp_any(vote: bool) -> bool {
    twin::any(vote)
}

/// The largest of the lanes' values.
#[inline(always)]
#[track_caller]
pub fn warp_max(value: u32) -> u32 {
    twin::warp_max(value)
}
