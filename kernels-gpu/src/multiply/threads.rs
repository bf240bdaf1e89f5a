//! Products and sums with a thread for each element of C. There are fewer than 2³² of them in a launch.

use super::{Arguments, Lines, Target, Written};
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Batch, Scalar, divide};

pub const THREADS: u32 = 128;

/// Sets this thread's element of the target to `value(matrix, row, column)`, or adds that.
#[inline(always)]
fn update<T: Scalar>(target: Target<T>, value: impl Fn(u32, u32, u32) -> T) {
    let (line, column) = divide(block_idx_x() * THREADS + thread_idx_x(), target.c.first.columns);
    let (matrix, row) = divide(line, target.c.first.rows);
    if matrix < target.c.count && (target.written == Written::All || column <= row) {
        let c = target.c.matrix(matrix);
        let sum = c.at(row, column).load_if(target.adds != 0) + value(matrix, row, column);
        c.at(row, column).store(sum);
        c.at(column, row).store_if(target.written == Written::Mirrored, sum);
    }
}

/// The whole product, for matrices so small that a tile would be mostly padding.
pub fn multiply<T: Scalar>(job: Arguments<T>) {
    update(job.target, |matrix, row, column| {
        let inner = job.a.outline.columns_of(row..row + 1, 0..job.a.batch.first.columns);
        let element = |Lines { batch, outline }: Lines<T>, line, k| {
            if outline.unit & (line == k) { T::ONE } else { batch.matrix(matrix).at(line, k).load() }
        };
        let inner = job.b.outline.columns_of(column..column + 1, inner);
        job.factor * inner.fold(T::ZERO, |sum, k| element(job.a, row, k).fma(element(job.b, column, k), sum))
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
pub fn add_parts<T: Scalar>(job: PartArguments<T>) {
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
