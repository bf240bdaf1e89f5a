//! The rank status of an upper triangle of any size.
//!
//! The [estimate](super::condition) is a serial chain along the diagonal. Each of its steps leaves a *turn*, which every
//! later column must absorb together with its element of that row. A block is one warp. It takes a segment of 32 columns,
//! one to a lane, goes down the segment's tiles with the turns of their rows, and then follows the chain through the last.
//!
//! With matrices enough to fill the GPU, one warp takes all the segments in turn. Otherwise they form a relay, as in
//! [`few_sides`](super::few_sides).

use super::condition::{Column, Estimate, Turn};
use super::triangle_tile::{SIDE, TriangleTile};
use crate::field;
use crate::handoff::{Progress, Tickets};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled};
use crate::hw::warp::{lane_id, sync_warp, warp_shuffle_idx};
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Batch, Crew, Element, Scalar, divide};

pub const THREADS: u32 = SIDE;

/// The rows of [`Arguments::turns`]: the four numbers of a turn, and the estimate after each segment.
pub const TURN_ROWS: usize = 5;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    /// Its diagonal is real, and it is not conjugated.
    pub r: Batch<T>,
    /// Workspace, with a column for each of R's.
    pub turns: Batch<T>,
    /// Only a status of 0 is changed.
    pub status: Batch<i32>,
    pub rcond: T::Real,
    /// Unless it is null, this word is raised if the test refuses any matrix.
    pub refused: Global<u32>,
    /// For a relay, zeros: the counter of tickets, and the finished segments of each matrix. Otherwise it is null.
    pub words: Global<u32>,
}

#[repr(C)]
pub struct Memory<T> {
    /// Tiles of Rᵀ. One is in use while the next arrives.
    tiles: [TriangleTile<T>; 2],
    turns: [Turn<T>; SIDE as usize],
}

pub fn check<T: Element>(job: Arguments<T>) {
    let (memory, lane, relay) = (dynamic_shared_mem::<Memory<T>>(), lane_id(), job.words.address() != 0);
    let (first, matrix) =
        if relay { divide(Tickets(job.words).take_for_warp(), job.r.count) } else { (0, block_idx_x()) };
    let (l, stored) = (job.r.matrix(matrix).transposed(), job.turns.matrix(matrix));
    let (segments, progress) = (l.rows.div_ceil(SIDE), Progress(job.words.offset(1 + matrix)));
    let (end, turns) = (if relay { first + 1 } else { segments }, field!(memory.turns));

    let (mut estimate, mut arrivals, mut finished) = (Estimate::new(job.rcond), 0, if relay { 0 } else { u32::MAX });
    field!(memory.tiles).at(0).fetch(l, first, 0);
    commit_copies();
    for segment in rolled(first..end) {
        let mut column = Scaled { sums: Column::EMPTY, size: T::Real::ZERO };
        for down in rolled(0..segment + 1) {
            let (tile, spare) = (field!(memory.tiles).at(arrivals % 2), field!(memory.tiles).at(!arrivals % 2));
            let (next_segment, next) = if down < segment { (segment, down + 1) } else { (segment + 1, 0) };
            if next_segment < end {
                spare.fetch(l, next_segment, next);
            }
            commit_copies();
            wait_copies::<1>();
            sync_warp();
            let (own, scale) = (tile.at(lane), column.rescale(tile.at(lane).at(0)));
            if down < segment {
                if finished <= down {
                    finished = warp_shuffle_idx(progress.wait_for(down + 1), 0);
                    sync_warp(); // Lane 0 may have acquired more segments than the others.
                }
                let [a, b, c, d, state] =
                    stored.from(0, down * SIDE + lane).top(if lane < 3 { 5 } else { 4 }).load_column();
                let [smallest, largest, status] = [0, 1, 2].map(|from| warp_shuffle_idx(state.real_part(), from));
                estimate = Estimate { smallest, largest, status: status.to_f64() as i32, ..estimate };
                store_four(turns.at(lane).at(0), [a, b, c, d]);
                sync_warp();
                for first in rolled(0..SIDE / 8).map(|eighth| 8 * eighth) {
                    let runs = [load_four(own.at(first)), load_four(own.at(first + 4))];
                    for i in 0..8 {
                        column
                            .sums
                            .absorb(runs[i / 4][i % 4].times_real(scale), load_four(turns.at(first + i as u32).at(0)));
                    }
                }
            } else {
                admit_tile(
                    &mut estimate,
                    column.sums,
                    own.at(0),
                    scale,
                    segment * SIDE..l.rows.min((segment + 1) * SIDE),
                    turns,
                );
            }
            sync_warp(); // The next fetch overwrites this tile, and other lanes use the turns.
            arrivals += 1;
        }
        if segment + 1 < segments {
            let [a, b, c, d] = load_four(turns.at(lane).at(0));
            let status = T::Real::rounded_from(estimate.status.into());
            let state = if lane == 0 {
                estimate.smallest
            } else if lane == 1 {
                estimate.largest
            } else {
                status
            };
            stored.from(0, segment * SIDE + lane).store_column([a, b, c, d, T::of_real(state)]);
            sync_warp();
            if relay & (lane == 0) {
                progress.publish(1);
            }
            sync_warp();
        }
    }
    let status = job.status.matrix(matrix).origin;
    if (end == segments) & (lane == 0) && status.load() == 0 {
        status.store(estimate.status);
        job.refused.post_if((estimate.status != 0) & (job.refused.address() != 0), 1);
    }
}

/// Takes the estimate through `columns`, and leaves their `turns`. This lane's has the `sums` above the tile, and then the
/// elements at `own`, which are to be multiplied by `scale`.
fn admit_tile<T: Element>(
    estimate: &mut Estimate<T::Real>,
    mut sums: Column<T>,
    own: Shared<T>,
    scale: T::Real,
    columns: core::ops::Range<u32>,
    turns: Shared<[Turn<T>; SIDE as usize]>,
) {
    // The norms do not depend on the chain, which is shorter if the columns have unit norm before it starts.
    let unit = (sums.squares + sum_of_tile(own, |element, sum| element.times_real(scale).add_square_to(sum)))
        .rough_inverse_root();
    (sums.small, sums.large) = (sums.small.times_real(unit), sums.large.times_real(unit));
    let element = |row: u32| own.offset(row % SIDE).load().times_real(scale).times_real(unit);
    let mut next = element(0);
    for j in rolled(columns) {
        let element = core::mem::replace(&mut next, element(j + 1));
        let turn = estimate.admit_unit(Crew::WARP, j, [sums.small, sums.large], element.real_part());
        sums.absorb(element, turn);
        for i in 0..4 {
            turns.at(j % SIDE).at(i as u32).store_if(lane_id() == 0, turn[i]);
        }
    }
}

/// Folds a lane's elements of a tile, in four sums.
fn sum_of_tile<T: Element>(own: Shared<T>, add: impl Fn(T, T::Real) -> T::Real) -> T::Real {
    let mut sums = [T::Real::ZERO; 4];
    for run in 0..SIDE / 4 {
        let elements = load_four(own.offset(4 * run));
        sums = [0, 1, 2, 3].map(|i| add(elements[i], sums[i]));
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// The sums of a column so far, scaled by the power of two nearest `1/size`.
struct Scaled<T: Element> {
    sums: Column<T>,
    /// Half the largest mean magnitude of the column's tiles.
    size: T::Real,
}

impl<T: Element> Scaled<T> {
    /// Takes the elements of another tile into the size, and gives the factor for them.
    fn rescale(&mut self, own: Shared<T>) -> T::Real {
        let share = T::Real::from_f64(0.5 / f64::from(SIDE));
        let size = sum_of_tile(own, |element, sum| element.magnitude().fma(share, sum)).larger(self.size);
        let scale = T::Real::power_of_two(-size.exponent());
        let (change, Column { squares, small, large }) =
            (scale * T::Real::power_of_two(self.size.exponent()), self.sums);
        let sums = Column {
            squares: squares * change * change,
            small: small.times_real(change),
            large: large.times_real(change),
        };
        *self = Scaled { sums, size };
        scale
    }
}
