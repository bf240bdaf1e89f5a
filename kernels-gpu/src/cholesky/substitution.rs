//! Solves with a factor that lies in shared memory. A crew takes one side, whose rows are dealt to its members in turn.

use crate::hw::shared::Shared;
use crate::scaling::{Window, exponent, times_power};
use crate::tile::{Crew, Element, Matrix, Scalar};

/// A factor L. Whatever it holds above its diagonal, or beyond its order, may be anything.
pub trait Factor: Copy {
    type Element: Element;
    /// The rows that it has room for.
    const ROOM: u32;
    const CREW: Crew;

    fn place(self, row: u32, column: u32) -> Shared<Self::Element>;

    /// Four elements of a row, from a `column` that is a multiple of four.
    fn run(self, row: u32, column: u32) -> [Self::Element; 4] {
        [0, 1, 2, 3].map(|i| self.place(row, column + i).load())
    }
}

/// The most rows of a member.
const MOST_SLOTS: usize = 5;

/// Solves `L·Lᴴ·x = b` for the first column of `b`, and tells whether this member's part of x is finite.
#[doc(alias = "potrs")]
#[inline(always)]
pub fn solve<T: Element, L: Factor<Element = T>>(l: L, b: Matrix<T>, x: Matrix<T>) -> bool {
    let (crew, member, slots) = (L::CREW, L::CREW.member(), L::ROOM.div_ceil(L::CREW.size) as usize);
    let first = |slot: usize| crew.size * slot as u32;
    let held = |slot: usize| (first(slot) + member).min(L::ROOM - 1);
    let rows_in = |slot: usize| b.rows.saturating_sub(first(slot)).min(crew.size);
    let (mut values, mut reciprocals) = ([T::ZERO; MOST_SLOTS], [T::Real::ZERO; MOST_SLOTS]);
    let mut largest = T::Real::ZERO;
    for slot in 0..slots {
        values[slot] = b.load_or_zero(first(slot) + member, 0);
        reciprocals[slot] = T::Real::ONE / l.place(held(slot), held(slot)).load().real_part();
        largest = largest.larger(values[slot].magnitude());
    }
    let shift = Window::moderate::<T>().shift(crew.largest(exponent(largest, 0)));
    for slot in 0..slots {
        values[slot] = times_power(values[slot], shift);
    }

    for slot in 0..slots {
        for four in 0..rows_in(slot).div_ceil(4) {
            let mut columns = [[T::ZERO; 4]; MOST_SLOTS];
            for later in slot..slots {
                columns[later] = l.run(held(later), first(slot) + 4 * four);
            }
            for i in 0..4 {
                let owner = 4 * four + i as u32;
                let known = crew.broadcast(values[slot].times_real(reciprocals[slot]), owner);
                for later in slot..slots {
                    let updated = (-known).fma(columns[later][i], values[later]);
                    values[later] = if later > slot || member > owner { updated } else { values[later] };
                }
            }
        }
        values[slot] = values[slot].times_real(reciprocals[slot]);
    }

    let mut finite = true;
    for slot in (0..slots).rev() {
        for owner in (0..rows_in(slot)).rev() {
            let mut elements = [T::ZERO; MOST_SLOTS];
            for earlier in 0..slot + 1 {
                elements[earlier] = l.place(first(slot) + owner, held(earlier)).load().conjugate();
            }
            let known = crew.broadcast(values[slot].times_real(reciprocals[slot]), owner);
            for earlier in 0..slot + 1 {
                let updated = (-known).fma(elements[earlier], values[earlier]);
                values[earlier] = if earlier < slot || member < owner { updated } else { values[earlier] };
            }
        }
        let solved = times_power(values[slot].times_real(reciprocals[slot]), -shift);
        x.store_inside(first(slot) + member, 0, solved);
        finite &= solved.finite() | (first(slot) + member >= x.rows);
    }
    finite
}
