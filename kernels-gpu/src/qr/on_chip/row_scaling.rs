//! Scales each row of a square system to a largest element near 1, for a second attempt at it.

use super::shape::Shape;
use super::team::Team;
use super::vector::{MOST_SLOTS, RowShifts, Vector};
use crate::hw::thread::rolled;
use crate::scaling::{Window, exponent, shifted};
use crate::tile::{Matrix, Scalar};

/// The shifts of the rows of `a` that this lane holds of a [`Vector`].
pub fn shifts<T: Scalar, S: Shape>(a: Matrix<T>) -> RowShifts {
    let mut shifts = [0; MOST_SLOTS];
    for slot in 0..Vector::<T, S>::TOP_SLOTS {
        let row = Vector::<T, S>::index(slot);
        let larger = |largest: T, column| largest.larger(a.load_or_zero(row, column).magnitude());
        shifts[slot] = Window::UNIT.shift(exponent(rolled(0..a.columns).fold(T::ZERO, larger), 0));
    }
    shifts
}

/// Scales the team's copy of `a`, and waits for the team.
pub fn scale<T: Scalar, S: Shape>(team: Team<T, S>, a: Matrix<T>) {
    let shifts = shifts::<T, S>(a);
    for slot in 0..Vector::<T, S>::TOP_SLOTS {
        let row = Vector::<T, S>::index(slot);
        for column in rolled(0..if team.warp == 0 && row < a.rows { a.columns } else { 0 }) {
            let element = team.shared.at(row, column);
            element.store(shifted(element.load(), shifts[slot]));
        }
    }
    team.sync();
}
