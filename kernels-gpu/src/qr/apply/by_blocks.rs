//! A block holds two columns of C in its registers, with `ROWS` rows for each thread, and applies four reflectors at a time.
//!
//! One reduction gives their products with C and with each other. The weight of each then follows from those of the
//! ones before it: wₖ = −τₖ·(vₖᴴc + Σ vₖᴴvⱼ·wⱼ). Each warp fetches its own rows of H, eight columns ahead.

use super::Arguments;
use crate::field;
use crate::hw::copy::{commit_copies, copy_async, wait_copies};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads};
use crate::hw::warp::{LANES, lane_id, sync_warp, warp_id, warp_shuffle_idx, warp_shuffle_xor};
use crate::scaling::{Window, exponent, times_power};
use crate::tile::fragment::load_four;
use crate::tile::{Element, Matrix, Scalar, block, divide};

/// The reflectors of a stage.
const FETCHED: u32 = 8;

/// The padding puts the vectors of neighbouring rows in different banks.
#[repr(C)]
pub struct Row<T>([T; FETCHED as usize], [u32; 4]);

type WarpStage<T, const ROWS: usize> = [[Row<T>; LANES as usize]; ROWS];

#[repr(C)]
pub struct Memory<T, const WARPS: usize, const ROWS: usize> {
    stages: [[WarpStage<T, ROWS>; 2]; WARPS],
    /// Each warp's share of the products, for even and for odd reductions.
    sums: [[[T; 16]; WARPS]; 2],
    exponents: [[i32; 2]; WARPS],
}

#[doc(alias = "orm2r")]
pub fn apply<T: Element, const WARPS: usize, const ROWS: usize>(job: Arguments<T>) {
    let memory = dynamic_shared_mem::<Memory<T, WARPS, ROWS>>();
    let ((matrix, pair), warp) = (divide(block_idx_x(), job.c.first.columns.div_ceil(2)), warp_id());
    let (tau, top) = (job.tau.matrix(matrix), warp * LANES * ROWS as u32);
    let (h, stages) = (Matrix { columns: tau.rows, ..job.h.matrix(matrix) }, tau.rows.div_ceil(FETCHED));
    // Q takes the reflectors last first.
    let ordered = |turn: u32, count: u32| if job.transposed != 0 { turn } else { count - 1 - turn };
    let start_stage = |turn: u32| {
        if turn < stages {
            fetch::<T, ROWS>(field!(memory.stages).at(warp).at(turn % 2), h, top, FETCHED * ordered(turn, stages));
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
    let larger = |[a, b]: [i32; 2], [c, d]: [i32; 2]| [a.max(c), b.max(d)];
    let exponents = block::reduce(field!(memory.exponents), largest.map(|size| exponent(size, 0)), larger);
    let shifts = exponents.map(|exponent| Window::moderate::<T>().shift(exponent));
    for i in 0..2 * ROWS {
        c[i / 2][i % 2] = times_power(c[i / 2][i % 2], shifts[i % 2]);
    }

    for turn in rolled(0..stages) {
        let (stage, left) = (field!(memory.stages).at(warp).at(turn % 2), FETCHED * ordered(turn, stages));
        let scales = tau.load_or_zero(left + lane_id() % FETCHED, 0).conjugate_if(job.transposed != 0);
        sync_warp(); // Every lane has finished with the other stage.
        start_stage(turn + 1);
        wait_copies::<1>();
        sync_warp();
        for half in 0..2 {
            let first = 4 * ordered(half, 2);
            let (mut v, mut tau) = ([[T::ZERO; 4]; ROWS], [T::ZERO; 4]);
            for r in 0..ROWS {
                let stored = load_four(stage.at(r as u32).at(lane_id()).cast::<T>().offset(first));
                for k in 0..4 {
                    let stored = core::hint::select_unpredictable(job.transposed != 0, stored[k], stored[3 - k]);
                    v[r][k] = if row(r) == left + first + ordered(k as u32, 4) { T::ONE } else { stored };
                }
            }
            for k in 0..4 {
                tau[k] = warp_shuffle_idx(scales, first + ordered(k as u32, 4));
            }
            reflect::<T, WARPS, ROWS>(&mut c, v, tau, field!(memory.sums).at(half), warp);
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
fn reflect<T: Element, const WARPS: usize, const ROWS: usize>(
    c: &mut [[T; 2]; ROWS],
    v: [[T; 4]; ROWS],
    tau: [T; 4],
    shares: Shared<[[T; 16]; WARPS]>,
    warp: u32,
) {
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
    let mut total = sums[0] + warp_shuffle_xor(sums[0], 16);
    if WARPS > 1 {
        shares.at(warp).at(lane_id() % 16).store_if(lane_id() < 16, total);
        sync_threads();
        total = (0..WARPS as u32).fold(T::ZERO, |total, warp| total + shares.at(warp).at(lane_id() % 16).load());
    }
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
