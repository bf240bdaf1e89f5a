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
//! step needs no reduction. γ is real. A complex α counts as |α|, and s then gets the opposite phase.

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
        self.small = turn[1].fma(element, turn[0] * self.small);
        self.large = turn[3].fma(element, turn[2] * self.large);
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
        let gamma = crew.broadcast(diagonal * unit, j);
        let (alpha, of_small) = polar(crew.broadcast(column.small.times_real(unit), j));
        let small = Eigen::of(self.smallest, alpha, gamma);
        let (alpha, of_large) = polar(crew.broadcast(column.large.times_real(unit), j));
        let large = Eigen::of(self.largest, alpha, gamma);
        // The eigenvalues multiply to σ²γ², which gives the smaller without cancellation.
        self.smallest *= gamma.magnitude() * small.value.rough_inverse_root();
        self.largest = large.value * large.value.rough_inverse_root();
        let sound = self.smallest > self.rcond * self.largest;
        if self.status == 0 && !sound {
            self.status = j as i32 + 1;
        }
        let against = |s: T, phase: E| phase.conjugate().times_real(s);
        let [small, large] = [small.vector, large.vector];
        [against(-small[1], of_small), E::of_real(small[0]), against(large[0], of_large), E::of_real(large[1])]
    }
}

/// A real size and a phase whose product is `alpha`, which is at most about 1. The phase of a real one is 1, and so is
/// that of one too small to count.
fn polar<E: Element>(alpha: E) -> (E::Real, E) {
    if !E::IS_COMPLEX {
        return (alpha.real_part(), E::ONE);
    }
    let square = alpha.absolute_square();
    let (size, counts) = (normal_root(square), square > E::Real::power_of_two(2 - E::Real::MAX_EXPONENT));
    if counts { (size, alpha.times_real(size.quick_reciprocal())) } else { (alpha.real_part(), E::ONE) }
}

/// The larger eigenvalue of a step's matrix, and its unit eigenvector.
struct Eigen<T> {
    value: T,
    vector: [T; 2],
}

impl<T: Scalar<Real = T>> Eigen<T> {
    fn of(sigma: T, alpha: T, gamma: T) -> Self {
        let half = T::from_f64(0.5);
        let (first, second, coupling) = (alpha.fma(alpha, sigma * sigma), gamma * gamma, alpha * gamma);
        let gap = half * (first - second);
        // The tiny last term keeps the eigenvector from being 0/0 where the eigenvalues are equal. It changes the
        // result only if σ is far below any ε.
        let discriminant = gap.fma(gap, coupling.fma(coupling, T::power_of_two(2 - T::MAX_EXPONENT)));
        // The vector's direction must be accurate, for s·α + c·γ to cancel. Lengths need only a few digits.
        let root = normal_root(discriminant);
        let long = gap.magnitude() + root;
        let unit = long.fma(long, coupling * coupling).rough_inverse_root();
        let vector = if gap >= T::ZERO { [long * unit, coupling * unit] } else { [coupling * unit, long * unit] };
        Eigen { value: half.fma(first + second, root), vector }
    }
}
