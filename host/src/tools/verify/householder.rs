//! Products with the Q of LAPACK's `geqrf` form, in f64: Q = H₁·H₂⋯, where Hⱼ = I − τⱼ·vⱼ·vⱼᴴ.
//!
//! Nothing here assumes that Hⱼ is orthogonal, since that is what is being measured.

use super::dense::{add_product, adjoint, adjoint_product, lower, product};
use crate::unstable::Double;
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, s};

/// The reflectors of a block. Wide blocks are fast, but where their reflectors are alike they leave errors of 10ε of their
/// own, which a small matrix of f64 would be blamed for.
fn block<W>(tau: ArrayView1<W>) -> usize {
    (tau.len() / 16).clamp(1, 96)
}

/// The first columns of Q, one for each reflector.
pub fn form_q<W: Double>(h: ArrayView2<W>, tau: ArrayView1<W>) -> Array2<W> {
    let mut q = Array2::zeros((h.nrows(), tau.len()));
    q.diag_mut().fill(W::ONE);
    for first in (0..tau.len()).step_by(block(tau)).rev() {
        apply_block(h, tau, first, false, q.slice_mut(s![first.., first..]));
    }
    q
}

/// `Q·c`, or `Qᴴ·c`.
pub fn apply_q<W: Double>(h: ArrayView2<W>, tau: ArrayView1<W>, transposed: bool, mut c: Array2<W>) -> Array2<W> {
    let mut blocks: Vec<_> = (0..tau.len()).step_by(block(tau)).collect();
    if !transposed {
        blocks.reverse();
    }
    blocks.into_iter().for_each(|first| apply_block(h, tau, first, transposed, c.slice_mut(s![first.., ..])));
    c
}

/// Applies the block of reflectors from `first` on, as I − V·T·Vᴴ, to the rows `c` that it touches.
fn apply_block<W: Double>(h: ArrayView2<W>, tau: ArrayView1<W>, first: usize, transposed: bool, c: ArrayViewMut2<W>) {
    let width = block(tau).min(tau.len() - first);
    let mut v = lower(h.slice(s![first.., first..first + width]));
    v.diag_mut().fill(W::ONE);
    let gram = overlaps(v.view(), v.view());
    let mut t = Array2::<W>::zeros((width, width));
    for j in 0..width {
        for i in 0..j {
            t[[i, j]] = -tau[first + j] * t.row(i).dot(&gram.column(j));
        }
        t[[j, j]] = tau[first + j];
    }
    let weights = product(
        if transposed { adjoint(t.view()) } else { t.view().into() }.view(),
        overlaps(v.view(), c.view()).view(),
    );
    add_product(c, -1.0, v.view(), weights.view());
}

/// `aᴴ·b`. Long columns are summed by halves, since one running sum would err by more than what is measured.
fn overlaps<W: Double>(a: ArrayView2<W>, b: ArrayView2<W>) -> Array2<W> {
    if a.nrows() <= (16 * a.ncols()).max(256) {
        return adjoint_product(a, b);
    }
    let ((a_top, a_rest), (b_top, b_rest)) = (a.split_at(Axis(0), a.nrows() / 2), b.split_at(Axis(0), b.nrows() / 2));
    overlaps(a_top, b_top) + overlaps(a_rest, b_rest)
}
