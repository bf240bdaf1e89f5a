//! Asynchronous copies from global to shared memory.

use super::Plain;
use super::barrier::Barrier;
use super::global::Global;
use super::shared::Shared;
use super::twin::asynchronous as twin;

/// Starts to copy 4, 8 or 16 bytes (`cp.async`). Unless `wanted`, it writes zeros and reads nothing.
/// `from` is not conjugated.
#[inline(always)]
#[track_caller]
pub fn copy_async<T: Plain>(to: Shared<T>, from: Global<T>, wanted: bool) {
    const { assert!(matches!(size_of::<T>(), 4 | 8 | 16)) };
    twin::copy_async(to.address(), from.address(), size_of::<T>(), wanted);
}

/// Closes the group of this thread's copies since the last call.
#[inline(always)]
pub fn commit_copies() {
    twin::commit_copies();
}

/// Waits for all but the last `PENDING` groups of this thread's copies. Other threads need a barrier after it.
#[inline(always)]
#[track_caller]
pub fn wait_copies<const PENDING: u32>() {
    twin::wait_copies::<PENDING>();
}

/// Starts to copy `bytes` bytes, which count towards `barrier`. Addresses and size are multiples of 16. Hopper only.
#[inline(always)]
#[track_caller]
pub fn bulk_copy<T>(to: Shared<T>, from: Global<T>, bytes: u32, barrier: Shared<Barrier>) {
    twin::bulk_copy(to.address(), from.address(), bytes, barrier.address());
}

/// Hints that `bytes` bytes should come into L2. Address and size are multiples of 16. Hopper only.
#[inline(always)]
#[track_caller]
pub fn bulk_prefetch<T>(from: Global<T>, bytes: u32) {
    twin::bulk_prefetch(from.address(), bytes);
}

/// Orders this thread's ordinary accesses to shared memory before later `wgmma` and bulk copies. Hopper only.
#[inline(always)]
pub fn fence_async_shared() {
    twin::fence_async_shared();
}

/// Orders the ordinary writes to global memory that this thread has made or acquired before later bulk copies.
/// Hopper only.
#[inline(always)]
pub fn fence_async_global() {
    twin::fence_async_global();
}
