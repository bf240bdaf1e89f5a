//! Products with Q = H₁·H₂⋯Hₖ, where Hⱼ = I − τⱼ·vⱼ·vⱼᴴ, and vⱼ is 1 followed by what lies below H's diagonal.
//!
//! The reflectors are taken a panel at a time. A wide matrix meets a panel as I − V·T·Vᴴ, by matrix products. Otherwise
//! a few columns stay in the cache while the reflectors pass over them one by one. Sums down a long column are pairwise
//! or compensated, so that the error in a dependent column does not grow with the rows, and its rank shows.

use super::elementwise::copy;
use super::matrix::{Matrix, column, column_mut};
use super::scaling::{is_moderate, with_moderate_sides};
use super::triangular::Triangle;
use super::vector::{OnBundle, RUN, by_bundles, dots, multiply, subtract_multiples};
use crate::Element;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::pulp::{Arch, Simd, WithSimd};
use faer::{Accum, MatMut, MatRef, Par};
use std::ops::Range;

/// The columns of a panel. Wider panels make better products, and more work that is not a product.
const PANEL: usize = 32;

/// The columns of a panel within a panel.
pub const INNER_PANEL: usize = 8;

/// For fewer columns than this, building T costs more than it saves. Half as many do if they are not contiguous.
const FEWEST_COLUMNS_FOR_PRODUCTS: usize = 32;

/// Columns no longer than this would not fill vectors, which therefore run along the rows.
const MOST_ROWS_FOR_BUNDLES: usize = 40;

/// Splits more than [`INNER_PANEL`] reflectors into several panels.
pub fn panels(count: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let width = if count > PANEL { PANEL } else { INNER_PANEL };
    (0..count.div_ceil(width)).map(move |index| index * width..count.min((index + 1) * width))
}

/// Q, or its adjoint.
#[derive(Clone, Copy)]
pub struct ImplicitQ<'a, T> {
    pub h: MatRef<'a, T>,
    pub tau: &'a [T],
    pub transposed: bool,
}

impl<T: Element> ImplicitQ<'_, T> {
    /// Multiplies `c` from the left, whatever its size.
    #[doc(alias = "ormqr")]
    pub fn apply_in_range(self, c: MatMut<T>, threads: Par) {
        if is_moderate(c.rb()) {
            return self.apply(c, threads);
        }
        let tau = MatRef::from_column_major_slice(self.tau, self.tau.len(), 1);
        let [h, tau, mut product] = [self.h, tau, c.rb()].map(Matrix::<T::Double>::copy_of);
        let widened = ImplicitQ { h: h.view(), tau: tau.column(0), transposed: self.transposed };
        with_moderate_sides(product.view_mut(), |c| widened.apply(c, threads));
        copy(product.view(), c);
    }

    /// Multiplies `c`, whose elements are moderate, from the left.
    pub fn apply(self, mut c: MatMut<T>, threads: Par) {
        if c.row_stride() != 1 && c.nrows() > MOST_ROWS_FOR_BUNDLES && c.ncols() < FEWEST_COLUMNS_FOR_PRODUCTS / 2 {
            let mut by_columns = Matrix::copy_of(c.rb());
            self.apply(by_columns.view_mut(), threads);
            return copy(by_columns.view(), c);
        }
        for index in self.order(self.tau.len().div_ceil(PANEL)) {
            let first = index * PANEL;
            self.part(first..self.tau.len().min(first + PANEL)).apply_panel(c.rb_mut().get_mut(first.., ..), threads);
        }
    }

    /// Turns a diagonal matrix into Q times it. Going backwards, a panel meets only zeros in the columns before its own.
    #[doc(alias = "orgqr")]
    pub fn form(self, mut q: MatMut<T>, threads: Par) {
        if self.tau.len() <= INNER_PANEL {
            return self.apply_panel(q, threads);
        }
        for panel in panels(self.tau.len()).rev() {
            let (own, later) = q.rb_mut().get_mut(panel.start.., panel.start..).split_at_col_mut(panel.len());
            self.part(panel.clone()).apply_panel(later, threads);
            self.part(panel).form(own, threads);
        }
    }

    /// Some of the reflectors, without the rows that they leave alone.
    fn part(self, range: Range<usize>) -> Self {
        ImplicitQ { h: self.h.get(range.start.., range.clone()), tau: &self.tau[range], ..self }
    }

    /// τ of the reflector `j`, or of its adjoint.
    #[inline(always)]
    fn scale(self, j: usize) -> T {
        if self.transposed { self.tau[j].conjugate() } else { self.tau[j] }
    }

    /// The order in which `count` factors meet a matrix on their right.
    #[inline(always)]
    fn order(self, count: usize) -> impl Iterator<Item = usize> {
        let transposed = self.transposed;
        (0..count).map(move |step| if transposed { step } else { count - 1 - step })
    }

    /// Like [`apply`](Self::apply), for at most a panel.
    pub fn apply_panel(self, c: MatMut<T>, threads: Par) {
        let (rows, columns) = c.shape();
        if columns == 0 || self.tau.is_empty() {
            return;
        }
        let is_contiguous = c.row_stride() == 1;
        // H's strides choose no arithmetic, so that they do not change the bits.
        if rows <= MOST_ROWS_FOR_BUNDLES && (columns > 4 || !is_contiguous) {
            by_bundles(c, &self);
        } else if !is_contiguous || (columns >= FEWEST_COLUMNS_FOR_PRODUCTS && self.tau.len() > INNER_PANEL) {
            self.by_products(c, threads);
        } else if self.h.row_stride() == 1 {
            self.by_columns(c);
        } else {
            let h = Matrix::copy_of(self.h);
            ImplicitQ { h: h.view(), ..self }.apply_panel(c, threads);
        }
    }

    /// Like [`apply_panel`](Self::apply_panel), if the columns of both H and `c` are contiguous.
    pub fn by_columns(self, c: MatMut<T>) {
        Arch::new().dispatch(ByColumns(self, c));
    }

    /// T is the inverse of diag(1/τ) + strict-upper(Vᴴ·V).
    #[doc(alias = "larfb")]
    fn by_products(self, c: MatMut<T>, threads: Par) {
        let mut v = Matrix::<T>::copy_of(self.h.get(.., ..self.tau.len()));
        for (j, &tau) in self.tau.iter().enumerate() {
            let v = v.column_mut(j);
            v[..j].fill(T::ZERO);
            v[j] = T::ONE;
            // A reflector with τ = 0 is the identity, and so is one with v = 0 and any τ.
            if tau == T::ZERO {
                v.fill(T::ZERO);
            }
        }
        let mut inverse_transpose = column_products(v.view(), v.view(), threads);
        for (j, &tau) in self.tau.iter().enumerate() {
            inverse_transpose.column_mut(j)[j] =
                if tau == T::ZERO { T::ONE } else { T::ONE.divided_by(tau.conjugate()) };
        }
        let mut weights = column_products(v.view(), c.rb(), threads);
        Triangle::lower(inverse_transpose.view()).adjoint_if(!self.transposed).solve(weights.view_mut(), threads);
        multiply(c, Accum::Add, v.view(), weights.view(), -T::ONE, threads);
    }

    /// One reflector after another, down the `N` contiguous columns of `c`.
    #[doc(alias = "larf")]
    #[inline(always)]
    fn reflect<S: Simd, const N: usize>(self, simd: S, c: MatMut<T>) {
        let mut columns = c.col_iter_mut();
        let mut c: [&mut [T]; N] = std::array::from_fn(|_| column_mut(columns.next().unwrap().as_mat_mut(), 0));
        for j in self.order(self.tau.len()) {
            if self.tau[j] == T::ZERO {
                continue;
            }
            let v = &column(self.h, j)[j + 1..];
            let mut weights: [T; N] = dots(simd, v, std::array::from_fn(|k| &c[k][j + 1..]));
            for k in 0..N {
                weights[k] = self.scale(j) * (c[k][j] + weights[k]);
                c[k][j] -= weights[k];
            }
            subtract_multiples(simd, v, weights, c.each_mut().map(|c| &mut c[j + 1..]));
        }
    }
}

/// Applies contiguous reflectors to contiguous columns, a few of which share each load of a reflector.
struct ByColumns<'a, 'b, T>(ImplicitQ<'a, T>, MatMut<'b, T>);

impl<T: Element> WithSimd for ByColumns<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let ByColumns(reflectors, mut c) = self;
        while c.ncols() > 0 {
            let width = c.ncols().min(4);
            let (group, rest) = c.split_at_col_mut(width);
            match width {
                1 => reflectors.reflect::<S, 1>(simd, group),
                2 => reflectors.reflect::<S, 2>(simd, group),
                3 => reflectors.reflect::<S, 3>(simd, group),
                _ => reflectors.reflect::<S, 4>(simd, group),
            }
            c = rest;
        }
    }
}

impl<T: Element> OnBundle<T> for ImplicitQ<'_, T> {
    #[inline(always)]
    fn run<const N: usize>(&self, rows: &mut [[T; N]]) {
        assert!(self.h.nrows() == rows.len() && self.h.ncols() >= self.tau.len());
        for j in self.order(self.tau.len()) {
            if self.tau[j] == T::ZERO {
                continue;
            }
            // SAFETY: `i` is one of the rows, and `j` one of the reflectors.
            let v = |i: usize| unsafe { *self.h.get_unchecked(i, j) };
            let mut weights = rows[j];
            for i in j + 1..rows.len() {
                let (v, row) = (v(i), rows[i]);
                for lane in 0..N {
                    weights[lane] += v.conjugate() * row[lane];
                }
            }
            for lane in 0..N {
                weights[lane] *= self.scale(j);
            }
            for i in j..rows.len() {
                let (v, mut row) = (if i == j { T::ONE } else { v(i) }, rows[i]);
                for lane in 0..N {
                    row[lane] -= v * weights[lane];
                }
                rows[i] = row;
            }
        }
    }
}

/// `aᴴ·b`, summed pairwise.
fn column_products<T: Element>(a: MatRef<T>, b: MatRef<T>, threads: Par) -> Matrix<T> {
    if a.nrows() <= RUN {
        let mut products = Matrix::zeros(a.ncols(), b.ncols());
        multiply(products.view_mut(), Accum::Replace, a.adjoint(), b, T::ONE, Par::Seq);
        return products;
    }
    let middle = a.nrows() / 2;
    let top = || column_products(a.get(..middle, ..), b.get(..middle, ..), threads);
    let bottom = || column_products(a.get(middle.., ..), b.get(middle.., ..), threads);
    let (mut sum, rest) = if threads == Par::Seq { (top(), bottom()) } else { rayon::join(top, bottom) };
    for j in 0..b.ncols() {
        sum.column_mut(j).iter_mut().zip(rest.column(j)).for_each(|(sum, &rest)| *sum += rest);
    }
    sum
}
