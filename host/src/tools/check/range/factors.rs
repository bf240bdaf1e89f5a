//! Factors and products, which scale with their input.

use super::{agrees, copies, general, is_poisoned, least, member, roundings, top, triangle, whole_numbers};
use crate::tools::check::known::status;
use crate::{Element, Options};
use anyhow::{Context, Result, ensure};
use kernels_gpu::element::Scalar;
use kernels_gpu::scaling::shifted;
use ndarray::{Array1, Array2, ArrayRef2, Axis, s};
use std::f64::consts::LN_2;

fn column_norms(a: &ArrayRef2<f64>) -> Array1<f64> {
    a.map_axis(Axis(0), |column| column.dot(&column).sqrt())
}

/// On chip in a thread, a warp and a block; one panel and a tree; the wave or the blocked method; and wide.
pub fn qr<T: Element>(options: &Options) -> Result<()> {
    let shapes = [[3, 2], [20, 13], [70, 40], [300, 20], [1100, 9], [131, 66], [9, 130]];
    shapes.into_iter().try_for_each(|[m, n]| qr_of::<T>(options, m, n).with_context(|| format!("{m} × {n}")))
}

fn qr_of<T: Element>(options: &Options, rows: usize, columns: usize) -> Result<()> {
    let a = general(rows, columns);
    // The tree rounds the R of its leaves to subnormals, so Q is only as accurate as the input's 16 bits.
    let (low, high) = (least::<T>() + 16, top::<T>(&column_norms(&a)));
    let shift = |copy: usize, column: usize| [0, low, high, [low, high][column % 2], 0, 0, 0][copy];
    let mut batch = copies::<T>(&a, 7, |copy, _, column| shift(copy, column));
    // R overflows on its diagonal; above it; and beside a NaN.
    let huge = a.column(0).mapv(|value| T::from_f64(shifted(1.99 * value.signum(), T::Component::MAX_EXPONENT)));
    for (copy, column) in [(4, 0), (5, columns - 1), (6, 0)] {
        batch.slice_mut(s![copy, .., column]).assign(&huge);
    }
    batch[[6, rows - 1, columns - 1]] = T::NAN;

    let (explicit, compact) = (options.qr(&batch)?, options.geqrf(&batch)?);
    for found in [&explicit.status, &compact.status] {
        status(found, &[0, 0, 0, 0, -2, -2, -1])?;
    }
    let upper = |h: Array2<f64>| Array2::from_shape_fn(h.dim(), |(i, j)| if i <= j { h[[i, j]] } else { 0.0 });
    let (q, r, h) = (member(&explicit.q, 0), member(&explicit.r, 0), upper(member(&compact.h, 0)));
    for copy in 1..4 {
        let (shift, grain) = (|column| shift(copy, column), if copy == 2 { 0.0 } else { shifted(1.0, -16) });
        agrees::<T>(&member(&explicit.q, copy), &q, |_| 0, roundings::<T>(&q) + grain).context("Q")?;
        agrees::<T>(&member(&explicit.r, copy), &r, shift, roundings::<T>(&r) + 2.0 * grain).context("R")?;
        agrees::<T>(&upper(member(&compact.h, copy)), &h, shift, roundings::<T>(&h)).context("H")?;
    }
    let results = [explicit.q, explicit.r, compact.h, compact.tau.insert_axis(Axis(2))];
    results.iter().flat_map(|result| result.outer_iter().skip(4)).try_for_each(is_poisoned)
}

/// One reflector at a time, and by blocks.
pub fn apply_q<T: Element>(options: &Options) -> Result<()> {
    for (rows, columns) in [(9, 5), (90, 40)] {
        // The first column is A's, so that the first reflector's weight exceeds the column's norm.
        let (a, mut c) = (general(rows, columns), whole_numbers(rows, 3, 3));
        c.column_mut(0).assign(&a.column(0));
        let norms = column_norms(&c);
        let shift = |copy: usize, column: usize| [0, least::<T>() + 8, top::<T>([&norms[column]])][copy];
        let factors = options.geqrf(&copies::<T>(&a, 3, |_, _, _| 0))?;
        let c = copies::<T>(&c, 3, |copy, _, column| shift(copy, column));
        let products = options.clone().transposed(true).apply_q(&factors.h, &factors.tau, &c)?;
        let unscaled = member(&products, 0);
        for copy in 1..3 {
            agrees::<T>(&member(&products, copy), &unscaled, |column| shift(copy, column), roundings::<T>(&unscaled))
                .with_context(|| format!("{rows} rows"))?;
        }
    }
    Ok(())
}

/// In a thread, in a block and as a wavefront. Also the logarithms of extreme factors.
pub fn cholesky<T: Element>(options: &Options) -> Result<()> {
    for order in [1, 5, 40, 161] {
        let l = triangle(order);
        let a = l.dot(&l.t());
        let halves = [0, least::<T>() / 2, top::<T>(&a) / 2];
        let found = options.cholesky(&copies::<T>(&a, 3, |copy, _, _| 2 * halves[copy]))?;
        status(&found.status, &[0; 3])?;
        for (copy, half) in halves.into_iter().enumerate() {
            agrees::<T>(&member(&found.factor, copy), &l, |_| half, roundings::<T>(&l))
                .with_context(|| format!("order {order}"))?;
        }

        let shifts = [least::<T>(), top::<T>(&l)];
        let logarithms = options.log_determinant(&copies::<T>(&l, 2, |copy, _, _| shifts[copy]))?;
        for (found, shift) in logarithms.mapv(Scalar::to_f64).into_iter().zip(shifts) {
            let expected = 2.0 * order as f64 * (l[[0, 0]].ln() + f64::from(shift) * LN_2);
            let is_close = (found / expected - 1.0).abs() <= 32.0 * T::Component::EPSILON.to_f64();
            ensure!(is_close, "the logarithm at order {order} and scale 2^{shift} is {found}, not {expected}");
        }
    }
    Ok(())
}
