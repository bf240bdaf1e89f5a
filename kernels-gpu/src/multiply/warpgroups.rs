//! The f32 product by `wgmma`, from scaled fp16 halves. B has been [`packed`](super::packed), and A is split on the way.
//!
//! A block takes tiles of 128 × 128, one after another. Each of its eight warps owns 16 rows, whose part of A it fetches
//! for itself. The first also fetches the chunks of B for them all: a ninth warp would cost a third of the registers.
//!
//! ```text
//! first warp     chunks of B ─► a ring of stages ─────────────┐
//!                                                             ▼
//! every warp     rows of A ─► two stages ─► scale, split ─► wgmma ─► unscale, add in f32
//! ```
//!
//! The two warpgroups fall out of step, so that one splits and adds while the other's products run. A warp starts
//! its fetches while its own products run. They go ahead into the next tile, which hides the stores of the last.

use super::band::{self, Band};
use super::packed::{FILLED_BYTES, PackedChunk, TOP, exponent_of_line, two_to};
use super::{Lines, Share, Tiling};
use crate::field;
use crate::hw::barrier::publish_barriers;
use crate::hw::copy::{bulk_copy, commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::math::F16;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, grid_dim_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, elect_one, sync_warp, warp_any, warp_id};
use crate::hw::wgmma::{self, Accumulator};
use crate::tile::fragment::{Sums, lane_place, load_four};
use crate::tile::lines::stepping;
use crate::tile::product::{Parts, Product, SplitF16};
use crate::tile::ring::{Gate, Ring};
use crate::tile::{Element, Scalar};

/// The tensor cores round sums toward zero. Over one step, that error is still the size of f32's own.
pub const TILING: Tiling = Tiling { rows: 128, columns: 128, depth: 64 };
const WARPS: u32 = 8;
pub const THREADS: u32 = WARPS * LANES;
const STAGES: usize = 4;

#[repr(C)]
pub struct Memory {
    chunks: [PackedChunk; STAGES],
    bands: [[Band; 2]; WARPS as usize],
    gates: [Gate; STAGES],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    /// Of B, only the shape and the outline are used.
    pub product: super::Arguments<f32>,
    pub chunks: Global<PackedChunk>,
}

impl Arguments {
    /// How many shares the blocks have between them. Each takes every `grid_dim_x`-th.
    #[inline(always)]
    fn shares(&self) -> u32 {
        self.product.target.c.count * self.product.tiles
    }
}

/// Unless `SPLIT`, it takes only the high halves.
#[doc(alias = "gemm")]
pub fn multiply<const SPLIT: bool>(job: Arguments) {
    let memory = dynamic_shared_mem::<Memory>();
    let new_ring = || Ring::new(field!(memory.chunks), field!(memory.gates), true);
    let mut ring = new_ring();
    if thread_idx_x() == 0 {
        ring.init(1, WARPS);
        publish_barriers();
    }
    sync_threads();

    let (target, warp, mut turn) = (job.product.target, warp_id(), 0);
    let mut fetcher = Fetcher { number: block_idx_x(), share: Share::default(), ring: new_ring(), turned: 0 };
    let bands = field!(memory.bands).at(warp);
    for stage in rolled(0..2) {
        fetcher.fetch(&job, warp, bands.at(stage));
    }
    for number in stepping(block_idx_x(), job.shares(), grid_dim_x()) {
        let share = TILING.share(&job.product, number);
        if !share.is_wanted {
            continue;
        }
        let row = share.row + 16 * warp;
        let mut sums = target.load::<1, 16>(share.result, row, share.column);
        for _ in rolled(share.steps) {
            let slot = ring.next_filled();
            wait_copies::<1>();
            sync_warp();
            let (left, exponents) = take_band(bands.at(turn % 2), fetcher.turned & 2 != 0, slot.contents);
            // By now the fence in this has no fresh copies to wait for.
            if turn > 0 {
                ring.leave_after_loads(ring.last_but_one());
            }
            sync_warp(); // The fetch overwrites the band.
            let mut part = start_product::<SPLIT>(&left, slot.contents);
            fetcher.fetch(&job, warp, bands.at(turn % 2));
            wgmma::wait::<0>();
            add_unscaled(&mut sums, part.values(), exponents, job.product.factor, slot.contents);
            turn += 1;
        }
        target.store(share.result, row, share.column, sums);
    }
}

/// A warp's place in the sequence of its steps, two ahead of its products.
struct Fetcher {
    /// The number of the next share.
    number: u32,
    /// Its steps are those that have yet to be fetched.
    share: Share,
    ring: Ring<PackedChunk>,
    /// A bit for each band that was [turned](band::fetch), the latest lowest.
    turned: u32,
}

impl Fetcher {
    /// Starts to copy the next step's part of A, if there is one, as a group of its own. The first warp adds B's chunk.
    #[inline(always)]
    fn fetch(&mut self, job: &Arguments, warp: u32, band: Shared<Band>) {
        while self.share.steps.is_empty() & (self.number < job.shares()) {
            (self.share, self.number) = (TILING.share(&job.product, self.number), self.number + grid_dim_x());
        }
        self.turned <<= 1;
        if let Some(step) = self.share.steps.next() {
            let (&Share { matrix, row, column, .. }, Lines { batch, outline }) = (&self.share, job.product.a);
            if warp == 0 {
                let (slot, b) = (self.ring.next_empty(), job.product.b.batch.first);
                let place = matrix * b.rows.div_ceil(TILING.columns) + column / TILING.columns;
                let chunk = job.chunks.offset(place * b.columns.div_ceil(TILING.depth) + step);
                if elect_one() {
                    slot.filled().arrive_expecting(FILLED_BYTES);
                    bulk_copy(slot.contents, chunk, FILLED_BYTES, slot.filled());
                }
            }
            self.turned |=
                u32::from(band::fetch(band, batch.matrix(matrix), outline, row + 16 * warp, step * TILING.depth));
        }
        commit_copies();
    }
}

/// The operands of four instructions, and the exponents by which this lane's two rows were scaled.
#[inline(always)]
fn take_band(band: Shared<Band>, is_turned: bool, chunk: Shared<PackedChunk>) -> ([Parts<[u32; 4]>; 4], [i32; 2]) {
    let (mut values, mut largest) = (band::load(band, is_turned), [0.0_f32; 2]);
    for step in 0..4 {
        let scales = load_four(field!(chunk.inner_scales).at(band::first_of(step)));
        for i in 0..8 {
            let value = &mut values[i / 4][step][i % 4];
            *value *= scales[i % 4];
            largest[i / 4] = largest[i / 4].larger(value.magnitude());
        }
    }
    let exponents = [exponent_of_line(largest[0].exponent()), exponent_of_line(largest[1].exponent())];
    let mut left = [Parts { high: [0; 4], low: [0; 4] }; 4];
    for step in 0..4 {
        let scaled = |r: usize| values[r][step].map(|value| value * two_to(TOP - exponents[r]));
        left[step] = SplitF16::left(scaled(0), scaled(1));
    }
    (left, exponents)
}

/// The small products come first, since each instruction truncates the sum so far.
#[inline(always)]
fn start_product<const SPLIT: bool>(left: &[Parts<[u32; 4]>; 4], chunk: Shared<PackedChunk>) -> Accumulator<64> {
    let (mut part, high, low) = (Accumulator::<64>::unset(), field!(chunk.high), field!(chunk.low));
    wgmma::fence();
    for step in 0..if SPLIT { 4 } else { 0 } {
        part.multiply::<F16, false>(left[step].low, high.along_lines(step as u32), step > 0);
        part.multiply::<F16, false>(left[step].high, low.along_lines(step as u32), true);
    }
    for step in 0..4 {
        part.multiply::<F16, false>(left[step].high, high.along_lines(step as u32), SPLIT || step > 0);
    }
    wgmma::commit();
    part
}

/// Adds `factor` times the `part`, with the scales of its rows and its columns undone.
#[inline(always)]
fn add_unscaled(
    sums: &mut Sums<f32, 1, 16>,
    part: [f32; 64],
    exponents: [i32; 2],
    factor: f32,
    chunk: Shared<PackedChunk>,
) {
    let of_row = exponents.map(|exponent| two_to(exponent) * (two_to(-2 * TOP) * factor));
    let mut add = |term: &dyn Fn(f32, f32, f32) -> (f32, f32)| {
        for pair in 0..8 {
            let of_column = load_four(field!(chunk.column_scales).at(16 * pair as u32 + 4 * lane_place().1));
            for i in 0..8 {
                let (value, scale) = term(part[8 * pair + i], of_row[i / 2 % 2], of_column[i / 4 * 2 + i % 2]);
                let sum = &mut sums.0[0][2 * pair + i / 4][i % 4];
                *sum = value.fma(scale, *sum);
            }
        }
    };
    // The product of the two scales may underflow where the term does not. A part times a huge scale may overflow.
    if warp_any(exponents[0].max(exponents[1]) > f32::MAX_EXPONENT - 2 * TOP) {
        core::hint::cold_path();
        add(&|value, row, column| (value, row * column))
    } else {
        add(&|value, row, column| (value * row, column))
    }
}
