//! Householder's steps on 16 columns that a team holds as tiles.
//!
//! Let x be the pivot column below the pivot. A step takes the products of x with all the columns in one exchange, which
//! also carries the pivot row. That gives ‖x‖², the weight of each later column, and with the earlier ones a row of VᴴV.
//! Every warp then makes the reflector for itself, so a step has one barrier.
//!
//! Each pivot row leaves the registers for shared memory before its step, so no sum needs a mask. A finished column stays
//! as x, and becomes v by one scaling at the end.

use super::reflectors::skewed;
use super::team::Team;
use super::tile::{Place, SIDE, Square, Tile};
use crate::householder::{Reflector, is_faint, magnification};
use crate::hw::shared::Shared;
use crate::hw::warp::{sync_warp, warp_any, warp_shuffle_idx, warp_shuffle_xor};
use crate::tile::{Element, Matrix};
use core::hint::select_unpredictable as choose;

/// What a lane knows of its [own](Place::own_column) column. Both are zero until that is finished.
#[derive(Clone, Copy)]
pub struct Column<T> {
    to_reflector: T,
    tau: T,
}

impl<T> From<[T; 2]> for Column<T> {
    fn from([to_reflector, tau]: [T; 2]) -> Self {
        Column { to_reflector, tau }
    }
}

impl<T: Element> Column<T> {
    /// The factors that turn x into v, for each of the lane's two columns of a tile.
    pub fn to_reflector(self) -> [T; 2] {
        of_both(self.to_reflector, Place::here())
    }

    pub fn store_tau(self, tau: Matrix<T>, team: &Team<T>) {
        let place = Place::here();
        tau.top(if (team.band(0) == 0) & (place.t < 2) { SIDE } else { 0 }).store_inside(
            place.own_column(),
            0,
            self.tau,
        );
    }
}

/// A value for each of the lane's two columns, from the lanes whose own they are.
fn of_both<T: Element>(own: T, place: Place) -> [T; 2] {
    let other = warp_shuffle_xor(own, 1);
    [choose(place.t.is_multiple_of(2), own, other), choose(place.t.is_multiple_of(2), other, own)]
}

/// Takes `steps` steps from the diagonal of `panel`, which lies in the stages before and after.
///
/// The first warp leaves the strictly lower triangle of VᴴV, [`skewed`], in the place of the team's weights, with τ on its diagonal.
#[doc(alias = "geqr2")]
pub fn factor<T: Element, const BANDS: usize>(team: &mut Team<T>, panel: u32, steps: u32) -> Column<T> {
    let (slots, has_head) = (team.slots(panel), team.has_band(panel));
    let (first, slots, mut tiles) = (team.stages().offset(slots.start), slots.end - slots.start, [Tile::ZERO; BANDS]);
    let place = Place::here();
    for slot in 0..BANDS {
        let stage = first.offset(slot as u32);
        let element = |half, i| stage.element(place.row(i), place.column(half));
        tiles[slot] = Tile::from_fn(|half, i| element(half, i).load_or((slot as u32) < slots, T::ZERO));
    }
    let mut state =
        Panel { tiles, first, slots, has_head, block_has_head: team.stage_of(panel).1, column: [T::ZERO; 2].into() };
    state.take_steps::<0>(team, steps.min(SIDE / 2));
    state.take_steps::<1>(team, steps.saturating_sub(SIDE / 2));
    let (place, first_row) = (Place::here(), if has_head { steps } else { 0 });
    for slot in 0..BANDS {
        state.tiles[slot].each(place, |row, column, value| {
            let is_unfinished = ((slot as u32) < slots) & (slot > 0 || row >= first_row);
            first.offset(slot as u32).element(row, column).store_if(is_unfinished, value)
        });
    }
    sync_warp(); // Other lanes stored the pivot rows, and VᴴV.
    state.column
}

struct Panel<T, const BANDS: usize> {
    tiles: [Tile<T>; BANDS],
    /// The stage of the first tile.
    first: Shared<Square<T>>,
    /// The tiles that are not all zeros.
    slots: u32,
    /// Whether the first tile is the one on the diagonal. Its finished rows go back to its stage.
    has_head: bool,
    block_has_head: bool,
    column: Column<T>,
}

impl<T: Element, const BANDS: usize> Panel<T, BANDS> {
    /// Slots are skipped in groups of so many, within which the shuffles overlap.
    const GROUP: usize = 16 / size_of::<T>();

    fn each_slot(slots: u32, mut visit: impl FnMut(usize)) {
        for group in 0..BANDS.div_ceil(Self::GROUP) {
            if group == 0 || group * Self::GROUP < slots as usize {
                for slot in group * Self::GROUP..BANDS.min((group + 1) * Self::GROUP) {
                    visit(slot);
                }
            }
        }
    }

    /// Takes the first `count` steps of the left or the right `HALF` of the columns.
    fn take_steps<const HALF: usize>(&mut self, team: &mut Team<T>, count: u32) {
        let place @ Place { t, .. } = Place::here();
        let (own, top, gram) = (place.own_column(), self.first, team.weights());
        let (mut x, mut pivot_row) = ([[T::ZERO; 4]; BANDS], [T::ZERO; 2]);
        let (mut index, mut magnified) = (0, false);
        while index < count {
            let (step, has_row) = (8 * HALF as u32 + index, self.has_head & (t == index / 2));
            for half in 0..2 {
                for i in 0..2 {
                    let (element, leaves) =
                        (&mut self.tiles[0].0[half][2 * HALF + i], has_row & (index % 2 == i as u32));
                    pivot_row[half] = choose(leaves & !magnified, *element, pivot_row[half]);
                    *element = choose(leaves, T::ZERO, *element);
                }
                team.extra(place.column(half)).store_if(has_row, pivot_row[half]);
            }

            let mut dots = [[T::ZERO; 2]; 2];
            Self::each_slot(self.slots, |slot| {
                let tile = &self.tiles[slot].0;
                x[slot] = tile[HALF].map(|value| warp_shuffle_idx(value, 4 * index + t));
                for i in 0..4 {
                    for half in 0..2 {
                        dots[half][i % 2] = x[slot][i].conjugate().fma(tile[half][i], dots[half][i % 2]);
                    }
                }
            });
            let ([left, right], is_left) = (dots.map(|[even, odd]| even + odd), t.is_multiple_of(2));
            let dot = choose(is_left, left, right) + warp_shuffle_xor(choose(is_left, right, left), 1);
            let [[dot, in_row], [square, pivot]] =
                team.exchange(place, dot + warp_shuffle_xor(dot, 2), step, self.block_has_head, |a, b| a + b);

            // x + magnification·x rounds to exactly magnification·x. The step is then taken again.
            let again = warp_any(is_faint(square.real_part()) & !magnified);
            let reflector = Reflector::new(pivot, square.real_part(), magnified);
            let (projection, tau) = (dot.fma(reflector.scale.conjugate(), in_row), reflector.tau.conjugate());
            let otherwise = if again & (own == step) { T::of_real(magnification()) } else { T::ZERO };
            let weights =
                of_both(choose(!again & (own > step), -(tau * reflector.scale) * projection, otherwise), place);

            let of_r = choose(own == step, T::of_real(reflector.beta), projection.fma(-tau, in_row));
            top.element(step, own).store_if((t < 2) & self.has_head, choose(own < step, in_row, of_r));
            let of_gram = choose(own == step, reflector.tau, projection * self.column.to_reflector);
            skewed(gram, step, own).store_if((t < 2) & (team.warp == 0), of_gram);
            self.column =
                choose(own == step, Column { to_reflector: reflector.scale, tau: reflector.tau }, self.column);
            Self::each_slot(self.slots, |slot| {
                for half in HALF..2 {
                    let column = &mut self.tiles[slot].0[half];
                    *column = [0, 1, 2, 3].map(|i| x[slot][i].fma(weights[half], column[i]));
                }
            });
            (index, magnified) = (index + u32::from(!again), again);
        }
    }
}
