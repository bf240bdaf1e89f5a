//! The short way to factor a well-conditioned panel C: through its Gram matrix.
//!
//! The tensor cores form G = CᵀC, a [`sweep`] gives R, T and the top of V, and one more product gives the rest as
//! `V = C·X`. Those are Householder's own reflectors, with one sum over the rows in place of 64.
//!
//! An error δ in G spoils the reflectors' orthogonality by `Xᵀ·δ·X`, which is the square of the panel's condition. So both
//! factors are measured, and a panel that is not well within f32's accuracy is left as it was, for [`panel`](super::panel).
//! Every block of the cluster does the same arithmetic on the same sums, and so comes to the same verdict.

use super::layout::{Cells, Factoring, Memory, Place, SLOTS, SplitTile, Step, WIDTH, own_tile, staged};
use super::left::Left;
use super::strip::{Strip, column, first_row, over_quad, over_rows, stage_chunk};
use super::sweep::{self, Patch, Pivot, Seat};
use super::total::sum_over_warpgroups;
use crate::field;
use crate::hw::copy::fence_async_shared;
use crate::hw::math::{F16, Half};
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{lane_id, warp_any};
use crate::hw::wgmma::{self, Accumulator, WARPGROUP_THREADS, swizzled};
use crate::tile::Scalar;
use crate::tile::split::split;
use core::ops::Add;

/// The norm that each column is given before it is split. The halves are fp16 in every precision.
const NORM: f32 = 8192.0;

/// Below a sum of squares of 2⁻⁸⁰, terms that count may have underflowed.
const LEAST_SQUARES: f32 = f32::from_bits((127 - 80) << 23);

/// The most for the squared norm of a row of G. The errors of G's entries grow with them, and add up if many are large.
const MOST_CORRELATION: f32 = 2.5;

/// The most for the squared norm of a column of X. A Gaussian panel gives about 2 at 256 rows, and 4 at 160.
const MOST_GROWTH: f32 = 6.0;

/// A larger τ may be that of a column with no tail, which must not be reflected.
const MOST_TAU: f32 = 2.0 - 1.0 / 1024.0;

/// Stages the strip from its diagonal chunk down: factored, as [`panel::factor`](super::panel::factor) would leave it, if
/// it returns true, and else as it is.
#[doc(alias = "orhr_col")]
pub fn factor<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    width: u32,
    strip: &Strip,
) -> bool {
    let steps = memory.cast::<[Step; WIDTH as usize]>();
    if let Some(scales) = normalise(memory, place, index, width, strip) {
        store_halves(memory, place, index, strip, scales);
        let seat = Seat::new(place.warp);
        let partial = partial_gram(memory, place, index);
        let top = load_top(memory, place, index, seat);
        if gather_gram(memory, place, index, partial)
            && sweep::run(steps, seat, load_gram(memory, seat), top)
            && is_safe(steps)
        {
            let (head, (operations, diagonal)) = (Head::read(memory), column_operations(steps));
            sync_threads();
            head.write(memory, place, index);
            form_v(memory, place, index, operations, diagonal);
            return true;
        }
        place.synchronize(); // The other panel's mailboxes lie where the steps do.
    }
    strip.stage(memory, place, index..place.chunks);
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
        let squares = if column(c) < width { squares[c] } else { 1.0 };
        is_safe &= (LEAST_SQUARES..f32::MAX).contains(&squares);
        let root = squares.quick_inverse_root();
        let root = (-squares * root).fma(root, 1.0).fma(0.5 * root, root);
        scales[c] = NORM * root;
        let is_first = (place.warpgroup() == 0) & lane_id().is_multiple_of(4);
        field!(memory.norms).at(column(c)).store_if(is_first, root.quick_reciprocal());
    }
    all_agree(is_safe).then_some(scales)
}

/// Puts the normalised panel where the chunks of V were, and sends the diagonal chunk to the other blocks.
fn store_halves<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    strip: &Strip,
    scales: [f32; 2],
) {
    for slot in 0..SLOTS {
        if place.slots_from(index).contains(&(slot as u32)) {
            let (tile, values) = (own_tile(memory, place.local(slot as u32)), &strip.slots[slot]);
            for i in 0..16 {
                let pair = split::<F16>(values[2 * i] * scales[i % 2], values[2 * i + 1] * scales[i % 2]);
                let offset = swizzled(column(i % 2), i as u32 / 2 * 8 + first_row());
                field!(tile.high).offset_bytes(offset).cast().store(pair.high);
                field!(tile.low).offset_bytes(offset).cast().store(pair.low);
            }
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
    let (mut tile, mut top) = (own_tile(memory, index / BLOCKS), [[0.0; 4]; 4]);
    if place.rank != index % BLOCKS {
        field!(memory.barriers.t).wait(index); // Each earlier panel's T came the same way.
        tile = field!(memory.updating.t);
    }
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

/// The warpgroup's part of `NORM²·G`.
fn partial_gram<const BLOCKS: u32>(memory: Shared<Memory>, place: Place<BLOCKS>, index: u32) -> [f32; 32] {
    let mut partial = Accumulator::new([0.0; 32]);
    for slot in rolled(place.slots_from(index)) {
        let tile = own_tile(memory, place.local(slot));
        let (high, low) = (field!(tile.high), field!(tile.low));
        wgmma::fence();
        for k in 0..4 {
            partial.multiply_shared::<F16>(high.along_lines(k), low.along_lines(k), true);
            partial.multiply_shared::<F16>(low.along_lines(k), high.along_lines(k), true);
        }
        for k in 0..4 {
            partial.multiply_shared::<F16>(high.along_lines(k), high.along_lines(k), true);
        }
        wgmma::commit();
        wgmma::wait::<0>();
    }
    partial.values()
}

/// Leaves `NORM²·G` in the cells of the weights, and tells whether the columns are far enough from parallel.
fn gather_gram<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    partial: [f32; 32],
) -> bool {
    // Each earlier panel took one sum.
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
    all_agree(over_quad(squares, f32::add).iter().all(|&squares| squares <= most))
}

/// This thread's elements of G − I. The diagonal is known better than the tensor cores summed it.
fn load_gram(memory: Shared<Memory>, seat: Seat) -> Patch {
    let (cells, mut gram): (Shared<Cells>, _) = (field!(memory.updating.weights).at(seat.down / 2), [[0.0; 4]; 4]);
    for i in 0..8 {
        // G is symmetric, so this column is a row of the accumulator.
        let (c, r, line) = (i / 2, i % 2 * 2, 4 * seat.across + i as u32 / 2);
        let thread = line / 16 * 32 + line % 8 * 4 + seat.down % 2 * 2 + i as u32 % 2;
        let pair = cells.at(thread).cast::<[f32; 2]>().offset(line / 8 % 2).load();
        for e in 0..2 {
            let on_diagonal = c == r + e && seat.down == seat.across;
            gram[c][r + e] = if on_diagonal { 0.0 } else { pair[e] * (1.0 / (NORM * NORM)) };
        }
    }
    gram
}

/// Whether X is small enough, and every column has a tail.
fn is_safe(steps: Shared<[Step; WIDTH as usize]>) -> bool {
    let (j, mut squares) = (thread_idx_x() / 4, 0.0);
    let step = steps.at(j);
    for first in (0..4).map(|k| 16 * k + lane_id() % 4 * 4) {
        let run: [f32; 4] = field!(step.column).at(first).cast().load();
        for e in 0..4 {
            squares = if first + (e as u32) < j { run[e].fma(run[e], squares) } else { squares };
        }
    }
    let ([squares, _], pivot) = (over_quad([squares, 0.0], f32::add), Pivot::of(step));
    all_agree(((1.0 + squares) * pivot.scale * pivot.scale <= MOST_GROWTH) & (pivot.tau() <= MOST_TAU))
}

/// Xᵀ with a unit diagonal, as a left operand, and the true diagonal of this thread's two columns.
fn column_operations(steps: Shared<[Step; WIDTH as usize]>) -> (Left<true>, [f32; 2]) {
    let mut operations = [0.0; 32];
    for i in 0..16 {
        let (j, row) = (column(i % 2), i as u32 / 2 * 8 + first_row());
        let step = steps.at(j);
        let pair: [f32; 2] = field!(step.column).at(row).cast().load();
        for e in 0..2 {
            operations[2 * i + e] = if row + (e as u32) < j { pair[e] } else { f32::from(row + e as u32 == j) };
        }
    }
    (Left::new::<F16>(operations, NORM), [0, 1].map(|c| Pivot::of(steps.at(column(c))).scale))
}

/// Replaces the halves of each chunk below the diagonal by `V = C·X`, staged.
fn form_v<const BLOCKS: u32>(
    memory: Shared<Memory>,
    place: Place<BLOCKS>,
    index: u32,
    operations: Left<true>,
    diagonal: [f32; 2],
) {
    let (first, end) = (place.chunks_above(index + 1), place.chunks_above(place.chunks));
    for round in rolled(0..(end - first).div_ceil(2)) {
        let local = first + 2 * round + place.warpgroup();
        // A warpgroup with no chunk left multiplies another's, in vain.
        let mut v = operations.times::<F16, true>(own_tile(memory, local.min(end - 1)), Shared::across_lines);
        for i in 0..32 {
            v[i] *= diagonal[i / 2 % 2] * (1.0 / (NORM * NORM));
        }
        sync_threads();
        if local < end {
            stage_chunk(memory, local, v);
        }
    }
}

/// A thread's quarter of one step's results. They pass through registers, since T lies where the steps do.
struct Head {
    /// Before the step's own place, T's column; from there on, R's row.
    t_and_r: [[f32; 4]; 4],
    /// After the step's own place, V's column.
    v: [[f32; 4]; 4],
    tau: f32,
}

impl Head {
    /// The step, and the first place of this thread's run `k` in it.
    fn place(k: usize) -> (u32, u32) {
        (thread_idx_x() % WIDTH, 16 * k as u32 + thread_idx_x() / WIDTH * 4)
    }

    fn read(memory: Shared<Memory>) -> Self {
        let (steps, j) = (memory.cast::<[Step; WIDTH as usize]>(), Self::place(0).0);
        let step = steps.at(j);
        let pivot = Pivot::of(step);
        let mut head = Head { t_and_r: [[0.0; 4]; 4], v: [[0.0; 4]; 4], tau: pivot.tau() };
        for k in 0..4 {
            let first = Self::place(k).1;
            let [products, row, column] = [field!(step.products), field!(step.row), field!(step.column)]
                .map(|line| line.at(first).cast::<[f32; 4]>().load());
            let norms = field!(memory.norms).at(first).cast::<[f32; 4]>().load();
            for e in 0..4 {
                let i = first + e as u32;
                let of_r = if i == j { pivot.beta() } else { products[e] * pivot.inverse_beta };
                head.t_and_r[k][e] = if i < j { of_r - row[e] } else { of_r * norms[e] };
                head.v[k][e] = column[e] * pivot.scale;
            }
        }
        head
    }

    fn write<const BLOCKS: u32>(&self, memory: Shared<Memory>, place: Place<BLOCKS>, index: u32) {
        let (factoring, has_top, top) = (memory.cast::<Factoring>(), place.rank == index % BLOCKS, index / BLOCKS);
        for k in 0..4 {
            let (j, first) = Self::place(k);
            field!(factoring.t).at(j).at(first).cast().store(self.t_and_r[k]);
            staged(memory, top, first, j).cast().store_if(has_top & (first > j), self.v[k]);
            for e in 0..4 {
                let (i, value) = (first + e as u32, self.t_and_r[k][e]);
                let near = field!(factoring.t_near_diagonal).at(j).cast::<f32>().offset((7 + i).wrapping_sub(j));
                near.store_if((i / 8 == j / 8) & (i <= j), if i == j { self.tau } else { value });
                staged(memory, top, j, i).store_if(has_top & (i >= j), value);
                staged(memory, top, first, j).offset(e as u32).store_if(has_top & (first <= j) & (i > j), self.v[k][e]);
            }
        }
    }
}
