//! Finished blocks of L in the form that the tensor cores read, and where they are sent.
//!
//! Every product here is `L₁·L₂ᴴ`, so one form serves both factors, and a block is split once however often it is used.

use super::block::Block;
use crate::element::{Complex, ComplexPart};
use crate::field;
use crate::hw::Plain;
use crate::hw::global::Global;
use crate::hw::math::Half;
use crate::hw::shared::Shared;
use crate::hw::warp::lane_id;
use crate::tile::Element;
use crate::tile::product::{ComplexLeft, Complexes, F64, Parts, Product, Split};
use core::mem::transmute_copy;

/// A product whose operands can be stored: a lane's four values of one row make two words.
pub trait Packing: Product {
    type Word: Plain;

    fn words(row: Self::Right) -> [Self::Word; 2];
    fn negated(word: Self::Word) -> Self::Word;
    /// The conjugates.
    fn as_right(row: [Self::Word; 2]) -> Self::Right;
    /// Negating here also gives the left operand registers of its own. If it shared those of the right operand, which
    /// the instruction wants in another order, ptxas would move them before every product.
    fn as_negated_left(rows: [[Self::Word; 2]; 2]) -> Self::Left;
}

impl<H: Half> Packing for Split<H> {
    type Word = [u32; 2];

    fn words(row: Self::Right) -> [Self::Word; 2] {
        [row.high, row.low]
    }

    fn negated(word: Self::Word) -> Self::Word {
        word.map(|pair| pair ^ 0x8000_8000)
    }

    fn as_right([high, low]: [Self::Word; 2]) -> Self::Right {
        Parts { high, low }
    }

    fn as_negated_left([upper, lower]: [[Self::Word; 2]; 2]) -> Self::Left {
        let part = |i: usize| [upper[i][0], lower[i][0], upper[i][1], lower[i][1]].map(|pair| pair ^ 0x8000_8000);
        Parts { high: part(0), low: part(1) }
    }
}

impl<const HOPPER: bool> Packing for F64<HOPPER> {
    type Word = [f64; 2];

    fn words(row: Self::Right) -> [Self::Word; 2] {
        row
    }

    fn negated(word: Self::Word) -> Self::Word {
        word.map(|value| -value)
    }

    fn as_right(row: [Self::Word; 2]) -> Self::Right {
        row
    }

    fn as_negated_left(rows: [[Self::Word; 2]; 2]) -> Self::Left {
        let [upper, lower] = rows.map(|[first, second]| [-first[0], -first[1], -second[0], -second[1]]);
        Self::left(upper, lower)
    }
}

impl<P: Packing<Scalar: ComplexPart>> Packing for Complexes<P> {
    /// A word of the real parts, and one of the imaginary parts.
    type Word = [P::Word; 2];

    fn words(row: Self::Right) -> [Self::Word; 2] {
        let (real, imaginary) = (P::words(row.re), P::words(row.im));
        [[real[0], imaginary[0]], [real[1], imaginary[1]]]
    }

    fn negated(word: Self::Word) -> Self::Word {
        word.map(P::negated)
    }

    fn as_right(row: [Self::Word; 2]) -> Self::Right {
        Complex::new(P::as_right(row.map(|word| word[0])), P::as_right(row.map(|word| P::negated(word[1]))))
    }

    fn as_negated_left(rows: [[Self::Word; 2]; 2]) -> Self::Left {
        let part = |part: fn(Self::Word) -> P::Word| P::as_negated_left(rows.map(|row| row.map(part)));
        ComplexLeft {
            real: part(|word| word[0]),
            imaginary: part(|word| word[1]),
            opposite: part(|word| P::negated(word[1])),
        }
    }
}

/// One of a block's two words, for each group of eight rows and each lane. Of split f32, the high halves or the low ones.
type Plane<P> = [<P as Packing>::Word; 64];

/// A column of blocks as tall as a tile. For split f32, each field is laid out as a `wgmma` operand of 16 columns.
#[repr(C)]
pub struct Slab<P: Packing, const BLOCKS: usize> {
    pub first: [Plane<P>; BLOCKS],
    pub second: [Plane<P>; BLOCKS],
}

/// One step of a sum: a slab of the tile's own rows, and one of the rows that match its columns.
#[repr(C)]
pub struct SlabStage<P: Packing, const BLOCKS: usize> {
    pub rows: Slab<P, BLOCKS>,
    pub columns: Slab<P, BLOCKS>,
}

/// One block of a slab. Its two planes lie as far apart as a slab's two fields, so it is addressed as a slab that starts
/// at this block, of which only the first plane of each field is used.
pub type Stored<P, const BLOCKS: usize> = Slab<P, BLOCKS>;

impl<P: Packing, const BLOCKS: usize> Shared<Slab<P, BLOCKS>> {
    pub(super) fn block(self, index: u32) -> Shared<Stored<P, BLOCKS>> {
        field!(self.first).at(index).cast()
    }
}

impl<P: Packing, const BLOCKS: usize> Global<Slab<P, BLOCKS>> {
    pub(super) fn block(self, index: u32) -> Global<Stored<P, BLOCKS>> {
        self.cast::<[Plane<P>; BLOCKS]>().at(index).cast()
    }
}

/// Where this lane's word lies in a stored block. The XOR swaps pairs of words in the last four rows of each eight,
/// as `wgmma`'s swizzled layout requires.
fn word_index<const BLOCKS: usize>(r: usize, word: usize) -> u32 {
    (32 * r + 64 * BLOCKS * word) as u32 + (lane_id() ^ (lane_id() / 16 * 2))
}

/// A lane's words of a block, for the rows `g` and `g + 8`.
pub struct Packed<P: Packing>([[P::Word; 2]; 2]);

impl<P: Packing> Packed<P> {
    pub fn new(Block([left, right]): Block<P::Scalar>) -> Self {
        Packed([0, 1].map(|r| P::words(P::right([left[r][0], left[r][1], right[r][0], right[r][1]]))))
    }

    /// Unless `SPLIT`, the second words are not read, and are copies of the first.
    pub fn load<const SPLIT: bool, const BLOCKS: usize>(from: Shared<Stored<P, BLOCKS>>) -> Self {
        Packed([0, 1].map(|r| {
            let load = |word| from.cast().offset(word_index::<BLOCKS>(r, word)).load();
            if SPLIT { [load(0), load(1)] } else { [load(0); 2] }
        }))
    }

    pub fn store<const BLOCKS: usize>(&self, to: Outlet<Stored<P, BLOCKS>>) {
        for i in 0..4 {
            to.cast::<P::Word>().offset(word_index::<BLOCKS>(i / 2, i % 2)).put(true, self.0[i / 2][i % 2]);
        }
    }

    /// `block − self·otherᴴ`. Unless `SPLIT`, it uses only the first words, and so only the high halves.
    pub fn subtract_product<const SPLIT: bool>(&self, other: &Self, block: Block<P::Scalar>) -> Block<P::Scalar> {
        let (left, right) = (P::as_negated_left(self.0), other.0.map(|half| [P::as_right(half)]));
        let mut sums = block.0.map(|[[p, q], [u, v]]| [p, q, u, v]);
        if SPLIT {
            P::add(&mut sums, &[left], &right, P::TRUNCATES);
        } else {
            const { assert!(SPLIT || P::LEADING_TERMS == 1) };
            let parts = right.map(|[half]| P::add_leading(0, [P::Scalar::ZERO; 4], &left, &half));
            sums = [0, 1].map(|half| [0, 1, 2, 3].map(|i| sums[half][i] + parts[half][i]));
        }
        Block(sums.map(|[p, q, u, v]| [[p, q], [u, v]]))
    }
}

/// Where a result goes: to the other warps, to other thread blocks, or to both.
pub struct Outlet<T> {
    pub shared: Option<Shared<T>>,
    pub global: Option<Global<T>>,
}

impl<T> Clone for Outlet<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Outlet<T> {}

impl<T> Outlet<T> {
    pub fn cast<U>(self) -> Outlet<U> {
        Outlet { shared: self.shared.map(Shared::cast), global: self.global.map(Global::cast) }
    }

    fn offset(self, count: u32) -> Self {
        Outlet { shared: self.shared.map(|to| to.offset(count)), global: self.global.map(|to| to.offset(count)) }
    }
}

impl<T: Plain> Outlet<T> {
    fn put(self, wanted: bool, value: T) {
        if let Some(to) = self.shared.filter(|_| wanted) {
            to.store(value);
        }
        if let Some(to) = self.global {
            to.store_if(wanted, value);
        }
    }
}

impl<T: Element> Outlet<[T; 4]> {
    /// Writes one entry, 16 bytes at a time.
    pub fn put_four(self, index: u32, wanted: bool, values: [T; 4]) {
        let to = self.offset(index).cast::<[u32; 4]>();
        // SAFETY: sixteen elements are at least four vectors, and have no padding.
        let vectors: [[u32; 4]; 4] = unsafe { transmute_copy(&[values; 4]) };
        for part in 0..size_of::<T>() / 4 {
            to.offset(part as u32).put(wanted, vectors[part]);
        }
    }
}
