//! The rank status of an upper triangle of any size, with a block for each matrix.
//!
//! It goes down R in segments of 32 rows. The [estimate](super::condition) is a serial chain along the diagonal, which
//! the first warp follows with a lane for each column. Each of its steps leaves a *turn*, which every later column must
//! absorb together with its element of that row. The other warps do that one segment behind, with a thread for each
//! column. A barrier ends each segment, and between segments the columns' sums are kept in global memory.
//!
//! ```text
//!                   columns of segment s        later columns
//!   segment s − 1   first warp absorbs          other warps absorb      ← the turns of s − 1
//!   segment s       first warp, then, admits    (after the barrier)     → the turns of s
//! ```

use super::condition::{Column, Estimate, Turn};
use super::triangle_tile::{SIDE, TriangleTile};
use crate::field;
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, sync_threads_or, thread_idx_x};
use crate::hw::warp::warp_id;
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Batch, Crew, Element, Matrix, Scalar};

/// The rows of [`Arguments::sums`].
pub const SUMS: usize = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    /// Its diagonal is real.
    pub r: Batch<T>,
    /// Workspace, in which each of R's columns has its three sums and its size.
    pub sums: Batch<T>,
    /// Only a status of 0 is changed.
    pub status: Batch<i32>,
    pub rcond: T::Real,
    /// Unless it is null, this word is raised if the test refuses any matrix.
    pub refused: Global<u32>,
}

#[repr(C)]
pub struct Memory<T> {
    /// The turns of even and of odd segments, so that one set is read while the next is written.
    turns: [[Turn<T>; SIDE as usize]; 2],
    /// The tile on the diagonal. Each lane of the first warp keeps its own column here.
    diagonal: TriangleTile<T>,
}

pub fn check<T: Element, const THREADS: u32>(Arguments { r, sums, status, rcond, refused }: Arguments<T>) {
    let (r, sums, status) = (r.matrix(block_idx_x()), sums.matrix(block_idx_x()), status.matrix(block_idx_x()).origin);
    let (memory, thread, leads) = (dynamic_shared_mem::<Memory<T>>(), thread_idx_x(), warp_id() == 0);
    let mut estimate = Estimate::new(rcond);
    for segment in 0..r.columns.div_ceil(SIDE) {
        let top = segment * SIDE;
        // The first warp updates only the columns that it is about to admit.
        let (mut column, end) = (top + thread, if leads { r.columns.min(top + SIDE) } else { r.columns });
        while segment > 0 && column < end {
            let (mut piece, turns) = (Piece::load(r, sums, top - SIDE, column), field!(memory.turns).at(!segment % 2));
            for i in 0..SIDE {
                piece.sums.absorb(piece.elements[i as usize], load_four(turns.at(i).at(0)));
            }
            let Column { squares, small, large } = piece.sums;
            sums.from(0, column).store_column([T::of_real(squares), small, large, T::of_real(piece.size)]);
            column += THREADS - SIDE;
        }
        if leads {
            admit_tile(&mut estimate, Piece::load(r, sums, top, top + thread), top..end, memory);
        }
        if sync_threads_or(estimate.status != 0) {
            break;
        }
    }
    if thread == 0 && status.load() == 0 {
        status.store(estimate.status);
        refused.post_if((estimate.status != 0) & (refused.address() != 0), 1);
    }
}

/// Takes the estimate through `columns`, of which each lane has a piece, and leaves the turns in `memory`.
fn admit_tile<T: Element>(
    estimate: &mut Estimate<T::Real>,
    Piece { elements, mut sums, .. }: Piece<T>,
    columns: core::ops::Range<u32>,
    memory: Shared<Memory<T>>,
) {
    // Shared memory can be indexed at run time, which keeps the loop below rolled.
    let element = |row: u32| field!(memory.diagonal).at(row % SIDE).at(thread_idx_x());
    for i in 0..SIDE {
        element(i).store(elements[i as usize]);
    }
    for j in columns {
        let element = element(j).load();
        let turn = estimate.admit(Crew::WARP, j, sums, element.real_part());
        sums.absorb(element, turn);
        if thread_idx_x() == 0 {
            store_four(field!(memory.turns).at(j / SIDE % 2).at(j % SIDE).at(0), turn);
        }
    }
}

/// One segment of a column, and the sums of the segments above it, scaled by the power of two nearest `1/size`.
struct Piece<T: Element> {
    elements: [T; SIDE as usize],
    sums: Column<T>,
    /// Half the largest mean magnitude of the column's segments, down to this one.
    size: T::Real,
}

impl<T: Element> Piece<T> {
    fn load(r: Matrix<T>, sums: Matrix<T>, top: u32, column: u32) -> Self {
        let elements: [T; SIDE as usize] = Matrix { rows: column + 1, ..r }.from(top, column).load_column();
        let earlier = Matrix { rows: if top > 0 { SUMS as u32 } else { 0 }, ..sums };
        let [squares, small, large, size_above] = earlier.from(0, column).load_column();
        let (squares, size_above) = (squares.real_part(), size_above.real_part());
        let share = T::Real::from_f64(0.5 / f64::from(SIDE));
        let mean = elements.iter().fold(T::Real::ZERO, |sum, element| element.magnitude().fma(share, sum));
        let size = mean.larger(size_above);
        let scale = T::Real::power_of_two(-size.exponent());
        let change = scale * T::Real::power_of_two(size_above.exponent());
        let sums = Column {
            squares: squares * change * change,
            small: small.times_real(change),
            large: large.times_real(change),
        };
        Piece { elements: elements.map(|element| element.times_real(scale)), sums, size }
    }
}
