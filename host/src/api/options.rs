//! Where a job runs, and which variant of its operation is wanted.

use crate::operations::{QrMode, Settings};
use crate::plan::Tuning;
use crate::{Device, Error, Precision, Result};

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

    /// How accurately a GPU multiplies f32 and complex64 matrices.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.settings.precision = precision;
        self
    }

    /// Which factors `qr` and `qr_pivoted` return.
    pub fn mode(mut self, mode: QrMode) -> Self {
        self.settings.variant.mode = mode;
        self
    }

    /// Makes `qr` choose the signs that leave nothing negative on R's diagonal, instead of LAPACK's.
    pub fn positive(mut self, positive: bool) -> Self {
        self.settings.variant.positive = positive;
        self
    }

    /// Makes the operations that read one triangle, `cholesky_pivoted` aside, read the upper one and not the lower.
    ///
    /// The Cholesky factor is then the U of A = Uᴴ·U.
    pub fn upper(mut self, upper: bool) -> Self {
        self.settings.variant.upper = upper;
        self
    }

    /// A finite number that `cholesky` and `solve` add to the diagonal, or the first that `cholesky_safe` tries.
    ///
    /// For `cholesky_safe` the default, 0, stands for ε times the mean of each matrix's diagonal.
    pub fn jitter(mut self, jitter: f64) -> Self {
        self.settings.jitter = jitter;
        self
    }

    /// How many jitters `cholesky_safe` tries, each ten times the last. The default is 6.
    pub fn tries(mut self, tries: usize) -> Self {
        self.settings.tries = Some(tries);
        self
    }

    /// Stops `qr_pivoted` and `cholesky_pivoted` after so many columns, and trims their factors to that.
    pub fn max_rank(mut self, max_rank: usize) -> Self {
        self.settings.variant.max_rank = Some(max_rank);
        self
    }

    /// Stops `cholesky_pivoted` when no diagonal entry that is left exceeds this.
    ///
    /// The default is LAPACK's: n·ε/2 times the largest entry of A's diagonal.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = Some(tolerance);
        self
    }

    /// Makes `cholesky_update` subtract.
    pub fn downdate(mut self, downdate: bool) -> Self {
        self.settings.variant.downdate = downdate;
        self
    }

    /// Makes `lstsq` fail a matrix whose condition, with columns of unit norm, passes `1 / rcond`. It is in `0..1`.
    /// `qr_pivoted` and `least_norm` find the rank by it.
    ///
    /// The default is a small multiple of the rounding error of the type, or on a GPU of the [`Precision`], which would
    /// otherwise make dependent columns look independent. docs/accuracy.md lists the values.
    pub fn rcond(mut self, rcond: f64) -> Self {
        self.settings.rcond = Some(rcond);
        self
    }

    /// Makes `apply_q` use Qᵀ, and `solve_triangular` use Aᵀ, without conjugating. See [`adjoint`](Self::adjoint).
    pub fn transposed(mut self, transposed: bool) -> Self {
        self.settings.variant.transposed = transposed;
        self
    }

    /// Makes `apply_q` use the conjugate transpose Qᴴ, which is Q's inverse, and `solve_triangular` use Aᴴ.
    ///
    /// For real matrices it is [`transposed`](Self::transposed). The two together leave just the conjugate.
    pub fn adjoint(mut self, adjoint: bool) -> Self {
        self.settings.variant.adjoint = adjoint;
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

    /// Calls the method of this `name` with a `value` written as text, as bindings to other languages need.
    ///
    /// Numbers, `true` and `false` are written as in Rust. A mode is `reduced`, `complete` or `r`, and a precision `full`,
    /// `split-bf16` or `tf32`. The device cannot be set so.
    ///
    /// # Errors
    /// [`Error::Invalid`] for any other name or value.
    pub fn set(self, name: &str, value: &str) -> Result<Self> {
        let refusal = |allowed| Error::Invalid(format!("{name} is {allowed}, not '{value}'"));
        let truth = || value.parse().map_err(|_| refusal("true or false"));
        let number = || value.parse().map_err(|_| refusal("a number"));
        let count = || value.parse().map_err(|_| refusal("a whole number from 0 up"));
        Ok(match (name, value) {
            ("precision", "full") => self.precision(Precision::Full),
            ("precision", "split-bf16") => self.precision(Precision::SplitBf16),
            ("precision", "tf32") => self.precision(Precision::Tf32),
            ("precision", _) => return Err(refusal("'full', 'split-bf16' or 'tf32'")),
            ("mode", "reduced") => self.mode(QrMode::Reduced),
            ("mode", "complete") => self.mode(QrMode::Complete),
            ("mode", "r") => self.mode(QrMode::R),
            ("mode", _) => return Err(refusal("'reduced', 'complete' or 'r'")),
            ("positive", _) => self.positive(truth()?),
            ("upper", _) => self.upper(truth()?),
            ("transposed", _) => self.transposed(truth()?),
            ("adjoint", _) => self.adjoint(truth()?),
            ("right", _) => self.right(truth()?),
            ("unit_diagonal", _) => self.unit_diagonal(truth()?),
            ("downdate", _) => self.downdate(truth()?),
            ("jitter", _) => self.jitter(number()?),
            ("rcond", _) => self.rcond(number()?),
            ("tolerance", _) => self.tolerance(number()?),
            ("tries", _) => self.tries(count()?),
            ("max_rank", _) => self.max_rank(count()?),
            _ => return Err(Error::Invalid(format!("there is no setting '{name}'"))),
        })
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
