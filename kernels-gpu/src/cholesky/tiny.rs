//! One thread factors one matrix of at most [`MOST_ROWS`] rows in its registers, row by row, and solves with it.
//!
//! A row whose diagonal is tiny is scaled up meanwhile, with its column, so that no pivot is rounded to a subnormal.

use super::{Arguments, lift_for};
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::{Window, exponent, times_power};
use crate::tile::{Element, Scalar};

pub const THREADS: u32 = 128;

/// Beyond this a warp is faster, since its accesses to memory are contiguous.
pub const MOST_ROWS: usize = 8;

type Triangle<T> = [[T; MOST_ROWS]; MOST_ROWS];

pub fn factor<T: Element>(arguments: Arguments<T>) {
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

    let (mut scales, mut reciprocals) = ([T::Real::ONE; MOST_ROWS], [T::Real::ZERO; MOST_ROWS]);
    let mut status = 0;
    for row in 0..MOST_ROWS {
        if row < order {
            let diagonal = l[row][row].real_part() + arguments.jitter;
            scales[row] = T::Real::power_of_two(lift_for(diagonal));
            let lifted = |value: T, column: usize| value.times_real(scales[row]).times_real(scales[column]);
            let mut pivot = lifted(T::of_real(diagonal), row).real_part();
            for column in 0..row {
                let subtract = |rest, k: usize| (-l[row][k]).fma(l[column][k].conjugate(), rest);
                l[row][column] =
                    (0..column).fold(lifted(l[row][column], column), subtract).times_real(reciprocals[column]);
                pivot = (-l[row][column]).fma(l[row][column].conjugate(), T::of_real(pivot)).real_part();
            }
            if status == 0 && !(pivot > T::Real::ZERO && pivot.finite()) {
                status = row as i32 + 1;
            }
            l[row][row] = T::of_real(pivot.square_root());
            reciprocals[row] = T::Real::ONE / l[row][row].real_part();
        }
    }
    for row in 0..MOST_ROWS {
        if scales[row] != T::Real::ONE {
            reciprocals[row] *= scales[row];
            l[row] = l[row].map(|element| times_power(element, -scales[row].exponent()));
        }
    }
    let (b, x) = (arguments.b.matrix(index), arguments.x.matrix(index));
    for side in 0..b.columns {
        for row in 0..MOST_ROWS as u32 {
            status = if b.load_or_zero(row, side).finite() { status } else { NOT_FINITE };
        }
    }
    for side in 0..b.columns {
        let solution = solve(&l, &reciprocals, b.from(0, side).load_column(), b.rows);
        for row in 0..MOST_ROWS {
            status = if status == 0 && !solution[row].finite() { OVERFLOW } else { status };
        }
        x.from(0, side).store_column(solution);
    }
    arguments.status.matrix(index).origin.store(status);

    let out = arguments.l.matrix(index);
    for row in 0..MOST_ROWS {
        if (row as u32) < out.rows {
            for column in 0..MOST_ROWS {
                out.store_inside(row as u32, column as u32, if status == 0 { l[row][column] } else { T::NAN });
            }
        }
    }
    for side in 0..if status == 0 { 0 } else { b.columns } {
        x.from(0, side).store_column([T::NAN; MOST_ROWS]);
    }
}

/// Solves `l·lᴴ·x = b`, which has `rows` rows.
fn solve<T: Element>(
    l: &Triangle<T>,
    reciprocals: &[T::Real; MOST_ROWS],
    b: [T; MOST_ROWS],
    rows: u32,
) -> [T; MOST_ROWS] {
    let largest = (0..MOST_ROWS).fold(T::Real::ZERO, |largest, row| largest.larger(b[row].magnitude()));
    let shift = Window::moderate::<T>().shift(exponent(largest, 0));
    let mut x = [T::ZERO; MOST_ROWS];
    for row in 0..MOST_ROWS {
        let rest = (0..row).fold(times_power(b[row], shift), |rest, k| (-l[row][k]).fma(x[k], rest));
        x[row] = if (row as u32) < rows { rest.times_real(reciprocals[row]) } else { T::ZERO };
    }
    for row in (0..MOST_ROWS).rev() {
        x[row] = (row + 1..MOST_ROWS)
            .fold(x[row], |rest, k| (-l[k][row].conjugate()).fma(x[k], rest))
            .times_real(reciprocals[row]);
    }
    x.map(|element| times_power(element, -shift))
}
