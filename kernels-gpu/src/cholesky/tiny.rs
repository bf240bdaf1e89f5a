//! One thread factors one matrix of at most [`MOST_ROWS`] rows in its registers, row by row, and solves with it.

use super::Arguments;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Matrix, Scalar};

pub const THREADS: u32 = 128;

/// Beyond this a warp is faster, since its accesses to memory are contiguous.
pub const MOST_ROWS: usize = 8;

type Triangle<T> = [[T; MOST_ROWS]; MOST_ROWS];

pub fn factor<T: Scalar>(arguments: Arguments<T>) {
    let index = block_idx_x() * THREADS + thread_idx_x();
    if index >= arguments.a.count {
        return;
    }
    let a = arguments.a.matrix(index);
    let order = a.rows as usize;
    let mut l: Triangle<T> = [[T::ZERO; MOST_ROWS]; MOST_ROWS];
    for row in 0..MOST_ROWS {
        for column in 0..row + 1 {
            l[row][column] = a.at(row as u32, column as u32).load_if(row < order);
        }
    }

    let mut reciprocals = [T::ZERO; MOST_ROWS];
    let mut status = 0;
    for row in 0..MOST_ROWS {
        if row < order {
            let mut pivot = l[row][row] + arguments.jitter;
            for column in 0..row {
                let rest = (0..column).fold(l[row][column], |rest, k| (-l[row][k]).fma(l[column][k], rest));
                l[row][column] = rest * reciprocals[column];
                pivot = (-l[row][column]).fma(l[row][column], pivot);
            }
            if status == 0 && !(pivot > T::ZERO && pivot.finite()) {
                status = row as i32 + 1;
            }
            l[row][row] = pivot.square_root();
            reciprocals[row] = T::ONE / l[row][row];
        }
    }
    let (b, x) = (arguments.b.matrix(index), arguments.x.matrix(index));
    for side in 0..b.columns {
        for row in 0..MOST_ROWS as u32 {
            status = if b.load_or_zero(row, side).finite() { status } else { -1 };
        }
    }
    arguments.status.matrix(index).origin.store(status);

    let unless_failed = |value| if status == 0 { value } else { T::NAN };
    let out = arguments.l.matrix(index);
    for row in 0..MOST_ROWS {
        if (row as u32) < out.rows {
            for column in 0..MOST_ROWS {
                out.store_inside(row as u32, column as u32, unless_failed(l[row][column]));
            }
        }
    }
    for side in 0..b.columns {
        let solution = solve(&l, &reciprocals, b.from(0, side));
        for row in 0..MOST_ROWS {
            x.store_inside(row as u32, side, unless_failed(solution[row]));
        }
    }
}

/// Solves `l·lᵀ·x = b` for the first column of `b`.
fn solve<T: Scalar>(l: &Triangle<T>, reciprocals: &[T; MOST_ROWS], b: Matrix<T>) -> [T; MOST_ROWS] {
    let mut x = [T::ZERO; MOST_ROWS];
    for row in 0..MOST_ROWS {
        let rest = (0..row).fold(b.load_or_zero(row as u32, 0), |rest, k| (-l[row][k]).fma(x[k], rest));
        x[row] = if (row as u32) < b.rows { rest * reciprocals[row] } else { T::ZERO };
    }
    for row in (0..MOST_ROWS).rev() {
        x[row] = (row + 1..MOST_ROWS).fold(x[row], |rest, k| (-l[k][row]).fma(x[k], rest)) * reciprocals[row];
    }
    x
}
