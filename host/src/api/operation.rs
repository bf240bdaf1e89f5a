//! What each operation takes and gives, and the job that it comes down to.

use super::{Layout, Options, QrMode};
use crate::job::Job;
use crate::plan::Operand;
use crate::{Error, Real, Result};

/// What a [`Plan`](crate::Plan) computes. Each is described at the method of [`Options`] that has its name.
///
/// In the lists of inputs and outputs, A is `m × n`, `k` is the smaller of the two, and B has `s` columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// A → H (`m × n`), tau (`k × 1`), and statuses. In place, H replaces A.
    Geqrf,
    /// A → Q, R, and statuses. With [`QrMode::R`] the only output is R.
    Qr,
    /// H, tau, C → the product, shaped as C. In place, it replaces C.
    ApplyQ,
    /// A, B → X (`n × s`), the residual norms (`s × 1`), and statuses.
    Lstsq,
    /// A → the factor, and statuses. In place, the factor replaces A.
    Cholesky,
    /// A, B → X, and statuses.
    Solve,
    /// The factor, B → X. In place, X replaces B.
    CholeskySolve,
    /// A, B → X. In place, X replaces B.
    SolveTriangular,
    /// The factor → the logarithm (`1 × 1`).
    LogDeterminant,
}

impl Operation {
    /// What messages call the inputs.
    pub(super) fn input_names(self) -> &'static [&'static str] {
        match self {
            Self::Geqrf | Self::Qr | Self::Cholesky => &["A"],
            Self::ApplyQ => &["H", "tau", "C"],
            Self::Lstsq | Self::Solve | Self::SolveTriangular => &["A", "B"],
            Self::CholeskySolve => &["the factor", "B"],
            Self::LogDeterminant => &["the factor"],
        }
    }

    pub(super) fn check_input_count(self, count: usize) -> Result<()> {
        let names = self.input_names();
        if count == names.len() {
            return Ok(());
        }
        Err(Error::Invalid(format!("{self:?} takes {}, and was given {count} inputs", names.join(" and "))))
    }

    /// Whether a matrix can fail.
    pub(crate) fn has_status(self) -> bool {
        matches!(self, Self::Geqrf | Self::Qr | Self::Lstsq | Self::Cholesky | Self::Solve)
    }

    /// The input that the first output may replace.
    pub(crate) fn replaceable_input(self) -> Option<usize> {
        match self {
            Self::Geqrf | Self::Cholesky => Some(0),
            Self::CholeskySolve | Self::SolveTriangular => Some(1),
            Self::ApplyQ => Some(2),
            Self::Qr | Self::Lstsq | Self::Solve | Self::LogDeterminant => None,
        }
    }

    /// Whether the first input acts on the rows of the last, and not on its columns.
    pub(super) fn acts_from_right(self, options: &Options) -> bool {
        options.right && matches!(self, Self::ApplyQ | Self::SolveTriangular)
    }

    /// Checks the inputs' rows and columns, and gives those of the outputs.
    pub(super) fn output_shapes(self, options: &Options, inputs: &[[usize; 2]]) -> Result<Vec<[usize; 2]>> {
        let names = self.input_names();
        let ([m, n], last) = (inputs[0], inputs[inputs.len() - 1]);
        let k = m.min(n);
        if m != n && !matches!(self, Self::Geqrf | Self::Qr | Self::ApplyQ | Self::Lstsq) {
            return Err(Error::Invalid(format!("{} must be square, and is {m} × {n}", names[0])));
        }
        let (length, axis) = if self.acts_from_right(options) { (last[1], "columns") } else { (last[0], "rows") };
        if length != m {
            let (first, other) = (names[0], names[names.len() - 1]);
            return Err(Error::Invalid(format!("{first} is {m} × {n}, so {other} needs {m} {axis}, and has {length}")));
        }
        Ok(match self {
            Self::Geqrf => vec![[m, n], [k, 1]],
            Self::Qr => match options.mode {
                QrMode::Reduced => vec![[m, k], [k, n]],
                QrMode::Complete => vec![[m, m], [m, n]],
                QrMode::R => vec![[k, n]],
            },
            Self::ApplyQ if inputs[1][0] > k || inputs[1][1] != 1 => {
                let [rows, columns] = inputs[1];
                let rule = format!("H is {m} × {n}, so tau must be one column of at most {k}");
                return Err(Error::Invalid(format!("{rule}, and is {rows} × {columns}")));
            }
            Self::Lstsq => vec![[n, last[1]], [last[1], 1]],
            Self::ApplyQ | Self::Cholesky | Self::Solve | Self::CholeskySolve | Self::SolveTriangular => vec![last],
            Self::LogDeterminant => vec![[1, 1]],
        })
    }

    /// Checks the inputs, and gives row-major layouts for the outputs.
    pub(crate) fn output_layouts(self, options: &Options, inputs: &[Layout]) -> Result<Vec<Layout>> {
        self.check_input_count(inputs.len())?;
        let batch = inputs.iter().map(|input| input.shape()[0]).find(|&batch| batch != 1).unwrap_or(1);
        for (input, name) in inputs.iter().zip(self.input_names()) {
            input.check_size(name)?;
            let own = input.shape()[0];
            if own != batch && own != 1 {
                return Err(Error::Invalid(format!("{name} has {own} matrices, and needs {batch} or 1")));
            }
        }
        let matrices: Vec<_> = inputs.iter().map(|input| [input.shape()[1], input.shape()[2]]).collect();
        let layout = |[rows, columns]: [usize; 2]| {
            let layout = Layout::row_major([batch, rows, columns]);
            layout.check_size("the result").map(|()| layout)
        };
        self.output_shapes(options, &matrices)?.into_iter().map(layout).collect()
    }

    /// The job on `operands`, which are the inputs and then the outputs.
    ///
    /// A job knows only lower triangles and products from the left. The other variants are its transposes.
    pub(super) fn job<T: Real>(
        self,
        options: &Options,
        operands: &[Operand<T>],
        status: Operand<i32>,
    ) -> Result<Job<T>> {
        let &Options { positive, upper, transposed, right, unit_diagonal, .. } = options;
        let flip = |operand: Operand<T>, flipped| if flipped { operand.transposed() } else { operand };
        Ok(match (self, operands) {
            (Self::Geqrf, &[a, h, tau]) => Job::Geqrf { a, h, tau, status },
            (Self::Qr, &[a, q, r]) => Job::Qr { a, q: Some(q), r, positive, status },
            (Self::Qr, &[a, r]) => Job::Qr { a, q: None, r, positive, status },
            (Self::ApplyQ, &[h, tau, c, out]) => {
                Job::ApplyQ { h, tau, c: flip(c, right), out: flip(out, right), transposed: transposed != right }
            }
            (Self::Lstsq, &[a, b, x, residuals]) => {
                Job::Lstsq { a, b, x, residuals, rcond: options.checked_rcond::<T>()?, status }
            }
            (Self::Cholesky, &[a, l]) => {
                Job::Cholesky { a: flip(a, upper), l: flip(l, upper), jitter: options.checked_jitter::<T>()?, status }
            }
            (Self::Solve, &[a, b, x]) => {
                Job::Solve { a: flip(a, upper), b, x, jitter: options.checked_jitter::<T>()?, status }
            }
            (Self::CholeskySolve, &[l, b, x]) => Job::CholeskySolve { l: flip(l, upper), b, x },
            (Self::SolveTriangular, &[a, b, x]) => {
                let flipped = transposed != right;
                let (a, b, x) = (flip(a, flipped), flip(b, right), flip(x, right));
                Job::SolveTriangular { a, b, x, upper: upper != flipped, unit_diagonal }
            }
            (Self::LogDeterminant, &[l, out]) => Job::LogDeterminant { l, out },
            _ => unreachable!("the operands were counted when their shapes were checked"),
        })
    }
}
