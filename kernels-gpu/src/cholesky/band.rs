//! A warp's 16 rows of a tile, in registers, as they are eliminated from left to right.
//!
//! Each step moves the unfinished blocks one place to the left. The block to finish is then always the first, so the
//! steps are a rolled loop and still index registers by constants.

use super::block::{Block, Pivots, SIDE};
use super::packed::{Packed, Packing, Slab};
use super::staging::Staging;
use crate::hw::shared::Shared;
use crate::tile::fragment::lane_place;
use crate::tile::product::Real;
use crate::tile::{Element, Scalar};

/// The scales of a band's rows and columns, in shared memory.
#[derive(Clone, Copy)]
pub struct Scales<T> {
    pub rows: Shared<T>,
    pub columns: Shared<T>,
}

pub struct Band<P: Packing, const BLOCKS: usize> {
    pub blocks: [Block<P::Scalar>; BLOCKS],
    /// The reciprocals of the scales of this lane's two rows.
    unscale: [Real<P>; 2],
    /// Holds A at first, and receives L.
    staging: Shared<Staging<P::Scalar, BLOCKS>>,
}

impl<P: Packing, const BLOCKS: usize> Band<P, BLOCKS> {
    /// The blocks that `read` takes from `staging`, scaled, plus `sums`.
    pub fn new(
        staging: Shared<Staging<P::Scalar, BLOCKS>>,
        scales: Scales<Real<P>>,
        sums: [Block<P::Scalar>; BLOCKS],
        read: impl Fn(u32) -> Block<P::Scalar>,
    ) -> Self {
        let (g, t) = lane_place();
        let row_scales = [0, 8].map(|row| scales.rows.offset(g + row).load());
        let mut blocks = sums;
        for (index, block) in (0..).zip(&mut blocks) {
            let Block(a) = read(index);
            for half in 0..2 {
                let column_scales: [Real<P>; 2] =
                    scales.columns.offset(SIDE * index + 8 * half as u32 + 2 * t).cast().load();
                for i in 0..4 {
                    let (r, e) = (i / 2, i % 2);
                    let sum = &mut block.0[half][r][e];
                    *sum = a[half][r][e].times_real(row_scales[r]).fma_real(column_scales[e], *sum);
                }
            }
        }
        Band { blocks, unscale: row_scales.map(|scale| Real::<P>::power_of_two(-scale.exponent())), staging }
    }

    /// The first unfinished block.
    pub fn front(&self) -> Block<P::Scalar> {
        self.blocks[0]
    }

    /// Records the finished block `step` of L.
    pub fn record(&self, step: u32, block: Block<P::Scalar>) {
        self.staging.put_block(step, block, self.unscale);
    }

    /// Finishes the block `step`, which lies below the diagonal block that left `pivots`.
    pub fn substitute(&self, step: u32, pivots: Shared<Pivots<P::Scalar, BLOCKS>>, await_rest: impl Fn()) -> Packed<P> {
        let finished = self.front().substitute(pivots, await_rest);
        self.record(step, finished);
        Packed::new(finished)
    }

    /// Updates the one block that is left, which lies on the diagonal.
    pub fn update_diagonal(&mut self, finished: &Packed<P>) {
        self.blocks[0] = finished.subtract_product::<true>(finished, self.blocks[1]);
    }

    /// Updates the `remaining` blocks after `step`. `slab` holds that step's column of the diagonal tile.
    pub fn update(&mut self, finished: &Packed<P>, slab: Shared<Slab<P, BLOCKS>>, step: u32, remaining: u32) {
        // Products without a branch between them overlap, which saves more than the few needless ones cost.
        let updated = |count: usize| {
            let mut blocks = self.blocks;
            for i in 1..BLOCKS.min(count + 1) {
                blocks[i - 1] = finished.subtract_product::<true>(
                    &Packed::load::<true, _>(slab.block(step + remaining.min(i as u32))),
                    blocks[i],
                );
            }
            blocks
        };
        self.blocks = match remaining {
            0 => self.blocks,
            5.. if BLOCKS > 5 => updated(BLOCKS),
            3.. if BLOCKS > 3 => updated(4),
            _ => updated(2),
        };
    }
}
