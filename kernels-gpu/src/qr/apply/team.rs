//! The warps that hold a pair of columns, and sums over all of them. A launch chooses the warps of a block, and on Hopper the
//! blocks of a cluster.

use crate::field;
use crate::handoff::cluster::{Barriers, Cluster, MOST_BLOCKS};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled_by, sync_threads};
use crate::hw::warp::{LANES, lane_id, warp_id, warp_shuffle_xor};
use crate::tile::{Element, divide};

/// The values that are summed together.
const COUNT: u32 = 16;
const MOST_WARPS: usize = 16;

type Values<T> = [T; COUNT as usize];

/// What shared memory starts with.
#[repr(C, align(16))]
pub struct Header<T> {
    /// Each warp's values, for even and for odd sums.
    shares: [[Values<T>; MOST_WARPS]; 2],
    /// What a cluster makes of them.
    totals: Values<T>,
    inbox: [T; (COUNT + MOST_BLOCKS) as usize],
    barriers: Barriers,
}

pub struct Team<T> {
    header: Shared<Header<T>>,
    cluster: Cluster,
    /// This warp's place in its block, and the warps of that.
    pub warp: u32,
    warps: u32,
    /// Whether the next sum is odd. Its memory was last read before the barrier of the one between.
    parity: u32,
}

impl<T: Element> Team<T> {
    pub fn new(warps: u32, blocks: u32) -> Self {
        let header = dynamic_shared_mem::<Header<T>>();
        let cluster = Cluster::new(blocks, LANES * warps, field!(header.barriers), field!(header.inbox).cast());
        Team { header, cluster, warp: warp_id(), warps, parity: 0 }
    }

    /// Its place in the launch.
    pub fn index(&self) -> u32 {
        divide(block_idx_x(), self.cluster.blocks).0
    }

    /// This warp's place in the team.
    pub fn place(&self) -> u32 {
        self.cluster.rank * self.warps + self.warp
    }

    /// Combines the `value` of each of the first 16 lanes over the warps. The other 16 repeat them. Zero must be neutral, and
    /// all warps get the same bits.
    pub fn total(&mut self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let (header, warps, own) = (self.header, self.warps, lane_id() % COUNT);
        if (warps == 1) & (self.cluster.blocks == 1) {
            return value;
        }
        let shares = field!(header.shares).at(self.parity);
        self.parity ^= 1;
        shares.at(self.warp).at(own).store_if(lane_id() < COUNT, value);
        sync_threads();
        // Each half of the warp takes every other share.
        let share =
            |warp: u32| shares.at(warp + lane_id() / COUNT).at(own).load_or(warp + lane_id() / COUNT < warps, T::ZERO);
        let eight =
            |warp: u32| combine(combine(share(warp), share(warp + 2)), combine(share(warp + 4), share(warp + 6)));
        let half = rolled_by(8..warps, 8).fold(eight(0), |half, warp| combine(half, eight(warp)));
        let total = combine(half, warp_shuffle_xor(half, COUNT));
        if self.cluster.blocks == 1 {
            return total;
        }
        // The term of each index is asked of the thread that has that number.
        self.cluster.combine(COUNT, |_| total, |index| field!(header.totals).at(index), combine);
        field!(header.totals).at(own).load()
    }
}
