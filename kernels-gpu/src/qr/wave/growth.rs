//! Bounds the *growth*: the factor by which the way through a [Gram matrix](super::gram) multiplies its errors.
//!
//! An error δ in G leaves Xᵀ·δ·X in VᵀV, and Q takes that between two factors T. So with Z = X·diag(τ), which has the
//! diagonal of R⁻¹, the growth is ‖Z‖₂². No bound on Z's columns will do, since they can all point one way.
//!
//! With M = ZᵀZ, the growth is at most ‖Z‖_F², ‖M‖_F, ‖M²‖_F^½ and ‖M⁴‖_F^¼, which take up to three *squarings*. For a
//! Gaussian panel of 256 rows those overstate it about 17, 2.7, 1.3 and 1.06 times.
//!
//! The operands are rounded to fp16, which moves a bound by less than 2%. One that is out of range makes it infinite or
//! NaN. Both warpgroups compute the same.

use super::assignment::Guards;
use super::layout::{Memory, Place, Sweeping};
use super::left::{ASCENDING, Left};
use super::rebuild::column_operations;
use super::sweep::pivot_of;
use crate::field;
use crate::hw::copy::fence_async_shared;
use crate::hw::math::F16;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads};
use crate::hw::warp::lane_id;
use crate::tile::{Crew, Element};

/// Whether the finished sweep certainly has no more growth than `guards` allow.
pub fn is_within<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, guards: &Guards) -> bool {
    let sweeping = memory.cast::<Sweeping>();
    let (steps, mut most) = (field!(sweeping.steps), guards.most_growth);
    let mut values = column_operations(steps, place);
    let diagonal = [0, 1].map(|c| pivot_of(steps.at(place.column(c))).inverse_beta);
    for i in 0..32 {
        values[i] *= diagonal[i / 2 % 2];
    }
    // Each round multiplies a matrix by its transpose: first Zᵀ, and then the powers of M.
    for _ in rolled(0..guards.squarings) {
        most *= most;
        let (left, tile) = (Left::<false>::new::<F16>(values, 1.0), field!(sweeping.operand));
        left.store_if(place.warpgroup() == 0, tile);
        fence_async_shared();
        sync_threads();
        values = left.times::<F16, false>(|k| tile.along_lines(k), ASCENDING);
        sync_threads(); // The next round overwrites the tile.
    }
    let mut parts = [0.0; 4];
    for i in 0..32 {
        parts[i % 4] = values[i].fma(values[i], parts[i % 4]);
    }
    let of_warp = Crew::WARP.sum((parts[0] + parts[1]) + (parts[2] + parts[3]));
    field!(sweeping.squares).at(place.warp % 4).store_if((place.warpgroup() == 0) & (lane_id() == 0), of_warp);
    sync_threads();
    let [a, b, c, d] = field!(sweeping.squares).load();
    (a + b) + (c + d) <= most
}
