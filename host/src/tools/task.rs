//! An operation together with the settings that change what its result means.

use crate::{Operation, Options, QrMode};
use std::fmt;

/// What the benchmarks and checks ask of a device, and then verify.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    Geqrf,
    Qr { mode: QrMode, positive: bool },
    ApplyQ { transposed: bool, right: bool },
    Lstsq,
    Cholesky { upper: bool },
    Solve { upper: bool },
    CholeskySolve { upper: bool },
    Triangular { upper: bool, transposed: bool, right: bool, unit_diagonal: bool },
    LogDeterminant,
}

impl Task {
    pub const QR: Task = Task::Qr { mode: QrMode::Reduced, positive: false };
    pub const CHOLESKY: Task = Task::Cholesky { upper: false };
    pub const SOLVE: Task = Task::Solve { upper: false };
    pub const APPLY_Q: Task = Task::ApplyQ { transposed: true, right: false };
    pub const TRIANGULAR: Task =
        Task::Triangular { upper: false, transposed: false, right: false, unit_diagonal: false };

    /// Every operation with every choice of its settings.
    pub fn all() -> Vec<Task> {
        let mut tasks = vec![Task::Geqrf, Task::Lstsq, Task::LogDeterminant];
        for one in [false, true] {
            tasks.extend([QrMode::Reduced, QrMode::Complete, QrMode::R].map(|mode| Task::Qr { mode, positive: one }));
            tasks.extend([
                Task::Cholesky { upper: one },
                Task::Solve { upper: one },
                Task::CholeskySolve { upper: one },
            ]);
            for right in [false, true] {
                tasks.push(Task::ApplyQ { transposed: one, right });
                for [upper, unit_diagonal] in [[false, false], [false, true], [true, false], [true, true]] {
                    tasks.push(Task::Triangular { upper, transposed: one, right, unit_diagonal });
                }
            }
        }
        tasks
    }

    /// The operation, and `base` with this task's settings.
    pub fn request(self, base: &Options) -> (Operation, Options) {
        let base = base.clone();
        match self {
            Task::Geqrf => (Operation::Geqrf, base),
            Task::Qr { mode, positive } => (Operation::Qr, base.mode(mode).positive(positive)),
            Task::ApplyQ { transposed, right } => (Operation::ApplyQ, base.transposed(transposed).right(right)),
            Task::Lstsq => (Operation::Lstsq, base),
            Task::Cholesky { upper } => (Operation::Cholesky, base.upper(upper)),
            Task::Solve { upper } => (Operation::Solve, base.upper(upper)),
            Task::CholeskySolve { upper } => (Operation::CholeskySolve, base.upper(upper)),
            Task::Triangular { upper, transposed, right, unit_diagonal } => {
                let options = base.upper(upper).transposed(transposed).right(right).unit_diagonal(unit_diagonal);
                (Operation::SolveTriangular, options)
            }
            Task::LogDeterminant => (Operation::LogDeterminant, base),
        }
    }

    /// The shape of each input, where the first has `shape` and any right-hand side has so many `sides`.
    pub fn input_shapes(self, shape: [usize; 3], sides: usize) -> Vec<[usize; 3]> {
        let [batch, rows, columns] = shape;
        let other = |right| if right { [batch, sides, rows] } else { [batch, rows, sides] };
        match self {
            Task::Geqrf | Task::Qr { .. } | Task::Cholesky { .. } | Task::LogDeterminant => vec![shape],
            Task::ApplyQ { right, .. } => vec![shape, [batch, rows.min(columns), 1], other(right)],
            Task::Triangular { right, .. } => vec![shape, other(right)],
            Task::Lstsq | Task::Solve { .. } | Task::CholeskySolve { .. } => vec![shape, other(false)],
        }
    }

    /// Whether a matrix can fail.
    pub fn has_status(self) -> bool {
        self.request(&Options::new()).0.has_status()
    }

    /// The input that the first output may replace.
    pub fn replaceable_input(self) -> Option<usize> {
        self.request(&Options::new()).0.replaceable_input()
    }

    /// Whether the first input may have any shape. The other tasks read one triangle of a square.
    pub fn is_rectangular(self) -> bool {
        matches!(self, Task::Geqrf | Task::Qr { .. } | Task::ApplyQ { .. } | Task::Lstsq)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (name, settings): (_, &[_]) = match *self {
            Task::Geqrf => ("geqrf", &[]),
            Task::Qr { mode, positive } => {
                ("qr", &[(mode == QrMode::Complete, "complete"), (mode == QrMode::R, "r"), (positive, "positive")])
            }
            Task::ApplyQ { transposed, right } => ("apply-q", &[(transposed, "transposed"), (right, "right")]),
            Task::Lstsq => ("lstsq", &[]),
            Task::Cholesky { upper } => ("cholesky", &[(upper, "upper")]),
            Task::Solve { upper } => ("solve", &[(upper, "upper")]),
            Task::CholeskySolve { upper } => ("cholesky-solve", &[(upper, "upper")]),
            Task::Triangular { upper, transposed, right, unit_diagonal } => (
                "triangular",
                &[(upper, "upper"), (transposed, "transposed"), (right, "right"), (unit_diagonal, "unit")],
            ),
            Task::LogDeterminant => ("log-determinant", &[]),
        };
        out.write_str(name)?;
        settings.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, setting)| write!(out, "-{setting}"))
    }
}
