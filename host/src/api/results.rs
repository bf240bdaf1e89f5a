//! What the operations that can fail return. Statuses list the batch in row-major order, and 0 is success.

use ndarray::{Array, Dimension};

/// A QR factorisation in the form of LAPACK's `geqrf`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reflectors<T, D: Dimension> {
    /// R on and above the diagonal. Below it, column `j` holds the reflector `vⱼ` after its leading 1.
    pub h: Array<T, D>,
    /// The reflectors' scales: Q is the product of the `I − tau[j]·vⱼ·vⱼᵀ`.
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

/// A = L·Lᵀ, or Uᵀ·U.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cholesky<T, D: Dimension> {
    /// L or U, with zeros in the other triangle.
    pub factor: Array<T, D>,
    /// For each matrix, 0, or the order of the first leading minor that is not positive definite or not finite. Its
    /// factor is then NaN.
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
pub struct LeastSquares<T, D: Dimension> {
    /// The X that minimises ‖A·X − B‖, of least norm if A is wide.
    pub x: Array<T, D>,
    /// The 2-norm, not its square, of each column of A·X − B.
    pub residuals: Array<T, D::Smaller>,
    /// For each matrix, 0; or the first `j` whose first `j` columns (rows, if A is wide) are dependent to within
    /// [`rcond`](crate::Options::rcond); or −1 if A or B is not finite; or −2 if X or a residual norm overflows.
    /// Unless it is 0, the results are NaN.
    pub status: Vec<i32>,
}
