//! Least squares in the launch that factors.
//!
//! Shared memory holds A = Q·R·D, where D is the diagonal of the columns' scales. The solution is D⁻¹·R⁻¹·Qᴴ·b. A wide
//! matrix is factored as its adjoint, and its solution of least norm is Q·R⁻ᴴ·D⁻¹·b.
//!
//! The team's warps take a few right-hand sides in turn, or its crews many, and the last warp also estimates the condition.
//!
//! Square systems are launched twice. The second launch solves again, with their rows scaled, those that the first
//! refused for their rank, and a block that has none leaves at once.

use super::householder;
use super::inset::Inset;
use super::many_sides;
use super::refinement::refine;
use super::row_scaling;
use super::shape::Shape;
use super::shared_matrix::SharedMatrices;
use super::team::Team;
use super::vector::{Factors, MOST_SLOTS, RowShifts, Vector};
use crate::element::Tag;
use crate::hw::thread::{rolled_by, sync_threads_or};
use crate::hw::warp::{warp_any, warp_shuffle_xor};
use crate::poison::{NOT_FINITE, OVERFLOW, after_second_attempt};
use crate::scaling::{Window, shifted};
use crate::solve::condition::{Column, Estimate};
use crate::tile::{Batch, Element, Scalar};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    /// The matrices, or their adjoints if `wide`.
    pub a: Batch<T>,
    pub b: Batch<T>,
    pub x: Batch<T>,
    pub residuals: Batch<T::Real>,
    pub status: Batch<i32>,
    pub rcond: T::Real,
    pub wide: bool,
    pub second_attempt: bool,
    /// Whether the sides go to crews, not warps. The matrix is not wide, and it is the first attempt.
    pub by_crews: bool,
}

#[doc(alias = "gels")]
pub fn solve<T: Element, S: Shape>(job: Arguments<T>) {
    let Arguments { a, b, x, residuals, rcond, wide, second_attempt, .. } = job;
    let team = Team::<T, S>::new(S::margin(a.first.rows, a.first.columns));
    let first_status = || team.own(job.status).origin.load_if(second_attempt & team.is_in(job.status));
    if second_attempt && !sync_threads_or(first_status() > 0) {
        return;
    }
    SharedMatrices::<T, S>::new().load(a, team.margin);
    if second_attempt {
        row_scaling::scale(team, team.inset(team.own(a)));
    }
    householder::factor(team, a.first);
    team.sync();
    let factors = Factors::new(team, a.first.columns);
    // A team whose first attempt stands goes through the second with its block, and stores nothing.
    let refused = first_status();
    let stores = team.is_in(job.status) & (!second_attempt | (refused > 0));
    let stored_rows = if stores { u32::MAX } else { 0 };
    let is_square = a.first.rows == a.first.columns;
    let [a, b, x] = [team.own(a), team.own(b), team.own(x).top(stored_rows)].map(|matrix| team.inset(matrix));
    let (residuals, sides) = (team.own(residuals).top(stored_rows), b.matrix.columns);
    let (warps, leads) = (S::TEAM / S::SPAN, Vector::<T, S>::CREW.member() == 0);

    // This branch stays well away from the barrier below. Next to it, LLVM copies the barrier into both arms, and the
    // block no longer meets at one instruction.
    let judges = team.warp == warps - 1;
    let deficient =
        if judges && warp_any(!has_clearly_full_rank(factors, rcond)) { rank_status(factors, rcond) } else { 0 };

    let rows = second_attempt.then(|| row_scaling::of_rows::<T, S>(a));
    let (mut side, mut finite, mut fits) = (team.warp, team.has_finite_columns(), true);
    if job.by_crews {
        let [is_finite, all_fit] = many_sides::solve(team, factors.end, [job.b, job.x], job.residuals);
        (side, finite, fits) = (sides, finite & is_finite, all_fit);
    }
    while side < sides {
        let b = Vector::<T, S>::load(b, side);
        finite &= b.is_finite();
        let (solution, residual) =
            if wide { (least_norm(factors, b), T::Real::ZERO) } else { best_fit(factors, a, is_square, rows, b) };
        fits &= solution.is_finite() & residual.finite();
        solution.store(x, side);
        residuals.at(side, 0).store_if(leads & residuals.contains(side, 0), residual);
        side += warps;
    }

    let verdict = match (team.sync_all(finite), deficient, team.sync_all(fits)) {
        (false, ..) => NOT_FINITE,
        (_, 0, false) => OVERFLOW,
        _ => after_second_attempt(refused, deficient),
    };
    if judges {
        team.own(job.status).origin.store_if(leads & stores, verdict);
        if verdict != 0 {
            for side in 0..sides {
                Vector::<T, S>::from_fn(|_, _| T::NAN).store(x, side);
                residuals.at(side, 0).store_if(leads & residuals.contains(side, 0), T::Real::NAN);
            }
        }
    }
}

/// The x that minimises ‖a·x − b‖, and that norm. `rows` are the shifts that the factored matrix's rows were given.
fn best_fit<T: Element, S: Shape>(
    factors: Factors<T, S>,
    a: Inset<T>,
    is_square: bool,
    rows: Option<RowShifts>,
    b: Vector<T, S>,
) -> (Vector<T, S>, T::Real) {
    let (b, shift) = rows.map_or_else(|| b.scaled_into(Window::moderate::<T>()), |rows| b.top_scaled_by(rows));
    let rotated = factors.q_transposed_times(b);
    let rest = Vector::from_fn(|slot, row| if row < factors.end { T::ZERO } else { rotated.slots[slot] });
    let x = factors.solve(rotated);
    // Refinement reads A again, and is meant for those who chose f64 because they want every digit.
    let x = if T::TAG.is_double() { refine(factors, a, rows, b, x, (!is_square).then_some(rest)) } else { x };
    let columns = rows.map_or([0; MOST_SLOTS], |rows| row_scaling::of_columns::<T, S>(a, rows));
    let unscaled =
        |slot: usize, j| shifted(x.slots[slot], columns[slot] - shift - factors.shared.head(j).scale.exponent());
    let (rest, rest_shift) = rest.scaled_into(Window::UNIT);
    (Vector::top(factors.end, unscaled), shifted(rest.dot(rest).real_part().square_root(), -rest_shift - shift))
}

/// The shortest x for which aᵀ·x = b.
fn least_norm<T: Element, S: Shape>(factors: Factors<T, S>, b: Vector<T, S>) -> Vector<T, S> {
    let mut rows = [0; MOST_SLOTS];
    for slot in 0..Vector::<T, S>::TOP_SLOTS {
        rows[slot] = -factors.shared.head(Vector::<T, S>::index(slot).min(S::COLUMNS - 1)).scale.exponent();
    }
    let (b, shift) = b.top_scaled_by(rows);
    let x = factors.q_times(factors.solve_transposed(b));
    Vector::from_fn(|slot, _| shifted(x.slots[slot], -shift))
}

/// Whether R's determinant alone shows that [`rank_status`] would be 0, which spares that chain.
///
/// With n columns of unit norm, no singular value of any leading block is below |det|/√e (Hong and Pan) or above √n.
/// Tiny teams have short chains, and do not try. Nor does complex128, whose kernels are as long as any may be.
fn has_clearly_full_rank<T: Element, S: Shape>(factors: Factors<T, S>, rcond: T::Real) -> bool {
    if S::SPAN < 8 || T::TAG == Tag::C128 {
        return false;
    }
    let mut squared = T::Real::ONE;
    for slot in 0..Vector::<T, S>::TOP_SLOTS {
        let (column, diagonal) = (Vector::<T, S>::index(slot), factors.diagonal.slots[slot]);
        let (rows, mut above) = (if column < factors.end { column } else { 0 }, T::Real::ZERO);
        for top in rolled_by(factors.margin & !3..rows, 4) {
            let run = factors.shared.run(top, column);
            above = (0..4).fold(above, |sum, i| if top + (i as u32) < rows { run[i].add_square_to(sum) } else { sum });
        }
        let share = diagonal * diagonal * diagonal.fma(diagonal, above).quick_reciprocal();
        squared *= if column < factors.end { share } else { T::Real::ONE };
    }
    let squared = Vector::<T, S>::CREW.reduce(squared, |product, partner| product * warp_shuffle_xor(product, partner));
    // The 11 is 4e: a factor of 2 in the condition is to spare.
    let least = T::Real::from_f64(11.0 * f64::from(factors.end - factors.margin)) * rcond * rcond;
    squared > least.larger(T::Real::power_of_two(-T::Real::MAX_EXPONENT / 2))
}

fn rank_status<T: Element, S: Shape>(factors: Factors<T, S>, rcond: T::Real) -> i32 {
    let mut estimate = Estimate::new(rcond);
    let mut squares = Vector::<T::Real, S>::from_fn(|_, _| T::Real::ZERO);
    let [mut small, mut large] = [Vector::<T, S>::from_fn(|_, _| T::ZERO); 2];
    for j in factors.columns() {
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
    (estimate.status - factors.margin as i32).max(0)
}
