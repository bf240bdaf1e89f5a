//! Known answers with imaginary parts, at both ends of the range too.

use super::known::{Known, status};
use crate::tools::verify::{dense, epsilon};
use crate::{Complex, Element, Options};
use anyhow::{Result, ensure};
use kernels_gpu::element::{Element as _, Scalar};
use kernels_gpu::scaling::shifted;
use ndarray::{Array1, Array2, ArrayRef2, Axis, array};

/// The checks in `T`, by name.
pub fn all<T: Element>() -> [(&'static str, Known); 2] {
    [("lapack-phases", lapack_phases::<T>), ("complex-quotients", quotients::<T>)]
}

/// Shifts that leave numbers below 8 ordinary, subnormal, and within a factor of four of overflow.
fn shifts<T: Element>() -> [i32; 3] {
    let most = T::Component::MAX_EXPONENT;
    [0, -most - 10, most - 4]
}

fn scaled<T: Element>(a: &ArrayRef2<Complex<f64>>, shift: i32) -> Array2<T> {
    a.mapv(|value| shifted(value, shift).converted())
}

/// Fails unless `found` is `expected` times 2 to the `shift`.
fn agrees<T: Element>(found: &ArrayRef2<T>, expected: &ArrayRef2<Complex<f64>>, shift: i32) -> Result<()> {
    let errors = found.mapv(|value| shifted(value.converted::<Complex<f64>>(), -shift)) - expected;
    let error = dense::largest(dense::sizes(&errors));
    ensure!(error <= 32.0 * epsilon::<T>(), "at the scale 2^{shift}, {found:?} is {error:e} from {expected}");
    Ok(())
}

/// A diagonal matrix is reflected unless its diagonal is real, and so is the last row of a square one.
fn lapack_phases<T: Element>(options: &Options) -> Result<()> {
    let columns = [
        [(3.0, 4.0), (-5.0, 0.0), (1.6, 0.8)],
        [(0.0, -2.0), (-2.0, 0.0), (1.0, -1.0)],
        [(7.0, 0.0), (7.0, 0.0), (0.0, 0.0)],
    ];
    for (order, shift) in [1, 3, 20, 70].into_iter().flat_map(|order| shifts::<T>().map(|shift| (order, shift))) {
        let [a, r, tau] = [0, 1, 2]
            .map(|part| Array1::from_shape_fn(order, |j| Complex::new(columns[j % 3][part].0, columns[j % 3][part].1)));
        let found = options.geqrf(&scaled::<T>(&Array2::from_diag(&a), shift))?;
        status(&found.status, &[0])?;
        agrees(&found.h, &Array2::from_diag(&r), shift)?;
        agrees(&found.tau.insert_axis(Axis(1)), &tau.insert_axis(Axis(1)), 0)?;
    }
    Ok(())
}

/// Each kind of substitution divides by a diagonal whose squares are out of range.
fn quotients<T: Element>(options: &Options) -> Result<()> {
    let (divisors, quotient) = (array![Complex::new(3.0, 4.0), Complex::new(-4.0, 1.0)], Complex::new(1.0, -1.0));
    for [order, sides] in [[2, 1], [40, 1], [40, 9]] {
        let a = Array2::from_diag(&Array1::from_shape_fn(order, |i| divisors[i % 2]));
        let x = Array2::from_elem((order, sides), quotient);
        for shift in shifts::<T>() {
            agrees(&options.solve_triangular(&scaled::<T>(&a, shift), &scaled::<T>(&a.dot(&x), shift))?, &x, 0)?;
        }
    }
    Ok(())
}
