//! An operation together with the settings that change what its result means.

use crate::unstable::{Description, Holds, Input, OPERATIONS, Role, Setting, Tag, Variant, describe};
use crate::{Operation, Options, QrMode};
use ndarray::{Array3, ArrayViewD, Axis};
use std::fmt;

/// What the benchmarks and checks ask of a device, and then verify.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub operation: Operation,
    pub variant: Variant,
}

impl Task {
    pub const GEQRF: Task = Task::new(Operation::Geqrf);
    pub const QR: Task = Task::new(Operation::Qr);
    pub const LSTSQ: Task = Task::new(Operation::Lstsq);
    pub const CHOLESKY: Task = Task::new(Operation::Cholesky);
    pub const SOLVE: Task = Task::new(Operation::Solve);
    pub const TRIANGULAR: Task = Task::new(Operation::SolveTriangular);
    pub const APPLY_Q: Task =
        Task { operation: Operation::ApplyQ, variant: Variant { adjoint: true, ..Variant::DEFAULT } };

    /// `operation` with the default settings.
    pub const fn new(operation: Operation) -> Task {
        Task { operation, variant: Variant::DEFAULT }
    }

    pub const fn qr(mode: QrMode, positive: bool) -> Task {
        Task { variant: Variant { mode, positive, ..Variant::DEFAULT }, ..Task::QR }
    }

    /// Every operation with every choice of its settings.
    pub fn all() -> Vec<Task> {
        let of =
            |&operation| describe(operation).variants().into_iter().map(move |variant| Task { operation, variant });
        OPERATIONS.iter().flat_map(of).collect()
    }

    /// Those of them that differ for this element. A real matrix's transpose is its adjoint.
    pub fn distinct(element: Tag) -> Vec<Task> {
        let differs = |task: &Task| element.is_complex() || !task.variant.transposed;
        Task::all().into_iter().filter(differs).collect()
    }

    /// The tasks that have plans of their own. The others are these on transposed operands, or with a flag set.
    pub fn main() -> Vec<Task> {
        let of = |&operation| match operation {
            Operation::Qr => vec![Task::QR, Task::qr(QrMode::R, true)],
            Operation::ApplyQ => vec![Task::APPLY_Q],
            Operation::CholeskyUpdate => [false, true]
                .map(|downdate| Task { operation, variant: Variant { downdate, ..Variant::DEFAULT } })
                .into(),
            _ => vec![Task::new(operation)],
        };
        OPERATIONS.iter().flat_map(of).collect()
    }

    pub fn description(self) -> &'static Description {
        describe(self.operation)
    }

    /// The operation, and `base` with this task's settings.
    pub fn request(self, base: &Options) -> (Operation, Options) {
        let Variant { mode, positive, upper, transposed, adjoint, right, unit_diagonal, downdate, max_rank } =
            self.variant;
        let options = base.clone().mode(mode).positive(positive).upper(upper).downdate(downdate);
        let options = max_rank.into_iter().fold(options, Options::max_rank);
        (self.operation, options.transposed(transposed).adjoint(adjoint).right(right).unit_diagonal(unit_diagonal))
    }

    /// The shape of each input, for matrices of `shape` and so many right-hand `sides`.
    ///
    /// An operation that refuses a wide matrix is given its leading square.
    pub fn input_shapes(self, [batch, rows, columns]: [usize; 3], sides: usize) -> Vec<[usize; 3]> {
        let (description, diagonal) = (self.description(), rows.min(columns));
        let shape = |&Input(_, role): &Input| match role {
            Role::Scales => [batch, diagonal, 1],
            Role::Sides if self.variant.right => [batch, sides, rows],
            Role::Sides => [batch, rows, sides],
            Role::Reflectors | Role::Gradient if !(description.rule.allows)(rows, columns) => [batch, rows, diagonal],
            Role::Weights => [batch, rows, 1],
            // The number of sides also chooses among no ridge, one, and one for each unknown.
            Role::Ridge => [batch, [columns, 0, 1][sides % 3], 1],
            Role::General
            | Role::Definite
            | Role::Semidefinite
            | Role::Triangle
            | Role::Gradient
            | Role::Reflectors => [batch, rows, columns],
        };
        description.inputs.iter().map(shape).collect()
    }

    /// The batch of the input `index` as [`Options`] takes it, where a vector has no axis of columns.
    pub fn array<T>(self, index: usize, batch: &Array3<T>) -> ArrayViewD<'_, T> {
        let is_vector = self.description().inputs[index].1.is_vector();
        if is_vector { batch.index_axis(Axis(2), 0).into_dyn() } else { batch.view().into_dyn() }
    }

    /// Whether a matrix can fail.
    pub fn has_status(self) -> bool {
        self.description().has_status()
    }

    /// The number of its outputs that hold floating-point values. Permutations and ranks follow them.
    pub fn value_count(self) -> usize {
        let holds_values = |holds| matches!(holds, Holds::Elements | Holds::Reals);
        self.description().outputs(self.variant).filter(|output| holds_values(output.1)).count()
    }

    /// Whether it takes right-hand sides.
    pub fn has_sides(self) -> bool {
        self.description().input(Role::Sides).is_some()
    }

    /// Whether `setting` has any effect.
    pub fn heeds(self, setting: Setting) -> bool {
        self.description().settings.contains(&setting)
    }

    /// The input that the first output may replace.
    pub fn replaceable_input(self) -> Option<usize> {
        self.description().replaceable
    }

    /// What the first input is.
    pub fn role(self) -> Role {
        self.description().inputs[0].1
    }

    /// Whether the first input need not be square. The other tasks read one triangle.
    pub fn is_rectangular(self) -> bool {
        matches!(self.role(), Role::General | Role::Reflectors)
    }
}

/// The name by which `check --only` selects it.
impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Variant { mode, positive, upper, transposed, adjoint, right, unit_diagonal, downdate, max_rank } =
            self.variant;
        let settings = [
            (mode == QrMode::Complete, "complete"),
            (mode == QrMode::R, "r"),
            (positive, "positive"),
            (upper, "upper"),
            (transposed, "transposed"),
            (adjoint, "adjoint"),
            (right, "right"),
            (unit_diagonal, "unit"),
            (downdate, "downdate"),
            (max_rank.is_some(), "trimmed"),
        ];
        out.write_str(&self.operation.name().trim_start_matches("solve_").replace('_', "-"))?;
        settings.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, setting)| write!(out, "-{setting}"))
    }
}
