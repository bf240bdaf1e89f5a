//! A warp's bands of a strip: their way into its registers, their scale, and their way out.

use super::team::Team;
use super::tile::{Place, SIDE, Tile};
use crate::hw::thread::{compiler_barrier, rolled_by};
use crate::hw::warp::{warp_any, warp_shuffle_idx};
use crate::tile::{Crew, Element, Matrix, Scalar};
use core::hint::select_unpredictable as choose;

pub struct Strip<T: Element, const PANELS: usize, const BANDS: usize> {
    /// By panel and slot. The first panel is the next to depart.
    pub tiles: [[Tile<T>; BANDS]; PANELS],
    /// For each panel, the factor for the results of the lane's [own](Place::own_column) column.
    unscale: [T::Real; PANELS],
}

/// The part of `column` from `row` down, where the columns of two matrices count as those of one. Outside them it has no rows.
fn column_of<T: Element>([first, second]: [Matrix<T>; 2], row: u32, column: u32) -> Matrix<T> {
    let (matrix, column) =
        choose(column < first.columns, (first, column), (second, column.wrapping_sub(first.columns)));
    matrix.from(row, column).top(if column < matrix.columns { u32::MAX } else { 0 })
}

/// The distance of a lane's `i`-th row from its first.
fn row_offset(i: usize) -> u32 {
    Place { g: 0, t: 0 }.row(i)
}

impl<T: Element, const PANELS: usize, const BANDS: usize> Strip<T, PANELS, BANDS> {
    /// The columns of the identity from `first` on.
    pub fn identity(team: &Team<T>, first: u32) -> Self {
        let (place, mut tiles) = (Place::here(), [[Tile::ZERO; BANDS]; PANELS]);
        for own in 0..PANELS {
            for slot in 0..BANDS {
                let is_on_diagonal = team.band(slot as u32) == first / SIDE + own as u32;
                let is_one = |half, i: usize| is_on_diagonal & (half == i / 2) & (place.row(i % 2) == place.g);
                tiles[own][slot] = Tile::from_fn(|half, i| if is_one(half, i) { T::ONE } else { T::ZERO });
            }
        }
        Strip { tiles, unscale: [T::Real::ONE; PANELS] }
    }

    /// The columns of both `inputs`, side by side, from `first` on. Zeros lie outside them.
    pub fn load(&mut self, team: &Team<T>, inputs: [Matrix<T>; 2], first: u32) {
        let (place, apart) = (Place::here(), team.stride() * SIDE);
        for eighth in 0..2 * PANELS {
            let mine = column_of(inputs, team.band(0) * SIDE + place.row(0), first + place.column(eighth));
            let (mut from, mut rows) = (mine.origin, compiler_barrier(mine.rows) as i32);
            for slot in 0..BANDS {
                let element =
                    |i| from.offset(i64::from(row_offset(i)) * mine.row_stride).load_if((row_offset(i) as i32) < rows);
                self.tiles[eighth / 2][slot].0[eighth % 2] = [0, 1, 2, 3].map(element);
                (from, rows) = (from.offset(i64::from(apart) * mine.row_stride), rows - apart as i32);
            }
        }
    }

    /// Brings each column's largest element near 1 by a power of two, and tells whether all are finite.
    ///
    /// `shift` gives the shift that a column's results keep, from the column and its exponent. It is also told whether this
    /// thread is the one that speaks for the column.
    pub fn equilibrate(&mut self, team: &mut Team<T>, first: u32, shift: impl Fn(u32, i32, bool) -> i32) -> bool {
        let (place, most, mut is_finite) = (Place::here(), T::Real::MAX_EXPONENT, true);
        for own in 0..PANELS {
            let [left, right] = [0, 1].map(|half| {
                let mut largest = 0;
                for slot in 0..BANDS {
                    for i in 0..4 {
                        let value = self.tiles[own][slot].0[half][i];
                        largest = largest.max(value.real_part().size_bits()).max(value.imaginary_part().size_bits());
                    }
                }
                Crew { size: 4, stride: 1 }.largest(T::Real::exponent_of_bits(largest) + most)
            });
            let biased = T::from_f64(if place.t.is_multiple_of(2) { left } else { right }.into());
            let larger = |a: T, b: T| T::of_real(a.real_part().larger(b.real_part()));
            let exponent = team.exchange(place, biased, 0, false, larger)[0][0].real_part().to_f64() as i32 - most;
            is_finite &= exponent <= most;

            let (scale, column) = (T::Real::power_of_two(-exponent), first + own as u32 * SIDE + place.own_column());
            let kept = shift(column, exponent, (team.band(0) == 0) & (place.t < 2));
            self.unscale[own] = T::Real::power_of_two(kept - scale.exponent());
            let scales = [0, 1].map(|half| warp_shuffle_idx(scale, 4 * place.g + half));
            for slot in 0..BANDS {
                let tile = self.tiles[own][slot];
                self.tiles[own][slot] = Tile::from_fn(|half, i| tile.0[half][i].times_real(scales[half]));
            }
        }
        !warp_any(!is_finite)
    }

    /// Moves the first panel, which is `panel` of the matrix, to the stages, and lets the next take its place.
    pub fn departure(&mut self, team: &Team<T>, panel: u32) -> Departure<T> {
        let (place, stages) = (Place::here(), team.stages());
        let unscale = [0, 1].map(|half| warp_shuffle_idx(self.unscale[0], 4 * place.g + half));
        for slot in 0..BANDS {
            self.tiles[0][slot].write(stages.offset(slot as u32), place);
        }
        // A panel that stayed would keep its registers.
        for own in 0..PANELS {
            self.tiles[own] = if own + 1 < PANELS { self.tiles[own + 1] } else { [Tile::ZERO; BANDS] };
            self.unscale[own] = self.unscale[(own + 1).min(PANELS - 1)];
        }
        Departure { panel, unscale, below: unscale.map(T::of_real) }
    }
}

/// A panel on its way out. It lies in the stages, where loops over its bands can be rolled.
pub struct Departure<T: Element> {
    panel: u32,
    /// The factors of the lane's two columns, and those for their parts below the diagonal.
    unscale: [T::Real; 2],
    below: [T; 2],
}

impl<T: Element> Departure<T> {
    /// Below the diagonal, the first `steps` columns get these `factors`.
    pub fn has_reflectors(&mut self, steps: u32, factors: [T; 2]) {
        self.below = [0, 1].map(|half| choose(Place::here().column(half) < steps, factors[half], self.below[half]));
    }

    /// Stores it as far as the `results` go, and tells whether that is finite.
    pub fn store(&self, team: &Team<T>, results: [Matrix<T>; 2]) -> bool {
        let (place, apart, mut probe) = (Place::here(), team.stride() * SIDE, T::ZERO);
        let (top, mut stage) = (team.band(0) * SIDE, team.stages());
        let mut columns =
            [0, 1].map(|half| column_of(results, top + place.row(0), self.panel * SIDE + place.column(half)));
        for top in rolled_by(top..results[0].rows.max(results[1].rows), apart) {
            let tile = Tile::read(stage, place);
            for half in 0..2 {
                let (mine, diagonal) = (columns[half], self.panel * SIDE + place.column(half));
                for i in 0..4 {
                    let is_below = top + place.row(i) > diagonal;
                    let factor = choose(is_below, self.below[half], T::of_real(self.unscale[half]));
                    // Adding zero keeps R's zeros from being −0.
                    let value = tile.0[half][i].fma(factor, T::ZERO);
                    mine.origin
                        .offset(i64::from(row_offset(i)) * mine.row_stride)
                        .store_if(row_offset(i) < mine.rows, value);
                    probe = value.fma_real(T::Real::ZERO, probe);
                }
                let origin = mine.origin.offset(i64::from(apart) * mine.row_stride);
                columns[half] = Matrix { origin, rows: mine.rows.saturating_sub(apart), ..mine };
            }
            stage = stage.offset(1);
        }
        !warp_any(!probe.finite())
    }
}
