//! The settings that choose what an operation computes.

use crate::{Error, Precision, Result};

/// Which factors [`Options::qr`](crate::Options::qr) returns for an `m × n` matrix, where `k` is the smaller of `m` and `n`.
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

/// Names a setting, each of which is described at its method of [`Options`](crate::Options).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Mode,
    Positive,
    Upper,
    Transposed,
    Adjoint,
    Right,
    UnitDiagonal,
    Downdate,
    MaxRank,
    Jitter,
    Tries,
    Rcond,
    Tolerance,
}

/// The settings that change what the results mean. Shapes depend on these alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub mode: QrMode,
    pub positive: bool,
    pub upper: bool,
    pub transposed: bool,
    pub adjoint: bool,
    pub right: bool,
    pub unit_diagonal: bool,
    pub downdate: bool,
    pub max_rank: Option<usize>,
}

impl Variant {
    pub const DEFAULT: Variant = Variant {
        mode: QrMode::Reduced,
        positive: false,
        upper: false,
        transposed: false,
        adjoint: false,
        right: false,
        unit_diagonal: false,
        downdate: false,
        max_rank: None,
    };

    /// Whether a product from the left has the adjoint of its matrix. That matrix is conjugated first if `transposed`.
    pub fn is_turned(self) -> bool {
        self.transposed ^ self.adjoint ^ self.right
    }

    /// Fails if the settings contradict each other.
    pub(super) fn check(self) -> Result<()> {
        if self.mode == QrMode::Complete && self.max_rank.is_some() {
            return Err(Error::Invalid("max_rank trims Q and R, so the mode cannot be complete".into()));
        }
        Ok(())
    }

    /// This variant with each value of `setting`, or a few if it is a number.
    pub(super) fn choices(self, setting: Setting) -> Vec<Variant> {
        let both = [false, true];
        match setting {
            Setting::Mode => [QrMode::Reduced, QrMode::Complete, QrMode::R].map(|mode| Variant { mode, ..self }).into(),
            Setting::Positive => both.map(|positive| Variant { positive, ..self }).into(),
            Setting::Upper => both.map(|upper| Variant { upper, ..self }).into(),
            Setting::Transposed => both.map(|transposed| Variant { transposed, ..self }).into(),
            Setting::Adjoint => both.map(|adjoint| Variant { adjoint, ..self }).into(),
            Setting::Right => both.map(|right| Variant { right, ..self }).into(),
            Setting::UnitDiagonal => both.map(|unit_diagonal| Variant { unit_diagonal, ..self }).into(),
            Setting::Downdate => both.map(|downdate| Variant { downdate, ..self }).into(),
            Setting::MaxRank => [None, Some(4)].map(|max_rank| Variant { max_rank, ..self }).into(),
            Setting::Jitter | Setting::Tries | Setting::Rcond | Setting::Tolerance => vec![self],
        }
    }
}

impl Default for Variant {
    fn default() -> Variant {
        Variant::DEFAULT
    }
}

/// The value of every setting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub variant: Variant,
    pub jitter: f64,
    pub tries: Option<usize>,
    pub rcond: Option<f64>,
    pub tolerance: Option<f64>,
    /// Every operation heeds this.
    pub precision: Precision,
}

impl Settings {
    /// These values of the `heeded` settings, and the defaults of the rest.
    pub fn only(self, heeded: &[Setting]) -> Settings {
        let mut kept = Settings { precision: self.precision, ..Settings::default() };
        for setting in heeded {
            match setting {
                Setting::Mode => kept.variant.mode = self.variant.mode,
                Setting::Positive => kept.variant.positive = self.variant.positive,
                Setting::Upper => kept.variant.upper = self.variant.upper,
                Setting::Transposed => kept.variant.transposed = self.variant.transposed,
                Setting::Adjoint => kept.variant.adjoint = self.variant.adjoint,
                Setting::Right => kept.variant.right = self.variant.right,
                Setting::UnitDiagonal => kept.variant.unit_diagonal = self.variant.unit_diagonal,
                Setting::Downdate => kept.variant.downdate = self.variant.downdate,
                Setting::MaxRank => kept.variant.max_rank = self.variant.max_rank,
                Setting::Tries => kept.tries = self.tries,
                Setting::Tolerance => kept.tolerance = self.tolerance,
                Setting::Jitter => kept.jitter = self.jitter,
                Setting::Rcond => kept.rcond = self.rcond,
            }
        }
        kept
    }
}
