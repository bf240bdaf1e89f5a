//! Warp-wide products, summed in f64.

use super::math::truncated;
use super::sync::gather;
use crate::hw::math::Half;
use std::array::from_fn;

/// One lane's operands and sums: its values of rows `g` and `g + 8`, and of column `g`.
#[derive(Clone, Copy)]
struct Lane<const DEPTH: usize> {
    rows: [[f64; DEPTH]; 2],
    column: [f64; DEPTH],
    sums: [f64; 4],
}

#[track_caller]
fn multiply<const DEPTH: usize>(mine: Lane<DEPTH>) -> [f64; 4] {
    gather(mine, |lanes| {
        let mut products = [[0.0; 8]; 16];
        for t in 0..4 {
            for k in 0..DEPTH {
                let factors: [f64; 8] = from_fn(|g| lanes[4 * g + t].column[k]);
                for (row, products) in products.iter_mut().enumerate() {
                    let value = lanes[row % 8 * 4 + t].rows[row / 8][k];
                    products.iter_mut().zip(factors).for_each(|(sum, factor)| *sum += value * factor);
                }
            }
        }
        from_fn(|lane| from_fn(|i| lanes[lane].sums[i] + products[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]))
    })
}

#[inline(never)]
#[track_caller]
pub fn half<H: Half>(a: [u32; 4], b: [u32; 2], sums: [f32; 4]) -> [f32; 4] {
    let values = |first, second| {
        let ([p, q], [r, s]) = (H::unpack(first), H::unpack(second));
        [p, q, r, s].map(f64::from)
    };
    let rows = [values(a[0], a[2]), values(a[1], a[3])];
    multiply(Lane { rows, column: values(b[0], b[1]), sums: sums.map(f64::from) }).map(truncated)
}

#[inline(never)]
#[track_caller]
pub fn tf32(a: [u32; 4], b: [u32; 2], sums: [f32; 4]) -> [f32; 4] {
    let value = |bits: u32| f64::from(f32::from_bits(bits & !0x1fff));
    double_wide(a.map(value), b.map(value), sums.map(f64::from)).map(truncated)
}

#[inline(never)]
#[track_caller]
pub fn double(a: f64, b: f64, [s, t]: [f64; 2]) -> [f64; 2] {
    let [s, t, ..] = multiply(Lane { rows: [[a], [0.0]], column: [b], sums: [s, t, 0.0, 0.0] });
    [s, t]
}

#[inline(never)]
#[track_caller]
pub fn double_wide(a: [f64; 4], b: [f64; 2], sums: [f64; 4]) -> [f64; 4] {
    multiply(Lane { rows: [[a[0], a[2]], [a[1], a[3]]], column: b, sums })
}
