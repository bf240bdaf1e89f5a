//! Pivoting in the registers of one warp, with a lane for each column.
//!
//! No column moves: each lane knows its *position* in the order. Each step moves the rows up by one as it updates them,
//! so the pivot row is always the first, and the loop is rolled though it indexes registers by constants.

use super::{Factors, Sums, winning_lane};
use crate::field;
use crate::householder::{Reflector, is_faint, magnification};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_any, warp_shuffle_idx};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::{EXPONENT_OF_ZERO, Window, exponent, shifted};
use crate::solve::condition::{Column, Estimate};
use crate::tile::fragment::{load_four, store_four};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Crew, Scalar};

/// The rows that are skipped together once they are zero.
const GROUP: usize = 16;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub a: Batch<T>,
    /// Its `h` has no rows if it is not wanted, and may be `a`.
    pub factors: Factors<T>,
    /// The unscaled R, or NaN. It has no rows if it is not wanted.
    pub r: Batch<T>,
    pub status: Batch<i32>,
    pub rcond: T,
    /// Whether `a` has been shifted already, and the status set.
    pub is_scaled: bool,
}

#[repr(C)]
pub struct Memory<T, const ROWS: usize> {
    /// The pivot column, from the pivot down.
    pivot: [T; ROWS],
    /// The finished rows, with each column in its lane's place.
    r: [[T; LANES as usize]; LANES as usize],
}

/// A lane's column, from the pivot row down, with zeros after its last row.
struct Remainder<T, const ROWS: usize> {
    elements: [T; ROWS],
    rows: u32,
    /// The squares of all but the first.
    tail: T,
}

impl<T: Scalar<Real = T>, const ROWS: usize> Remainder<T, ROWS> {
    /// Visits each run of four rows that may not be zero, by its first.
    #[inline(always)]
    fn each_run(rows: u32, mut visit: impl FnMut(usize)) {
        for group in 0..ROWS / GROUP {
            if group == 0 || ((GROUP * group) as u32) < rows {
                (0..GROUP / 4).for_each(|run| visit(GROUP * group + 4 * run));
            }
        }
    }

    /// The sum of `term` over all rows but the first.
    #[inline(always)]
    fn sum_tail(&self, terms: impl Fn(usize) -> [[T; 4]; 2]) -> T {
        let mut sums = [T::ZERO; 4];
        Self::each_run(self.rows, |first| {
            let [left, right] = terms(first);
            for i in usize::from(first == 0)..4 {
                sums[i] = left[i].fma(right[i], sums[i]);
            }
        });
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    #[inline(always)]
    fn run(&self, first: usize) -> [T; 4] {
        [self.elements[first], self.elements[first + 1], self.elements[first + 2], self.elements[first + 3]]
    }

    /// Applies the reflector whose tail, as it was summed, is in `pivot`, and returns the row that it has finished.
    #[inline(always)]
    fn reflect(&mut self, reflector: &Reflector<T>, pivot: Shared<[T; ROWS]>) -> T {
        let (head, of_pivot) = (self.elements[0], |first| load_four(pivot.at(first as u32)));
        let weight =
            -reflector.tau * self.sum_tail(|first| [of_pivot(first), self.run(first)]).fma(reflector.scale, head);
        let multiple = weight * reflector.scale;
        let mut sums = [T::ZERO; 4];
        Self::each_run(self.rows, |first| {
            let x = of_pivot(first);
            for i in usize::from(first == 0)..4 {
                let (row, element) = (first + i - 1, x[i].fma(multiple, self.elements[first + i]));
                self.elements[row] = element;
                if row > 0 {
                    sums[row % 4] = element.fma(element, sums[row % 4]);
                }
            }
            self.elements[first + 3] = T::ZERO;
        });
        (self.rows, self.tail) = (self.rows - 1, (sums[0] + sums[1]) + (sums[2] + sums[3]));
        head + weight
    }
}

/// One block, which is a warp, for each matrix.
#[doc(alias = "geqp3")]
pub fn factor<T: Scalar<Real = T>, const ROWS: usize>(job: Arguments<T>) {
    let (matrix, lane, memory) = (block_idx_x(), lane_id(), dynamic_shared_mem::<Memory<T, ROWS>>());
    let (a, h, tau) = (job.a.matrix(matrix), job.factors.h.matrix(matrix), job.factors.tau.matrix(matrix));
    let mut own = Remainder::<T, ROWS> { elements: a.from(0, lane).load_column(), rows: a.rows, tail: T::ZERO };
    let (largest, finite) = (0..ROWS).fold((T::ZERO, true), |(largest, finite), row| {
        (largest.larger(own.elements[row].magnitude()), finite & own.elements[row].finite())
    });
    let own_shift = if job.is_scaled { 0 } else { Window::UNIT.shift(exponent(largest, 0)) };
    let shift = if job.is_scaled { job.factors.shifts.of(matrix, lane) } else { own_shift };
    let earlier = job.status.matrix(matrix).origin.load_if(job.is_scaled);
    let status = if warp_any(!finite) { NOT_FINITE } else { earlier };
    own.elements = own.elements.map(|element| shifted(element, own_shift));
    own.tail = own.sum_tail(|first| [own.run(first); 2]);
    sync_warp(); // Other lanes overwrite what this one has read.

    let (mut position, mut above) = (if lane < a.columns { lane } else { u32::MAX }, Column::EMPTY);
    let (mut floor, mut estimate, mut rank) = (T::ZERO, Estimate::new(job.rcond), 0);
    let (column, mut k) = (field!(memory.pivot), 0);
    while k < tau.rows {
        let sums = Sums { above, left: own.elements[0].fma(own.elements[0], own.tail) };
        let pivot = winning_lane(sums.claim(shift, floor), if position >= k { position } else { u32::MAX });
        if lane == pivot {
            Remainder::<T, ROWS>::each_run(own.rows, |first| store_four(column.at(first as u32), own.run(first)));
        }
        sync_warp();
        let mut squares = warp_shuffle_idx(own.tail, pivot);
        let magnified = is_faint(squares);
        if magnified {
            squares = magnify(column, own.rows);
        }
        let reflector = Reflector::new(warp_shuffle_idx(own.elements[0], pivot), squares, magnified);
        let mut tried = Estimate { status: 0, ..estimate };
        let turn = tried.admit(Crew::WARP, pivot, above, reflector.beta);
        // A failed pivot raises the floor many times over, and none is above a floor of 1, so this ends.
        if warp_any((rank == k) & (tried.status != 0) & (lane == pivot) & sums.are_above(floor)) {
            floor = warp_shuffle_idx(sums.raised_floor(), pivot);
            sync_warp();
            continue;
        }
        (rank, estimate) = (rank + u32::from((rank == k) & (tried.status == 0)), tried);
        let hole = warp_shuffle_idx(position, pivot);
        let displaced = if position == k { hole } else { position };
        position = if lane == pivot { k } else { displaced };

        if h.rows > 0 {
            for row in stepping(1 + lane, own.rows, LANES) {
                h.store_inside(k + row, k, column.at(row).load() * reflector.scale);
            }
            tau.at(k, 0).store_if(lane == 0, reflector.tau);
        }
        let finished = own.reflect(&reflector, column);
        above.absorb(finished, turn);
        field!(memory.r).at(k).at(lane).store(if lane == pivot { reflector.beta } else { finished });
        sync_warp(); // The next pivot overwrites this one.
        k += 1;
    }
    conclude(&job, field!(memory.r), position, shift, rank, status);
}

/// Magnifies the tail of a `column` of so many `rows`, and returns its squares.
#[inline(always)]
fn magnify<T: Scalar<Real = T>, const ROWS: usize>(column: Shared<[T; ROWS]>, rows: u32) -> T {
    core::hint::cold_path();
    let mut squares = T::ZERO;
    for row in stepping(1 + lane_id(), rows, LANES) {
        let element = column.at(row).load() * magnification();
        column.at(row).store(element);
        squares = element.fma(element, squares);
    }
    sync_warp();
    Crew::WARP.sum(squares)
}

/// Writes everything but the reflectors. Below the last step, only the columns of the pivots are written.
#[inline(always)]
fn conclude<T: Scalar<Real = T>>(
    job: &Arguments<T>,
    finished: Shared<[[T; LANES as usize]; LANES as usize]>,
    position: u32,
    shift: i32,
    rank: u32,
    status: i32,
) {
    let (matrix, lane, Factors { h, tau, shifts, permutation, .. }) = (block_idx_x(), lane_id(), job.factors);
    let (h, r, exists) = (h.matrix(matrix), job.r.matrix(matrix), position != u32::MAX);
    let mut fits = true;
    for row in rolled(0..tau.first.rows.max(r.rows)) {
        let is_stored = exists & (row <= position) & (row < tau.first.rows);
        let value = if is_stored { finished.at(row).at(lane).load() } else { T::ZERO };
        h.at(row, position).store_if(is_stored & (h.rows > 0), value);
        r.store_inside(row, position, shifted(value, -shift));
        fits &= shifted(value, -shift).finite() | (r.rows == 0);
    }
    let status = if warp_any(!fits) & (status == 0) { OVERFLOW } else { status };
    for row in rolled(0..if status == 0 { 0 } else { r.rows }) {
        r.store_inside(row, position, T::NAN);
    }
    if exists {
        permutation.matrix(matrix).at(position, 0).store(if status == 0 { lane } else { position }.into());
        shifts.exponents.matrix(matrix).at(position, 0).store((-shift - EXPONENT_OF_ZERO) as u32);
    }
    job.factors.rank.matrix(matrix).origin.store_if(lane == 0, if status == 0 { rank.into() } else { 0 });
    job.status.matrix(matrix).origin.store_if(lane == 0, status);
}
