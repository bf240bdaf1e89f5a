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

/// Tells whether the guards hold. X takes the place of `gram`, and the team gets R as its triangle, and each
/// [column](super::panel::Column) as a pair.
#[doc(alias = "orhr_col")]
pub fn run<T: Element>(
    team: &Team<T>,
    gram: Shared<Square<f64>>,
    head: Shared<Square<T>>,
    triangles: Triangles<T>,
) -> bool {
    const { assert!(size_of::<Triangle<T::Wide>>() <= size_of::<Square<f64>>()) };
    let mut lane = Lane::new(team, gram, head);
    let first = Pivot::new(lane.column[0], lane.of_head, 0);
    let mut step = lane.share(first);
    for _ in rolled(0..SIDE) {
        // The rest of a step is done while the next waits for its root and its reciprocal. The last of those has no meaning.
        let pivot = Pivot::new(step.front, lane.of_head, step.pivot.number + 1);
        lane.eliminate(&step);
        lane.record(&step, gram.cast(), triangles);
        step = lane.share(pivot);
    }
    lane.guards_hold()
}

struct Lane<'a, T: Element> {
    team: &'a Team<T>,
    /// Which column it has, and of which square.
    own: u32,
    of_head: bool,
    column: [T::Wide; LENGTH],
    /// The column's squared norm.
    squares: f64,
    is_sound: bool,
    /// Of its own step: 1/β, the unit of its column of Tᴴ, and what turns an element of U into that unit.
    inverse_beta: f64,
    unit: T::Wide,
    to_unit: T::Wide,
    /// In G's lanes, the squares of a row of X·diag(1/β), beside the diagonal.
    row_squares: f64,
}

/// A step's reflector, and a lane's elements of its pivot rows.
#[derive(Clone, Copy)]
struct Pivot<T: Element> {
    number: u32,
    beta: f64,
    inverse_beta: f64,
    /// The head's pivot less β, and the inverse of that.
    divisor: T::Wide,
    inverse: T::Wide,
    has_tail: bool,
    of_gram: T::Wide,
    of_head: T::Wide,
}

impl<T: Element> Pivot<T> {
    /// From each lane's first row.
    fn new(front: T::Wide, is_of_head: bool, number: u32) -> Self {
        let (squares, alpha) = (warp_shuffle_idx(front.real_part(), number), warp_shuffle_idx(front, SIDE + number));
        let other = warp_shuffle_xor(front, SIDE);
        let (of_gram, of_head) = choose(is_of_head, (other, front), (front, other));
        let Norm { rough, norm, inverse } = Norm::of(squares);
        let [rough, beta, inverse_beta] = [rough, norm, inverse].map(|it| it.with_sign_of(-alpha.real_part()));
        let [rough, divisor] = [rough, beta].map(|beta| alpha - T::Wide::of_real(beta));
        let inverse = match T::IS_COMPLEX {
            true => divisor.conjugate().times_real(reciprocal(divisor.absolute_square(), rough.absolute_square())),
            false => T::Wide::of_real(reciprocal(divisor.real_part(), rough.real_part())),
        };
        let has_tail = Guards::has_tail::<T>(alpha, squares, false);
        Pivot { number, beta, inverse_beta, divisor, inverse, has_tail, of_gram, of_head }
    }
}

/// What a step does to a lane's column.
struct Step<T: Element> {
    pivot: Pivot<T>,
    /// Its elements of the step's rows of R and of W. In a finished column, `w` is that of Tᴴ.
    r: T::Wide,
    w: T::Wide,
    /// In the row that has the lane's number, the element of the other square's pivot column: of U, or of X.
    crossed: T::Wide,
    /// The multiple of the pivot column that it gains, and its first and last rows afterwards.
    multiplier: T::Wide,
    front: T::Wide,
    back: T::Wide,
}

impl<'a, T: Element> Lane<'a, T> {
    fn new(team: &'a Team<T>, gram: Shared<Square<f64>>, head: Shared<Square<T>>) -> Self {
        let lane = compiler_barrier(lane_id());
        let (own, of_head, zero) = (lane % SIDE, lane >= SIDE, T::Wide::ZERO);
        let column = from_fn(|row| {
            let (sum, difference) = (gram.element(row as u32, own).load(), gram.element(own, row as u32).load());
            let real = if T::IS_COMPLEX { 0.5 * (sum + difference) } else { sum };
            choose(of_head, head.element(row as u32, own).load().converted(), T::Wide::of_parts(real, sum - real))
        });
        let squares = gram.element(own, own).load();
        let is_sound = Guards::is_in_range::<T>(squares);
        Lane {
            team,
            own,
            of_head,
            column,
            squares,
            is_sound,
            inverse_beta: 0.0,
            unit: zero,
            to_unit: zero,
            row_squares: 0.0,
        }
    }

    fn pivot_column(&self, step: u32, of_head: bool) -> Shared<[T::Wide; LENGTH]> {
        self.team.pivot_columns(step % 2).at(of_head.into())
    }

    /// Shares the pivot columns, and begins the step.
    fn share(&self, pivot: Pivot<T>) -> Step<T> {
        let Lane { own, of_head, .. } = *self;
        let Pivot { number, inverse_beta, .. } = pivot;
        for row in 1..LENGTH {
            self.pivot_column(number, of_head).at(row as u32).store_if(own == number, self.column[row]);
        }
        sync_warp();
        let crossed = self.pivot_column(number, !of_head).at(own.wrapping_sub(number) % SIDE);
        let crossed = crossed.load_or(own < number, T::Wide::ONE);
        let w = choose(own < number, self.to_unit * crossed.conjugate(), -pivot.of_gram)
            .fma_real(inverse_beta, pivot.of_head);
        let r = pivot.of_gram.times_real(inverse_beta);
        let (of_w, of_r) = (w * pivot.inverse, r.times_real(inverse_beta));
        let multiplier = -choose(of_head, choose(own == number, T::Wide::ZERO, of_w), of_r);
        let front = self.pivot_column(number, of_head).at(1).load().fma(multiplier, self.column[1]);
        Step { pivot, r, w, crossed, multiplier, front, back: choose(of_head, -of_w, of_w - of_r) }
    }

    fn eliminate(&mut self, step: &Step<T>) {
        for row in 2..LENGTH {
            let pivot = self.pivot_column(step.pivot.number, self.of_head).at(row as u32).load();
            self.column[row - 1] = pivot.fma(step.multiplier, self.column[row]);
        }
        self.column[LENGTH - 1] = step.back;
    }

    fn record(&mut self, step: &Step<T>, x: Shared<Triangle<T::Wide>>, triangles: Triangles<T>) {
        let Lane { own, of_head, team, .. } = *self;
        let Pivot { number, beta, inverse_beta, divisor, inverse, has_tail, .. } = step.pivot;
        let (is_pivot, is_finished, tau) = (own == number, own < number, divisor.times_real(-inverse_beta));
        let of_t = choose(is_pivot, tau.conjugate(), choose(is_finished, self.unit * step.w, T::Wide::ZERO));
        triangles.store_adjoint_if(of_head, number, own, of_t.converted());
        let r = choose(is_pivot, T::Wide::of_real(beta), step.r);
        team.triangle().element(number, own).store_if(!of_head, r.converted());
        x.element(own, number).store_if(!of_head & (own <= number), step.crossed);
        team.pair(number).store_if(is_pivot & of_head, [inverse.converted(), tau.converted()]);

        self.is_sound &= has_tail;
        self.row_squares =
            choose(is_finished, step.crossed.times_real(inverse_beta).add_square_to(self.row_squares), 0.0);
        (self.inverse_beta, self.unit, self.to_unit) = choose(
            is_pivot,
            (inverse_beta, -tau.conjugate() * inverse, divisor.times_real(-beta)),
            (self.inverse_beta, self.unit, self.to_unit),
        );
    }

    fn guards_hold(&self) -> bool {
        // For a column of unit norm, this is the diagonal of Z and the inverse of that of R.
        let diagonal = self.inverse_beta.magnitude() * Norm::of(self.squares).norm;
        let total = |share: f64| Crew::WARP.sum(choose(self.of_head, 0.0, share));
        let of_diagonal = if T::TAG.is_double() { diagonal - 1.0 } else { diagonal };
        let of_z = total(of_diagonal.add_square_to(self.row_squares * self.squares));
        let holds = match T::TAG.is_double() {
            true => Guards::hold_near_identity(total(2.0 - 2.0 * reciprocal(diagonal, diagonal)), of_z),
            false => of_z <= Guards::MOST_GROWTH,
        };
        holds & !warp_any(!self.is_sound)
    }
}
