//! A task on a shape, in a type and a precision: its inputs, its plan and its size.

use crate::tools::generate::{Family, Gaussian, Kind, Spectrum};
use crate::tools::task::Task;
use crate::tools::verify::dense;
use crate::unstable::{Role, Tag, Tuning, Variant};
use crate::{Complex, DataType, Device, Element, Layout, Operation, Options, Precision, QrMode, Result};
use kernels_gpu::element::Element as _;
use ndarray::{Array3, ArrayView3, Axis, s};
use std::collections::BTreeSet;
use std::fmt;

/// The type, and for f32 and complex64 the precision of its products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Single(Precision),
    Double,
    ComplexSingle(Precision),
    ComplexDouble,
}

impl Arithmetic {
    pub const FULL: Arithmetic = Arithmetic::Single(Precision::Full);
    pub const COMPLEX: Arithmetic = Arithmetic::ComplexSingle(Precision::Full);
    /// Each element, with products as accurate as it is.
    pub const EXACT: [Arithmetic; 4] = [Self::FULL, Self::Double, Self::COMPLEX, Self::ComplexDouble];
    pub const ALL: [Arithmetic; 8] = [
        Self::FULL,
        Self::Double,
        Self::COMPLEX,
        Self::ComplexDouble,
        Self::Single(Precision::SplitBf16),
        Self::Single(Precision::Tf32),
        Self::ComplexSingle(Precision::SplitBf16),
        Self::ComplexSingle(Precision::Tf32),
    ];

    pub fn element(self) -> Tag {
        match self {
            Arithmetic::Single(_) => Tag::F32,
            Arithmetic::Double => Tag::F64,
            Arithmetic::ComplexSingle(_) => Tag::C64,
            Arithmetic::ComplexDouble => Tag::C128,
        }
    }

    pub fn precision(self) -> Precision {
        match self {
            Arithmetic::Single(precision) | Arithmetic::ComplexSingle(precision) => precision,
            Arithmetic::Double | Arithmetic::ComplexDouble => Precision::Full,
        }
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let precision = match self.precision() {
            _ if self.element().is_double() => "",
            Precision::Full => "-full",
            Precision::SplitBf16 => "-split-bf16",
            Precision::Tf32 => "-tf32",
        };
        write!(out, "{}{precision}", DataType::from(self.element()))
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
            Operation::LeastNorm | Operation::HouseholderGradient => 6,
            Operation::LeastNormWeighted => 12,
            _ => 1,
        };
        let weight = if self.arithmetic.element().is_complex() { 2 * weight } else { weight };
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
    pub fn matrices<T: Element>(&self) -> Array3<T> {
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
    pub fn inputs<T: Element>(&self, matrices: ArrayView3<T>) -> Result<Vec<Array3<T>>> {
        let cpu = Options::new().device(Device::cpu());
        let Variant { upper, unit_diagonal, .. } = self.task.variant;
        let mut inputs = match self.task.role() {
            Role::Reflectors => {
                let (factors, kept) = (cpu.geqrf(&matrices)?, self.input_shapes()[0][2]);
                vec![factors.h.slice_move(s![.., .., ..kept]), factors.tau.insert_axis(Axis(2))]
            }
            Role::Definite | Role::Semidefinite => {
                let entry = |(k, i, j)| {
                    let value: T = matrices[[k, i, j]];
                    if i == j { T::of_parts(value.real_part(), T::NAN.real_part()) } else { value }
                };
                vec![triangle(Array3::from_shape_fn(matrices.dim(), entry), upper)]
            }
            Role::Triangle if unit_diagonal => {
                let l = cpu.cholesky(&matrices)?.factor;
                let unit = |(k, i, j)| if i == j { T::NAN } else { l[[k, i, j]].divided_by(l[[k, j, j]]) };
                vec![triangle(Array3::from_shape_fn(l.dim(), unit), upper)]
            }
            Role::Triangle => {
                // With its columns turned it is still a factor, and its diagonal is no longer real.
                let mut l = cpu.cholesky(&matrices)?.factor;
                for ((_, _, j), value) in l.indexed_iter_mut().filter(|_| T::IS_COMPLEX && self.shape[1] % 2 == 1) {
                    *value *= Complex::cis(j as f64).converted::<T>();
                }
                vec![triangle(l, upper)]
            }
            Role::General | Role::Gradient | Role::Scales | Role::Sides | Role::Weights | Role::Ridge => {
                vec![matrices.to_owned()]
            }
        };
        for (shape, input) in self.input_shapes().into_iter().zip(self.task.description().inputs).skip(inputs.len()) {
            let gaussian = || Gaussian::elements(shape, Family::Dense, 0.0, !self.seed());
            inputs.push(match input.1 {
                Role::Gradient if !self.task.is_rectangular() => triangle(gaussian(), upper),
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
fn like_weights<T: Element>(matrices: ArrayView3<T>, shape: [usize; 3], middle: f64) -> Array3<T> {
    let phases: Vec<_> =
        matrices.outer_iter().map(|a| a.first().map_or(0.0, |it| it.converted::<f64>().sin())).collect();
    Array3::from_shape_fn(shape, |(k, i, _)| T::from_f64(middle * (1.0 + 0.5 * (i as f64 + 9.0 * phases[k]).sin())))
}

/// L·G, with each G of `columns` scaled to a norm of at most a half: what L·Lᴴ can lose and stay definite.
fn removable<T: Element>(factors: &Array3<T>, upper: bool, mut columns: Array3<T>) -> Array3<T> {
    for (factor, mut x) in factors.outer_iter().zip(columns.outer_iter_mut()) {
        let factor = dense::widen(factor);
        let l = dense::lower(if upper { dense::adjoint(factor.view()) } else { factor.view().into() }.view());
        let g = dense::widen(x.view());
        let product = dense::product(l.view(), g.view()) / (2.0 * dense::sizes(&g).pow2().sum().sqrt());
        x.zip_mut_with(&product, |value, product| *value = product.converted());
    }
    columns
}

/// The lower triangles of `batch` with NaN above them, or the adjoints of those.
fn triangle<T: Element>(mut batch: Array3<T>, upper: bool) -> Array3<T> {
    batch.indexed_iter_mut().filter(|((_, i, j), _)| i < j).for_each(|(_, value)| *value = T::NAN);
    if upper { batch.permuted_axes([0, 2, 1]).mapv_into(T::conjugate) } else { batch }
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
