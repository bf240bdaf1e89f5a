//! Inputs whose right answers are known exactly, on most of which some other library has failed.

use super::{complex, deficient, range};
use crate::tools::generate::Covariance;
use crate::tools::task::Task;
use crate::tools::verify::{self, dense, epsilon, on_device};
use crate::unstable;
use crate::{DeviceBuffer, Element, Options, Real, Stream};
use anyhow::{Result, ensure};
use kernels_gpu::element::Element as Number;
use kernels_gpu::element::Scalar;
use ndarray::{Array, Array1, Array2, Array3, ArrayRef, Axis, Dimension, array, s, stack};
use std::f64::consts::PI;

/// A check that needs nothing but a device and a precision.
pub type Known = fn(&Options) -> Result<()>;

/// The checks in `T`, by name.
pub fn all<T: Element>() -> Vec<(&'static str, Known)> {
    let own: [(_, Known); _] = [
        ("squares-out-of-range", squares_out_of_range::<T>),
        ("last-axis", last_axis::<T>),
        ("one-to-nine", one_to_nine::<T>),
        ("identities-around-ones", identities_around_ones::<T>),
        ("empty-least-squares", empty_least_squares::<T>),
    ];
    own.into_iter()
        .chain(range::all::<T>())
        .chain(deficient::all::<T>())
        .chain(complex::all::<T>().into_iter().filter(|_| T::IS_COMPLEX))
        .collect()
}

/// `options`, with these tuning `keys` added.
pub fn tuned(options: &Options, keys: &str) -> Result<Options> {
    Ok(options.clone().tuning(unstable::tuning_of(options).clone().and(keys.parse()?)))
}

pub fn typed<T: Element, D: Dimension>(values: Array<f64, D>) -> Array<T, D> {
    values.mapv(T::from_f64)
}

/// Fails unless each of `found` is within a few ε of `expected`, relative to `scale`.
pub fn close<T: Element, D: Dimension>(found: &ArrayRef<T, D>, expected: &ArrayRef<f64, D>, scale: f64) -> Result<()> {
    let is_close = |(found, expected): (&T, &f64)| {
        dense::size(found.converted::<T::Double>() - T::Double::of_real(*expected)) <= 4.0 * epsilon::<T>() * scale
    };
    let matches = found.shape() == expected.shape() && found.iter().zip(expected.iter()).all(is_close);
    ensure!(matches, "found {:?}, not {:?}", found.flatten().to_vec(), expected.flatten().to_vec());
    Ok(())
}

pub fn status(found: &[i32], expected: &[i32]) -> Result<()> {
    ensure!(found == expected, "the statuses are {found:?}, not {expected:?}");
    Ok(())
}

fn squares_out_of_range<T: Element>(options: &Options) -> Result<()> {
    let extreme: f64 = if T::TAG.is_double() { 1e200 } else { 1e25 };
    for scale in [extreme, extreme.recip()] {
        let a = typed::<T, _>(array![[3.0, 1.0], [4.0, 2.0]] * scale);
        close(&options.qr(&a)?.r, &(array![[-5.0, -2.2], [0.0, 0.4]] * scale), 5.0 * scale)?;
        close(&options.geqrf(&a)?.tau, &array![1.6, 0.0], 1.0)?;
    }
    Ok(())
}

fn last_axis<T: Element>(options: &Options) -> Result<()> {
    let found = options.geqrf(&typed::<T, _>(array![[0.0], [0.0], [1.0]]))?;
    close(&found.h, &array![[-1.0], [0.0], [1.0]], 1.0)?;
    close(&found.tau, &array![1.0], 1.0)
}

fn one_to_nine<T: Element>(options: &Options) -> Result<()> {
    let a = typed::<T, _>(array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
    let fit = options.lstsq(&a, &a)?;
    ensure!(fit.x.iter().all(|x| x.real_part().to_f64().is_nan()), "a singular matrix has a solution");
    status(&fit.status, &[3])
}

fn identities_around_ones<T: Element>(options: &Options) -> Result<()> {
    let identity = Array2::eye(3);
    let found = options.cholesky(&typed::<T, _>(stack![Axis(0), identity, Array2::ones((3, 3)), identity]))?;
    status(&found.status, &[0, 2, 0])?;
    [0, 2].into_iter().try_for_each(|index| close(&found.factor.slice(s![index, .., ..]), &identity, 1.0))
}

fn empty_least_squares<T: Element>(options: &Options) -> Result<()> {
    let zeros = |rows, columns| typed::<T, _>(Array2::zeros((rows, columns)));
    close(&options.lstsq(&zeros(2, 0), &typed(array![[3.0], [4.0]]))?.residuals, &array![5.0], 5.0)?;
    close(&options.lstsq(&zeros(0, 2), &zeros(0, 1))?.x, &Array2::zeros((2, 1)), 0.0)
}

/// Start, end and duration in Unix seconds are dependent, though no diagonal entry of R is small enough to say so.
pub fn unix_seconds(options: &Options) -> Result<()> {
    for rows in [20, 300, 3000] {
        let a = Array2::from_shape_fn((rows, 3), |(row, column)| {
            let (start, duration) = (1_700_000_000 + row * 7919, 60 + row * row % 3541);
            [start, start + duration, duration][column] as f64
        });
        status(&options.lstsq(&a, &Array1::linspace(0.0, 1.0, rows))?.status, &[3])?;
    }
    Ok(())
}

/// A constant and a year are independent in f32, however many rows there are.
pub fn years(options: &Options, rows: usize) -> Result<()> {
    let year = |row: usize| (1990 + row * 11 % 35) as f32;
    let a = Array2::from_shape_fn((rows, 2), |(row, column)| [1.0, year(row)][column]);
    let fit = options.lstsq(&a, &Array1::from_shape_fn(rows, |row| 2.0 * year(row) - 3000.0))?;
    status(&fit.status, &[0])?;
    ensure!((fit.x[0] + 3000.0).abs() < 3.0 && (fit.x[1] - 2.0).abs() < 2e-3, "the fit is {}, not [-3000, 2]", fit.x);
    Ok(())
}

/// Columns that share a large mean and vary slowly, in f64 by a tree. Unrefined, their solutions err by over 200ε.
///
/// They are refined when the batch shares them too, and a neighbour that needs no refinement keeps its bits.
pub fn slow_trends(options: &Options) -> Result<()> {
    let (rows, columns, options) = (9000, 6, tuned(options, "f64=slow")?);
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |shape: (usize, usize)| Array2::from_shape_simple_fn(shape, || random.f64() - 0.5);
    let (easy, x) = (noise((rows, columns)), noise((columns, 4)));
    let a =
        Array2::from_shape_fn(easy.dim(), |(i, j)| 300.0 + (PI * (i * j) as f64 / rows as f64).cos()) + &easy / 30.0;
    let b = stack![Axis(0), a.dot(&x), a.dot(&x)];
    let mixed = options.lstsq(&stack![Axis(0), easy, a], &b)?.x;
    for found in [&mixed, &options.lstsq(&a, &b)?.x] {
        close(&found.slice(s![1, .., ..]), &x, 16.0)?;
    }
    let alone = options.lstsq(&stack![Axis(0), easy, easy], &b)?.x;
    ensure!(alone.slice(s![0, .., ..]) == mixed.slice(s![0, .., ..]), "a refined neighbour changes the bits");
    Ok(())
}

/// The kernels that form and verify the benchmarks' covariance matrices agree with the CPU, on a wrong factor too.
pub fn audit<T: Real>(options: &Options) -> Result<()> {
    let stream = &Stream::new(unstable::device_of(options))?;
    let (batch, n) = (2, 70);
    let covariance = Covariance { batch, n, seed: 1 };
    let (a, formed) = (covariance.array::<T>(), DeviceBuffer::<T>::new(stream.device(), batch * n * n)?);
    covariance.form(stream, &formed)?;
    close(&Array3::from_shape_vec(a.dim(), formed.to_vec(stream)?)?, &a.mapv(T::to_f64), 2.0)?;

    let mut l = Options::new().device(crate::Device::cpu()).cholesky(&a)?.factor;
    l[[1, n - 1, 2]] += T::from_f64(0.01);
    l[[1, 3, n - 1]] = T::ONE;
    let placed = DeviceBuffer::from_slice(stream, &l.flatten().to_vec())?;
    let found = on_device::cholesky(stream, [batch, n], &formed, &placed)?;
    let expected = verify::worst_of(verify::each(Task::CHOLESKY, &[a], &[l]))[0];
    ensure!((found[0].ratio / expected.ratio - 1.0).abs() < 1e-3, "{}, but on the CPU {expected}", found[0]);
    ensure!(!found[1].passes(), "an entry above the diagonal went unseen");
    Ok(())
}
