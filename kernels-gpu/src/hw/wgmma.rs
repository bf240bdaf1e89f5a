//! Asynchronous tensor-core products of a warpgroup: four warps, the first at a multiple of four. Hopper only.
//!
//! One instruction adds `A·B` to an accumulator, where A is 64 × 16 and B is 16 × 2N. The order is [`fence`],
//! products, [`commit`], [`wait`], and only then [`Accumulator::values`].
//!
//! With `g = lane / 4` and `t = lane % 4`, warp `w` holds the rows `16w + g` and `16w + g + 8`:
//! - accumulator register `4i + 2r + e` is row `16w + g + 8r`, column `8i + 2t + e`;
//! - register `2i + r` of A is row `16w + g + 8r`, columns `8i + 2t` and the next.
//!
//! So eight accumulator registers, packed in order, are an A operand.

use super::math::Half;
use super::shared::Shared;
use super::twin::wgmma as twin;

pub const WARPGROUP_THREADS: u32 = 128;

/// `LINES` lines of 64 halves, in the 128-byte swizzle. It must lie at a multiple of 1024 bytes in shared memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tile<const LINES: usize>([[u32; 32]; LINES]);

/// The byte offset in a [`Tile`] of the half `index` of `line`. Runs of eight halves stay together.
#[inline(always)]
pub fn swizzled(line: u32, index: u32) -> u32 {
    line * 128 + ((index * 2) ^ (line % 8 * 16))
}

/// An operand in shared memory. Unless `TRANSPOSED`, the inner dimension runs along the tile's lines.
#[derive(Clone, Copy)]
pub struct Descriptor<const TRANSPOSED: bool>(u32);

impl<const TRANSPOSED: bool> Descriptor<TRANSPOSED> {
    /// The same part of a tile that lies `count` values of `T` further on. This is quicker than a new descriptor.
    #[inline(always)]
    pub fn offset<T>(self, count: u32) -> Self {
        Descriptor(self.0 + count * (size_of::<T>() as u32 / 16))
    }
}

impl<const LINES: usize> Shared<Tile<LINES>> {
    /// The halves `16·step..16·step + 16` of each line: a line is a row of A, or a column of B.
    #[inline(always)]
    pub fn along_lines(self, step: u32) -> Descriptor<false> {
        Descriptor(self.descriptor_start() + step * 2)
    }

    /// The lines `16·step..16·step + 16`, each a row of a B of 64 columns.
    #[inline(always)]
    pub fn across_lines(self, step: u32) -> Descriptor<true> {
        Descriptor(self.descriptor_start() + step * 128)
    }

    /// In a cluster, the high bits of an address name the block.
    #[inline(always)]
    fn descriptor_start(self) -> u32 {
        (self.address() & 0x3ffff) / 16
    }
}

/// A thread's `N` registers of a 64 × 2N sum, where `N` is 32, 64 or 128.
pub struct Accumulator<const N: usize>(twin::Registers<N>);

impl<const N: usize> Accumulator<N> {
    #[inline(always)]
    pub fn new(values: [f32; N]) -> Self {
        Accumulator(twin::Registers::new(values))
    }

    /// An accumulator whose first product must not accumulate. It saves the instructions that would clear it.
    #[inline(always)]
    pub fn unset() -> Self {
        Accumulator(twin::Registers::unset())
    }

    /// The sums, after a [`wait`] has covered every product into them.
    #[inline(always)]
    #[track_caller]
    pub fn values(&mut self) -> [f32; N] {
        self.0.values()
    }

    /// Starts `self = a·b`, plus the old value if `accumulate`. `a` was computed before the last [`fence`].
    #[inline(always)]
    #[track_caller]
    pub fn multiply<H: Half, const TRANSPOSED: bool>(
        &mut self,
        a: [u32; 4],
        b: Descriptor<TRANSPOSED>,
        accumulate: bool,
    ) {
        const { assert!(N == 32 || (!TRANSPOSED && matches!(N, 64 | 128))) };
        self.0.multiply::<H, TRANSPOSED>(a, b.0, accumulate);
    }

    /// Like [`multiply`](Self::multiply), with A in shared memory too.
    #[inline(always)]
    #[track_caller]
    pub fn multiply_shared<H: Half>(&mut self, a: Descriptor<false>, b: Descriptor<false>, accumulate: bool) {
        const { assert!(matches!(N, 32 | 64 | 128)) };
        self.0.multiply_shared::<H, false>(a.0, b.0, accumulate);
    }

    /// Like [`multiply_shared`](Self::multiply_shared), for operands whose lines hold only the 16 halves of this step.
    ///
    /// The lines follow each other from a multiple of 256 bytes. In the last four of each eight,
    /// the two runs of eight halves change places (the 32-byte swizzle).
    #[inline(always)]
    #[track_caller]
    pub fn multiply_narrow<H: Half>(&mut self, a: Shared<H>, b: Shared<H>, accumulate: bool) {
        const { assert!(matches!(N, 32 | 64 | 128)) };
        self.0.multiply_shared::<H, true>(a.address() / 16, b.address() / 16, accumulate);
    }
}

/// Orders earlier accesses to registers before the products that follow.
#[inline(always)]
#[track_caller]
pub fn fence() {
    twin::fence();
}

/// Closes the group of products since the last call.
#[inline(always)]
#[track_caller]
pub fn commit() {
    twin::commit();
}

/// Waits for all but the last `PENDING` groups of this warp's products.
#[inline(always)]
#[track_caller]
pub fn wait<const PENDING: u32>() {
    twin::wait::<PENDING>();
}
