//! Asynchronous copies from global to shared memory.

use super::Plain;
use super::barrier::Barrier;
use super::global::Global;
use super::shared::Shared;
use super::twin::asynchronous as twin;

/// Starts to copy 4, 8 or 16 bytes (`cp.async`). Unless `wanted`, it writes zeros and reads nothing.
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

pub fn copy_hinted(to: Shared<[u32; 4]>, from: Global<[u32; 4]>, policy: u64) {
    #[cfg(target_arch = "nvptx64")]
    unsafe {
        core::arch::asm!("cp.async.cg.shared.global.L2::cache_hint [{}], [{}], 16, {};", in(reg32) to.address(), in(reg64) from.address(), in(reg64) policy, options(nostack))
    };
    #[cfg(not(target_arch = "nvptx64"))]
    {
        let _ = policy;
        copy_async(to, from, true);
    }
}
pub fn bulk_hinted<T>(to: Shared<T>, from: Global<T>, bytes: u32, barrier: Shared<Barrier>, policy: u64) {
    #[cfg(target_arch = "nvptx64")]
    unsafe {
        core::arch::asm!("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [{}], [{}], {}, [{}], {};", in(reg32) to.address(), in(reg64) from.address(), in(reg32) bytes, in(reg32) barrier.address(), in(reg64) policy, options(nostack))
    };
    #[cfg(not(target_arch = "nvptx64"))]
    {
        let _ = policy;
        bulk_copy(to, from, bytes, barrier);
    }
}
pub fn store_hinted(to: Global<f32>, wanted: bool, value: f32, policy: u64) {
    #[cfg(target_arch = "nvptx64")]
    unsafe {
        core::arch::asm!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; @p st.global.L2::cache_hint.b32 [{}], {}, {}; }}", in(reg32) u32::from(wanted), in(reg64) to.address(), in(reg32) value, in(reg64) policy, options(nostack))
    };
    #[cfg(not(target_arch = "nvptx64"))]
    {
        let _ = policy;
        to.store_if(wanted, value);
    }
}
