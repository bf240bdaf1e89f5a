//! One thread block factors one matrix of at most `16·BLOCKS` rows, and solves with it while it is in shared memory.
//!
//! Each warp owns a band of 16 rows. It copies the band to its own part of shared memory, takes it into registers for
//! `factor_tile`, whose module shows who waits for whom, and writes its rows of L out as soon as they are finished.
//!
//! ```text
//!   warp 0   load ┊ factor           store ┊ solve sides 0, BLOCKS, …     ┊
//!   warp 1   load ┊ ·· factor        store ┊ solve sides 1, BLOCKS + 1, … ┊
//!   warp 2   load ┊ ···· factor      store ┊ …                            ┊
//!          barrier: the scales      barrier: any failure?          barrier: any overflow?
//! ```

use super::band::{Band, Scales};
use super::block::{Block, SIDE};
use super::diagonal::{SlabPair, factor_tile};
use super::packed::Packing;
use super::staging::Staging;
use super::substitution::{Factor, solve};
use super::{Arguments, scale_for};
use crate::field;
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_max};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::tile::fragment::load_four;
use crate::tile::lines::stepping;
use crate::tile::product::Real;
use crate::tile::{Crew, Element};

#[repr(C)]
pub struct Memory<P: Packing, const BLOCKS: usize> {
    slab_pair: SlabPair<P, BLOCKS>,
    staging: [Staging<P::Scalar, BLOCKS>; BLOCKS],
    scales: [[Real<P>; SIDE as usize]; BLOCKS],
}

pub fn factor<P: Packing, const BLOCKS: usize>(arguments: Arguments<P::Scalar>) {
    factor_with::<P, BLOCKS>(arguments, sync_threads)
}

/// `await_scales` is a barrier for the whole block.
#[inline(always)]
pub(super) fn factor_with<P: Packing, const BLOCKS: usize>(arguments: Arguments<P::Scalar>, await_scales: impl Fn()) {
    let memory = dynamic_shared_mem::<Memory<P, BLOCKS>>();
    let (index, warp, lane) = (block_idx_x(), warp_id(), lane_id());
    let (order, first_row) = (arguments.a.first.rows, SIDE * warp);
    let warps = order.div_ceil(SIDE);
    let (staging, scales) = (field!(memory.staging).at(warp), field!(memory.scales));
    let l = arguments.l.matrix(index).from(first_row, 0);

    let (mut sides_are_finite, mut has_failed) = (true, false);
    if warp < warps {
        staging.fetch(arguments.a.matrix(index).from(first_row, 0), warp + 1);
        commit_copies();
        let b = arguments.b.matrix(index);
        for side in (lane / SIDE..b.columns).step_by(2) {
            sides_are_finite &= b.load_or_zero(first_row + lane % SIDE, side).finite();
        }
        wait_copies::<0>();
        sync_warp();
        if lane < SIDE {
            let diagonal = staging.element(lane, first_row + lane);
            let shifted = diagonal.load().real_part() + arguments.jitter;
            diagonal.store(P::Scalar::of_real(shifted));
            scales.at(warp).at(lane).store(scale_for(shifted));
        }
    }
    await_scales(); // A band's columns take their scales from the warps above.

    if warp < warps {
        let scales = Scales { rows: scales.at(warp).cast(), columns: scales.cast() };
        let band = Band::<P, BLOCKS>::new(staging, scales, [Block::ZERO; BLOCKS], |index| staging.block(index));
        factor_tile(band, warp, warps, field!(memory.slab_pair), None);
        if l.rows > 0 {
            staging.store_to(l, warp + 1);
            // The warps with the most zeros finish first, so these writes overlap the rest of the chain.
            staging.fill(l.from(0, first_row + SIDE), BLOCKS as u32, P::Scalar::ZERO);
        }
        has_failed = staging.first_failure(warp, order - first_row).is_some();
    }

    let mut status = 0;
    if sync_threads_or(has_failed | !sides_are_finite) {
        let minor = failed_minor(field!(memory.staging).at(0), order);
        status = if sync_threads_or(!sides_are_finite) { NOT_FINITE } else { minor as i32 };
        staging.fill(l, BLOCKS as u32, P::Scalar::NAN);
    }

    let (b, x) = (arguments.b.matrix(index), arguments.x.matrix(index));
    if b.columns > 0 {
        let (mut side, mut finite) = (warp, true);
        while side < b.columns {
            finite &= solve(field!(memory.staging).at(0), b.from(0, side), x.from(0, side));
            side += BLOCKS as u32;
        }
        if sync_threads_or(!finite) & (status == 0) {
            status = OVERFLOW;
        }
        if status != 0 {
            for side in rolled(0..b.columns) {
                x.store_inside(thread_idx_x(), side, P::Scalar::NAN);
            }
        }
    }
    arguments.status.matrix(index).origin.store_if(thread_idx_x() == 0, status);
}

/// The order of the first leading minor whose pivot failed. `l` is the first band, which the others follow in memory.
fn failed_minor<T: Element, const BLOCKS: usize>(l: Shared<Staging<T, BLOCKS>>, order: u32) -> u32 {
    let rows_from = |row: u32| if l.element(row, row).load().real_part() > T::Real::ZERO { 0 } else { order - row };
    order + 1 - warp_max(stepping(lane_id(), order, LANES).map(rows_from).fold(0, u32::max))
}

/// The first band, which the others follow in memory.
impl<T: Element, const BLOCKS: usize> Factor for Shared<Staging<T, BLOCKS>> {
    type Element = T;
    const ROOM: u32 = SIDE * BLOCKS as u32;
    const CREW: Crew = Crew::WARP;

    fn place(self, row: u32, column: u32) -> Shared<T> {
        self.element(row, column)
    }

    fn run(self, row: u32, column: u32) -> [T; 4] {
        load_four(self.element(row, column))
    }
}
