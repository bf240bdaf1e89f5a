//! Substitution with a thread for each right-hand side, for triangles too small to occupy a warp.

use super::Systems;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Element, Matrix};

pub const THREADS: u32 = 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub systems: Systems<T>,
    /// Whether to go on and solve with the adjoint of the triangle.
    pub both_ways: bool,
}

/// For triangles of up to `ROWS` rows, which is a multiple of 4. It takes no given reciprocals.
pub fn solve<T: Element, const ROWS: usize>(Arguments { systems, both_ways }: Arguments<T>) {
    let Systems { l, b, x, unit_diagonal, .. } = systems;
    let system = u64::from(block_idx_x()) * u64::from(THREADS) + u64::from(thread_idx_x());
    let sides = u64::from(x.first.columns).max(1);
    if system >= u64::from(x.count) * sides {
        return;
    }
    let (matrix, side) = ((system / sides) as u32, (system % sides) as u32);
    let (l, scale) = (l.matrix(matrix), systems.scale(matrix, side));
    let mut rest: [T; ROWS] = b.matrix(matrix).from(0, side).load_column().map(|element| element.times_real(scale));
    for down in 0..ROWS / 4 {
        if 4 * (down as u32) < l.rows {
            for across in 0..down + 1 {
                let square = square(l, down, across, unit_diagonal);
                for index in 0..16 {
                    let (row, column) = (4 * down + index / 4, 4 * across + index % 4);
                    eliminate(&mut rest, row, column, square[index / 4][index % 4], l.rows);
                }
            }
        }
    }
    for down in (0..ROWS / 4).rev() {
        if both_ways & (4 * (down as u32) < l.rows) {
            for across in (0..down + 1).rev() {
                let square = square(l, down, across, unit_diagonal);
                for index in (0..16).rev() {
                    let (row, column) = (4 * down + index / 4, 4 * across + index % 4);
                    if column <= row {
                        eliminate_transposed(&mut rest, row, column, square[index / 4][index % 4].conjugate(), l.rows);
                    }
                }
            }
        }
    }
    x.matrix(matrix).from(0, side).store_column(rest);
}

/// Those of 4 × 4 elements that lie in the triangle. Loading them together uses whole sectors in either layout.
#[inline(always)]
fn square<T: Element>(l: Matrix<T>, down: usize, across: usize, unit_diagonal: bool) -> [[T; 4]; 4] {
    let mut square = [[T::ZERO; 4]; 4];
    for index in 0..16 {
        let (row, column) = ((4 * down + index / 4) as u32, (4 * across + index % 4) as u32);
        let is_one = unit_diagonal & (row == column);
        if column <= row {
            let stored = l.at(row, column).load_if((row < l.rows) & !is_one);
            square[index / 4][index % 4] = if is_one { T::ONE } else { stored };
        }
    }
    square
}

/// Takes one element of a triangle of `rows` rows into account, going forwards.
#[inline(always)]
fn eliminate<T: Element, const ROWS: usize>(rest: &mut [T; ROWS], row: usize, column: usize, element: T, rows: u32) {
    if column < row {
        rest[row] = (-element).fma(rest[column], rest[row]);
    } else if column == row {
        rest[row] = if (row as u32) < rows { rest[row].divided_by(element) } else { T::ZERO };
    }
}

/// The same, going backwards through the transpose.
#[inline(always)]
fn eliminate_transposed<T: Element, const ROWS: usize>(
    rest: &mut [T; ROWS],
    row: usize,
    column: usize,
    element: T,
    rows: u32,
) {
    if column < row {
        rest[column] = (-element).fma(rest[row], rest[column]);
    } else {
        eliminate(rest, row, row, element, rows);
    }
}
