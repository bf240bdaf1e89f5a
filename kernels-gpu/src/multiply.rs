//! The general matrix product, C ← β·C ± A·B.
//!
//! A block of four warps owns a tile of C, and each warp holds a quarter of it in registers: 32 columns, and `BANDS`
//! bands of 16 rows. The rows of A and the columns of B pass through shared memory in *lines*: 128 bytes along the
//! inner dimension. An operand whose lines are not contiguous in global memory is transposed by the copies.
//!
//! ```text
//! global memory                      three stages in shared memory       registers
//! the tile's rows of A     cp.async  line k + 2   copies just started    warp 0 │ warp 1
//! the tile's columns of B  ───────►  line k + 1   copies under way       ───────┼───────
//!                                    line k       being multiplied ────► warp 2 │ warp 3
//! ```
//!
//! Every warp both copies and multiplies. At one barrier for each line, they all wait until line k has arrived and line
//! k − 1, whose stage is filled next, has been used. Blocks never wait for each other.
//!
//! A long inner dimension can be cut into parts that go to different blocks; [`add_parts`] then sums their products in
//! a fixed order.

use crate::entry::{Accuracy, Need, Room};
use crate::field;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::hw::warp::warp_id;
use crate::tile::fragment::{Sums, lane_place, load_four};
use crate::tile::product::{Double, DoubleHopper, Product, SplitBf16, SplitTf32, Tf32};
use crate::tile::{Batch, Matrix, Scalar, divide};

pub const THREADS: u32 = 128;
/// The columns of a block's tile. Its rows are 32 times the kernel's `BANDS`.
pub const TILE_COLUMNS: u32 = 64;
/// The bytes of the inner dimension that one stage holds.
pub const LINE_BYTES: u32 = 128;
/// Three stages of the large tile fit in 99 KB, and two such blocks on a multiprocessor of Hopper.
const STAGES: usize = 3;
/// Consecutive blocks go down this many tiles before moving right, so that those which run together share operands.
const GROUP: u32 = 8;

/// 16 bytes of padding keep the lanes' reads, and the transposing writes, on separate banks.
type Line = [u8; LINE_BYTES as usize + 16];

#[repr(C)]
pub struct ProductStage<const BANDS: usize> {
    rows: [[Line; 32]; BANDS],
    columns: [Line; TILE_COLUMNS as usize],
}

pub type ProductStages<const BANDS: usize> = [ProductStage<BANDS>; STAGES];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub a: Batch<T>,
    pub b: Batch<T>,
    /// `parts` matrices for each of `a`.
    pub c: Batch<T>,
    /// If it is zero, C is not read.
    pub beta: T,
    /// 1 or −1.
    pub sign: T,
    pub parts: u32,
    /// The length of a part of the inner dimension: a whole number of lines.
    pub part_length: u32,
    /// Whether only the lower triangle of C is written.
    pub lower: u32,
}

/// One block for each tile of each matrix of `c`. A line holds `STEPS` times 16 elements.
#[doc(alias = "gemm")]
pub fn multiply<P: Product, const BANDS: usize, const STEPS: usize>(job: Arguments<P::Scalar>) {
    const { assert!(STEPS * 16 * size_of::<P::Scalar>() == LINE_BYTES as usize) };
    let (tile_rows, depth) = (32 * BANDS as u32, 16 * STEPS as u32);
    let (index, row, column) = find_tile(job.c.first, tile_rows);
    if job.lower != 0 && column >= row + tile_rows {
        return;
    }
    let (matrix, part) = divide(index, job.parts);
    let start = part * job.part_length;
    let (a, b) = (job.a.matrix(matrix).from(row, start), job.b.matrix(matrix).transposed().from(column, start));
    let lines = a.columns.min(job.part_length).div_ceil(depth);
    let stage = |line: u32| dynamic_shared_mem::<ProductStages<BANDS>>().at(line % STAGES as u32);

    let warp = warp_id();
    let (warp_row, warp_column) = (warp / 2 * tile_rows / 2, warp % 2 * TILE_COLUMNS / 2);
    let (row, column) = (row + warp_row, column + warp_column);
    let c = job.c.matrix(index).from(row, column);
    let mut sums = if job.beta == P::Scalar::ZERO { Sums::ZERO } else { Sums::<_, BANDS, 4>::load(c) };

    // The first rounds only fetch. Keeping them in the loop leaves one copy of the loaders in the code.
    const AHEAD: u32 = STAGES as u32 - 1;
    for next in 0..lines + AHEAD {
        wait_copies::<{ AHEAD - 1 }>();
        sync_threads(); // The current line has arrived, and every warp has finished with the stage of the last one.
        if next < lines {
            let stage = stage(next);
            fetch(field!(stage.rows).cast(), a.from(0, next * depth), tile_rows);
            fetch(field!(stage.columns).cast(), b.from(0, next * depth), TILE_COLUMNS);
        }
        commit_copies();
        if next == AHEAD - 1 {
            // The sums start as ±β·C, so that the products can be added whatever their sign.
            sums.each(|_, _, sum| *sum *= job.beta * job.sign);
        } else if next >= AHEAD {
            let stage = stage(next - AHEAD);
            let rows = field!(stage.rows).cast::<Line>().offset(warp_row);
            add_lines::<P, BANDS, STEPS>(&mut sums, rows, field!(stage.columns).at(warp_column));
        }
    }
    sums.each(|_, _, sum| *sum *= job.sign);
    sums.store_lower(c, if job.lower != 0 { (row as i32).wrapping_sub(column as i32).min(32) } else { 32 });
}

/// This block's matrix, and the first row and column of its tile.
fn find_tile<T>(c: Matrix<T>, tile_rows: u32) -> (u32, u32, u32) {
    let (down, across) = (c.rows.div_ceil(tile_rows), c.columns.div_ceil(TILE_COLUMNS));
    let (matrix, tile) = divide(block_idx_x(), down * across);
    let (group, tile) = divide(tile, GROUP * across);
    let (column, row) = divide(tile, GROUP.min(down - group * GROUP));
    (matrix, (group * GROUP + row) * tile_rows, column * TILE_COLUMNS)
}

/// Starts to copy the first line of each of `count` rows of `source`, with zeros outside it.
fn fetch<T: Scalar>(lines: Shared<Line>, source: Matrix<T>, count: u32) {
    let (thread, depth) = (thread_idx_x(), LINE_BYTES / size_of::<T>() as u32);
    if source.has_aligned_rows(16) & (source.columns >= depth) {
        let (row, vector) = (thread / 8, thread % 8);
        let mut from = source.at(row, 0).cast::<[u32; 4]>().offset(vector).cast::<T>();
        for i in 0..count / 16 {
            let to = lines.offset(row + 16 * i).cast::<[u32; 4]>().offset(vector);
            copy_async(to, from.cast(), row + 16 * i < source.rows);
            from = from.offset(16 * source.row_stride);
        }
    } else {
        // A warp takes 8 rows by 4 columns: whole sectors if columns are contiguous, and 32 different banks.
        for half in 0..depth / 16 {
            let (row, column) = (thread % 8, thread / 8 + 16 * half);
            let rows = if column < source.columns { source.rows.saturating_sub(row) } else { 0 };
            let mut from = source.at(row, column);
            for i in 0..count / 8 {
                copy_async(lines.offset(row + 8 * i).cast::<T>().offset(column), from, 8 * i < rows);
                from = from.offset(8 * source.row_stride);
            }
        }
    }
}

/// Adds the products of a warp's `rows` and `columns`. Each lane takes 32 adjacent bytes of a line.
fn add_lines<P: Product, const BANDS: usize, const STEPS: usize>(
    sums: &mut Sums<P::Scalar, BANDS, 4>,
    rows: Shared<Line>,
    columns: Shared<Line>,
) {
    let (g, t) = lane_place();
    let values = |lines: Shared<Line>, line: usize, step: usize| {
        load_four(lines.offset(g + line as u32).offset_bytes(32 * t).cast::<P::Scalar>().offset(4 * step as u32))
    };
    let mut right = [[P::right([P::Scalar::ZERO; 4]); STEPS]; 4];
    for j in 0..4 {
        for step in 0..STEPS {
            right[j][step] = P::right(values(columns, 8 * j, step));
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

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartArguments<T> {
    /// `parts` matrices for each of `c`.
    pub products: Batch<T>,
    pub c: Batch<T>,
    pub beta: T,
    pub parts: u32,
    pub lower: u32,
}

/// C ← β·C + the sum of its parts, with one thread for each element. There are fewer than 2³² of them.
pub fn add_parts<T: Scalar>(job: PartArguments<T>) {
    /// Loads in flight.
    const TOGETHER: u32 = 16;
    let (element, shape) = (block_idx_x() * THREADS + thread_idx_x(), job.c.first);
    let (line, column) = divide(element, shape.columns);
    let (matrix, row) = divide(line, shape.rows);
    if matrix >= job.c.count || (job.lower != 0 && column > row) {
        return;
    }
    let target = job.c.matrix(matrix).at(row, column);
    let (old, mut sum) = (target.load_if(job.beta != T::ZERO), T::ZERO);
    let mut from = job.products.matrix(matrix * job.parts).at(row, column);
    for round in 0..job.parts.div_ceil(TOGETHER) {
        let mut partial = T::ZERO;
        for part in 0..TOGETHER {
            partial += from.load_if(round * TOGETHER + part < job.parts);
            from = from.offset(job.products.stride);
        }
        sum += partial;
    }
    target.store(old.fma(job.beta, sum));
}

crate::entry::kernels! {
    /// The instances of [`multiply`], fastest first. The room is a block's tile of C.
    pub fn instances -> Arguments<T> {
        f32 {
            multiply_128_tf32: threads THREADS, blocks 2, shared ProductStages<4>, room Room::new(128, TILE_COLUMNS),
                accuracy Accuracy::Tf32 => multiply::<Tf32, 4, 2>;
            multiply_128_bf16: threads THREADS, blocks 2, shared ProductStages<4>, room Room::new(128, TILE_COLUMNS),
                accuracy Accuracy::SplitBf16 => multiply::<SplitBf16, 4, 2>;
            multiply_128_full: threads THREADS, blocks 2, shared ProductStages<4>, room Room::new(128, TILE_COLUMNS)
                => multiply::<SplitTf32, 4, 2>;
            multiply_64_tf32: threads THREADS, blocks 3, shared ProductStages<2>, room Room::new(64, TILE_COLUMNS),
                accuracy Accuracy::Tf32 => multiply::<Tf32, 2, 2>;
            multiply_64_bf16: threads THREADS, blocks 3, shared ProductStages<2>, room Room::new(64, TILE_COLUMNS),
                accuracy Accuracy::SplitBf16 => multiply::<SplitBf16, 2, 2>;
            multiply_64_full: threads THREADS, blocks 3, shared ProductStages<2>, room Room::new(64, TILE_COLUMNS)
                => multiply::<SplitTf32, 2, 2>;
        }
        f64 {
            multiply_128_f64_hopper: threads THREADS, blocks 2, shared ProductStages<4>, room Room::new(128, TILE_COLUMNS),
                needs &[Need::FastF64] => multiply::<DoubleHopper, 4, 1>;
            multiply_128_f64: threads THREADS, blocks 2, shared ProductStages<4>, room Room::new(128, TILE_COLUMNS)
                => multiply::<Double, 4, 1>;
            multiply_64_f64_hopper: threads THREADS, blocks 3, shared ProductStages<2>, room Room::new(64, TILE_COLUMNS),
                needs &[Need::FastF64] => multiply::<DoubleHopper, 2, 1>;
            multiply_64_f64: threads THREADS, blocks 3, shared ProductStages<2>, room Room::new(64, TILE_COLUMNS)
                => multiply::<Double, 2, 1>;
        }
    }

    /// The instances of [`add_parts`].
    pub fn part_instances -> PartArguments<T> {
        f32 {
            multiply_parts_f32: threads THREADS, blocks 1, shared () => add_parts;
        }
        f64 {
            multiply_parts_f64: threads THREADS, blocks 1, shared () => add_parts;
        }
    }
}
