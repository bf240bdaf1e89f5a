//! Finds the triangles R that are *lopsided*: an element is far larger than one on the diagonal.
//!
//! A column or a mean then outweighs what decides some unknown of a fit. Householder's steps take it from each row
//! separately, so their roundings average out. A Gram matrix or a tree rounds its sums over many rows, which do not.

use crate::tile::lines::{Lines, THREADS};
use crate::tile::{Batch, Element, Scalar};
use crate::verdict::Verdict;

/// A rounding of the largest element costs a fit at most about so many ε of the smallest.
pub const MOST_RATIO: f64 = 8.0;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// Its upper triangle is read.
    pub r: Batch<T>,
    /// Refuses the lopsided triangles. It has been cleared.
    pub verdict: Verdict,
    /// One for each row.
    pub lines: Lines,
}

/// Each line compares its row with the whole diagonal. NaN does not count.
#[inline(always)]
pub fn find<T: Element>(job: Arguments<T>) {
    let (line, mut sizes) = (job.lines.own(), [T::Real::ZERO, -T::Real::from_f64(f64::INFINITY)]);
    let r = job.r.matrix(line.matrix);
    let load = |j: u32, is_wanted: bool| {
        [r.at(line.row, j).load_if(is_wanted & (j >= line.row)), r.at(j, j).load_if(is_wanted)]
    };
    // The least size is the negative of the largest negative one.
    let larger = |own: [T::Real; 2], other: [T::Real; 2]| [own[0].larger(other[0]), own[1].larger(other[1])];
    line.for_each(r.columns, load, |_, [element, pivot]| {
        sizes = larger(sizes, [element.magnitude(), -pivot.magnitude()])
    });
    let [largest, negative_least] = line.reduce(sizes, larger);
    let is_lopsided = line.leads() & (largest * T::Real::from_f64(1.0 / MOST_RATIO) > -negative_least);
    job.verdict.refuse_if(line.matrix, is_lopsided);
}

crate::entry::kernels! {
    /// The instances of [`find`].
    pub fn instances -> Arguments<T> {
        f32 {
            qr_lopsided_f32: threads THREADS, blocks 4, shared () => find;
        }
        f64 {
            qr_lopsided_f64: threads THREADS, blocks 4, shared () => find;
        }
        c64 {
            qr_lopsided_c64: threads THREADS, blocks 4, shared () => find;
        }
        c128 {
            qr_lopsided_c128: threads THREADS, blocks 4, shared () => find;
        }
    }
}
