//! How large an error may be.
//!
//! LAPACK's pass mark grows with n, and at n = 1000 would let half of f32's digits go. So an error must also be within
//! a small multiple of what the textbook algorithm leaves on the same matrix, in plain arithmetic of the same type.

use super::problem::{Arithmetic, Problem};
use crate::tools::task::Task;
use crate::tools::verify::{self, Measure, dense};
use crate::unstable::Variant;
use crate::{Operation, Precision, QrMode, Real};
use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, s};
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

/// Fails if any of the `measures` of one result is too large. `inputs` are the task's, for `matrix`.
pub fn judge<T: Real>(
    problem: &Problem,
    matrix: ArrayView2<T>,
    inputs: &[ArrayView2<T>],
    measures: &[Measure],
) -> Result<()> {
    let allowance = allowance(problem.arithmetic);
    // Ratios count in the size of the first input, which may be only a part of the matrix.
    let (rows, columns) = inputs[0].dim();
    let (long, short) = (rows.max(columns) as f64, rows.min(columns) as f64);
    let textbook = LazyCell::new(|| textbook(problem.task, matrix, inputs));
    for (place, &Measure { name, ratio, .. }) in measures.iter().enumerate() {
        ensure!(ratio <= LAPACK_MARK * allowance, "the {name} ratio is {ratio:.3e}");
        // What plain arithmetic typically leaves, in units of ε, passes without running it: that is slow, and may be lucky.
        let typical = match (name, problem.task) {
            ("orthogonality", _) => 2.0 + short / MULTIPLE,
            (_, task) if task.variant.mode == QrMode::R => 2.0, // Both factors of Rᵀ·R bring their errors.
            _ => 1.0,
        };
        if ratio * long > MULTIPLE * allowance * typical {
            let plain = textbook[place];
            ensure!(
                plain.is_finite() && ratio <= MULTIPLE * allowance * plain,
                "the {name} ratio is {ratio:.3e}, where plain arithmetic gives {plain:.3e}"
            );
        }
    }
    Ok(())
}

/// The ratios that plain arithmetic gives. A solution is held to the worst column of the factorisation behind it.
fn textbook<T: Real>(task: Task, a: ArrayView2<T>, inputs: &[ArrayView2<T>]) -> Vec<f64> {
    let (rows, columns) = a.dim();
    let Variant { mode, upper, transposed, right, .. } = task.variant;
    let outputs = match (task.operation, inputs) {
        (Operation::Geqrf, _) => householder(a).into(),
        (Operation::Qr, _) => {
            let ([h, tau], kept) = (householder(a), if mode == QrMode::Complete { rows } else { rows.min(columns) });
            let identity = Array2::from_shape_fn((rows, kept), |(i, j)| if i == j { T::ONE } else { T::ZERO });
            let q = (mode != QrMode::R).then(|| apply_q(h.view(), tau.view(), false, identity.view()));
            q.into_iter().chain([h.slice(s![..kept, ..]).triu(0)]).collect()
        }
        (Operation::ApplyQ, &[h, tau, c]) if !right => vec![apply_q(h, tau, transposed, c)],
        (Operation::ApplyQ, &[h, tau, c]) => vec![apply_q(h, tau, !transposed, c.t()).reversed_axes()],
        (Operation::HouseholderProduct, &[h, tau]) => {
            let identity = Array2::from_shape_fn(h.dim(), |(i, j)| if i == j { T::ONE } else { T::ZERO });
            vec![apply_q(h, tau, false, identity.view())]
        }
        (Operation::Cholesky, _) => vec![if upper { cholesky(a).reversed_axes() } else { cholesky(a) }],
        (Operation::Lstsq, _) => return vec![textbook(Task::GEQRF, a, &[a])[2]; 3],
        _ => return vec![textbook(Task::CHOLESKY, a, &[a])[1]],
    };
    let inputs: Vec<_> = inputs.iter().map(|input| input.insert_axis(Axis(0)).to_owned()).collect();
    let outputs: Vec<_> = outputs.into_iter().map(|output| output.insert_axis(Axis(0))).collect();
    verify::each(task, &inputs, &outputs)[0].iter().map(|measure| measure.ratio).collect()
}

/// H and tau, as by LAPACK's `geqr2`.
fn householder<T: Real>(a: ArrayView2<T>) -> [Array2<T>; 2] {
    let mut h = a.as_standard_layout().into_owned();
    let mut tau = Array2::from_elem((a.nrows().min(a.ncols()), 1), T::ZERO);
    for j in 0..tau.len() {
        let (mut column, rest) = h.slice_mut(s![j.., j..]).split_at(Axis(1), 1);
        let wide = dense::widen(column.view());
        if wide.iter().skip(1).any(|&value| value != 0.0) {
            let head = wide[[0, 0]];
            let beta = -dense::column_lengths(wide.view())[0].copysign(head);
            column.zip_mut_with(&wide, |value, wide| *value = T::from_f64(wide / (head - beta)));
            (column[[0, 0]], tau[[j, 0]]) = (T::from_f64(beta), T::from_f64((beta - head) / beta));
            reflect(column.column(0), tau[[j, 0]], rest);
        }
    }
    [h, tau]
}

/// Q·c or Qᵀ·c, one reflector at a time.
fn apply_q<T: Real>(h: ArrayView2<T>, tau: ArrayView2<T>, transposed: bool, c: ArrayView2<T>) -> Array2<T> {
    let mut c = c.as_standard_layout().into_owned();
    for step in 0..tau.len() {
        let j = if transposed { step } else { tau.len() - 1 - step };
        reflect(h.slice(s![j.., j]), tau[[j, 0]], c.slice_mut(s![j.., ..]));
    }
    c
}

/// `c −= τ·v·vᵀ·c`, where v is `column` with 1 for its first entry.
fn reflect<T: Real>(column: ArrayView1<T>, tau: T, mut c: ArrayViewMut2<T>) {
    let v = || [T::ONE].into_iter().chain(column.iter().copied().skip(1));
    let mut weights = Array1::from_elem(c.ncols(), T::ZERO);
    for (row, v) in c.outer_iter().zip(v()) {
        weights.zip_mut_with(&row, |weight, &value| *weight += v * value);
    }
    for (mut row, v) in c.outer_iter_mut().zip(v()) {
        row.zip_mut_with(&weights, |value, &weight| *value -= tau * v * weight);
    }
}

/// L, by outer products, from the lower triangle of `a`.
fn cholesky<T: Real>(a: ArrayView2<T>) -> Array2<T> {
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
    l
}
