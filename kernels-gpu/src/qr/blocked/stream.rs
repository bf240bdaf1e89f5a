//! Streams the rows of a panel V and of 32 columns of C through shared memory, in bands of 16 rows.
//!
//! In each *turn*, every warp of the block takes the next band. A warp has two stages of its own, and uses one while
//! the other is filled, so the warps never wait for each other.

use crate::copy::unit_lower;
use crate::field;
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::shared::Shared;
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id};
use crate::tile::fetch::Landing;
use crate::tile::fragment::Line;
use crate::tile::{Element, Matrix};

pub const WARPS: u32 = 4;
/// The rows of a band.
pub const ROWS: u32 = 16;

/// A band of 32 columns.
pub type Lines<T> = [Line<T>; ROWS as usize];

#[repr(C)]
pub struct BandStage<T> {
    pub v: Lines<T>,
    pub c: Lines<T>,
}

/// One warp's stages.
pub type BandStages<T> = [BandStage<T>; 2];

/// Starts to copy the top left corner of `source`, with zeros outside it.
pub fn fetch<T: Element>(lines: Shared<Lines<T>>, source: Matrix<T>) {
    Landing { first: lines.at(0), rows: ROWS, columns: 32, threads: LANES }.fetch(source);
}

/// What one warp streams. It goes on to the last row of V, and C may end sooner.
#[derive(Clone, Copy)]
pub struct BandPipeline<T> {
    pub stages: Shared<BandStages<T>>,
    pub v: Matrix<T>,
    pub c: Matrix<T>,
    /// Whether `v` starts at the panel's top. R lies there in place of V's ones and zeros, which the stream puts back.
    pub at_top: bool,
}

impl<T: Element> BandPipeline<T> {
    /// Starts the copies of the first two turns, as a group each.
    pub fn start(self) {
        let first = warp_id() * ROWS;
        self.fetch(0, first);
        self.fetch(1, first + WARPS * ROWS);
    }

    fn fetch(self, turn: u32, row: u32) {
        let stage = self.stages.at(turn % 2);
        if row < self.v.rows {
            fetch(field!(stage.v), self.v.from(row, 0));
        }
        if row < self.c.rows {
            fetch(field!(stage.c), self.c.from(row, 0));
        }
        commit_copies();
    }

    /// After [`start`](Self::start), visits each of this warp's stages with its first row.
    pub fn each(self, mut visit: impl FnMut(u32, Shared<BandStage<T>>)) {
        let first = warp_id() * ROWS;
        for turn in 0..self.v.rows.saturating_sub(first).div_ceil(WARPS * ROWS) {
            let (row, stage) = (first + turn * WARPS * ROWS, self.stages.at(turn % 2));
            wait_copies::<1>();
            sync_warp();
            if self.at_top && row < 32 {
                for i in 0..ROWS {
                    let value = unit_lower(row + i, lane_id(), T::ZERO);
                    field!(stage.v).at(i).at(lane_id()).store_if(lane_id() >= row + i, value);
                }
                sync_warp();
            }
            visit(row, stage);
            sync_warp();
            self.fetch(turn, row + 2 * WARPS * ROWS);
        }
    }
}
