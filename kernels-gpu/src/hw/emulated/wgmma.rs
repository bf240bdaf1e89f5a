//! Warpgroup products. Each warp computes its own 16 rows.
//!
//! The sums are computed at once but may be read only after their wait, and the operands in shared memory count as
//! being read until then.

use super::machine::{fault, here};
use super::math::truncated;
use super::races::{Path, Use};
use super::sync::gather;
use crate::hw::math::Half;
use std::array;

/// One warp's products in flight.
#[derive(Default)]
pub struct Products {
    committed_groups: u64,
    finished_groups: u64,
    /// The group, address and size of each read of shared memory.
    reads: Vec<(u64, u32, usize)>,
}

fn products<'a>() -> &'a mut Products {
    let (cluster, thread) = here();
    &mut cluster.warps[thread / 32].products
}

#[track_caller]
pub fn fence() {
    gather((), |_| [(); 32]);
}

#[track_caller]
pub fn commit() {
    gather((), |_| {
        products().committed_groups += 1;
        [(); 32]
    });
}

#[track_caller]
pub fn wait<const PENDING: u32>() {
    gather((), |_| {
        let state = products();
        let finished = state.finished_groups.max(state.committed_groups.saturating_sub(PENDING.into()));
        state.finished_groups = finished;
        let over: Vec<_> = state.reads.extract_if(.., |read| read.0 < finished).collect();
        let (cluster, thread) = here();
        for (_, address, bytes) in over {
            cluster.shared_by(Path::Async, thread, cluster.rank(thread), address, bytes, Use::Read);
        }
        [(); 32]
    });
}

/// Marks the descriptor of an operand in the 32-byte swizzle.
const NARROW_LINES: u32 = 1 << 31;

/// The address of eight halves of a line.
fn run_address(descriptor: u32, line: u32, run: u32) -> u32 {
    let start = (descriptor & !NARROW_LINES) * 16 + run * 16;
    let (plain, period) = if descriptor & NARROW_LINES == 0 { (start + line * 128, 8) } else { (start + line * 32, 2) };
    plain ^ (plain / 128 % period * 16)
}

/// Reads `lines` lines of `halves` halves each, starting `first_line` lines after the descriptor's address.
fn read_lines<H: Half>(descriptor: u32, first_line: usize, lines: usize, halves: usize) -> Vec<f64> {
    let mut values = Vec::with_capacity(lines * halves);
    for line in first_line..first_line + lines {
        for run in 0..halves / 8 {
            let address = run_address(descriptor, line as u32, run as u32);
            let (cluster, thread) = here();
            let (words, _) =
                cluster.shared_by(Path::Async, thread, cluster.rank(thread), address, 16, Use::Read).as_chunks();
            values.extend(words.iter().flat_map(|word| H::unpack(u32::from_le_bytes(*word)).map(f64::from)));
            let state = products();
            state.reads.push((state.committed_groups, address, 16));
        }
    }
    values
}

/// The lanes' new sums, from `a` (16 × 16, row-major) and `b`.
fn product<H: Half, const N: usize>(a: &[f64], b: u32, transposed: bool, old: [[f32; N]; 32]) -> [[f32; N]; 32] {
    let b = if transposed {
        read_lines::<H>(b, 0, 16, 2 * N)
    } else {
        let columns = read_lines::<H>(b, 0, 2 * N, 16);
        (0..32 * N).map(|index| columns[index % (2 * N) * 16 + index / (2 * N)]).collect()
    };
    let mut sums = vec![0.0; 32 * N];
    for (row, sums) in sums.chunks_mut(2 * N).enumerate() {
        for (factor, b_row) in a[row * 16..][..16].iter().zip(b.chunks(2 * N)) {
            sums.iter_mut().zip(b_row).for_each(|(sum, b)| *sum += factor * b);
        }
    }
    array::from_fn(|lane| {
        array::from_fn(|i| {
            let (row, column) = (lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2 + i % 2);
            truncated(sums[row * 2 * N + column] + f64::from(old[lane][i]))
        })
    })
}

pub struct Registers<const N: usize> {
    sums: [f32; N],
    /// How many groups must have finished before the sums may be read.
    groups: u64,
}

impl<const N: usize> Registers<N> {
    pub fn new(sums: [f32; N]) -> Self {
        Registers { sums, groups: 0 }
    }

    pub fn unset() -> Self {
        Self::new([f32::NAN; N])
    }

    #[track_caller]
    pub fn values(&mut self) -> [f32; N] {
        if products().finished_groups < self.groups {
            fault("an accumulator was read before the wait for its product");
        }
        self.sums
    }

    /// The sums that a product adds to.
    fn start(&mut self, accumulate: bool) -> [f32; N] {
        self.groups = products().committed_groups + 1;
        if accumulate { self.sums } else { [0.0; N] }
    }

    #[inline(never)]
    #[track_caller]
    pub fn multiply<H: Half, const TRANSPOSED: bool>(&mut self, a: [u32; 4], b: u32, accumulate: bool) {
        self.sums = gather((a, self.start(accumulate)), |lanes| {
            let a: [f64; 256] = array::from_fn(|index| {
                let (row, column) = (index / 16, index % 16);
                H::unpack(lanes[row % 8 * 4 + column % 8 / 2].0[column / 8 * 2 + row / 8])[column % 2].into()
            });
            product::<H, N>(&a, b, TRANSPOSED, lanes.map(|lane| lane.1))
        });
    }

    #[inline(never)]
    #[track_caller]
    pub fn multiply_shared<H: Half, const NARROW: bool>(&mut self, a: u32, b: u32, accumulate: bool) {
        let [a, b] = [a, b].map(|start| if NARROW { start | NARROW_LINES } else { start });
        self.sums = gather(self.start(accumulate), |old| {
            let a = read_lines::<H>(a, here().1 / 32 % 4 * 16, 16, 16);
            product::<H, N>(&a, b, false, *old)
        });
    }
}
