//! How large an error may be.
//!
//! LAPACK's pass mark grows with n, and at n = 1000 would let half of f32's digits go. So an error must also be within
//! a small multiple of what the textbook algorithm leaves on the same matrix, in plain arithmetic of the same type.

use super::problem::{Arithmetic, Problem};
use crate::task::Task;
use crate::verify::{self, Measure, dense};
use crate::{Precision, QrMode, Real};
use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use std::cell::LazyCell;

/// LAPACK's mark of 30 counts in units of ε/2.
const LAPACK_MARK: f64 = 15.0;
const MULTIPLE: f64 = 8.0;

/// How much larger errors may be than in plain arithmetic, for the bits that the products lack.
fn allowance(arithmetic: Arithmetic) -> f64 {
    match arithmetic {
        Arithmetic::Double | Arithmetic::Single(Precision::Full) => 1.0,
        Arithmetic::Single(Precision::SplitBf16) => 64.0,
        Arithmetic::Single(Precision::Tf32) => 4096.0,
    }
}

/// Fails if any of the `measures` of the result for `matrix` is too large.
pub fn judge<T: Real>(problem: &Problem, matrix: ArrayView2<T>, measures: &[Measure]) -> Result<()> {
    let allowance = allowance(problem.arithmetic);
    let (long, short) = (matrix.nrows().max(matrix.ncols()) as f64, matrix.nrows().min(matrix.ncols()) as f64);
    let textbook = LazyCell::new(|| textbook(problem.task, matrix));
    for measure in measures {
        let Measure { name, ratio, .. } = *measure;
        ensure!(ratio <= LAPACK_MARK * allowance, "the {name} ratio is {ratio:.3e}");
        // What plain arithmetic typically leaves passes without running it: that is slow, and may be lucky.
        let typical = match (name, problem.task) {
            ("orthogonality", _) => 2.0 + short / MULTIPLE,
            (_, Task::Qr { mode: QrMode::R, .. }) => 2.0, // Both factors of Rᵀ·R bring their errors.
            _ => 1.0,
        };
        if ratio * long > MULTIPLE * allowance * typical {
            let is_factorisation = matches!(problem.task, Task::Geqrf | Task::Qr { .. } | Task::Cholesky { .. });
            let like = |plain: &&Measure| if is_factorisation { plain.name == name } else { plain.gate.is_none() };
            let plain = textbook.iter().find(like).map_or(0.0, |plain| plain.ratio);
            ensure!(
                plain.is_finite() && ratio <= MULTIPLE * allowance * plain,
                "the {name} ratio is {ratio:.3e}, where plain arithmetic gives {plain:.3e}"
            );
        }
    }
    Ok(())
}

/// The measures of a plain factorisation of `a`. The first without a gate is the residual of its worst column.
fn textbook<T: Real>(task: Task, a: ArrayView2<T>) -> Vec<Measure> {
    let (task, outputs) = match task {
        Task::Qr { mode: QrMode::R, .. } => {
            let r = householder(a)[0].slice(s![..a.nrows().min(a.ncols()), ..]).triu(0);
            (Task::Qr { mode: QrMode::R, positive: false }, vec![r])
        }
        _ if task.is_rectangular() => (Task::Geqrf, householder(a)),
        _ => (Task::CHOLESKY, cholesky(a)),
    };
    let outputs: Vec<_> = outputs.into_iter().map(|output| output.insert_axis(Axis(0))).collect();
    verify::each(task, &[a.insert_axis(Axis(0)).to_owned()], &outputs).remove(0)
}

/// H and tau, as by LAPACK's `geqr2`.
fn householder<T: Real>(a: ArrayView2<T>) -> Vec<Array2<T>> {
    let mut h = a.as_standard_layout().into_owned();
    let mut taus = Array2::from_elem((a.nrows().min(a.ncols()), 1), T::ZERO);
    for j in 0..taus.len() {
        let column = dense::widen(h.slice(s![j.., j..=j]));
        if column.iter().skip(1).all(|&value| value == 0.0) {
            continue;
        }
        let (head, length) = (column[[0, 0]], dense::column_lengths(column.view())[0]);
        let beta = -length.copysign(head);
        let tau = T::from_f64((beta - head) / beta);
        let mut v = column.column(0).mapv(|value| T::from_f64(value / (head - beta)));
        v[0] = T::ONE;

        let mut rest = h.slice_mut(s![j.., j + 1..]);
        let mut weights = Array1::from_elem(rest.ncols(), T::ZERO);
        for (row, &v) in rest.outer_iter().zip(&v) {
            weights.zip_mut_with(&row, |weight, &value| *weight += v * value);
        }
        for (mut row, &v) in rest.outer_iter_mut().zip(&v) {
            row.zip_mut_with(&weights, |value, &weight| *value -= tau * v * weight);
        }
        v[0] = T::from_f64(beta);
        h.slice_mut(s![j.., j]).assign(&v);
        taus[[j, 0]] = tau;
    }
    vec![h, taus]
}

/// L, by outer products, from the lower triangle of `a`.
fn cholesky<T: Real>(a: ArrayView2<T>) -> Vec<Array2<T>> {
    let mut l = a.as_standard_layout().into_owned();
    for j in 0..l.nrows() {
        let pivot = l[[j, j]].square_root();
        let column = l.column(j).mapv(|value| value / pivot);
        for i in j + 1..l.nrows() {
            let (mut row, factor) = (l.slice_mut(s![i, j + 1..=i]), column[i]);
            row.zip_mut_with(&column.slice(s![j + 1..=i]), |value, &other| *value -= factor * other);
        }
        l.slice_mut(s![j.., j]).assign(&column.slice(s![j..]));
        l.slice_mut(s![j, j + 1..]).fill(T::ZERO);
    }
    vec![l]
}
