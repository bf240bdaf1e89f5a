//! The warps of the block that holds a strip, their shared memory, and sums over all of them.
//!
//! A launch chooses the number of warps, up to 16. The strip's bands are dealt to them in turn, so that all keep some as
//! the pivots move down.

use super::tile::{Place, SIDE, Square, Tile};
use crate::field;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{compiler_barrier, rolled_by, sync_threads};
use crate::hw::warp::{lane_id, warp_any, warp_ballot, warp_id};
use crate::tile::fragment::{load_four, load_four_if};
use crate::tile::{Element, divide};
use core::ops::Range;

type PivotColumns<T> = [[<T as Element>::Wide; SIDE as usize]; 2];

/// What shared memory starts with. [`Layout`] places the rest.
#[repr(C, align(16))]
pub struct Header<T: Element> {
    triangle: Square<T>,
    /// For even and odd exchanges, a row for each column, in which each warp has an element. The others stay zero.
    shares: [Square<T>; 2],
    /// For even and odd steps of a [sweep](super::sweep), its two pivot columns.
    pivot_columns: [PivotColumns<T>; 2],
    /// What it leaves for each [column](super::panel::Column).
    finished: [[T; 2]; SIDE as usize],
    ticket: u32,
}

/// After the header, shared memory holds a square of weights for each panel. Then each warp has one for its part of each
/// panel's projections, and a stage for each of its bands.
#[derive(Clone, Copy)]
pub struct Layout {
    pub panels: u32,
    /// Those of one warp.
    pub bands: u32,
    pub warps: u32,
}

impl Layout {
    fn squares_before(self, warp: u32) -> u32 {
        self.panels + warp * (self.panels + self.bands)
    }

    pub fn bytes<T: Element>(self) -> u32 {
        size_of::<Header<T>>() as u32 + self.squares_before(self.warps) * size_of::<Square<T>>() as u32
    }
}

pub struct Team<T: Element> {
    header: Shared<Header<T>>,
    layout: Layout,
    pub warp: u32,
    pub warps: u32,
    /// The bands of the matrix.
    pub bands: u32,
    /// Whether the next exchange is odd. Its memory was last read before the barrier of the one between.
    parity: u32,
}

impl<T: Element> Team<T> {
    pub fn new(layout: Layout, rows: u32) -> Self {
        let (header, warp, warps) = (dynamic_shared_mem::<Header<T>>(), warp_id(), layout.warps);
        for parity in rolled_by(warp..2, warps) {
            Tile::ZERO.write(field!(header.shares).at(parity), Place::here());
        }
        sync_threads();
        Team { header, layout, warp, warps, bands: rows.div_ceil(SIDE), parity: 0 }
    }

    /// The band in this warp's `slot`. It may lie below the matrix.
    pub fn band(&self, slot: u32) -> u32 {
        slot * self.warps + compiler_barrier(self.warp)
    }

    /// A bit for each slot that has rows of the matrix, from the band `first` down.
    pub fn slots_from(&self, first: u32) -> u32 {
        warp_ballot((first <= self.band(lane_id())) & (self.band(lane_id()) < self.bands))
    }

    /// Those slots.
    pub fn slots(&self, first: u32) -> Range<u32> {
        let end = self.slots_from(0).count_ones();
        end - self.slots_from(first).count_ones()..end
    }

    /// Whether this warp has `band`.
    pub fn has_band(&self, band: u32) -> bool {
        warp_any(self.band(lane_id()) == band)
    }

    /// The stage of any warp's `band`.
    pub fn stage_of(&self, band: u32) -> Shared<Square<T>> {
        let (slot, warp) = divide(band, self.warps);
        self.part(warp).offset(self.layout.panels + slot)
    }

    pub fn pivot_columns(&self, parity: u32) -> Shared<PivotColumns<T>> {
        let header = self.header;
        field!(header.pivot_columns).at(parity)
    }

    pub fn finished(&self, column: u32) -> Shared<[T; 2]> {
        let header = self.header;
        field!(header.finished).at(column)
    }

    pub fn ticket(&self) -> Shared<u32> {
        let header = self.header;
        field!(header.ticket)
    }

    pub fn triangle(&self) -> Shared<Square<T>> {
        let header = self.header;
        field!(header.triangle)
    }

    /// The first square of the weights. While a panel is factored, it holds VᴴV.
    pub fn weights(&self) -> Shared<Square<T>> {
        self.header.offset(1).cast()
    }

    /// The first square of a warp's part of the projections.
    pub fn part(&self, warp: u32) -> Shared<Square<T>> {
        self.weights().offset(self.layout.squares_before(compiler_barrier(warp)))
    }

    /// The first of this warp's stages.
    pub fn stages(&self) -> Shared<Square<T>> {
        self.part(self.warp).offset(self.layout.panels)
    }

    fn shares(&self) -> Shared<Square<T>> {
        let header = self.header;
        field!(header.shares).at(self.parity)
    }

    /// Where one warp leaves an element of a column, for all to get from the next [exchange](Self::exchange).
    pub fn extra(&self, column: u32) -> Shared<T> {
        self.shares().element(column, SIDE)
    }

    /// Combines the warps' values for the 16 columns, of which `value` is that of the lane's own. Zero must be neutral.
    ///
    /// For its own column and for `other`, each lane gets the total and the [extra](Self::extra). All warps get the same
    /// bits. It is a barrier of the block.
    pub fn exchange(&mut self, place: Place, value: T, other: u32, combine: impl Fn(T, T) -> T) -> [[T; 2]; 2] {
        let (shares, columns) = (self.shares(), [place.own_column(), other]);
        shares.element(columns[0], self.warp).store_if(place.t < 2, value);
        sync_threads();
        let extras = columns.map(|column| self.extra(column).load());
        let four = |start: u32| {
            columns.map(|column| {
                let [a, b, c, d] = load_four(shares.element(column, start));
                combine(combine(a, b), combine(c, d))
            })
        };
        let add = |[a, b]: [T; 2], [c, d]: [T; 2]| [combine(a, c), combine(b, d)];
        let totals = rolled_by(4..self.warps, 4).fold(four(0), |totals, start| add(totals, four(start)));
        self.parity ^= 1;
        [[totals[0], extras[0]], [totals[1], extras[1]]]
    }

    /// Adds up the warps' parts of the projections, which a barrier has followed. The warps share the work by eights of
    /// rows. `take` gets each such row that is this lane's, counted through the panels, and its elements from `4·t` on.
    pub fn add_parts(&self, place: Place, mut take: impl FnMut(u32, [T; 4])) {
        let (Layout { panels, bands, warps }, parts) = (self.layout, self.part(0));
        let add = |a: [T; 4], b: [T; 4]| [0, 1, 2, 3].map(|i| a[i] + b[i]);
        for row in rolled_by(self.warp..2 * panels, warps).map(|eighth| 8 * eighth + place.g) {
            let run =
                |warp: u32| load_four_if(parts.offset(warp * (panels + bands)).element(row, 4 * place.t), warp < warps);
            let four = |start: u32| add(add(run(start), run(start + 1)), add(run(start + 2), run(start + 3)));
            take(row, rolled_by(4..warps, 4).fold(four(0), |total, start| add(total, four(start))));
        }
    }
}
