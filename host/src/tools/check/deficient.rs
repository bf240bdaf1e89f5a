//! Known answers that run the steps which ordinary matrices skip: retries with jitter, and stiff weights.

use super::known::{Known, close, status, typed};
use crate::tools::verify::dense::real_value;
use crate::{Element, Options, Precision, Weighting};
use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, Axis, s, stack};

/// The checks in `T`, by name.
pub fn all<T: Element>() -> [(&'static str, Known); 3] {
    [
        ("jitter-for-ones", jitter_for_ones::<T>),
        ("stiff-weights", stiff_weights::<T>),
        ("downdate-too-far", downdate_too_far::<T>),
    ]
}

/// An order for each kernel that retries.
fn jitter_for_ones<T: Element>(options: &Options) -> Result<()> {
    for n in [3, 20, 50, 100, 150, 200] {
        let (identity, ones) = (Array2::<f64>::eye(n), Array2::<f64>::ones((n, n)));
        let a = stack![Axis(0), identity, &ones - &identity / 20.0, -&identity];
        let found = options.clone().jitter(1.0 / 1024.0).tries(3).cholesky_safe(&typed::<T, _>(a))?;
        status(&found.status, &[0, 0, 1])?;
        let jitter = 100.0 / 1024.0;
        close(&ndarray::aview1(&found.jitter[..2]), &ndarray::aview1(&[0.0, jitter]), 0.0)?;
        let l: Array2<f64> = found.factor.slice(s![1, .., ..]).mapv(real_value);
        close(&typed::<T, _>(l.dot(&l.t())), &(ones + identity * (jitter - 0.05)), 4.0)?;
    }
    Ok(())
}

/// Two heavy rows lie among light ones, and cannot tell the unknowns apart. The larger problem takes many blocks.
fn stiff_weights<T: Element>(options: &Options) -> Result<()> {
    let options = options.clone().precision(Precision::Full);
    for (rows, columns) in [(30, 4), (700, 24)] {
        let mut random = fastrand::Rng::with_seed(1);
        let a = Array2::from_shape_simple_fn((rows, columns), || f64::from(random.i8(-4..=4)));
        let x = Array1::from_shape_fn(columns, |j| 1.0 + (j % 3) as f64);
        let weights =
            typed::<T::Component, _>(Array1::from_shape_fn(rows, |i| if i == 7 || i == rows - 1 { 1e36 } else { 1.0 }));
        let (b, a, weighting) = (typed::<T, _>(a.dot(&x)), typed::<T, _>(a), Weighting::new().weights(&weights));
        close(&options.lstsq_weighted(&a, &b, &weighting)?.x, &x, 16.0)?;
        let fit = options.least_norm_weighted(&a, &b, &weighting)?;
        ensure!(fit.rank == [columns], "the rank is {:?}, not {columns}", fit.rank);
        close(&fit.x, &x, 16.0)?;
    }
    Ok(())
}

fn downdate_too_far<T: Element>(options: &Options) -> Result<()> {
    for n in [5, 200] {
        // The squares of x reach 1 in the last row but one.
        let x = Array1::from_shape_fn(n, |i| if i + 2 == n { 1.0 } else { 1.0 / 64.0 });
        let (l, x) = (typed::<T, _>(Array2::eye(n)), typed::<T, _>(x));
        status(&options.clone().downdate(true).cholesky_update(&l, &x)?.status, &[n as i32 - 1])?;
    }
    Ok(())
}
