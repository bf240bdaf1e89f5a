//! One step of Björck's refinement of a least-squares solution, with residuals in twice the working precision.
//!
//! The solution x and its residual r solve r + A·x = b, Aᵀ·r = 0. What is left of those equations, f = b − r − A·x and
//! g = −Aᵀ·r, gives the correction R⁻¹·(top of Qᵀ·f − R⁻ᵀ·g). Unlike a correction from b − A·x alone, it also removes
//! the error that grows with the square of the condition number when r is large.

use super::inset::Inset;
use super::shape::Shape;
use super::vector::{Factors, MOST_SLOTS, RowShifts, Vector};
use crate::hw::warp::warp_shuffle_xor;
use crate::tile::{Element, Scalar};

/// A better `x`. `a` is the matrix that was factored, before its columns were scaled, and its `rows` if they were.
/// `rest` is Qᴴ·r, which a square system does not have.
pub fn refine<T: Element, S: Shape>(
    factors: Factors<T, S>,
    a: Inset<T>,
    rows: Option<RowShifts>,
    b: Vector<T, S>,
    x: Vector<T, S>,
    rest: Option<Vector<T, S>>,
) -> Vector<T, S> {
    let mut g = Vector::<T, S>::from_fn(|_, _| T::ZERO);
    let r = rest.map_or(g, |rest| factors.q_times(rest));
    let mut f: [Wide<T>; MOST_SLOTS] = core::array::from_fn(|slot| Wide::new(b.slots[slot]).plus(-r.slots[slot]));
    let mut next = Vector::<T, S>::load(a, 0);
    for j in factors.columns() {
        let column = core::mem::replace(&mut next, Vector::load(a, j + 1 - a.margin));
        let column = rows.map_or(column, |rows| column.top_scaled_by(rows).0);
        let minus_column = column.times(-T::Real::power_of_two(-factors.shared.head(j).scale.exponent()));
        let x_j = x.get(j);
        for slot in 0..Vector::<T, S>::SLOTS {
            f[slot] = f[slot].plus_product(minus_column.slots[slot], x_j);
        }
        if rest.is_none() {
            continue;
        }
        let share =
            minus_column.fold(Wide::new(T::ZERO), |sum, slot, a| sum.plus_product(a.conjugate(), r.slots[slot]));
        let g_j = Vector::<T, S>::CREW.reduce(share, |sum, partner| {
            let [high, low] = warp_shuffle_xor([sum.high, sum.low], partner);
            Wide { low: sum.low + low, ..sum }.plus(high)
        });
        g = Vector::top(u32::MAX, |slot, i| if i == j { g_j.rounded() } else { g.slots[slot] });
    }
    let from_f = factors.q_transposed_times(Vector::from_fn(|slot, _| f[slot].rounded()));
    let from_g = if rest.is_some() { factors.solve_transposed(g) } else { g };
    let correction = factors.solve(Vector::from_fn(|slot, _| from_f.slots[slot] - from_g.slots[slot]));
    Vector::from_fn(|slot, _| x.slots[slot] + correction.slots[slot])
}

/// A sum that carries its rounding errors along (Ogita, Rump and Oishi's `Dot2`).
#[derive(Clone, Copy)]
struct Wide<T> {
    high: T,
    low: T,
}

impl<T: Element> Wide<T> {
    fn new(value: T) -> Self {
        Wide { high: value, low: T::ZERO }
    }

    fn plus(self, term: T) -> Self {
        let high = self.high + term;
        let taken = high - self.high;
        Wide { high, low: self.low + ((self.high - (high - taken)) + (term - taken)) }
    }

    fn plus_product(self, left: T, right: T) -> Self {
        let sum = self.plus_multiple(left, right.real_part());
        let turned = T::of_parts(-left.imaginary_part(), left.real_part());
        if T::IS_COMPLEX { sum.plus_multiple(turned, right.imaginary_part()) } else { sum }
    }

    fn plus_multiple(self, left: T, right: T::Real) -> Self {
        let product = left.times_real(right);
        Wide { low: self.low + left.fma_real(right, -product), ..self }.plus(product)
    }

    fn rounded(self) -> T {
        self.high + self.low
    }
}
