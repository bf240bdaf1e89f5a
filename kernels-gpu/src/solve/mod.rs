//! Triangular solves, and the rank of a triangular factor.
//!
//! Every solve here is a forward substitution. An upper triangle becomes a lower one when its rows and columns are
//! read backwards, which the planner arranges with negative strides.

pub mod condition;
pub mod few_sides;
pub mod instances;
pub mod many_sides;
pub mod rank;
pub mod tiny;
mod triangle_tile;

use crate::tile::Batch;

/// The systems `l·x = b`. Only the lower triangle of `l` is read, and `x` may be `b`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Systems<T> {
    pub l: Batch<T>,
    pub b: Batch<T>,
    pub x: Batch<T>,
    /// Whether the diagonal is taken as ones, whatever is stored there.
    pub unit_diagonal: bool,
}
