//! Applies the reflectors of a short matrix one at a time, in plain arithmetic, with a thread for each column of C.
//!
//! The error of a tensor-core product does not shrink with the matrix, and a tile would be mostly padding.

use crate::hw::shared::dynamic_shared_mem;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::scaling::{Window, exponent};
use crate::tile::{Batch, Scalar, divide};

pub const THREADS: u32 = 64;
pub const MOST_ROWS: u32 = 64;

/// The threads' columns, side by side.
pub type Memory<T> = [[T; THREADS as usize]; MOST_ROWS as usize];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub h: Batch<T>,
    pub tau: Batch<T>,
    /// It has fewer than 2³¹ columns in all.
    pub c: Batch<T>,
    pub out: Batch<T>,
    pub transposed: u32,
}

#[doc(alias = "orm2r")]
pub fn apply<T: Scalar>(job: Arguments<T>) {
    let (matrix, column) = divide(block_idx_x() * THREADS + thread_idx_x(), job.c.first.columns);
    if matrix >= job.c.count {
        return;
    }
    let (h, tau, c) = (job.h.matrix(matrix), job.tau.matrix(matrix), job.c.matrix(matrix));
    let element = |row| dynamic_shared_mem::<Memory<T>>().at(row).at(thread_idx_x());
    let mut largest = T::ZERO;
    for row in 0..c.rows {
        let value = c.at(row, column).load();
        element(row).store(value);
        largest = largest.larger(value.magnitude());
    }
    let shift = Window::moderate::<T>().shift(exponent(largest, 0));
    for row in 0..if shift == 0 { 0 } else { c.rows } {
        element(row).store(element(row).load() * T::power_of_two(shift));
    }
    for turn in 0..tau.rows {
        let k = if job.transposed != 0 { turn } else { tau.rows - 1 - turn };
        let head = element(k).load();
        let dot = (k + 1..c.rows).fold(T::ZERO, |sum, row| h.at(row, k).load().fma(element(row).load(), sum));
        let weight = -tau.at(k, 0).load() * (head + dot);
        element(k).store(head + weight);
        for row in k + 1..c.rows {
            element(row).store(h.at(row, k).load().fma(weight, element(row).load()));
        }
    }
    for row in 0..c.rows {
        job.out.matrix(matrix).at(row, column).store(element(row).load() * T::power_of_two(-shift));
    }
}
