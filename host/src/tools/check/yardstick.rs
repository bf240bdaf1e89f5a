//! How large an error may be.
//!
//! LAPACK's pass mark grows with n, and at n = 1000 would let half of f32's digits go. So an error must also be within
//! a small multiple of what the [reference](super::reference) leaves on the same matrix, in the same type.

use super::problem::{Arithmetic, Problem};
use super::reference::{BLOCK, ReferenceQr, cholesky};
use crate::tools::task::Task;
use crate::tools::verify::{self, Measure, dense};
use crate::unstable::Variant;
use crate::{Device, Element, Operation, Options, Precision, QrMode};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayView2, Axis, s};
use std::cell::LazyCell;

/// LAPACK's mark of 30 counts in units of ε/2.
const LAPACK_MARK: f64 = 15.0;
const MULTIPLE: f64 = 8.0;

/// How much larger errors may be than in plain arithmetic, for the bits that the products lack.
fn allowance(arithmetic: Arithmetic) -> f64 {
    match arithmetic.precision() {
        Precision::Full => 1.0,
        Precision::SplitBf16 => 64.0,
        Precision::Tf32 => 4096.0,
    }
}

/// Fails if any of the `measures` of one result is too large. `inputs` are the task's, for `matrix`.
pub fn judge<T: Element>(
    problem: &Problem,
    matrix: ArrayView2<T>,
    inputs: &[ArrayView2<T>],
    measures: &[Measure],
) -> Result<()> {
    let allowance = allowance(problem.arithmetic);
    // Ratios count in the size of the first input, which may be only a part of the matrix.
    let (rows, columns) = inputs[0].dim();
    let (long, short) = (rows.max(columns) as f64, rows.min(columns) as f64);
    let reference = LazyCell::new(|| reference_ratios(problem.task, matrix, inputs));
    for (place, &Measure { name, ratio, .. }) in measures.iter().enumerate() {
        ensure!(ratio <= LAPACK_MARK * allowance, "the {name} ratio is {ratio:.3e}");
        // What plain arithmetic typically leaves, in units of ε, passes without running it: that is slow, and may be lucky.
        let typical = match (name, problem.task) {
            ("orthogonality", _) => 2.0 + short / MULTIPLE,
            (_, task) if task.variant.mode == QrMode::R => 2.0, // Both factors of Rᵀ·R bring their errors.
            _ => 1.0,
        };
        if ratio * long > MULTIPLE * allowance * typical {
            let plain = reference[place];
            ensure!(
                plain.is_finite() && ratio <= MULTIPLE * allowance * plain,
                "the {name} ratio is {ratio:.3e}, where plain arithmetic gives {plain:.3e}"
            );
        }
    }
    Ok(())
}

/// The ratios that plain arithmetic gives. Where the reference has no such operation, each measure is held to the worst
/// column of the plain factorisation.
fn reference_ratios<T: Element>(task: Task, a: ArrayView2<T>, inputs: &[ArrayView2<T>]) -> Vec<f64> {
    let (rows, columns) = a.dim();
    let Variant { mode, upper, transposed, right, .. } = task.variant;
    let outputs = match (task.operation, inputs) {
        (Operation::Geqrf, _) => {
            let factors = ReferenceQr::factor(a);
            vec![factors.h(), factors.tau()]
        }
        (Operation::Qr, _) => {
            let kept = if mode == QrMode::Complete { rows } else { rows.min(columns) };
            let factors = ReferenceQr::factor(a);
            let q = (mode != QrMode::R).then(|| factors.q(kept));
            q.into_iter().chain([dense::upper(factors.h().slice(s![..kept, ..]))]).collect()
        }
        // LAPACK applies reflectors with or without blocks, as its workspace allows. The worse of the two counts.
        (Operation::ApplyQ | Operation::HouseholderProduct, &[h, tau, ref sides @ ..]) => {
            let product = |factors: ReferenceQr<T>| match sides {
                [] => factors.q(h.ncols()),
                [c, ..] if right => adjoint(factors.apply_q(adjoint(c.to_owned()).view(), task.variant.is_turned())),
                [c, ..] => factors.apply_q(c.view(), task.variant.is_turned()),
            };
            let [h, tau] = [h, tau].map(|it| it.mapv(|value| value.conjugate_if(transposed)));
            let ratio = |block| ratios(task, inputs, vec![product(ReferenceQr::of(h.view(), tau.view(), block))])[0];
            return vec![ratio(1).max(ratio(BLOCK))];
        }
        (Operation::Cholesky, _) => vec![if upper { adjoint(cholesky(a)) } else { cholesky(a) }],
        // The order of the columns matters: unpivoted, a triangle would leave no error at all.
        (Operation::QrPivoted, _) => {
            let order = Options::new().device(Device::cpu()).mode(QrMode::R).qr_pivoted(&a);
            let a = a.select(Axis(1), &order.map_or(Vec::from_iter(0..columns), |it| it.permutation.to_vec()));
            let unpivoted = reference_ratios(Task::qr(mode, false), a.view(), &[a.view()]);
            return [&unpivoted[..], &unpivoted[..1]].concat();
        }
        _ if task.is_rectangular() => return vec![reference_ratios(Task::GEQRF, a, &[a])[2]; 4],
        _ => return vec![reference_ratios(Task::CHOLESKY, a, &[a])[1]; 3],
    };
    ratios(task, inputs, outputs)
}

fn adjoint<T: Element>(a: Array2<T>) -> Array2<T> {
    a.reversed_axes().mapv_into(T::conjugate)
}

fn ratios<T: Element>(task: Task, inputs: &[ArrayView2<T>], outputs: Vec<Array2<T>>) -> Vec<f64> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.insert_axis(Axis(0)).to_owned()).collect();
    let outputs: Vec<_> = outputs.into_iter().map(|output| output.insert_axis(Axis(0))).collect();
    verify::each(task, &inputs, &outputs)[0].iter().map(|measure| measure.ratio).collect()
}
