//! `−Σ Lᵢₖ·Lⱼₖᵀ` over the slabs to the left of a tile: nearly all the arithmetic of a large matrix.
//!
//! Unless `SPLIT`, these sums take only the high halves, and the low ones are not even copied in.

use crate::cholesky::block::Block;
use crate::cholesky::packed::SlabStage;
use crate::cholesky::packed::{Packed, Packing, Slab, Stored};
use crate::field;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::wgmma::{self, Accumulator};
use crate::tile::product::Split;
use crate::tile::ring::Ring;

/// What one warp sums: the slabs from `first` up to `end`.
#[derive(Clone, Copy)]
pub struct Terms {
    pub warp: u32,
    pub first: u32,
    pub end: u32,
    /// On the diagonal both factors are the same slab, which is copied once.
    pub diagonal: bool,
}

impl Terms {
    fn factors<P: Packing, const BLOCKS: usize>(
        self,
        stage: Shared<SlabStage<P, BLOCKS>>,
    ) -> [Shared<Slab<P, BLOCKS>>; 2] {
        [if self.diagonal { field!(stage.columns) } else { field!(stage.rows) }, field!(stage.columns)]
    }
}

/// With `mma.sync`, which every GPU has.
pub fn by_warps<P: Packing, const SPLIT: bool, const BLOCKS: usize>(
    stages: &mut Ring<SlabStage<P, BLOCKS>>,
    terms: Terms,
    mut sums: [Block<P::Scalar>; BLOCKS],
) -> [Block<P::Scalar>; BLOCKS] {
    for _ in terms.first..terms.end {
        let slot = stages.next_filled();
        let [rows, columns] = terms.factors(slot.contents);
        let mine = Packed::<P>::load::<SPLIT, _>(rows.block(terms.warp));
        for (index, sum) in (0..).zip(&mut sums) {
            *sum = mine.subtract_product::<SPLIT>(&Packed::load::<SPLIT, _>(columns.block(index)), *sum);
        }
        stages.leave_after_loads(slot);
    }
    sums
}

/// The tensor cores round sums toward zero. Over this many slabs, that error is still the size of f32's own.
const SLABS_PER_PART: u32 = 4;

/// The same for products with fewer bits than f32.
const SLABS_PER_ROUGH_PART: u32 = 16;

/// With `wgmma`, for a tile of 128 × 128.
pub fn by_warpgroups<H: Half, const SPLIT: bool>(
    stages: &mut Ring<SlabStage<Split<H>, 8>>,
    terms: Terms,
    mut sums: [Block<f32>; 8],
) -> [Block<f32>; 8] {
    let longest = if SPLIT && !H::IS_BF16 { SLABS_PER_PART } else { SLABS_PER_ROUGH_PART };
    let mut done = terms.first;
    while done < terms.end {
        // The tensor cores sum a part, and the parts are added in f32. A part's error is relative to its largest terms,
        // which often lie in the first columns of a factor. So the first parts are the shortest.
        let slabs = done.clamp(1, longest).min(terms.end - done);
        done += slabs;
        let mut part = Accumulator::<64>::unset();
        let mut start = |accumulate| {
            let slot = stages.next_filled();
            let [rows, columns] = terms.factors(slot.contents);
            let ([rows_high, rows_low], [columns_high, columns_low]) =
                (halves(rows.block(terms.warp / 4 * 4)), halves(columns));
            wgmma::fence();
            if SPLIT {
                part.multiply_narrow(rows_low, columns_high, accumulate);
                part.multiply_narrow(rows_high, columns_low, true);
            }
            part.multiply_narrow(rows_high, columns_high, accumulate || SPLIT);
            wgmma::commit();
            slot
        };
        let mut in_use = start(false);
        for _ in 1..slabs {
            let next = start(true);
            wgmma::wait::<1>();
            core::mem::replace(&mut in_use, next).leave();
        }
        wgmma::wait::<0>();
        in_use.leave();
        let part = part.values();
        for i in 0..64 {
            sums[i / 8].0[i / 4 % 2][i / 2 % 2][i % 2] -= part[i];
        }
    }
    sums
}

/// The high and the low halves of the blocks from `block` on.
fn halves<H: Half>(block: Shared<Stored<Split<H>, 8>>) -> [Shared<H>; 2] {
    [field!(block.first).cast(), field!(block.second).cast()]
}
