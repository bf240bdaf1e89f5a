//! Blocked Householder QR: Q = H₁·H₂⋯Hₖ, with Hⱼ = I − τⱼ·vⱼ·vⱼᵀ and LAPACK's signs.
//!
//! A panel's reflectors are made one at a time, and applied to the rest as I − V·T·Vᵀ by matrix products. Sums down a
//! column are pairwise, so that the error in a dependent column does not grow with the rows, and its rank shows.

use super::cholesky::solve_lower;
use super::scaling::{normalise, normalise_columns, with_moderate_sides};
use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use kernels_gpu::scaling::shifted;

/// The columns of a panel. Wider panels make better products, and more work that is not a product.
const PANEL: usize = 32;

/// For fewer columns than this, building T costs more than it saves.
const FEWEST_COLUMNS_FOR_PRODUCTS: usize = 16;

/// The longest run of rows that is summed in order.
const RUN: usize = 256;

/// The QR factorisation of a matrix whose columns were first scaled to magnitudes near 1.
pub struct Householder {
    /// The scaled matrix's R, and the reflectors below it.
    pub h: Mat<f64>,
    tau: Vec<f64>,
    /// Column `j` was divided by 2 to the power `exponents[j]`.
    pub exponents: Vec<i32>,
    pub threads: Par,
}

impl Householder {
    #[doc(alias = "geqrf")]
    pub fn factor(mut h: Mat<f64>, threads: Par) -> Self {
        let exponents = normalise_columns(&mut h);
        let mut tau = vec![0.0; h.nrows().min(h.ncols())];
        for (first, tau) in (0..).step_by(PANEL).zip(tau.chunks_mut(PANEL)) {
            let (mut panel, rest) = h.as_mut().get_mut(first.., first..).split_at_col_mut(tau.len());
            for j in 0..tau.len() {
                let (mut own, later) = panel.rb_mut().get_mut(j.., j..).split_at_col_mut(1);
                tau[j] = make_reflector(column_mut(own.rb_mut(), 0));
                reflect(column(own.rb(), 0), tau[j], later);
            }
            apply_panel(panel.rb(), tau, rest, true, threads);
        }
        Householder { h, tau, exponents, threads }
    }

    /// Replaces `c` by Q·c or Qᵀ·c.
    pub fn apply_q(&self, c: &mut Mat<f64>, transposed: bool) {
        apply_q(self.h.as_ref(), &self.tau, c, transposed, self.threads);
    }

    /// H and tau of the matrix as it was given.
    pub fn into_lapack_form(mut self) -> [Mat<f64>; 2] {
        for (j, &exponent) in self.exponents.iter().enumerate() {
            for value in self.h.col_as_slice_mut(j).iter_mut().take(j + 1) {
                *value = shifted(*value, exponent);
            }
        }
        [self.h, Mat::from_fn(self.tau.len(), 1, |j, _| self.tau[j])]
    }

    /// The first columns of Q, and the first rows of the given matrix's R.
    #[doc(alias = "orgqr")]
    pub fn explicit(&self, q_columns: usize, r_rows: usize, positive: bool) -> [Mat<f64>; 2] {
        let sign = |j: usize| if positive && j < self.tau.len() && self.h[(j, j)] < 0.0 { -1.0 } else { 1.0 };
        let upper = |i, j| if i <= j { sign(i) * shifted(self.h[(i, j)], self.exponents[j]) } else { 0.0 };
        let mut q = Mat::from_fn(self.h.nrows(), q_columns, |i, j| if i == j { sign(j) } else { 0.0 });
        // Going backwards, a panel meets only zeros in the columns before its own.
        for (index, tau) in self.tau[..self.tau.len().min(q_columns)].chunks(PANEL).enumerate().rev() {
            let first = index * PANEL;
            let panel = self.h.get(first.., first..first + tau.len());
            apply_panel(panel, tau, q.as_mut().get_mut(first.., first..), false, self.threads);
        }
        [q, Mat::from_fn(r_rows, self.h.ncols(), upper)]
    }
}

/// Replaces `c` by Q·c or Qᵀ·c.
#[doc(alias = "ormqr")]
pub fn apply_q(h: MatRef<f64>, tau: &[f64], c: &mut Mat<f64>, transposed: bool, threads: Par) {
    with_moderate_sides(c, |c| {
        for index in order(tau.len().div_ceil(PANEL), transposed) {
            let (first, end) = (index * PANEL, tau.len().min((index + 1) * PANEL));
            apply_panel(h.get(first.., first..end), &tau[first..end], c.get_mut(first.., ..), transposed, threads);
        }
    });
}

/// The order in which `count` factors of Q, or of Qᵀ, meet a matrix on their right.
fn order(count: usize, transposed: bool) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| if transposed { step } else { count - 1 - step })
}

/// Turns `x` into its image's one non-zero, followed by the reflector, and returns τ.
#[doc(alias = "larfg")]
fn make_reflector(x: &mut [f64]) -> f64 {
    if x[1..].iter().all(|&value| value == 0.0) {
        return 0.0;
    }
    // What remains of a dependent column can be so small that its squares underflow.
    let exponent = normalise(x);
    let (alpha, beta) = (x[0], -dot(x, x).sqrt().copysign(x[0]));
    let inverse = 1.0 / (alpha - beta);
    for value in &mut x[1..] {
        *value *= inverse;
    }
    x[0] = shifted(beta, exponent);
    (beta - alpha) / beta
}

/// Applies one reflector, whose first element stands for 1.
#[doc(alias = "larf")]
fn reflect(v: &[f64], tau: f64, mut c: MatMut<f64>) {
    for j in 0..if tau == 0.0 { 0 } else { c.ncols() } {
        let c = column_mut(c.rb_mut(), j);
        let weight = tau * (c[0] + dot(&v[1..], &c[1..]));
        c[0] -= weight;
        for (c, v) in c[1..].iter_mut().zip(&v[1..]) {
            *c -= weight * v;
        }
    }
}

/// Applies a panel's reflectors, or their transpose. T is the inverse of diag(1/τ) + strict-upper(Vᵀ·V).
#[doc(alias = "larfb")]
fn apply_panel(panel: MatRef<f64>, tau: &[f64], mut c: MatMut<f64>, transposed: bool, threads: Par) {
    if c.ncols() < FEWEST_COLUMNS_FOR_PRODUCTS {
        for j in order(tau.len(), transposed) {
            reflect(&column(panel, j)[j..], tau[j], c.rb_mut().get_mut(j.., ..));
        }
        return;
    }
    // A reflector with τ = 0 is the identity, and so is one with v = 0 and any τ.
    let v = Mat::from_fn(panel.nrows(), tau.len(), |i, j| match i {
        _ if i < j || tau[j] == 0.0 => 0.0,
        _ if i == j => 1.0,
        _ => panel[(i, j)],
    });
    let mut inverse_transpose = column_products(v.as_ref(), v.as_ref(), threads);
    for (j, &tau) in tau.iter().enumerate() {
        inverse_transpose[(j, j)] = if tau == 0.0 { 1.0 } else { 1.0 / tau };
    }
    let mut weights = column_products(v.as_ref(), c.rb(), threads);
    solve_lower(inverse_transpose.as_ref(), weights.as_mut(), !transposed, threads);
    matmul(c, Accum::Add, v.as_ref(), weights.as_ref(), -1.0, threads);
}

/// `aᵀ·b`, summed pairwise.
fn column_products(a: MatRef<f64>, b: MatRef<f64>, threads: Par) -> Mat<f64> {
    if a.nrows() <= RUN {
        let mut products = Mat::zeros(a.ncols(), b.ncols());
        matmul(products.as_mut(), Accum::Replace, a.transpose(), b, 1.0, Par::Seq);
        return products;
    }
    let middle = a.nrows() / 2;
    let top = || column_products(a.get(..middle, ..), b.get(..middle, ..), threads);
    let bottom = || column_products(a.get(middle.., ..), b.get(middle.., ..), threads);
    let (mut sum, rest) = if threads == Par::Seq { (top(), bottom()) } else { rayon::join(top, bottom) };
    sum += rest;
    sum
}

/// The dot product, summed pairwise.
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    const LANES: usize = 8;
    if x.len() > RUN {
        let middle = x.len() / 2;
        return dot(&x[..middle], &y[..middle]) + dot(&x[middle..], &y[middle..]);
    }
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (x, y) in x.iter().zip(y) {
        for lane in 0..LANES {
            sums[lane] += x[lane] * y[lane];
        }
    }
    sums.into_iter().chain(x_rest.iter().zip(y_rest).map(|(x, y)| x * y)).sum()
}

fn column(matrix: MatRef<'_, f64>, j: usize) -> &[f64] {
    matrix.col(j).try_as_col_major().expect("the working copies are column-major").as_slice()
}

fn column_mut(matrix: MatMut<'_, f64>, j: usize) -> &mut [f64] {
    matrix.col_mut(j).try_as_col_major_mut().expect("the working copies are column-major").as_slice_mut()
}
