//! Unblocked Householder QR of a [`Piece`].
//!
//! A step moves the pivot row to shared memory, and takes the products of the remaining pivot column x with all the
//! columns in one reduction. That gives ‖x‖², the weights for the later columns, and with the earlier ones a row of
//! VᵀV. The first warp, with a lane for each column, turns these into the reflector. A finished column stays in the
//! registers as x, and becomes v by one scaling at the end.

use super::piece::Piece;
use crate::field;
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, sync_threads_or};
use crate::hw::warp::{lane_id, sync_warp, warp_id, warp_shuffle_idx};
use crate::tile::Scalar;

#[repr(C)]
pub struct Exchange<T, const WARPS: usize> {
    /// Each warp's share of one sum for each column.
    sums: [[T; 32]; WARPS],
    /// The first warp's answer: a number for each column.
    factors: [T; 32],
    pub tau: [T; 32],
    /// The strictly lower triangle of VᵀV.
    pub gram: [[T; 32]; 32],
    /// The pivot rows: R, and V below it. The padding lets a lane read along a row.
    pub top: [[T; 33]; 32],
}

/// Factors the first `columns` columns. The pivot rows end in `exchange.top`, and the rest of V in `piece`.
#[doc(alias = "geqr2")]
pub fn factor<T: Scalar, const SLOTS: usize, const ROWS: usize, const WARPS: usize>(
    piece: &mut Piece<T, SLOTS, ROWS>,
    columns: u32,
    exchange: Shared<Exchange<T, WARPS>>,
) {
    let (warp, factors) = (warp_id(), field!(exchange.factors));
    let share = field!(exchange.sums).at(warp).at(lane_id());
    let mut column = Column { unscale: T::ONE, to_reflector: T::ZERO };

    // A power of two brings each column's 1-norm near 1, so that no square overflows.
    share.store(piece.column_sums(|sum, _, element| sum + element.magnitude()));
    sync_threads();
    if warp == 0 {
        let exponent = total(exchange).exponent();
        column.unscale = T::power_of_two(exponent);
        factors.at(lane_id()).store(T::power_of_two(-exponent));
    }
    sync_threads();
    piece.scale_columns(factors);

    for slot in 0..SLOTS {
        let (mut index, mut magnified) = (0, 0);
        while index < columns.saturating_sub(4 * slot as u32).min(4) {
            let step = 4 * slot as u32 + index;
            if magnified == 0 {
                piece.take_row(slot, index, field!(exchange.top).at(step).at(0));
            }
            let x = piece.column(slot, index);
            share.store(piece.column_sums(|sum, r, element| x[r].fma(element, sum)));
            sync_threads();
            let again = sync_threads_or(warp == 0 && column.answer::<SLOTS, WARPS>(step, magnified, exchange));
            piece.add_multiples(slot, &x, factors);
            (index, magnified) = if again { (index, magnified + 1) } else { (index + 1, 0) };
        }
    }

    sync_threads(); // Every warp has read the last weights.
    if warp == 0 {
        factors.at(lane_id()).store(column.to_reflector);
    }
    sync_threads();
    piece.scale_columns(factors);
}

/// The block's sum for this lane's column.
fn total<T: Scalar, const WARPS: usize>(exchange: Shared<Exchange<T, WARPS>>) -> T {
    let mut sums = [T::ZERO; WARPS];
    for warp in 0..WARPS {
        sums[warp] = field!(exchange.sums).at(warp as u32).at(lane_id()).load();
    }
    for stage in 1..=WARPS.ilog2() {
        for warp in 0..WARPS >> stage {
            sums[warp] += sums[warp + (WARPS >> stage)];
        }
    }
    sums[0]
}

/// What a lane of the first warp remembers of its column.
struct Column<T> {
    /// Undoes the scaling of the input.
    unscale: T,
    /// Turns x into v, once the column is finished.
    to_reflector: T,
}

impl<T: Scalar> Column<T> {
    /// What remains of a dependent column shrinks at every step, so x is multiplied by 2^`MAGNIFY` when its norm falls
    /// below 2^`TINY`. Twice is enough for the least subnormal, and leaves the pivot finite.
    const MAGNIFY: i32 = if size_of::<T>() == 4 { 56 } else { 362 };
    const TINY: i32 = if size_of::<T>() == 4 { -37 } else { -350 };

    /// Leaves the multiple of x to add to this lane's column, and finishes the pivot row. If x is too small for that,
    /// the multiples magnify it instead, and the result is `true`.
    fn answer<const SLOTS: usize, const WARPS: usize>(
        &mut self,
        step: u32,
        magnified: i32,
        exchange: Shared<Exchange<T, WARPS>>,
    ) -> bool {
        let (lane, row) = (lane_id(), field!(exchange.top).at(step));
        let weight = field!(exchange.factors).at(lane);
        let dot = total(exchange);
        let (pivot, head) = (row.at(step).load(), row.at(lane % (4 * SLOTS as u32)).load());
        let square = warp_shuffle_idx(dot, step);
        if square < T::power_of_two(2 * Self::TINY) && magnified < 2 {
            // The x that this is added to is lost in rounding, so the product is exact.
            weight.store(if lane == step { T::power_of_two(Self::MAGNIFY) } else { T::ZERO });
            return true;
        }
        let reflector = Reflector::new(pivot * T::power_of_two(magnified * Self::MAGNIFY), square);
        let projection = dot.fma(reflector.scale, head);
        weight.store(if lane > step { -(reflector.tau * reflector.scale) * projection } else { T::ZERO });

        let beta = reflector.beta * T::power_of_two(-magnified * Self::MAGNIFY);
        let of_r = if lane == step { beta } else { projection.fma(-reflector.tau, head) };
        sync_warp(); // Every lane has read the pivot.
        row.at(lane).store(if lane < step { head * self.to_reflector } else { of_r * self.unscale });
        field!(exchange.gram).at(step).at(lane).store(projection * self.to_reflector);
        if lane == step {
            self.to_reflector = reflector.scale;
            field!(exchange.tau).at(step).store(reflector.tau);
        }
        false
    }
}

/// I − τ·v·vᵀ with v = (1, `scale`·x), which maps (α, x) to (β, 0).
#[doc(alias = "larfg")]
struct Reflector<T> {
    beta: T,
    tau: T,
    scale: T,
}

impl<T: Scalar> Reflector<T> {
    /// From α and ‖x‖². The identity if x is zero.
    fn new(alpha: T, square: T) -> Self {
        let total = alpha.fma(alpha, square);
        let inverse = total.quick_inverse_root();
        let rough = total * inverse;
        let norm = rough.fma(-rough, total).fma(T::from_f64(0.5) * inverse, rough);
        // Only a magnified α can overflow when squared, and x is then negligible beside it.
        let alone = alpha.magnitude() > T::power_of_two(T::MAX_EXPONENT / 2 - 8);
        let beta = -(if alone { alpha } else { norm }).with_sign_of(alpha);
        let tau = if alone { T::from_f64(2.0) } else { alpha.magnitude().fma(inverse, T::ONE) };
        let scale = (alpha - beta).quick_reciprocal();
        if square == T::ZERO {
            Reflector { beta: alpha, tau: T::ZERO, scale: T::ZERO }
        } else {
            Reflector { beta, tau, scale }
        }
    }
}
