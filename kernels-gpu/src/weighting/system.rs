//! The launches that survey the weights, and then form the system.

use super::survey::Survey;
use crate::hw::global::Global;
use crate::tile::lines::Lines;
use crate::tile::{Batch, Element, Scalar};

/// The weights or ridges in one line of the survey.
pub const SURVEYED: u32 = 256;

/// A problem and its system. The system's form follows from its shape: rows beyond A's are the ridge, and columns beyond
/// A's the slack.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Problem<T: Element> {
    pub a: Batch<T>,
    pub b: Batch<T>,
    /// If it has no rows, every weight is 1.
    pub weights: Batch<T::Real>,
    /// It has no rows, or one, or one for each unknown.
    pub ridge: Batch<T::Real>,
    /// One for each matrix, zeroed.
    pub surveys: Global<[u32; 4]>,
    /// A zeroed word, which is raised if any matrix is stiff. It is null if the plan has no stiff stage.
    pub any_stiff: Global<u32>,
    pub system: Batch<T>,
    pub sides: Batch<T>,
    pub lines: Lines,
}

impl<T: Element> Problem<T> {
    #[inline(always)]
    pub fn ridge_rows(self) -> u32 {
        self.system.first.rows - self.a.first.rows
    }

    #[inline(always)]
    pub fn slack(self) -> u32 {
        self.system.first.columns - self.a.first.columns
    }

    #[inline(always)]
    pub fn survey(self, matrix: u32) -> Survey {
        Survey(self.surveys.offset(matrix).load())
    }

    /// Whether the stiff stage takes this matrix.
    #[inline(always)]
    pub fn is_stiff(self, matrix: u32) -> bool {
        self.survey(matrix).is_stiff() & (self.any_stiff.address() != 0)
    }

    #[inline(always)]
    pub fn ridge_of(self, matrix: u32, unknown: u32) -> f64 {
        self.ridge.matrix(matrix).load_or_zero(if self.ridge.first.rows == 1 { 0 } else { unknown }, 0).to_f64()
    }

    /// The weight of a row of the system. That of one of the ridge's rows is its λ.
    #[inline(always)]
    pub fn weight_of(self, matrix: u32, row: u32) -> f64 {
        match row.checked_sub(self.ridge_rows()) {
            None => self.ridge_of(matrix, row),
            Some(_) if self.weights.first.rows == 0 => 1.0,
            Some(row) => self.weights.matrix(matrix).load_or_zero(row, 0).to_f64(),
        }
    }
}

/// Each line takes [`SURVEYED`] weights, and as many ridges.
#[inline(always)]
pub fn survey<T: Element>(job: Problem<T>) {
    let line = job.lines.own();
    let part = |values: Batch<T::Real>| values.matrix(line.matrix).from(line.row * SURVEYED, 0).top(SURVEYED);
    let (weights, ridge, mut survey) = (part(job.weights), part(job.ridge), Survey::EMPTY);
    for i in line.along(weights.rows) {
        survey = survey.merged(Survey::of_weight(weights.at(i, 0).load().to_f64()));
    }
    for i in line.along(ridge.rows) {
        survey = survey.merged(Survey::of_ridge(ridge.at(i, 0).load().to_f64()));
    }
    let words = line.reduce(survey.0, |own, other| Survey(own).merged(Survey(other)).0);
    for i in 0..4 {
        if line.leads() & (words[i] > 0) {
            job.surveys.offset(line.matrix).at(i as u32).raise_to(words[i]);
        }
    }
}

/// Each line is a row of the system. A stiff matrix gets the weights 0 and 1 alone, and an invalid one NaN, which the
/// unweighted method then reports.
#[inline(always)]
pub fn form<T: Element>(job: Problem<T>) {
    let line = job.lines.own();
    let (matrix, row, slack) = (line.matrix, line.row, job.slack());
    let (weight, is_stiff) = (job.weight_of(matrix, row), job.is_stiff(matrix));
    job.any_stiff.post_if(is_stiff & line.leads() & (row == 0), 1);

    // The rows of a wide system may be scaled at will, so each is scaled by itself, whatever the weights' spread.
    let survey = if slack > 0 { job.survey(matrix).of_row(weight) } else { job.survey(matrix) };
    let (counts, is_ridge) = (weight > 0.0, row < job.ridge_rows());
    let root = match (survey.is_valid(), is_stiff) {
        (false, _) => f64::NAN,
        (_, true) => f64::from(u8::from(counts)),
        _ => survey.root(weight),
    };
    // An ignored row of a wide system says only that its slack is 0.
    let of_slack = if counts { survey.root(job.ridge_of(matrix, 0)) } else { 1.0 };
    let (root, diagonal) = (T::Real::from_f64(root), T::from_f64(if is_ridge { root } else { of_slack }));
    let weighted = |source: Batch<T>, j: u32| {
        source.matrix(matrix).at(row.saturating_sub(job.ridge_rows()), j).load_if(counts & !is_ridge).times_real(root)
    };
    for j in line.along(job.system.first.columns) {
        let of_diagonal = if j == row { diagonal } else { T::ZERO };
        let value = if is_ridge | (j < slack) { of_diagonal } else { weighted(job.a, j - slack) };
        job.system.matrix(matrix).at(row, j).store(value);
    }
    for j in line.along(job.sides.first.columns) {
        job.sides.matrix(matrix).at(row, j).store(weighted(job.b, j));
    }
}
