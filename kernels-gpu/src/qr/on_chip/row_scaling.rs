//! Scales each row of a square system to a largest element near 1, for a second attempt at it.
//!
//! That could make a small column underflow, so each column is shifted into the moderate window in the same step.

use super::inset::Inset;
use super::shape::Shape;
use super::team::Team;
use super::vector::{MOST_SLOTS, RowShifts, Vector};
use crate::hw::thread::rolled;
use crate::scaling::{Window, exponent};
use crate::tile::{Element, Scalar};

/// The shifts of the rows of `a` that this lane holds of a [`Vector`].
pub fn of_rows<T: Element, S: Shape>(a: Inset<T>) -> RowShifts {
    let mut shifts = [0; MOST_SLOTS];
    for slot in 0..Vector::<T, S>::TOP_SLOTS {
        let row = Vector::<T, S>::index(slot);
        let larger = |largest: T::Real, column| largest.larger(a.load_or_zero(row, column).magnitude());
        shifts[slot] = Window::UNIT.shift(exponent(rolled(0..a.matrix.columns).fold(T::Real::ZERO, larger), 0));
    }
    shifts
}

/// The shifts of the columns of `a` that go with those of its `rows`, dealt to the lanes in the same way.
pub fn of_columns<T: Element, S: Shape>(a: Inset<T>, rows: RowShifts) -> RowShifts {
    let mut shifts = [0; MOST_SLOTS];
    for column in rolled(0..a.matrix.columns) {
        let (_, shift) = Vector::<T, S>::load(a, column).top_scaled_by(rows);
        for slot in 0..Vector::<T, S>::TOP_SLOTS {
            shifts[slot] = if Vector::<T, S>::index(slot) == a.margin + column { shift } else { shifts[slot] };
        }
    }
    shifts
}

/// Replaces the team's copy of `a` by the scaled matrix, and waits for the team.
pub fn scale<T: Element, S: Shape>(team: Team<T, S>, a: Inset<T>) {
    let rows = of_rows::<T, S>(a);
    for column in rolled(0..if team.warp == 0 { a.matrix.columns } else { 0 }) {
        let (scaled, _) = Vector::<T, S>::load(a, column).top_scaled_by(rows);
        for slot in 0..Vector::<T, S>::TOP_SLOTS {
            let row = Vector::<T, S>::index(slot);
            team.shared.at(row, a.margin + column).store_if(a.contains(row, column), scaled.slots[slot]);
        }
    }
    team.sync();
}
