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
use super::triangle_tile::{eliminate, needs_division};
use crate::field;
use crate::handoff::{Progress, Tickets};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::tile::fetch::Landing;
use crate::tile::fragment::{Line, lane_place, load_four, store_four};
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

/// A band's 16 rows of one side. The padding puts neighbouring sides on different banks.
#[repr(C)]
struct Side<T>([T; 16], [u32; 4]);

type Exchange<T> = [Side<T>; 16];

#[repr(C)]
pub struct Memory<T, const HALVES: usize> {
    /// One is in use while the next arrives.
    tiles: [Tile<T, HALVES>; 2],
    /// The reciprocals of a tile's diagonal, or the diagonal itself if it needs division.
    pivots: [[T; 32]; HALVES],
    /// One for each warp.
    exchanges: [[Exchange<T>; 2]; HALVES],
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
        let mut next_tile = |next_down: u32, next_across: u32| {
            wait_copies::<0>();
            sync_threads(); // This tile has arrived, and every warp has finished with the last.
            turn += 1;
            fetch(turn, next_down, next_across);
            field!(memory.tiles).at(!turn % 2)
        };
        for across in rolled(top..down) {
            if (finished <= across - top) & (x.columns > 0) {
                finished = warp_shuffle_idx(progress.wait_for(across - top + 1), 0);
                sync_warp(); // Lane 0 may have acquired more tiles than the others.
            }
            // These loads are under way while the block meets.
            let (mut known, solved) = ([[[[P::Scalar::ZERO; 4]; 2]; 2]; HALVES], x.from(across * size, 0));
            for half in 0..HALVES {
                let band = |start| load_band(Matrix { rows: u32::MAX, ..solved }, 32 * half as u32 + start);
                known[half] = run_starts::<P::Scalar>().map(band);
            }
            let tile = next_tile(down, across + 1);
            if x.columns > 0 {
                subtract::<P, HALVES, BANDS>(&mut sums, tile, known);
            }
        }
        let tile = next_tile(down + 1, top);
        if x.columns > 0 {
            let (pivots, exchange) = (field!(memory.pivots).cast(), field!(memory.exchanges).at(warp / 2).at(warp % 2));
            finish::<P, HALVES, BANDS>(sums, tile, pivots, divides, exchange, x.from(row, 0));
            sync_warp(); // Other lanes read what was just stored.
            if job.relay & (lane_id() == 0) {
                progress.publish(1);
            }
        }
    }
}

/// This lane's four elements from `row` down, of each of its sides.
#[inline(always)]
fn load_band<T: Element>(matrix: Matrix<T>, row: u32) -> Band<T> {
    // Hoisted out of the loop over the tiles, the addresses would take more registers than the elements.
    let g = compiler_barrier(lane_place().0);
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

/// The address of an element of a tile.
#[inline(always)]
fn element<T: Element, const HALVES: usize>(tile: Shared<Tile<T, HALVES>>, row: u32, column: u32) -> Shared<T> {
    tile.at(column / 32).cast::<Line<T>>().offset(row).at(column % 32)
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
    let right = [0, 2]
        .map(|pair| columns.map(|column| P::right(load_four(element(tile, row + g / 2 * 4 + g % 2 + pair, column)))));
    let crossed = |[upper, lower]: Band<P::Scalar>| [0, 2].map(|i| [upper[i], upper[i + 1], lower[i], lower[i + 1]]);
    let mut sums = crossed(*band);
    P::add(&mut sums, left, &right, P::TRUNCATES);
    *band = crossed(sums);
}

#[inline(always)]
fn negated<P: Product>([upper, lower]: Band<P::Scalar>) -> P::Left {
    P::left(upper.map(|value| -value), lower.map(|value| -value))
}

/// Where a lane's two runs begin, in each 32 inner indices. Runs of 32 bytes keep its reads of the tile on separate banks.
#[inline(always)]
fn run_starts<T>() -> [u32; 2] {
    let t = lane_place().1;
    if size_of::<T>() == 4 { [8 * t, 8 * t + 4] } else { [4 * t, 4 * t + 16] }
}

/// Subtracts `tile` times its part of X, of which this lane has the `known` runs.
#[inline(always)]
fn subtract<P: Product, const HALVES: usize, const BANDS: usize>(
    sums: &mut [Band<P::Scalar>; BANDS],
    tile: Shared<Tile<P::Scalar, HALVES>>,
    known: [[Band<P::Scalar>; 2]; HALVES],
) {
    let columns = run_starts::<P::Scalar>();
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
    exchange: Shared<Exchange<P::Scalar>>,
    x: Matrix<P::Scalar>,
) {
    let ((g, t), bands) = (lane_place(), x.rows.div_ceil(16).min(BANDS as u32));
    for step in rolled(0..bands) {
        let row = 16 * step + 4 * t;
        let of_band = |i, k| element(tile, 16 * step + i, 16 * step).offset(k);
        let solved = substitute(sums[0], exchange, of_band, pivots.offset(16 * step), divides);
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

/// Solves a band in plain arithmetic, with a lane for each side. The sides get there and back through `exchange`.
///
/// `element` gives the addresses of the band's triangle. Its `pivots` are reciprocals, unless it `divides`.
#[inline(always)]
fn substitute<T: Element>(
    band: Band<T>,
    exchange: Shared<Exchange<T>>,
    element: impl Fn(u32, u32) -> Shared<T>,
    pivots: Shared<T>,
    divides: bool,
) -> Band<T> {
    let (g, t) = lane_place();
    let of_side = |side: u32, row: u32| exchange.at(side).cast::<T>().offset(row);
    store_four(of_side(g, 4 * t), band[0]);
    store_four(of_side(g + 8, 4 * t), band[1]);
    sync_warp();
    let own = |row: u32| of_side(lane_id(), row);
    if divides {
        core::hint::cold_path();
        for i in rolled(0..if lane_id() < 16 { 16 } else { 0 }) {
            let rest = rolled(0..i).fold(own(i).load(), |rest, k| element(i, k).load().fma(-own(k).load(), rest));
            own(i).store(rest.divided_by(pivots.offset(i).load()));
        }
    } else if lane_id() < 16 {
        let mut side = [T::ZERO; 16];
        for four in 0..4 {
            side.as_chunks_mut().0[four] = load_four(own(4 * four as u32));
        }
        for four in 0..4 {
            let (first, reciprocals) = (4 * four, load_four(pivots.offset(4 * four as u32)));
            for i in first..16 {
                let mut elements = load_four(element(i as u32, first as u32));
                if i < first + 4 {
                    elements[i % 4] = reciprocals[i % 4];
                }
                eliminate(&mut side, i, four, elements);
            }
            store_four(own(first as u32), side.as_chunks().0[four]);
        }
    }
    sync_warp();
    [load_four(of_side(g, 4 * t)), load_four(of_side(g + 8, 4 * t))]
}
