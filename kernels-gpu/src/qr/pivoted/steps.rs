//! Pivoting in global memory, in place, for any shape and type.
//!
//! A step has two *phases*. One block chooses the pivot, swaps it in and makes its reflector. Then any number
//! of blocks reflect the later columns, a crew for each. That pass sums what is left of each column's squares
//! afresh, so no norm is ever downdated. A block that has a matrix to itself takes all the phases in one launch.

use super::{Factors, Sums};
use crate::householder::{Reflector, is_faint, magnification};
use crate::hw::global::Global;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::LANES;
use crate::solve::condition::{Column, Estimate};
use crate::tile::block::{self, Candidate, better};
use crate::tile::lines::{Line, stepping};
use crate::tile::{Batch, Crew, Element, divide};
use core::ops::Add;

/// The rows of [`Arguments::sums`].
pub const SUMS: usize = 4;

/// The columns of [`Arguments::state`].
pub const STATE: usize = 7;

/// One value for each warp.
pub type Memory<const WARPS: usize> = [Candidate; WARPS];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub factors: Factors<T>,
    /// The `Sums` of each column.
    pub sums: Batch<T>,
    /// What a step leaves for the next: the floor, the estimate's two singular values, and its turn.
    pub state: Batch<T>,
    pub rcond: T::Real,
    /// Phase 0 starts. Phase 2k + 1 chooses pivot k, and phase 2k + 2 reflects by it.
    pub first_phase: u32,
    pub end_phase: u32,
    /// The blocks that share a matrix. If there are several, a launch is one even phase.
    pub parts: u32,
    /// A crew has 2^`width_bits` lanes.
    pub width_bits: u32,
}

impl<T: Element> Sums<T> {
    #[inline(always)]
    fn load_if(job: Arguments<T>, matrix: u32, column: u32, wanted: bool) -> Self {
        let at = |row| job.sums.matrix(matrix).at(row, column).load_if(wanted);
        Sums { above: Column { squares: at(0).real_part(), small: at(1), large: at(2) }, left: at(3).real_part() }
    }

    #[inline(always)]
    fn store_if(self, job: Arguments<T>, matrix: u32, column: u32, wanted: bool) {
        let values = [T::of_real(self.above.squares), self.above.small, self.above.large, T::of_real(self.left)];
        for row in 0..SUMS {
            job.sums.matrix(matrix).at(row as u32, column).store_if(wanted, values[row]);
        }
    }
}

#[doc(alias = "geqp3")]
#[inline(always)]
pub fn factor<T: Element, const WARPS: usize>(job: Arguments<T>) {
    let (matrix, part) = divide(block_idx_x(), job.parts);
    for phase in rolled(job.first_phase..job.end_phase) {
        match phase {
            0 => start::<T, WARPS>(job, matrix, part),
            _ if phase % 2 == 1 => choose::<T, WARPS>(job, matrix, phase / 2),
            _ => reflect::<T, WARPS>(job, matrix, part, phase / 2 - 1),
        }
        sync_threads(); // The next phase reads what any thread has written.
    }
}

/// This crew's share of the columns from `first` on. Every crew of a block takes as many turns.
#[inline(always)]
fn own_columns<T: Element, const WARPS: usize>(
    job: Arguments<T>,
    part: u32,
    first: u32,
) -> impl Iterator<Item = (u32, Line)> {
    let (crew, crews) = (Line::in_block(job.width_bits), (WARPS as u32 * LANES) >> job.width_bits);
    let columns = job.factors.h.first.columns;
    let with_crew = move |base: u32| (base + crew.row, crew.only_if(base + crew.row < columns));
    stepping(first + part * crews, columns, job.parts * crews).map(with_crew)
}

#[inline(always)]
fn start<T: Element, const WARPS: usize>(job: Arguments<T>, matrix: u32, part: u32) {
    let h = job.factors.h.matrix(matrix);
    for (j, crew) in own_columns::<T, WARPS>(job, part, 0) {
        let mut left = T::Real::ZERO;
        crew.for_each(h.rows, |i, wanted| h.at(i, j).load_if(wanted), |_, value| left = value.add_square_to(left));
        Sums { above: Column::EMPTY, left: crew.reduce(left, Add::add) }.store_if(job, matrix, j, crew.leads());
        job.factors.permutation.matrix(matrix).at(j, 0).store_if(crew.leads(), j.into());
    }
    if (part == 0) & (thread_idx_x() == 0) {
        job.factors.rank.matrix(matrix).origin.store(0);
        save(job, matrix, T::Real::ZERO, Estimate::new(job.rcond), [T::ZERO; 4]);
    }
}

#[inline(always)]
fn save<T: Element>(job: Arguments<T>, matrix: u32, floor: T::Real, estimate: Estimate<T::Real>, turn: [T; 4]) {
    let [floor, smallest, largest] = [floor, estimate.smallest, estimate.largest].map(T::of_real);
    let values: [T; STATE] = [floor, smallest, largest, turn[0], turn[1], turn[2], turn[3]];
    job.state.matrix(matrix).transposed().store_column(values);
}

/// Swaps pivot `k` into its place, and turns it into its reflector. Every thread comes to the same decisions.
#[inline(always)]
fn choose<T: Element, const WARPS: usize>(job: Arguments<T>, matrix: u32, k: u32) {
    let Factors { h, tau, shifts, permutation, rank } = job.factors;
    let (h, rank, memory) = (h.matrix(matrix), rank.matrix(matrix).origin, dynamic_shared_mem::<Memory<WARPS>>());
    let own = |first: u32, end| stepping(first + thread_idx_x(), end, WARPS as u32 * LANES);
    let [mut floor, smallest, largest] = job.state.matrix(matrix).transposed().load_column().map(T::real_part);
    let may_grow = rank.load() == i64::from(k);
    // A failed pivot raises the floor many times over, and none is above a floor of 1, so this ends.
    loop {
        let claim = |j: u32| [Sums::load_if(job, matrix, j, true).claim(shifts.of(matrix, j), floor), !u64::from(j)];
        let pivot = !block::reduce(memory, own(k, h.columns).map(claim).fold([0; 2], better), better)[1] as u32;
        let (alpha, sums) = (h.at(k, pivot).load(), Sums::load_if(job, matrix, pivot, true));
        let tail = |factor: T::Real| {
            let values = own(k + 1, h.rows).map(|i| h.at(i, pivot).load().times_real(factor));
            block::reduce::<_, WARPS>(
                memory.cast(),
                values.fold(T::Real::ZERO, |sum, it| it.add_square_to(sum)),
                Add::add,
            )
        };
        let (mut factor, mut squares) = (T::Real::ONE, tail(T::Real::ONE));
        if is_faint(squares) {
            factor = magnification();
            squares = tail(factor);
        }
        let reflector = Reflector::new(alpha, squares, factor != T::Real::ONE);
        let mut estimate = Estimate::resumed(job.rcond, smallest, largest);
        let turn = estimate.admit(Crew { size: 1, stride: 1 }, k, sums.above, reflector.beta);
        if may_grow & (estimate.status != 0) & sums.are_above(floor) {
            floor = sums.raised_floor();
            continue;
        }
        for i in own(0, h.rows) {
            let (chosen, displaced) = (h.at(i, pivot).load(), h.at(i, k).load());
            let below = if i == k { T::of_real(reflector.beta) } else { chosen.times_real(factor) * reflector.scale };
            h.at(i, pivot).store(displaced);
            h.at(i, k).store(if i < k { chosen } else { below });
        }
        if thread_idx_x() == 0 {
            Sums::load_if(job, matrix, k, true).store_if(job, matrix, pivot, true);
            swap(permutation.matrix(matrix).at(k, 0), permutation.matrix(matrix).at(pivot, 0));
            swap(shifts.exponents.matrix(matrix).at(k, 0), shifts.exponents.matrix(matrix).at(pivot, 0));
            tau.matrix(matrix).at(k, 0).store(reflector.tau);
            rank.store_if(may_grow & (estimate.status == 0), i64::from(k) + 1);
            save(job, matrix, floor, estimate, turn);
        }
        return;
    }
}

#[inline(always)]
fn swap<V: crate::hw::Plain>(first: Global<V>, second: Global<V>) {
    let values = (first.load(), second.load());
    first.store(values.1);
    second.store(values.0);
}

/// Applies reflector `k` to the later columns, and brings their sums up to date.
#[inline(always)]
fn reflect<T: Element, const WARPS: usize>(job: Arguments<T>, matrix: u32, part: u32, k: u32) {
    let (h, tau) = (job.factors.h.matrix(matrix), job.factors.tau.matrix(matrix).at(k, 0).load());
    let (tails, turn) = (h.from(k + 1, 0), job.state.matrix(matrix).transposed().from(3, 0).load_column());
    for (j, crew) in own_columns::<T, WARPS>(job, part, k + 1) {
        let pair = |i, wanted| (tails.at(i, k).load_if(wanted), tails.at(i, j).load_if(wanted));
        let head = h.at(k, j).load_if(crew.leads());
        let (mut sums, mut product, mut left) = (Sums::load_if(job, matrix, j, crew.leads()), head, T::Real::ZERO);
        crew.for_each(tails.rows, pair, |_, (v, value)| product = v.conjugate().fma(value, product));
        let weight = -tau.conjugate() * crew.reduce(product, T::add);
        crew.for_each(tails.rows, pair, |i, (v, value)| {
            let value = v.fma(weight, value);
            tails.at(i, j).store(value);
            left = value.add_square_to(left);
        });
        h.at(k, j).store_if(crew.leads(), head + weight);
        sums.above.absorb(head + weight, turn);
        Sums { left: crew.reduce(left, Add::add), ..sums }.store_if(job, matrix, j, crew.leads());
    }
}
