//! The passes around pivoted factors that lead to the solution of least norm.
//!
//! Let K be the first `rank` rows of R, and c those of Qᵀ·B. With the columns' weights in the diagonal W, the solution
//! is W·u for the shortest u with K·W·u = c, which the QR of (K·W)ᴴ gives. Only the device knows the rank. So the
//! transpose has a column for every row of R, and those beyond the rank are zero, with a unit diagonal after its QR.

use super::Factors;
use super::rules::{is_spurious, weight};
use crate::poison::report_overflow;
use crate::scaling::passes::Shifts;
use crate::scaling::shifted;
use crate::tile::lines::{Line, Lines};
use crate::tile::{Batch, Element, Scalar};

/// The passes, in their order. In each, a line is a column of R, or its unknown.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Pass {
    /// Moves Kᴴ to `transpose`, and leaves in `h` only the rest of R.
    Split,
    /// After the QR of `transpose`: moves c to `unknowns`, above zeros.
    Restate,
    /// Turns u into W·u, and writes that to `x`, unscaled and in the order of A's columns.
    Scatter,
    /// Gives a failed matrix the rank 0 and the identity as its permutation. It needs only those and the status.
    Conclude,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub pass: Pass,
    pub lines: Lines,
    pub factors: Factors<T>,
    pub transpose: Batch<T>,
    /// Those of the columns of `transpose`.
    pub of_equations: Shifts,
    /// Qᵀ·B, and the shifts of its columns.
    pub sides: Batch<T>,
    pub of_sides: Shifts,
    pub unknowns: Batch<T>,
    pub x: Batch<T>,
    pub noise: T::Real,
    pub status: Batch<i32>,
}

#[inline(always)]
pub fn pass<T: Element>(job: Arguments<T>) {
    let line = job.lines.own();
    match job.pass {
        Pass::Split => split(job, line),
        Pass::Restate => restate(job, line),
        Pass::Scatter => scatter(job, line),
        Pass::Conclude => {
            let has_failed = line.leads() & (job.status.matrix(line.matrix).origin.load() != 0);
            job.factors.permutation.matrix(line.matrix).at(line.row, 0).store_if(has_failed, line.row.into());
            job.factors.rank.matrix(line.matrix).origin.store_if(has_failed & (line.row == 0), 0);
        }
    }
}

impl<T: Element> Factors<T> {
    #[inline(always)]
    fn rank_of(self, matrix: u32) -> u32 {
        self.rank.matrix(matrix).origin.load() as u32
    }

    /// At full rank there is only one solution, and equal weights give it most accurately.
    #[inline(always)]
    fn weight_of(self, matrix: u32, j: u32) -> T::Real {
        let is_full = self.rank_of(matrix) == self.h.first.columns;
        if is_full { T::Real::ONE } else { weight(-self.shifts.of(matrix, j), -self.shifts.of(matrix, 0)) }
    }
}

#[inline(always)]
fn split<T: Element>(job: Arguments<T>, line: Line) {
    let (Line { matrix, row: j, .. }, factors) = (line, job.factors);
    let (h, transpose, rank) = (factors.h.matrix(matrix), job.transpose.matrix(matrix), factors.rank_of(matrix));
    let squares =
        line.along(rank.min(j + 1)).map(|i| h.at(i, j).load()).fold(T::Real::ZERO, |sum, it| it.add_square_to(sum));
    let (norm, weight) = (line.reduce(squares, core::ops::Add::add).square_root(), factors.weight_of(matrix, j));
    for i in line.along(transpose.columns) {
        let element = h.at(i, j).load_if(i <= j);
        let exponents = [-factors.shifts.of(matrix, i), -factors.shifts.of(matrix, j)];
        let is_kept = (i < rank) & ((j < rank) | !is_spurious(element, norm, job.noise, exponents));
        transpose.at(j, i).store(if is_kept { element.conjugate().times_real(weight) } else { T::ZERO });
        h.at(i, j).store(if i < rank { T::ZERO } else { element });
    }
}

#[inline(always)]
fn restate<T: Element>(job: Arguments<T>, line: Line) {
    let Line { matrix, row: i, .. } = line;
    let (sides, transpose) = (job.sides.matrix(matrix), job.transpose.matrix(matrix));
    let is_kept = i < job.factors.rank_of(matrix);
    transpose.at(i, i).store_if(line.leads() & !is_kept & (i < transpose.columns), T::ONE);
    for side in line.along(sides.columns) {
        let value = shifted(sides.at(i, side).load_if(is_kept), job.of_equations.of(matrix, i));
        job.unknowns.matrix(matrix).at(i, side).store(value);
        sides.at(i, side).store_if(is_kept, T::ZERO);
    }
}

#[inline(always)]
fn scatter<T: Element>(job: Arguments<T>, line: Line) {
    let (Line { matrix, row: j, .. }, factors) = (line, job.factors);
    let (unknowns, weight) = (job.unknowns.matrix(matrix), factors.weight_of(matrix, j));
    let (column, mut finite) = (factors.permutation.matrix(matrix).at(j, 0).load() as u32, true);
    for side in line.along(unknowns.columns) {
        let scaled = unknowns.at(j, side).load().times_real(weight);
        let value = shifted(scaled, factors.shifts.of(matrix, j) - job.of_sides.of(matrix, side));
        unknowns.at(j, side).store(scaled);
        job.x.matrix(matrix).at(column, side).store(value);
        finite &= value.finite();
    }
    if !finite {
        report_overflow(job.status.matrix(matrix).origin);
    }
}
