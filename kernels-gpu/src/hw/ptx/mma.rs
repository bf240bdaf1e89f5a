//! Warp-wide products.

use crate::hw::math::Half;

#[repr(C)]
struct Two<T>(T, T);

#[repr(C)]
struct Four<T>(T, T, T, T);

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.mma.m16n8k16.row.col.bf16"]
    safe fn mma_bf16(a0: u32, a1: u32, a2: u32, a3: u32, b0: u32, b1: u32, s: f32, t: f32, u: f32, v: f32)
    -> Four<f32>;
    #[link_name = "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"]
    safe fn mma_f16(a0: H2, a1: H2, a2: H2, a3: H2, b0: H2, b1: H2, s: f32, t: f32, u: f32, v: f32) -> Four<f32>;
    #[link_name = "llvm.nvvm.mma.m16n8k8.row.col.tf32"]
    safe fn mma_tf32(a0: u32, a1: u32, a2: u32, a3: u32, b0: u32, b1: u32, s: f32, t: f32, u: f32, v: f32)
    -> Four<f32>;
    #[link_name = "llvm.nvvm.mma.m8n8k4.row.col.f64"]
    safe fn mma_f64(a: f64, b: f64, s: f64, t: f64) -> Two<f64>;
    #[link_name = "llvm.nvvm.mma.m16n8k8.row.col.f64"]
    safe fn mma_wide(a0: f64, a1: f64, a2: f64, a3: f64, b0: f64, b1: f64, s: f64, t: f64, u: f64, v: f64)
    -> Four<f64>;
}

/// LLVM's `<2 x half>`.
#[repr(simd)]
struct H2([f16; 2]);

#[inline(always)]
pub fn half<H: Half>(a: [u32; 4], b: [u32; 2], [s, t, u, v]: [f32; 4]) -> [f32; 4] {
    // SAFETY: both types are four bytes, and any bits are valid.
    let pair = |word: u32| unsafe { core::mem::transmute::<u32, H2>(word) };
    let Four(s, t, u, v) = if H::IS_BF16 {
        mma_bf16(a[0], a[1], a[2], a[3], b[0], b[1], s, t, u, v)
    } else {
        mma_f16(pair(a[0]), pair(a[1]), pair(a[2]), pair(a[3]), pair(b[0]), pair(b[1]), s, t, u, v)
    };
    [s, t, u, v]
}

#[inline(always)]
pub fn tf32(a: [u32; 4], b: [u32; 2], [s, t, u, v]: [f32; 4]) -> [f32; 4] {
    let Four(s, t, u, v) = mma_tf32(a[0], a[1], a[2], a[3], b[0], b[1], s, t, u, v);
    [s, t, u, v]
}

#[inline(always)]
pub fn double(a: f64, b: f64, [s, t]: [f64; 2]) -> [f64; 2] {
    let Two(s, t) = mma_f64(a, b, s, t);
    [s, t]
}

#[inline(always)]
pub fn double_wide(a: [f64; 4], b: [f64; 2], [s, t, u, v]: [f64; 4]) -> [f64; 4] {
    let Four(s, t, u, v) = mma_wide(a[0], a[1], a[2], a[3], b[0], b[1], s, t, u, v);
    [s, t, u, v]
}
