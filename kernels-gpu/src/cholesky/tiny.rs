//! One thread factors one matrix of at most `ORDER` rows in its registers, row by row, and solves with it.
//!
//! A row whose diagonal is tiny is scaled up meanwhile, with its column, so that no pivot is rounded to a subnormal.

use super::shelf::Shelf;
use super::{Arguments, lift_for};
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::scaling::{Window, exponent, times_power};
use crate::tile::{Element, Scalar};

pub use super::shelf::pitch;

pub const THREADS: u32 = 128;

/// A block's triangles. `PITCH` is the [`pitch`] of their order.
pub type Memory<T, const PITCH: usize> = [[T; PITCH]; THREADS as usize];

type Triangle<T, const ORDER: usize> = [[T; ORDER]; ORDER];

/// The matrices come and go through shared memory.
pub fn factor<T: Element, const ORDER: usize>(arguments: Arguments<T>) {
    let index = block_idx_x() * THREADS + thread_idx_x();
    let shelf = Shelf::<T, ORDER>::new(index);
    shelf.load(arguments.a);
    if index < arguments.a.count {
        let load =
            |row, column| if (row as u32) < arguments.a.first.rows { shelf.own(row, column).load() } else { T::ZERO };
        let store = |row, column, value| {
            if column <= row {
                shelf.own(row, column).store(value)
            }
        };
        factor_own::<T, ORDER>(arguments, index, load, store);
    }
    shelf.store(arguments.l);
}

/// The same for a thread that cannot count on the rest of its warp.
pub fn factor_alone<T: Element, const ORDER: usize>(arguments: Arguments<T>) {
    let index = block_idx_x() * THREADS + thread_idx_x();
    let (a, l) = (arguments.a.matrix(index), arguments.l.matrix(index));
    let load = |row, column| a.load_or_zero(row as u32, column as u32);
    factor_own::<T, ORDER>(arguments, index, load, |row, column, value| {
        l.store_inside(row as u32, column as u32, value)
    })
}

/// `load` gives an element of A's triangle, and `store` takes one of the square L.
#[inline(always)]
fn factor_own<T: Element, const ORDER: usize>(
    arguments: Arguments<T>,
    index: u32,
    load: impl Fn(usize, usize) -> T,
    store: impl Fn(usize, usize, T),
) {
    let order = arguments.a.first.rows as usize;
    let mut l: Triangle<T, ORDER> = [[T::ZERO; ORDER]; ORDER];
    for row in 0..ORDER {
        for column in 0..row + 1 {
            l[row][column] = load(row, column);
        }
    }

    let (mut scales, mut reciprocals) = ([T::Real::ONE; ORDER], [T::Real::ZERO; ORDER]);
    let mut status = 0;
    for row in 0..ORDER {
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
    for row in 0..ORDER {
        if scales[row] != T::Real::ONE {
            reciprocals[row] *= scales[row];
            l[row] = l[row].map(|element| times_power(element, -scales[row].exponent()));
        }
    }
    let (b, x) = (arguments.b.matrix(index), arguments.x.matrix(index));
    for side in 0..b.columns {
        for row in 0..ORDER as u32 {
            status = if b.load_or_zero(row, side).finite() { status } else { NOT_FINITE };
        }
    }
    for side in 0..b.columns {
        let solution = solve(&l, &reciprocals, b.from(0, side).load_column(), b.rows);
        for row in 0..ORDER {
            status = if status == 0 && !solution[row].finite() { OVERFLOW } else { status };
        }
        x.from(0, side).store_column(solution);
    }
    arguments.status.matrix(index).origin.store(status);

    for row in 0..ORDER {
        if (row as u32) < arguments.l.first.rows {
            for column in 0..ORDER {
                store(row, column, if status == 0 { l[row][column] } else { T::NAN });
            }
        }
    }
    for side in 0..if status == 0 { 0 } else { b.columns } {
        x.from(0, side).store_column([T::NAN; ORDER]);
    }
}

/// Solves `l·lᴴ·x = b`, which has `rows` rows.
fn solve<T: Element, const ORDER: usize>(
    l: &Triangle<T, ORDER>,
    reciprocals: &[T::Real; ORDER],
    b: [T; ORDER],
    rows: u32,
) -> [T; ORDER] {
    let largest = (0..ORDER).fold(T::Real::ZERO, |largest, row| largest.larger(b[row].magnitude()));
    let shift = Window::moderate::<T>().shift(exponent(largest, 0));
    let mut x = [T::ZERO; ORDER];
    for row in 0..ORDER {
        let rest = (0..row).fold(times_power(b[row], shift), |rest, k| (-l[row][k]).fma(x[k], rest));
        x[row] = if (row as u32) < rows { rest.times_real(reciprocals[row]) } else { T::ZERO };
    }
    for row in (0..ORDER).rev() {
        x[row] = (row + 1..ORDER)
            .fold(x[row], |rest, k| (-l[k][row].conjugate()).fma(x[k], rest))
            .times_real(reciprocals[row]);
    }
    x.map(|element| times_power(element, -shift))
}
