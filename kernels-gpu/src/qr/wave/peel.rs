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
use crate::hw::warp::lane_id;
use crate::tile::{Matrix, Scalar};
use core::ops::Add;

/// The peeled columns of one matrix.
#[derive(Clone, Copy)]
pub struct Peel {
    pub count: u32,
    /// The whole matrix's H and τ.
    pub h: Matrix<f32>,
    pub tau: Matrix<f32>,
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

    /// The peeled rows of the strip whose columns are the first of `a`. Each quad of the first warpgroup has one a lane.
    pub fn load_rows<const BLOCKS: u32>(self, place: Place<BLOCKS>, a: Matrix<f32>) -> [f32; 2] {
        [0, 1].map(|c| self.own_rows(place, a).load_or_zero(lane_id() % 4, column(c)))
    }

    /// Reflects the strip and its peeled `rows`, and writes those, which are then rows of R, to `h`.
    pub fn reflect<const BLOCKS: u32>(
        self,
        memory: Shared<Memory>,
        place: Place<BLOCKS>,
        strip: &mut Strip,
        mut rows: [f32; 2],
        h: Matrix<f32>,
    ) {
        let (arriving, row) = (memory.cast::<Arriving>(), lane_id() % 4);
        for i in rolled(0..self.count) {
            let (tau, stored) = (self.tau.at(i, 0).load(), self.own_rows(place, self.h).load_or_zero(row, i));
            let head = if row > i { stored } else { f32::from(row == i && place.warpgroup() == 0) };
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
        (0..2).for_each(|c| self.own_rows(place, h).store_inside(row, column(c), rows[c]));
    }

    fn own_rows<const BLOCKS: u32>(self, place: Place<BLOCKS>, matrix: Matrix<f32>) -> Matrix<f32> {
        matrix.top(if place.warpgroup() == 0 { self.count } else { 0 })
    }
}
