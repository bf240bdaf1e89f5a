//! What the operations that can fail return. Statuses list the batch in row-major order, and 0 is success.
//!
//! `R` is the [`Component`](crate::Element::Component) of `T`.

use ndarray::{Array, Dimension};

/// A QR factorisation in the form of LAPACK's `geqrf`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reflectors<T, D: Dimension> {
    /// R on and above the diagonal. Below it, column `j` holds the reflector `vⱼ` after its leading 1.
    pub h: Array<T, D>,
    /// The reflectors' scales: Q is the product of the `I − tau[j]·vⱼ·vⱼᴴ`.
    pub tau: Array<T, D::Smaller>,
    /// For each matrix, 0; or −1 if it is not finite; or −2 if its R overflows. Unless it is 0, its results are NaN.
    pub status: Vec<i32>,
}

/// A = Q·R.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Qr<T, D: Dimension> {
    /// Orthonormal columns. With [`QrMode::R`](crate::QrMode::R) there are none.
    pub q: Array<T, D>,
    /// Upper triangular.
    pub r: Array<T, D>,
    /// For each matrix, 0; or −1 if it is not finite; or −2 if its R overflows. Unless it is 0, its results are NaN.
    pub status: Vec<i32>,
}

/// A = L·Lᴴ, or Uᴴ·U.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cholesky<T, D: Dimension> {
    /// L or U, with zeros in the other triangle.
    pub factor: Array<T, D>,
    /// For each matrix, 0, or the order of the first leading minor that is not positive definite or not finite. Its
    /// factor is then NaN. An update gives −1 for input that is not finite, and −2 for a factor that overflows.
    pub status: Vec<i32>,
}

/// The solution of a positive definite system.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution<T, D: Dimension> {
    /// The X of A·X = B.
    pub x: Array<T, D>,
    /// For each matrix, its [Cholesky status](Cholesky::status); or −1 if B is not finite; or −2 if X overflows.
    /// Unless it is 0, X is NaN.
    pub status: Vec<i32>,
}

/// The solution of a least-squares problem.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeastSquares<T, D: Dimension, R = T> {
    /// The X that minimises ‖A·X − B‖, of least norm if A is wide.
    pub x: Array<T, D>,
    /// The 2-norm, not its square, of each column of A·X − B.
    pub residuals: Array<R, D::Smaller>,
    /// For each matrix, 0; or the first `j` whose first `j` columns (rows, if A is wide) are dependent to within
    /// [`rcond`](crate::Options::rcond); or −1 if A or B is not finite; or −2 if X or a residual norm overflows.
    /// Unless it is 0, the results are NaN.
    pub status: Vec<i32>,
}

/// A with its columns permuted is Q·R.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PivotedQr<T, D: Dimension> {
    /// Orthonormal columns. With [`QrMode::R`](crate::QrMode::R) there are none.
    pub q: Array<T, D>,
    /// Upper triangular.
    pub r: Array<T, D>,
    /// The column of A that each column of Q·R is.
    pub permutation: Array<usize, D::Smaller>,
    /// For each matrix, its rank by [`rcond`](crate::Options::rcond), and at most the `max_rank`.
    pub rank: Vec<usize>,
    /// As for [`Qr`]. A failed matrix has the identity permutation and the rank 0.
    pub status: Vec<i32>,
}

/// The solution of a least-squares problem of any rank.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeastNorm<T, D: Dimension, R = T> {
    /// The X of least norm among those that minimise ‖A·X − B‖.
    pub x: Array<T, D>,
    /// The 2-norm, not its square, of each column of A·X − B.
    pub residuals: Array<R, D::Smaller>,
    /// For each matrix, its rank by [`rcond`](crate::Options::rcond).
    pub rank: Vec<usize>,
    /// For each matrix, 0; or −1 if an input is not finite; or −2 if X or a residual norm overflows. Unless it is 0, the
    /// results are NaN and the rank 0.
    pub status: Vec<i32>,
}

/// A with its rows and columns permuted is about L·Lᴴ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PivotedCholesky<T, D: Dimension> {
    /// L, which is lower triangular. Its columns beyond the rank are zero.
    pub factor: Array<T, D>,
    /// The row and column of A that each of L·Lᴴ is.
    pub permutation: Array<usize, D::Smaller>,
    /// For each matrix, the columns that were computed before it stopped.
    pub rank: Vec<usize>,
    /// For each matrix, 0; or −1 if an entry that was read is not finite; or −2 if L overflows. Unless it is 0, L is NaN,
    /// the permutation the identity and the rank 0.
    pub status: Vec<i32>,
}

/// A + jitter·I = L·Lᴴ, or Uᴴ·U.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SafeCholesky<T, D: Dimension, R = T> {
    /// L or U, with zeros in the other triangle.
    pub factor: Array<T, D>,
    /// For each matrix, the jitter that it needed, which is 0 for most.
    pub jitter: Vec<R>,
    /// For each matrix, the [Cholesky status](Cholesky::status) of its last try. Unless it is 0, the results are NaN.
    pub status: Vec<i32>,
}
