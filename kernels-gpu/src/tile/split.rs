//! An f32 as the sum of two 16-bit numbers, so that `x·y ≈ hi·hi + hi·lo + lo·hi` runs on the tensor cores.

use crate::hw::math::Half;

/// Two neighbouring numbers, split. Each word holds the first in its low 16 bits.
#[derive(Clone, Copy, Default)]
pub struct SplitPair {
    pub high: u32,
    pub low: u32,
}

/// Splits two numbers. With [`F16`](crate::hw::math::F16) the caller has scaled them into that type's range.
#[inline(always)]
pub fn split<H: Half>(first: f32, second: f32) -> SplitPair {
    let high = H::pack(first, second);
    let rounded = H::unpack(high);
    SplitPair { high, low: H::pack(first - rounded[0], second - rounded[1]) }
}
