//! Where a job runs, and which variant of its operation is wanted.

use crate::operations::{QrMode, Settings};
use crate::plan::Tuning;
use crate::{Device, Precision};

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
    pub(super) settings: Settings,
    pub(crate) tuning: Tuning,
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
    pub fn precision(mut self, precision: Precision) -> Self {
        self.settings.precision = precision;
        self
    }

    /// Which factors `qr` returns.
    pub fn mode(mut self, mode: QrMode) -> Self {
        self.settings.variant.mode = mode;
        self
    }

    /// Makes `qr` choose the signs that leave nothing negative on R's diagonal, instead of LAPACK's.
    pub fn positive(mut self, positive: bool) -> Self {
        self.settings.variant.positive = positive;
        self
    }

    /// Makes `cholesky`, `solve`, `cholesky_solve` and `solve_triangular` read the upper triangle, not the lower.
    ///
    /// The Cholesky factor is then the U of A = Uᵀ·U.
    pub fn upper(mut self, upper: bool) -> Self {
        self.settings.variant.upper = upper;
        self
    }

    /// A finite number that `cholesky` and `solve` add to the diagonal.
    pub fn jitter(mut self, jitter: f64) -> Self {
        self.settings.jitter = jitter;
        self
    }

    /// Makes `lstsq` fail a matrix whose condition, with columns of unit norm, passes `1 / rcond`. It is in `0..1`.
    ///
    /// The default is a small multiple of the rounding error of the type, or on a GPU of the [`Precision`], which would
    /// otherwise make dependent columns look independent. docs/accuracy.md lists the values.
    pub fn rcond(mut self, rcond: f64) -> Self {
        self.settings.rcond = Some(rcond);
        self
    }

    /// Makes `apply_q` use Qᵀ, and `solve_triangular` use Aᵀ.
    pub fn transposed(mut self, transposed: bool) -> Self {
        self.settings.variant.transposed = transposed;
        self
    }

    /// Makes `apply_q` compute C·Q, and `solve_triangular` solve X·A = B. A vector is then a row.
    pub fn right(mut self, right: bool) -> Self {
        self.settings.variant.right = right;
        self
    }

    /// Makes `solve_triangular` take the diagonal as ones, without reading it.
    pub fn unit_diagonal(mut self, unit_diagonal: bool) -> Self {
        self.settings.variant.unit_diagonal = unit_diagonal;
        self
    }

    /// Overrides the planners' choices.
    #[doc(hidden)]
    pub fn tuning(self, tuning: Tuning) -> Self {
        Options { tuning, ..self }
    }

    pub(crate) fn chosen_device(&self) -> Device {
        self.device.unwrap_or_else(Device::auto)
    }
}
