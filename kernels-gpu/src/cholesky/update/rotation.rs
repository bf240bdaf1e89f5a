//! The transformation that clears one row of X against a diagonal element of L.
//!
//! With α that element and x that row, the new diagonal is r = √(|α|² ± ‖x‖²). For c = ᾱ/r and s = x/r, a later row
//! (l, y) of α's column and of X becomes
//!
//! ```text
//!   l′ = c·l ± s̄·y        y′ = y − s·(sign(c)·l + l′) / (1 + |c|)
//! ```
//!
//! In an update that is a rotation in the plane of l and of x's direction. In a downdate it is hyperbolic, and it is
//! stable because y′ is made from l′: the map from (l′, y) to (l, y′) is then a rotation, rounding errors included.

use crate::handoff::{Mailbox, Message, poll};
use crate::tile::{Element, Scalar};

#[derive(Clone, Copy)]
pub struct Rotation<T, const RANK: usize> {
    pub sines: [T; RANK],
    pub cosine: T,
    /// sign(c) / (1 + |c|). A downdate of rank 1 has 1 / |c| instead.
    pub weight: T,
}

impl<T: Element, const RANK: usize> Rotation<T, RANK> {
    /// The rotation and r. They are NaN if a downdate leaves nothing positive.
    pub fn new<const DOWN: bool>(mut alpha: T, mut row: [T; RANK]) -> (Self, T::Real) {
        let (mut square, mut squares, mut unscale) =
            (alpha.absolute_square(), dot(&row, &row).real_part(), T::Real::ONE);
        let (size, limit) = (square + squares, T::Real::MAX_EXPONENT / 2);
        if (size < T::Real::power_of_two(-limit)) | (size > T::Real::power_of_two(limit)) {
            core::hint::cold_path();
            let largest = (0..RANK).fold(alpha.magnitude(), |largest, k| largest.larger(row[k].magnitude()));
            let scale = T::Real::power_of_two(-largest.exponent());
            (alpha, row) = (alpha.times_real(scale), row.map(|value| value.times_real(scale)));
            (square, squares, unscale) =
                (alpha.absolute_square(), dot(&row, &row).real_part(), T::Real::power_of_two(-scale.exponent()));
        }
        let total = if DOWN { square - squares } else { square + squares };

        // The estimate is good to 20 bits, and one step of third order finishes it.
        let inverse = total.rough_inverse_root();
        let root = total * inverse;
        let error = root.fma(-inverse, T::Real::ONE);
        let correction = error * error.fma(T::Real::from_f64(0.375), T::Real::from_f64(0.5));
        let (root, inverse) = (root.fma(correction, root), inverse.fma(correction, inverse));

        // A row that is negligible must leave the diagonal as it is, or many such would add up to a bias.
        let is_empty = !DOWN & (total == T::Real::ZERO);
        let is_kept = is_empty | ((total == square) & (total > T::Real::ZERO));
        let inverse = if is_empty { T::Real::ZERO } else { inverse };
        let cosine = if is_kept { T::along(T::Real::ONE, alpha) } else { alpha.times_real(inverse) }.conjugate();
        let weight = if RANK == 1 {
            T::of_real(absolute(cosine).quick_reciprocal())
        } else {
            T::along((T::Real::ONE + absolute(cosine)).quick_reciprocal(), alpha.conjugate())
        };
        let rotation = Rotation { sines: row.map(|value| value.times_real(inverse)), cosine, weight };
        (rotation, if is_kept { absolute(alpha) } else { root } * unscale)
    }

    /// Transforms a later row, and returns its new element of L.
    pub fn apply<const DOWN: bool>(&self, old: T, row: &mut [T; RANK]) -> T {
        let Rotation { sines, cosine, weight } = *self;
        let along = dot(&sines, row);
        let new = cosine.fma(old, if DOWN { -along } else { along });
        if RANK == 1 {
            // The same, with a shorter chain from one column to the next.
            row[0] = if DOWN {
                weight * (-sines[0]).fma(new, row[0])
            } else {
                cosine.conjugate().fma(row[0], -sines[0] * old)
            };
        } else {
            let share = T::of_real(absolute(weight)).fma(new, weight * old);
            for k in 0..RANK {
                row[k] = (-share).fma(sines[k], row[k]);
            }
        }
        new
    }

    /// Sends its numbers, each to the `mailbox` of its index.
    pub fn send(self, mailbox: impl Fn(usize) -> Mailbox<T>) {
        for k in 0..RANK {
            mailbox(k).send_if(true, self.sines[k]);
        }
        mailbox(RANK).send_if(true, self.cosine);
        mailbox(RANK + 1).send_if(true, self.weight);
    }

    /// Whatever of it has arrived.
    pub fn look(mailbox: impl Fn(usize) -> Mailbox<T>) -> Self {
        let look = |index| mailbox(index).look_if(true).0;
        Rotation { sines: core::array::from_fn(look), cosine: look(RANK), weight: look(RANK + 1) }
    }

    /// Goes on from this look until every lane of the warp has its whole rotation.
    pub fn complete(self, mailbox: impl Fn(usize) -> Mailbox<T>) -> Self {
        let is_empty = |value| Message(value).is_empty();
        let lacks = |seen: &Self| {
            (0..RANK).fold(is_empty(seen.cosine) | is_empty(seen.weight), |lacks, k| lacks | is_empty(seen.sines[k]))
        };
        poll(self, lacks, || Self::look(&mailbox))
    }
}

fn absolute<T: Element>(value: T) -> T::Real {
    value.signed_size().magnitude()
}

/// x̄·y. Up to four sums run side by side, which shortens the chain.
fn dot<T: Element, const RANK: usize>(x: &[T; RANK], y: &[T; RANK]) -> T {
    let mut sums = [T::ZERO; 4];
    for k in 0..RANK {
        sums[k / 4] = if k % 4 == 0 { x[k].conjugate() * y[k] } else { x[k].conjugate().fma(y[k], sums[k / 4]) };
    }
    (1..RANK.div_ceil(4)).fold(sums[0], |sum, part| sum + sums[part])
}
