//! The operations on arrays that answer for matrices of deficient rank, or nearly so.

use super::compute::{typed, without_columns};
use super::{LeastNorm, LeastSquares, Options, PivotedCholesky, PivotedQr, SafeCholesky};
use crate::operations::{Operation, QrMode};
use crate::{Real, Result};
use ndarray::{Array, Array1, ArrayD, ArrayRef, ArrayViewD, CowArray, Dimension, IxDyn};

/// The weights w and the ridge λ of a least-squares problem, which then minimises Σ wᵢ·rᵢ² + Σ λⱼ·xⱼ².
///
/// ```
/// use ndarray::array;
/// use trifactor::{Options, Weighting};
///
/// let (a, b, weights) = (array![[1.0], [1.0], [1.0]], array![1.0, 5.0, f64::NAN], array![1.0, 2.0, 0.0]);
/// let mean = Options::new().lstsq_weighted(&a, &b, &Weighting::new().weights(&weights).ridge(1.0))?;
/// assert!((mean.x[0] - 11.0 / 4.0).abs() < 1e-14);
/// # Ok::<(), trifactor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Weighting<'a, T> {
    weights: CowArray<'a, T, IxDyn>,
    ridge: CowArray<'a, T, IxDyn>,
}

impl<'a, T: Real> Weighting<'a, T> {
    /// Weights of 1, and no ridge.
    pub fn new() -> Self {
        let none = || Array1::from(Vec::new()).into_dyn().into();
        Weighting { weights: none(), ridge: none() }
    }

    /// A weight for each row, after A's batch axes or none. A row of weight 0 is ignored, even if it is not finite.
    pub fn weights<D: Dimension>(self, weights: &'a ArrayRef<T, D>) -> Self {
        Weighting { weights: weights.view().into_dyn().into(), ..self }
    }

    /// One ridge for every unknown of every matrix.
    pub fn ridge(self, ridge: T) -> Self {
        Weighting { ridge: Array1::from_elem(1, ridge).into_dyn().into(), ..self }
    }

    /// Ridges whose last axis, after A's batch axes or none, has one for each unknown or one for them all.
    pub fn ridges<D: Dimension>(self, ridges: &'a ArrayRef<T, D>) -> Self {
        Weighting { ridge: ridges.view().into_dyn().into(), ..self }
    }

    fn inputs<'b, D: Dimension, E: Dimension>(
        &'b self,
        a: &'b ArrayRef<T, D>,
        b: &'b ArrayRef<T, E>,
    ) -> [ArrayViewD<'b, T>; 4] {
        [a.view().into_dyn(), b.view().into_dyn(), self.weights.view(), self.ridge.view()]
    }
}

impl<T: Real> Default for Weighting<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

/// The operations for deficient rank. They take arrays as the others do.
impl Options {
    /// QR with column pivoting, and the rank by [`rcond`](Self::rcond). It heeds [`mode`](Self::mode) and
    /// [`max_rank`](Self::max_rank).
    ///
    /// Each pivot is the longest column that is left, or beyond 256 columns is within 2% of it.
    ///
    /// ```
    /// let qr = trifactor::Options::new().qr_pivoted(&ndarray::array![[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]])?;
    /// assert_eq!((qr.permutation.to_vec(), qr.rank), (vec![1, 0], vec![1]));
    /// # Ok::<(), trifactor::Error>(())
    /// ```
    #[doc(alias = "geqp3")]
    pub fn qr_pivoted<T: Real, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<PivotedQr<T, D>> {
        let inputs = [a.view().into_dyn()];
        let (q, r, [permutation, rank], status) = if self.settings.variant.mode == QrMode::R {
            let ([r], indices, status) = self.call_with_indices(Operation::QrPivoted, &inputs)?;
            (without_columns(a), r, indices, status)
        } else {
            let ([q, r], indices, status) = self.call_with_indices(Operation::QrPivoted, &inputs)?;
            (typed(q)?, r, indices, status)
        };
        Ok(PivotedQr { q, r: typed(r)?, permutation: indices(permutation)?, rank: ranks(rank), status })
    }

    /// The X of least norm among those that minimise ‖A·X − B‖, at the rank that [`rcond`](Self::rcond) gives A.
    ///
    /// ```
    /// use ndarray::array;
    ///
    /// let fit = trifactor::Options::new().least_norm(&array![[1.0_f64, 1.0], [2.0, 2.0]], &array![2.0, 4.0])?;
    /// assert!(fit.rank == [1] && fit.x.iter().all(|x| (x - 1.0).abs() < 1e-14));
    /// # Ok::<(), trifactor::Error>(())
    /// ```
    #[doc(alias = "gelsy")]
    pub fn least_norm<T: Real, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
    ) -> Result<LeastNorm<T, E>> {
        self.any_rank(Operation::LeastNorm, &[a.view().into_dyn(), b.view().into_dyn()])
    }

    /// [`lstsq`](Self::lstsq) with weights and a ridge. The residual norms are weighted, and leave out the ridge.
    ///
    /// A weight or ridge that is negative or not finite gives its matrix the status −1.
    pub fn lstsq_weighted<T: Real, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
        weighting: &Weighting<T>,
    ) -> Result<LeastSquares<T, E>> {
        let ([x, residuals], status) = self.call(Operation::LstsqWeighted, &weighting.inputs(a, b))?;
        Ok(LeastSquares { x: typed(x)?, residuals: typed(residuals)?, status })
    }

    /// [`least_norm`](Self::least_norm) with weights and a ridge, as [`lstsq_weighted`](Self::lstsq_weighted) has them.
    pub fn least_norm_weighted<T: Real, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
        weighting: &Weighting<T>,
    ) -> Result<LeastNorm<T, E>> {
        self.any_rank(Operation::LeastNormWeighted, &weighting.inputs(a, b))
    }

    /// Cholesky with pivoting, from the lower triangle of a semidefinite A. It stops by
    /// [`tolerance`](Self::tolerance) or [`max_rank`](Self::max_rank), and reads only the columns that it needs.
    #[doc(alias = "pstrf")]
    pub fn cholesky_pivoted<T: Real, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<PivotedCholesky<T, D>> {
        let ([factor], [permutation, rank], status) =
            self.call_with_indices(Operation::CholeskyPivoted, &[a.view().into_dyn()])?;
        Ok(PivotedCholesky { factor: typed(factor)?, permutation: indices(permutation)?, rank: ranks(rank), status })
    }

    /// [`cholesky`](Self::cholesky) of A itself, or else with the first jitter that succeeds, for each matrix by itself.
    ///
    /// [`jitter`](Self::jitter) and [`tries`](Self::tries) choose the jitters.
    pub fn cholesky_safe<T: Real, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<SafeCholesky<T, D>> {
        let ([factor, jitter], status) = self.call(Operation::CholeskySafe, &[a.view().into_dyn()])?;
        Ok(SafeCholesky { factor: typed(factor)?, jitter: jitter.into_iter().collect(), status })
    }

    fn any_rank<T: Real, E: Dimension>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
    ) -> Result<LeastNorm<T, E>> {
        let ([x, residuals], [rank], status) = self.call_with_indices(operation, inputs)?;
        Ok(LeastNorm { x: typed(x)?, residuals: typed(residuals)?, rank: ranks(rank), status })
    }
}

fn indices<D: Dimension>(array: ArrayD<i64>) -> Result<Array<usize, D>> {
    typed(array.mapv(|index| index as usize))
}

fn ranks(array: ArrayD<i64>) -> Vec<usize> {
    array.into_iter().map(|rank| rank as usize).collect()
}
