//! The operations on arrays that answer for matrices of deficient rank, or nearly so.

use super::compute::{reals, typed, without_columns};
use super::{LeastNorm, LeastSquares, Options, PivotedCholesky, PivotedQr, SafeCholesky};
use crate::operations::{Operation, QrMode};
use crate::{Element, Real, Result};
use ndarray::{Array, Array1, ArrayD, ArrayRef, ArrayViewD, CowArray, Dimension, IxDyn};

/// The weights w and the ridge λ of a least-squares problem, which then minimises Σ wᵢ·|rᵢ|² + Σ λⱼ·|xⱼ|².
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

    /// What `call` makes of the inputs of a weighted operation.
    fn with_inputs<U: Element<Component = T>, R>(
        &self,
        [a, b]: [ArrayViewD<U>; 2],
        call: impl FnOnce(&[ArrayViewD<U>]) -> R,
    ) -> R {
        let [weights, ridge] = [&self.weights, &self.ridge].map(|values| values.mapv(U::of_real));
        call(&[a.view(), b.view(), weights.view(), ridge.view()])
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
    pub fn qr_pivoted<T: Element, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<PivotedQr<T, D>> {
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
    pub fn least_norm<T: Element, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
    ) -> Result<LeastNorm<T, E, T::Component>> {
        self.any_rank(Operation::LeastNorm, &[a.view().into_dyn(), b.view().into_dyn()])
    }

    /// [`lstsq`](Self::lstsq) with weights and a ridge. The residual norms are weighted, and leave out the ridge.
    ///
    /// A weight or ridge that is negative or not finite gives its matrix the status −1.
    pub fn lstsq_weighted<T: Element, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
        weighting: &Weighting<T::Component>,
    ) -> Result<LeastSquares<T, E, T::Component>> {
        let ([x, residuals], status) = weighting.with_inputs([a.view().into_dyn(), b.view().into_dyn()], |inputs| {
            self.call(Operation::LstsqWeighted, inputs)
        })?;
        Ok(LeastSquares { x: typed(x)?, residuals: reals(residuals)?, status })
    }

    /// [`least_norm`](Self::least_norm) with weights and a ridge, as [`lstsq_weighted`](Self::lstsq_weighted) has them.
    pub fn least_norm_weighted<T: Element, D: Dimension, E: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
        b: &ArrayRef<T, E>,
        weighting: &Weighting<T::Component>,
    ) -> Result<LeastNorm<T, E, T::Component>> {
        weighting.with_inputs([a.view().into_dyn(), b.view().into_dyn()], |inputs| {
            self.any_rank(Operation::LeastNormWeighted, inputs)
        })
    }

    /// Cholesky with pivoting, from the lower triangle of a semidefinite A. It stops by
    /// [`tolerance`](Self::tolerance) or [`max_rank`](Self::max_rank), and reads only the columns that it needs.
    #[doc(alias = "pstrf")]
    pub fn cholesky_pivoted<T: Element, D: Dimension>(&self, a: &ArrayRef<T, D>) -> Result<PivotedCholesky<T, D>> {
        let ([factor], [permutation, rank], status) =
            self.call_with_indices(Operation::CholeskyPivoted, &[a.view().into_dyn()])?;
        Ok(PivotedCholesky { factor: typed(factor)?, permutation: indices(permutation)?, rank: ranks(rank), status })
    }

    /// [`cholesky`](Self::cholesky) of A itself, or else with the first jitter that succeeds, for each matrix by itself.
    ///
    /// [`jitter`](Self::jitter) and [`tries`](Self::tries) choose the jitters.
    pub fn cholesky_safe<T: Element, D: Dimension>(
        &self,
        a: &ArrayRef<T, D>,
    ) -> Result<SafeCholesky<T, D, T::Component>> {
        let ([factor, jitter], status) = self.call(Operation::CholeskySafe, &[a.view().into_dyn()])?;
        Ok(SafeCholesky { factor: typed(factor)?, jitter: jitter.into_iter().map(T::real_part).collect(), status })
    }

    fn any_rank<T: Element, E: Dimension>(
        &self,
        operation: Operation,
        inputs: &[ArrayViewD<T>],
    ) -> Result<LeastNorm<T, E, T::Component>> {
        let ([x, residuals], [rank], status) = self.call_with_indices(operation, inputs)?;
        Ok(LeastNorm { x: typed(x)?, residuals: reals(residuals)?, rank: ranks(rank), status })
    }
}

fn indices<D: Dimension>(array: ArrayD<i64>) -> Result<Array<usize, D>> {
    typed(array.mapv(|index| index as usize))
}

fn ranks(array: ArrayD<i64>) -> Vec<usize> {
    array.into_iter().map(|rank| rank as usize).collect()
}
