//! Warp-wide products.

use crate::hw::math::Half;
use core::arch::asm;

#[repr(C)]
struct Two<T>(T, T);

#[repr(C)]
struct Four<T>(T, T, T, T);

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.mma.m16n8k16.row.col.bf16"]
    safe fn mma_bf16(a0: u32, a1: u32, a2: u32, a3: u32, b0: u32, b1: u32, s: f32, t: f32, u: f32, v: f32)
    -> Four<f32>;
    #[link_name = "llvm.nvvm.mma.m16n8k8.row.col.tf32"]
    safe fn mma_tf32(a0: u32, a1: u32, a2: u32, a3: u32, b0: u32, b1: u32, s: f32, t: f32, u: f32, v: f32)
    -> Four<f32>;
    #[link_name = "llvm.nvvm.mma.m8n8k4.row.col.f64"]
    safe fn mma_f64(a: f64, b: f64, s: f64, t: f64) -> Two<f64>;
    #[link_name = "llvm.nvvm.mma.m16n8k8.row.col.f64"]
    safe fn mma_wide(a0: f64, a1: f64, a2: f64, a3: f64, b0: f64, b1: f64, s: f64, t: f64, u: f64, v: f64)
    -> Four<f64>;
}

#[inline(always)]
pub fn half<H: Half>(a: [u32; 4], b: [u32; 2], [mut s, mut t, mut u, mut v]: [f32; 4]) -> [f32; 4] {
    if H::IS_BF16 {
        Four(s, t, u, v) = mma_bf16(a[0], a[1], a[2], a[3], b[0], b[1], s, t, u, v);
    } else {
        // The intrinsic takes vectors, which rustc cannot pass on this target.
        unsafe {
            asm!(
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
                "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg32) s, inout(reg32) t, inout(reg32) u, inout(reg32) v,
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg32) b[0], in(reg32) b[1],
                options(nomem, nostack),
            );
        }
    }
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
