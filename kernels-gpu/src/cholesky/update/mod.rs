//! The factor of `L·Lᴴ ± X·Xᴴ`, by one rotation for each column of L.
//!
//! A block is one warp. It takes a segment of 32 rows, one to a lane, with `RANK` columns of X in registers, and goes
//! along the segment's tiles. Left of the diagonal it applies the rotations of an earlier segment, and on the diagonal it
//! makes 32 of its own. A wider X takes several such *passes*, each on the factor that the last one wrote.
//!
//! With matrices enough to fill the GPU, one warp takes all the segments of a matrix in turn. Otherwise they form a
//! relay, as in a [triangular solve](crate::solve::few_sides). Rotations travel through mailboxes either way. A segment
//! reads only its own rows of L, so the passes of a relay overlap.

mod rotation;

use super::failure::Failure;
use crate::field;
use crate::handoff::{Mailbox, Progress, Tickets};
use crate::hw::copy::{commit_copies, wait_copies};
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, rolled_by};
use crate::hw::warp::{lane_id, sync_warp, warp_any, warp_max, warp_shuffle_idx, warp_shuffle_xor};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::solve::triangle_tile::{SIDE, TriangleTile};
use crate::tile::fragment::{load_four, store_four};
use crate::tile::{Batch, Element, Scalar, divide};
use rotation::Rotation;

pub const THREADS: u32 = SIDE;

/// The mailboxes that a segment fills in one pass of this rank.
pub const fn mailboxes(rank: usize) -> usize {
    (rank + 2) * SIDE as usize
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// Neither this nor `new` is conjugated.
    pub old: Batch<T>,
    pub x: Batch<T>,
    pub new: Batch<T>,
    pub status: Batch<i32>,
    /// If X is the result of an earlier step, its statuses, which say why it is not finite. Otherwise it has no rows.
    pub status_of_x: Batch<i32>,
    /// A row for each segment but the last. A relay has them for each pass, and needs them empty.
    pub mailboxes: Batch<T>,
    /// For a relay, zeros: the counter of tickets, and for each matrix its `Failure` and its finished segments.
    pub words: Global<u32>,
    pub downdate: bool,
    /// Whether each segment has a block of its own, rather than each matrix.
    pub relay: bool,
}

#[repr(C)]
pub struct Memory<T, const RANK: usize> {
    /// One tile is in use while the next arrives.
    tiles: [TriangleTile<T>; 2],
    /// The rotations of a tile's columns, for every lane to read.
    sines: [[T; RANK]; SIDE as usize],
    cosines_and_weights: [[T; 2]; SIDE as usize],
}

#[doc(alias = "tpqrt")]
pub fn update<T: Element, const RANK: usize>(job: Arguments<T>) {
    // Tickets go out in the order of the segments, so a warp only waits for warps that are already running.
    let ticket = || Tickets(job.words).take_for_warp();
    let (first, matrix) = if job.relay { divide(ticket(), job.old.count) } else { (0, block_idx_x()) };
    let segments = job.old.first.rows.div_ceil(SIDE);
    let end = if job.relay { first + 1 } else { segments };

    let mut failure = Failure::NONE;
    for pass in rolled(0..job.x.first.columns.div_ceil(RANK as u32).max(1)) {
        let sweep = Sweep { job: &job, matrix, pass };
        if job.downdate {
            sweep.run::<RANK, true>(first, end, &mut failure)
        } else {
            sweep.run::<RANK, false>(first, end, &mut failure)
        }
    }

    let mut failure = Failure(warp_max(failure.0));
    if lane_id() == 0 {
        if job.relay {
            let worst = job.words.offset(1 + 2 * i64::from(matrix));
            let finished = Progress(worst.offset(1));
            worst.raise_to(failure.0);
            finished.publish(1);
            if end == segments {
                finished.wait_for(segments);
                failure = Failure(worst.peek_if(true));
            }
        }
        job.status.matrix(matrix).origin.store_if(end == segments, failure.status());
    }
    // No other warp waits for the zeros, so they come last.
    let memory = dynamic_shared_mem::<Memory<T, RANK>>();
    for segment in rolled(first..end) {
        for across in rolled(segment + 1..segments) {
            field!(memory.tiles).at(0).write(job.new.matrix(matrix).from(segment * SIDE, across * SIDE), true);
        }
    }
}

/// One pass over some segments of one matrix.
struct Sweep<'a, T> {
    job: &'a Arguments<T>,
    matrix: u32,
    pass: u32,
}

impl<T: Element> Sweep<'_, T> {
    fn run<const RANK: usize, const DOWN: bool>(&self, first: u32, end: u32, failure: &mut Failure) {
        let Sweep { job, matrix, pass } = *self;
        let (memory, new) = (dynamic_shared_mem::<Memory<T, RANK>>(), job.new.matrix(matrix));
        let source = if pass == 0 { job.old.matrix(matrix) } else { new };
        // The tiles go by a count. If two addresses change places instead, LLVM keeps one in the register of `memory`,
        // and ptxas 13.0 then takes the rotations' address from that register after it has changed.
        let (tiles, mut turn) = (field!(memory.tiles), 0);
        tiles.at(0).fetch(source, first, 0);
        commit_copies();
        for segment in rolled(first..end) {
            let row = segment * SIDE + lane_id();
            let mut x = self.row_of_x::<RANK>(row, failure);
            let mut finite = Finite { old: true, new: true };
            let target = |across: u32| new.from(segment * SIDE, across * SIDE);
            for across in rolled(0..segment) {
                let (tile, spare) = (tiles.at(turn % 2), tiles.at(!turn % 2));
                // The first look is issued before the fetch, so that their latencies overlap.
                let seen = Rotation::<T, RANK>::look(self.mailboxes(across));
                spare.fetch(source, segment, across + 1);
                commit_copies();
                wait_copies::<1>();
                memory.share(seen.complete(self.mailboxes(across)));
                sync_warp();
                let rotate = |column, old| memory.rotation(column).apply::<DOWN>(old, &mut x);
                if RANK == 1 {
                    for_each_element::<T, 4>(tile, SIDE, &mut finite, rotate)
                } else {
                    for_each_element::<T, 1>(tile, SIDE, &mut finite, rotate)
                }
                sync_warp();
                turn += 1;
                // Other warps of a relay wait for the diagonal's rotations, so the tile before it is written after it.
                if job.relay & (across + 1 == segment) {
                    break;
                }
                tile.write(target(across), false);
                sync_warp(); // The next fetch overwrites this tile.
            }

            if segment + 1 < end {
                tiles.at(!turn % 2).fetch(source, segment + 1, 0);
            }
            commit_copies();
            wait_copies::<1>();
            sync_warp();
            let rows = new.rows - segment * SIDE;
            let send = |own: Rotation<T, RANK>| {
                if rows > SIDE {
                    own.send(self.mailboxes(segment))
                }
            };
            let root = clear::<T, RANK, DOWN>(tiles.at(turn % 2), rows, &mut x, &mut finite, send);
            sync_warp();
            for back in rolled(0..1 + u32::from(job.relay & (segment > 0))) {
                tiles.at((turn - back) % 2).write(target(segment - back), false);
            }
            sync_warp(); // The next fetch overwrites this tile, and the next pass reads what was just written.
            turn += 1;
            failure.note((row < new.rows) & !root.finite(), if DOWN { row as i32 + 1 } else { OVERFLOW });
            failure.note((pass == 0) & !finite.old, NOT_FINITE);
            failure.note((row < new.rows) & !finite.new, OVERFLOW);
        }
    }

    /// This pass's part of a row of X, with zeros outside it.
    fn row_of_x<const RANK: usize>(&self, row: u32, failure: &mut Failure) -> [T; RANK] {
        let x = self.job.x.matrix(self.matrix).transposed().from(self.pass * RANK as u32, row).load_column::<RANK>();
        if !(0..RANK).fold(true, |finite, k| finite & x[k].finite()) {
            let earlier = self.job.status_of_x.matrix(self.matrix);
            failure.note(true, if earlier.rows > 0 { earlier.origin.load() } else { NOT_FINITE });
        }
        x
    }

    /// The mailboxes of this lane's rotation among those of `segment`.
    fn mailboxes(&self, segment: u32) -> impl Fn(usize) -> Mailbox<T> {
        let earlier = if self.job.relay { self.pass * (self.job.old.first.rows.div_ceil(SIDE) - 1) } else { 0 };
        let first = self.job.mailboxes.matrix(self.matrix).at(earlier + segment, lane_id());
        move |index| Mailbox(first.offset(index as u32 * SIDE))
    }
}

/// Whether all the elements of L that a lane has read, and has written, are finite.
struct Finite {
    old: bool,
    new: bool,
}

/// Replaces the first `columns` elements of this lane's row of `tile`, in order, and the rest of the last `RUNS` fours.
///
/// Each warp of a relay runs the diagonal once, so unrolled code there would make all later warps wait on the instruction
/// cache.
fn for_each_element<T: Element, const RUNS: usize>(
    tile: Shared<TriangleTile<T>>,
    columns: u32,
    finite: &mut Finite,
    mut replace: impl FnMut(u32, T) -> T,
) {
    for first in rolled_by(0..columns.div_ceil(4), RUNS as u32) {
        let mut runs: [_; RUNS] = core::array::from_fn(|run| tile.run(lane_id() as usize, first as usize + run));
        for i in 0..4 * RUNS {
            let element = &mut runs[i / 4][i % 4];
            finite.old &= element.finite();
            *element = replace(4 * first + i as u32, *element);
            finite.new &= element.finite();
        }
        (0..RUNS).for_each(|run| store_four(tile.at(lane_id()).at(4 * (first + run as u32)), runs[run]));
    }
}

/// Updates a tile on the diagonal, below whose top the matrix has `rows` rows, and returns this lane's new diagonal
/// element. As early as it can, it has `send` pass on the rotation that clears this lane's row of X.
fn clear<T: Element, const RANK: usize, const DOWN: bool>(
    tile: Shared<TriangleTile<T>>,
    rows: u32,
    x: &mut [T; RANK],
    finite: &mut Finite,
    send: impl Fn(Rotation<T, RANK>),
) -> T::Real {
    let (memory, diagonal) = (dynamic_shared_mem::<Memory<T, RANK>>(), tile.at(lane_id()).at(lane_id()));
    let alpha = diagonal.load();
    let foreseen = if RANK == 1 { foresee::<T, DOWN>(tile, rows, alpha, x[0]) } else { None };
    if foreseen.is_none() {
        for_each_element::<T, 1>(tile, rows.min(SIDE), finite, |column, old| {
            let row = x.map(|value| warp_shuffle_idx(value, column));
            let (rotation, _) = Rotation::new::<DOWN>(warp_shuffle_idx(alpha, column), row);
            if lane_id() > column { rotation.apply::<DOWN>(old, x) } else { old }
        });
    }
    // Each lane still has the row that it sent round, so making its rotation again is cheaper than picking it out.
    let (own, root) = Rotation::new::<DOWN>(alpha, foreseen.map_or(*x, |element| [element; RANK]));
    send(own);
    if foreseen.is_some() {
        memory.share(own);
        sync_warp();
        for_each_element::<T, 1>(tile, rows.min(SIDE), finite, |column, old| {
            let new = memory.rotation(column).apply::<DOWN>(old, x);
            if lane_id() > column { new } else { old }
        });
    }
    diagonal.store(T::of_real(root));
    root
}

/// What the rotations of the earlier lanes will leave of this lane's `x`, found without their chain of square roots.
///
/// With p = tile⁻¹·x, it is α·p / t, where t² is 1 ± the squares of the earlier lanes' p. That is the same recurrence
/// with its cosines divided out. It gives up where t strays far from 1, or where a cosine would not be positive.
fn foresee<T: Element, const DOWN: bool>(tile: Shared<TriangleTile<T>>, rows: u32, alpha: T, x: T) -> Option<T> {
    let (lane, exists) = (lane_id(), lane_id() < rows);
    let solved = tile.substitute(x, rows, None);
    sync_warp();
    tile.at(lane).at(lane).store(alpha);
    let p = if exists { solved } else { T::ZERO };
    let (mut earlier, mut all) = (T::Real::ZERO, p.absolute_square());
    for level in 0..SIDE.ilog2() {
        let others = warp_shuffle_xor(all, 1 << level);
        (earlier, all) = (if lane >> level & 1 != 0 { earlier + others } else { earlier }, all + others);
    }
    let is_tame = (all < T::Real::from_f64(if DOWN { 0.75 } else { 1e12 }))
        & (alpha.real_part() > T::Real::ZERO)
        & alpha.finite()
        & (alpha.imaginary_part() == T::Real::ZERO);
    let square = if DOWN { T::Real::ONE - earlier } else { T::Real::ONE + earlier };
    (!warp_any(exists & !is_tame)).then_some(alpha * p.times_real(square.quick_inverse_root()))
}

impl<T: Element, const RANK: usize> Shared<Memory<T, RANK>> {
    /// Stores the rotation of this lane's column.
    fn share(self, rotation: Rotation<T, RANK>) {
        let sines = field!(self.sines).at(lane_id());
        if RANK == 1 {
            sines.at(0).store(rotation.sines[0]);
        }
        for run in 0..RANK / 4 {
            store_four(sines.at(4 * run as u32), core::array::from_fn(|i| rotation.sines[4 * run + i]));
        }
        field!(self.cosines_and_weights).at(lane_id()).store([rotation.cosine, rotation.weight]);
    }

    fn rotation(self, column: u32) -> Rotation<T, RANK> {
        const { assert!(RANK == 1 || RANK.is_multiple_of(4)) };
        let (stored, mut sines) = (field!(self.sines).at(column), [T::ZERO; RANK]);
        if RANK == 1 {
            sines[0] = stored.at(0).load();
        }
        for run in 0..RANK / 4 {
            let four = load_four(stored.at(4 * run as u32));
            for i in 0..4 {
                sines[4 * run + i] = four[i];
            }
        }
        let [cosine, weight] = field!(self.cosines_and_weights).at(column).load();
        Rotation { sines, cosine, weight }
    }
}
