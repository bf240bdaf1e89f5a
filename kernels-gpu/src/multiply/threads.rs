//! Products and sums with a thread for each element of C. There are fewer than 2³² of them in a launch.

use super::{Arguments, Lines, Target, Written};
use crate::hw::thread::{block_idx_x, rolled, thread_idx_x};
use crate::hw::warp::{LANES, lane_id, warp_shuffle_xor};
use crate::tile::lines::stepping;
use crate::tile::{Batch, Element, divide};

pub const THREADS: u32 = 128;

/// The matrix, row and column of the target's element of this `index`, if it is written.
#[inline(always)]
fn place<T>(target: &Target<T>, index: u32) -> Option<[u32; 3]> {
    let (line, column) = divide(index, target.c.first.columns);
    let (matrix, row) = divide(line, target.c.first.rows);
    (matrix < target.c.count && (target.written == Written::All || column <= row)).then_some([matrix, row, column])
}

/// Sets an element of the target to `value`, or adds that.
#[inline(always)]
fn update<T: Element>(target: Target<T>, [matrix, row, column]: [u32; 3], value: T) {
    let c = target.c.matrix(matrix);
    let sum = c.at(row, column).load_if(target.adds != 0) + value;
    let is_mirrored = target.written == Written::Mirrored;
    let sum = if is_mirrored & (row == column) { sum.made_real() } else { sum };
    c.at(row, column).store(sum);
    c.adjoint().at(row, column).store_if(is_mirrored, sum);
}

/// The whole product, for matrices so small that a tile would be mostly padding.
pub fn multiply<T: Element>(job: Arguments<T>) {
    let Some(place @ [matrix, row, column]) = place(&job.target, block_idx_x() * THREADS + thread_idx_x()) else {
        return;
    };
    let inner = job.a.outline.columns_of(row..row + 1, 0..job.a.batch.first.columns);
    let element = |Lines { batch, outline }: Lines<T>, line, k| {
        if outline.unit & (line == k) { T::ONE } else { batch.matrix(matrix).at(line, k).load() }
    };
    let inner = job.b.outline.columns_of(column..column + 1, inner);
    let sum = inner.fold(T::ZERO, |sum, k| element(job.a, row, k).fma(element(job.b, column, k), sum));
    update(job.target, place, sum.times_real(job.factor))
}

/// The parts whose loads a thread has in flight.
pub const TOGETHER: u32 = 16;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartArguments<T> {
    /// `parts` matrices for each of the target.
    pub products: Batch<T>,
    pub target: Target<T>,
    pub parts: u32,
    /// 2^`crew_bits` lanes share the parts of an element.
    pub crew_bits: u32,
}

/// Gives the target the sum of its parts.
pub fn add_parts<T: Element>(job: PartArguments<T>) {
    // A crew's lanes lie apart, so that neighbours read neighbouring elements.
    let (thread, spacing) = (block_idx_x() * THREADS + thread_idx_x(), LANES >> job.crew_bits);
    let member = (lane_id() << job.crew_bits) / LANES;
    let place = place(&job.target, thread / LANES * spacing + (thread & (spacing - 1)));
    let ([matrix, row, column], parts) = (place.unwrap_or_default(), if place.is_some() { job.parts } else { 0 });
    let mut sum = T::ZERO;
    for first in stepping(member * TOGETHER, parts, TOGETHER << job.crew_bits) {
        let (mut from, mut partial) = (job.products.matrix(matrix * parts + first).at(row, column), T::ZERO);
        for part in 0..TOGETHER {
            partial += from.load_if(first + part < parts);
            from = from.offset(job.products.stride);
        }
        sum += partial;
    }
    for level in rolled(0..job.crew_bits) {
        sum += warp_shuffle_xor(sum, spacing << level);
    }
    if let (Some(place), 0) = (place, member) {
        update(job.target, place, sum)
    }
}
