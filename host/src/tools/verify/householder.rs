//! Products with the Q of LAPACK's `geqrf` form, in f64: Q = H₁·H₂⋯, where Hⱼ = I − τⱼ·vⱼ·vⱼᵀ.
//!
//! Nothing here assumes that Hⱼ is orthogonal, since that is what is being measured.

use super::dense::{add_product, lower, product};
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, s};

/// The reflectors of a block. Wide blocks are fast, but where their reflectors are alike they leave errors of 10ε of their
/// own, which a small matrix of f64 would be blamed for.
fn block(tau: ArrayView1<f64>) -> usize {
    (tau.len() / 16).clamp(1, 96)
}

/// The first columns of Q, one for each reflector.
pub fn form_q(h: ArrayView2<f64>, tau: ArrayView1<f64>) -> Array2<f64> {
    let mut q = Array2::zeros((h.nrows(), tau.len()));
    q.diag_mut().fill(1.0);
    for first in (0..tau.len()).step_by(block(tau)).rev() {
        apply_block(h, tau, first, false, q.slice_mut(s![first.., first..]));
    }
    q
}

/// `Q·c`, or `Qᵀ·c`.
pub fn apply_q(h: ArrayView2<f64>, tau: ArrayView1<f64>, transposed: bool, mut c: Array2<f64>) -> Array2<f64> {
    let mut blocks: Vec<_> = (0..tau.len()).step_by(block(tau)).collect();
    if !transposed {
        blocks.reverse();
    }
    blocks.into_iter().for_each(|first| apply_block(h, tau, first, transposed, c.slice_mut(s![first.., ..])));
    c
}

/// Applies the block of reflectors from `first` on, as I − V·T·Vᵀ, to the rows `c` that it touches.
fn apply_block(h: ArrayView2<f64>, tau: ArrayView1<f64>, first: usize, transposed: bool, c: ArrayViewMut2<f64>) {
    let width = block(tau).min(tau.len() - first);
    let mut v = lower(h.slice(s![first.., first..first + width]));
    v.diag_mut().fill(1.0);
    let gram = overlaps(v.view(), v.view());
    let mut t = Array2::zeros((width, width));
    for j in 0..width {
        for i in 0..j {
            t[[i, j]] = -tau[first + j] * t.row(i).dot(&gram.row(j));
        }
        t[[j, j]] = tau[first + j];
    }
    let weights = product(if transposed { t.t() } else { t.view() }, overlaps(v.view(), c.view()).view());
    add_product(c, -1.0, v.view(), weights.view());
}

/// `aᵀ·b`. Long columns are summed by halves, since one running sum would err by more than what is measured.
fn overlaps(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    if a.nrows() <= (16 * a.ncols()).max(256) {
        return product(a.t(), b);
    }
    let ((a_top, a_rest), (b_top, b_rest)) = (a.split_at(Axis(0), a.nrows() / 2), b.split_at(Axis(0), b.nrows() / 2));
    overlaps(a_top, b_top) + overlaps(a_rest, b_rest)
}
