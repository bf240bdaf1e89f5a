//! `−Σ Lᵢₖ·Lⱼₖᵀ` over the slabs to the left of a tile: nearly all the arithmetic of a large matrix.

use super::ring::{Ring, Stage};
use crate::cholesky::block::Block;
use crate::cholesky::packed::{Packed, Packing, Slab};
use crate::field;
use crate::hw::math::F16;
use crate::hw::shared::Shared;
use crate::hw::wgmma::{self, Accumulator};
use crate::tile::product::SplitF16;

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
    fn factors<P: Packing, const BLOCKS: usize>(self, stage: Shared<Stage<P, BLOCKS>>) -> [Shared<Slab<P, BLOCKS>>; 2] {
        [if self.diagonal { field!(stage.columns) } else { field!(stage.rows) }, field!(stage.columns)]
    }
}

/// With `mma.sync`, which every GPU has.
pub fn by_warps<P: Packing, const BLOCKS: usize>(
    stages: &mut Ring<Stage<P, BLOCKS>>,
    terms: Terms,
    mut sums: [Block<P::Scalar>; BLOCKS],
) -> [Block<P::Scalar>; BLOCKS] {
    for _ in terms.first..terms.end {
        let slot = stages.next_filled();
        let [rows, columns] = terms.factors(slot.contents);
        let mine = Packed::<P>::load(rows.at(terms.warp));
        for (index, sum) in (0..).zip(&mut sums) {
            *sum = mine.subtract_product(&Packed::load(columns.at(index)), *sum);
        }
        stages.leave_after_loads(slot);
    }
    sums
}

/// The tensor cores round sums toward zero. Over this many slabs, that error is still the size of f32's own.
const SLABS_PER_PART: u32 = 4;

/// With `wgmma`, for a tile of 128 × 128.
pub fn by_warpgroups(
    stages: &mut Ring<Stage<SplitF16, 8>>,
    terms: Terms,
    mut sums: [Block<f32>; 8],
) -> [Block<f32>; 8] {
    let mut done = terms.first;
    while done < terms.end {
        // The first columns of a factor often outweigh all the rest, so the first parts are the shortest.
        let slabs = done.clamp(1, SLABS_PER_PART).min(terms.end - done);
        done += slabs;
        let mut part = Accumulator::<64>::unset();
        let mut start = |accumulate| {
            let slot = stages.next_filled();
            let [rows, columns] = terms.factors(slot.contents);
            let ([rows_high, rows_low], [columns_high, columns_low]) =
                (halves(rows.at(terms.warp / 4 * 4).cast()), halves(columns.cast()));
            wgmma::fence();
            part.multiply_narrow(rows_low, columns_high, accumulate);
            part.multiply_narrow(rows_high, columns_low, true);
            part.multiply_narrow(rows_high, columns_high, true);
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

/// The high and the low halves of the blocks from `first` on.
fn halves(first: Shared<F16>) -> [Shared<F16>; 2] {
    [first, first.offset_bytes(256)]
}
