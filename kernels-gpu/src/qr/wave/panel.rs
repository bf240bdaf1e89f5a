//! Factors the staged strip from its diagonal down, in registers, and builds its compact-WY T on the way.
//!
//! Each warp holds eight whole columns, their rows spread over its lanes. The warps lead in turn: the leader makes a
//! reflector and puts it back into the staged column, behind a barrier, and all others apply it as it arrives.
//!
//! T costs no extra code. Once column `i` has become a reflector, its registers go on as `z = τᵢ·vᵢ`, and later
//! reflectors are applied to `z` as to any column. The weight with which `v_c` is then added, `−τ_c·v_cᵀz`, is `T[i, c]`.

use super::layout::{Factoring, Memory, Place, WIDTH, staged};
use super::sums::{ClusterSums, spread, sum_over_lanes};
use crate::field;
use crate::householder::{Reflector, is_faint, magnification};
use crate::hw::barrier::Barrier;
use crate::hw::shared::Shared;
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_shuffle_idx};
use crate::tile::Element;

/// Eight columns of 640 rows take 160 registers a lane.
const COLUMNS_PER_WARP: u32 = 8;

/// Factors the first `width` columns of the strip `index`. T is complete only if `wants_t`.
///
/// If `is_alone`, this block has all the rows, and the others of its cluster make no such call.
#[doc(alias = "geqr2", alias = "larft")]
pub fn factor<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    width: u32,
    wants_t: bool,
    is_alone: bool,
) {
    let leaders = width.div_ceil(COLUMNS_PER_WARP);
    if place.warp >= leaders {
        return;
    }
    let steps = COLUMNS_PER_WARP * if wants_t { leaders } else { place.warp + 1 };
    let rows = Rows::new(memory, place, index);
    // An instance for each height would be a little faster, but each lengthens the first call.
    if rows.chunks <= 2 {
        Panel::<4, BLOCKS>::load(memory, place, rows, is_alone).run(steps);
    } else {
        Panel::<20, BLOCKS>::load(memory, place, rows, BLOCKS == 1).run(steps);
    }

    // The warp's own 8 × 8 block of T joins the rest.
    sync_warp();
    let (factoring, column) = (memory.cast::<Factoring>(), place.warp * COLUMNS_PER_WARP + lane_id() / 4);
    for above in [lane_id() % 4, 4 + lane_id() % 4] {
        if above <= lane_id() / 4 {
            let entry = field!(factoring.t_near_diagonal).at(column).at(7 - above).load();
            field!(factoring.t).at(column).at(column - above).store(entry);
        }
    }
}

/// A lane's rows: two from each of the block's chunks from the diagonal down.
///
/// In the first chunk, register 0 takes the half that holds this warp's diagonal entries, so a pivot is always there.
#[derive(Clone, Copy)]
struct Rows {
    memory: Shared<Memory>,
    /// Which of the block's chunks is the first.
    first: u32,
    chunks: u32,
    /// The rows of registers 0 and 1, counted from the diagonal chunk.
    head: [u32; 2],
}

impl Rows {
    fn new<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, diagonal_chunk: u32) -> Self {
        let first = place.chunks_above(diagonal_chunk);
        let head = (place.chunk(first) - diagonal_chunk) * WIDTH + place.warpgroup() * LANES + lane_id();
        Rows { memory, first, chunks: place.chunks_above(place.chunks) - first, head: [head, head ^ LANES] }
    }

    /// Whether the block has this chunk. A panel of more than four registers has at least three.
    fn has<const R: usize>(self, chunk: usize) -> bool {
        (R > 4 && chunk < 3) || (chunk as u32) < self.chunks
    }

    /// Visits the registers of the first four chunks, and of each further two that have rows.
    fn for_each<const R: usize>(self, mut visit: impl FnMut(usize)) {
        (0..R.min(8)).rev().for_each(&mut visit);
        // Nested, so that a short panel jumps only once.
        let mut two_chunks = |first: usize| (0..4).for_each(|r| visit(2 * first + r));
        if R > 8 && self.chunks > 4 {
            two_chunks(4);
            if self.chunks > 6 {
                two_chunks(6);
                if self.chunks > 8 {
                    two_chunks(8);
                }
            }
        }
    }

    fn pair(self, chunk: usize, column: u32) -> Shared<[f32; 2]> {
        staged(self.memory, self.first, 2 * lane_id(), column).offset(chunk as u32 * WIDTH * WIDTH).cast()
    }

    /// `N` columns from `first` on.
    fn load<const R: usize, const N: usize>(self, first: u32) -> [[f32; R]; N] {
        let mut columns = [[0.0; R]; N];
        for chunk in 0..R / 2 {
            if self.has::<R>(chunk) {
                for j in 0..N {
                    let column = first + j as u32;
                    [columns[j][2 * chunk], columns[j][2 * chunk + 1]] = match chunk {
                        0 => self.head.map(|row| staged(self.memory, self.first, row % WIDTH, column).load()),
                        _ => self.pair(chunk, column).load(),
                    };
                }
            }
        }
        columns
    }

    fn store<const R: usize>(self, column: u32, values: [f32; R]) {
        if self.has::<R>(0) {
            for r in 0..2 {
                staged(self.memory, self.first, self.head[r] % WIDTH, column).store(values[r]);
            }
        }
        for chunk in 1..R / 2 {
            if self.has::<R>(chunk) {
                self.pair(chunk, column).store([values[2 * chunk], values[2 * chunk + 1]]);
            }
        }
    }

    /// `values` below the diagonal of `column`, `diagonal` on it, and `above` above it.
    fn joined<const R: usize>(self, column: u32, above: [f32; 2], diagonal: f32, mut values: [f32; R]) -> [f32; R] {
        for r in 0..2 {
            let other = if self.head[r] == column { diagonal } else { above[r] };
            values[r] = if self.head[r] > column { values[r] } else { other };
        }
        values
    }
}

/// One warp's columns, with `R` rows in each lane.
struct Panel<const R: usize, const BLOCKS: u32> {
    columns: [[f32; R]; 8],
    rows: Rows,
    place: Place<BLOCKS>,
    factoring: Shared<Factoring>,
    published: Shared<[Barrier; WIDTH as usize]>,
    cluster_sums: ClusterSums<BLOCKS>,
    /// Whether no other block has any of the rows.
    is_alone: bool,
    /// The last column whose tail was magnified.
    magnified: u32,
}

impl<const R: usize, const BLOCKS: u32> Panel<R, BLOCKS> {
    fn load(memory: Shared<Memory>, place: Place<BLOCKS>, rows: Rows, is_alone: bool) -> Self {
        let factoring = memory.cast::<Factoring>();
        let columns = rows.load(place.warp * COLUMNS_PER_WARP);
        let (published, cluster_sums) = (field!(memory.barriers.reflectors), ClusterSums::new(memory, place));
        Panel { columns, rows, place, factoring, published, cluster_sums, is_alone, magnified: u32::MAX }
    }

    fn run(mut self, steps: u32) {
        let mut column = 0;
        while column < steps {
            let end = (column + COLUMNS_PER_WARP).min(steps);
            if column / COLUMNS_PER_WARP == self.place.warp {
                while column < end {
                    column += u32::from(self.lead(column));
                }
            } else {
                (column..end).for_each(|column| self.follow(column));
            }
            column = end;
        }
    }

    /// Turns `columns[0]` into a reflector and applies it. The columns rotate by one, so that this code serves all eight.
    ///
    /// A faint tail is only magnified. Then it returns false, and must be called again.
    fn lead(&mut self, column: u32) -> bool {
        let factoring = self.factoring;
        let above = [self.columns[0][0], self.columns[0][1]];
        let mut tail = self.rows.joined(column, [0.0; 2], 0.0, self.columns[0]);
        // Products with the unscaled tail share one reduction with its norm.
        let (products, pivot_row) = self.products_and_pivot_row(column, &tail);
        let is_magnified = self.magnified == column;
        if is_faint(products[0]) && !is_magnified {
            for r in 0..R {
                let is_tail = r >= 2 || self.rows.head[r] > column;
                self.columns[0][r] = if is_tail { tail[r] * magnification::<f32>() } else { above[r] };
            }
            self.magnified = column;
            return false;
        }
        let Reflector { beta, tau, scale } = Reflector::new(pivot_row[0], products[0], is_magnified);

        let mut weights = [tau; 8];
        for j in 1..8 {
            weights[j - 1] = -tau * products[j].fma(scale, pivot_row[j]);
        }
        for r in 0..R {
            tail[r] *= scale;
        }
        self.rows.store(column, self.rows.joined(column, above, beta, tail));
        if lane_id() == 0 {
            let entries = field!(factoring.t_near_diagonal).at(column).cast::<[f32; 4]>();
            entries.store([weights[0], weights[1], weights[2], weights[3]]);
            entries.offset(1).store([weights[4], weights[5], weights[6], weights[7]]);
        }
        self.published.at(column).arrive();

        let v = self.rows.joined(column, [0.0; 2], 1.0, tail);
        self.rows.for_each::<R>(|r| {
            for j in 0..8 {
                self.columns[j][r] = if j < 7 { v[r].fma(weights[j], self.columns[j + 1][r]) } else { v[r] * tau };
            }
        });
        true
    }

    /// Applies another warp's reflector.
    fn follow(&mut self, column: u32) {
        let factoring = self.factoring;
        self.published.at(column).wait(0);
        let v = self.rows.joined(column, [0.0; 2], 1.0, self.rows.load::<R, 1>(column)[0]);
        let tau = field!(factoring.t_near_diagonal).at(column).at(7).load();

        let mut product = sum_over_lanes(self.products(&v));
        if !self.is_alone {
            product = self.cluster_sums.sum(product);
        }
        let weight = -tau * product;
        let weights = spread(weight);
        if lane_id().is_multiple_of(4) {
            field!(factoring.t).at(column).at(self.place.warp * COLUMNS_PER_WARP + lane_id() / 4).store(weight);
        }
        self.rows.for_each::<R>(|r| {
            for j in 0..8 {
                self.columns[j][r] = v[r].fma(weights[j], self.columns[j][r]);
            }
        });
    }

    /// This lane's part of the products of `x` with the columns.
    fn products(&self, x: &[f32; R]) -> [f32; 8] {
        let mut sums = [0.0; 8];
        self.rows.for_each::<R>(|r| {
            for j in 0..8 {
                let other = self.columns[j][r];
                sums[j] = if r == R.min(8) - 1 { x[r] * other } else { x[r].fma(other, sums[j]) };
            }
        });
        sums
    }

    /// The squared norm of `tail` and its products with the other columns, and each column's entry in the pivot row.
    fn products_and_pivot_row(&mut self, column: u32, tail: &[f32; R]) -> ([f32; 8], [f32; 8]) {
        let mut pivot_row = [0.0; 8];
        for j in 0..8 {
            pivot_row[j] = warp_shuffle_idx(self.columns[j][0], column);
        }
        let mut product = sum_over_lanes(self.products(tail));
        if !self.is_alone {
            (product, pivot_row) = self.cluster_sums.sum_with_row(product, pivot_row, self.rows.head[0] < WIDTH);
        }
        (spread(product), pivot_row)
    }
}
