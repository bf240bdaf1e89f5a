//! Applies the reflectors of a few leading columns, which an earlier launch has factored, to a strip as it arrives.
//!
//! Columns just beyond a multiple of 64 would be a strip of their own, which reads every V and takes the tensor cores as
//! long as a whole one. Peeled off the front instead, with as many rows, each costs a strip one reflector in plain f32.
//! Only lone blocks do this.

use super::layout::{Arriving, Memory, Place, SLOTS, THREADS, WIDTH};
use super::strip::{Strip, column, first_row, over_rows};
use crate::field;
use crate::hw::copy::copy_async;
use crate::hw::shared::Shared;
use crate::hw::thread::{rolled, thread_idx_x};
use crate::hw::warp::{lane_id, warp_shuffle_idx};
use crate::hw::wgmma::WARPGROUP_THREADS;
use crate::tile::{Matrix, Scalar};
use core::ops::Add;

/// The peeled columns of one matrix.
#[derive(Clone, Copy)]
pub struct Peel {
    pub count: u32,
    pub h: Matrix<f32>,
}

/// What a lane needs of the peeled row `lane % 4`.
pub struct Top {
    /// The row in this thread's two columns. Only the first warpgroup has it.
    row: [f32; 2],
    tau: f32,
}

impl Peel {
    /// Starts to copy the reflectors, from below the peeled rows. They arrive with the strip.
    pub fn fetch<const BLOCKS: u32>(self, memory: Shared<Memory>, place: Place<BLOCKS>) {
        let (arriving, below) = (memory.cast::<Arriving>(), self.h.from(self.count, 0));
        for i in rolled(0..self.count) {
            for pass in rolled(0..(place.chunks * WIDTH + THREADS - 1 - thread_idx_x()) / THREADS) {
                let row = pass * THREADS + thread_idx_x();
                copy_async(field!(arriving.reflectors).at(i).at(row), below.at(row, i), row < below.rows);
            }
        }
    }

    /// For the strip whose columns are the first of `a`.
    pub fn load_top(self, a: Matrix<f32>, tau: Matrix<f32>) -> Top {
        let row = [0, 1].map(|c| self.own_rows(a).load_or_zero(lane_id() % 4, column(c)));
        Top { row, tau: tau.top(self.count).load_or_zero(lane_id() % 4, 0) }
    }

    /// Reflects the strip and its peeled rows, and writes those, which are then rows of R, to `h`.
    pub fn reflect<const BLOCKS: u32>(
        self,
        memory: Shared<Memory>,
        place: Place<BLOCKS>,
        strip: &mut Strip,
        top: Top,
        h: Matrix<f32>,
    ) {
        let (arriving, row, mut rows) = (memory.cast::<Arriving>(), lane_id() % 4, top.row);
        for i in rolled(0..self.count) {
            let stored = self.h.at(row, i).load_if((row > i) & (row < self.own_rows(self.h).rows));
            let head = if row == i && thread_idx_x() < WARPGROUP_THREADS { 1.0 } else { stored };
            let tau = warp_shuffle_idx(top.tau, i);
            let v = |slot: usize, pair: usize| -> [f32; 2] {
                let row = place.local(slot as u32) * WIDTH + 8 * pair as u32 + first_row();
                field!(arriving.reflectors).at(i).at(row).cast().load()
            };
            let mut sums = [0.0; 4];
            for slot in 0..SLOTS {
                if place.slots_from(0).contains(&(slot as u32)) {
                    for pair in 0..8 {
                        let v = v(slot, pair);
                        (0..4).for_each(|k| sums[k] = v[k % 2].fma(strip.slots[slot][4 * pair + k], sums[k]));
                    }
                }
            }
            let sums = [0, 1].map(|c| head.fma(rows[c], sums[2 * c] + sums[2 * c + 1]));
            let weights = over_rows(place, field!(arriving.products).at(i), sums, f32::add).map(|sum| -tau * sum);
            rows = [0, 1].map(|c| head.fma(weights[c], rows[c]));
            for slot in 0..SLOTS {
                if place.slots_from(0).contains(&(slot as u32)) {
                    for pair in 0..8 {
                        let v = v(slot, pair);
                        for k in 0..4 {
                            strip.slots[slot][4 * pair + k] =
                                v[k % 2].fma(weights[k / 2], strip.slots[slot][4 * pair + k]);
                        }
                    }
                }
            }
        }
        (0..2).for_each(|c| self.own_rows(h).store_inside(row, column(c), rows[c]));
    }

    fn own_rows(self, matrix: Matrix<f32>) -> Matrix<f32> {
        matrix.top(if thread_idx_x() < WARPGROUP_THREADS { self.count } else { 0 })
    }
}
