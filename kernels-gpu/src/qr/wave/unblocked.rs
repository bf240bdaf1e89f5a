//! Applies a panel's reflectors to a strip one at a time, in plain f32, reading them from H: LAPACK's unblocked algorithm.
//!
//! That is about ten times slower than an [update](super::update) on the tensor cores, and serves where one would not be
//! accurate enough. The reflectors pass through shared memory in *groups*.

use super::assignment::{Arguments, Assignment};
use super::layout::{GROUP, Memory, Parts, Place, SLOTS, Unblocked, WIDTH};
use super::strip::{Strip, over_quad, over_rows};
use crate::field;
use crate::hw::copy::{commit_copies, copy_async, fence_async_shared, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads};
use crate::hw::warp::sync_warp;
use crate::tile::{Element, Matrix};
use core::ops::Add;

/// Applies the reflectors of `panel`, last first if `backwards`.
#[doc(alias = "orm2r")]
pub fn apply<const BLOCKS: u32>(
    memory: Shared<Memory>,
    arguments: &Arguments,
    panel: u32,
    backwards: bool,
    strip: &mut Strip,
) {
    let (Assignment { matrix, rows, columns, .. }, peeled) = (Assignment::recall(memory), arguments.peeled::<BLOCKS>());
    let place = Place::<BLOCKS>::new(rows);
    // A whole warp asks, and votes on the answer. After a wait by one lane, ptxas would take every update to diverge.
    if place.warp == 0 {
        arguments.published(matrix).stored(panel).wait_as_warp(BLOCKS);
    }
    place.synchronize(); // Other blocks will write where this one has been reading an update's weights.

    // A short group is filled up with zeros to a multiple of four, which leaves the sums' barriers as it found them.
    let groups = (rows.min(columns) - WIDTH * panel).min(WIDTH).div_ceil(GROUP);
    let in_order = |count: u32| rolled(0..count).map(move |turn| if backwards { count - 1 - turn } else { turn });
    let mut sums = RowSums::new(memory, place);
    for first in in_order(groups).map(|group| WIDTH * panel + GROUP * group) {
        let (h, tau) = (arguments.h.matrix(matrix).from(peeled, peeled + first), arguments.tau.matrix(matrix));
        fetch(memory.cast(), place, h, tau.from(peeled + first, 0), first, panel);
        for index in in_order((tau.rows - peeled - first).min(GROUP).next_multiple_of(4)) {
            reflect(&mut sums, panel, index, [0.0; 2], strip);
        }
        // Copies of either kind, or other blocks, write next where the reflectors lie.
        fence_async_shared();
        place.synchronize();
    }
}

/// Copies the block's rows of the first columns of `h`, from the chunk `panel` down, as reflectors: column `j` gets its
/// 1 in row `diagonal + j`, and zeros above it. `diagonal` is negative for peeled columns.
pub fn fetch<const BLOCKS: u32>(
    unblocked: Shared<Unblocked>,
    place: Place<BLOCKS>,
    h: Matrix<f32>,
    tau: Matrix<f32>,
    diagonal: u32,
    panel: u32,
) {
    if place.thread < GROUP {
        copy_async(field!(unblocked.tau).at(place.thread), tau.at(place.thread, 0), place.thread < tau.rows);
    }
    let within = 8 * place.warp + place.lane() / 4;
    for local in rolled(place.chunks_above(panel)..place.chunks_above(place.chunks)) {
        for j in rolled(0..tau.rows.min(GROUP).div_ceil(4)).map(|round| 4 * round + place.lane() % 4) {
            let (row, to) =
                (place.chunk(local) * WIDTH + within, field!(unblocked.reflectors).at(j).at(local * WIDTH + within));
            match row.wrapping_sub(diagonal.wrapping_add(j)) as i32 {
                0 if h.contains(row, j) => to.store(1.0),
                depth => copy_async(to, h.at(row, j), (depth > 0) & h.contains(row, j)),
            }
        }
    }
    commit_copies();
    wait_copies::<0>();
    sync_threads();
}

/// Applies the reflector `index` of the group from the chunk `panel` down, and gives the weights with which it was added.
/// `above` is this thread's part of its products with any rows above the strip.
#[doc(alias = "larf")]
pub fn reflect<const BLOCKS: u32>(
    totals: &mut RowSums<BLOCKS>,
    panel: u32,
    index: u32,
    above: [f32; 2],
    strip: &mut Strip,
) -> [f32; 2] {
    let (unblocked, place) = (totals.memory.cast::<Unblocked>(), totals.place);
    let mine = field!(unblocked.reflectors).at(index).at(place.local(0) * WIDTH + place.first_row());
    let v =
        |slot: usize, pair: usize| -> [f32; 2] { mine.offset(2 * WIDTH * slot as u32 + 8 * pair as u32).cast().load() };
    let (slots, mut sums) = (place.slots_from(panel), [0.0; 4]);
    for slot in 0..SLOTS {
        if !slots.contains(&(slot as u32)) {
            continue;
        }
        // A sum for each slot, so that no chain of roundings is longer than a BLAS's.
        let mut parts = [0.0; 4];
        for pair in 0..8 {
            let v = v(slot, pair);
            (0..4).for_each(|k| parts[k] = v[k % 2].fma(strip.slots[slot][4 * pair + k], parts[k]));
        }
        (0..4).for_each(|k| sums[k] += parts[k]);
    }
    let tau = field!(unblocked.tau).at(index).load();
    let sums = [0, 1].map(|c| above[c] + (sums[2 * c] + sums[2 * c + 1]));
    let weights = totals.next(sums).map(|sum| -tau * sum);
    for slot in 0..SLOTS {
        if !slots.contains(&(slot as u32)) {
            continue;
        }
        for pair in 0..8 {
            let (v, values) = (v(slot, pair), &mut strip.slots[slot]);
            (0..4).for_each(|k| values[4 * pair + k] = v[k % 2].fma(weights[k / 2], values[4 * pair + k]));
        }
    }
    weights
}

/// Sums over all rows, one after another. Two places take turns, since a warp may start on the next sum while another
/// still reads this one.
pub struct RowSums<const BLOCKS: u32> {
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    count: u32,
}

impl<const BLOCKS: u32> RowSums<BLOCKS> {
    pub fn new(memory: Shared<Memory>, place: Place<BLOCKS>) -> Self {
        RowSums { memory, place, count: 0 }
    }

    /// As [`over_rows`], but a cluster sends its parts. Its barrier would take as long as the rest of a reflector.
    fn next(&mut self, values: [f32; 2]) -> [f32; 2] {
        let RowSums { memory, place, count } = *self;
        let (unblocked, landed) = (memory.cast::<Unblocked>(), field!(memory.barriers.products).at(count % 2));
        let parts = field!(unblocked.products).at(count % 2);
        self.count += 1;
        if BLOCKS == 1 {
            return over_rows(place, parts.at(0), values, f32::add);
        }
        let of_group = |group: u32| parts.at(group / 2).at(group % 2).at(place.thread % 128 / 4 * 2).cast::<[f32; 2]>();
        let shares = |count: u32| (0..count.div_ceil(4)).map(move |round| 4 * round + place.lane() % 4);
        let values = over_quad(values, f32::add);
        for rank in shares(BLOCKS).filter(|&rank| rank < BLOCKS) {
            of_group(2 * place.rank + place.warpgroup()).send_to(rank, values, landed);
        }
        if place.thread == 0 {
            landed.arrive_expecting(BLOCKS * size_of::<Parts<f32>>() as u32);
        }
        sync_warp();
        landed.wait_remote(count / 2);
        let add = |sums: [f32; 2], part: [f32; 2]| [sums[0] + part[0], sums[1] + part[1]];
        over_quad(shares(2 * BLOCKS).map(|group| of_group(group).load()).fold([0.0; 2], add), f32::add)
    }
}
