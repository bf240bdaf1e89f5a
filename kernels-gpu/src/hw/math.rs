//! Arithmetic instructions, and the 16-bit types of the tensor cores.

use super::twin::math as twin;
pub use twin::{fma_f32, fma_f64, reciprocal_f32, reciprocal_f64, rsqrt_f32, rsqrt_f64, sqrt_f32, sqrt_f64};

/// Chooses between two registers. LLVM would turn an `if` between two elements of an array into a computed index, which
/// sends the array to local memory.
#[inline(always)]
pub fn select(condition: bool, yes: f32, no: f32) -> f32 {
    twin::select(condition, yes, no)
}
/// One instruction each, good to 20 bits, for normal numbers.
pub use twin::{rough_reciprocal_f64, rough_rsqrt_f64};

/// A 16-bit floating-point type. Values travel in pairs, the first in the low half of a word.
pub trait Half: Copy + 'static {
    const IS_BF16: bool;
    /// Rounds two numbers to nearest.
    fn pack(first: f32, second: f32) -> u32;
    fn unpack(pair: u32) -> [f32; 2];
}

/// 8 bits of precision, with the range of f32.
#[derive(Clone, Copy)]
pub struct Bf16;

/// 11 bits of precision, from 2⁻¹⁴ to 65504.
#[derive(Clone, Copy)]
pub struct F16;

impl Half for Bf16 {
    const IS_BF16: bool = true;

    #[inline(always)]
    fn pack(first: f32, second: f32) -> u32 {
        twin::pack_bf16(first, second)
    }

    #[inline(always)]
    fn unpack(pair: u32) -> [f32; 2] {
        [f32::from_bits(pair << 16), f32::from_bits(pair & 0xffff_0000)]
    }
}

impl Half for F16 {
    const IS_BF16: bool = false;

    #[inline(always)]
    fn pack(first: f32, second: f32) -> u32 {
        twin::pack_f16(first, second)
    }

    #[inline(always)]
    fn unpack(pair: u32) -> [f32; 2] {
        twin::unpack_f16(pair)
    }
}
