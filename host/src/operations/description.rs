//! What an operation takes and gives, in terms that need no device and no data.

use super::{Setting, Variant};
use crate::element::Tag;
use crate::{DataType, Error, Result};
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};

/// The ports, shape rule and settings of one operation.
pub struct Description {
    pub name: &'static str,
    pub inputs: &'static [Input],
    /// The shapes that the first input may have. Those of the others follow from their roles.
    pub rule: Rule,
    /// The outputs but for the statuses, which follow them. Those that hold indices come last.
    pub results: fn(Variant) -> &'static [Output],
    pub statuses: Statuses,
    /// The settings that it heeds. It sees the defaults of the others.
    pub settings: &'static [Setting],
    /// The input that the first output may replace.
    pub replaceable: Option<usize>,
}

/// What messages call an input, and what it is.
#[derive(Clone, Copy, Debug)]
pub struct Input(pub &'static str, pub Role);

/// What an input is to its operation. Its shape, its axes as an array, and the values that `check` gives it follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Any values, all of which are read.
    General,
    /// One triangle of a positive definite matrix.
    Definite,
    /// One triangle of a positive semidefinite matrix.
    Semidefinite,
    /// A triangular matrix, such as a Cholesky factor.
    Triangle,
    /// A gradient by the first input, of the same shape.
    Gradient,
    /// The H of `geqrf`.
    Reflectors,
    /// The tau of the first input's reflectors, or of the first few: one column, and as an array a vector.
    Scales,
    /// Right-hand sides, as long as the first input's columns. They are columns, or rows under [`Setting::Right`].
    /// As an array they may be a vector.
    Sides,
    /// A vector with a weight for each row of the first input, or an empty one for no weights.
    Weights,
    /// A vector with a ridge for each column of the first input, or one for them all, or an empty one for no ridge.
    Ridge,
}

impl Role {
    pub fn holds(self) -> Holds {
        if matches!(self, Role::Weights | Role::Ridge) { Holds::Reals } else { Holds::Elements }
    }

    /// Whether the input is one column, and as an array has one axis after the batch's.
    pub fn is_vector(self) -> bool {
        matches!(self, Role::Scales | Role::Weights | Role::Ridge)
    }
}

/// A condition on the rows and columns of a matrix.
#[derive(Clone, Copy)]
pub struct Rule {
    /// What completes "A must …".
    pub words: &'static str,
    pub allows: fn(usize, usize) -> bool,
}

impl Rule {
    pub const ANY: Rule = Rule { words: "be a matrix", allows: |_, _| true };
    pub const SQUARE: Rule = Rule { words: "be square", allows: |rows, columns| rows == columns };
}

/// What messages call an output, its type, and its axes after the batch's: two, one for a column, or none.
#[derive(Clone, Copy, Debug)]
pub struct Output(pub &'static str, pub Holds, pub &'static [Length]);

impl Output {
    const STATUSES: Output = Output("status", Holds::Statuses, &[]);
    pub const RANK: Output = Output("the rank", Holds::Indices, &[]);
    pub const PERMUTATION: Output = Output("the permutation", Holds::Indices, &[Length::Columns(0)]);
}

/// The type of a port, given the element of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Elements,
    /// The element's real type, as for norms.
    Reals,
    /// Permutations and ranks. A failed matrix has the identity and 0.
    Indices,
    Statuses,
}

impl Holds {
    pub fn data_type(self, element: Tag) -> DataType {
        match (self, element) {
            (Holds::Elements, _) => element.into(),
            (Holds::Reals, Tag::F32 | Tag::C64) => DataType::F32,
            (Holds::Reals, Tag::F64 | Tag::C128) => DataType::F64,
            (Holds::Indices, _) => DataType::I64,
            (Holds::Statuses, _) => DataType::I32,
        }
    }
}

/// The length of an axis, in terms of the input of the given index.
///
/// A caller whose shapes are symbols, as while tracing a program, can evaluate this itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Length {
    /// That input's rows.
    Rows(usize),
    /// Its columns.
    Columns(usize),
    /// The smaller of the two.
    Diagonal(usize),
    /// The smallest of the two and the second number, which is the [`max_rank`](crate::Options::max_rank).
    Limited(usize, usize),
}

impl Length {
    /// How a description writes the first input's diagonal, cut short at the most rank.
    pub(super) const KEPT: Length = Length::Limited(0, usize::MAX);

    /// What this length of a description is under `variant`.
    pub(crate) fn under(self, variant: Variant) -> Length {
        match (self, variant.max_rank) {
            (Length::Limited(input, _), Some(most)) => Length::Limited(input, most),
            (Length::Limited(input, _), None) => Length::Diagonal(input),
            _ => self,
        }
    }

    /// The length, given the rows and columns of every input.
    pub(crate) fn of(self, inputs: &[[usize; 2]]) -> usize {
        match self {
            Length::Rows(input) => inputs[input][0],
            Length::Columns(input) => inputs[input][1],
            Length::Diagonal(input) => inputs[input][0].min(inputs[input][1]),
            Length::Limited(input, most) => Length::Diagonal(input).of(inputs).min(most),
        }
    }
}

/// The ways in which a matrix can fail.
#[derive(Clone, Copy)]
pub enum Statuses {
    /// It cannot, and there are no statuses.
    None,
    /// Only by values that are not finite, which have the negative statuses.
    Negative,
    /// Also at a column, which a positive status counts from 1. The function words that.
    Positive(fn(i32) -> String),
}

impl Statuses {
    pub(super) fn failure(self, status: i32) -> Option<String> {
        match (self, status) {
            (Statuses::None, _) => None,
            (Statuses::Positive(words), 1..) => Some(words(status)),
            (_, NOT_FINITE) => Some("the input is not finite".into()),
            (_, OVERFLOW) => Some("the result overflows".into()),
            _ => None,
        }
    }
}

impl Description {
    pub fn has_status(&self) -> bool {
        !matches!(self.statuses, Statuses::None)
    }

    /// The results, and then the statuses if there are any.
    pub fn outputs(&self, variant: Variant) -> impl Iterator<Item = Output> {
        (self.results)(variant).iter().copied().chain(self.has_status().then_some(Output::STATUSES))
    }

    /// Every choice of the settings that it heeds.
    pub fn variants(&self) -> Vec<Variant> {
        let branch = |variants: Vec<Variant>, &setting| variants.iter().flat_map(|it| it.choices(setting)).collect();
        let all: Vec<_> = self.settings.iter().fold(vec![Variant::DEFAULT], branch);
        all.into_iter().filter(|variant| variant.check().is_ok()).collect()
    }

    /// The index of the input that has this role.
    pub fn input(&self, role: Role) -> Option<usize> {
        self.inputs.iter().position(|input| input.1 == role)
    }

    /// Checks the rows and columns of the inputs, of which there is the right number.
    pub fn check_shapes(&self, variant: Variant, shapes: &[[usize; 2]]) -> Result<()> {
        variant.check()?;
        let (Input(first, _), [m, n]) = (self.inputs[0], shapes[0]);
        if !(self.rule.allows)(m, n) {
            return Err(Error::Invalid(format!("{first} must {}, and is {m} × {n}", self.rule.words)));
        }
        for (&Input(name, role), &[rows, columns]) in self.inputs.iter().zip(shapes) {
            let (length, axis) = if variant.right { (columns, "columns") } else { (rows, "rows") };
            let fault = match role {
                Role::Sides if length != m => format!("needs {m} {axis}, and has {length}"),
                Role::Gradient if [rows, columns] != [m, n] => format!("must be so too, and is {rows} × {columns}"),
                Role::Scales if rows > m.min(n) || columns != 1 => {
                    format!("must be one column of at most {}, and is {rows} × {columns}", m.min(n))
                }
                Role::Weights if ![0, m].contains(&rows) || columns != 1 => {
                    format!("must be one column of {m}, and is {rows} × {columns}")
                }
                Role::Ridge if ![0, 1, n].contains(&rows) || columns != 1 => {
                    format!("must be one number or one column of {n}, and is {rows} × {columns}")
                }
                _ => continue,
            };
            return Err(Error::Invalid(format!("{first} is {m} × {n}, so {name} {fault}")));
        }
        Ok(())
    }
}
