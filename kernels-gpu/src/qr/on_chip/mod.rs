//! Householder QR of matrices that fit on chip, and what follows from it, in one launch.
//!
//! A *team* of threads takes a matrix: one thread, part of a warp, a warp or a block, as the [`Shape`] has it. The
//! matrix passes through shared memory into the team's registers, and each column returns to shared memory when it
//! becomes a reflector. From there the team writes H and tau, or R and Q, or solves a least-squares problem.

mod householder;
mod inset;
pub mod instances;
pub mod least_squares;
mod many_sides;
mod refinement;
mod row_scaling;
pub mod shape;
mod shared_matrix;
mod team;
mod vector;

use crate::hw::thread::{rolled, sync_threads};
use crate::hw::warp::warp_any;
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::tile::{Batch, Element, Scalar};
use shape::{MOST_WIDTH, Shape};
use shared_matrix::{Head, SharedMatrices};
use team::Team;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub a: Batch<T>,
    /// H, or R if `explicit`. It may be `a`.
    pub triangle: Batch<T>,
    /// tau, or Q if `explicit`. Q has no columns if it is not wanted.
    pub orthogonal: Batch<T>,
    pub status: Batch<i32>,
    pub explicit: bool,
    /// Whether R's diagonal is made non-negative.
    pub positive: bool,
}

pub fn factor<T: Element, S: Shape>(Arguments { a, triangle, orthogonal, status, explicit, positive }: Arguments<T>) {
    let margin = S::margin(a.first.rows, a.first.columns.max(orthogonal.first.columns));
    let (matrices, team) = (SharedMatrices::<T, S>::new(), Team::<T, S>::new(margin));
    matrices.load(a, margin);
    householder::factor(team, a.first);
    // No element of R exceeds its column's 1-norm, which is less than 12·ROWS times the column's scale.
    let is_safe =
        team.sync_all(team.has_scales_below(T::Real::power_of_two(T::Real::MAX_EXPONENT - 4 - S::ROWS.ilog2() as i32)));
    let verdict = if warp_any(!is_safe) { judge(team, margin + a.first.rows) } else { 0 };
    team.own(status).origin.store_if(team.thread() == 0 && team.is_in(status), verdict);
    let q = (explicit && orthogonal.first.columns > 0).then(|| householder::form_q(team, a.first, positive));
    if !explicit {
        let tau = team.inset(team.own(orthogonal));
        team.for_each_column(|j| tau.store_inside(j, 0, team.shared.head(j).tau()));
    }
    team.sync(); // Other threads may still be reading the reflectors.
    unscale(team, margin + triangle.first.rows, explicit, positive);
    matrices.store(triangle, margin);
    if let Some(q) = q {
        sync_threads(); // The whole block copies each matrix out.
        q.store();
        matrices.store(orthogonal, margin);
    }
}

/// The status of a factored matrix in the first `rows` rows of the room. On a failure it sets every column's scale to NaN, which spreads to
/// all results.
fn judge<T: Element, S: Shape>(team: Team<T, S>, rows: u32) -> i32 {
    core::hint::cold_path();
    let mut fits = true;
    team.for_each_column(|column| {
        let head = team.shared.head(column);
        let larger = |largest: T::Real, row| largest.larger(team.shared.at(row, column).load().magnitude());
        fits &= (rolled(0..rows.min(column)).fold(head.diagonal.magnitude(), larger) * head.scale).finite();
    });
    let (finite, fits) = (team.sync_all(team.has_finite_columns()), team.sync_all(fits));
    if !(finite & fits) {
        team.for_each_column(|column| {
            team.shared.set_head(column, Head { scale: T::Real::NAN, ..team.shared.head(column) })
        });
    }
    team.sync();
    match (finite, fits) {
        (false, _) => NOT_FINITE,
        (_, false) => OVERFLOW,
        _ => 0,
    }
}

/// Turns a factored matrix in the first `rows` rows of the room into R if `explicit`, or else into LAPACK's H.
fn unscale<T: Element, S: Shape>(team: Team<T, S>, rows: u32, explicit: bool, positive: bool) {
    let (mut heads, mut below) = ([team.shared.head(team.column(0)); MOST_WIDTH], [T::ZERO; MOST_WIDTH]);
    for slot in 0..S::WIDTH {
        heads[slot] = team.shared.head(team.column(slot));
        below[slot] = if explicit { T::ZERO } else { heads[slot].inverse_pivot() };
    }
    for run in 0..S::RUNS {
        // The R of a tall matrix has fewer rows. Testing at one run only keeps the others free of branches.
        if run == S::COLUMNS.div_ceil(S::ROUND) as usize && run as u32 * S::ROUND >= rows {
            break;
        }
        let mut runs = [[T::ZERO; 4]; MOST_WIDTH];
        for slot in 0..S::WIDTH {
            runs[slot] = team.shared.run(team.row(run), team.column(slot));
        }
        for slot in 0..S::WIDTH {
            let (column, head) = (team.column(slot), heads[slot]);
            for i in 0..4 {
                let row = team.row(run) + i as u32;
                let (mut value, mut factor) = (runs[slot][i], below[slot]);
                if S::reaches_triangle(run, slot) && row <= column {
                    (value, factor) =
                        (if row == column { T::of_real(head.diagonal) } else { value }, T::of_real(head.scale));
                }
                runs[slot][i] = value.fma(factor, head.poison());
            }
            team.shared.set_run(team.row(run), column, runs[slot]);
        }
    }
    if positive {
        team.sync();
        team.for_each_column(|column| {
            for row in 0..rows.min(column + 1) {
                let element = team.shared.at(row, column);
                element.store(element.load().times_real(team.shared.head(row).sign()));
            }
        });
    }
}
