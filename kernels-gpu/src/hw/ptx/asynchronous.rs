//! Counting barriers, and the asynchronous writes that they count.

use super::memory::remote;
use core::arch::asm;

/// Each attempt sleeps for a time that the hardware chooses; this many take seconds at the least.
const MOST_ATTEMPTS: u32 = 1 << 27;

macro_rules! instruction {
    ($($arguments:tt)*) => {
        unsafe { asm!($($arguments)*, options(nostack)) }
    };
}

#[inline(always)]
pub fn init_barrier(barrier: u32, arrivals: u32) {
    instruction!("mbarrier.init.shared::cta.b64 [{}], {};", in(reg32) barrier, in(reg32) arrivals);
}

#[inline(always)]
pub fn publish_barriers() {
    instruction!("fence.mbarrier_init.release.cluster;");
    fence_async_shared();
}

#[inline(always)]
pub fn arrive(barrier: u32) {
    instruction!("mbarrier.arrive.shared::cta.b64 _, [{}];", in(reg32) barrier);
}

#[inline(always)]
pub fn arrive_expecting(barrier: u32, bytes: u32) {
    instruction!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(reg32) barrier, in(reg32) bytes);
}

#[inline(always)]
pub fn wait_barrier<const CLUSTER: bool>(barrier: u32, parity: u32) {
    macro_rules! wait {
        ($scope:literal) => {
            instruction!(
                "{{ .reg .pred p; .reg .b32 attempts;",
                concat!("mbarrier.try_wait.parity", $scope, ".shared::cta.b64 p, [{barrier}], {parity};"),
                "@p bra done; mov.u32 attempts, 0;",
                concat!("again: mbarrier.try_wait.parity", $scope, ".shared::cta.b64 p, [{barrier}], {parity};"),
                "@p bra done; add.u32 attempts, attempts, 1; setp.lt.u32 p, attempts, {most}; @p bra again; trap;",
                "done: }}",
                barrier = in(reg32) barrier, parity = in(reg32) parity, most = const MOST_ATTEMPTS
            )
        };
    }
    if CLUSTER { wait!(".acquire.cluster") } else { wait!(".acquire.cta") }
}

#[inline(always)]
pub fn poll_barrier(barrier: u32, parity: u32) {
    instruction!(
        "{{ .reg .pred p; .reg .b32 attempts; mov.u32 attempts, 0;",
        "again: mbarrier.test_wait.parity.shared.b64 p, [{barrier}], {parity}; @p bra done; nanosleep.u32 20;",
        "add.u32 attempts, attempts, 1; setp.lt.u32 p, attempts, {most}; @p bra again; trap;",
        "done: }}",
        barrier = in(reg32) barrier, parity = in(reg32) parity, most = const 8 * MOST_ATTEMPTS
    );
}

#[inline(always)]
pub fn arrive_after_copies(barrier: u32) {
    instruction!("cp.async.mbarrier.arrive.noinc.shared.b64 [{}];", in(reg32) barrier);
}

#[inline(always)]
pub fn copy_async(to: u32, from: u64, bytes: usize, wanted: bool) {
    let read = if wanted { bytes as u32 } else { 0 };
    match bytes {
        4 => instruction!("cp.async.ca.shared.global [{}], [{}], 4, {};", in(reg32) to, in(reg64) from, in(reg32) read),
        8 => instruction!("cp.async.ca.shared.global [{}], [{}], 8, {};", in(reg32) to, in(reg64) from, in(reg32) read),
        _ => {
            instruction!("cp.async.cg.shared.global [{}], [{}], 16, {};", in(reg32) to, in(reg64) from, in(reg32) read)
        }
    }
}

#[inline(always)]
pub fn commit_copies() {
    instruction!("cp.async.commit_group;");
}

#[inline(always)]
pub fn wait_copies<const PENDING: u32>() {
    instruction!("cp.async.wait_group {};", const PENDING);
}

#[inline(always)]
pub fn bulk_copy(to: u32, from: u64, bytes: u32, barrier: u32) {
    instruction!(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
        in(reg32) to, in(reg64) from, in(reg32) bytes, in(reg32) barrier
    );
}

#[inline(always)]
pub fn bulk_prefetch(from: u64, bytes: u32) {
    instruction!("cp.async.bulk.prefetch.L2.global [{}], {};", in(reg64) from, in(reg32) bytes);
}

#[inline(always)]
pub fn bulk_send(rank: u32, to: u32, from: u32, bytes: u32, barrier: u32) {
    instruction!(
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
        in(reg32) remote(rank, to), in(reg32) from, in(reg32) bytes, in(reg32) remote(rank, barrier)
    );
}

#[inline(always)]
pub fn send(rank: u32, to: u32, bytes: usize, words: [u32; 4], barrier: u32) {
    let (to, barrier) = (remote(rank, to), remote(rank, barrier));
    macro_rules! send {
        ($shape:literal, $($index:literal)*) => {
            instruction!(
                concat!("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes", $shape, ", [{barrier}];"),
                $(in(reg32) words[$index],)* to = in(reg32) to, barrier = in(reg32) barrier
            )
        };
    }
    match bytes {
        4 => send!(".b32 [{to}], {}", 0),
        8 => send!(".v2.b32 [{to}], {{{}, {}}}", 0 1),
        _ => send!(".v4.b32 [{to}], {{{}, {}, {}, {}}}", 0 1 2 3),
    }
}

#[inline(always)]
pub fn fence_async_shared() {
    instruction!("fence.proxy.async.shared::cta;");
}

#[inline(always)]
pub fn fence_async_global() {
    instruction!("fence.proxy.async.global;");
}
