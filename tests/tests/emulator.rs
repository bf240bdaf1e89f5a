//! The emulator catches planted faults, and passes the same kernels once they are mended.

use kernels_gpu::entry::{Grid, KernelInfo};
use kernels_gpu::field;
use kernels_gpu::hw::barrier::Barrier;
use kernels_gpu::hw::copy::{bulk_copy, commit_copies, copy_async, wait_copies};
use kernels_gpu::hw::global::Global;
use kernels_gpu::hw::math::Bf16;
use kernels_gpu::hw::shared::{Shared, dynamic_shared_mem};
use kernels_gpu::hw::thread::{block_idx_x, sync_threads, thread_idx_x};
use kernels_gpu::hw::warp::{sync_warp, warp_shuffle_xor};
use kernels_gpu::hw::wgmma::{self, Accumulator, Tile};
use kernels_gpu::hw::{Launch, emulate};

const THREADS: u32 = 128;

#[repr(C)]
struct Memory {
    tile: Tile<64>,
    values: [f32; THREADS as usize],
    barrier: Barrier,
}

#[repr(C, align(16))]
struct Data([f32; THREADS as usize]);

type Body = fn(Global<f32>, Shared<Memory>, bool);

/// Runs `body` on the numbers 0, 1, 2, …, with its fault planted or not.
fn run(body: Body, planted: bool, blocks: usize, seed: u64) -> Result<Vec<f32>, String> {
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
    let mut data = Data(std::array::from_fn(|i| i as f32));
    let start = (&raw mut data).expose_provenance() as u64;
    let arguments = (body, Global::<f32>::new(start), planted);
    let region = start..start + size_of::<Data>() as u64;
    let (arguments, regions) = ((&raw const arguments).cast(), std::slice::from_ref(&region));
    // SAFETY: the arguments and the region outlive the call.
    let outcome = unsafe { emulate(&Launch { kernel: &kernel, grid: Grid::blocks(blocks), arguments, regions, seed }) };
    outcome.map(|()| data.0.to_vec()).map_err(|fault| fault.to_string())
}

/// For every seed, the planted fault is reported with `cause`, and the mended kernel gives `expected`.
fn assert_caught(body: Body, cause: &str, expected: impl Fn(u32) -> u32) {
    for seed in 0..8 {
        let message = run(body, true, 1, seed).unwrap_err();
        assert!(message.contains(cause) && message.contains("emulator.rs"), "{message}");
        assert_eq!(run(body, false, 1, seed), Ok((0..THREADS).map(|i| expected(i) as f32).collect()));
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
        field!(memory.values).cast::<f32>().offset(thread_idx_x() + 3 * u32::from(planted)).store(7.0)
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

#[test]
fn a_product_read_before_its_wait() {
    let body: Body = |data, memory, planted| {
        const ONES: u32 = 0x3f80_3f80;
        for word in (thread_idx_x()..2048).step_by(THREADS as usize) {
            field!(memory.tile).cast::<u32>().offset(word).store(ONES);
        }
        sync_threads();
        let mut sums = Accumulator::<32>::unset();
        wgmma::fence();
        sums.multiply::<Bf16, false>([ONES; 4], field!(memory.tile).along_lines(0), false);
        wgmma::commit();
        if !planted {
            wgmma::wait::<0>();
        }
        data.offset(thread_idx_x()).store(sums.values()[0]);
    };
    assert_caught(body, "before the wait", |_| 16);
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
        assert!(run(body, true, 1, 0).unwrap().iter().all(|value| value.is_nan()));
        assert_eq!(run(body, false, 1, 0), Ok((0..THREADS).map(|i| i as f32).collect()));
    }
}

#[test]
fn blocks_that_all_wait_for_the_last_deadlock() {
    let body: Body = |data, _, _| match block_idx_x() {
        99 => data.cast::<u32>().release_add(1),
        _ => _ = data.cast::<u32>().wait_for(1),
    };
    assert!(run(body, true, 100, 0).unwrap_err().contains("deadlock"));
}

#[test]
fn the_seed_decides_the_order_of_warps() {
    let body: Body = |data, _, _| data.store(thread_idx_x() as f32);
    let last_writers: Vec<f32> = (0..16).map(|seed| run(body, true, 1, seed).unwrap()[0]).collect();
    assert!(last_writers.iter().any(|&writer| writer != last_writers[0]));
    assert_eq!(run(body, true, 1, 3).unwrap()[0], last_writers[3]);
}
