//! Incremental condition estimation (Bischof; LAPACK's `laic1`) of a triangle R whose columns are scaled to unit norm.
//!
//! For the first j columns it keeps a unit vector z for which σ = ‖zᵀR‖ is small, and another for which it is large.
//! A new column, with w above its diagonal γ, extends z to (s·z, c), where (s, c) is the eigenvector of
//!
//! ```text
//! ⎡ σ² + α²   αγ ⎤
//! ⎣   αγ      γ² ⎦ ,   α = zᵀw.
//! ```
//!
//! z itself is never stored. Each later column carries its own α forward as α ← s·α + c·(its element of row j), so a
//! step needs no reduction. γ is real. A complex α counts as |α|, and s then gets the opposite phase, or c the same.

use crate::tile::{Crew, Element, Scalar, normal_root};

/// The pairs (s, c) of one step, for the small and the large estimate.
pub type Turn<T> = [T; 4];

/// What the rows so far contribute to one column.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Column<T: Element> {
    /// The sum of the squares of the column's elements.
    pub squares: T::Real,
    /// α for the small estimate, before the column is scaled to unit norm.
    pub small: T,
    /// The same for the large estimate.
    pub large: T,
}

impl<T: Element> Column<T> {
    pub const EMPTY: Self = Column { squares: T::Real::ZERO, small: T::ZERO, large: T::ZERO };

    /// Takes in the column's `element` of the row whose step made `turn`.
    pub fn absorb(&mut self, element: T, turn: Turn<T>) {
        self.squares = element.add_square_to(self.squares);
        self.small = turn[0].fma(self.small, turn[1] * element);
        self.large = turn[2].fma(self.large, turn[3] * element);
    }
}

/// The estimate for the columns so far. Every member of a crew holds the same one.
#[derive(Clone, Copy)]
pub struct Estimate<T> {
    pub smallest: T,
    pub largest: T,
    pub rcond: T,
    /// The first count of columns whose condition passed `1/rcond`, or 0.
    pub status: i32,
}

impl<T: Scalar<Real = T>> Estimate<T> {
    pub fn new(rcond: T) -> Self {
        // From these values, the general step gives σ = 1 and z = (1) for the first column.
        Estimate { smallest: T::ONE + T::ONE, largest: T::ZERO, rcond, status: 0 }
    }

    /// The estimate whose singular values were these.
    pub fn resumed(rcond: T, smallest: T, largest: T) -> Self {
        Estimate { smallest, largest, rcond, status: 0 }
    }

    /// Adds the column `j`, whose sums and `diagonal` are those that the member `j % crew.size` passes.
    pub fn admit<E: Element<Real = T>>(&mut self, crew: Crew, j: u32, column: Column<E>, diagonal: T) -> Turn<E> {
        // A zero column makes NaN here, which fails the test below.
        let unit = diagonal.fma(diagonal, column.squares).rough_inverse_root();
        self.admit_unit(crew, j, [column.small.times_real(unit), column.large.times_real(unit)], diagonal * unit)
    }

    /// The same for a column of unit norm, from its two α and its γ.
    pub fn admit_unit<E: Element<Real = T>>(
        &mut self,
        crew: Crew,
        j: u32,
        [small, large]: [E; 2],
        gamma: T,
    ) -> Turn<E> {
        let gamma = crew.broadcast(gamma, j);
        let small = Eigen::of(self.smallest, crew.broadcast(small, j), gamma);
        let large = Eigen::of(self.largest, crew.broadcast(large, j), gamma);
        // The eigenvalues multiply to σ²γ², which gives the smaller without cancellation.
        self.smallest *= gamma.magnitude() * small.value.rough_inverse_root();
        self.largest = large.value * large.value.rough_inverse_root();
        let sound = self.smallest > self.rcond * self.largest;
        if self.status == 0 && !sound {
            self.status = j as i32 + 1;
        }
        [-small.vector[1].conjugate(), small.vector[0].conjugate(), large.vector[0], large.vector[1]]
    }
}

/// The larger eigenvalue of a step's matrix, and its unit eigenvector.
struct Eigen<E: Element> {
    value: E::Real,
    vector: [E; 2],
}

impl<E: Element> Eigen<E> {
    fn of(sigma: E::Real, alpha: E, gamma: E::Real) -> Self {
        let (half, tiny) = (E::Real::from_f64(0.5), E::Real::power_of_two(2 - E::Real::MAX_EXPONENT));
        let (first, second, coupling) = (alpha.add_square_to(sigma * sigma), gamma * gamma, alpha.times_real(gamma));
        let gap = half * (first - second);
        // The tiny term keeps the eigenvector from being 0/0 where the eigenvalues are equal. It changes the result only if
        // σ is far below any ε. The vector's direction must be accurate, for s·α + c·γ to cancel. Lengths need few digits.
        let root = normal_root(gap.fma(gap, coupling.add_square_to(tiny)));
        let long = gap.magnitude() + root;
        let unit = long.fma(long, coupling.absolute_square()).rough_inverse_root();
        let (long, short) = (E::of_real(long * unit), coupling.times_real(unit));
        let vector = if gap >= E::Real::ZERO { [long, short] } else { [short.conjugate(), long] };
        Eigen { value: half.fma(first + second, root), vector }
    }
}
