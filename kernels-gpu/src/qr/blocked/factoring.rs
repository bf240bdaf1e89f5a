//! Unblocked Householder QR of a [`Piece`], with its T.
//!
//! Let x be the pivot column below the pivot. A step takes the products of x with all the columns in one reduction.
//! That gives ‖x‖², the multiple of x that each later column gains (its *weight*), and with the earlier columns a row
//! of VᴴV.
//!
//! ```text
//! all warps   products of their rows with x
//! ── block barrier ──
//! warp 0      the reflector, the weights and a row of R, with a lane for each column
//! warp 1      the previous step's column of T
//! ── block barrier ──
//! all warps   add the multiples of x to their rows
//! ```
//!
//! A finished column stays in the registers as x, and becomes v by one scaling at the end.

use super::link::Link;
use super::piece::{Piece, entries, half_warp};
use crate::field;
use crate::householder::{Reflector, is_faint, magnification};
use crate::hw::shared::Shared;
use crate::hw::thread::{sync_threads, thread_idx_x};
use crate::hw::warp::{lane_id, warp_ballot, warp_id, warp_shuffle_idx};
use crate::tile::fragment::{Square, load_four};
use crate::tile::{Element, Scalar};

#[repr(C)]
pub struct Memory<T, const WARPS: usize> {
    /// Each warp's share of one sum for each column. Like the next two, it is in the order of the
    /// [rotated](Piece::rotate) piece.
    sums: [[T; 32]; WARPS],
    pivot_row: [T; 32],
    /// The multiple of x to add to each column.
    weights: [T; 32],
    /// A factor for each column.
    scales: [T; 32],
    pub tau: [T; 32],
    /// The strictly lower triangle of VᴴV.
    gram: Square<T>,
    /// The pivot rows: R, and V below it.
    pub top: Square<T>,
    pub t: Square<T>,
    /// T times the adjoint of V's leading square.
    pub t_vt: Square<T>,
    /// The block's ticket, in a linked launch.
    pub ticket: u32,
}

/// Factors the first `columns` columns. The pivot rows end in `memory.top`, and the rest of V in `piece`.
#[doc(alias = "geqrt2")]
pub fn factor<T: Element, const SLOTS: usize, const ROWS: usize, const WARPS: usize>(
    piece: &mut Piece<T, SLOTS, ROWS>,
    columns: u32,
    link: Link<T>,
    memory: Shared<Memory<T, WARPS>>,
) {
    let (warp, scales, weights) = (warp_id(), field!(memory.scales), field!(memory.weights));
    let share = field!(memory.sums).at(warp).at(lane_id());
    let mut column = Column { unscale: equilibrate(piece, link, memory), to_reflector: T::ZERO };
    for row in 0..32 / WARPS as u32 {
        field!(memory.t).at(row * WARPS as u32 + warp).at(lane_id()).store(T::ZERO);
    }

    // The bound equals `SLOTS`, but the compilers cannot tell, and so keep the loop rolled.
    for slot in 0..columns.div_ceil(4).max(SLOTS as u32) {
        let remaining = columns.saturating_sub(4 * slot);
        if link.senders > 0 && remaining > 0 {
            let rows = link.receive::<SLOTS>(1 + 4 * slot, remaining, slot);
            let scales = entries::<T, SLOTS>(scales.at(0).offset(4 * slot));
            piece.each_of_first_row(|i, value| {
                *value = if half_warp() > 0 && slot + (i as u32) < SLOTS as u32 { rows[i] * scales[i] } else { *value }
            });
        }
        let (mut index, mut magnified) = (0, false);
        while index < remaining.min(4) {
            let mut x = piece.column(0, index);
            x[0] = if thread_idx_x() / 4 > index { x[0] } else { T::ZERO };
            piece.each_of_first_row(|i, value| {
                field!(memory.pivot_row).at(4 * i as u32 + lane_id() % 4).store_if(thread_idx_x() / 4 == index, *value)
            });
            share.store(piece.column_sums(|sum, r, element| x[r].conjugate().fma(element, sum)));
            sync_threads();
            let step = 4 * slot + index;
            if warp == 0 {
                column.reflect::<SLOTS, WARPS>(step, magnified, link, memory);
            } else if warp == 1 && step > 0 && !magnified {
                extend_triangle(step - 1, memory);
            }
            sync_threads();
            let (own, weights) = (weights.at(index).load(), entries(weights.at(0)));
            piece.add_multiples(0..SLOTS / 2, &x, &weights);
            if remaining > 2 * SLOTS as u32 {
                piece.add_multiples(SLOTS / 2..SLOTS, &x, &weights);
            }
            // The pivot column has a weight only when it is being magnified, and then the step is taken again.
            magnified = warp_ballot(own != T::ZERO) != 0;
            index += u32::from(!magnified);
        }
        piece.rotate(remaining.min(4));
    }

    if warp == 0 {
        scales.at(lane_id()).store(column.to_reflector);
    } else if warp == 1 {
        extend_triangle(columns - 1, memory);
    }
    sync_threads();
    piece.scale_columns(entries(scales.at(0)));
}

/// Brings each column's 1-norm near 1 by a power of two, so that no square overflows. Each lane of the first warp
/// returns the inverse of its column's factor.
fn equilibrate<T: Element, const SLOTS: usize, const ROWS: usize, const WARPS: usize>(
    piece: &mut Piece<T, SLOTS, ROWS>,
    link: Link<T>,
    memory: Shared<Memory<T, WARPS>>,
) -> T::Real {
    if link.senders > 0 {
        // A linked root has no rows from its leaves yet. Their norms count instead, and the first rows overwrite them.
        let norms = link.receive::<SLOTS>(0, 1, 0);
        piece.each_of_first_row(|slot, value| *value += norms[slot]);
    }
    let (warp, mut unscale) = (warp_id(), T::Real::ONE);
    field!(memory.sums)
        .at(warp)
        .at(lane_id())
        .store(piece.column_sums(|sum, _, element| sum + T::of_real(element.magnitude())));
    sync_threads();
    if warp == 0 {
        let norm = total(memory, lane_id());
        link.send(0, lane_id() < 4 * SLOTS as u32, norm);
        let exponent = norm.real_part().exponent();
        unscale = T::Real::power_of_two(exponent);
        field!(memory.scales).at(lane_id()).store(T::of_real(T::Real::power_of_two(-exponent)));
    }
    sync_threads();
    piece.scale_columns(entries(field!(memory.scales).at(0)));
    unscale
}

/// The block's sum for one column.
fn total<T: Element, const WARPS: usize>(memory: Shared<Memory<T, WARPS>>, position: u32) -> T {
    let mut sums = [T::ZERO; WARPS];
    for warp in 0..WARPS {
        sums[warp] = field!(memory.sums).at(warp as u32).at(position).load();
    }
    for level in 1..=WARPS.ilog2() {
        for warp in 0..WARPS >> level {
            sums[warp] += sums[warp + (WARPS >> level)];
        }
    }
    sums[0]
}

/// What a lane of the first warp remembers of its column.
struct Column<T: Element> {
    /// Undoes the scaling of the input.
    unscale: T::Real,
    /// Turns x into v, once the column is finished.
    to_reflector: T,
}

impl<T: Element> Column<T> {
    /// Stores this column's weight, and its element of the finished pivot row. If x is faint, the pivot
    /// column alone gets a weight, which magnifies it, and the step is to be taken again.
    fn reflect<const SLOTS: usize, const WARPS: usize>(
        &mut self,
        step: u32,
        magnified: bool,
        link: Link<T>,
        memory: Shared<Memory<T, WARPS>>,
    ) {
        let (lane, width, rotated) = (lane_id(), 4 * SLOTS as u32, step & !3);
        let position = if lane < rotated { lane + width - rotated } else { lane.min(width - 1) - rotated };
        let dot = total(memory, position);
        let square = warp_shuffle_idx(dot.real_part(), step);
        let row = field!(memory.pivot_row);
        let (pivot, head) = (row.at(step % 4).load(), row.at(position).load());

        let again = is_faint(square) & !magnified;
        let reflector = Reflector::new(pivot, square, magnified);
        let (projection, tau) = (dot.fma(reflector.scale.conjugate(), head), reflector.tau.conjugate());
        // x + magnification·x rounds to exactly magnification·x.
        let otherwise = if again & (lane == step) { T::of_real(magnification()) } else { T::ZERO };
        let weight = if !again & (lane > step) { -(tau * reflector.scale) * projection } else { otherwise };
        field!(memory.weights).at(position).store_if(lane < width, weight);

        let of_r =
            if lane == step { T::of_real(reflector.beta) } else { projection.fma(-tau, head) }.times_real(self.unscale);
        link.send(1 + step, !again & (rotated <= lane) & (lane < width), if lane < step { T::ZERO } else { of_r });
        field!(memory.top).at(step).at(lane).store(if lane < step { head * self.to_reflector } else { of_r });
        field!(memory.gram).at(step).at(lane).store(projection * self.to_reflector);
        field!(memory.tau).at(step).store_if(lane == 0, reflector.tau);
        self.to_reflector = if !again & (lane == step) { reflector.scale } else { self.to_reflector };
    }
}

/// Fills the column `k` of T, which is τₖ·(eₖ − T·Vᴴ·vₖ), and that of T·Vᴴ, with a lane for each row.
#[doc(alias = "larft")]
fn extend_triangle<T: Element, const WARPS: usize>(k: u32, memory: Shared<Memory<T, WARPS>>) {
    let (row, tau) = (field!(memory.t).at(lane_id()), field!(memory.tau).at(k).load());
    let (mut with_gram, mut with_top) = ([T::ZERO; 2], [T::ZERO; 2]);
    // The loop may pass column k. T is still zero from there on, so what `gram` and `top` hold there adds nothing.
    for eighth in 0..k.div_ceil(8) {
        for half in 0..2 {
            let [t, gram, top] = [row, field!(memory.gram).at(k), field!(memory.top).at(k)]
                .map(|line| load_four(line.at(8 * eighth + 4 * half as u32)));
            for i in 0..4 {
                with_gram[half] = t[i].fma(gram[i].conjugate(), with_gram[half]);
                with_top[half] = t[i].fma(top[i].conjugate(), with_top[half]);
            }
        }
    }
    let entry = if lane_id() == k { tau } else { -tau * (with_gram[0] + with_gram[1]) };
    row.at(k).store(entry);
    field!(memory.t_vt).at(lane_id()).at(k).store(entry + (with_top[0] + with_top[1]));
}
