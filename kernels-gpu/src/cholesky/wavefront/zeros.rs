//! The zeros to the right of the diagonal.
//!
//! Unless rows are aligned, neighbouring tiles share sectors of memory, and writing part of a sector is slow. So in a
//! [crowded](super::Arguments::crowded) launch the tile on the diagonal writes all the zeros of its rows, each in one
//! run. Otherwise that would delay the tiles that wait for it, and each tile below the diagonal zeroes its mirror
//! image.

use crate::cholesky::block::SIDE;
use crate::hw::thread::{compiler_barrier, rolled};
use crate::hw::warp::{LANES, lane_id};
use crate::tile::{Element, Matrix};

/// One warp zeroes the first 16 rows of `matrix`.
pub fn fill_band<T: Element>(matrix: Matrix<T>) {
    let (matrix, lane, vector) = (matrix.top(SIDE), compiler_barrier(lane_id()), Matrix::<T>::VECTOR);
    if matrix.column_stride != 1 {
        let mut there = matrix.at(lane % SIDE, lane / SIDE);
        for _ in 0..(matrix.columns + 1 - lane / SIDE) / 2 {
            there.store_if(lane % SIDE < matrix.rows, T::ZERO);
            there = there.offset(2 * matrix.column_stride);
        }
        return;
    }
    let mut there = matrix.origin;
    for _ in rolled(0..if matrix.columns > 0 { matrix.rows } else { 0 }) {
        let head = Matrix { origin: there, ..matrix }.before_vectors(0);
        let vectors = (matrix.columns - head) / vector;
        for pass in rolled(0..vectors.div_ceil(LANES)) {
            let index = pass * LANES + lane;
            there.offset(head).cast::<[u32; 4]>().offset(index).store_if(index < vectors, [0; 4]);
        }
        let column = if lane < head { lane } else { lane + vectors * vector };
        there.offset(column).store_if(column < matrix.columns, T::ZERO);
        there = there.offset(matrix.row_stride);
    }
}
