//! The hardware layer: threads, memory, barriers and tensor cores.
//!
//! The modules here give each primitive its type and its contract. `ptx/` implements them with instructions, and its
//! twin `emulated/` on a CPU. Names follow `cuda_std` where it has one.
//!
//! # Safety
//!
//! Loads and stores are not marked `unsafe`, yet on a GPU nothing checks them: [`Global::new`](global::Global::new)
//! takes any address. This crate is therefore sound only as the `host` package uses it, where a kernel is reached
//! through an `unsafe` launch alone. Three things keep its accesses in bounds:
//!
//! 1. The caller of `Plan::run`, which is `unsafe`, promises that each pointer addresses memory of the planned layout.
//!    `run` sees only addresses, and cannot check that. The safe interface keeps the promise by owning its buffers.
//! 2. A planner gives a kernel only views within those layouts and the workspace.
//! 3. A kernel stays within its views, and is free of races.
//!
//! The compiler proves neither of the last two. They are tested: the emulator checks every access of the same plans and
//! kernels, and `check` surrounds the GPU's buffers with guards.

pub mod barrier;
pub mod cluster;
pub mod copy;
pub mod global;
pub mod math;
pub mod mma;
pub mod shared;
pub mod thread;
pub mod warp;
pub mod wgmma;

#[cfg(target_arch = "nvptx64")]
mod ptx;
#[cfg(target_arch = "nvptx64")]
use ptx as twin;

#[cfg(not(target_arch = "nvptx64"))]
mod emulated;
#[cfg(not(target_arch = "nvptx64"))]
use emulated as twin;
#[cfg(not(target_arch = "nvptx64"))]
pub use emulated::scheduler::{Fault, Launch, emulate};

/// Data that one instruction moves: 2, 4, 8 or 16 bytes, at an address that is a multiple of that size. Plain loads,
/// stores and shuffles also take 32 bytes, as two such vectors.
///
/// # Safety
/// The type has no padding, and any bits are a valid value.
pub unsafe trait Plain: Copy + 'static {
    /// Whether an address of this type may be [conjugated](global::Global::conjugated).
    const HAS_CONJUGATE: bool = false;

    /// The value that passes through such an address.
    #[inline(always)]
    fn seen_through(self, _is_conjugated: bool) -> Self {
        self
    }
}

// SAFETY: numbers, and arrays of them, have no padding and no invalid values.
unsafe impl Plain for u16 {}
unsafe impl Plain for u32 {}
unsafe impl Plain for i32 {}
unsafe impl Plain for u64 {}
unsafe impl Plain for i64 {}
unsafe impl Plain for f32 {}
unsafe impl Plain for f64 {}
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// Callers ask in a `const` block, so that a narrower type's code never holds the other case. If LLVM had to remove it,
/// it would shape the loops around the access less well.
const fn has_two_vectors<T>() -> bool {
    size_of::<T>() > 16
}

/// The bytes of `value` as `N` words, padded with zeros.
#[inline(always)]
fn to_words<T: Plain, const N: usize>(value: T) -> [u32; N] {
    check_fit::<T, N>();
    let mut words = [0; N];
    // SAFETY: `T` fits, and has no padding.
    unsafe { words.as_mut_ptr().cast::<T>().write_unaligned(value) };
    words
}

/// The inverse of [`to_words`].
#[inline(always)]
fn from_words<T: Plain, const N: usize>(words: [u32; N]) -> T {
    check_fit::<T, N>();
    // SAFETY: `T` is no larger than the words, and any bits are valid.
    unsafe { words.as_ptr().cast::<T>().read_unaligned() }
}

#[inline(always)]
fn check_fit<T, const N: usize>() {
    const { assert!(matches!(size_of::<T>(), 2 | 4 | 8 | 16 | 32)) };
    // Constants are evaluated even in the branch that a type does not take, so this cannot be asserted in one.
    assert!(const { size_of::<T>() <= 4 * N });
}

#[inline(always)]
fn to_vectors<T: Plain>(value: T) -> [[u32; 4]; 2] {
    let [a, b, c, d, e, f, g, h] = to_words(value);
    [[a, b, c, d], [e, f, g, h]]
}

#[inline(always)]
fn from_vectors<T: Plain>([[a, b, c, d], [e, f, g, h]]: [[u32; 4]; 2]) -> T {
    from_words([a, b, c, d, e, f, g, h])
}
