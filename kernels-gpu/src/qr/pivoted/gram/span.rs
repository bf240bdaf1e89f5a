//! The columns that one block holds in shared memory, each as a [`Record`] and then its elements of the launch's rows
//! of R. Copies of the candidates follow the block's own.
//!
//! Neighbours in A often have like norms. So columns are dealt in turn to the blocks, and within a block to its warps,
//! which spreads the best of them over those that offer candidates.

use super::standing::Record;
use super::{CANDIDATES, MOST_STEPS};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, rolled_by};
use crate::hw::warp::LANES;
use crate::tile::{Element, divide};
use core::hint::select_unpredictable;

const RECORD_WORDS: usize = size_of::<Record>() / size_of::<f64>();

/// The steps for which so many `words` have room, with a span of so many columns.
pub fn steps_within(words: usize, span: usize) -> usize {
    let most_pitch = words / (span + CANDIDATES as usize);
    (most_pitch.saturating_sub(2) / 4 * 4 + 2).saturating_sub(RECORD_WORDS).min(MOST_STEPS)
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    words: Shared<f64>,
    /// The words of a column. Twice an odd number puts the lanes' pairs of words in different banks.
    pitch: u32,
    /// Its own columns, including any that G lacks. They are a multiple of a warp's lanes.
    pub count: u32,
    /// This block among those of its cluster.
    pub rank: u32,
    pub blocks: u32,
}

impl Span {
    #[inline(always)]
    pub fn new(words: Shared<f64>, count: u32, steps: u32, [rank, blocks]: [u32; 2]) -> Self {
        Span { words, pitch: (RECORD_WORDS as u32 + steps + 1) / 4 * 4 + 2, count, rank, blocks }
    }

    /// The column of G that is held at `index`.
    #[inline(always)]
    pub fn column(self, index: u32) -> u32 {
        (index % LANES * (self.count / LANES) + index / LANES) * self.blocks + self.rank
    }

    /// The block that holds a column of G, and its index there.
    #[inline(always)]
    pub fn home(self, column: u32) -> (u32, u32) {
        let (dealt, rank) = divide(column, self.blocks);
        let (lane, line) = divide(dealt, self.count / LANES);
        (rank, line * LANES + lane)
    }

    /// The index of a candidate's copy.
    #[inline(always)]
    pub fn copy_of(self, candidate: u32) -> u32 {
        self.count + candidate
    }

    #[inline(always)]
    pub fn record(self, index: u32) -> Shared<Record> {
        self.words.offset(index * self.pitch).cast()
    }

    #[inline(always)]
    pub fn element(self, step: u32, index: u32) -> Shared<f64> {
        self.words.offset(index * self.pitch + RECORD_WORDS as u32 + step)
    }

    /// The products of the column `index` with `others`, over the rows from `first`, which is even, to `end`.
    #[inline(always)]
    pub fn products<const N: usize>(self, index: u32, others: [u32; N], first: u32, end: u32) -> [f64; N] {
        let (own, others) = (self.element(0, index), others.map(|other| self.element(0, other)));
        let pair = |step, column: Shared<f64>| column.offset(step).cast::<[f64; 2]>().load();
        let (mut sums, whole) = ([0.0; N], end - (end - first) % 4);
        for step in rolled_by(first..whole, 4) {
            for step in [step, step + 2] {
                let own = pair(step, own);
                for i in 0..N {
                    let other = pair(step, others[i]);
                    sums[i] = own[1].fma(other[1], own[0].fma(other[0], sums[i]));
                }
            }
        }
        if N == 1 {
            // Without a loop, the last terms overlap with what follows.
            for step in (0..3).map(|extra| whole + extra) {
                let place = |column: Shared<f64>| select_unpredictable(step < end, column.offset(step), self.words);
                let sum = place(own).load().fma(place(others[0]).load(), sums[0]);
                sums[0] = select_unpredictable(step < end, sum, sums[0]);
            }
            return sums;
        }
        for step in rolled(whole..end) {
            let own = own.offset(step).load();
            for i in 0..N {
                sums[i] = own.fma(others[i].offset(step).load(), sums[i]);
            }
        }
        sums
    }
}
