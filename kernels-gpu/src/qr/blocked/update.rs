//! Applies the block reflector of one panel: C ← C − V·T·(Vᵀ·C), with T transposed for Qᵀ.
//!
//! A block owns a strip of 32 columns of C, and its warps take turns at 32 rows. W = Vᵀ·C stays on the chip, and
//! fragments come straight from global memory, since each is used by one warp. Where the strips are too few to fill the
//! GPU, their rows are cut into chunks, and one launch leaves each chunk's part of W for a second to add up in order.

use super::panel::unit_lower;
use crate::field;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use crate::hw::warp::warp_id;
use crate::tile::fragment::{Factor, Sums, lane_place, load_four};
use crate::tile::product::Product;
use crate::tile::{Batch, Matrix, Scalar, divide};

pub const THREADS: u32 = 128;
/// The most columns of a panel, the columns of a strip, and the rows that a warp takes at a time.
pub const WIDTH: u32 = 32;
const WARPS: u32 = THREADS / 32;
/// The elements of W that a thread adds up.
const OWNED: usize = (WIDTH * WIDTH / THREADS) as usize;

/// A matrix of weights, transposed: a line for each column of the strip. The padding spreads lines over the banks.
pub type Square<T> = [[T; WIDTH as usize + 4]; WIDTH as usize];

#[repr(C)]
pub struct Memory<T> {
    /// Each warp's part of W. The first then takes their sum, and the second −T·W.
    parts: [Square<T>; WARPS as usize],
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Whole,
    /// Writes each chunk's part of W.
    Project,
    /// Reads the parts of W, and updates each chunk.
    Subtract,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// The factored panel. Its upper triangle is not used.
    pub v: Batch<T>,
    pub t: Batch<T>,
    pub c: Batch<T>,
    /// For each strip of each matrix, a row of 32 × 32 elements for each chunk.
    pub parts: Batch<T>,
    pub chunks: u32,
    pub chunk_rows: u32,
    pub phase: Phase,
}

/// One block for each chunk of each strip. `Exact` is the product that T passes through.
#[doc(alias = "larfb")]
pub fn apply<P: Product, Exact: Product<Scalar = P::Scalar>>(job: Arguments<P::Scalar>) {
    let memory = dynamic_shared_mem::<Memory<P::Scalar>>();
    let squares = field!(memory.parts);
    let strips = job.c.first.columns.div_ceil(WIDTH);
    let (rest, strip) = divide(block_idx_x(), strips);
    let (matrix, chunk) = divide(rest, job.chunks);
    let v = job.v.matrix(matrix).from(chunk * job.chunk_rows, 0).top(job.chunk_rows);
    let c = job.c.matrix(matrix).from(chunk * job.chunk_rows, strip * WIDTH).top(job.chunk_rows);
    let parts = job.parts.matrix(matrix * strips + strip);
    let element = |i: usize| thread_idx_x() + i as u32 * THREADS;
    let owned = |square: u32, i: usize| squares.at(square).at(element(i) / WIDTH).at(element(i) % WIDTH);
    let t = load_triangle(job.t.matrix(matrix));

    let mut weights = [P::Scalar::ZERO; OWNED];
    if job.phase == Phase::Subtract {
        weights = add_chunks(parts);
    } else {
        let mine = squares.at(warp_id());
        project::<P>(v, c, chunk == 0).each(|column, k, sum| mine.at(column).at(k).store(*sum));
        sync_threads();
        for warp in 0..WARPS {
            for i in 0..OWNED {
                weights[i] += owned(warp, i).load();
            }
        }
    }
    if job.phase == Phase::Project {
        for i in 0..OWNED {
            parts.at(chunk, element(i)).store(weights[i]);
        }
        return;
    }
    for i in 0..OWNED {
        owned(0, i).store(weights[i]);
    }
    sync_threads();
    times_triangle::<Exact>(read_square(squares.at(0)), t, squares.at(1));
    add_product::<P>(c, v, chunk == 0, squares.at(1), c);
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExpandArguments<T> {
    /// The leaves' V, which the result replaces.
    pub v: Batch<T>,
    /// Each leaf's T·Vᵀ, one below another.
    pub triangles: Batch<T>,
    /// Each leaf's X, one below another.
    pub x: Batch<T>,
    pub pieces: u32,
    pub piece_rows: u32,
    /// The blocks of a piece, and the rows of each. The first has all the rows of X.
    pub chunks: u32,
    pub chunk_rows: u32,
}

/// Goes down one level of a [tree](super::panel): each piece becomes Qᵢ·[X; 0] = [X; 0] − V·(T·Vᵀ·X).
#[doc(alias = "orhr_col")]
pub fn expand<P: Product>(job: ExpandArguments<P::Scalar>) {
    let (rest, chunk) = divide(block_idx_x(), job.chunks);
    let (matrix, piece) = divide(rest, job.pieces);
    let (width, start) = (job.v.first.columns, chunk * job.chunk_rows);
    let square = |stack: Batch<P::Scalar>| stack.matrix(matrix).from(piece * width, 0).top(width);
    let v = job.v.matrix(matrix).from(piece * job.piece_rows, 0).top(job.piece_rows).from(start, 0).top(job.chunk_rows);
    let (x, weights) = (square(job.x), dynamic_shared_mem());
    times_triangle::<P>(x.transposed().load_factor(), load_triangle(square(job.triangles)), weights);
    add_product::<P>(x.from(start, 0), v, false, weights, v);
}

/// The first rows of this warp's turns at `rows` rows.
fn turns(rows: u32) -> impl Iterator<Item = u32> {
    let first = warp_id() * WIDTH;
    (0..rows.saturating_sub(first).div_ceil(WARPS * WIDTH)).map(move |turn| first + turn * WARPS * WIDTH)
}

/// This warp's part of Wᵀ = Cᵀ·V. If `at_top`, the first rows of `v` share their place with R.
fn project<P: Product>(v: Matrix<P::Scalar>, c: Matrix<P::Scalar>, at_top: bool) -> Sums<P::Scalar, 2, 4> {
    let mut sums = Sums::ZERO;
    for row in turns(v.rows) {
        let mut right = v.from(row, 0).transposed().load_factor::<4, 2>();
        let left = c.from(row, 0).transposed().load_factor::<4, 2>();
        if at_top && row == 0 {
            right.each(|column, row, value| *value = unit_lower(row, column, *value));
        }
        sums.add_product::<P, 2>(&left.0, &right.as_right::<P>());
    }
    sums
}

/// This thread's elements of W, summed over the rows of `parts`.
fn add_chunks<T: Scalar>(parts: Matrix<T>) -> [T; OWNED] {
    /// Chunks whose loads are in flight together.
    const TOGETHER: u32 = 8;
    let mut sums = [T::ZERO; OWNED];
    for round in 0..parts.rows.div_ceil(TOGETHER) {
        for i in 0..TOGETHER {
            let chunk = round * TOGETHER + i;
            let first = parts.at(chunk, thread_idx_x());
            for i in 0..OWNED {
                sums[i] += first.offset(i as u32 * THREADS).load_if(chunk < parts.rows);
            }
        }
    }
    sums
}

/// This warp's eight rows of `t`.
fn load_triangle<T: Scalar>(t: Matrix<T>) -> Factor<T, 1, 2> {
    t.from(8 * warp_id(), 0).load_factor()
}

fn read_square<T: Scalar>(square: Shared<Square<T>>) -> Factor<T, 4, 2> {
    let (g, t) = lane_place();
    let mut values = [[[T::ZERO; 4]; 2]; 4];
    for i in 0..4 {
        for step in 0..2 {
            values[i][step] = load_four(square.at(g + 8 * i as u32).at(16 * step as u32 + 4 * t));
        }
    }
    Factor(values)
}

/// Leaves −T·W in `result` for the whole block, from Wᵀ and each warp's rows of T.
fn times_triangle<P: Product>(
    weights: Factor<P::Scalar, 4, 2>,
    t: Factor<P::Scalar, 1, 2>,
    result: Shared<Square<P::Scalar>>,
) {
    let (first, mut sums) = (8 * warp_id(), Sums::<_, 2, 1>::ZERO);
    sums.add_product::<P, 2>(&weights.0, &t.as_right::<P>());
    sums.each(|column, k, sum| result.at(column).at(first + k).store(-*sum));
    sync_threads();
}

/// `result` ← `c` + V·`weights`. A warp reads its rows before it writes them, so `result` may be `c` or `v`.
fn add_product<P: Product>(
    c: Matrix<P::Scalar>,
    v: Matrix<P::Scalar>,
    at_top: bool,
    weights: Shared<Square<P::Scalar>>,
    result: Matrix<P::Scalar>,
) {
    let right = read_square(weights).as_right::<P>();
    for row in turns(v.rows) {
        let mut left = v.from(row, 0).load_factor::<4, 2>();
        let mut sums = if row < c.rows { Sums::<_, 2, 4>::load(c.from(row, 0)) } else { Sums::ZERO };
        if at_top && row == 0 {
            left.each(|row, column, value| *value = unit_lower(row, column, *value));
        }
        sums.add_product::<P, 2>(&left.0, &right);
        sums.store(result.from(row, 0));
    }
}
