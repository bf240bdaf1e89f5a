//! The errors of one matrix's factors.

use super::dense::{self, column_sums, largest, norm};
use super::{Measure, householder, relative, worst_relative};
use crate::unstable::Double;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};

/// ‖R − QᴴA‖₁/‖A‖₁ and ‖QᴴQ − I‖₁, for `geqrf`'s form.
pub fn reflectors<W: Double>(a: ArrayView2<W>, h: ArrayView2<W>, tau: ArrayView1<W>) -> Vec<Measure> {
    let error = householder::apply_q(h, tau, true, a.to_owned()) - dense::upper(h);
    // Reflecting to the far side of the axis, as LAPACK does, puts τ between 1 and 2.
    let has_lapack_signs = tau.iter().all(|&tau| tau == W::ZERO || tau.real_part() > 0.99);
    qr(a, error, householder::form_q(h, tau).view(), has_lapack_signs && is_triangle(dense::upper(h).view(), false))
}

/// ‖A − QR‖₁/‖A‖₁ and ‖QᴴQ − I‖₁. If the factors are trimmed, the later columns count only within Q's span.
pub fn explicit<W: Double>(a: ArrayView2<W>, q: ArrayView2<W>, r: ArrayView2<W>, positive: bool) -> Vec<Measure> {
    let mut error = a.to_owned();
    dense::add_product(error.view_mut(), -1.0, q, r);
    if is_trimmed(a, r) {
        let mut later = error.slice_mut(s![.., r.nrows()..]);
        let projected = dense::product(q, dense::adjoint_product(q, later.view()).view());
        later.assign(&projected);
    }
    qr(a, error, q, is_triangle(r, positive))
}

fn qr<W: Double>(a: ArrayView2<W>, error: Array2<W>, q: ArrayView2<W>, has_form: bool) -> Vec<Measure> {
    let mut defect = dense::squared(dense::adjoint(q).view());
    defect.diag_mut().map_inplace(|value| *value -= W::ONE);
    let (errors, sizes) = (column_sums(error.view()), column_sums(a));
    vec![
        Measure::residual(relative(largest(errors.clone()), largest(sizes.clone()))),
        Measure { gate: Some(100.0), ..Measure::new("orthogonality", norm(defect.view())) },
        Measure::new("column residual", worst_relative(errors, sizes)),
        Measure::exact("form", has_form),
    ]
}

/// With A's columns scaled to unit length, the largest entry of RᴴR − AᴴA on its diagonal and in the rows that R has.
pub fn r_alone<W: Double>(a: ArrayView2<W>, r: ArrayView2<W>, positive: bool) -> Vec<Measure> {
    let lengths = dense::column_lengths(a).mapv(|length| if length == 0.0 { 1.0 } else { length });
    let products = |x: ArrayView2<W>| {
        let x = &x / &lengths;
        let diagonal =
            column_sums(x.mapv(W::absolute_square).view()).into_iter().filter(|_| !is_trimmed(a, r)).map(W::of_real);
        dense::adjoint_product(x.slice(s![.., ..r.nrows()]), x.view()).into_iter().chain(diagonal)
    };
    let error = largest(products(r).zip(products(a)).map(|(found, due)| dense::size(found - due)));
    vec![Measure::residual(error), Measure::exact("form", is_triangle(r, positive))]
}

fn is_trimmed<W: Double>(a: ArrayView2<W>, r: ArrayView2<W>) -> bool {
    r.nrows() < a.nrows().min(a.ncols())
}

/// How far each column of `out` is from Q·c or Qᴴ·c.
pub fn applied<W: Double>(
    h: ArrayView2<W>,
    tau: ArrayView1<W>,
    transposed: bool,
    c: ArrayView2<W>,
    out: ArrayView2<W>,
) -> Vec<Measure> {
    let error = householder::apply_q(h, tau, transposed, c.to_owned()) - out;
    vec![Measure::residual(worst_relative(column_sums(error.view()), column_sums(c)))]
}

/// ‖LLᴴ − A‖₁/‖A‖₁ from the lower triangle of `a`, and the same once A has a unit diagonal.
pub fn cholesky<W: Double>(a: ArrayView2<W>, l: ArrayView2<W>) -> Vec<Measure> {
    let mut a = dense::mirror(a.to_owned());
    let mut error = dense::triangle_squared(l) - &a;
    let residual = |error: &Array2<W>, a: &Array2<W>| relative(norm(error.view()), norm(a.view()));
    let plain = residual(&error, &a);
    let scales = a.diag().mapv(W::real_part).sqrt().recip();
    for matrix in [&mut a, &mut error] {
        matrix.indexed_iter_mut().for_each(|((i, j), value)| *value = *value * scales[i] * scales[j]);
    }
    vec![
        Measure::residual(plain),
        Measure::new("scaled residual", residual(&error, &a)),
        Measure::exact("form", is_triangle(l.t(), true)),
    ]
}

/// The measures of `new` as the factor of L·Lᴴ + sign·X·Xᴴ, relative to the width of [L X].
pub fn update<W: Double>(l: ArrayView2<W>, x: ArrayView2<W>, sign: f64, new: ArrayView2<W>) -> Vec<Measure> {
    let mut measures = cholesky((dense::triangle_squared(l) + dense::squared(x) * sign).view(), new);
    let widening = 1.0 + x.ncols() as f64 / l.nrows().max(1) as f64;
    measures.iter_mut().for_each(|measure| measure.ratio /= widening.sqrt());
    measures
}

/// ‖I − A·X‖₁/(‖A‖₁·‖X‖₁) for A = L·Lᴴ with its diagonal scaled to 1, and whether X is Hermitian.
pub fn inverse<W: Double>(l: ArrayView2<W>, x: ArrayView2<W>) -> Vec<Measure> {
    let l = dense::lower(l);
    let scales = dense::column_lengths(l.t());
    let a = dense::triangle_squared((l / scales.view().insert_axis(Axis(1))).view());
    let scaled = &x * &scales * scales.view().insert_axis(Axis(1));
    let error = Array2::<W>::eye(a.nrows()) - dense::product(a.view(), scaled.view());
    vec![
        Measure::residual(relative(norm(error.view()), norm(a.view()) * norm(scaled.view()))),
        Measure::exact("form", x == dense::adjoint(x)),
    ]
}

/// The error of `out` relative to the sizes of the logarithms that it sums.
pub fn log_determinant<W: Double>(factor: ArrayView2<W>, out: f64) -> Vec<Measure> {
    let terms = 2.0 * dense::sizes(&factor.diag()).ln();
    vec![Measure::residual(relative((out - terms.sum()).abs(), (terms.abs() + 1.0).sum()))]
}

/// Whether `r` is upper triangular with a real diagonal and, if it is to be `positive`, has no negative diagonal entry.
pub fn is_triangle<W: Double>(r: ArrayView2<W>, positive: bool) -> bool {
    r.indexed_iter().all(|((i, j), &value)| i <= j || value == W::ZERO)
        && r.diag().iter().all(|it| it.imaginary_part() == 0.0 && !(positive && it.real_part() < 0.0))
}
