//! A team holds two columns of C in its registers, with `ROWS` rows for each thread, and applies four reflectors at a time.
//!
//! One reduction gives their products with C and with each other. The weight of each then follows from those of the
//! ones before it: wₖ = −τₖ·(vₖᴴc + Σ vₖᴴvⱼ·wⱼ). Each warp fetches its own rows of H, eight columns ahead.

use super::Arguments;
use super::team::{Header, Team};
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::rolled;
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_shuffle_idx, warp_shuffle_xor};
use crate::scaling::{Window, exponent, times_power};
use crate::tile::fragment::load_four;
use crate::tile::{Crew, Element, Matrix, Scalar, divide};

/// The reflectors of a stage.
const FETCHED: u32 = 8;

/// The padding puts the vectors of neighbouring rows in different banks.
#[repr(C)]
struct Row<T>([T; FETCHED as usize], [u32; 4]);

type WarpStage<T, const ROWS: usize> = [[Row<T>; LANES as usize]; ROWS];

/// The shared memory of a block with room for so many `rows`: the header, and then each warp's one or two stages.
pub fn bytes<T: Element>(rows: usize, reflectors: usize) -> usize {
    size_of::<Header<T>>() + rows * size_of::<Row<T>>() * if reflectors > FETCHED as usize { 2 } else { 1 }
}

/// One block for each pair of columns.
#[doc(alias = "orm2r")]
pub fn apply<T: Element, const ROWS: usize>(job: Arguments<T>) {
    apply_by::<T, ROWS>(job, Team::new(job.warps, 1))
}

/// One cluster for each pair of columns.
pub fn apply_by_clusters<T: Element, const ROWS: usize>(job: Arguments<T>) {
    // The bound removes the code for a lone block.
    apply_by::<T, ROWS>(job, Team::new(job.warps, job.blocks.max(2)))
}

#[inline(always)]
fn apply_by<T: Element, const ROWS: usize>(job: Arguments<T>, mut team: Team<T>) {
    let (matrix, pair) = divide(team.index(), job.c.first.columns.div_ceil(2));
    let (tau, top) = (job.tau.matrix(matrix), team.place() * LANES * ROWS as u32);
    let (h, stages) = (Matrix { columns: tau.rows, ..job.h.matrix(matrix) }, tau.rows.div_ceil(FETCHED));
    let first_stage = dynamic_shared_mem::<Header<T>>().offset(1).cast::<WarpStage<T, ROWS>>().offset(team.warp);
    let stage = |turn: u32| first_stage.offset(turn % 2 * job.warps);
    // Q takes the reflectors last first.
    let ordered = |turn: u32, count: u32| if job.transposed != 0 { turn } else { count - 1 - turn };
    let start_stage = |turn: u32| {
        if turn < stages {
            fetch::<T, ROWS>(stage(turn), h, top, FETCHED * ordered(turn, stages));
        }
        commit_copies();
    };
    start_stage(0);

    let (mut c, mut largest) = ([[T::ZERO; 2]; ROWS], [T::Real::ZERO; 2]);
    let row = |r: usize| top + LANES * r as u32 + lane_id();
    for i in 0..2 * ROWS {
        c[i / 2][i % 2] = job.c.matrix(matrix).load_or_zero(row(i / 2), 2 * pair + i as u32 % 2);
        largest[i % 2] = largest[i % 2].larger(c[i / 2][i % 2].magnitude());
    }
    // Even lanes go on with the first column, and odd ones with the second.
    let (own, other) = if lane_id().is_multiple_of(2) { (largest[0], largest[1]) } else { (largest[1], largest[0]) };
    let larger = |size: T::Real, partner| size.larger(warp_shuffle_xor(size, partner));
    let size = Crew { size: LANES / 2, stride: 2 }.reduce(own.larger(warp_shuffle_xor(other, 1)), larger);
    let size = team.total(T::of_real(size), |a, b| T::of_real(a.real_part().larger(b.real_part())));
    let shifts =
        [0, 1].map(|lane| warp_shuffle_idx(Window::moderate::<T>().shift(exponent(size.real_part(), 0)), lane));
    for i in 0..2 * ROWS {
        c[i / 2][i % 2] = times_power(c[i / 2][i % 2], shifts[i % 2]);
    }

    for turn in rolled(0..stages) {
        let left = FETCHED * ordered(turn, stages);
        let scales = tau.load_or_zero(left + lane_id() % FETCHED, 0).conjugate_if(job.transposed != 0);
        sync_warp(); // Every lane has finished with the other stage.
        start_stage(turn + 1);
        wait_copies::<1>();
        sync_warp();
        for half in 0..2 {
            let first = 4 * ordered(half, 2);
            let (mut v, mut tau) = ([[T::ZERO; 4]; ROWS], [T::ZERO; 4]);
            for r in 0..ROWS {
                let stored = load_four(stage(turn).at(r as u32).at(lane_id()).cast::<T>().offset(first));
                for k in 0..4 {
                    let stored = core::hint::select_unpredictable(job.transposed != 0, stored[k], stored[3 - k]);
                    v[r][k] = if row(r) == left + first + ordered(k as u32, 4) { T::ONE } else { stored };
                }
            }
            for k in 0..4 {
                tau[k] = warp_shuffle_idx(scales, first + ordered(k as u32, 4));
            }
            reflect::<T, ROWS>(&mut c, v, tau, &mut team);
        }
    }
    for i in 0..2 * ROWS {
        let value = times_power(c[i / 2][i % 2], -shifts[i % 2]);
        job.out.matrix(matrix).store_inside(row(i / 2), 2 * pair + i as u32 % 2, value);
    }
}

/// Starts to copy a warp's rows of the reflectors from `left` on, with zeros on and above the diagonal.
#[inline(always)]
fn fetch<T: Element, const ROWS: usize>(stage: Shared<WarpStage<T, ROWS>>, h: Matrix<T>, top: u32, left: u32) {
    // The warp takes patches of 4 rows by 8 columns, which waste little of any layout's sectors.
    let (row, column) = (top + lane_id() / FETCHED, left + lane_id() % FETCHED);
    let (to, mut from) = (stage.cast::<Row<T>>().offset(row - top), h.at(row, column));
    let end = if column < h.columns { h.rows } else { 0 };
    for patch in 0..8 * ROWS as u32 {
        let wanted = (row + 4 * patch > column) & (row + 4 * patch < end);
        copy_async(to.offset(4 * patch).cast::<T>().offset(column - left), from, wanted);
        from = from.offset(4 * h.row_stride);
    }
}

/// Where the product of the reflectors `j < k` lies among the sums. Those with C come first.
const fn coupling(j: usize, k: usize) -> usize {
    8 + k * (k - 1) / 2 + j
}

/// Applies four reflectors in turn, of which `v` holds this thread's rows.
#[inline(always)]
fn reflect<T: Element, const ROWS: usize>(c: &mut [[T; 2]; ROWS], v: [[T; 4]; ROWS], tau: [T; 4], team: &mut Team<T>) {
    let mut sums = [T::ZERO; 16];
    for r in 0..ROWS {
        for k in 0..4 {
            for side in 0..2 {
                sums[2 * k + side] = v[r][k].conjugate().fma(c[r][side], sums[2 * k + side]);
            }
            for j in 0..k {
                sums[coupling(j, k)] = v[r][k].conjugate().fma(v[r][j], sums[coupling(j, k)]);
            }
        }
    }
    // At each level a lane passes half of its sums to a partner, and ends with the one of its own number.
    for level in 0..4 {
        let half = 8 >> level;
        for i in 0..half {
            let is_upper = lane_id() & half as u32 != 0;
            let (kept, passed) = if is_upper { (sums[i + half], sums[i]) } else { (sums[i], sums[i + half]) };
            sums[i] = kept + warp_shuffle_xor(passed, half as u32);
        }
    }
    let total = team.total(sums[0] + warp_shuffle_xor(sums[0], 16), |a, b| a + b);
    let mut weights = [[T::ZERO; 2]; 4];
    for k in 0..4 {
        let mut products = [0, 1].map(|side| warp_shuffle_idx(total, 2 * k as u32 + side));
        for j in 0..k {
            let coupling = warp_shuffle_idx(total, coupling(j, k) as u32);
            products = [0, 1].map(|side| coupling.fma(weights[j][side], products[side]));
        }
        weights[k] = products.map(|product| -tau[k] * product);
        for i in 0..2 * ROWS {
            c[i / 2][i % 2] = v[i / 2][k].fma(weights[k][i % 2], c[i / 2][i % 2]);
        }
    }
}
