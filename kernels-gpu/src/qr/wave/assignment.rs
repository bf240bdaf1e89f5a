//! What a launch of the wave is given, and which strip of it a cluster takes.

use super::layout::{Memory, Place, SplitTile, WIDTH};
use super::published::Published;
use crate::field;
use crate::handoff::Tickets;
use crate::hw::global::Global;
use crate::hw::shared::Shared;
use crate::hw::thread::thread_idx_x;
use crate::hw::warp::warp_shuffle_idx;
use crate::tile::{Batch, Matrix, divide};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T = f32> {
    pub a: Batch<T>,
    pub h: Batch<T>,
    pub tau: Batch<T>,
    pub status: Batch<i32>,
    pub sides: Batch<T>,
    /// Further strips, after A's, compute this. It may have no columns.
    pub product: Batch<T>,
    pub formula: Formula,
    /// This many panels try the way through their Gram matrix first. Each has a whole chunk on its diagonal.
    pub gram_panels: u32,
    pub guards: Guards,
    /// H of the leading columns that an earlier launch has factored. The strips start after them, and as many rows down.
    pub peeled: Batch<T>,
    /// The published panels of each matrix, `tiles_per_matrix` apart.
    pub tiles: Global<SplitTile>,
    pub tiles_per_matrix: u32,
    /// Zero at the launch: the tickets' counter, and then `words_per_matrix` for each matrix.
    pub words: Global<u32>,
    pub words_per_matrix: u32,
}

/// What the product is.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Formula {
    /// Qᵀ·sides.
    Transformed,
    /// The first columns of Q. A strip starts when its own panel is done, and then goes back through the earlier ones.
    Q,
    /// Qᵀ. Every strip takes every panel, which is more work, but it keeps pace with the factoring.
    QTransposed,
}

/// The bounds within which the tensor cores are accurate enough. Beyond them, plain f32 does the work.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Guards {
    /// The way through a Gram matrix is taken if its growth is at most this, which is under 1000. More
    /// squarings take longer, and bound the growth more closely.
    pub most_growth: f32,
    pub squarings: u32,
    /// The least for a sample or a row of a scaled strip that is not graded (see `grading`). With 0, none is.
    pub least_size: f32,
    /// If not zero, every update is refused that one weight dominates, and not only those of a strip with
    /// a spike.
    pub checks_all_weights: u32,
}

impl Arguments {
    pub(super) fn peeled<const BLOCKS: u32>(&self) -> u32 {
        if BLOCKS == 1 { self.peeled.first.columns } else { 0 }
    }

    pub(super) fn published(&self, matrix: u32) -> Published {
        let tiles = self.tiles.offset(i64::from(matrix) * i64::from(self.tiles_per_matrix));
        Published { tiles, words: self.words.offset(1 + i64::from(matrix) * i64::from(self.words_per_matrix)) }
    }

    /// Makes a matrix fail, unless it already has with −1. As unsigned numbers, −1 exceeds −2, and that exceeds 0.
    pub(super) fn fail(&self, matrix: u32, status: i32) {
        self.status.matrix(matrix).origin.cast().raise_to(status as u32);
    }
}

/// The strip that a cluster computes. The sizes leave out what has been peeled.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub matrix: u32,
    pub index: u32,
    pub rows: u32,
    pub columns: u32,
}

impl Assignment {
    /// Takes this cluster's ticket. Every matrix's first strip comes first.
    pub(super) fn take<const BLOCKS: u32>(memory: Shared<Memory>, arguments: &Arguments) -> Self {
        let peeled = arguments.peeled::<BLOCKS>();
        let Matrix { rows, columns, .. } = arguments.a.first.from(peeled, peeled);
        let place = Place::<BLOCKS>::new(rows);
        if place.leads_cluster() {
            field!(memory.ticket).store(Tickets(arguments.words).take());
        }
        place.synchronize();
        let (index, matrix) = divide(place.load_from(0, field!(memory.ticket)), arguments.a.count);
        field!(memory.assignment).store_if(thread_idx_x() == 0, [matrix, index, rows, columns]);
        let [matrix, index] = warp_shuffle_idx([matrix, index], 0);
        Assignment { matrix, index, rows, columns }
    }

    /// The assignment again. The loop of updates has no register to spare for it, or for anything that follows from it.
    pub(super) fn recall(memory: Shared<Memory>) -> Self {
        let [matrix, index, rows, columns] = warp_shuffle_idx(field!(memory.assignment).load(), 0);
        Assignment { matrix, index, rows, columns }
    }

    pub(super) fn panels(self) -> u32 {
        self.rows.min(self.columns).div_ceil(WIDTH)
    }

    /// The columns of A that the strip has.
    pub(super) fn width(self) -> u32 {
        self.columns.saturating_sub(WIDTH * self.index).min(WIDTH)
    }

    /// Which strip of the product this is, if it is not one of A's.
    pub(super) fn extra(self) -> Option<u32> {
        self.index.checked_sub(self.columns.div_ceil(WIDTH))
    }
}
