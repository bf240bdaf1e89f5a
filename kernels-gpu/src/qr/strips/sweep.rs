//! One warp's [sweep](crate::qr::gram) of a panel's Gram matrix G and its first band, the *head*, which also gives T.
//!
//! A lane holds a column of G, or in the warp's upper half one of the head. A step takes a multiple of the pivot column from
//! each, moves the rows up by one, so that the loop is rolled, and puts the finished row last. What is finished is reused:
//!
//! | | finished rows | finished columns |
//! |---|---|---|
//! | the head | X, from rows of the identity | Tᴴ = V₁⁻¹·Uᴴ, by forward substitution |
//! | G | U = −W·R⁻¹, from rows of W | |
//!
//! Here V₁·W is the LU factorisation of the head less R, which is what the steps do to the head. X and U are held with ones on
//! their diagonals, and a column of Tᴴ as a multiple of what its lane held when it was finished.

use super::reflectors::Triangles;
use super::team::Team;
use super::tile::{SIDE, Square};
use crate::householder::{Norm, reciprocal};
use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, rolled};
use crate::hw::warp::{lane_id, sync_warp, warp_any, warp_shuffle_idx, warp_shuffle_xor};
use crate::qr::gram::Guards;
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Crew, Element, Scalar};
use core::array::from_fn;
use core::hint::select_unpredictable as choose;

const LENGTH: usize = SIDE as usize;

/// An upper triangle, column after column.
pub struct Triangle<T>([T; LENGTH * (LENGTH + 1) / 2]);

impl<T: Element> Shared<Triangle<T>> {
    fn element(self, row: u32, column: u32) -> Shared<T> {
        self.cast::<T>().offset(column * (column + 1) / 2 + row)
    }

    pub fn or_zero(self, row: u32, column: u32) -> T {
        self.element(row, column).load_or(row <= column, T::ZERO)
    }
}

/// Tells whether the guards hold. X takes the place of `gram`, and the team gets R as its triangle, and each [column](super::panel::Column) as a pair.
#[doc(alias = "orhr_col")]
pub fn run<T: Element>(
    team: &Team<T>,
    gram: Shared<Square<f64>>,
    head: Shared<Square<T>>,
    triangles: Triangles<T>,
) -> bool {
    const { assert!(size_of::<Triangle<T::Wide>>() <= size_of::<Square<f64>>()) };
    let lane = compiler_barrier(lane_id());
    let (own, of_head, zero) = (lane % SIDE, lane >= SIDE, T::Wide::ZERO);
    let mut column: [T::Wide; LENGTH] = from_fn(|row| {
        let (sum, difference) = (gram.element(row as u32, own).load(), gram.element(own, row as u32).load());
        let real = if T::IS_COMPLEX { 0.5 * (sum + difference) } else { sum };
        choose(of_head, head.element(row as u32, own).load().converted(), T::Wide::of_parts(real, sum - real))
    });
    let squares = gram.element(own, own).load();
    let mut is_sound = Guards::is_in_range::<T>(squares);
    // Of the lane's own step, 1/β, the unit of its column of Tᴴ, and what turns an element of U into that unit.
    let (mut own_inverse, mut unit, mut to_unit) = (0.0, zero, zero);
    // In G's lanes, the squares of a row of X·diag(1/β), beside the diagonal.
    let mut row_squares = 0.0;

    for step in rolled(0..SIDE) {
        let (is_pivot, is_finished, pivots) = (own == step, own < step, team.pivot_columns(step % 2));
        let of_half = |is_head: bool| pivots.at(is_head.into());
        if is_pivot {
            for four in 0..LENGTH / 4 {
                store_four(of_half(of_head).at(4 * four as u32), from_fn(|i| column[4 * four + i]));
            }
        }
        sync_warp();
        let other = warp_shuffle_xor(column[0], SIDE);
        let (g, p) = choose(of_head, (other, column[0]), (column[0], other));
        let (pivot_squares, alpha) = (warp_shuffle_idx(g.real_part(), step), warp_shuffle_idx(p, step));
        // The head's lanes get an element of U, and G's one of X.
        let crossed = of_half(!of_head).at(own.wrapping_sub(step) % SIDE).load();

        is_sound &= Guards::has_tail::<T>(alpha, pivot_squares, false);
        let Norm { rough, norm, inverse } = Norm::of(pivot_squares);
        let [rough, beta, inverse_beta] = [rough, norm, inverse].map(|it| it.with_sign_of(-alpha.real_part()));
        let [rough, divisor] = [rough, beta].map(|beta| alpha - T::Wide::of_real(beta));
        let inverse = match T::IS_COMPLEX {
            true => divisor.conjugate().times_real(reciprocal(divisor.absolute_square(), rough.absolute_square())),
            false => T::Wide::of_real(reciprocal(divisor.real_part(), rough.real_part())),
        };
        let (r, tau) = (g.times_real(inverse_beta), divisor.times_real(-inverse_beta));
        let w = choose(is_finished, (to_unit * crossed.conjugate()).fma_real(inverse_beta, p), p - r);
        let (of_w, of_r) = (w * inverse, r.times_real(inverse_beta));
        let multiplier = choose(is_pivot | (is_finished & !of_head), zero, choose(of_head, of_w, of_r));
        for four in 0..LENGTH / 4 {
            let pivot = load_four(of_half(of_head).at(4 * four as u32));
            for row in (4 * four).max(1)..4 * (four + 1) {
                column[row - 1] = pivot[row % 4].fma(-multiplier, column[row]);
            }
        }
        column[LENGTH - 1] = choose(of_head, -of_w, of_w - of_r);

        let of_t = choose(is_finished, unit * w, choose(is_pivot, tau.conjugate(), zero));
        triangles.store_adjoint_if(of_head, step, own, of_t.converted());
        let r = choose(is_pivot, T::Wide::of_real(beta), r);
        team.triangle().element(step, own).store_if(!of_head, r.converted());
        let x = choose(is_pivot, T::Wide::ONE, crossed);
        gram.cast::<Triangle<T::Wide>>().element(own, step).store_if(!of_head & (own <= step), x);
        team.pair(step).store_if(lane == 0, [inverse.converted(), tau.converted()]);
        row_squares = choose(is_finished, crossed.times_real(inverse_beta).add_square_to(row_squares), 0.0);
        (own_inverse, unit, to_unit) = choose(
            is_pivot,
            (inverse_beta, -tau.conjugate() * inverse, divisor.times_real(-beta)),
            (own_inverse, unit, to_unit),
        );
    }

    // For a column of unit norm, this is the diagonal of Z and the inverse of that of R.
    let diagonal = own_inverse.magnitude() * Norm::of(squares).norm;
    let total = |share: f64| Crew::WARP.sum(choose(of_head, 0.0, share));
    let of_diagonal = if T::TAG.is_double() { diagonal - 1.0 } else { diagonal };
    let of_z = total(of_diagonal.add_square_to(row_squares * squares));
    let holds = match T::TAG.is_double() {
        true => Guards::hold_near_identity(total(2.0 - 2.0 * reciprocal(diagonal, diagonal)), of_z),
        false => of_z <= Guards::MOST_GROWTH,
    };
    holds & !warp_any(!is_sound)
}
