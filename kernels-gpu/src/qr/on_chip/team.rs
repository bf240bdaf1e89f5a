//! A thread's place among those that share its matrix.

use super::inset::Inset;
use super::shape::Shape;
use super::shared_matrix::{SharedMatrices, SharedMatrix};
use crate::hw::thread::{block_idx_x, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_ballot, warp_id, warp_shuffle_xor};
use crate::tile::{Batch, Crew, Element, Matrix};

/// The last block's spare teams factor zeros and store nothing, so that every lane of a warp takes the same path.
#[derive(Clone, Copy)]
pub struct Team<T, S> {
    pub shared: SharedMatrix<T, S>,
    /// This warp's place in the team.
    pub warp: u32,
    /// The matrix's [margin](Shape::margin). Rows and columns are counted from the corner of the room.
    pub margin: u32,
}

impl<T: Element, S: Shape> Team<T, S> {
    /// The crew of a column. Its members lie apart so that neighbouring lanes read the same run of a reflector, which
    /// halves the cost of the load.
    pub const CREW: Crew = Crew { size: S::CREW, stride: S::SPAN / S::CREW };

    /// The teams that share a warp, or 1.
    pub const NEIGHBOURS: u32 = LANES / S::SPAN;

    pub fn new(margin: u32) -> Self {
        Team {
            shared: SharedMatrices::new().of(thread_idx_x() / S::TEAM % S::TEAMS),
            warp: if S::TEAM > LANES { warp_id() } else { 0 },
            margin,
        }
    }

    pub fn thread(self) -> u32 {
        thread_idx_x() % S::TEAM
    }

    /// This thread's column number `slot`.
    pub fn column(self, slot: usize) -> u32 {
        slot as u32 * S::GROUPS + self.warp * Self::CREW.stride + lane_id() % Self::CREW.stride
    }

    /// The first row of this thread's run number `run`.
    pub fn row(self, run: usize) -> u32 {
        run as u32 * S::ROUND + 4 * Self::CREW.member()
    }

    /// Whether `column` lies in this warp.
    pub fn warp_holds(self, column: u32) -> bool {
        column % S::GROUPS / Self::CREW.stride == self.warp
    }

    /// Deals the matrix's columns to the team's threads.
    pub fn for_each_column(self, mut visit: impl FnMut(u32)) {
        for turn in 0..S::COLUMNS.div_ceil(S::TEAM) {
            let column = turn * S::TEAM + self.thread();
            if column < S::COLUMNS {
                visit(column);
            }
        }
    }

    /// Whether the scales of this thread's share of the columns are below `bound`, which no NaN is.
    pub fn has_scales_below(self, bound: T::Real) -> bool {
        let mut are_below = true;
        self.for_each_column(|column| are_below &= self.shared.scale(column) < bound);
        are_below
    }

    /// Whether this thread's share of the columns was finite.
    pub fn has_finite_columns(self) -> bool {
        self.has_scales_below(T::Real::from_f64(f64::INFINITY))
    }

    /// Waits for the team, and orders its memory accesses.
    #[track_caller]
    pub fn sync(self) {
        if S::TEAM > LANES {
            sync_threads();
        } else if S::TEAM > 1 {
            sync_warp();
        }
    }

    /// Like [`sync`](Self::sync), and tells whether every thread of the team passed `true`.
    #[track_caller]
    pub fn sync_all(self, vote: bool) -> bool {
        if S::TEAM > LANES {
            return !sync_threads_or(!vote);
        }
        self.sync();
        (warp_ballot(!vote) >> (lane_id() - self.thread())) << (LANES - S::SPAN) == 0
    }

    pub fn is_in<U>(self, batch: Batch<U>) -> bool {
        self.index() < batch.count
    }

    /// The team's matrix of `batch`. A spare team's has no rows.
    pub fn own<U: Copy>(self, batch: Batch<U>) -> Matrix<U> {
        Matrix { rows: if self.is_in(batch) { batch.first.rows } else { 0 }, ..batch.matrix(self.index()) }
    }

    pub fn inset<U>(self, matrix: Matrix<U>) -> Inset<U> {
        Inset { matrix, margin: self.margin }
    }

    /// This team's place among its neighbours.
    pub fn place(self) -> u32 {
        lane_id() / S::SPAN
    }

    /// The factors of the neighbour at `place`, and the index of its matrix.
    pub fn neighbour(self, place: u32) -> (SharedMatrix<T, S>, u32) {
        let index = self.index() - self.place() + place;
        (SharedMatrices::new().of(index % S::TEAMS), index)
    }

    /// Whether no lane of the warp has set this team's bit of `bits`.
    pub fn is_spared(self, bits: u32) -> bool {
        let warp = Crew { size: if Self::NEIGHBOURS > 1 { LANES } else { 1 }, stride: 1 };
        warp.reduce(bits, |bits, partner| bits | warp_shuffle_xor(bits, partner)) >> self.place() & 1 == 0
    }

    fn index(self) -> u32 {
        block_idx_x() * S::TEAMS + thread_idx_x() / S::TEAM % S::TEAMS
    }
}
