//! Triangular solves, and the rank of a triangular factor.
//!
//! Every solve here is a forward substitution. An upper triangle becomes a lower one when its rows and columns are
//! read backwards, which the planner arranges with negative strides.
//!
//! The kernels for larger triangles multiply by the reciprocals of the diagonal. Where one of those would overflow or
//! be subnormal, they divide instead.

pub mod condition;
pub mod few_sides;
pub mod instances;
pub mod many_sides;
pub mod normal;
pub mod rank;
pub mod resident;
pub mod tiny;
pub(crate) mod triangle_tile;

use crate::scaling::passes::Shifts;
use crate::tile::{Batch, Element, Scalar};

/// The systems `l·x = b`. Only the lower triangle of `l` is read, and it is not conjugated. `x` may be `b`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Systems<T> {
    pub l: Batch<T>,
    pub b: Batch<T>,
    pub x: Batch<T>,
    /// Whether the diagonal is taken as ones, whatever is stored there.
    pub unit_diagonal: bool,
    /// If this column has rows, it holds the reciprocals of the diagonal, in place of those ones. They may be zero.
    pub reciprocals: Batch<T>,
    /// Each column of `b` is shifted so as it is read, within the moderate window.
    pub shifts: Shifts,
}

impl<T: Element> Systems<T> {
    /// The reciprocal of an element of a diagonal that is not read.
    fn given_reciprocal(&self, matrix: u32, row: u32) -> T {
        let given = self.reciprocals.matrix(matrix);
        if row < given.rows { given.at(row, 0).load() } else { T::ONE }
    }

    /// The factor of one right-hand side.
    fn scale(&self, matrix: u32, side: u32) -> T::Real {
        T::Real::power_of_two(self.shifts.of(matrix, side))
    }
}
