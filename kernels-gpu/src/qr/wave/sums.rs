//! Sums of a warp's eight columns over all rows: over its lanes, and over the warps of the same index in the cluster.

use super::layout::{Factoring, Memory, Place, WarpInbox};
use crate::field;
use crate::hw::barrier::Barrier;
use crate::hw::math::select;
use crate::hw::shared::Shared;
use crate::hw::warp::{lane_id, sync_warp, warp_shuffle_idx, warp_shuffle_xor};

/// Leaves the sum of column `j` in the lanes `4j..4j + 4`. Lanes trade halves as they add: 9 shuffles instead of 40.
pub fn sum_over_lanes(mut values: [f32; 8]) -> f32 {
    for half in [4, 2, 1] {
        let upper = lane_id() & (4 * half as u32) != 0;
        for j in 0..half {
            let (kept, given) =
                (select(upper, values[j + half], values[j]), select(upper, values[j], values[j + half]));
            values[j] = kept + warp_shuffle_xor(given, 4 * half as u32);
        }
    }
    let sum = values[0] + warp_shuffle_xor(values[0], 2);
    sum + warp_shuffle_xor(sum, 1)
}

/// Gives every lane the values of all eight columns.
pub fn spread(value: f32) -> [f32; 8] {
    let mut values = [0.0; 8];
    for j in 0..8 {
        values[j] = warp_shuffle_idx(value, 4 * j as u32);
    }
    values
}

/// A warp's sums with the warps of the same index in the other blocks. None can get more than one sum ahead, so two
/// inboxes take turns.
pub struct ClusterSums<const BLOCKS: u32> {
    warp_inboxes: Shared<[WarpInbox; 2]>,
    barriers: Shared<[Barrier; 2]>,
    place: Place<BLOCKS>,
    count: u32,
}

impl<const BLOCKS: u32> ClusterSums<BLOCKS> {
    pub fn new(memory: Shared<Memory>, place: Place<BLOCKS>) -> Self {
        let factoring = memory.cast::<Factoring>();
        let warp_inboxes = field!(factoring.warp_inboxes).at(place.warp);
        ClusterSums { warp_inboxes, barriers: field!(memory.barriers.warp_inboxes).at(place.warp), place, count: 0 }
    }

    /// Adds the results of [`sum_over_lanes`] over the cluster, in the same order everywhere.
    pub fn sum(&mut self, sum: f32) -> f32 {
        self.sum_expecting(sum, 0)
    }

    /// Like [`sum`](Self::sum), and also hands round the `row` of the one block that `has_row`.
    pub fn sum_with_row(&mut self, sum: f32, row: [f32; 8], has_row: bool) -> (f32, [f32; 8]) {
        let (inbox, barrier) = self.current();
        let halves = field!(inbox.pivot_row);
        if has_row && lane_id() < BLOCKS {
            halves.at(0).send_to(lane_id(), [row[0], row[1], row[2], row[3]], barrier);
            halves.at(1).send_to(lane_id(), [row[4], row[5], row[6], row[7]], barrier);
        }
        let sum = self.sum_expecting(sum, size_of::<[f32; 8]>() as u32);
        let ([a, b, c, d], [e, f, g, h]) = (halves.at(0).load(), halves.at(1).load());
        (sum, [a, b, c, d, e, f, g, h])
    }

    fn current(&self) -> (Shared<WarpInbox>, Shared<Barrier>) {
        (self.warp_inboxes.at(self.count % 2), self.barriers.at(self.count % 2))
    }

    fn sum_expecting(&mut self, sum: f32, other_bytes: u32) -> f32 {
        let (inbox, barrier) = self.current();
        let column = lane_id() / 4;
        for round in 0..BLOCKS.div_ceil(4) {
            let rank = 4 * round + lane_id() % 4;
            if rank < BLOCKS {
                field!(inbox.sums).at(self.place.rank).at(column).send_to(rank, sum, barrier);
            }
        }
        if lane_id() == 0 {
            barrier.arrive_expecting(BLOCKS * size_of::<[f32; 8]>() as u32 + other_bytes);
        }
        sync_warp();
        barrier.wait_remote(self.count / 2);
        self.count += 1;

        let mut total = field!(inbox.sums).at(0).at(column).load();
        for rank in 1..BLOCKS {
            total += field!(inbox.sums).at(rank).at(column).load();
        }
        total
    }
}
