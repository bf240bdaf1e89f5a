//! Substitution with a thread for each right-hand side, for triangles too small to occupy a warp.

use super::Systems;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::Scalar;

pub const THREADS: u32 = 128;
pub const MOST_ROWS: usize = 8;

pub fn solve<T: Scalar>(systems: Systems<T>) {
    let Systems { l, b, x, unit_diagonal, .. } = systems;
    let system = u64::from(block_idx_x()) * u64::from(THREADS) + u64::from(thread_idx_x());
    let sides = u64::from(x.first.columns).max(1);
    if system >= u64::from(x.count) * sides {
        return;
    }
    let (matrix, side) = ((system / sides) as u32, (system % sides) as u32);
    let scale = systems.scale(matrix, side);
    let mut rest: [T; MOST_ROWS] = b.matrix(matrix).from(0, side).load_column().map(|element| element * scale);
    for j in 0..MOST_ROWS {
        if (j as u32) < x.first.rows {
            let column: [T; MOST_ROWS] = l.matrix(matrix).from(j as u32, j as u32).load_column();
            if !unit_diagonal {
                rest[j] = rest[j] / column[0];
            }
            for i in 1..MOST_ROWS - j {
                rest[j + i] = (-column[i]).fma(rest[j], rest[j + i]);
            }
        }
    }
    x.matrix(matrix).from(0, side).store_column(rest);
}
