//! The errors of one matrix's factors.

use super::dense::{self, column_sums, largest, norm};
use super::{Measure, householder, relative, worst_relative};
use ndarray::{Array2, ArrayView1, ArrayView2, s};

/// ‖R − QᵀA‖₁/‖A‖₁ and ‖QᵀQ − I‖₁, for `geqrf`'s form.
pub fn reflectors(a: ArrayView2<f64>, h: ArrayView2<f64>, tau: ArrayView1<f64>) -> Vec<Measure> {
    let error = householder::apply_q(h, tau, true, a.to_owned()) - dense::upper(h);
    // Reflecting to the far side of the axis, as LAPACK does, puts τ between 1 and 2.
    let has_lapack_signs = tau.iter().all(|&tau| tau == 0.0 || tau > 0.99);
    qr(a, error, householder::form_q(h, tau).view(), has_lapack_signs)
}

/// ‖A − QR‖₁/‖A‖₁ and ‖QᵀQ − I‖₁.
pub fn explicit(a: ArrayView2<f64>, q: ArrayView2<f64>, r: ArrayView2<f64>, positive: bool) -> Vec<Measure> {
    let mut error = a.to_owned();
    dense::add_product(error.view_mut(), -1.0, q, r);
    qr(a, error, q, is_triangle(r, positive))
}

fn qr(a: ArrayView2<f64>, error: Array2<f64>, q: ArrayView2<f64>, has_form: bool) -> Vec<Measure> {
    let mut defect = dense::squared(q.t());
    defect.diag_mut().map_inplace(|value| *value -= 1.0);
    let (errors, sizes) = (column_sums(error.view()), column_sums(a));
    vec![
        Measure::residual(relative(largest(errors.clone()), largest(sizes.clone()))),
        Measure { gate: Some(100.0), ..Measure::new("orthogonality", norm(defect.view())) },
        Measure::new("column residual", worst_relative(errors, sizes)),
        Measure::exact("form", has_form),
    ]
}

/// With A's columns scaled to unit length, the largest entry of RᵀR − AᵀA on its diagonal and in the rows that R has.
pub fn r_alone(a: ArrayView2<f64>, r: ArrayView2<f64>, positive: bool) -> Vec<Measure> {
    let lengths = dense::column_lengths(a).mapv(|length| if length == 0.0 { 1.0 } else { length });
    let products = |x: ArrayView2<f64>| {
        let x = &x / &lengths;
        dense::product(x.slice(s![.., ..r.nrows()]).t(), x.view()).into_iter().chain(column_sums(x.pow2().view()))
    };
    let error = largest(products(r).zip(products(a)).map(|(found, due)| (found - due).abs()));
    vec![Measure::residual(error), Measure::exact("form", is_triangle(r, positive))]
}

/// How far each column of `out` is from Q·c or Qᵀ·c.
pub fn applied(
    h: ArrayView2<f64>,
    tau: ArrayView1<f64>,
    transposed: bool,
    c: ArrayView2<f64>,
    out: ArrayView2<f64>,
) -> Vec<Measure> {
    let error = householder::apply_q(h, tau, transposed, c.to_owned()) - out;
    vec![Measure::residual(worst_relative(column_sums(error.view()), column_sums(c)))]
}

/// ‖LLᵀ − A‖₁/‖A‖₁ from the lower triangle of `a`, and the same once A has a unit diagonal.
pub fn cholesky(a: ArrayView2<f64>, l: ArrayView2<f64>) -> Vec<Measure> {
    let mut a = dense::mirror(a.to_owned());
    let mut error = dense::triangle_squared(l) - &a;
    let residual = |error: &Array2<f64>, a: &Array2<f64>| relative(norm(error.view()), norm(a.view()));
    let plain = residual(&error, &a);
    let scales = a.diag().sqrt().recip();
    for matrix in [&mut a, &mut error] {
        matrix.indexed_iter_mut().for_each(|((i, j), value)| *value = *value * scales[i] * scales[j]);
    }
    vec![
        Measure::residual(plain),
        Measure::new("scaled residual", residual(&error, &a)),
        Measure::exact("form", is_triangle(l.t(), true)),
    ]
}

/// The error of `out` relative to the sizes of the logarithms that it sums.
pub fn log_determinant(factor: ArrayView2<f64>, out: f64) -> Vec<Measure> {
    let terms = 2.0 * factor.diag().ln();
    vec![Measure::residual(relative((out - terms.sum()).abs(), (terms.abs() + 1.0).sum()))]
}

/// Whether `r` is upper triangular and, if it is to be `positive`, has no negative diagonal entry.
fn is_triangle(r: ArrayView2<f64>, positive: bool) -> bool {
    r.indexed_iter().all(|((i, j), &value)| i <= j || value == 0.0)
        && !(positive && r.diag().iter().any(|&it| it < 0.0))
}
