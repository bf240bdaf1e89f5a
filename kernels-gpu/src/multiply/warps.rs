//! The product by `mma.sync`, for any type and GPU.
//!
//! A block of four warps owns a tile of C, and each warp holds a quarter of it in registers: 32 columns, and `BANDS`
//! bands of 16 rows. A step takes 128 bytes of each line through shared memory, and at least 16 elements.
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

use super::{Arguments, Lines, Tiling};
use crate::field;
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, compiler_barrier, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::warp_id;
use crate::tile::fetch::{Landing, Route};
use crate::tile::fragment::{Sums, lane_place, load_four};
use crate::tile::product::Product;
use crate::tile::{Element, Matrix, Outline};
use core::ops::Range;

pub const THREADS: u32 = 128;
/// The columns of a block's tile. Its rows are 32 times the kernel's `BANDS`.
pub const TILE_COLUMNS: u32 = 64;
/// Three stages of the large tile fit in 99 KB, and two such blocks on a multiprocessor of Hopper.
const STAGES: usize = 3;

/// What one stage holds of a line, and padding.
#[repr(C)]
pub struct Line<T, const STEPS: usize>([[T; 16]; STEPS], [u32; 4]);

#[repr(C)]
pub struct ProductStage<T, const BANDS: usize, const STEPS: usize> {
    rows: [[Line<T, STEPS>; 32]; BANDS],
    columns: [Line<T, STEPS>; TILE_COLUMNS as usize],
}

pub type Memory<T, const BANDS: usize, const STEPS: usize> = [ProductStage<T, BANDS, STEPS>; STAGES];

/// That of a tile with so many rows.
pub const fn tiling<T>(rows: u32) -> Tiling {
    Tiling { rows, columns: TILE_COLUMNS, depth: if size_of::<T>() < 8 { 32 } else { 16 } }
}

/// One block for each part of each tile. A step is `STEPS` times 16 elements long.
#[doc(alias = "gemm")]
pub fn multiply<P: Product, const BANDS: usize, const STEPS: usize>(job: Arguments<P::Scalar>) {
    const { assert!(STEPS * 16 == tiling::<P::Scalar>(0).depth as usize) };
    let tiling = tiling::<P::Scalar>(32 * BANDS as u32);
    let share = tiling.share(&job, block_idx_x());
    if !share.is_wanted {
        return;
    }
    let (warp, turns) = (warp_id(), share.steps.end - share.steps.start);
    let (warp_row, warp_column) = (warp / 2 * tiling.rows / 2, warp % 2 * TILE_COLUMNS / 2);
    let (row, column) = (share.row + warp_row, share.column + warp_column);
    let mut sums = job.target.load::<BANDS, 4>(share.result, row, column);

    let first = dynamic_shared_mem::<Memory<P::Scalar, BANDS, STEPS>>().at(0);
    let rows = |stage: Shared<ProductStage<_, BANDS, STEPS>>| landing(field!(stage.rows).cast(), tiling.rows);
    let columns = |stage: Shared<ProductStage<_, BANDS, STEPS>>| landing(field!(stage.columns).cast(), TILE_COLUMNS);
    let of_a = Feed::new(&rows(first), job.a, share.matrix, share.row);
    let of_b = Feed::new(&columns(first), job.b, share.matrix, share.column);
    let (mut filled, mut used, mut arriving) = (first, first.offset(1), first.offset(2));

    // The first turns only fetch. Keeping them in the loop leaves one copy of the loaders in the code.
    const AHEAD: u32 = STAGES as u32 - 1;
    for next in rolled(0..turns + AHEAD) {
        wait_copies::<{ AHEAD - 1 }>();
        sync_threads(); // The current step has arrived, and every warp has finished with the stage of the last one.
        if next < turns {
            let left = (share.steps.start + next) * tiling.depth;
            of_a.fetch(&rows(filled), left);
            of_b.fetch(&columns(filled), left);
        }
        commit_copies();
        if next >= AHEAD {
            let is_conjugated = job.b.batch.first.origin.is_conjugated();
            let (rows, columns) = (rows(used).first.offset(warp_row), columns(used).first.offset(warp_column));
            add_lines::<P, BANDS, STEPS>(&mut sums, rows, columns, is_conjugated);
        } else if compiler_barrier(next) == AHEAD - 1 {
            // The sums start as ±C, so that the products can be added whatever their sign.
            sums.each(|_, _, sum| *sum = sum.times_real(job.factor));
        }
        (filled, used, arriving) = (used, arriving, filled);
    }
    sums.each(|_, _, sum| *sum = sum.times_real(job.factor));
    job.target.store(share.result, row, column, sums);
}

#[inline(always)]
fn landing<T, const STEPS: usize>(first: Shared<Line<T, STEPS>>, rows: u32) -> Landing<Line<T, STEPS>> {
    Landing { first, rows, columns: 16 * STEPS as u32, threads: THREADS }
}

/// A tile's lines of one factor. Few warps share a multiprocessor, so a step's own arithmetic would leave it idle.
struct Feed<T> {
    matrix: Matrix<T>,
    outline: Outline,
    top: u32,
    route: Route<T>,
    /// The columns in which all those lines are stored.
    stored: Range<u32>,
}

impl<T: Element> Feed<T> {
    #[inline(always)]
    fn new<L>(landing: &Landing<L>, Lines { batch, outline }: Lines<T>, index: u32, top: u32) -> Self {
        let matrix = Matrix { origin: batch.matrix(index).origin.unconjugated(), ..batch.first };
        let start = if outline.below { 0 } else { top + landing.rows };
        let stored = start..if outline.above { matrix.columns } else { matrix.columns.min(top) };
        Feed { matrix, outline, top, route: landing.route(matrix.from(top, 0), thread_idx_x()), stored }
    }

    /// Starts to copy the step that begins at the column `left`.
    #[inline(always)]
    fn fetch<L>(&self, landing: &Landing<L>, left: u32) {
        if (self.stored.start <= left) & (left + landing.columns <= self.stored.end) {
            landing.follow(self.route.moved(left))
        } else {
            landing.fetch_within(self.matrix, self.outline, self.top, compiler_barrier(left))
        }
    }
}

/// Adds the products of a warp's `rows` and `columns`. Each lane takes an adjacent quarter of a line.
fn add_lines<P: Product, const BANDS: usize, const STEPS: usize>(
    sums: &mut Sums<P::Scalar, BANDS, 4>,
    rows: Shared<Line<P::Scalar, STEPS>>,
    columns: Shared<Line<P::Scalar, STEPS>>,
    conjugates_columns: bool,
) {
    let (g, t) = lane_place();
    let values = |lines: Shared<Line<P::Scalar, STEPS>>, line: usize, step: usize| {
        load_four(
            lines
                .offset(g + line as u32)
                .offset_bytes(size_of::<[[P::Scalar; 4]; STEPS]>() as u32 * t)
                .cast::<P::Scalar>()
                .offset(4 * step as u32),
        )
    };
    let mut right = [[P::right([P::Scalar::ZERO; 4]); STEPS]; 4];
    for j in 0..4 {
        for step in 0..STEPS {
            right[j][step] = P::right(values(columns, 8 * j, step).map(|it| it.conjugate_if(conjugates_columns)));
        }
    }
    for i in 0..BANDS {
        let mut left = [P::left([P::Scalar::ZERO; 4], [P::Scalar::ZERO; 4]); STEPS];
        for step in 0..STEPS {
            left[step] = P::left(values(rows, 16 * i, step), values(rows, 16 * i + 8, step));
        }
        for j in 0..4 {
            sums.0[i][j] = P::add_all(sums.0[i][j], &left, &right[j]);
        }
    }
}
