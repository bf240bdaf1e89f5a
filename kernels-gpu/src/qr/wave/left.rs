//! Products of 64 × 64 on the tensor cores, with the left factor in registers and the right one in a split tile.

use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::thread::thread_idx_x;
use crate::hw::warp::lane_id;
use crate::hw::wgmma::{self, Accumulator, Descriptor, Tile, swizzled};
use crate::tile::split::split;

/// The inner dimension, in steps of 16.
const STEPS: usize = 4;

pub const ASCENDING: [usize; STEPS] = [0, 1, 2, 3];
pub const DESCENDING: [usize; STEPS] = [3, 2, 1, 0];

/// A left operand.
pub struct Left<const SPLIT: bool> {
    high: [[u32; 4]; STEPS],
    low: [[u32; 4]; STEPS],
}

impl<const SPLIT: bool> Left<SPLIT> {
    pub fn new<H: Half>(values: [f32; 32], scale: f32) -> Self {
        let mut left = Left { high: [[0; 4]; STEPS], low: [[0; 4]; STEPS] };
        for i in 0..4 * STEPS {
            let pair = split::<H>(values[2 * i] * scale, values[2 * i + 1] * scale);
            (left.high[i / 4][i % 4], left.low[i / 4][i % 4]) = (pair.high, pair.low);
        }
        left
    }

    /// Writes the high halves, a row to a line. As a right operand along its lines, `tile` is then the transpose.
    pub fn store_if(&self, wanted: bool, tile: Shared<Tile<64>>) {
        let first = swizzled(thread_idx_x() / 32 % 4 * 16 + lane_id() / 4, lane_id() % 4 * 2);
        for i in 0..4 * STEPS {
            let word = tile.offset_bytes(first).flip(i as u32 / 2 * 16).offset_bytes(swizzled(i as u32 % 2 * 8, 0));
            word.cast().store_if(wanted, self.high[i / 4][i % 4]);
        }
    }

    /// Sets `sums` to `self · right`, or adds that. `right` gives each step of a split tile's high half.
    ///
    /// A sum is cut off where its largest term ends, so the small terms go first: the low halves, and then the steps in
    /// the `order` that leaves a triangle's diagonal to the last.
    pub fn multiply<H: Half, const TRANSPOSED: bool>(
        &self,
        right: impl Fn(u32) -> Descriptor<TRANSPOSED>,
        order: [usize; STEPS],
        sums: &mut Accumulator<32>,
        accumulate: bool,
    ) {
        wgmma::fence();
        if SPLIT {
            for k in 0..STEPS {
                let low = right(k as u32).offset::<Tile<64>>(1);
                sums.multiply::<H, TRANSPOSED>(self.high[k], low, accumulate || k > 0);
                sums.multiply::<H, TRANSPOSED>(self.low[k], right(k as u32), true);
            }
        }
        for turn in 0..STEPS {
            let k = order[turn];
            sums.multiply::<H, TRANSPOSED>(self.high[k], right(k as u32), accumulate || SPLIT || turn > 0);
        }
        wgmma::commit();
        wgmma::wait::<0>();
    }

    pub fn times<H: Half, const TRANSPOSED: bool>(
        &self,
        right: impl Fn(u32) -> Descriptor<TRANSPOSED>,
        order: [usize; STEPS],
    ) -> [f32; 32] {
        let mut product = Accumulator::unset();
        self.multiply::<H, TRANSPOSED>(right, order, &mut product, false);
        product.values()
    }
}
