//! Products of one warp on the tensor cores (`mma.sync`). All 32 lanes must make each call together.
//!
//! Each call returns `sums + a·b`. Lane `4·g + t` holds the sums at `(g, 2t)`, `(g, 2t + 1)`, `(g + 8, 2t)` and
//! `(g + 8, 2t + 1)`. The even entries of its `a` lie in row `g` and the odd ones in row `g + 8`, its `b` lies in
//! column `g`, and `a[2i]`, `a[2i + 1]` and `b[i]` share their inner indices. Sums in f32 are rounded toward zero.

use super::math::Half;
use super::twin::mma as twin;

/// 16 × 16 times 16 × 8, with two 16-bit numbers to a word.
#[inline(always)]
#[track_caller]
pub fn mma_half<H: Half>(a: [u32; 4], b: [u32; 2], sums: [f32; 4]) -> [f32; 4] {
    twin::half::<H>(a, b, sums)
}

/// 16 × 8 times 8 × 8. The operands are the bits of f32 numbers, of which the last 13 are ignored.
#[inline(always)]
#[track_caller]
pub fn mma_tf32(a: [u32; 4], b: [u32; 2], sums: [f32; 4]) -> [f32; 4] {
    twin::tf32(a, b, sums)
}

/// 8 × 4 times 4 × 8: row `g` alone, and one inner index for each lane.
#[inline(always)]
#[track_caller]
pub fn mma_f64(a: f64, b: f64, sums: [f64; 2]) -> [f64; 2] {
    twin::double(a, b, sums)
}

/// 16 × 8 times 8 × 8, at twice the rate of [`mma_f64`]. Hopper only.
#[inline(always)]
#[track_caller]
pub fn mma_f64_wide(a: [f64; 4], b: [f64; 2], sums: [f64; 4]) -> [f64; 4] {
    twin::double_wide(a, b, sums)
}
