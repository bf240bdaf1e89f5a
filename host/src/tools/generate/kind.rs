//! Every kind of matrix that the checks use: the benchmarks' families, LAPACK's, and those that other libraries fail on.

use super::{Covariance, Family, Gaussian, fade, random};
use crate::Element;
use crate::tools::verify::{dense, epsilon, householder};
use crate::unstable::Double;
use kernels_gpu::element::Element as _;
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, s};
use rand::{Rng, rngs::SmallRng};
use rand_distr::StandardNormal;

/// A recipe for a batch of any shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gaussian(Family),
    Diagonal,
    Lower,
    /// Dense, with singular values that fall geometrically.
    Spectrum(Spectrum),
    Zero,
    /// Every third column is zero, the first among them.
    ZeroColumns,
    EqualColumns,
    /// Columns whose scales span 20 decades.
    GradedColumns,
    /// Rows whose scales span 20 decades.
    GradedRows,
    /// Gaussian columns that all lean toward one vector. This and the next two kinds are bent by a random amount, so
    /// that their panels fall on both sides of the guards of QR through a Gram matrix.
    Leaning,
    /// Gaussian columns that each lean toward the one before.
    Chained,
    /// Gaussian, with a large diagonal.
    Dominant,
    Covariance,
    /// Positive definite, with eigenvalues that fall geometrically.
    DefiniteSpectrum(Spectrum),
    /// A matrix of a quarter of full rank, plus a ridge.
    LowRank,
    /// Positive definite, with a diagonal that spans 40 decades.
    GradedDefinite,
    /// Positive definite and tridiagonal.
    Tridiagonal,
    /// A matrix of a quarter of full rank, which is positive semidefinite if it is square.
    Semidefinite,
}

/// The condition numbers and norms of LAPACK's test matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spectrum {
    /// Condition 2.
    Flat,
    /// Condition √(0.1/u), where u is the unit roundoff.
    Steep,
    /// Condition 0.1/u.
    NearlySingular,
    /// Condition 2, and a norm near underflow.
    Tiny,
    /// Condition 2, and a norm near overflow.
    Huge,
}

impl Spectrum {
    fn values<T: Element>(self, count: usize) -> Array1<f64> {
        let (worst, extreme) = (0.2 / epsilon::<T>(), if T::TAG.is_double() { 972 } else { 105 });
        let (condition, exponent) = match self {
            Spectrum::Flat => (2.0, 0),
            Spectrum::Steep => (worst.sqrt(), 0),
            Spectrum::NearlySingular => (worst, 0),
            Spectrum::Tiny => (2.0, -extreme),
            Spectrum::Huge => (2.0, extreme),
        };
        (0..count).map(|index| 2f64.powi(exponent) * fade(index, count, f64::log10(condition))).collect()
    }
}

impl Kind {
    /// Kinds of full rank in any shape, and far from losing it.
    pub const FULL_RANK: [Kind; 5] = [
        Kind::Spectrum(Spectrum::Flat),
        Kind::Spectrum(Spectrum::Steep),
        Kind::Spectrum(Spectrum::Tiny),
        Kind::Spectrum(Spectrum::Huge),
        Kind::Diagonal,
    ];

    /// Kinds of deficient rank, with a wide gap between the singular values that are rounding errors and the others.
    pub const DEFICIENT: [Kind; 3] = [Kind::Semidefinite, Kind::Zero, Kind::EqualColumns];

    /// Positive definite kinds.
    pub const DEFINITE: [Kind; 10] = [
        Kind::Covariance,
        Kind::Diagonal,
        Kind::LowRank,
        Kind::GradedDefinite,
        Kind::Tridiagonal,
        Kind::DefiniteSpectrum(Spectrum::Flat),
        Kind::DefiniteSpectrum(Spectrum::Steep),
        Kind::DefiniteSpectrum(Spectrum::NearlySingular),
        Kind::DefiniteSpectrum(Spectrum::Tiny),
        Kind::DefiniteSpectrum(Spectrum::Huge),
    ];

    /// Every kind that need not be square.
    pub fn general() -> Vec<Kind> {
        use Kind::*;
        let families = <Family as clap::ValueEnum>::value_variants().iter().copied().map(Gaussian);
        let hard = [Lower, Zero, ZeroColumns, EqualColumns, GradedColumns, GradedRows, Leaning, Chained, Dominant];
        families.chain(Self::FULL_RANK).chain(hard).chain([Spectrum(self::Spectrum::NearlySingular)]).collect()
    }

    /// A batch of this kind.
    pub fn array<T: Element>(self, shape: [usize; 3], seed: u64) -> Array3<T> {
        let [batch, rows, columns] = shape;
        match self {
            Kind::Gaussian(family) => Gaussian::elements(shape, family, 1.0, seed),
            Kind::Covariance if !T::IS_COMPLEX => Covariance { batch, n: rows, seed }.array().mapv(T::of_real),
            _ => {
                let mut array = Array3::from_elem(shape, T::from_f64(0.0));
                dense::for_each(array.outer_iter_mut().enumerate().collect(), rows * columns, |(index, mut matrix)| {
                    let drawn = self.matrix::<T, _>([rows, columns], &mut random(seed, index, 0));
                    matrix.zip_mut_with(&drawn, |value, drawn| *value = drawn.converted());
                });
                array
            }
        }
    }

    fn matrix<T: Element<Double = W>, W: Double>(
        self,
        [rows, columns]: [usize; 2],
        random: &mut SmallRng,
    ) -> Array2<W> {
        let a = gaussian::<W>(rows, columns, random);
        let entries = |entry: &dyn Fn(usize, usize) -> W| Array2::from_shape_fn(a.dim(), |(i, j)| entry(i, j));
        let only = |is_kept: bool, value: W| if is_kept { value } else { W::ZERO };
        let on_diagonal = |i, j, value| only(i == j, W::of_real(value));
        let times_adjoint =
            |left: ArrayView2<W>, right: ArrayView2<W>| dense::product(left, dense::adjoint(right).view());
        // The scales are centred on 1 and out of order, so that neither end of the matrix is the easy one.
        let grades = |count| (0..count).map(|index| 1e10 * fade(index * 7 % count, count, 20.0)).collect::<Vec<_>>();
        let (row_grade, column_grade) = (grades(rows), grades(columns));
        match self {
            Kind::Gaussian(_) => unreachable!("these are drawn a row at a time"),
            Kind::Covariance => dense::squared(a.view()) / rows as f64 + entries(&|i, j| on_diagonal(i, j, 0.01)),
            Kind::Diagonal => entries(&|i, j| on_diagonal(i, j, 0.5 + dense::size(a[[i, j]]))),
            Kind::Lower => entries(&|i, j| only(i >= j, a[[i, j]])),
            Kind::Zero => entries(&|_, _| W::ZERO),
            Kind::ZeroColumns => entries(&|i, j| only(j % 3 != 0, a[[i, j]])),
            Kind::EqualColumns => entries(&|i, _| a[[i, 0]]),
            Kind::GradedColumns => entries(&|i, j| a[[i, j]] * column_grade[j]),
            Kind::GradedRows => entries(&|i, j| a[[i, j]] * row_grade[i]),
            Kind::Leaning => &a + gaussian::<W>(rows, 1, random) * random.random_range::<f64, _>(0.1..0.6),
            Kind::Chained => {
                let (mut a, share) = (a.clone(), random.random_range::<f64, _>(0.4..1.0));
                a.accumulate_axis_inplace(Axis(1), |before, value| *value += *before * share);
                a
            }
            Kind::Dominant => {
                let diagonal = (rows as f64).sqrt() * random.random_range(1.0..50.0);
                entries(&|i, j| a[[i, j]] + on_diagonal(i, j, diagonal))
            }
            Kind::Spectrum(spectrum) => {
                let rank = rows.min(columns);
                let left = orthonormal::<W>(rows, rank, random) * spectrum.values::<T>(rank);
                times_adjoint(left.view(), orthonormal(columns, rank, random).view())
            }
            Kind::DefiniteSpectrum(spectrum) => {
                let root = orthonormal::<W>(rows, rows, random) * spectrum.values::<T>(rows).sqrt();
                times_adjoint(root.view(), root.view())
            }
            Kind::LowRank | Kind::GradedDefinite => {
                let root = a.slice(s![.., ..rows.div_ceil(4)]);
                let product = times_adjoint(root, root) / root.ncols() as f64;
                let grade = |i: usize| if self == Kind::LowRank { 1.0 } else { row_grade[i] };
                entries(&|i, j| (product[[i, j]] + on_diagonal(i, j, 0.1)) * (grade(i) * grade(j)))
            }
            Kind::Semidefinite => {
                let rank = rows.min(columns).div_ceil(4);
                let left = gaussian(rows, rank, random);
                let right = if rows == columns { left.clone() } else { gaussian(columns, rank, random) };
                times_adjoint(left.view(), right.view())
            }
            Kind::Tridiagonal => entries(&|i, j| match i.abs_diff(j) {
                0 => W::of_real(2.0 + dense::size(a[[i, i]])),
                1 => {
                    let drawn = a[[i.max(j), i.min(j)]].conjugate_if(i < j);
                    W::along(dense::size(drawn).tanh(), drawn)
                }
                _ => W::ZERO,
            }),
        }
    }
}

fn gaussian<W: Double>(rows: usize, columns: usize, random: &mut SmallRng) -> Array2<W> {
    let mut part = |exists: bool| if exists { random.sample(StandardNormal) } else { 0.0 };
    Array2::from_shape_simple_fn((rows, columns), || W::of_parts(part(true), part(W::IS_COMPLEX)))
}

/// Random orthonormal columns: the product of the reflectors that take Gaussian vectors to the axes.
fn orthonormal<W: Double>(rows: usize, columns: usize, random: &mut SmallRng) -> Array2<W> {
    let mut h = gaussian::<W>(rows, columns, random);
    let tau = h.axis_iter_mut(Axis(1)).enumerate().map(|(j, column)| {
        let mut column = column.slice_move(s![j..]);
        let length = column.mapv(W::conjugate).dot(&column).real_part().sqrt().copysign(column[0].real_part());
        let head = column[0] + W::of_real(length);
        column.mapv_inplace(|value| value.divided_by(head));
        head / length
    });
    let tau: Array1<W> = tau.collect();
    householder::form_q(h.view(), tau.view())
}
