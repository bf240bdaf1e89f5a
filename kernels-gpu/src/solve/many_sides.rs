//! Substitution for many right-hand sides, on the tensor cores.
//!
//! The triangle is cut into square tiles, and the sides into *strips* of 16 for each warp of a block. For a row of
//! tiles, a warp subtracts each tile left of the diagonal times that tile's part of X, and then solves the tile on the
//! diagonal, 16 rows at a time. It holds its part of Xᵀ in registers, so warps share nothing but the tiles of L, which
//! the block fetches one ahead.
//!
//! With strips enough to fill the GPU, one block takes all the rows of a strip in turn. Otherwise they form a relay, in
//! which each row of tiles has a block of its own, and a warp waits only for the same warp of the blocks above:
//!
//! ```text
//!             time →
//!   block 0   solve L₀₀ ─ X₀ ─┐
//!   block 1                   ├─ subtract L₁₀·X₀, solve L₁₁ ─ X₁ ─┐
//!   block 2                   └─ subtract L₂₀·X₀                  └─ subtract L₂₁·X₁, solve L₂₂
//! ```

use super::Systems;
use super::triangle_tile::needs_division;
use crate::field;
use crate::handoff::{Progress, Tickets};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::tile::fetch::Landing;
use crate::tile::fragment::{Line, lane_place, load_four};
use crate::tile::product::Product;
use crate::tile::{Element, Matrix, divide};

/// What is known of the sides.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sides {
    /// Nothing.
    General,
    /// They are the identity, and `b` is not read. Only X's lower triangle is sure to be written.
    Identity,
    /// Only the upper triangle of X is wanted. The rest may be left as it is.
    Leading,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub systems: Systems<T>,
    pub sides: Sides,
    /// Whether `x` starts with a sum that is to be added to `b`.
    pub add_x: bool,
    /// Whether each row of tiles has a block of its own.
    pub relay: bool,
    /// For a relay, zeros: the counter of tickets, and the finished tiles of each warp of each strip.
    pub words: Global<u32>,
}

/// A tile of `32·HALVES` rows and columns, as so many groups of 32 columns.
type Tile<T, const HALVES: usize> = [[[Line<T>; 32]; HALVES]; HALVES];

#[repr(C)]
pub struct Memory<T, const HALVES: usize> {
    /// One is in use while the next arrives.
    tiles: [Tile<T, HALVES>; 2],
    /// The reciprocals of a tile's diagonal, or the diagonal itself if it needs division.
    pivots: [[T; 32]; HALVES],
    ticket: u32,
}

/// For lane `4·g + t`, the rows `4t..4t + 4` of a band of 16, of the sides `g` and `g + 8`.
type Band<T> = [[T; 4]; 2];

/// A block has `2·HALVES` warps, so a strip is as wide as a tile. `BANDS` is that number too.
#[doc(alias = "trsm")]
pub fn solve<P: Product, const HALVES: usize, const BANDS: usize>(job: Arguments<P::Scalar>) {
    const { assert!(BANDS == 2 * HALVES) };
    let (memory, size) = (dynamic_shared_mem::<Memory<P::Scalar, HALVES>>(), 32 * HALVES as u32);
    let Systems { l, b, x, unit_diagonal, .. } = job.systems;
    let strips = x.first.columns.div_ceil(size);
    // Tickets go out in the order of the rows, so a block only waits for blocks that are already running.
    let ticket = || Tickets(job.words).renumber_block(field!(memory.ticket));
    let (place, number) = if job.relay { divide(ticket(), x.count * strips) } else { (0, block_idx_x()) };
    let ((matrix, strip), warp) = (divide(number, strips), warp_id());
    let top = if job.sides == Sides::Identity { strip } else { 0 };
    let bottom = x.first.rows.div_ceil(size).min(if job.sides == Sides::Leading { strip + 1 } else { u32::MAX });
    let (first, end) = if job.relay { (place.max(top), bottom.min(place + 1)) } else { (top, bottom) };
    if first >= end {
        return;
    }

    let side = strip * size + 16 * warp;
    let (l, b, x) = (l.matrix(matrix), b.matrix(matrix).from(0, side), x.matrix(matrix).from(0, side));
    let progress = Progress(job.words.offset(1 + number * BANDS as u32 + warp));
    let (mut turn, mut finished) = (0, if job.relay { 0 } else { u32::MAX });
    let fetch = |turn: u32, down: u32, across: u32| {
        for half in rolled(0..if down < end { HALVES as u32 } else { 0 }) {
            let first = field!(memory.tiles).at(turn % 2).at(half).at(0).at(0);
            let landing = Landing { first, rows: size, columns: 32, threads: LANES * BANDS as u32 };
            landing.fetch(l.from(down * size, across * size + 32 * half));
        }
        commit_copies();
    };
    fetch(0, first, top);
    for down in rolled(first..end) {
        let row = down * size;
        let is_read = !unit_diagonal & (thread_idx_x() < size) & (row + thread_idx_x() < l.rows);
        let pivot = l.at(row + thread_idx_x(), row + thread_idx_x()).load_if(is_read);
        let mut sums = start::<_, BANDS>(&job, matrix, [b, x].map(|all| all.from(row, 0)), row, side);
        let divides = sync_threads_or(needs_division(pivot)); // Every warp has finished with the last pivots.
        if thread_idx_x() < size {
            let of_diagonal = if divides { pivot } else { P::Scalar::ONE.divided_by(pivot) };
            let stored = if is_read { of_diagonal } else { job.systems.given_reciprocal(matrix, row + thread_idx_x()) };
            field!(memory.pivots).cast::<P::Scalar>().offset(thread_idx_x()).store(stored);
        }
        for across in rolled(top..down + 1) {
            wait_copies::<0>();
            sync_threads(); // This tile has arrived, and every warp has finished with the last.
            let (next_down, next_across) = if across < down { (down, across + 1) } else { (down + 1, top) };
            fetch(turn + 1, next_down, next_across);
            let tile = field!(memory.tiles).at(turn % 2);
            turn += 1;
            if x.columns == 0 {
                continue;
            }
            if across < down {
                if finished <= across - top {
                    finished = warp_shuffle_idx(progress.wait_for(across - top + 1), 0);
                    sync_warp(); // Lane 0 may have acquired more tiles than the others.
                }
                subtract::<P, HALVES, BANDS>(&mut sums, tile, x.from(across * size, 0));
            } else {
                finish::<P, HALVES, BANDS>(sums, tile, field!(memory.pivots).cast(), divides, x.from(row, 0));
                sync_warp(); // Other lanes read what was just stored.
                if job.relay & (lane_id() == 0) {
                    progress.publish(1);
                }
            }
        }
    }
}

/// This lane's four elements from `row` down, of each of its sides.
#[inline(always)]
fn load_band<T: Element>(matrix: Matrix<T>, row: u32) -> Band<T> {
    let g = lane_place().0;
    [matrix.from(row, g).load_column(), matrix.from(row, g + 8).load_column()]
}

/// The right-hand sides of the row of tiles at `row`, where `b` and `x` start.
#[inline(always)]
fn start<T: Element, const BANDS: usize>(
    job: &Arguments<T>,
    matrix: u32,
    [b, x]: [Matrix<T>; 2],
    row: u32,
    side: u32,
) -> [Band<T>; BANDS] {
    let ((g, t), mut sums) = (lane_place(), [[[T::ZERO; 4]; 2]; BANDS]);
    if job.sides == Sides::Identity {
        for i in 0..8 * BANDS {
            let is_diagonal = row + (16 * (i / 8) + i % 4) as u32 + 4 * t == side + g + (i / 4 % 2 * 8) as u32;
            sums[i / 8][i / 4 % 2][i % 4] = if is_diagonal { T::ONE } else { T::ZERO };
        }
        return sums;
    }
    for term in rolled(0..1 + u32::from(job.add_x)) {
        let scale = |r: u32| if term == 0 { job.systems.scale(matrix, side + g + 8 * r) } else { T::Real::ONE };
        let (source, scales) = (if term == 0 { b } else { x }, [scale(0), scale(1)]);
        for band in 0..BANDS {
            let values = load_band(source, 16 * band as u32 + 4 * t);
            for i in 0..8 {
                sums[band][i / 4][i % 4] = values[i / 4][i % 4].fma_real(scales[i / 4], sums[band][i / 4][i % 4]);
            }
        }
    }
    sums
}

/// The element of a tile at `(row, column)`, and the next three.
#[inline(always)]
fn run<T: Element, const HALVES: usize>(tile: Shared<Tile<T, HALVES>>, row: u32, column: u32) -> [T; 4] {
    load_four(tile.at(column / 32).cast::<Line<T>>().offset(row).at(column % 32))
}

/// Adds to `band` the product of `left` and the 16 rows of `tile` from `row`. This lane's inner indices start at `columns`.
#[inline(always)]
fn add_product<P: Product, const HALVES: usize, const STEPS: usize>(
    band: &mut Band<P::Scalar>,
    left: &[P::Left; STEPS],
    tile: Shared<Tile<P::Scalar, HALVES>>,
    row: u32,
    columns: [u32; STEPS],
) {
    let g = lane_place().0;
    // A lane gets the sums of two neighbouring values of `g`, so these rows give it four in a run.
    let right = [0, 2].map(|pair| columns.map(|column| P::right(run(tile, row + g / 2 * 4 + g % 2 + pair, column))));
    let crossed = |[upper, lower]: Band<P::Scalar>| [0, 2].map(|i| [upper[i], upper[i + 1], lower[i], lower[i + 1]]);
    let mut sums = crossed(*band);
    P::add(&mut sums, left, &right, P::TRUNCATES);
    *band = crossed(sums);
}

#[inline(always)]
fn negated<P: Product>([upper, lower]: Band<P::Scalar>) -> P::Left {
    P::left(upper.map(|value| -value), lower.map(|value| -value))
}

/// Subtracts `tile` times the top of `solved`.
#[inline(always)]
fn subtract<P: Product, const HALVES: usize, const BANDS: usize>(
    sums: &mut [Band<P::Scalar>; BANDS],
    tile: Shared<Tile<P::Scalar, HALVES>>,
    solved: Matrix<P::Scalar>,
) {
    // Runs of 32 bytes keep the lanes' reads of the tile on separate banks.
    let t = lane_place().1;
    let columns = if size_of::<P::Scalar>() == 4 { [8 * t, 8 * t + 4] } else { [4 * t, 4 * t + 16] };
    let (mut known, solved) = ([[[[P::Scalar::ZERO; 4]; 2]; 2]; HALVES], Matrix { rows: u32::MAX, ..solved });
    for half in 0..HALVES {
        known[half] = columns.map(|column| load_band(solved, 32 * half as u32 + column));
    }
    for half in 0..HALVES {
        let left = known[half].map(negated::<P>);
        for band in 0..BANDS {
            let columns = columns.map(|column| 32 * half as u32 + column % 32);
            add_product::<P, HALVES, 2>(&mut sums[band], &left, tile, 16 * band as u32, columns);
        }
    }
}

/// Solves with a tile on the diagonal, and stores the result at the top of `x`.
///
/// Each step moves the unfinished bands up by one, so the loop is rolled and still indexes registers by constants.
#[inline(always)]
fn finish<P: Product, const HALVES: usize, const BANDS: usize>(
    mut sums: [Band<P::Scalar>; BANDS],
    tile: Shared<Tile<P::Scalar, HALVES>>,
    pivots: Shared<P::Scalar>,
    divides: bool,
    x: Matrix<P::Scalar>,
) {
    let ((g, t), bands) = (lane_place(), x.rows.div_ceil(16).min(BANDS as u32));
    for step in rolled(0..bands) {
        let row = 16 * step + 4 * t;
        let (own, pivots) = (|i, quarter| run(tile, row + i, 16 * step + 4 * quarter), load_four(pivots.offset(row)));
        let solved = if divides {
            core::hint::cold_path();
            substitute(sums[0], rolled(0..4), own, |value, i| value.divided_by(pivots[i]))
        } else {
            substitute(sums[0], 0..4, own, |value, i| value * pivots[i])
        };
        x.from(row, g).store_column(solved[0]);
        x.from(row, g + 8).store_column(solved[1]);
        let left = [negated::<P>(solved)];
        for later in 1..BANDS {
            sums[later - 1] = sums[later];
            if step + (later as u32) < bands {
                add_product::<P, HALVES, 1>(&mut sums[later - 1], &left, tile, 16 * (step + later as u32), [row]);
            }
        }
    }
}

/// Solves a band in plain arithmetic. In each quarter, one lane of four solves for its own rows and passes them on.
///
/// `own(i, quarter)` is a run of this lane's row `i` of the triangle, and `divided` divides by that row's pivot.
#[inline(always)]
fn substitute<T: Element>(
    mut band: Band<T>,
    quarters: impl Iterator<Item = u32>,
    own: impl Fn(u32, u32) -> [T; 4],
    divided: impl Fn(T, usize) -> T,
) -> Band<T> {
    let t = lane_place().1;
    for quarter in quarters {
        let rows = [own(0, quarter), own(1, quarter), own(2, quarter), own(3, quarter)];
        for rest in &mut band {
            let (mut solved, mut known) = (*rest, *rest);
            for i in 0..4 {
                solved[i] = divided((0..i).fold(rest[i], |sum, k| rows[i][k].fma(-solved[k], sum)), i);
                known[i] = warp_shuffle_idx(-solved[i], lane_id() & !3 | quarter);
            }
            for i in 0..4 {
                let updated = (0..4).fold(rest[i], |sum, k| rows[i][k].fma(known[k], sum));
                let kept = core::hint::select_unpredictable(t == quarter, solved[i], rest[i]);
                rest[i] = core::hint::select_unpredictable(t > quarter, updated, kept);
            }
        }
    }
    band
}
