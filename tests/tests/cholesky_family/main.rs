//! The operations around a Cholesky factor, on the cpu device and on each of the emulator's paths, against the reference.

mod inverse;
mod pivoted;
mod safe;
mod update;

use ndarray::{Array2, Array3, ArrayRef2, Axis, stack};
use tests::noise;
use trifactor::{Device, Options, Real};

/// The cpu device, or the emulator with a tuning.
fn on(way: &str) -> Options {
    match way {
        "cpu" => Options::new().device(Device::cpu()),
        tuning => Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap()),
    }
}

fn square(x: &ArrayRef2<f64>) -> Array2<f64> {
    x.dot(&x.t())
}

fn covariance(n: usize) -> Array2<f64> {
    square(&noise(n, n)) / n as f64 + Array2::<f64>::eye(n) * 0.1
}

fn narrow<T: Real>(matrix: &ArrayRef2<f64>) -> Array2<T> {
    matrix.mapv(T::from_f64)
}

fn widen<T: Real>(matrix: &ArrayRef2<T>) -> Array2<f64> {
    matrix.mapv(T::to_f64)
}

fn batch<T: Real>(matrices: &[Array2<f64>]) -> Array3<T> {
    stack(Axis(0), &matrices.iter().map(|matrix| matrix.view()).collect::<Vec<_>>()).unwrap().mapv(T::from_f64)
}

fn member<T: Real>(batch: &Array3<T>, index: usize) -> Array2<f64> {
    widen(&batch.index_axis(Axis(0), index))
}

/// `matrix` with NaN in the triangle that must not be read.
fn lower_only(matrix: &ArrayRef2<f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.dim(), |(i, j)| if j <= i { matrix[[i, j]] } else { f64::NAN })
}

fn with_entry(mut matrix: Array2<f64>, place: [usize; 2], value: f64) -> Array2<f64> {
    matrix[place] = value;
    matrix
}

fn is_all_nan(matrix: &ArrayRef2<f64>) -> bool {
    matrix.iter().all(|value| value.is_nan())
}

/// The largest magnitude in units of `T`'s ε. It is infinite if there is a NaN.
fn in_epsilons<T: Real>(errors: Array2<f64>) -> f64 {
    let size = |error: &f64| if error.is_nan() { f64::INFINITY } else { error.abs() };
    errors.iter().map(size).fold(0.0, f64::max) / T::EPSILON.to_f64()
}

/// The largest `(L·Lᵀ − A)ᵢⱼ / √(aᵢᵢ·aⱼⱼ)` in units of ε, for an `l` that must be a lower triangle of no negative diagonal.
fn residual<T: Real>(a: &ArrayRef2<f64>, l: &ArrayRef2<f64>) -> f64 {
    assert!(*l == l.tril(0) && l.diag().iter().all(|&value| value >= 0.0), "this is no factor: {l}");
    let roots = a.diag().mapv(|value| if value == 0.0 { 1.0 } else { value.sqrt() }).insert_axis(Axis(1));
    in_epsilons::<T>((square(l) - a) / &roots / roots.t())
}
