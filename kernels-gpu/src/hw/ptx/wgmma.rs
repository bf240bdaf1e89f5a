//! Warpgroup products. LLVM has no intrinsic for the product itself, but it always stands between convergent ones.

use crate::hw::math::Half;
use core::arch::asm;
use seq_macro::seq;

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.wgmma.fence.sync.aligned"]
    pub safe fn fence();
    #[link_name = "llvm.nvvm.wgmma.commit_group.sync.aligned"]
    pub safe fn commit();
    #[link_name = "llvm.nvvm.wgmma.wait_group.sync.aligned"]
    safe fn wait_group(pending: u64);
}

#[inline(always)]
pub fn wait<const PENDING: u32>() {
    wait_group(PENDING as u64);
}

/// Completes a descriptor: groups of eight lines lie 1024 bytes apart, in the 128-byte swizzle.
#[inline(always)]
fn descriptor(start: u32) -> u64 {
    let descriptor;
    unsafe {
        asm!(
            "mov.b64 {}, {{{}, 0x40000040}};",
            out(reg64) descriptor, in(reg32) start + (1 << 16), options(pure, nomem, nostack),
        );
    }
    descriptor
}

/// Completes a descriptor: groups of eight lines lie 256 bytes apart, in the 32-byte swizzle.
#[inline(always)]
fn narrow_descriptor(start: u32) -> u64 {
    u64::from(start & 0x3fff) | 1 << 16 | (256 / 16) << 32 | 3 << 62
}

/// One product into `$sums`, with the operands after the accumulator written as `$tail`.
macro_rules! product {
    ($half:ident, $sums:expr, $accumulate:expr, $tail:literal, $($operands:tt)*) => {
        match (N, $half::IS_BF16) {
            (32, true) => product!(@ 32 "64k16.f32.bf16.bf16", $sums, $accumulate, $tail, $($operands)*),
            (32, false) => product!(@ 32 "64k16.f32.f16.f16", $sums, $accumulate, $tail, $($operands)*),
            (64, true) => product!(@ 64 "128k16.f32.bf16.bf16", $sums, $accumulate, $tail, $($operands)*),
            (64, false) => product!(@ 64 "128k16.f32.f16.f16", $sums, $accumulate, $tail, $($operands)*),
            (_, true) => product!(@ 128 "256k16.f32.bf16.bf16", $sums, $accumulate, $tail, $($operands)*),
            (_, false) => product!(@ 128 "256k16.f32.f16.f16", $sums, $accumulate, $tail, $($operands)*),
        }
    };
    (@ $count:tt $shape:literal, $sums:expr, $accumulate:expr, $tail:literal, $($operands:tt)*) => {{
        let sums: &mut [f32] = $sums;
        seq!(I in 1..$count {
            unsafe {
                asm!(
                    concat!(
                        "{{ .reg .pred p; setp.ne.u32 p, {accumulate}, 0; wgmma.mma_async.sync.aligned.m64n", $shape,
                        " {{{}", #(", {}",)* "}}, ", $tail, "; }}",
                    ),
                    inout(reg32) sums[0], #(inout(reg32) sums[I],)*
                    accumulate = in(reg32) u32::from($accumulate), $($operands)*, options(nostack),
                )
            }
        })
    }};
}

pub struct Registers<const N: usize>([f32; N]);

impl<const N: usize> Registers<N> {
    #[inline(always)]
    pub fn new(values: [f32; N]) -> Self {
        let mut registers = Registers(values);
        registers.pin();
        registers
    }

    #[inline(always)]
    pub fn unset() -> Self {
        let mut values = [0.0; N];
        for i in 0..N {
            unsafe { asm!("// {}", out(reg32) values[i], options(nostack)) };
        }
        Registers(values)
    }

    #[inline(always)]
    pub fn values(&mut self) -> [f32; N] {
        self.pin();
        self.0
    }

    /// Keeps LLVM from moving an access to the registers across a fence or a wait.
    #[inline(always)]
    fn pin(&mut self) {
        for i in 0..N {
            unsafe { asm!("// {}", inout(reg32) self.0[i], options(nostack)) };
        }
    }

    #[inline(always)]
    pub fn multiply<H: Half, const TRANSPOSED: bool>(&mut self, a: [u32; 4], b: u32, accumulate: bool) {
        product!(
            H, &mut self.0, accumulate, "{{{a0}, {a1}, {a2}, {a3}}}, {b}, p, 1, 1, {transposed}",
            a0 = in(reg32) a[0], a1 = in(reg32) a[1], a2 = in(reg32) a[2], a3 = in(reg32) a[3],
            b = in(reg64) descriptor(b), transposed = const TRANSPOSED as u32
        );
    }

    #[inline(always)]
    pub fn multiply_shared<H: Half, const NARROW: bool>(&mut self, a: u32, b: u32, accumulate: bool) {
        let descriptor = if NARROW { narrow_descriptor } else { descriptor };
        product!(
            H, &mut self.0, accumulate, "{a}, {b}, p, 1, 1, 0, 0",
            a = in(reg64) descriptor(a), b = in(reg64) descriptor(b)
        );
    }
}
