//! Where a job runs, and which variant of its operation is wanted.

use crate::element::Tag;
use crate::plan::Tuning;
use crate::{Device, Error, Precision, Real, Result};

/// Which factors [`Options::qr`] returns for an `m × n` matrix, where `k` is the smaller of `m` and `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QrMode {
    /// Q is `m × k` and R is `k × n`.
    #[default]
    Reduced,
    /// Q is `m × m` and R is `m × n`.
    Complete,
    /// R alone, `k × n`.
    R,
}

/// The settings of a call. Every operation is a method of this type, and ignores the settings that are not its own.
///
/// ```
/// use ndarray::array;
/// use trifactor::{Device, Options};
///
/// let options = Options::new().device(Device::cpu()).upper(true);
/// let u = options.cholesky(&array![[4.0, 2.0], [2.0, 5.0]])?.factor;
/// assert_eq!(u, array![[2.0, 1.0], [0.0, 2.0]]);
/// assert_eq!(options.cholesky_solve(&u, &array![8.0, 12.0])?, array![1.0, 2.0]);
/// # Ok::<(), trifactor::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    device: Option<Device>,
    rcond: Option<f64>,
    pub(super) precision: Precision,
    pub(super) tuning: Tuning,
    pub(super) mode: QrMode,
    pub(super) positive: bool,
    pub(super) upper: bool,
    pub(super) jitter: f64,
    pub(super) transposed: bool,
    pub(super) right: bool,
    pub(super) unit_diagonal: bool,
}

impl Options {
    /// The defaults: [`Device::auto`], [`Precision::Full`], reduced QR, the lower triangle, and no jitter.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where to compute.
    pub fn device(self, device: Device) -> Self {
        Options { device: Some(device), ..self }
    }

    /// How accurately a GPU multiplies f32 matrices.
    pub fn precision(self, precision: Precision) -> Self {
        Options { precision, ..self }
    }

    /// Which factors `qr` returns.
    pub fn mode(self, mode: QrMode) -> Self {
        Options { mode, ..self }
    }

    /// Makes `qr` choose the signs that leave nothing negative on R's diagonal, instead of LAPACK's.
    pub fn positive(self, positive: bool) -> Self {
        Options { positive, ..self }
    }

    /// Makes `cholesky`, `solve`, `cholesky_solve` and `solve_triangular` read the upper triangle, not the lower.
    ///
    /// The Cholesky factor is then the U of A = Uᵀ·U.
    pub fn upper(self, upper: bool) -> Self {
        Options { upper, ..self }
    }

    /// A finite number that `cholesky` and `solve` add to the diagonal.
    pub fn jitter(self, jitter: f64) -> Self {
        Options { jitter, ..self }
    }

    /// Makes `lstsq` fail a matrix whose condition, with columns of unit norm, passes `1 / rcond`. It is in `0..1`.
    ///
    /// The default is 32 times the type's `EPSILON`. For f32 on a GPU it is 2⁻¹⁴ with [`Precision::SplitBf16`] and 2⁻⁹
    /// with [`Precision::Tf32`], whose rounding would otherwise make dependent columns look independent.
    pub fn rcond(self, rcond: f64) -> Self {
        Options { rcond: Some(rcond), ..self }
    }

    /// Makes `apply_q` use Qᵀ, and `solve_triangular` use Aᵀ.
    pub fn transposed(self, transposed: bool) -> Self {
        Options { transposed, ..self }
    }

    /// Makes `apply_q` compute C·Q, and `solve_triangular` solve X·A = B. A vector is then a row.
    pub fn right(self, right: bool) -> Self {
        Options { right, ..self }
    }

    /// Makes `solve_triangular` take the diagonal as ones, without reading it.
    pub fn unit_diagonal(self, unit_diagonal: bool) -> Self {
        Options { unit_diagonal, ..self }
    }

    /// Overrides the planners' choices.
    #[doc(hidden)]
    pub fn tuning(self, tuning: Tuning) -> Self {
        Options { tuning, ..self }
    }

    pub(crate) fn chosen_device(&self) -> Device {
        self.device.unwrap_or_else(Device::auto)
    }

    pub(super) fn checked_jitter<T: Real>(&self) -> Result<f64> {
        let largest = match T::TAG {
            Tag::F32 => f32::MAX.into(),
            Tag::F64 => f64::MAX,
        };
        if self.jitter.abs() <= largest {
            return Ok(self.jitter);
        }
        Err(Error::Invalid(format!("the jitter must be finite in {}, and is {:e}", T::NAME, self.jitter)))
    }

    pub(super) fn checked_rcond<T: Real>(&self) -> Result<f64> {
        let precision = if self.chosen_device() == Device::cpu() { Precision::Full } else { self.precision };
        let rcond = self.rcond.unwrap_or(match precision {
            _ if size_of::<T>() == 8 => 32.0 * f64::EPSILON,
            Precision::Full => 32.0 * f64::from(f32::EPSILON),
            Precision::SplitBf16 => 2f64.powi(-14),
            Precision::Tf32 => 2f64.powi(-9),
        });
        if (0.0..1.0).contains(&rcond) {
            return Ok(rcond);
        }
        Err(Error::Invalid(format!("rcond must be at least 0 and less than 1, and is {rcond}")))
    }
}
