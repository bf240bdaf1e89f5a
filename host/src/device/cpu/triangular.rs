//! Triangular solves, in the memory of the sides. A triangle is halved until it is small, so most work is in products.

use super::elementwise::copy;
use super::matrix::Matrix;
use super::scaling::{is_moderate, with_moderate_sides};
use super::vector::{OnBundle, by_bundles, multiply};
use crate::Element;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

/// The largest order that is solved by plain substitution.
const LEAF: usize = 16;

/// One triangle of a square matrix. The other is never read, nor is a unit diagonal.
#[derive(Clone, Copy)]
pub struct Triangle<'a, T> {
    pub matrix: MatRef<'a, T>,
    pub upper: bool,
    pub unit_diagonal: bool,
    /// Whether the triangle is the conjugate of what `matrix` holds.
    pub is_conjugated: bool,
}

impl<'a, T: Element> Triangle<'a, T> {
    pub fn lower(matrix: MatRef<'a, T>) -> Self {
        Triangle { matrix, upper: false, unit_diagonal: false, is_conjugated: false }
    }

    pub fn upper(matrix: MatRef<'a, T>) -> Self {
        Triangle { upper: true, ..Self::lower(matrix) }
    }

    pub fn adjoint_if(self, wanted: bool) -> Self {
        if wanted {
            Triangle { matrix: self.matrix.transpose(), upper: !self.upper, is_conjugated: !self.is_conjugated, ..self }
        } else {
            self
        }
    }

    /// Replaces `b` by the solution.
    #[doc(alias = "trsm")]
    pub fn solve(self, b: MatMut<T>, threads: Par) {
        let order = self.matrix.nrows();
        if order <= LEAF {
            return by_bundles(b, &self);
        }
        let middle = (order / 2).next_multiple_of(LEAF / 2);
        let (top_left, top_right, bottom_left, bottom_right) = self.matrix.split_at(middle, middle);
        let (top, bottom) = b.split_at_row_mut(middle);
        let (first, mut known, coupling, second, mut rest) = match self.upper {
            true => (bottom_right, bottom, top_right, top_left, top),
            false => (top_left, top, bottom_left, bottom_right, bottom),
        };
        Triangle { matrix: first, ..self }.solve(known.rb_mut(), threads);
        match T::IS_COMPLEX && self.is_conjugated {
            true => multiply(rest.rb_mut(), Accum::Add, coupling.conjugate(), known.rb(), -T::ONE, threads),
            false => multiply(rest.rb_mut(), Accum::Add, coupling, known.rb(), -T::ONE, threads),
        }
        Triangle { matrix: second, ..self }.solve(rest, threads);
    }

    /// Solves with the triangle, and then with its adjoint.
    pub fn solve_twice(self, mut b: MatMut<T>, threads: Par) {
        self.solve(b.rb_mut(), threads);
        self.adjoint_if(true).solve(b, threads);
    }

    /// Has `work` solve with f64 copies of the triangle and of `b`.
    fn widened(self, b: MatMut<T>, work: impl FnOnce(Triangle<T::Double>, MatMut<T::Double>)) {
        let (a, mut x) = (Matrix::copy_of(self.matrix), Matrix::copy_of(b.rb()));
        let Triangle { upper, unit_diagonal, is_conjugated, .. } = self;
        work(Triangle { matrix: a.view(), upper, unit_diagonal, is_conjugated }, x.view_mut());
        copy(x.view(), b);
    }
}

/// It divides by the diagonal, whose reciprocals may be out of range.
impl<T: Element> OnBundle<T> for Triangle<'_, T> {
    #[inline(always)]
    fn run<const N: usize>(&self, rows: &mut [[T; N]]) {
        let (order, seen) = (rows.len(), |value: T| if self.is_conjugated { value.conjugate() } else { value });
        assert!(self.matrix.shape() == (order, order));
        for step in 0..order {
            let place = |step| if self.upper { order - 1 - step } else { step };
            let i = place(step);
            let mut row = rows[i];
            for j in (0..step).map(place) {
                // SAFETY: both indices are under `order`.
                let (weight, known) = unsafe { (*self.matrix.get_unchecked(i, j), *rows.get_unchecked(j)) };
                for lane in 0..N {
                    row[lane] -= seen(weight) * known[lane];
                }
            }
            if !self.unit_diagonal {
                let diagonal = seen(self.matrix[(i, i)]);
                for lane in 0..N {
                    row[lane] = row[lane].divided_by(diagonal);
                }
            }
            rows[i] = row;
        }
    }
}

/// Solves `a·x = b`, for sides of any size.
pub fn solve<T: Element>(a: Triangle<T>, b: MatMut<T>, threads: Par) {
    if is_moderate(b.rb()) {
        return a.solve(b, threads);
    }
    a.widened(b, |a, b| with_moderate_sides(b, |b| a.solve(b, threads)));
}

/// Solves `l·lᴴ·x = b`.
pub fn solve_factored<T: Element>(l: Triangle<T>, b: MatMut<T>, threads: Par) {
    if is_moderate(b.rb()) {
        return l.solve_twice(b, threads);
    }
    l.widened(b, |l, b| l.solve_twice(b, threads));
}
