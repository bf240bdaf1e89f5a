//! The launches after the system is solved: the weighted residuals without the ridge, their norms, and the status.

use super::stiff::NOISE;
use super::system::Problem;
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::shifted;
use crate::tile::lines::Lines;
use crate::tile::{Batch, Element, Scalar};

/// The elements in one line of [`norms`].
pub const SUMMED: u32 = 1024;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub problem: Problem<T>,
    /// The system's solution, with any slack.
    pub solution: Batch<T>,
    /// What the stiff stage has left of the sides.
    pub remainders: Batch<T::Wide>,
    /// Shaped as B. Of a complex residual it receives the absolute value.
    pub residuals: Batch<T::Real>,
}

/// The residual of a stiff row, given its `remainder`, and the weighted magnitude of the `terms` of b − a·x.
///
/// The rounding of x alone, times a heavy row's weight, could outweigh every light row. So could that of the remainder.
#[inline(always)]
pub fn of_stiff_row(remainder: f64, terms: f64) -> f64 {
    if remainder.magnitude() <= NOISE * terms { 0.0 } else { remainder }
}

/// Each line is one element of B.
#[inline(always)]
pub fn weigh<T: Element>(Arguments { problem, solution, remainders, residuals }: Arguments<T>) {
    let line = problem.lines.own();
    let (matrix, row, side) = (line.matrix, line.row, line.column);
    let (a, x, system_row) = (problem.a.matrix(matrix), solution.matrix(matrix), problem.ridge_rows() + row);
    let weight = problem.weight_of(matrix, system_row);
    let counted = line.only_if(weight > 0.0);

    let b = problem.b.matrix(matrix).at(row, side).load_if(counted.leads()).converted::<T::Wide>();
    let mut sums = [b, T::Wide::of_real(b.magnitude())];
    for j in counted.only_if(problem.slack() == 0).along(a.columns) {
        let term = a.at(row, j).load().converted::<T::Wide>() * x.at(j, side).load().converted();
        sums = [sums[0] - term, sums[1] + T::Wide::of_real(term.magnitude())];
    }
    let [difference, terms] = line.reduce(sums, |own, other| [own[0] + other[0], own[1] + other[1]]);
    if line.leads() {
        let residual = if !counted.exists {
            0.0
        } else if problem.slack() > 0 {
            problem.ridge_of(matrix, 0).square_root() * x.at(row, side).load().converted::<T::Wide>().signed_size()
        } else if problem.is_stiff(matrix) {
            let remainder = remainders.matrix(matrix).at(system_row, side).load().signed_size();
            of_stiff_row(shifted(remainder, -problem.survey(matrix).shift()), weight.square_root() * terms.real_part())
        } else {
            weight.square_root() * difference.signed_size()
        };
        residuals.matrix(matrix).at(row, side).store(T::Real::from_f64(residual));
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Norms<T> {
    pub source: Batch<T>,
    /// Each element is the norm of [`SUMMED`] elements of that row of the source.
    pub target: Batch<T>,
    pub lines: Lines,
}

/// Each line is one element of the target.
#[inline(always)]
pub fn norms<T: Scalar<Real = T>>(Norms { source, target, lines }: Norms<T>) {
    let line = lines.own();
    let part = source.matrix(line.matrix).from(line.row, line.column * SUMMED);
    let values = || line.along(part.columns.min(SUMMED)).map(|j| part.at(0, j).load());
    let largest = line.reduce(values().fold(T::ZERO, |largest, value| largest.larger(value.magnitude())), T::larger);
    let scale = T::power_of_two(-largest.exponent());
    let squares = values().fold(T::ZERO, |sum, value| (value * scale).fma(value * scale, sum));
    let norm = line.reduce(squares, |own, other| own + other).square_root() / scale;
    target.matrix(line.matrix).at(line.row, line.column).store_if(line.leads(), norm);
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Conclusion<T: Element> {
    pub problem: Problem<T>,
    pub norms: Batch<T::Real>,
    /// The status of the equilibrated system, for a stiff matrix.
    pub verdict: Batch<i32>,
    pub status: Batch<i32>,
    /// It may have no rows.
    pub rank: Batch<i64>,
}

/// Reports the overflows that the unweighted method could not see, or took for input that is not finite. Each line is a
/// matrix.
#[inline(always)]
pub fn conclude<T: Element>(Conclusion { problem, norms, verdict, status, rank }: Conclusion<T>) {
    let line = problem.lines.own();
    let (matrix, norms) = (line.matrix, norms.matrix(line.matrix));
    let faults = line.along(norms.rows).fold(0, |faults, side| faults | u32::from(!norms.at(side, 0).load().finite()));
    let fits = line.reduce(faults, u32::max) == 0;
    if line.leads() {
        let status = status.matrix(matrix).origin;
        let was_finite = problem.is_stiff(matrix) && verdict.matrix(matrix).origin.load() == 0;
        let overflows = if status.load() == NOT_FINITE { was_finite } else { (status.load() == 0) & !fits };
        status.store_if(overflows, OVERFLOW);
        rank.matrix(matrix).origin.cast().store_if(overflows & (rank.first.rows > 0), 0_u64);
    }
}
