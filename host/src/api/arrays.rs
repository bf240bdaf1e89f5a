//! The upper level: ndarray arrays in, and ndarray arrays out.

use super::compute::{reals, typed, without_columns};
use super::{Cholesky, LeastSquares, Options, Qr, Reflectors, Solution};
use crate::operations::{Operation, QrMode};
use crate::{Element, Result};
use ndarray::{Array, ArrayRef, Dimension};

/// Householder QR of each matrix in LAPACK's compact form, with the default [`Options`].
///
/// ```
/// let reflectors = trifactor::geqrf(&ndarray::array![[3.0_f64, 1.0], [4.0, 2.0]])?;
/// assert!((reflectors.h[[0, 0]] + 5.0).abs() < 1e-14 && (reflectors.tau[0] - 1.6).abs() < 1e-14);
/// # Ok::<(), trifactor::Error>(())
/// ```
pub fn geqrf<T: Element, D: Dimension>(a: &ArrayRef<T, D>) -> Result<Reflectors<T, D>> {
    Options::new().geqrf(a)
}

/// The reduced Q and R of each matrix, with the default [`Options`].
///
/// ```
/// let a = ndarray::array![[3.0_f32, 1.0], [4.0, 2.0], [0.0, 2.0]];
/// let qr = trifactor::qr(&a)?;
/// assert_eq!(qr.status, [0]);
/// assert!((qr.q.dot(&qr.r) - a).iter().all(|error| error.abs() < 1e-5));
/// # Ok::<(), trifactor::Error>(())
/// ```
pub fn qr<T: Element, D: Dimension>(a: &ArrayRef<T, D>) -> Result<Qr<T, D>> {
    Options::new().qr(a)
}

/// The least-squares solution of each A·X = B, with the default [`Options`].
///
/// ```
/// use ndarray::array;
///
/// let line = trifactor::lstsq(&array![[1.0_f64, 0.0], [1.0, 1.0], [1.0, 2.0]], &array![1.0, 3.0, 5.0])?;
/// assert_eq!(line.status, [0]);
/// assert!((line.x[0] - 1.0).abs() < 1e-14 && (line.x[1] - 2.0).abs() < 1e-14);
/// # Ok::<(), trifactor::Error>(())
/// ```
pub fn lstsq<T: Element, D: Dimension, E: Dimension>(
    a: &ArrayRef<T, D>,
    b: &ArrayRef<T, E>,
) -> Result<LeastSquares<T, E, T::Component>> {
    Options::new().lstsq(a, b)
}

/// The lower Cholesky factor of each matrix, with the default [`Options`].
///
/// ```
/// let batch = ndarray::array![[[4.0_f32, 2.0], [2.0, 5.0]], [[1.0, 1.0], [1.0, 1.0]]];
/// let cholesky = trifactor::cholesky(&batch)?;
/// assert_eq!(cholesky.status, [0, 2]);
/// assert!((cholesky.factor[[0, 1, 0]] - 1.0).abs() < 1e-6 && cholesky.factor[[1, 1, 0]].is_nan());
/// # Ok::<(), trifactor::Error>(())
/// ```
pub fn cholesky<T: Element, D: Dimension>(a: &ArrayRef<T, D>) -> Result<Cholesky<T, D>> {
    Options::new().cholesky(a)
}

/// Solves each symmetric or Hermitian positive definite system A·X = B, with the default [`Options`].
///
/// ```
/// use ndarray::array;
///
/// let solution = trifactor::solve(&array![[4.0_f64, 2.0], [2.0, 5.0]], &array![8.0, 12.0])?;
/// assert!((solution.x[0] - 1.0).abs() < 1e-14 && (solution.x[1] - 2.0).abs() < 1e-14);
/// # Ok::<(), trifactor::Error>(())
/// ```
pub fn solve<T: Element, D: Dimension, E: Dimension>(a: &ArrayRef<T, D>, b: &ArrayRef<T, E>) -> Result<Solution<T, E>> {
    Options::new().solve(a, b)
}

/// The operations on arrays.
///
/// The last two axes of an array are a matrix, and any before them count the batch. Strides are free. The inputs'
/// batch axes match, or one input has none and is shared. B (or C) is a vector if it has one axis, or the shape of A
/// less its last axis, and then so is the result. The result has B's dimension type, so a B that is to gain batch axes
/// must be passed as `into_dyn()`.
///
/// A matrix that fails numerically has a non-zero status and NaN results, and the others are still right.
///
/// # Errors
/// [`Invalid`](crate::Error::Invalid) for shapes or settings that do not suit the operation,
/// [`OutOfMemory`](crate::Error::OutOfMemory) if one matrix does not fit on the device, and
/// [`Device`](crate::Error::Device) if the driver fails.
impl Options {
    /// Householder QR in LAPACK's compact form, signs included. Deficient rank is no failure.
    pub fn geqrf<T: Element, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<Reflectors<T, D>> {
        let ([h, tau], status) = self.call(Operation::Geqrf, &[a.view().into_dyn()])?;
        Ok(Reflectors { h: typed(h)?, tau: typed(tau)?, status })
    }

    /// QR with explicit factors, as [`mode`](Self::mode) and [`positive`](Self::positive) choose.
    pub fn qr<T: Element, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<Qr<T, D>> {
        if self.settings.variant.mode == QrMode::R {
            let ([r], status) = self.call(Operation::Qr, &[a.view().into_dyn()])?;
            return Ok(Qr { q: without_columns(a), r: typed(r)?, status });
        }
        let ([q, r], status) = self.call(Operation::Qr, &[a.view().into_dyn()])?;
        Ok(Qr { q: typed(q)?, r: typed(r)?, status })
    }

    /// Q·C, for the square Q of [`geqrf`](Self::geqrf)'s reflectors, without forming Q.
    ///
    /// [`adjoint`](Self::adjoint), [`transposed`](Self::transposed) and [`right`](Self::right) give the other products.
    #[doc(alias = "ormqr")]
    pub fn apply_q<T: Element, D: Dimension, E: Dimension>(
        &self,
        h: &ArrayRef<T, D>,
        tau: &ArrayRef<T, D::Smaller>,
        c: &ArrayRef<T, E>,
    ) -> Result<Array<T, E>> {
        let inputs = [h.view().into_dyn(), tau.view().into_dyn(), c.view().into_dyn()];
        let ([product], _) = self.call(Operation::ApplyQ, &inputs)?;
        typed(product)
    }

    /// The first columns of the Q of [`geqrf`](Self::geqrf)'s reflectors, as many as `h` has.
    ///
    /// `h` is not wide: of a wide matrix's H, pass the leading square. `tau` may be shorter than `h` is wide, and only
    /// that many reflectors are read. So padding `h` to a square gives the complete Q.
    #[doc(alias = "orgqr")]
    pub fn householder_product<T: Element, D: Dimension>(
        &self,
        h: &ArrayRef<T, D>,
        tau: &ArrayRef<T, D::Smaller>,
    ) -> Result<Array<T, D>> {
        let ([q], _) = self.call(Operation::HouseholderProduct, &[h.view().into_dyn(), tau.view().into_dyn()])?;
        typed(q)
    }

    /// The X that minimises ‖A·X − B‖, of least norm if A is wide. Deficient rank, by [`rcond`](Self::rcond), fails.
    #[doc(alias = "gels")]
    pub fn lstsq<T: Element, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
    ) -> Result<LeastSquares<T, E, T::Component>> {
        let ([x, residuals], status) = self.call(Operation::Lstsq, &[a.view().into_dyn(), b.view().into_dyn()])?;
        Ok(LeastSquares { x: typed(x)?, residuals: reals(residuals)?, status })
    }

    /// The Cholesky factor of A plus [`jitter`](Self::jitter), from the triangle that [`upper`](Self::upper) chooses.
    #[doc(alias = "potrf")]
    pub fn cholesky<T: Element, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<Cholesky<T, D>> {
        let ([factor], status) = self.call(Operation::Cholesky, &[a.view().into_dyn()])?;
        Ok(Cholesky { factor: typed(factor)?, status })
    }

    /// Solves A·X = B for a symmetric or Hermitian positive definite A, which is read as by [`cholesky`](Self::cholesky).
    #[doc(alias = "posv")]
    pub fn solve<T: Element, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
    ) -> Result<Solution<T, E>> {
        let ([x], status) = self.call(Operation::Solve, &[a.view().into_dyn(), b.view().into_dyn()])?;
        Ok(Solution { x: typed(x)?, status })
    }

    /// Solves A·X = B, given the Cholesky factor of A: L, or U with [`upper`](Self::upper).
    #[doc(alias = "potrs")]
    pub fn cholesky_solve<T: Element, D: Dimension, E: Dimension>(
        &self,
        factor: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
    ) -> Result<Array<T, E>> {
        let ([x], _) = self.call(Operation::CholeskySolve, &[factor.view().into_dyn(), b.view().into_dyn()])?;
        typed(x)
    }

    /// Solves A·X = B for a triangular A. A zero on its diagonal gives infinities or NaN.
    ///
    /// It heeds [`upper`](Self::upper), [`transposed`](Self::transposed), [`adjoint`](Self::adjoint),
    /// [`right`](Self::right) and [`unit_diagonal`](Self::unit_diagonal).
    #[doc(alias = "trsm")]
    pub fn solve_triangular<T: Element, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
    ) -> Result<Array<T, E>> {
        let ([x], _) = self.call(Operation::SolveTriangular, &[a.view().into_dyn(), b.view().into_dyn()])?;
        typed(x)
    }

    /// The inverse of each A, given its Cholesky factor: L, or U with [`upper`](Self::upper).
    #[doc(alias = "potri")]
    pub fn cholesky_inverse<T: Element, D: Dimension>(&self, factor: &ArrayRef<T, D>) -> Result<Array<T, D>> {
        let ([inverse], _) = self.call(Operation::CholeskyInverse, &[factor.view().into_dyn()])?;
        typed(inverse)
    }

    /// The factor of A + X·Xᴴ, or with [`downdate`](Self::downdate) of A − X·Xᴴ, given that of A.
    ///
    /// X has as many rows as A, or is a vector. With [`upper`](Self::upper) the factor may be the R of a QR, whose matrix
    /// then gains or loses the rows of Xᴴ. An update accepts any diagonal.
    pub fn cholesky_update<T: Element, D: Dimension, E: Dimension>(
        &self,
        factor: &ArrayRef<T, D>,
        x: &ArrayRef<T, E>,
    ) -> Result<Cholesky<T, D>> {
        let ([factor], status) =
            self.call(Operation::CholeskyUpdate, &[factor.view().into_dyn(), x.view().into_dyn()])?;
        Ok(Cholesky { factor: typed(factor)?, status })
    }

    /// The natural logarithm of the determinant of each A, given its Cholesky factor of either triangle.
    pub fn log_determinant<T: Element, D: Dimension>(
        &self,
        factor: &ArrayRef<T, D>,
    ) -> Result<Array<T::Component, <D::Smaller as Dimension>::Smaller>> {
        let ([logarithm], _) = self.call(Operation::LogDeterminant, &[factor.view().into_dyn()])?;
        reals(logarithm)
    }
}
