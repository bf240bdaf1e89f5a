//! Runs each hardware primitive once and records what it gave, so that a GPU can be compared with the emulator.
//!
//! The operands of products are small integers, whose sums are exact in any order.

use crate::entry::Need;
use crate::field;
use crate::hw::barrier::{Barrier, publish_barriers};
use crate::hw::global::Global;
use crate::hw::math::{Bf16, F16, Half};
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::{cluster, copy, mma, warp, wgmma};
use crate::tile::{Element, Scalar};
use core::array::from_fn;

pub const THREADS: u32 = 128;
/// The blocks of a launch, which on Hopper are one cluster.
pub const BLOCKS: u32 = 2;
/// Room for one thread's records.
pub const RECORDS: u32 = 192;

/// What a record is of. A record is this index and a value.
#[derive(Clone, Copy, Debug)]
pub enum Primitive {
    Shuffle,
    Vote,
    Rounding,
    Arithmetic,
    QuickSingle,
    QuickDouble,
    Copy,
    WarpProduct,
    WarpgroupProduct,
    Cluster,
}

impl Primitive {
    /// In the order of their indices.
    pub const ALL: [Primitive; 10] = {
        use Primitive::*;
        [Shuffle, Vote, Rounding, Arithmetic, QuickSingle, QuickDouble, Copy, WarpProduct, WarpgroupProduct, Cluster]
    };

    /// By how much, relatively, the twins may differ.
    pub fn tolerance(self) -> f64 {
        match self {
            Primitive::QuickSingle => 4.0 * f64::from(f32::EPSILON),
            Primitive::QuickDouble => 4.0 * f64::EPSILON,
            _ => 0.0,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    /// Four random words for each thread.
    pub noise: Global<[u32; 4]>,
    pub records: Global<[f64; 2]>,
}

#[repr(C, align(1024))]
pub struct Memory {
    tile: wgmma::Tile<64>,
    words: [[u32; 4]; THREADS as usize],
    received: [u32; THREADS as usize],
    forwarded: [[u32; 4]; THREADS as usize],
    barriers: [Barrier; 2],
}

struct Recorder(Global<[f64; 2]>);

impl Recorder {
    fn new(records: Global<[f64; 2]>) -> Self {
        Recorder(records.offset(thread() * RECORDS))
    }

    fn add<V: Copy + Into<f64>, const N: usize>(&mut self, primitive: Primitive, values: [V; N]) {
        for value in values {
            self.0.store([f64::from(primitive as u32), value.into()]);
            self.0 = self.0.offset(1);
        }
    }
}

fn thread() -> u32 {
    block_idx_x() * THREADS + thread_idx_x()
}

/// An integer from −8 to 7, from four bits of `word`.
fn small(word: u32, place: usize) -> f32 {
    (word >> (4 * place) & 15) as f32 - 8.0
}

fn pairs<H: Half>(word: u32) -> [u32; 4] {
    from_fn(|i| H::pack(small(word, 2 * i), small(word, 2 * i + 1)))
}

/// The primitives of sm_80.
pub fn portable(Arguments { noise, records }: Arguments) {
    let (mut record, own) = (Recorder::new(records), noise.offset(thread()));
    let [a, b, c, d] = own.load();
    record.add(Primitive::Shuffle, [warp::warp_shuffle_idx(a, b % 32), warp::warp_shuffle_xor(a, 5), warp::warp_id()]);
    let votes = [sync_threads_or(thread() == 77).into(), warp::warp_ballot(a > b), warp::warp_max(c)];
    record.add(Primitive::Vote, votes);

    // From 2⁻²⁰ to 2¹², which takes fp16 into its subnormals.
    let [x, y] = [a, b].map(|word| f32::from_bits((107 << 23) + (word >> 4)));
    record.add(Primitive::Rounding, Bf16::unpack(Bf16::pack(x, -y)));
    record.add(Primitive::Rounding, F16::unpack(F16::pack(x, -y)));
    record.add(Primitive::Arithmetic, [x.fma(y, -(x * y)), x.square_root(), x / y]);
    record.add(Primitive::QuickSingle, [x.quick_reciprocal(), x.quick_inverse_root()]);
    let [x, y] = [f64::from(x) / 3.0, f64::from(y) / 7.0];
    record.add(Primitive::Arithmetic, [x.fma(y, -(x * y)), x.square_root(), x / y]);
    record.add(Primitive::QuickDouble, [x.quick_reciprocal(), x.quick_inverse_root()]);

    let memory = dynamic_shared_mem::<Memory>();
    let place = field!(memory.words).at(thread_idx_x());
    copy::copy_async(place, own, a > b);
    copy::commit_copies();
    copy::wait_copies::<0>();
    record.add(Primitive::Copy, place.load());

    let sums: [f32; 4] = from_fn(|i| small(d, i));
    record.add(Primitive::WarpProduct, half_product::<Bf16>(a, b, sums));
    record.add(Primitive::WarpProduct, half_product::<F16>(a, b, sums));
    // The low bits must be ignored, not rounded.
    let tf32 = |word, i| (small(word, i) + 0.5).to_bits() | c & 0x1fff;
    record.add(Primitive::WarpProduct, mma::mma_tf32(from_fn(|i| tf32(a, i)), from_fn(|i| tf32(b, i)), sums));
    record.add(Primitive::WarpProduct, mma::mma_f64(wide::<1>(a)[0], wide::<1>(b)[0], wide(d)));
}

fn half_product<H: Half>(a: u32, b: u32, sums: [f32; 4]) -> [f32; 4] {
    let [first, second, ..] = pairs::<H>(b);
    mma::mma_half::<H>(pairs::<H>(a), [first, second], sums)
}

fn wide<const N: usize>(word: u32) -> [f64; N] {
    from_fn(|i| small(word, i).into())
}

/// The primitives that Hopper adds.
pub fn hopper(Arguments { noise, records }: Arguments) {
    let mut record = Recorder::new(records);
    let words = noise.offset(thread()).load();
    record.add(Primitive::WarpProduct, mma::mma_f64_wide(wide(words[0]), wide(words[1]), wide(words[2])));

    let memory = dynamic_shared_mem::<Memory>();
    let [copied, sent] = [0, 1].map(|index| field!(memory.barriers).at(index));
    if thread_idx_x() == 0 {
        copied.init(1);
        sent.init(1);
        publish_barriers();
    }
    cluster::sync_cluster();
    if thread_idx_x() == 0 {
        copied.arrive_expecting(16 * THREADS);
        copy::bulk_copy(field!(memory.words).at(0), noise, 16 * THREADS, copied);
        sent.arrive_expecting(4 * THREADS + 16 * THREADS);
    }
    let (other, place) = (cluster::cluster_rank() ^ 1, field!(memory.received).at(thread_idx_x()));
    place.send_to(other, words[3], sent);
    copied.wait(0);
    if warp::elect_one() && thread_idx_x() < warp::LANES {
        field!(memory.forwarded).bulk_send_to(other, field!(memory.words), sent);
    }
    sent.wait_remote(0);
    record.add(Primitive::Copy, field!(memory.words).at(thread_idx_x()).load());
    record.add(Primitive::Cluster, field!(memory.forwarded).at(thread_idx_x()).load());
    cluster::sync_cluster();
    record.add(Primitive::Cluster, [place.load(), place.load_from(other), cluster::cluster_size()]);
    cluster::sync_cluster(); // The other block may still be reading.

    warpgroup_products(&mut record, field!(memory.tile), words);
}

fn warpgroup_products(record: &mut Recorder, tile: Shared<wgmma::Tile<64>>, words: [u32; 4]) {
    for (part, word) in (0..).zip(words) {
        let offset = wgmma::swizzled(thread_idx_x() / 2, thread_idx_x() % 2 * 32 + part * 8);
        tile.offset_bytes(offset).cast().store(pairs::<Bf16>(word));
    }
    copy::fence_async_shared();
    sync_threads();
    let a = pairs::<Bf16>(!words[0]);
    let mut sums: [wgmma::Accumulator<32>; 3] = from_fn(|_| wgmma::Accumulator::new([1.0; 32]));
    wgmma::fence();
    sums[0].multiply::<Bf16, false>(a, tile.along_lines(1), true);
    sums[1].multiply::<Bf16, true>(a, tile.across_lines(2), false);
    sums[2].multiply_shared::<Bf16>(tile.along_lines(0), tile.along_lines(3), true);
    wgmma::commit();
    wgmma::wait::<0>();
    for sums in &mut sums {
        record.add(Primitive::WarpgroupProduct, sums.values());
    }
}

crate::entry::kernels! {
    /// The probes. They take no matrices, and are listed under f32.
    pub fn instances -> Arguments {
        f32 {
            probe_portable: threads THREADS, blocks 1, shared Memory => portable;
            probe_hopper: threads THREADS, blocks 1, shared Memory,
                needs &[Need::Cluster(BLOCKS as usize), Need::BulkCopies, Need::Wgmma, Need::WideF64] => hopper;
        }
    }
}
