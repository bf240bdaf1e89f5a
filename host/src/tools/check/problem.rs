//! A task on a shape, in a type and a precision: its inputs, its plan and its size.

use crate::tools::generate::{Family, Gaussian, Kind, Rows, Spectrum};
use crate::tools::task::Task;
use crate::tools::verify::dense;
use crate::unstable::{Role, Tag, Tuning, Variant};
use crate::{Device, Layout, Operation, Options, Precision, QrMode, Real, Result};
use ndarray::{Array3, ArrayView3, Axis, s};
use std::collections::BTreeSet;
use std::fmt;

/// The type, and for f32 the precision of its products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Single(Precision),
    Double,
}

impl Arithmetic {
    pub const FULL: Arithmetic = Arithmetic::Single(Precision::Full);
    pub const ALL: [Arithmetic; 4] =
        [Self::FULL, Self::Double, Self::Single(Precision::SplitBf16), Self::Single(Precision::Tf32)];

    pub fn element(self) -> Tag {
        match self {
            Arithmetic::Single(_) => Tag::F32,
            Arithmetic::Double => Tag::F64,
        }
    }

    fn precision(self) -> Precision {
        if let Arithmetic::Single(precision) = self { precision } else { Precision::Full }
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Arithmetic::Double => "f64",
            Arithmetic::Single(Precision::Full) => "f32-full",
            Arithmetic::Single(Precision::SplitBf16) => "f32-split-bf16",
            Arithmetic::Single(Precision::Tf32) => "f32-tf32",
        })
    }
}

/// What is checked: a device, and overrides that apply to every plan.
#[derive(Clone, Debug)]
pub struct Subject {
    pub device: Device,
    pub tuning: Tuning,
}

impl Subject {
    /// The library's options for this subject.
    pub fn options(&self, arithmetic: Arithmetic) -> Options {
        Options::new().device(self.device).precision(arithmetic.precision()).tuning(self.tuning.clone())
    }
}

/// One call. Matrix `i` of its batch is of kind `first_kind + i`, counted round the kinds that suit it.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub task: Task,
    pub arithmetic: Arithmetic,
    /// The batch, rows and columns of the first input.
    pub shape: [usize; 3],
    /// The number of right-hand sides, if the task has any.
    pub sides: usize,
    pub first_kind: usize,
    /// Overrides that force a method.
    pub tuning: &'static str,
}

impl Problem {
    pub fn new(task: Task, arithmetic: Arithmetic, shape: [usize; 3]) -> Self {
        Problem { task, arithmetic, shape, sides: 3, first_kind: 0, tuning: "" }
    }

    pub(super) fn request(&self, subject: &Subject) -> Result<(Operation, Options)> {
        let tuning = subject.tuning.clone().and(self.tuning.parse()?);
        Ok(self.task.request(&subject.options(self.arithmetic).tuning(tuning)))
    }

    pub(super) fn input_shapes(&self) -> Vec<[usize; 3]> {
        self.task.input_shapes(self.shape, self.sides)
    }

    /// The kernels that its plan launches.
    pub fn kernels(&self, subject: &Subject) -> Result<BTreeSet<&'static str>> {
        let (operation, options) = self.request(subject)?;
        let layouts: Vec<_> = self.input_shapes().into_iter().map(Layout::row_major).collect();
        crate::unstable::kernels(&options.signature(operation, self.arithmetic.element().into())?, &layouts)
    }

    /// A measure of the time that checking it takes, in multiplications. Each element and matrix has a price too.
    pub fn cost(&self) -> usize {
        let [batch, rows, columns] = self.shape;
        let is_complete = self.task.variant.mode == QrMode::Complete;
        let sides = if self.task.has_sides() { self.sides } else { 0 };
        let width = if is_complete { rows.max(columns) } else { columns };
        // Pivoting has no tensor cores, and these tasks are made of several others.
        let weight = match self.task.operation {
            Operation::LstsqWeighted => 3,
            Operation::QrPivoted => 4,
            Operation::LeastNorm => 6,
            Operation::LeastNormWeighted => 12,
            _ => 1,
        };
        batch * (weight * rows * (width + sides) * (rows.min(width) + 64) + 4096)
    }

    /// The kinds of matrix on which the task must succeed.
    pub fn kinds(&self) -> Vec<Kind> {
        let [_, rows, columns] = self.shape;
        let mut kinds = match self.task.operation {
            Operation::Lstsq | Operation::LstsqWeighted => Kind::FULL_RANK.to_vec(),
            Operation::LeastNorm | Operation::LeastNormWeighted => [&Kind::FULL_RANK[..], &Kind::DEFICIENT].concat(),
            Operation::CholeskyPivoted => return [&Kind::DEFINITE[..], &[Kind::Semidefinite, Kind::Zero]].concat(),
            _ if self.task.is_rectangular() => return Kind::general(),
            _ => return Kind::DEFINITE.to_vec(),
        };
        if rows >= 2 * columns + 8 {
            kinds.extend([Kind::Gaussian(Family::Dense), Kind::GradedColumns]);
        }
        // A ridge is a square, and so has no value that would matter to a matrix at the end of the range.
        if self.task.description().input(Role::Ridge).is_some() {
            kinds.retain(|kind| !matches!(kind, Kind::Spectrum(Spectrum::Tiny | Spectrum::Huge)));
        }
        // To arithmetic with fewer bits, these are singular.
        let singular: &[Spectrum] = match self.arithmetic.precision() {
            Precision::Full => &[],
            Precision::SplitBf16 => &[Spectrum::NearlySingular],
            Precision::Tf32 => &[Spectrum::NearlySingular, Spectrum::Steep],
        };
        kinds.retain(|kind| !matches!(kind, Kind::Spectrum(it) if singular.contains(it)));
        kinds
    }

    /// The kind of one matrix.
    pub fn kind(&self, matrix: usize) -> Kind {
        let kinds = self.kinds();
        kinds[(self.first_kind + matrix) % kinds.len()]
    }

    fn seed(&self) -> u64 {
        self.shape.iter().fold(self.first_kind as u64, |seed, &size| seed.wrapping_mul(1_000_003) ^ size as u64)
    }

    /// The matrices that the problem is about. A task that takes factors is given theirs.
    pub fn matrices<T: Real>(&self) -> Array3<T> {
        let ([batch, rows, columns], period) = (self.shape, self.kinds().len());
        let mut matrices = Array3::from_elem(self.shape, T::ZERO);
        for first in (0..period.min(batch)).filter(|_| rows * columns > 0) {
            let mut share = matrices.slice_mut(s![first..;period, .., ..]);
            let shape = [share.len_of(Axis(0)), rows, columns];
            share.assign(&self.kind(first).array(shape, self.seed() + first as u64));
        }
        matrices
    }

    /// The task's inputs for `matrices`, with NaN wherever it must not read.
    pub fn inputs<T: Real>(&self, matrices: ArrayView3<T>) -> Result<Vec<Array3<T>>> {
        let cpu = Options::new().device(Device::cpu());
        let Variant { upper, unit_diagonal, .. } = self.task.variant;
        let mut inputs = match self.task.role() {
            Role::Reflectors => {
                let (factors, kept) = (cpu.geqrf(&matrices)?, self.input_shapes()[0][2]);
                vec![factors.h.slice_move(s![.., .., ..kept]), factors.tau.insert_axis(Axis(2))]
            }
            Role::Definite | Role::Semidefinite => vec![triangle(matrices.to_owned(), upper)],
            Role::Triangle if unit_diagonal => {
                let l = cpu.cholesky(&matrices)?.factor;
                let unit = |(k, i, j)| if i == j { T::NAN } else { l[[k, i, j]] / l[[k, j, j]] };
                vec![triangle(Array3::from_shape_fn(l.dim(), unit), upper)]
            }
            Role::Triangle => vec![triangle(cpu.cholesky(&matrices)?.factor, upper)],
            Role::General | Role::Gradient | Role::Scales | Role::Sides | Role::Weights | Role::Ridge => {
                vec![matrices.to_owned()]
            }
        };
        for (shape, input) in self.input_shapes().into_iter().zip(self.task.description().inputs).skip(inputs.len()) {
            let gaussian = || Gaussian::new(shape, Family::Dense, 0.0, !self.seed()).array();
            inputs.push(match input.1 {
                Role::Gradient => triangle(gaussian(), upper),
                Role::Weights => like_weights(matrices, shape, 1.0),
                Role::Ridge => like_weights(matrices, shape, 0.125),
                _ if self.task.operation == Operation::CholeskyUpdate => removable(&inputs[0], upper, gaussian()),
                _ => gaussian(),
            });
        }
        Ok(inputs)
    }
}

/// Numbers within half of `middle`. Each column follows from its matrix, so that equal matrices may share one.
fn like_weights<T: Real>(matrices: ArrayView3<T>, shape: [usize; 3], middle: f64) -> Array3<T> {
    let phases: Vec<_> = matrices.outer_iter().map(|a| a.first().map_or(0.0, |it| it.to_f64().sin())).collect();
    Array3::from_shape_fn(shape, |(k, i, _)| T::from_f64(middle * (1.0 + 0.5 * (i as f64 + 9.0 * phases[k]).sin())))
}

/// L·G, with each G of `columns` scaled to a norm of at most a half: what L·Lᵀ can lose and stay definite.
fn removable<T: Real>(factors: &Array3<T>, upper: bool, mut columns: Array3<T>) -> Array3<T> {
    for (factor, mut x) in factors.outer_iter().zip(columns.outer_iter_mut()) {
        let l = dense::lower(dense::widen(if upper { factor.t() } else { factor }).view());
        let g = dense::widen(x.view());
        let product = dense::product(l.view(), g.view()) / (2.0 * g.pow2().sum().sqrt());
        x.zip_mut_with(&product, |value, product| *value = T::from_f64(*product));
    }
    columns
}

/// The lower triangles of `batch` with NaN above them, or the transposes of those.
fn triangle<T: Real>(mut batch: Array3<T>, upper: bool) -> Array3<T> {
    batch.indexed_iter_mut().filter(|((_, i, j), _)| i < j).for_each(|(_, value)| *value = T::NAN);
    if upper { batch.permuted_axes([0, 2, 1]) } else { batch }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [batch, rows, columns] = self.shape;
        write!(out, "{}/{}/{batch}x{rows}x{columns}", self.task, self.arithmetic)?;
        if self.task.has_sides() {
            write!(out, "/sides={}", self.sides)?;
        }
        write!(out, "/kind={}", self.first_kind)?;
        if self.tuning.is_empty() { Ok(()) } else { write!(out, "/{}", self.tuning) }
    }
}
