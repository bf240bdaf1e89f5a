//! Least squares in the launch that factors.
//!
//! The stage holds A = Q·R·D, where D is the diagonal of the columns' scales. The solution is D⁻¹·R⁻¹·Qᵀ·b. A wide
//! matrix is factored as its transpose, and its solution of least norm is Q·R⁻ᵀ·D⁻¹·b.
//!
//! The team's warps take the right-hand sides in turn, and the last warp also estimates the condition.

use super::householder;
use super::refinement::refine;
use super::shape::Shape;
use super::shared_matrix::SharedMatrices;
use super::team::Team;
use super::vector::{Factors, Vector};
use crate::solve::condition::{Column, Estimate};
use crate::tile::{Batch, Matrix, Scalar};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// The matrices, or their transposes if `wide`.
    pub a: Batch<T>,
    pub b: Batch<T>,
    pub x: Batch<T>,
    pub residuals: Batch<T>,
    pub status: Batch<i32>,
    pub rcond: T,
    pub wide: bool,
}

#[doc(alias = "gels")]
pub fn solve<T: Scalar, S: Shape>(Arguments { a, b, x, residuals, status, rcond, wide }: Arguments<T>) {
    let team = Team::<T, S>::new();
    SharedMatrices::<T, S>::new().load(a);
    let mut finite = householder::factor(team, a.first);
    let factors = Factors::new(team.shared, a.first.columns);
    let (a, b, x, residuals) = (team.own(a), team.own(b), team.own(x), team.own(residuals));
    let (warps, leads) = (S::TEAM / S::SPAN, Vector::<T, S>::CREW.member() == 0);

    // This branch stays well away from the barrier below. Next to it, LLVM copies the barrier into both arms, and the
    // block no longer meets at one instruction.
    let judges = team.warp == warps - 1;
    let deficient = if judges { rank_status(factors, rcond) } else { 0 };

    let mut side = team.warp;
    while side < b.columns {
        let b = Vector::<T, S>::load(b, side);
        finite &= b.fold(true, |finite, _, element| finite & element.finite());
        let (solution, residual) = if wide { (least_norm(factors, b), T::ZERO) } else { best_fit(factors, a, b) };
        solution.store(x, side);
        residuals.at(side, 0).store_if(leads & residuals.contains(side, 0), residual);
        side += warps;
    }

    let verdict = if team.sync_all(finite) { deficient } else { -1 };
    if judges {
        team.own(status).origin.store_if(leads & team.is_in(status), verdict);
        if verdict != 0 {
            for side in 0..b.columns {
                Vector::<T, S>::from_fn(|_, _| T::NAN).store(x, side);
                residuals.at(side, 0).store_if(leads & residuals.contains(side, 0), T::NAN);
            }
        }
    }
}

/// The x that minimises ‖a·x − b‖, and that norm.
fn best_fit<T: Scalar, S: Shape>(factors: Factors<T, S>, a: Matrix<T>, b: Vector<T, S>) -> (Vector<T, S>, T) {
    let (b, exponent) = normalised(b);
    let rotated = factors.q_transposed_times(b);
    let rest = Vector::from_fn(|slot, row| if row < factors.columns { T::ZERO } else { rotated.slots[slot] });
    let mut x = factors.solve(rotated);
    // Refinement reads A again, and is meant for those who chose f64 because they want every digit.
    if size_of::<T>() == 8 {
        x = refine(factors, a, b, x, factors.q_times(rest));
    }
    let x = Vector::top(factors.columns, |slot, j| {
        // The whole change of scale may be out of range when the result is not.
        let change = exponent - factors.shared.head(j).scale.exponent();
        x.slots[slot] * T::power_of_two(change / 2) * T::power_of_two(change - change / 2)
    });
    let (rest, rest_exponent) = normalised(rest);
    (x, rest.dot(rest).square_root() * T::power_of_two(rest_exponent) * T::power_of_two(exponent))
}

/// The shortest x for which aᵀ·x = b.
fn least_norm<T: Scalar, S: Shape>(factors: Factors<T, S>, b: Vector<T, S>) -> Vector<T, S> {
    let scaled = |slot: usize, j| b.slots[slot] * T::power_of_two(-factors.shared.head(j).scale.exponent());
    let (b, exponent) = normalised(Vector::top(factors.columns, scaled));
    factors.q_times(factors.solve_transposed(b)).times(T::power_of_two(exponent))
}

/// `vector` as one whose largest element is near 1, times 2 to an exponent.
fn normalised<T: Scalar, S: Shape>(vector: Vector<T, S>) -> (Vector<T, S>, i32) {
    let largest = vector.fold(1 - T::MAX_EXPONENT, |largest, _, element| largest.max(element.exponent()));
    let exponent = Vector::<T, S>::CREW.largest(largest).min(T::MAX_EXPONENT - 1);
    (vector.times(T::power_of_two(-exponent)), exponent)
}

fn rank_status<T: Scalar, S: Shape>(factors: Factors<T, S>, rcond: T) -> i32 {
    let mut estimate = Estimate::new(rcond);
    let [mut squares, mut small, mut large] = [Vector::<T, S>::from_fn(|_, _| T::ZERO); 3];
    for j in 0..factors.columns {
        let (row, column) =
            (factors.row(j), Column { squares: squares.beside(j), small: small.beside(j), large: large.beside(j) });
        let turn = estimate.admit(Vector::<T, S>::CREW, j, column, factors.diagonal.beside(j));
        for slot in 0..Vector::<T, S>::TOP_SLOTS {
            let mut column =
                Column { squares: squares.slots[slot], small: small.slots[slot], large: large.slots[slot] };
            column.absorb(row.slots[slot], turn);
            (squares.slots[slot], small.slots[slot], large.slots[slot]) = (column.squares, column.small, column.large);
        }
    }
    estimate.status
}
