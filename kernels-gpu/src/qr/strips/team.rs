//! The warps that hold a strip, their shared memory, and sums over all of them.
//!
//! A launch chooses the warps of a block, up to 16, and on Hopper the blocks of a cluster. The strip's bands are dealt to the
//! blocks and then to their warps in turn, so that all keep some as the pivots move down.

use super::tile::{Place, SIDE, Square, Tile};
use crate::element::{Tag, c128};
use crate::field;
use crate::handoff::Tickets;
use crate::handoff::cluster::{Barriers, Cluster, MOST_BLOCKS};
use crate::hw::cluster::sync_cluster;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{compiler_barrier, rolled, rolled_by, sync_threads, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_any, warp_ballot, warp_id, warp_shuffle_idx};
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
    /// Two values for each column: what a sweep leaves, or what a cluster makes of an exchange.
    pairs: [[T; 2]; SIDE as usize],
    barriers: Barriers,
    ticket: u32,
}

/// After the header, shared memory holds a square of weights for each panel. Then each warp has one for its part of each
/// panel's projections, and a stage for each of its bands. A cluster's inbox comes last.
#[derive(Clone, Copy)]
pub struct Layout {
    pub panels: u32,
    /// Those of one warp.
    pub bands: u32,
    pub warps: u32,
    pub blocks: u32,
}

impl Layout {
    fn squares_before(self, warp: u32) -> u32 {
        self.panels + warp * (self.panels + self.bands)
    }

    fn inbox<T: Element>(self) -> u32 {
        size_of::<Header<T>>() as u32 + self.squares_before(self.warps) * size_of::<Square<T>>() as u32
    }

    pub fn bytes<T: Element>(self) -> u32 {
        let inbox = (self.panels * SIDE * SIDE + MOST_BLOCKS) * size_of::<T>().max(size_of::<f64>()) as u32;
        self.inbox::<T>() + if self.blocks > 1 { inbox } else { 0 }
    }
}

pub struct Team<T: Element> {
    header: Shared<Header<T>>,
    layout: Layout,
    pub cluster: Cluster,
    /// This warp's place in its block, and the warps of that.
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
        let inbox = header.offset_bytes(layout.inbox::<T>()).cast();
        let cluster = Cluster::new(layout.blocks, LANES * warps, field!(header.barriers), inbox);
        Team { header, layout, cluster, warp, warps, bands: rows.div_ceil(SIDE), parity: 0 }
    }

    /// The band in this warp's `slot`. It may lie below the matrix.
    pub fn band(&self, slot: u32) -> u32 {
        (slot * self.warps + compiler_barrier(self.warp)) * self.cluster.blocks + self.cluster.rank
    }

    /// The distance between a warp's bands.
    pub fn stride(&self) -> u32 {
        self.warps * self.cluster.blocks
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

    /// The stage of any warp's `band`, and whether it is this block that has it.
    pub fn stage_of(&self, band: u32) -> (Shared<Square<T>>, bool) {
        let (turn, rank) = divide(band, self.cluster.blocks);
        let (slot, warp) = divide(turn, self.warps);
        (self.part(warp).offset(self.layout.panels + slot), rank == self.cluster.rank)
    }

    pub fn pivot_columns(&self, parity: u32) -> Shared<PivotColumns<T>> {
        let header = self.header;
        field!(header.pivot_columns).at(parity)
    }

    pub fn pair(&self, column: u32) -> Shared<[T; 2]> {
        let header = self.header;
        field!(header.pairs).at(column)
    }

    /// The team's ticket, in all its threads.
    pub fn take_ticket(&self, tickets: Tickets) -> u32 {
        let (header, Cluster { blocks, rank, .. }) = (self.header, &self.cluster);
        if *blocks == 1 {
            return tickets.renumber_block(field!(header.ticket));
        }
        field!(header.ticket)
            .store_if(thread_idx_x() == 0, if thread_idx_x() + rank == 0 { tickets.take() } else { 0 });
        sync_cluster();
        let ticket = field!(header.ticket).load_from(0);
        sync_cluster(); // The first block must not end before that load.
        warp_shuffle_idx(ticket, 0)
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
    /// For its own column and for `other`, each lane gets the total and the [extra](Self::extra) of the block that `has_extra`.
    /// All warps get the same bits. It is a barrier of the block.
    pub fn exchange(
        &mut self,
        place: Place,
        value: T,
        other: u32,
        has_extra: bool,
        combine: impl Fn(T, T) -> T,
    ) -> [[T; 2]; 2] {
        let (shares, columns) = (self.shares(), [place.own_column(), other]);
        shares.element(columns[0], self.warp).store_if(place.t < 2, value);
        sync_threads();
        if self.cluster.blocks > 1 {
            let (warps, pairs) = (self.warps, self.pair(0));
            let term = |index: u32| {
                let share = |warp: u32| shares.element(index / 2, warp).load();
                match index % 2 {
                    0 => rolled(1..warps).fold(share(0), |total, warp| combine(total, share(warp))),
                    _ => shares.element(index / 2, SIDE).load_or(has_extra, T::ZERO),
                }
            };
            self.cluster.combine(2 * SIDE, term, |index| pairs.cast().offset(index), &combine);
            self.parity ^= 1;
            return columns.map(|column| [0, 1].map(|i| pairs.offset(column).at(i).load()));
        }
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

    /// Leaves in the first warp's part the sum of all the team's, which are `squares` of `E` and which a barrier has followed.
    /// In a lone block, another barrier must follow.
    pub fn gather<E: Element>(&mut self, squares: u32) {
        match E::TAG {
            // Pairs of them add as complex numbers do, and take half the instructions.
            Tag::F64 => self.gather_as::<E, c128>(squares),
            Tag::F32 | Tag::C64 | Tag::C128 => self.gather_as::<E, E>(squares),
        }
    }

    fn gather_as<Stored, E: Element>(&mut self, squares: u32) {
        let (first, warps, apart) = (self.part(0), self.warps, self.layout.panels + self.layout.bands);
        let in_row = SIDE * size_of::<Stored>() as u32 / size_of::<E>() as u32;
        let count = squares * SIDE * in_row;
        let element = |warp: u32, index: u32| {
            let row = first.offset(warp * apart).cast::<Square<Stored>>().element(index / in_row, 0);
            row.cast::<E>().offset(index % in_row)
        };
        let of_block = |index: u32| {
            let term = |warp: u32| element(warp, index).load_or(warp < warps, E::ZERO);
            let four = |start: u32| (term(start) + term(start + 1)) + (term(start + 2) + term(start + 3));
            rolled_by(0..warps, 4).fold(E::ZERO, |total, start| total + four(start))
        };
        if self.cluster.blocks > 1 {
            return self.cluster.combine(count, of_block, |index| element(0, index), |a, b| a + b);
        }
        for index in rolled_by(thread_idx_x()..count, LANES * warps) {
            element(0, index).store(of_block(index));
        }
    }

    /// Adds up the warps' parts of the projections, which a barrier has followed. The warps share the work by eights of
    /// rows. `take` gets each such row that is this lane's, counted through the panels, and its elements from `4·t` on.
    pub fn add_parts(&mut self, place: Place, mut take: impl FnMut(u32, [T; 4])) {
        let (Layout { panels, bands, blocks, .. }, parts) = (self.layout, self.part(0));
        if blocks > 1 {
            self.gather::<T>(panels);
        }
        let warps = if blocks > 1 { 1 } else { self.warps };
        let add = |a: [T; 4], b: [T; 4]| [0, 1, 2, 3].map(|i| a[i] + b[i]);
        for row in rolled_by(self.warp..2 * panels, self.warps).map(|eighth| 8 * eighth + place.g) {
            let run =
                |warp: u32| load_four_if(parts.offset(warp * (panels + bands)).element(row, 4 * place.t), warp < warps);
            let four = |start: u32| add(add(run(start), run(start + 1)), add(run(start + 2), run(start + 3)));
            take(row, rolled_by(4..warps, 4).fold(four(0), |total, start| add(total, four(start))));
        }
    }
}
