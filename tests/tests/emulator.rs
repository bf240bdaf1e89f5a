//! The emulator catches planted faults, and passes the same kernels once they are mended.

use kernels_gpu::entry::{Grid, KernelInfo};
use kernels_gpu::field;
use kernels_gpu::handoff::{Progress, Tickets, poll};
use kernels_gpu::hw::barrier::Barrier;
use kernels_gpu::hw::cluster::{cluster_rank, sync_cluster};
use kernels_gpu::hw::copy::{bulk_copy, commit_copies, copy_async, fence_async_shared, wait_copies};
use kernels_gpu::hw::global::Global;
use kernels_gpu::hw::math::Bf16;
use kernels_gpu::hw::shared::{Shared, dynamic_shared_mem};
use kernels_gpu::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use kernels_gpu::hw::warp::{sync_warp, warp_shuffle_xor};
use kernels_gpu::hw::wgmma::{self, Accumulator, Tile};
use kernels_gpu::hw::{Launch, emulate};
use std::mem::offset_of;

const THREADS: u32 = 128;

#[repr(C)]
struct Memory {
    tile: Tile<64>,
    values: [f32; THREADS as usize],
    ticket: u32,
    barrier: Barrier,
}

#[repr(C, align(16))]
struct Data {
    counters: [u32; 4],
    values: [f32; THREADS as usize],
}

type Body = fn(Global<f32>, Shared<Memory>, bool);

/// Runs `body` on the numbers 0, 1, 2, …, with its fault planted or not.
fn run(body: Body, planted: bool, grid: Grid, seed: u64) -> Result<Vec<f32>, String> {
    let kernel = KernelInfo {
        name: "test",
        needs: &[],
        threads: THREADS,
        blocks_per_multiprocessor: 1,
        shared_bytes: size_of::<Memory>() as u32,
        run_thread: |arguments| {
            // SAFETY: the launch below passes this tuple.
            let (body, data, planted) = unsafe { *arguments.cast::<(Body, Global<f32>, bool)>() };
            body(data, dynamic_shared_mem(), planted)
        },
    };
    let mut data = Data { counters: [0; 4], values: std::array::from_fn(|i| i as f32) };
    let start = (&raw mut data).expose_provenance() as u64;
    let arguments = (body, Global::<f32>::new(start + offset_of!(Data, values) as u64), planted);
    let region = start..start + size_of::<Data>() as u64;
    let (arguments, regions) = ((&raw const arguments).cast(), std::slice::from_ref(&region));
    // SAFETY: the arguments and the region outlive the call.
    let outcome = unsafe { emulate(&Launch { kernel: &kernel, grid, arguments, regions, seed }) };
    outcome.map(|()| data.values.to_vec()).map_err(|fault| fault.to_string())
}

/// For every seed, the planted fault is reported with `cause`, and the mended kernel gives `expected`.
fn assert_caught(body: Body, cause: &str, expected: impl Fn(u32) -> u32) {
    assert_caught_in(Grid::blocks(1), body, cause, expected);
}

fn assert_caught_in(grid: Grid, body: Body, cause: &str, expected: impl Fn(u32) -> u32) {
    for seed in 0..8 {
        let message = run(body, true, grid, seed).unwrap_err();
        assert!(message.contains(cause) && message.contains("emulator.rs"), "{message}");
        assert_eq!(run(body, false, grid, seed), Ok((0..THREADS).map(|i| expected(i) as f32).collect()));
    }
}

fn exchange(data: Global<f32>, memory: Shared<Memory>, partner: u32, barrier: impl Fn()) {
    let me = thread_idx_x();
    field!(memory.values).at(me).store(data.offset(me).load());
    barrier();
    data.offset(me).store(field!(memory.values).at(me ^ partner).load());
}

#[test]
fn a_race_between_warps() {
    let body: Body =
        |data, memory, planted| exchange(data, memory, 32, || if planted { sync_warp() } else { sync_threads() });
    assert_caught(body, "race", |i| i ^ 32);
}

#[test]
fn a_race_between_lanes_that_only_shuffle() {
    let body: Body = |data, memory, planted| {
        exchange(data, memory, 1, || if planted { _ = warp_shuffle_xor(0u32, 1) } else { sync_warp() })
    };
    assert_caught(body, "race", |i| i ^ 1);
}

#[test]
fn an_overrun_of_global_memory() {
    assert_caught(|data, _, planted| data.offset(thread_idx_x() + u32::from(planted)).store(7.0), "overrun", |_| 7);
}

#[test]
fn an_overrun_of_shared_memory() {
    let body: Body = |_, memory, planted| {
        field!(memory.values).cast::<f32>().offset(thread_idx_x() + 5 * u32::from(planted)).store(7.0)
    };
    assert_caught(body, "overrun", |i| i);
}

#[test]
fn a_misaligned_vector() {
    assert_caught(|data, _, planted| _ = data.offset(planted).cast::<[f32; 4]>().load(), "misaligned", |i| i);
}

#[test]
fn a_barrier_that_a_warp_skips() {
    let body: Body = |_, _, planted| {
        if !planted || thread_idx_x() >= 32 {
            sync_threads();
        }
    };
    assert_caught(body, "divergent barrier", |i| i);
}

#[test]
fn a_barrier_in_both_arms_of_a_branch() {
    #[expect(clippy::if_same_then_else)]
    let body: Body = |_, _, planted| {
        if planted && thread_idx_x().is_multiple_of(2) {
            sync_threads()
        } else {
            sync_threads()
        };
    };
    assert_caught(body, "divergent barrier", |i| i);
}

/// Fills a tile with ones, and multiplies it by ones.
fn multiply_ones(data: Global<f32>, memory: Shared<Memory>, fences: bool, waits: bool) {
    const ONES: u32 = 0x3f80_3f80;
    for word in (thread_idx_x()..2048).step_by(THREADS as usize) {
        field!(memory.tile).cast::<u32>().offset(word).store(ONES);
    }
    if fences {
        fence_async_shared();
    }
    sync_threads();
    let mut sums = Accumulator::<32>::unset();
    wgmma::fence();
    sums.multiply::<Bf16, false>([ONES; 4], field!(memory.tile).along_lines(0), false);
    wgmma::commit();
    if waits {
        wgmma::wait::<0>();
    }
    data.offset(thread_idx_x()).store(sums.values()[0]);
}

#[test]
fn a_product_read_before_its_wait() {
    assert_caught(|data, memory, planted| multiply_ones(data, memory, true, !planted), "before the wait", |_| 16);
}

#[test]
fn a_product_of_stores_that_were_not_fenced() {
    assert_caught(|data, memory, planted| multiply_ones(data, memory, !planted, true), "no proxy fence", |_| 16);
}

#[test]
fn a_bulk_copy_over_loads_that_were_not_fenced() {
    let body: Body = |data, memory, planted| {
        let (staged, barrier) = (field!(memory.values).at(thread_idx_x()), field!(memory.barrier));
        if thread_idx_x() == 0 {
            barrier.init(1);
        }
        staged.load();
        if !planted {
            fence_async_shared();
        }
        sync_threads();
        if thread_idx_x() == 0 {
            barrier.arrive_expecting(4 * THREADS);
            bulk_copy(staged, data, 4 * THREADS, barrier);
        }
        barrier.wait(0);
    };
    assert_caught(body, "no proxy fence", |i| i);
}

#[test]
fn a_copy_lands_only_at_its_wait() {
    let by_thread: Body = |data, memory, planted| {
        let (mine, staged) = (data.offset(thread_idx_x()), field!(memory.values).at(thread_idx_x()));
        copy_async(staged, mine, true);
        commit_copies();
        if !planted {
            wait_copies::<0>();
        }
        mine.store(staged.load());
    };
    let in_bulk: Body = |data, memory, planted| {
        if thread_idx_x() == 0 {
            field!(memory.barrier).init(1);
            field!(memory.barrier).arrive_expecting(4 * THREADS);
            bulk_copy(field!(memory.values).at(0), data, 4 * THREADS, field!(memory.barrier));
        }
        sync_threads();
        if !planted {
            field!(memory.barrier).wait(0);
        }
        data.offset(thread_idx_x()).store(field!(memory.values).at(thread_idx_x()).load());
    };
    for body in [by_thread, in_bulk] {
        assert!(run(body, true, Grid::blocks(1), 0).unwrap().iter().all(|value| value.is_nan()));
        assert_eq!(run(body, false, Grid::blocks(1), 0), Ok((0..THREADS).map(|i| i as f32).collect()));
    }
}

/// One of four counters, which start at zero.
fn counter(data: Global<f32>, index: i32) -> Global<u32> {
    data.cast().offset(index - 4)
}

fn ticket(data: Global<f32>, memory: Shared<Memory>) -> u32 {
    Tickets(counter(data, 3)).renumber_block(field!(memory.ticket))
}

/// A link in the chain from one block's stores to another's reads.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    BarrierBefore,
    Release,
    Acquire,
    BarrierAfter,
    ProxyFence,
}

/// The ways to read global memory.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Load,
    Copy,
    Bulk,
}

/// The first block doubles the numbers, and the second adds 1 to them.
fn hand_over(data: Global<f32>, memory: Shared<Memory>, way: Way, missing: Option<Link>) {
    let (me, has, progress) = (thread_idx_x(), |link| missing != Some(link), Progress(counter(data, 0)));
    let (mine, staged, barrier) = (data.offset(me), field!(memory.values).at(me), field!(memory.barrier));
    if ticket(data, memory) == 0 {
        mine.store(2.0 * me as f32);
        if has(Link::BarrierBefore) {
            sync_threads()
        } else {
            sync_warp()
        }
        if me == 0 {
            if has(Link::Release) { progress.publish(1) } else { _ = progress.0.fetch_add(1) }
        }
        return;
    }
    if me < 32 && !has(Link::Acquire) {
        poll(0, |&seen| seen == 0, || progress.0.peek_if(true));
    } else if me == 0 && way == Way::Bulk && has(Link::ProxyFence) {
        progress.wait_to_bulk_copy(1);
    } else if me == 0 {
        progress.wait_for(1);
    }
    if me == 0 && way == Way::Bulk {
        barrier.init(1);
        barrier.arrive_expecting(4 * THREADS);
        bulk_copy(staged, data, 4 * THREADS, barrier);
    }
    if has(Link::BarrierAfter) {
        sync_threads()
    } else {
        sync_warp()
    }
    match way {
        Way::Load => staged.store(mine.load()),
        Way::Copy => copy_async(staged, mine, true),
        Way::Bulk => barrier.wait(0),
    }
    commit_copies();
    wait_copies::<0>();
    mine.store(staged.load() + 1.0);
}

/// Checks that each way of reading needs the link. The report names a read, so the stores that follow cannot be its
/// cause.
macro_rules! assert_needed {
    ($link:ident, $($way:ident),*) => {$(
        let body: Body = |data, memory, planted| hand_over(data, memory, Way::$way, planted.then_some(Link::$link));
        assert_caught_in(Grid::blocks(2), body, "race on global", |i| 2 * i + 1);
        assert!((0..8).any(|seed| run(body, true, Grid::blocks(2), seed).unwrap_err().contains("this Read")));
    )*};
}

#[test]
fn a_missing_release() {
    assert_needed!(Release, Load, Copy, Bulk);
}

#[test]
fn a_missing_acquire() {
    assert_needed!(Acquire, Load, Copy, Bulk);
}

#[test]
fn a_missing_barrier_before_the_release() {
    assert_needed!(BarrierBefore, Load, Copy, Bulk);
}

#[test]
fn a_missing_barrier_after_the_acquire() {
    assert_needed!(BarrierAfter, Load, Copy);
}

#[test]
fn a_missing_fence_before_a_bulk_copy() {
    assert_needed!(ProxyFence, Bulk);
}

#[test]
fn a_release_for_lanes_that_only_shuffle() {
    let body: Body = |data, memory, planted| {
        let (me, progress) = (thread_idx_x(), Progress(counter(data, 0)));
        if ticket(data, memory) == 0 {
            data.offset(me).store(7.0);
            if planted {
                _ = warp_shuffle_xor(0u32, 1)
            } else {
                sync_warp()
            }
            if me.is_multiple_of(32) {
                progress.publish(1);
            }
        } else {
            progress.wait_for(THREADS / 32);
            data.offset(me).load();
        }
    };
    assert_caught_in(Grid::blocks(2), body, "race on global", |_| 7);
}

#[test]
fn two_blocks_that_write_the_same_words() {
    let body: Body = |data, _, planted| {
        data.offset(thread_idx_x()).store_if(planted || thread_idx_x() % 2 == block_idx_x(), 7.0);
    };
    assert_caught_in(Grid::blocks(2), body, "and this Write", |_| 7);
}

#[test]
fn a_broken_chain_of_three_blocks() {
    // The last block waits only for the middle one, which touches no data.
    let body: Body = |data, memory, planted| {
        let (mine, [first, second]) = (data.offset(thread_idx_x()), [0, 1].map(|i| Progress(counter(data, i))));
        match ticket(data, memory) {
            0 => {
                mine.store(7.0);
                first.publish(1);
            }
            1 => {
                _ = if planted {
                    poll(0, |&seen| seen < THREADS, || first.0.peek_if(true))
                } else {
                    first.wait_for(THREADS)
                };
                second.publish(1);
            }
            _ => {
                second.wait_for(THREADS);
                mine.store(mine.load() + 1.0);
            }
        }
    };
    assert_caught_in(Grid::blocks(3), body, "race on global", |_| 8);
}

#[test]
fn a_release_that_skips_its_counting_barrier() {
    let body: Body = |data, memory, planted| {
        let (mine, barrier, progress) =
            (data.offset(thread_idx_x()), field!(memory.barrier), Progress(counter(data, 0)));
        if thread_idx_x() == 0 {
            barrier.init(THREADS);
        }
        if ticket(data, memory) == 1 {
            progress.wait_for(1);
            return mine.store(mine.load() + 1.0);
        }
        mine.store(7.0);
        barrier.arrive();
        if thread_idx_x() == 0 {
            if !planted {
                barrier.wait(0);
            }
            progress.publish(1);
        }
    };
    assert_caught_in(Grid::blocks(2), body, "race on global", |_| 8);
}

#[test]
fn a_release_that_skips_its_cluster_barrier() {
    let body: Body = |data, _, planted| {
        let (mine, progress) = (data.offset(thread_idx_x()), Progress(counter(data, 0)));
        mine.store_if(block_idx_x() == 1, 7.0);
        if planted {
            sync_threads()
        } else {
            sync_cluster()
        }
        if block_idx_x() == 0 && thread_idx_x() == 0 {
            progress.publish(1);
        } else if block_idx_x() == 2 {
            progress.wait_for(1);
            mine.store(mine.load() + 1.0);
        }
    };
    assert_caught_in(Grid::clusters(2, 2), body, "race on global", |_| 8);
}

#[test]
fn a_wait_for_another_block_at_the_scope_of_this_one() {
    let body: Body = |data, memory, planted| {
        let (place, barrier) = (field!(memory.values).at(thread_idx_x()), field!(memory.barrier));
        if thread_idx_x() == 0 {
            barrier.init(1);
            barrier.arrive_expecting(4 * THREADS);
        }
        sync_cluster();
        place.send_to(cluster_rank() ^ 1, 7.0, barrier);
        if planted {
            barrier.wait(0)
        } else {
            barrier.wait_remote(0)
        }
        data.offset(thread_idx_x()).store_if(cluster_rank() == 0, place.load());
        sync_cluster();
    };
    assert_caught_in(Grid::clusters(1, 2), body, "scope", |_| 7);
}

#[test]
fn blocks_that_wait_in_the_order_of_their_indices_deadlock() {
    let body: Body = |data, memory, planted| {
        let (turn, progress) = (if planted { block_idx_x() } else { ticket(data, memory) }, Progress(counter(data, 0)));
        if thread_idx_x() == 0 {
            progress.wait_for(turn);
            progress.publish(1);
        }
    };
    assert_caught_in(Grid::blocks(20), body, "deadlock", |i| i);
}

#[test]
fn the_seed_decides_the_order_of_warps() {
    let body: Body = |data, _, _| data.post_if(true, thread_idx_x() as f32);
    let last_writers: Vec<f32> = (0..16).map(|seed| run(body, true, Grid::blocks(1), seed).unwrap()[0]).collect();
    assert!(last_writers.iter().any(|&writer| writer != last_writers[0]));
    assert_eq!(run(body, true, Grid::blocks(1), 3).unwrap()[0], last_writers[3]);
}
