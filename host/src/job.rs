//! What is to be computed, apart from where: the one description that every device runs.
//!
//! Inputs are never written, outputs never read before they are written, and any strides are allowed. An upper
//! triangle, or a product from the right, is the same job on transposed operands. A job writes the status of every
//! matrix, and fills the outputs of a failed one with NaN. Shapes are checked before a job is made, and a job with no
//! matrices, rows or columns is never planned.

use crate::methods::{cholesky, qr, solve};
use crate::plan::{Builder, Operand};
use crate::{Real, Result};

/// One operation on a batch. `m × n` is the shape of `a`, and `k` the smaller of the two.
#[derive(Clone, Copy, Debug)]
pub enum Job<T> {
    /// Householder QR in LAPACK's form. `h` is `m × n` and may be `a` itself; `tau` is `k × 1`.
    Geqrf { a: Operand<T>, h: Operand<T>, tau: Operand<T>, status: Operand<i32> },
    /// QR with explicit factors. `q` is `m × p` and `r` is `p × n`, where `p` is `k` or `m`.
    Qr { a: Operand<T>, q: Option<Operand<T>>, r: Operand<T>, positive: bool, status: Operand<i32> },
    /// `out = Q·c` or `Qᵀ·c`, for the `m × m` matrix Q of the reflectors that `tau` counts. `out` may be `c` itself.
    ApplyQ { h: Operand<T>, tau: Operand<T>, c: Operand<T>, out: Operand<T>, transposed: bool },
    /// The `x` that minimises `‖a·x − b‖`, of least norm if `a` is wide. `residuals` has one row for each column of `b`.
    Lstsq { a: Operand<T>, b: Operand<T>, x: Operand<T>, residuals: Operand<T>, rcond: f64, status: Operand<i32> },
    /// `l·lᵀ = a + jitter·I`, from the lower triangle of `a`. `l` may be `a` itself, and its upper triangle is zeroed.
    Cholesky { a: Operand<T>, l: Operand<T>, jitter: f64, status: Operand<i32> },
    /// Solves `(a + jitter·I)·x = b`, from the lower triangle of the positive definite `a`.
    Solve { a: Operand<T>, b: Operand<T>, x: Operand<T>, jitter: f64, status: Operand<i32> },
    /// Solves `l·lᵀ·x = b`, from the lower triangle of `l`. `x` may be `b` itself.
    CholeskySolve { l: Operand<T>, b: Operand<T>, x: Operand<T> },
    /// Solves `a·x = b`, from one triangle of `a`. `x` may be `b` itself.
    SolveTriangular { a: Operand<T>, b: Operand<T>, x: Operand<T>, upper: bool, unit_diagonal: bool },
    /// `log det(l·lᵀ)`, from the diagonal of `l`. `out` is `1 × 1`.
    LogDeterminant { l: Operand<T>, out: Operand<T> },
}

impl<T: Real> Job<T> {
    /// Adds this job's launches to `plan`.
    pub fn plan(self, plan: &mut Builder) -> Result<()> {
        match self {
            Job::Geqrf { a, h, tau, status } => qr::geqrf(plan, a, h, tau, status),
            Job::Qr { a, q, r, positive, status } => qr::explicit(plan, a, q, r, positive, status),
            Job::ApplyQ { h, tau, c, out, transposed } => qr::apply_q(plan, h, tau, c, out, transposed),
            Job::Lstsq { a, b, x, residuals, rcond, status } => solve::lstsq(plan, a, b, x, residuals, rcond, status),
            Job::Cholesky { a, l, jitter, status } => cholesky::factor(plan, a, l, jitter, status),
            Job::Solve { a, b, x, jitter, status } => solve::positive_definite(plan, a, b, x, jitter, status),
            Job::CholeskySolve { l, b, x } => solve::factored(plan, l, b, x),
            Job::SolveTriangular { a, b, x, upper, unit_diagonal } => {
                solve::triangular(plan, a, b, x, upper, unit_diagonal)
            }
            Job::LogDeterminant { l, out } => cholesky::log_determinant(plan, l, out),
        }
    }
}
