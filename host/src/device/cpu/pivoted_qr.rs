//! QR with column pivoting, by LAPACK's rule and with its downdate of the norms. The rank is estimated along the way.

use super::householder::{Householder, is_reflected, make_reflector};
use super::matrix::{Matrix, column_mut};
use super::rank::Condition;
use super::reflectors::ImplicitQ;
use super::scaling::normalise_columns;
use super::vector;
use super::{FEWEST_ELEMENTS_TO_SHARE, Outcome, finite_copy};
use crate::Element;
use crate::element::sealed::Double;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};
use kernels_gpu::qr::pivoted::rules::raised_floor;

/// The factors of a matrix whose columns have been put in `order`.
pub struct Pivoted<W> {
    /// Beyond its reflectors, H holds what is left of the later columns.
    pub qr: Householder<W>,
    pub order: Vec<usize>,
    pub rank: usize,
}

/// The sums of the squares of a scaled column.
#[derive(Clone, Copy)]
struct Squares {
    whole: f64,
    /// Below the finished rows.
    left: f64,
    /// What `left` was when it was last summed.
    summed: f64,
}

impl<W: Double> Pivoted<W> {
    /// Makes at most so many reflectors, or with `None` as many as the rank.
    #[doc(alias = "geqp3")]
    pub fn of<T: Element<Double = W>>(
        a: MatRef<T>,
        rcond: f64,
        most_steps: Option<usize>,
        threads: Par,
    ) -> Outcome<Self> {
        let (mut h, (rows, columns)) = (finite_copy(a)?, a.shape());
        let mut exponents = normalise_columns(&mut h);
        let sums = (0..columns).map(|j| vector::squares(h.column(j)));
        let mut squares: Vec<_> = sums.map(|whole| Squares { whole, left: whole, summed: whole }).collect();
        let steps = rows.min(columns).min(most_steps.unwrap_or(usize::MAX));
        let (mut order, mut tau) = (Vec::from_iter(0..columns), Vec::with_capacity(steps));
        let (mut condition, mut rank, mut floor) = (Condition::new(steps, rcond), 0, 0.0);
        for k in 0..steps {
            let pivot = loop {
                let claim = |&j: &usize| squares[j].claim(exponents[j], floor);
                // Of equal claims the first wins.
                let pivot = (k..columns).rev().max_by_key(claim).expect("a column is left");
                if rank < k {
                    break pivot;
                }
                let ((above, rest), Squares { whole, left, .. }) = (h.column(pivot).split_at(k), squares[pivot]);
                if condition.admit(above, diagonal(rest), whole.sqrt()) {
                    rank += 1;
                    break pivot;
                }
                if !squares[pivot].are_above(floor) {
                    break pivot;
                }
                floor = raised_floor(left / whole);
            };
            if rank <= k && most_steps.is_none() {
                break;
            }
            if pivot != k {
                faer::perm::swap_cols_idx(h.view_mut(), k, pivot);
                order.swap(k, pivot);
                exponents.swap(k, pivot);
                squares.swap(k, pivot);
            }
            let (mut own, later) = h.view_mut().get_mut(k.., k..).split_at_col_mut(1);
            tau.push(make_reflector(column_mut(own.rb_mut(), 0)));
            let reflector = ImplicitQ { h: own.rb(), tau: &tau[k..], transposed: true };
            reflect(reflector, later, &mut squares[k + 1..], threads);
        }
        let tau = Matrix::copy_of(MatRef::from_column_major_slice(&tau, tau.len(), 1));
        Ok(Pivoted { qr: Householder { h, tau, exponents, threads }, order, rank })
    }
}

impl Squares {
    fn are_above(self, floor: f64) -> bool {
        self.left > floor * self.whole
    }

    /// Orders columns by their unscaled norms, however far out of range those are, with the passed over ones last.
    fn claim(self, exponent: i32, floor: f64) -> (bool, bool, i128) {
        let scale = i128::from(2 * exponent) << (f64::MANTISSA_DIGITS - 1);
        (self.are_above(floor), self.left > 0.0, if self.left > 0.0 { scale + self.left.to_bits() as i128 } else { 0 })
    }
}

/// The element to which [`make_reflector`] would take `x`.
fn diagonal<W: Double>(x: &[W]) -> f64 {
    if is_reflected(x) { x[0].real_part() } else { -vector::squares(x).sqrt().copysign(x[0].real_part()) }
}

/// Applies one reflector to `columns`, and takes their first row out of their `squares`.
fn reflect<W: Double>(reflector: ImplicitQ<W>, mut columns: MatMut<W>, squares: &mut [Squares], threads: Par) {
    if threads != Par::Seq && squares.len() > 8 && columns.nrows() * squares.len() > 8 * FEWEST_ELEMENTS_TO_SHARE {
        let middle = (squares.len() / 2).next_multiple_of(4);
        let ((left, right), (of_left, of_right)) = (columns.split_at_col_mut(middle), squares.split_at_mut(middle));
        rayon::join(|| reflect(reflector, left, of_left, threads), || reflect(reflector, right, of_right, threads));
        return;
    }
    reflector.by_columns(columns.rb_mut());
    for (j, squares) in squares.iter_mut().enumerate() {
        let column = column_mut(columns.rb_mut(), j);
        squares.left -= column[0].absolute_square();
        // Once half its digits are lost, the sum is made afresh.
        if squares.left < squares.summed * f64::EPSILON.sqrt() {
            squares.summed = vector::squares(&column[1..]);
            squares.left = squares.summed;
        }
    }
}
