//! Products of 64 × 64 on the tensor cores, with the left factor in registers and the right one in a split tile.

use crate::hw::math::Half;
use crate::hw::wgmma::{self, Accumulator, Descriptor, Tile};
use crate::tile::split::split;

/// The inner dimension, in steps of 16.
const STEPS: usize = 4;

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

    /// Sets `sums` to `self · right`, or adds that. The small terms go first, where rounding costs least.
    ///
    /// `right` gives each step of a split tile's high half.
    pub fn multiply<H: Half, const TRANSPOSED: bool>(
        &self,
        right: impl Fn(u32) -> Descriptor<TRANSPOSED>,
        sums: &mut Accumulator<32>,
        accumulate: bool,
    ) {
        wgmma::fence();
        if SPLIT {
            for k in 0..STEPS {
                sums.multiply::<H, TRANSPOSED>(
                    self.high[k],
                    right(k as u32).offset::<Tile<64>>(1),
                    accumulate || k > 0,
                );
                sums.multiply::<H, TRANSPOSED>(self.low[k], right(k as u32), true);
            }
        }
        for k in 0..STEPS {
            sums.multiply::<H, TRANSPOSED>(self.high[k], right(k as u32), accumulate || SPLIT || k > 0);
        }
        wgmma::commit();
        wgmma::wait::<0>();
    }

    pub fn times<H: Half, const TRANSPOSED: bool>(&self, right: impl Fn(u32) -> Descriptor<TRANSPOSED>) -> [f32; 32] {
        let mut product = Accumulator::unset();
        self.multiply::<H, TRANSPOSED>(right, &mut product, false);
        product.values()
    }
}
