//! Products and sums with a thread for each element of C. There are fewer than 2³² of them in a launch.

use super::{Arguments, Lines, Target, Written};
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Batch, Element, divide};

pub const THREADS: u32 = 128;

/// Sets this thread's element of the target to `value(matrix, row, column)`, or adds that.
#[inline(always)]
fn update<T: Element>(target: Target<T>, value: impl Fn(u32, u32, u32) -> T) {
    let (line, column) = divide(block_idx_x() * THREADS + thread_idx_x(), target.c.first.columns);
    let (matrix, row) = divide(line, target.c.first.rows);
    if matrix < target.c.count && (target.written == Written::All || column <= row) {
        let c = target.c.matrix(matrix);
        let sum = c.at(row, column).load_if(target.adds != 0) + value(matrix, row, column);
        let is_mirrored = target.written == Written::Mirrored;
        let sum = if is_mirrored & (row == column) { sum.made_real() } else { sum };
        c.at(row, column).store(sum);
        c.adjoint().at(row, column).store_if(is_mirrored, sum);
    }
}

/// The whole product, for matrices so small that a tile would be mostly padding.
pub fn multiply<T: Element>(job: Arguments<T>) {
    update(job.target, |matrix, row, column| {
        let inner = job.a.outline.columns_of(row..row + 1, 0..job.a.batch.first.columns);
        let element = |Lines { batch, outline }: Lines<T>, line, k| {
            if outline.unit & (line == k) { T::ONE } else { batch.matrix(matrix).at(line, k).load() }
        };
        let inner = job.b.outline.columns_of(column..column + 1, inner);
        inner.fold(T::ZERO, |sum, k| element(job.a, row, k).fma(element(job.b, column, k), sum)).times_real(job.factor)
    })
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PartArguments<T> {
    /// `parts` matrices for each of the target.
    pub products: Batch<T>,
    pub target: Target<T>,
    pub parts: u32,
}

/// Gives the target the sum of its parts.
pub fn add_parts<T: Element>(job: PartArguments<T>) {
    /// Loads in flight.
    const TOGETHER: u32 = 16;
    update(job.target, |matrix, row, column| {
        let (mut from, mut sum) = (job.products.matrix(matrix * job.parts).at(row, column), T::ZERO);
        for round in 0..job.parts.div_ceil(TOGETHER) {
            let mut partial = T::ZERO;
            for part in 0..TOGETHER {
                partial += from.load_if(round * TOGETHER + part < job.parts);
                from = from.offset(job.products.stride);
            }
            sum += partial;
        }
        sum
    })
}
