//! LAPACK's algorithms in plain arithmetic of one type, whose errors are the yardstick for ours.
//!
//! The textbook loops leave several times LAPACK's error, for two reasons that are both avoided here. A BLAS keeps many
//! partial sums, where a single one drifts with its length. And a blocked routine adds up many small changes before it
//! rounds them into the matrix.

use crate::Element;
use kernels_gpu::element::{Element as _, Scalar};
use kernels_gpu::scaling::times_power;
use ndarray::{Array2, ArrayView2, Axis, aview1};
use std::ops::Range;

/// The partial sums of a product: four vector registers of eight.
const PARTIAL_SUMS: usize = 32;

/// LAPACK's blocks have this many reflectors. It factors without blocks up to four times as many.
pub const BLOCK: usize = 32;
const MOST_UNBLOCKED: usize = 4 * BLOCK;

/// A Householder QR factorisation.
pub struct ReferenceQr<T> {
    rows: usize,
    /// The columns of LAPACK's H.
    columns: Vec<Vec<T>>,
    tau: Vec<T>,
    /// Each reflector's column of its block's T, down to the diagonal.
    t: Vec<Vec<T>>,
    /// The reflectors that are applied together.
    block: usize,
}

impl<T: Element> ReferenceQr<T> {
    #[doc(alias = "geqrf")]
    pub fn factor(a: ArrayView2<T>) -> Self {
        Self::factor_in_blocks(a, if a.nrows().min(a.ncols()) > MOST_UNBLOCKED { BLOCK } else { 1 })
    }

    /// Factors in blocks of so many reflectors whatever the size, and later applies Q so.
    #[doc(alias = "geqrt")]
    pub fn factor_in_blocks(a: ArrayView2<T>, block: usize) -> Self {
        let mut factors = Self::empty(a.nrows(), block);
        for (j, mut column) in columns_of(a).into_iter().enumerate() {
            let (count, finished) = (factors.tau.len(), factors.tau.len() / block * block);
            (0..finished).step_by(block).for_each(|first| factors.reflect(first..first + block, &mut column, true));
            (finished..count).for_each(|i| factors.reflect(i..i + 1, &mut column, true));
            let tau = (j < a.nrows()).then(|| make_reflector(&mut column[j..]));
            factors.push(column, tau);
        }
        factors
    }

    /// The reflectors of LAPACK's H and tau, to be applied in blocks of so many.
    pub fn of(h: ArrayView2<T>, tau: ArrayView2<T>, block: usize) -> Self {
        let mut factors = Self::empty(h.nrows(), block);
        columns_of(h).into_iter().zip(tau).for_each(|(column, &tau)| factors.push(column, Some(tau)));
        factors
    }

    fn empty(rows: usize, block: usize) -> Self {
        ReferenceQr { rows, columns: Vec::new(), tau: Vec::new(), t: Vec::new(), block }
    }

    fn push(&mut self, column: Vec<T>, tau: Option<T>) {
        let j = self.columns.len();
        self.columns.push(column);
        if let Some(tau) = tau {
            let (first, mut t) = (j / self.block * self.block, vec![T::ZERO; j % self.block]);
            (first..j)
                .for_each(|i| add_multiple(&mut t, -tau * self.product(j, &self.columns[i]).conjugate(), &self.t[i]));
            t.push(tau);
            self.t.push(t);
            self.tau.push(tau);
        }
    }

    pub fn h(&self) -> Array2<T> {
        matrix_of(self.rows, &self.columns)
    }

    /// One column.
    pub fn tau(&self) -> Array2<T> {
        aview1(&self.tau).insert_axis(Axis(1)).to_owned()
    }

    /// The first `count` columns of Q.
    #[doc(alias = "orgqr")]
    pub fn q(&self, count: usize) -> Array2<T> {
        let column = |j: usize| {
            let mut column: Vec<_> = (0..self.rows).map(|i| if i == j { T::ONE } else { T::ZERO }).collect();
            self.reflect_by_first(self.tau.len().min(j + 1), &mut column, false);
            column
        };
        matrix_of(self.rows, &Vec::from_iter((0..count).map(column)))
    }

    /// Q·c or Qᴴ·c.
    #[doc(alias = "ormqr")]
    pub fn apply_q(&self, c: ArrayView2<T>, transposed: bool) -> Array2<T> {
        let mut columns = columns_of(c);
        columns.iter_mut().for_each(|column| self.reflect_by_first(self.tau.len(), column, transposed));
        matrix_of(self.rows, &columns)
    }

    /// The least-squares solution, for a matrix that is not wide.
    #[doc(alias = "gels")]
    pub fn solve(&self, b: ArrayView2<T>) -> Array2<T> {
        let mut sides = columns_of(self.apply_q(b, true).view());
        for side in &mut sides {
            for (j, column) in self.columns.iter().enumerate().rev() {
                let unknown = side[j].divided_by(column[j]);
                side[j] = unknown;
                add_multiple(&mut side[..j], -unknown, column);
            }
        }
        matrix_of(self.columns.len(), &sides)
    }

    fn reflect_by_first(&self, count: usize, column: &mut [T], transposed: bool) {
        for block in in_order(0..count.div_ceil(self.block), transposed) {
            self.reflect(block * self.block..count.min((block + 1) * self.block), column, transposed);
        }
    }

    /// Applies one reflector, or the first ones of a block together, as I − V·T·Vᴴ or its adjoint.
    #[doc(alias = "larfb")]
    fn reflect(&self, reflectors: Range<usize>, column: &mut [T], transposed: bool) {
        let add = |j: usize, weight: T, target: &mut [T]| {
            target[j] += weight;
            add_multiple(&mut target[j + 1..], weight, &self.columns[j][j + 1..]);
        };
        if reflectors.len() == 1 {
            return add(
                reflectors.start,
                -self.tau[reflectors.start].conjugate_if(transposed) * self.product(reflectors.start, column),
                column,
            );
        }
        let products: Vec<_> = reflectors.clone().map(|j| -self.product(j, column)).collect();
        let (mut weights, mut change) = (vec![T::ZERO; products.len()], vec![T::ZERO; self.rows]);
        for (i, t) in self.t[reflectors.clone()].iter().enumerate() {
            if transposed { weights[i] = dot(t, &products[..=i]) } else { add_multiple(&mut weights, products[i], t) }
        }
        reflectors.zip(weights).for_each(|(j, weight)| add(j, weight, &mut change));
        add_multiple(column, T::ONE, &change);
    }

    /// vⱼᴴ·x.
    fn product(&self, j: usize, x: &[T]) -> T {
        x[j] + dot(&self.columns[j][j + 1..], &x[j + 1..])
    }
}

fn in_order(range: Range<usize>, forwards: bool) -> impl Iterator<Item = usize> {
    range.clone().map(move |index| if forwards { index } else { range.end - 1 - (index - range.start) })
}

/// Replaces `column` by β and the tail of its reflector, and gives τ.
#[doc(alias = "larfg")]
fn make_reflector<T: Element>(column: &mut [T]) -> T {
    if column[0] == column[0].made_real() && column[1..].iter().all(|&value| value == T::ZERO) {
        return T::ZERO;
    }
    // A power of two keeps the squares in range, and rounds nothing.
    let exponent = column.iter().map(|value| value.magnitude().exponent()).max().unwrap_or(0);
    column.iter_mut().for_each(|value| *value = times_power(*value, -exponent));
    let (head, tail) = (column[0], dot(&column[1..], &column[1..]).real_part().square_root());
    let size = head.signed_size().magnitude();
    let (larger, smaller) = if size > tail { (size, tail) } else { (tail, size) };
    let stretch = (T::Component::ONE + (smaller / larger) * (smaller / larger)).square_root();
    let beta = T::of_real(-(larger * stretch).with_sign_of(head.real_part()));
    let scale = T::ONE.divided_by(head - beta);
    column.iter_mut().for_each(|value| *value *= scale);
    column[0] = times_power(beta, exponent);
    (beta - head).divided_by(beta)
}

/// L, from the lower triangle of `a`.
#[doc(alias = "potrf")]
pub fn cholesky<T: Element>(a: ArrayView2<T>) -> Array2<T> {
    let order = a.nrows();
    let mut l = vec![T::ZERO; order * order];
    for i in 0..order {
        for j in 0..=i {
            let rest = a[[i, j]] - dot(&l[j * order..][..j], &l[i * order..][..j]);
            l[i * order + j] =
                if j < i { rest.divided_by(l[j * order + j]) } else { T::of_real(rest.real_part().square_root()) };
        }
    }
    Array2::from_shape_vec((order, order), l).expect("it has that many elements")
}

/// xᴴ·y.
fn dot<T: Element>(x: &[T], y: &[T]) -> T {
    let ((x_runs, x_rest), (y_runs, y_rest)) = (x.as_chunks::<PARTIAL_SUMS>(), y.as_chunks::<PARTIAL_SUMS>());
    let mut sums = [T::ZERO; PARTIAL_SUMS];
    for (x, y) in x_runs.iter().zip(y_runs) {
        (0..PARTIAL_SUMS).for_each(|i| sums[i] += x[i].conjugate() * y[i]);
    }
    sums.iter_mut().zip(x_rest.iter().zip(y_rest)).for_each(|(sum, (&x, &y))| *sum += x.conjugate() * y);
    for half in (0..PARTIAL_SUMS.ilog2()).rev().map(|bits| 1 << bits) {
        (0..half).for_each(|i| sums[i] += sums[i + half]);
    }
    sums[0]
}

/// `target += factor·source`, as far as both reach.
fn add_multiple<T: Element>(target: &mut [T], factor: T, source: &[T]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target += factor * source);
}

fn columns_of<T: Element>(a: ArrayView2<T>) -> Vec<Vec<T>> {
    a.axis_iter(Axis(1)).map(|column| column.to_vec()).collect()
}

/// The first `rows` rows of `columns`.
fn matrix_of<T: Element>(rows: usize, columns: &[Vec<T>]) -> Array2<T> {
    Array2::from_shape_fn((rows, columns.len()), |(i, j)| columns[j][i])
}
