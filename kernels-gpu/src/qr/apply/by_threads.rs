//! A thread holds one column of C in its registers, and applies the reflectors one at a time.

use super::Arguments;
use crate::hw::thread::{block_idx_x, rolled, thread_idx_x};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::{Window, exponent, times_power};
use crate::tile::{Element, Scalar, divide};

pub const THREADS: u32 = 128;

#[doc(alias = "orm2r")]
pub fn apply<T: Element, const ROWS: usize>(job: Arguments<T>) {
    let (matrix, column) = divide(block_idx_x() * THREADS + thread_idx_x(), job.c.first.columns);
    if matrix >= job.c.count {
        return;
    }
    let (h, tau) = (job.h.matrix(matrix), job.tau.matrix(matrix));
    let c: [T; ROWS] = job.c.matrix(matrix).from(0, column).load_column();
    // Without their signs, the statuses are in the order of their precedence.
    let report = |column: &[T; ROWS], failure: i32| {
        if job.status.first.rows > 0 && !(0..ROWS).fold(true, |all, row| all & column[row].finite()) {
            job.status.matrix(matrix).origin.cast::<u32>().raise_to(failure as u32);
        }
    };
    report(&c, NOT_FINITE);
    let largest = (0..ROWS).fold(T::Real::ZERO, |largest, row| largest.larger(c[row].magnitude()));
    let shift = Window::moderate::<T>().shift(exponent(largest, 0));
    let mut c = c.map(|value| times_power(value, shift));
    for turn in rolled(0..tau.rows) {
        let k = if job.transposed != 0 { turn } else { tau.rows - 1 - turn };
        let (mut v, mut at, mut product) = ([T::ZERO; ROWS], h.at(0, k), T::ZERO);
        for row in 0..ROWS {
            let stored = at.load_if((row as u32 > k) & ((row as u32) < h.rows));
            v[row] = if row as u32 == k { T::ONE } else { stored };
            at = at.offset(h.row_stride);
        }
        // The pivot's term is the largest, so it comes last.
        for row in (0..ROWS).rev() {
            product = v[row].conjugate().fma(c[row], product);
        }
        let weight = -tau.at(k, 0).load().conjugate_if(job.transposed != 0) * product;
        for row in 0..ROWS {
            c[row] = v[row].fma(weight, c[row]);
        }
    }
    let product = c.map(|value| times_power(value, -shift));
    report(&product, OVERFLOW);
    job.out.matrix(matrix).from(0, column).store_column(product);
}
