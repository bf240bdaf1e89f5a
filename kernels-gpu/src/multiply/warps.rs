//! The product by `mma.sync`, for any type and GPU.
//!
//! A block of four warps owns a tile of C, and each warp holds a quarter of it in registers: 32 columns, and `BANDS`
//! bands of 16 rows. A step takes 128 bytes of each line through shared memory, and at least 16 elements.
//! The matrices of an f64 product may be stored in single precision.
//!
//! ```text
//! global memory                      three stages in shared memory       registers
//! the tile's rows of A     cp.async  step k + 2   copies just started    warp 0 │ warp 1
//! the tile's columns of B  ───────►  step k + 1   copies under way       ───────┼───────
//!                                    step k       being multiplied ────► warp 2 │ warp 3
//! ```
//!
//! Every warp both copies and multiplies. At one barrier for each step, they all wait until step k has arrived and step
//! k − 1, whose stage is filled next, has been used. Blocks never wait for each other.

use super::feed::{Feed, Line};
use super::{Arguments, Target, Tiling, Written};
use crate::field;
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled, sync_threads};
use crate::hw::warp::{warp_any, warp_id};
use crate::tile::Element;
use crate::tile::fragment::Sums;
use crate::tile::product::Product;
use core::array::{from_fn, from_mut};

pub const THREADS: u32 = 128;
/// The columns of a block's tile. Its rows are 32 times the kernel's `BANDS`.
pub const TILE_COLUMNS: u32 = 64;
/// Three stages of the large tile fit in 99 KB, and two such blocks on a multiprocessor of Hopper.
const STAGES: usize = 3;

#[repr(C)]
pub struct ProductStage<A, B, const BANDS: usize, const STEPS: usize> {
    rows: [[Line<A, STEPS>; 32]; BANDS],
    columns: [Line<B, STEPS>; TILE_COLUMNS as usize],
}

pub type Memory<A, const BANDS: usize, const STEPS: usize, B = A> = [ProductStage<A, B, BANDS, STEPS>; STAGES];

/// That of a tile with so many rows.
pub const fn tiling<T>(rows: u32) -> Tiling {
    Tiling { rows, columns: TILE_COLUMNS, depth: if size_of::<T>() < 8 { 32 } else { 16 } }
}

/// One block for each part of each tile. A step is `STEPS` times 16 elements long.
#[doc(alias = "gemm")]
pub fn multiply<P: Product, const BANDS: usize, const STEPS: usize>(job: Arguments<P::Scalar>) {
    multiply_stored::<P, P::Scalar, P::Scalar, P::Scalar, BANDS, STEPS>(job)
}

/// The same for matrices that are stored as `A`, `B` and `C`, whatever the job's type says.
pub fn multiply_stored<P: Product, A: Element, B: Element, C: Element, const BANDS: usize, const STEPS: usize>(
    job: Arguments<P::Scalar>,
) {
    const { assert!(STEPS * 16 == tiling::<P::Scalar>(0).depth as usize) };
    let tiling = tiling::<P::Scalar>(32 * BANDS as u32);
    let share = tiling.share(&job, block_idx_x());
    if !share.is_wanted {
        return;
    }
    // A warp's place in its block decides which tensor core it gets, so the idle ones must not always be the same.
    let (warp, turns) = ((warp_id() + block_idx_x()) % 4, share.steps.end - share.steps.start);
    let corner = [warp / 2 * tiling.rows / 2, warp % 2 * TILE_COLUMNS / 2];
    let (row, column) = (share.row + corner[0], share.column + corner[1]);
    let target = Target { c: job.target.c.cast::<C>(), written: job.target.written, adds: job.target.adds };
    let is_busy =
        target.c.first.contains(row, column) & ((target.written == Written::All) | (column < row + tiling.rows / 2));
    let mut sums = target.load::<BANDS, 4>(share.result, row, column).converted::<P::Scalar>();

    type Stage<A, B, const BANDS: usize, const STEPS: usize> = Shared<ProductStage<A, B, BANDS, STEPS>>;
    let rows = |stage: Stage<A, B, BANDS, STEPS>| field!(stage.rows).cast::<Line<A, STEPS>>();
    let columns = |stage: Stage<A, B, BANDS, STEPS>| field!(stage.columns).cast::<Line<B, STEPS>>();
    let left = |turn: u32| (share.steps.start + turn) * tiling.depth;
    let mut of_a = Feed::<A, STEPS>::new(job.a, share.matrix, share.row..share.row + tiling.rows, left(0));
    let mut of_b = Feed::<B, STEPS>::new(job.b, share.matrix, share.column..share.column + TILE_COLUMNS, left(0));
    let first = dynamic_shared_mem::<Memory<A, BANDS, STEPS, B>>().at(0);
    let (mut filled, mut used, mut arriving) = (first, first.offset(1), first.offset(2));
    // The turns whose steps are stored whole in both factors, as their first and their number.
    let turn_at = |step: u32| step.saturating_sub(share.steps.start).min(turns);
    let first_whole = compiler_barrier(turn_at(of_a.stored().start.max(of_b.stored().start).div_ceil(tiling.depth)));
    let whole =
        compiler_barrier(turn_at(of_a.stored().end.min(of_b.stored().end) / tiling.depth).saturating_sub(first_whole));
    let is_whole = |turn: u32| turn.wrapping_sub(first_whole) < whole;

    // The first turns only fetch.
    const AHEAD: u32 = STAGES as u32 - 1;
    for next in rolled(0..turns + AHEAD) {
        wait_copies::<{ AHEAD - 1 }>();
        let mut masks = [of_a.whole_masks(), of_b.whole_masks()];
        if !(is_whole(next) & is_whole(next.wrapping_sub(AHEAD))) {
            masks = if next < turns { [of_a.masks(left(next)), of_b.masks(left(next))] } else { [[0; STEPS]; 2] };
            if next >= AHEAD {
                of_a.complete(rows(used), left(next - AHEAD));
                of_b.complete(columns(used), left(next - AHEAD));
            }
        }
        sync_threads(); // The current step has arrived, and every warp has finished with the stage of the last one.
        let fetch = |band: u32| {
            // The large tile of f64 has no registers for all the addresses of a step.
            let (each, is_late) = (TILE_COLUMNS / 8 / BANDS as u32, BANDS > 2 && A::TAG.is_double());
            of_a.fetch(rows(filled), masks[0], 4 * band..4 * (band + 1), is_late);
            of_b.fetch(columns(filled), masks[1], each * band..each * (band + 1), is_late);
        };
        if warp_any(is_busy & (next >= AHEAD)) {
            let is_conjugated = job.b.batch.first.origin.is_conjugated();
            let (rows, columns) = (rows(used).offset(corner[0]), columns(used).offset(corner[1]));
            add_lines::<P, A, B, BANDS, STEPS>(&mut sums, rows, columns, is_conjugated, fetch);
        } else {
            (0..BANDS as u32).for_each(fetch);
            if compiler_barrier(next) == AHEAD - 1 {
                // The sums start as ±C, so that the products can be added whatever their sign.
                sums.each(|_, _, sum| *sum = sum.times_real(job.factor));
            }
        }
        commit_copies();
        of_a.advance();
        of_b.advance();
        (filled, used, arriving) = (used, arriving, filled);
    }
    wait_copies::<0>();
    sums.each(|_, _, sum| *sum = sum.times_real(job.factor));
    target.store(share.result, row, column, sums.converted());
}

/// Adds the products of a warp's `rows` and `columns`, and gives `meanwhile` the number of each band.
#[inline(always)]
fn add_lines<P: Product, A: Element, B: Element, const BANDS: usize, const STEPS: usize>(
    sums: &mut Sums<P::Scalar, BANDS, 4>,
    rows: Shared<Line<A, STEPS>>,
    columns: Shared<Line<B, STEPS>>,
    conjugates_columns: bool,
    meanwhile: impl Fn(u32),
) {
    // In double precision only the small tiles have the registers for it, and they take the long sums of a panel.
    let apart = P::TRUNCATES || (A::TAG.is_double() && BANDS <= 2);
    let column = |j: usize, step: usize| {
        P::right(columns.fragment(8 * j as u32, step).map(|it| it.conjugate_if(conjugates_columns).converted()))
    };
    // A lone band takes each eight columns when it needs them, which spares their registers.
    let mut right = [[P::right([P::Scalar::ZERO; 4]); STEPS]; 4];
    for i in 0..if BANDS > 1 { 4 * STEPS } else { 2 * STEPS } {
        right[i / STEPS][i % STEPS] = column(i / STEPS, i % STEPS);
    }
    for band in 0..BANDS {
        let mut left = [P::left([P::Scalar::ZERO; 4], [P::Scalar::ZERO; 4]); STEPS];
        for step in 0..STEPS {
            let [upper, lower] = [0, 8].map(|half| rows.fragment(16 * band as u32 + half, step).map(A::converted));
            left[step] = P::left(upper, lower);
        }
        meanwhile(band as u32);
        for j in 0..4 {
            if BANDS == 1 && j >= 2 {
                right[j] = from_fn(|step| column(j, step));
            }
            P::add(from_mut(&mut sums.0[band][j]), &left, &[right[j]], apart);
        }
    }
}
