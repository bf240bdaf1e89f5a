//! Chooses how a pass over a batch is [dealt to threads](kernels_gpu::tile::cut).

use super::{Builder, Operand};
use kernels_gpu::entry::Grid;
use kernels_gpu::tile::cut::{Cut, DEPTH, THREADS};

/// Enough blocks on a multiprocessor to keep its memory busy. More would only lengthen a launch with nothing to do.
const BUSY_BLOCKS: usize = 8;

/// A column in several parts costs further launches, which take as long as so many rounds of loads.
const FEWEST_ROUNDS_TO_PART: usize = 4;

/// The blocks of a pass that reads `source` and may write `target`.
pub fn cut<T, U>(plan: &Builder, source: Operand<T>, target: Operand<U>) -> (Cut, Grid) {
    let ([batch, rows, columns], threads, depth) = (source.shape(), THREADS as usize, DEPTH as usize);
    let by_rows = [source.is_by_rows(), target.is_by_rows()];
    // Eight columns fill whole sectors on both sides of a transposition.
    let width = columns.next_power_of_two().min(if by_rows == [true; 2] { 64 } else { 8 });
    let height = rows.div_ceil(depth).next_power_of_two().min(threads / width);
    let (groups, rounds) = (batch * columns.div_ceil(width), rows.div_ceil(depth * height).max(1));
    let most_parts = (BUSY_BLOCKS * plan.device.multiprocessors).div_ceil(groups.max(1));
    let own_rounds = if rounds < FEWEST_ROUNDS_TO_PART { rounds } else { rounds.div_ceil(most_parts) };
    let (parts, downwards) = (rounds.div_ceil(own_rounds), (by_rows == [false; 2]).into());
    let (width_bits, height_bits, rows) = (width.ilog2(), height.ilog2(), (own_rounds * depth * height) as u32);
    let cut = Cut { width_bits, height_bits, rows, parts: parts as u32, downwards };
    (cut, Grid::blocks((groups * parts).div_ceil(threads / (width * height))))
}
