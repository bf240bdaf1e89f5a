//! The general matrix product, C ← f·A·B or C ← C ± A·B, whose factors and result may be triangles.
//!
//! | method | for |
//! |---|---|
//! | [`threads`] | tiny matrices, in plain arithmetic |
//! | [`thin`] | one long factor beside small ones, in f64 |
//! | [`warps`] | any type and GPU, with `mma.sync` |
//! | [`warpgroups`] | large f32 matrices on Hopper, with `wgmma` and a B that is [`packed`] first |
//!
//! The last two cut C into tiles, and see both factors as *lines* along the inner dimension: A's rows and B's columns.
//! A long inner dimension can be cut into parts that go to different blocks; [`add_parts`](threads::add_parts) then sums
//! their products in a fixed order. A large [`complex`] product is made a real one.

mod band;
pub mod complex;
mod feed;
pub mod instances;
pub mod packed;
pub mod thin;
pub mod threads;
pub mod warpgroups;
pub mod warps;

use crate::hw::thread::rolled;
use crate::tile::fragment::Sums;
use crate::tile::{Batch, Element, Matrix, Outline, divide};
use core::ops::Range;

/// Consecutive tiles go down this many before moving right, so that those which run together share operands.
const GROUP: u32 = 8;

/// A factor, with a row for each of its lines.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lines<T> {
    pub batch: Batch<T>,
    pub outline: Outline,
}

/// Which elements of C are computed.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    All,
    /// The lower triangle. The rest is left alone.
    Lower,
    /// The Hermitian matrix that has this lower triangle. Its diagonal is real.
    Mirrored,
}

/// Where a product goes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Target<T> {
    pub c: Batch<T>,
    pub written: Written,
    /// Whether the product is added to C. Otherwise C is not read.
    pub adds: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    /// It is not conjugated.
    pub a: Lines<T>,
    pub b: Lines<T>,
    /// It has `parts` matrices for each of `a`.
    pub target: Target<T>,
    /// A power of two or its negative. It is 1 or −1 if the product is added.
    pub factor: T::Real,
    pub parts: u32,
    /// The length of a part of the inner dimension: a whole number of a tile's steps.
    pub part_length: u32,
    /// [`Tiling::count`], for one matrix.
    pub tiles: u32,
}

/// The size of a tile, and how much of the inner dimension it takes in one step.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub rows: u32,
    pub columns: u32,
    pub depth: u32,
}

/// One part of the product of one tile.
#[derive(Clone, Default)]
struct Share {
    /// Of the factors.
    matrix: u32,
    /// Of the target.
    result: u32,
    row: u32,
    column: u32,
    steps: Range<u32>,
    /// Whether any of its elements is written. If not, it has no steps.
    is_wanted: bool,
}

impl Tiling {
    /// The rows of tiles in a group, and how many tiles of each are numbered.
    #[inline(always)]
    fn group(self, [rows, columns]: [u32; 2], written: Written, group: u32) -> [u32; 2] {
        let reach = if written == Written::All { columns } else { columns.min((group + 1) * GROUP * self.rows) };
        [GROUP.min(rows.div_ceil(self.rows) - group * GROUP), reach.div_ceil(self.columns)]
    }

    /// The tiles that a matrix of this shape numbers. A few of them may lie above the triangle that is written.
    pub fn count(self, shape: [u32; 2], written: Written) -> usize {
        let groups = (0..shape[0].div_ceil(GROUP * self.rows)).map(|group| self.group(shape, written, group));
        groups.map(|[down, across]| down as usize * across as usize).sum()
    }

    #[inline(always)]
    fn share<T: Element>(self, job: &Arguments<T>, number: u32) -> Share {
        let (shape, written) = ([job.target.c.first.rows, job.target.c.first.columns], job.target.written);
        let (result, mut tile) = divide(number, job.tiles);
        let mut group = 0;
        if written == Written::All {
            (group, tile) = divide(tile, GROUP * shape[1].div_ceil(self.columns));
        }
        let down = loop {
            let [down, across] = self.group(shape, written, group);
            if tile < down * across {
                break down;
            }
            (group, tile) = (group + 1, tile - down * across);
        };
        let ((column, row), (matrix, part)) = (divide(tile, down), divide(result, job.parts));
        let (row, column) = ((group * GROUP + row) * self.rows, column * self.columns);

        let inner = part * job.part_length..job.a.batch.first.columns.min((part + 1) * job.part_length);
        let inner = job.a.outline.columns_of(row..row + self.rows, inner);
        let inner = job.b.outline.columns_of(column..column + self.columns, inner);
        let (first, is_wanted) = (inner.start / self.depth, (written == Written::All) | (column < row + self.rows));
        let end = if is_wanted & (inner.start < inner.end) { inner.end.div_ceil(self.depth) } else { first };
        Share { matrix, result, row, column, steps: first..end, is_wanted }
    }
}

impl<T: Element> Target<T> {
    /// What a warp's sums at `(row, column)` start as.
    #[inline(always)]
    fn load<const ROWS: usize, const COLUMNS: usize>(
        self,
        index: u32,
        row: u32,
        column: u32,
    ) -> Sums<T, ROWS, COLUMNS> {
        if self.adds != 0 { Sums::load(self.c.matrix(index).from(row, column)) } else { Sums::ZERO }
    }

    #[inline(always)]
    fn store<const ROWS: usize, const COLUMNS: usize>(
        self,
        index: u32,
        row: u32,
        column: u32,
        mut sums: Sums<T, ROWS, COLUMNS>,
    ) {
        let (c, all) = (self.c.matrix(index), 8 * COLUMNS as i32);
        let reach = if self.written == Written::All { all } else { (row as i32).wrapping_sub(column as i32).min(all) };
        if T::IS_COMPLEX && self.written == Written::Mirrored {
            sums.each(|i, j, sum| *sum = if row + i == column + j { sum.made_real() } else { *sum });
        }
        for copy in rolled(0..1 + u32::from(self.written == Written::Mirrored)) {
            let c: Matrix<T> = if copy == 0 { c } else { c.adjoint() };
            sums.store_lower(c.from(row, column), reach);
        }
    }
}
