//! Least squares whose weights are too far apart for QR, by Peters and Wilkinson's elimination, in f64.
//!
//! Sorting the rows would not do. A heavy row with a zero in an early column still needs column pivoting, and heavy rows
//! that depend on each other leave rounding errors that outweigh the light ones. Here:
//!
//! 1. [`equilibrate`] scales A's columns and then its rows, and keeps each row's weight apart as its *size*. The
//!    unweighted method finds the rank of that matrix, on which the weights have no bearing.
//! 2. [`eliminate`] subtracts columns from each other, with complete pivoting on the weighted entries, until D·A·T = L.
//!    That never mixes two rows. An entry that cancels to within its own rounding errors becomes exactly zero.
//! 3. L has a unit diagonal and nothing larger, so the planner solves its normal equations for y, and x = T·y. Each of
//!    their sums holds only terms of its own pivot's weight or less, so the order of the rows is of no account.
//! 4. [`restate`] leaves the reduced echelon form of A as the system, with x as its side. At full rank that is the
//!    identity. Otherwise the unweighted method finds from it the solution of least norm, or the dependent column.
//!
//! The rows of T that belong to pivots lie below those of the system, and take part in the same operations.

use super::system::Problem;
use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, rolled, sync_threads, thread_idx_x};
use crate::hw::warp::LANES;
use crate::scaling::passes::Shifts;
use crate::scaling::{EXPONENT_OF_ZERO, exponent, shifted};
use crate::tile::block::{self, Candidate, better};
use crate::tile::lines::{THREADS, stepping};
use crate::tile::{Batch, Element, Scalar, divide};

/// A sum that is smaller than this share of its terms counts as their rounding error.
pub const NOISE: f64 = 32.0 * f64::EPSILON;

/// Added to the diagonal of LᴴL, where a column beyond the rank has a zero. The others have 1 or more, and keep it.
pub const JITTER: f64 = 1e-30;

/// A value, and the magnitude of the terms that it was summed from, which is real.
pub type Entry<W> = [W; 2];

/// The entry of a value that is no sum.
#[inline(always)]
pub fn entry_of<W: Element>(value: W) -> Entry<W> {
    [value, W::of_real(value.magnitude())]
}

/// `entry − lead·ratio`, or an exact zero if that is noise.
#[inline(always)]
pub fn eliminated<W: Element<Real = f64>>(entry: Entry<W>, lead: Entry<W>, ratio: W) -> Entry<W> {
    let term = lead[0] * ratio;
    let (value, terms) =
        (entry[0] - term, entry[1].real_part().larger(lead[1].real_part() * ratio.magnitude()) + term.magnitude());
    if value.magnitude() <= NOISE * terms { [W::ZERO; 2] } else { [value, W::of_real(terms)] }
}

/// The state of the elimination. It has at most k steps, where k is the shorter side of the system.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tableau<W> {
    /// The equilibrated system, above k rows for T.
    pub entries: Batch<Entry<W>>,
    /// The factor by which each of the system's rows is weighted, until it has been a pivot and gets 0.
    pub sizes: Batch<f64>,
    /// Zeroed, and then the k columns of L above those of T.
    pub factors: Batch<W>,
    /// Zeroed, and then the weighted sides. Subtracting `factors`·y leaves the residuals above −x.
    pub remainders: Batch<W>,
    /// Zeroed, and then for each pivot's column its step, counted from 1.
    pub steps: Batch<u32>,
    /// Zeroed, and then for each step its pivot's column, counted from 1.
    pub pivots: Batch<u32>,
    /// The status of the equilibrated system.
    pub verdict: Batch<i32>,
    /// Its rank. If this has no rows, a status of 0 means that the rank is full.
    pub rank: Batch<i64>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub problem: Problem<T>,
    pub tableau: Tableau<T::Wide>,
    /// They bring the largest unweighted entry of each of A's columns near 1.
    pub columns: Shifts,
}

/// Each line is a row of the system.
#[inline(always)]
pub fn equilibrate<T: Element>(Arguments { problem, tableau, columns }: Arguments<T>) {
    let line = problem.lines.own();
    let (matrix, row, line) = (line.matrix, line.row, line.only_if(problem.is_stiff(line.matrix)));
    let (system, sides) = (problem.system.matrix(matrix), problem.sides.matrix(matrix));
    let exponents = line.along(system.columns).map(|j| exponent(system.at(row, j).load(), columns.of(matrix, j)));
    let largest = line.reduce(exponents.fold(EXPONENT_OF_ZERO, i32::max), i32::max);
    let lift = if largest == EXPONENT_OF_ZERO { 0 } else { -largest };
    for j in line.along(system.columns) {
        let value = system.at(row, j).load().converted::<T::Wide>();
        let entry = shifted(value, lift + columns.of(matrix, j));
        tableau.entries.matrix(matrix).at(row, j).store(entry_of(entry));
        system.at(row, j).store(shifted(value, lift).converted());
    }
    let root = problem.survey(matrix).root(problem.weight_of(matrix, row));
    tableau.sizes.matrix(matrix).at(row, 0).store_if(line.leads(), shifted(root, -lift));
    for j in line.along(sides.columns) {
        let value = sides.at(row, j).load();
        tableau.remainders.matrix(matrix).at(row, j).store(value.converted::<T::Wide>().times_real(root));
        sides.at(row, j).store(value * T::ZERO); // The verdict need only see whether it is finite.
    }
}

/// The best candidate of each warp. Its claim is an entry's weighted magnitude, and its place the row and column.
pub type Memory = [Candidate; (THREADS / LANES) as usize];

/// Round k does the step that round k − 1 chose, and chooses the next.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rounds<T: Element> {
    pub problem: Problem<T>,
    pub tableau: Tableau<T::Wide>,
    /// Two rows, for even and odd rounds, with a column for each of the blocks that share a matrix.
    pub candidates: Batch<Candidate>,
    /// Unless a block has its matrix to itself, a launch is one round.
    pub first: u32,
    pub end: u32,
    /// A block takes rows in tiles of 2^`width_bits` columns.
    pub width_bits: u32,
}

#[inline(always)]
pub fn eliminate<T: Element>(job: Rounds<T>) {
    let (Tableau { factors, verdict, rank, .. }, parts) = (job.tableau, job.candidates.first.columns);
    let (matrix, part) = divide(block_idx_x(), parts);
    if !job.problem.is_stiff(matrix) || verdict.matrix(matrix).origin.load() != 0 {
        return;
    }
    let steps = if rank.first.rows > 0 { rank.matrix(matrix).origin.cast().load() } else { factors.first.columns };
    let candidates = job.candidates.matrix(matrix);
    for round in rolled(job.first..job.end.min(steps + 1)) {
        let offered = stepping(thread_idx_x(), if round > 0 { parts } else { 0 }, THREADS);
        let pivot = best_of_block(offered.map(|part| candidates.at(!round % 2, part).load()).fold([0; 2], better));
        let next = best_of_block(step(job, matrix, part, round, pivot));
        candidates.at(round % 2, part).store_if(thread_idx_x() == 0, next);
        sync_threads(); // The next round reads what any thread has written.
    }
}

/// Eliminates the row of `pivot`, if that is not zero, from this thread's entries, and returns the best of them.
///
/// The pivot's row and column are read by all, and written by none.
#[inline(always)]
fn step<T: Element>(job: Rounds<T>, matrix: u32, part: u32, round: u32, pivot: Candidate) -> Candidate {
    let (entries, sizes) = (job.tableau.entries.matrix(matrix), job.tableau.sizes.matrix(matrix));
    let (factors, steps) = (job.tableau.factors.matrix(matrix), job.tableau.steps.matrix(matrix));
    let (width, height) = (1 << job.width_bits, THREADS >> job.width_bits);
    let first_row = part * height + (thread_idx_x() >> job.width_bits);
    let rows = |end| stepping(first_row, end, job.candidates.first.columns * height);

    // With no pivot, its row and column lie outside the matrix.
    let (is_step, pivot_row, pivot_column) = (pivot[0] != 0, (!pivot[1] >> 32) as u32, !pivot[1] as u32);
    let divisor = entries.at(pivot_row, pivot_column).load_if(is_step)[0];
    let (end, weighted) =
        (sizes.rows + if is_step { round } else { 0 }, T::Wide::along(f64::from_bits(pivot[0]), divisor));
    let is_new = |row: u32| is_step & (row + 1 == end);
    let lead_of = |row| if is_new(row) { [T::Wide::ONE; 2] } else { entries.at(row, pivot_column).load_if(is_step) };
    let size_of = |row: u32| sizes.at(row, 0).load_if((row < sizes.rows) & (row != pivot_row));

    let mut best = [0; 2];
    for column in stepping(thread_idx_x() & (width - 1), entries.columns, width) {
        if column == pivot_column {
            for row in rows(end) {
                let (lead, size) = (lead_of(row)[0], if row < sizes.rows { size_of(row) } else { 1.0 });
                factors.at(row, round - 1).store(if row == pivot_row {
                    T::Wide::ONE
                } else {
                    lead.times_real(size).divided_by(weighted)
                });
                if row == pivot_row {
                    sizes.at(row, 0).store(0.0);
                    steps.at(column, 0).store(round);
                    job.tableau.pivots.matrix(matrix).at(round - 1, 0).store(column + 1);
                }
            }
        } else if steps.at(column, 0).load() == 0 {
            let ratio =
                if is_step { entries.at(pivot_row, column).load()[0].divided_by(divisor) } else { T::Wide::ZERO };
            for row in rows(end) {
                let (size, lead) = (size_of(row), lead_of(row));
                let entry = eliminated(entries.at(row, column).load_if(!is_new(row)), lead, ratio);
                entries.at(row, column).store_if(is_step & (row != pivot_row), entry);
                let place = u64::from(row) << 32 | u64::from(column);
                best = better(best, [(size * entry[0].signed_size().magnitude()).to_bits(), !place]);
            }
        }
    }
    if best[0] == 0 { [0; 2] } else { best }
}

#[inline(always)]
fn best_of_block(best: Candidate) -> Candidate {
    block::reduce(dynamic_shared_mem::<Memory>(), best, better)
}

/// Each line is a row of the system. A matrix that the verdict has failed keeps its system, and fails again.
#[inline(always)]
pub fn restate<T: Element>(Arguments { problem, tableau, columns }: Arguments<T>) {
    let line = problem.lines.own();
    let (matrix, row) = (line.matrix, line.row);
    if !problem.is_stiff(matrix) || tableau.verdict.matrix(matrix).origin.load() != 0 {
        return;
    }
    let (system, sides) = (problem.system.matrix(matrix), problem.sides.matrix(matrix));
    let step_of = |j: u32| tableau.steps.matrix(matrix).at(j, 0).load_if(j < system.columns);
    // Where there are rows enough, each pivot goes on the diagonal, so that QR mixes no two unknowns.
    let is_wide = system.rows < system.columns;
    let pivot = if is_wide { tableau.pivots.matrix(matrix).at(row, 0).load().wrapping_sub(1) } else { row };
    let (is_used, below) = (step_of(pivot) > 0, system.rows + step_of(pivot) - 1);
    for j in line.along(system.columns) {
        let entry = tableau.entries.matrix(matrix).at(below, j).load_if(is_used & (step_of(j) == 0))[0];
        let value = shifted(-entry, columns.of(matrix, pivot) - columns.of(matrix, j));
        system.at(row, j).store(if is_used & (j == pivot) { T::ONE } else { value.converted() });
    }
    for j in line.along(sides.columns) {
        let remainder = tableau.remainders.matrix(matrix).at(below, j).load_if(is_used);
        sides.at(row, j).store(shifted(-remainder, columns.of(matrix, pivot)).converted());
    }
}
