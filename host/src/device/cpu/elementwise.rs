//! Passes over every element of a view, in the order that suits its strides.

use super::matrix::column;
use super::vector::vectorised;
use crate::Element;
use faer::{MatMut, MatRef};

/// The side of the squares that a copy transposes in registers.
const TILE: usize = 4;

/// Copies a matrix to another layout or element.
#[inline(always)]
pub fn copy<S: Element, D: Element>(from: MatRef<S>, mut to: MatMut<D>) {
    assert!(from.shape() == to.shape());
    if to.nrows().max(to.ncols()) >= 2 * TILE {
        return copy_by_strides(from, to);
    }
    for j in 0..to.ncols() {
        (0..to.nrows()).for_each(|i| to[(i, j)] = from[(i, j)].converted());
    }
}

fn copy_by_strides<S: Element, D: Element>(from: MatRef<S>, to: MatMut<D>) {
    let is_by_rows = to.nrows() == 1 || (to.row_stride() != 1 && to.ncols() > 1);
    let (from, to) = if is_by_rows { (from.transpose(), to.transpose_mut()) } else { (from, to) };
    let (mut rows, mut columns) = to.shape();
    let [from_down, from_across, to_down, to_across] =
        [from.row_stride(), from.col_stride(), to.row_stride(), to.col_stride()];
    if [from_down, to_down] == [1; 2] && [from_across, to_across] == [rows as isize; 2] {
        (rows, columns) = (rows * columns, 1);
    }
    let (from, to) = (from.as_ptr(), to.as_ptr_mut());
    let source = move |i: usize, j: usize| from.wrapping_offset(i as isize * from_down + j as isize * from_across);
    let target = move |i: usize, j: usize| to.wrapping_offset(i as isize * to_down + j as isize * to_across);
    let convert = |value: S| value.converted::<D>();

    /// So many rows are finished at a time, while their cache lines are at hand.
    const BAND: usize = 32;
    // SAFETY: every access is within the shape, and an access to several elements runs along a stride of 1.
    vectorised!(unsafe {
        // Local copies, which the stores cannot seem to change.
        let (source, target, rows, columns) = (source, target, rows, columns);
        if [from_down, to_down] == [1; 2] {
            for j in 0..columns {
                let (source, target) = (source(0, j), target(0, j));
                for i in 0..rows {
                    *target.add(i) = convert(*source.add(i));
                }
            }
            return;
        }
        let tiled_columns = if [from_across, to_down] == [1; 2] { columns - columns % TILE } else { 0 };
        for first in (0..rows).step_by(BAND) {
            let end = rows.min(first + BAND);
            let tiled_end = end - end % TILE;
            for j in (0..tiled_columns / TILE).map(|tile| tile * TILE) {
                for i in (first / TILE..end / TILE).map(|tile| tile * TILE) {
                    let row = |k: usize| *source(i + k, j).cast::<[S; TILE]>();
                    let [a, b, c, d] = [row(0), row(1), row(2), row(3)];
                    for k in 0..TILE {
                        *target(i, j + k).cast() = [convert(a[k]), convert(b[k]), convert(c[k]), convert(d[k])];
                    }
                }
            }
            for i in tiled_end..end {
                (0..tiled_columns).for_each(|j| *target(i, j) = convert(*source(i, j)));
            }
            for j in tiled_columns..columns {
                (first..end).for_each(|i| *target(i, j) = convert(*source(i, j)));
            }
        }
    })
}

/// Whether every element passes `test`, which should have no branch.
#[inline(always)]
pub fn all<T: Element>(matrix: MatRef<T>, test: impl Fn(T) -> bool) -> bool {
    /// A pass over no more rows and columns than this ends before the choice of a better loop would.
    const TINY: usize = 3;
    if matrix.nrows().max(matrix.ncols()) > TINY {
        return all_by_strides(matrix, test);
    }
    (0..matrix.ncols()).all(|j| (0..matrix.nrows()).all(|i| test(matrix[(i, j)])))
}

fn all_by_strides<T: Element>(matrix: MatRef<T>, test: impl Fn(T) -> bool) -> bool {
    let is_by_rows = matrix.nrows() == 1 || (matrix.row_stride() != 1 && matrix.ncols() > 1);
    let mut matrix = if is_by_rows { matrix.transpose() } else { matrix };
    if matrix.row_stride() != 1 {
        return matrix.col_iter().all(|column| column.iter().all(|&value| test(value)));
    }
    if matrix.col_stride() == matrix.nrows() as isize {
        // SAFETY: the columns follow each other without a gap.
        matrix = unsafe { MatRef::from_raw_parts(matrix.as_ptr(), matrix.nrows() * matrix.ncols(), 1, 1, 0) };
    }
    vectorised!({
        let mut passes = true;
        for j in 0..matrix.ncols() {
            for &value in column(matrix, j) {
                passes &= test(value);
            }
        }
        passes
    })
}

#[inline(always)]
pub fn is_finite<T: Element>(matrix: MatRef<T>) -> bool {
    all(matrix, |value| value.finite())
}

pub fn conjugate<T: Element>(matrix: MatMut<T>) {
    if T::IS_COMPLEX {
        matrix.col_iter_mut().flat_map(|column| column.iter_mut()).for_each(|value| *value = value.conjugate_if(true));
    }
}
