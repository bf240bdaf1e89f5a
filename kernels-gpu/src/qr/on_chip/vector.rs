//! A vector in the registers of a team's lanes within one warp, and what a factored matrix can do to it.
//!
//! Here R is the triangle in shared memory, whose columns are still scaled.

use super::inset::Inset;
use super::shape::Shape;
use super::shared_matrix::SharedMatrix;
use super::team::Team;
use crate::scaling::{EXPONENT_OF_ZERO, Window, exponent, shifted};
use crate::tile::{Crew, Element, Scalar};
use core::marker::PhantomData;
use core::ops::Range;

/// The most elements of a vector that any [`Shape`] gives to one lane.
pub const MOST_SLOTS: usize = 8;

/// The [shift](crate::scaling) of each of a lane's elements.
pub type RowShifts = [i32; MOST_SLOTS];

/// Elements are dealt to the lanes in turn.
#[derive(Clone, Copy)]
pub struct Vector<T, S> {
    pub slots: [T; MOST_SLOTS],
    shape: PhantomData<S>,
}

impl<T: Element, S: Shape> Vector<T, S> {
    pub const CREW: Crew = Crew { size: S::SPAN, stride: 1 };
    pub const SLOTS: usize = S::ROWS.div_ceil(S::SPAN) as usize;
    /// The slots that hold an element for each column.
    pub const TOP_SLOTS: usize = S::COLUMNS.div_ceil(S::SPAN) as usize;

    /// The index of this lane's element in `slot`.
    pub fn index(slot: usize) -> u32 {
        slot as u32 * S::SPAN + Self::CREW.member()
    }

    /// The vector of `element(slot, index)`.
    pub fn from_fn(element: impl Fn(usize, u32) -> T) -> Self {
        let mut slots = [T::ZERO; MOST_SLOTS];
        for slot in 0..Self::SLOTS {
            slots[slot] = element(slot, Self::index(slot));
        }
        Vector { slots, shape: PhantomData }
    }

    /// The vector of `element(slot, index)` for the first `count` indices, which are no more than the shape's columns,
    /// and zeros after them.
    pub fn top(count: u32, element: impl Fn(usize, u32) -> T) -> Self {
        Self::from_fn(|slot, i| if slot < Self::TOP_SLOTS && i < count { element(slot, i) } else { T::ZERO })
    }

    pub fn load(matrix: Inset<T>, column: u32) -> Self {
        Self::from_fn(|_, row| matrix.load_or_zero(row, column))
    }

    pub fn store(self, matrix: Inset<T>, column: u32) {
        for slot in 0..Self::SLOTS {
            matrix.store_inside(Self::index(slot), column, self.slots[slot]);
        }
    }

    pub fn times(self, factor: T::Real) -> Self {
        Self::from_fn(|slot, _| self.slots[slot].times_real(factor))
    }

    /// The vector shifted into `window`, and that shift.
    pub fn scaled_into(self, window: Window) -> (Self, i32) {
        let largest = self.fold(T::Real::ZERO, |largest, _, element| largest.larger(element.magnitude()));
        let shift = window.shift(Self::CREW.largest(exponent(largest, 0)));
        (Self::from_fn(|slot, _| shifted(self.slots[slot], shift)), shift)
    }

    /// The vector, which has only a top, shifted by `rows` and then into the moderate window, and that last shift. Both
    /// are made at once, since the vector between them may be out of range.
    pub fn top_scaled_by(self, rows: RowShifts) -> (Self, i32) {
        let exponents = (0..Self::TOP_SLOTS).map(|slot| exponent(self.slots[slot], rows[slot]));
        let shift = Window::moderate::<T>().shift(Self::CREW.largest(exponents.fold(EXPONENT_OF_ZERO, i32::max)));
        (Self::top(u32::MAX, |slot, _| shifted(self.slots[slot], shift + rows[slot])), shift)
    }

    pub fn is_finite(self) -> bool {
        self.fold(true, |finite, _, element| finite & element.finite())
    }

    /// This lane's share of a fold over the elements.
    pub fn fold<V>(self, start: V, step: impl Fn(V, usize, T) -> V) -> V {
        (0..Self::SLOTS).fold(start, |value, slot| step(value, slot, self.slots[slot]))
    }

    /// selfᴴ·other.
    pub fn dot(self, other: Self) -> T {
        Self::CREW.sum(self.fold(T::ZERO, |sum, slot, element| element.conjugate().fma(other.slots[slot], sum)))
    }

    /// This lane's element in the slot that holds the index `j`, which is that of a column. It is the element `j`
    /// itself in the lane that owns that.
    pub fn beside(self, j: u32) -> T {
        (1..Self::TOP_SLOTS).fold(self.slots[0], |value, slot| {
            core::hint::select_unpredictable(j >= slot as u32 * S::SPAN, self.slots[slot], value)
        })
    }

    /// The element `j`, in every lane. It is the index of a column.
    pub fn get(self, j: u32) -> T {
        Self::CREW.broadcast(self.beside(j), j)
    }
}

/// A matrix that has been factored, and has no more columns than rows.
#[derive(Clone, Copy)]
pub struct Factors<T: Element, S> {
    pub shared: SharedMatrix<T, S>,
    /// The column of the room in which it starts, and the one after its last.
    pub margin: u32,
    pub end: u32,
    /// It is 1 in the margin.
    pub diagonal: Vector<T::Real, S>,
    inverse_diagonal: Vector<T::Real, S>,
}

impl<T: Element, S: Shape> Factors<T, S> {
    pub fn new(Team { shared, margin, .. }: Team<T, S>, columns: u32) -> Self {
        let end = margin + columns;
        let diagonal = Vector::top(end, |_, j| if j < margin { T::Real::ONE } else { shared.head(j).diagonal });
        let inverse_diagonal = Vector::top(end, |slot, _| T::Real::ONE / diagonal.slots[slot]);
        Factors { shared, margin, end, diagonal, inverse_diagonal }
    }

    pub fn columns(self) -> Range<u32> {
        self.margin..self.end
    }

    /// The pairs of the room's columns that have any of them.
    fn pairs(self) -> Range<u32> {
        self.margin / 2..self.end.div_ceil(2)
    }

    /// `Q·y`.
    pub fn q_times(self, y: Vector<T, S>) -> Vector<T, S> {
        self.pairs().rev().fold(y, |y, pair| self.reflect([2 * pair + 1, 2 * pair], y, false))
    }

    /// `Qᴴ·y`.
    pub fn q_transposed_times(self, y: Vector<T, S>) -> Vector<T, S> {
        self.pairs().fold(y, |y, pair| self.reflect([2 * pair, 2 * pair + 1], y, true))
    }

    /// `R⁻¹·y`, from the top of `y`.
    pub fn solve(self, y: Vector<T, S>) -> Vector<T, S> {
        self.substitute(y, self.columns().rev(), |j| self.line(|i| (i < j, i, j)))
    }

    /// `R⁻ᴴ·y`, from the top of `y`.
    pub fn solve_transposed(self, y: Vector<T, S>) -> Vector<T, S> {
        self.substitute(y, self.columns(), |j| Vector {
            slots: self.row(j).slots.map(T::conjugate),
            shape: PhantomData,
        })
    }

    /// The row `j` of R, to the right of the diagonal.
    pub fn row(self, j: u32) -> Vector<T, S> {
        self.line(|i| ((i > j) & (i < self.end), j, i))
    }

    /// For each index, `place` tells whether an element of R is wanted there, and its row and column.
    fn line(self, place: impl Fn(u32) -> (bool, u32, u32)) -> Vector<T, S> {
        Vector::top(u32::MAX, |_, i| match place(i) {
            (true, row, column) => self.shared.at(row, column).load(),
            _ => T::ZERO,
        })
    }

    fn substitute(
        self,
        mut y: Vector<T, S>,
        order: impl Iterator<Item = u32>,
        line: impl Fn(u32) -> Vector<T, S>,
    ) -> Vector<T, S> {
        for j in order {
            let line = line(j);
            let solved = Vector::<T, S>::CREW.broadcast(y.beside(j).times_real(self.inverse_diagonal.beside(j)), j);
            y = Vector::top(u32::MAX, |slot, _| (-line.slots[slot]).fma(solved, y.slots[slot]));
        }
        Vector::top(self.end, |slot, _| y.slots[slot].times_real(self.inverse_diagonal.slots[slot]))
    }

    /// Applies two reflectors, or their adjoints, in turn. Their sums cross the warp together, which halves the chain
    /// of shuffles.
    fn reflect(self, [first, second]: [u32; 2], y: Vector<T, S>, adjoint: bool) -> Vector<T, S> {
        let (u, v) = (self.reflector(first), self.reflector(second));
        let (u_y, v_y, v_u) = (u.dot(y), v.dot(y), v.dot(u));
        let of_u = self.shared.weight(first, adjoint) * u_y;
        let of_v = self.shared.weight(second, adjoint) * v_u.fma(of_u, v_y);
        Vector::from_fn(|slot, _| v.slots[slot].fma(of_v, u.slots[slot].fma(of_u, y.slots[slot])))
    }

    /// The vector of the reflector `j`, which is zero outside the matrix's columns.
    fn reflector(self, j: u32) -> Vector<T, S> {
        Vector::from_fn(|slot, row| {
            let below = slot >= Vector::<T, S>::TOP_SLOTS || row >= j;
            let inside = S::ROWS.is_multiple_of(S::SPAN) || row < S::ROWS;
            if below && inside { self.shared.at(row, j).load() } else { T::ZERO }
        })
    }
}
