//! Arithmetic and conversions.

use core::arch::asm;
use core::intrinsics;

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.rcp.approx.ftz.f"]
    pub safe fn reciprocal_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.rsqrt.approx.ftz.f"]
    pub safe fn rsqrt_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.rcp.approx.ftz.d"]
    pub safe fn rough_reciprocal_f64(x: f64) -> f64;
    #[link_name = "llvm.nvvm.rsqrt.approx.ftz.d"]
    pub safe fn rough_rsqrt_f64(x: f64) -> f64;
    #[link_name = "llvm.nvvm.rsqrt.approx.d"]
    pub safe fn rsqrt_f64(x: f64) -> f64;
}

/// Division has a branch for subnormals, which would keep ptxas from overlapping it with anything.
#[inline(always)]
pub fn reciprocal_f64(x: f64) -> f64 {
    let rough = rough_reciprocal_f64(x);
    let error = fma_f64(-x, rough, 1.0);
    // The 20 correct bits become 60. The estimate is already right where x is zero or infinite.
    if error.abs() < 0.5 { fma_f64(fma_f64(error, error, error), rough, rough) } else { rough }
}

#[inline(always)]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    intrinsics::fmaf32(a, b, c)
}

#[inline(always)]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    intrinsics::fmaf64(a, b, c)
}

#[inline(always)]
pub fn sqrt_f32(x: f32) -> f32 {
    intrinsics::sqrtf32(x)
}

#[inline(always)]
pub fn sqrt_f64(x: f64) -> f64 {
    intrinsics::sqrtf64(x)
}

#[inline(always)]
pub fn select(condition: bool, yes: f32, no: f32) -> f32 {
    let chosen;
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {3}, 0; selp.f32 {0}, {1}, {2}, p; }}",
            out(reg32) chosen, in(reg32) yes, in(reg32) no, in(reg32) u32::from(condition),
            options(pure, nomem, nostack),
        );
    }
    chosen
}

macro_rules! pack {
    ($name:ident, $instruction:literal) => {
        #[inline(always)]
        pub fn $name(first: f32, second: f32) -> u32 {
            let pair;
            // The instruction puts its first source in the high half.
            unsafe {
                asm!(
                    concat!($instruction, " {}, {}, {};"),
                    out(reg32) pair, in(reg32) second, in(reg32) first, options(pure, nomem, nostack),
                );
            }
            pair
        }
    };
}

pack!(pack_bf16, "cvt.rn.bf16x2.f32");
pack!(pack_f16, "cvt.rn.f16x2.f32");

#[inline(always)]
pub fn unpack_f16(pair: u32) -> [f32; 2] {
    let (first, second);
    unsafe {
        asm!(
            "{{ .reg .b16 low, high; mov.b32 {{low, high}}, {2}; cvt.f32.f16 {0}, low; cvt.f32.f16 {1}, high; }}",
            out(reg32) first, out(reg32) second, in(reg32) pair, options(pure, nomem, nostack),
        );
    }
    [first, second]
}
