//! The guards and the residual norms of least squares by the normal equations, with G = Aᴴ·A or A·Aᴴ in f64.
//!
//! G̃ is G scaled to a unit diagonal. The guards need only the diagonals of G and its inverse, whose products add up to the
//! trace of G̃⁻¹. That is the *growth*. docs/methods/normal-equations.md has the argument.

use crate::qr::gram::Guards;
use crate::qr::lopsided;
use crate::tile::lines::{Lines, THREADS};
use crate::tile::{Batch, Element, Scalar};
use crate::verdict::Verdict;

/// The growth less the order is Σ(1 − λ)²/λ over the eigenvalues of G̃. Up to this, each lies between 1/4 and 4.
pub const MOST_UNREFINED_EXCESS: f64 = 2.25;

/// A residual whose square is a smaller share of its side's would lose too many digits to the subtraction.
const LEAST_UNREFINED_SHARE: f64 = 1.0 / 8.0;

/// A column with the norms of the right-hand sides, or with their squares.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lengths {
    pub values: Batch<f64>,
    pub are_squared: bool,
}

impl Lengths {
    #[inline(always)]
    fn norm(self, matrix: u32, side: u32) -> f64 {
        let value = self.values.matrix(matrix).load_or_zero(side, 0);
        if self.are_squared { value.square_root() } else { value }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Judging<T: Element> {
    pub a: Batch<T>,
    pub gram: Batch<T::Wide>,
    /// It is NaN if Cholesky has failed.
    pub inverse: Batch<T::Wide>,
    pub sides: Lengths,
    /// What [`remainders`] has found. It has no rows for a wide A.
    pub residuals: Batch<T::Real>,
    pub most_growth: f64,
    /// Refuses the matrices that need another method.
    pub sound: Verdict,
    /// Refuses those of the others whose solution needs refinement in double precision. It may have no matrices.
    pub exact: Verdict,
    /// Receives 0.
    pub status: Batch<i32>,
    /// One for each matrix.
    pub lines: Lines,
}

/// A line walks down the diagonals and the sides of its matrix. A failed test adds NaN to a sum.
#[inline(always)]
pub fn judge<T: Element>(job: Judging<T>) {
    let line = job.lines.own();
    let (a, order) = (job.a.matrix(line.matrix), job.gram.first.rows);
    let unless = |holds: bool| if holds { 0.0 } else { f64::NAN };
    let (mut growth, mut excess, mut largest) = (0.0, 0.0, [0.0; 2]);
    let load = |j: u32, is_wanted: bool| {
        let diagonal = |square: Batch<T::Wide>| square.matrix(line.matrix).at(j, j).load_if(is_wanted).real_part();
        (a.at(j, j).load_if(is_wanted), [diagonal(job.gram), diagonal(job.inverse)])
    };
    let larger = |own: [f64; 2], other: [f64; 2]| [own[0].larger(other[0]), own[1].larger(other[1])];
    line.for_each(order, load, |_, (pivot, [squares, of_inverse])| {
        let has_tail = |has_sides| Guards::has_tail::<T>(pivot.converted(), squares, has_sides);
        growth += squares * of_inverse + unless(Guards::is_in_narrow_range::<T>(squares) & has_tail(false));
        excess += squares * of_inverse - 1.0 + unless(has_tail(true));
        largest = larger(largest, [squares, of_inverse]);
    });
    let residuals = job.residuals.matrix(line.matrix);
    let load = |side: u32, _| (job.sides.norm(line.matrix, side), residuals.load_or_zero(side, 0).to_f64());
    line.for_each(job.sides.values.first.rows, load, |side, (whole, left)| {
        growth += unless((whole == 0.0) | Guards::is_in_narrow_range::<T>(whole * whole));
        excess += unless((side >= residuals.rows) | (left * left >= LEAST_UNREFINED_SHARE * whole * whole));
    });

    let [growth, excess] = line.reduce([growth, excess], |own, other| [own[0] + other[0], own[1] + other[1]]);
    // No element of R exceeds the longest column, and no Rⱼⱼ² is under the reciprocal of G⁻¹ⱼⱼ.
    let [squares, of_inverse] = line.reduce(largest, larger);
    let is_lopsided = squares * of_inverse > lopsided::MOST_RATIO * lopsided::MOST_RATIO;
    let is_exact = (excess <= MOST_UNREFINED_EXCESS) & !is_lopsided;
    if line.leads() {
        let is_sound = growth <= job.most_growth;
        job.sound.record(line.matrix, !is_sound);
        if job.exact.refused.count > 0 {
            job.exact.record(line.matrix, is_sound & !is_exact);
        }
        job.status.matrix(line.matrix).origin.store(0);
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Remainders<T: Element> {
    pub sides: Lengths,
    /// Qᴴ·B.
    pub projections: Batch<T::Wide>,
    pub residuals: Batch<T::Real>,
    /// One for each side.
    pub lines: Lines,
}

/// √(‖b‖² − ‖Qᴴ·b‖²), in units of ‖b‖ so that no square underflows.
#[inline(always)]
pub fn remainders<T: Element>(job: Remainders<T>) {
    let line = job.lines.own();
    let (projections, whole) = (job.projections.matrix(line.matrix), job.sides.norm(line.matrix, line.row));
    let (unit, mut share) = (if whole >= f64::MIN_POSITIVE { 1.0 / whole } else { 0.0 }, 0.0);
    let load = |j: u32, is_wanted: bool| projections.at(j, line.row).load_if(is_wanted);
    line.for_each(projections.rows, load, |_, value| share = value.times_real(unit).add_square_to(share));
    let left = whole * (1.0 - line.reduce(share, |own, other| own + other)).larger(0.0).square_root();
    job.residuals.matrix(line.matrix).at(line.row, 0).store_if(line.leads(), T::Real::rounded_from(left));
}

crate::entry::kernels! {
    /// The instances of [`judge`].
    pub fn judging -> Judging<T> {
        f32 {
            normal_judge_f32: threads THREADS, blocks 2, shared () => judge;
        }
        f64 {
            normal_judge_f64: threads THREADS, blocks 2, shared () => judge;
        }
        c64 {
            normal_judge_c64: threads THREADS, blocks 2, shared () => judge;
        }
        c128 {
            normal_judge_c128: threads THREADS, blocks 2, shared () => judge;
        }
    }

    /// The instances of [`remainders`].
    pub fn subtracting -> Remainders<T> {
        f32 {
            normal_remainders_f32: threads THREADS, blocks 4, shared () => remainders;
        }
        f64 {
            normal_remainders_f64: threads THREADS, blocks 4, shared () => remainders;
        }
        c64 {
            normal_remainders_c64: threads THREADS, blocks 4, shared () => remainders;
        }
        c128 {
            normal_remainders_c128: threads THREADS, blocks 4, shared () => remainders;
        }
    }
}
