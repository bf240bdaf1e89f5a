//! `log det(L·Lᵀ) = 2·Σ log |lᵢᵢ|`, with a warp to each matrix.
//!
//! The diagonal is multiplied up in f64 with the exponent kept apart, so nothing overflows and one logarithm is enough.

use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_shuffle_xor};
use crate::tile::{Batch, Element, Scalar};
use core::f64::consts::{LN_2, SQRT_2};

pub const THREADS: u32 = 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub l: Batch<T>,
    pub out: Batch<T::Real>,
}

/// `fraction · 2^exponent`. The fraction lies within a factor of √2 of 1, unless it is zero or not finite.
#[derive(Clone, Copy)]
struct Wide {
    fraction: f64,
    exponent: f64,
}

impl Wide {
    fn new(fraction: f64, exponent: f64) -> Wide {
        // The second round finishes what the clamp in `power_of_two` leaves of a subnormal or huge number.
        (0..2).fold(Wide { fraction, exponent }, |Wide { fraction, exponent }, _| {
            let scale = f64::power_of_two(-(fraction * SQRT_2).exponent());
            Wide { fraction: fraction * scale, exponent: exponent - f64::from(scale.exponent()) }
        })
    }

    fn times(self, other: Wide) -> Wide {
        Wide::new(self.fraction * other.fraction, self.exponent + other.exponent)
    }

    /// By the series `log f = 2·(s + s³/3 + …)` in `s = (f − 1)/(f + 1)`, where `s² < 0.03`.
    fn logarithm(self) -> f64 {
        if self.fraction == 0.0 {
            return f64::NEG_INFINITY;
        }
        if !self.fraction.is_finite() {
            return self.fraction;
        }
        let s = (self.fraction - 1.0) / (self.fraction + 1.0);
        let series = (0..11).rev().fold(0.0, |sum: f64, term| sum.fma(s * s, 2.0 / f64::from(2 * term + 1)));
        self.exponent.fma(LN_2, s * series)
    }
}

pub fn log_determinant<T: Element>(Arguments { l, out }: Arguments<T>) {
    let index = block_idx_x() * (THREADS / LANES) + thread_idx_x() / LANES;
    if index >= l.count {
        return;
    }
    let l = l.matrix(index);
    let mut product = Wide::new(1.0, 0.0);
    for row in (lane_id()..l.rows).step_by(LANES as usize) {
        product = product.times(Wide::new(l.at(row, row).load().converted::<T::Wide>().signed_size().abs(), 0.0));
    }
    for level in 0..5 {
        let [fraction, exponent] = warp_shuffle_xor([product.fraction, product.exponent], 1 << level);
        product = product.times(Wide { fraction, exponent });
    }
    out.matrix(index).origin.store_if(lane_id() == 0, T::Real::from_f64(2.0 * product.logarithm()));
}
