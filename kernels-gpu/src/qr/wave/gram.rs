//! The short way to factor a well-conditioned panel C: through its Gram matrix.
//!
//! The tensor cores form G = CᵀC, a [`sweep`] gives R, T and the top of V, and one more product gives the rest as
//! `V = C·X`. Those are Householder's own reflectors, with one sum over the rows in place of 64.
//!
//! The rounding errors of G cost the reflectors their orthogonality, the more so the worse the panel's condition. So the
//! size of G, which bounds those errors, and their [`growth`] are measured, and a panel that would lose accuracy is left
//! as it was, for [`panel`](super::panel). Every block of the cluster does the same arithmetic on the same sums, and so
//! comes to the same verdict.

use super::assignment::Guards;
use super::layout::{Cells, Memory, Place, SLOTS, SplitTile, SweepSteps, WIDTH, own_tile};
use super::strip::{Strip, over_quad, over_rows, staged_pair};
use super::sweep::{self, Patch, Seat, pivot_of};
use super::total::sum_over_warpgroups;
use super::{growth, is_full, rebuild};
use crate::field;
use crate::hw::copy::fence_async_shared;
use crate::hw::math::{F16, Half};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{sync_warp, warp_any, warp_id};
use crate::hw::wgmma::{self, Accumulator, WARPGROUP_THREADS, swizzled};
use crate::tile::split::split;
use crate::tile::{Element, Scalar};
use core::ops::Add;

/// The norm that each column is given before it is split. The halves are fp16 in every precision.
pub const NORM: f32 = 8192.0;

/// Below a sum of squares of 2⁻⁸⁰, terms that count may have underflowed.
const LEAST_SQUARES: f32 = f32::from_bits((127 - 80) << 23);

/// The most for the squared norm of a row of G. The errors of G's entries grow with them, and add up if many are large.
const MOST_CORRELATION: f32 = 2.5;

/// A larger τ may be that of a column with no tail, which must not be reflected.
const MOST_TAU: f32 = 2.0 - 1.0 / 1024.0;

/// Does what [`panel::factor`](super::panel::factor) would, or returns false and leaves the staged strip as it was.
#[doc(alias = "orhr_col")]
pub fn factor<H: Half, const SPLIT: bool, const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    width: u32,
    guards: &Guards,
    strip: &Strip,
) -> bool {
    let Some(scales) = normalise(memory, place, index, width, strip) else { return false };
    split_in_place(memory, place, index, scales);
    let (steps, seat) = (memory.cast::<SweepSteps>(), Seat::new(place.warp));
    let partial = partial_gram(memory, place, index);
    if place.rank != index % BLOCKS {
        // The diagonal chunk arrives on T's barrier, which each earlier panel has used once. The sender knows that it has
        // landed once the sum below is complete.
        field!(memory.barriers.t).wait_remote(index);
    }
    let is_spread = gather_gram(memory, place, index, partial);
    let top = load_top(memory, place, index, seat);
    let is_swept = all_agree(is_spread) && sweep::run(steps, seat, load_gram(memory, seat), top, is_full::<H, SPLIT>());
    if is_swept && all_agree(growth::is_within(memory, place, guards) & has_tail(steps)) {
        rebuild::from_steps(memory, place, index);
        return true;
    }
    place.synchronize(); // Going column by column, other blocks will write where the steps lie.
    // A fresh warp number, or the addresses of the first staging would be kept in registers until here.
    strip.stage(memory, Place { warp: warp_id(), ..place }, index);
    false
}

/// Waits for the block, and tells whether every thread passed `true`. The vote tells ptxas that the answer is uniform.
fn all_agree(vote: bool) -> bool {
    !warp_any(sync_threads_or(!vote))
}

/// What gives this thread's columns the norm [`NORM`], if each of the panel's has one that is safe to square.
fn normalise<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    width: u32,
    strip: &Strip,
) -> Option<[f32; 2]> {
    let mut squares = [0.0; 2];
    for slot in 0..SLOTS {
        let mut parts = [0.0; 4];
        for i in 0..32 {
            parts[i % 4] = strip.slots[slot][i].fma(strip.slots[slot][i], parts[i % 4]);
        }
        if place.slots_from(index).contains(&(slot as u32)) {
            squares = [squares[0] + (parts[0] + parts[1]), squares[1] + (parts[2] + parts[3])];
        }
    }
    let squares = over_rows(place, field!(memory.squares), squares, f32::add);
    let (mut scales, mut is_safe) = ([0.0; 2], true);
    for c in 0..2 {
        // Columns beyond the panel are zero, and the sweep takes them as orthogonal to the others.
        let squares = if place.column(c) < width { squares[c] } else { 1.0 };
        is_safe &= (LEAST_SQUARES..f32::MAX).contains(&squares);
        let root = squares.quick_inverse_root();
        let root = (-squares * root).fma(root, 1.0).fma(0.5 * root, root);
        scales[c] = NORM * root;
        field!(memory.norms).at(place.column(c)).store_if(place.leads_columns(), root.quick_reciprocal());
    }
    all_agree(is_safe).then_some(scales)
}

/// Replaces the staged panel by its normalised halves, and sends the diagonal chunk to the other blocks.
fn split_in_place<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32, scales: [f32; 2]) {
    for local in rolled(place.slots_from(index)).map(|slot| place.local(slot)) {
        let (tile, mut pairs) = (own_tile(memory, local), [[0.0; 2]; 16]);
        for i in 0..16 {
            pairs[i] = staged_pair(memory, place, local, i as u32).load();
        }
        sync_warp();
        for i in 0..16 {
            let pair = split::<F16>(pairs[i][0] * scales[i % 2], pairs[i][1] * scales[i % 2]);
            let offset =
                swizzled(place.column(0), i as u32 / 2 * 8 + place.first_row()) + swizzled(i as u32 % 2 * 8, 0);
            field!(tile.high).offset_bytes(offset).cast().store(pair.high);
            field!(tile.low).offset_bytes(offset).cast().store(pair.low);
        }
    }
    fence_async_shared();
    sync_threads();
    let (rank, landed, bytes) = (thread_idx_x(), field!(memory.barriers.t), size_of::<SplitTile>() as u32);
    if place.rank == index % BLOCKS {
        if rank < BLOCKS && rank != place.rank {
            field!(memory.updating.t).bulk_send_to(rank, own_tile(memory, index / BLOCKS), landed);
        }
    } else if thread_idx_x() == 0 {
        landed.arrive_expecting(bytes);
    }
}

/// This thread's elements of the diagonal chunk.
fn load_top<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32, seat: Seat) -> Patch {
    let tile = if place.rank == index % BLOCKS { own_tile(memory, index / BLOCKS) } else { field!(memory.updating.t) };
    let mut top = [[0.0; 4]; 4];
    for c in 0..4 {
        let offset = swizzled(4 * seat.across + c as u32, 4 * seat.down);
        let [high, low] = [field!(tile.high), field!(tile.low)]
            .map(|half| half.offset_bytes(offset).cast::<[u32; 2]>().load().map(F16::unpack));
        for r in 0..4 {
            top[c][r] = (high[r / 2][r % 2] + low[r / 2][r % 2]) * (1.0 / NORM);
        }
    }
    top
}

/// The warpgroup's part of `NORM²·G`. The tensor cores round toward zero, so they sum only a chunk at a time.
fn partial_gram<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32) -> [f32; 32] {
    let mut partial = [0.0; 32];
    for slot in rolled(place.slots_from(index)) {
        let tile = own_tile(memory, place.local(slot));
        let (high, low) = (field!(tile.high), field!(tile.low));
        let mut part = Accumulator::<32>::unset();
        wgmma::fence();
        for k in 0..4 {
            part.multiply_shared::<F16>(high.along_lines(k), low.along_lines(k), k > 0);
            part.multiply_shared::<F16>(low.along_lines(k), high.along_lines(k), true);
        }
        for k in (0..4).rev() {
            part.multiply_shared::<F16>(high.along_lines(k), high.along_lines(k), true);
        }
        wgmma::commit();
        wgmma::wait::<0>();
        let part = part.values();
        for i in 0..32 {
            partial[i] += part[i];
        }
    }
    partial
}

/// Leaves `NORM²·G` in the cells of the weights, and tells whether this thread's columns are far enough from parallel.
fn gather_gram<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    partial: [f32; 32],
) -> bool {
    // Each earlier panel took one sum, so `index` is the phase of the sum's barriers.
    let gram = sum_over_warpgroups(memory, place, index, partial);
    let mut squares = [0.0; 2];
    for i in 0..8 {
        let cell = [gram[4 * i], gram[4 * i + 1], gram[4 * i + 2], gram[4 * i + 3]];
        if BLOCKS == 1 {
            let to = field!(memory.updating.weights).at(i as u32).at(thread_idx_x() % WARPGROUP_THREADS);
            to.store_if(place.warpgroup() == i as u32 % 2, cell);
        }
        for e in 0..4 {
            squares[e / 2] = cell[e].fma(cell[e], squares[e / 2]);
        }
    }
    let most = MOST_CORRELATION * (NORM * NORM) * (NORM * NORM);
    over_quad(squares, f32::add).iter().all(|&squares| squares <= most)
}

/// This thread's elements of G − I. The diagonal is known better than the tensor cores summed it. They leave the other
/// sums from 0 to about 2.5 ε too small, and the factor here centres that error.
fn load_gram(memory: Shared<Memory>, seat: Seat) -> Patch {
    let (cells, mut gram): (Shared<Cells>, _) = (field!(memory.updating.weights).at(seat.down / 2), [[0.0; 4]; 4]);
    for i in 0..8 {
        // G is symmetric, so this column is a row of the accumulator.
        let (c, r, line) = (i / 2, i % 2 * 2, 4 * seat.across + i as u32 / 2);
        let thread = line / 16 * 32 + line % 8 * 4 + seat.down % 2 * 2 + i as u32 % 2;
        let pair = cells.at(thread).cast::<[f32; 2]>().offset(line / 8 % 2).load();
        for e in 0..2 {
            let on_diagonal = c == r + e && seat.down == seat.across;
            gram[c][r + e] = if on_diagonal { 0.0 } else { pair[e] * ((1.0 + f32::EPSILON) / (NORM * NORM)) };
        }
    }
    gram
}

/// Whether the column that this thread looks after certainly has anything below its diagonal.
fn has_tail(steps: Shared<SweepSteps>) -> bool {
    pivot_of(steps.at(thread_idx_x() % WIDTH)).tau() <= MOST_TAU
}
