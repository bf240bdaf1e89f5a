//! Arithmetic and conversions. The approximate instructions are modelled as correctly rounded.

use half::{bf16, f16};

fn flushed(x: f32) -> f32 {
    if x.is_subnormal() { 0.0f32.copysign(x) } else { x }
}

pub fn reciprocal_f32(x: f32) -> f32 {
    flushed(1.0 / flushed(x))
}

pub fn rsqrt_f32(x: f32) -> f32 {
    rsqrt_f64(flushed(x).into()) as f32
}

pub fn reciprocal_f64(x: f64) -> f64 {
    let flushed = |x: f64| if x.is_subnormal() { 0f64.copysign(x) } else { x };
    flushed(1.0 / flushed(x))
}

pub fn rsqrt_f64(x: f64) -> f64 {
    1.0 / x.sqrt()
}

#[inline]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

#[inline]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}

#[inline]
pub fn select(condition: bool, yes: f32, no: f32) -> f32 {
    if condition { yes } else { no }
}

pub fn sqrt_f32(x: f32) -> f32 {
    x.sqrt()
}

pub fn sqrt_f64(x: f64) -> f64 {
    x.sqrt()
}

#[inline(never)]
pub fn pack_bf16(first: f32, second: f32) -> u32 {
    u32::from(bf16::from_f32(first).to_bits()) | u32::from(bf16::from_f32(second).to_bits()) << 16
}

#[inline(never)]
pub fn pack_f16(first: f32, second: f32) -> u32 {
    u32::from(f16::from_f32(first).to_bits()) | u32::from(f16::from_f32(second).to_bits()) << 16
}

#[inline(never)]
pub fn unpack_f16(pair: u32) -> [f32; 2] {
    [pair as u16, (pair >> 16) as u16].map(|bits| f16::from_bits(bits).to_f32())
}

/// Rounds toward zero, as the tensor cores round their sums.
pub fn truncated(sum: f64) -> f32 {
    let nearest = sum as f32;
    let overshot = nearest.is_finite() && f64::from(nearest).abs() > sum.abs();
    f32::from_bits(nearest.to_bits() - u32::from(overshot))
}

/// The rough instructions read and write only the upper word of an f64.
fn upper_word(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 32 << 32)
}

pub fn rough_reciprocal_f64(x: f64) -> f64 {
    upper_word(1.0 / upper_word(x))
}

pub fn rough_rsqrt_f64(x: f64) -> f64 {
    upper_word(rsqrt_f64(upper_word(x)))
}
