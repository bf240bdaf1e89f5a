//! Deals the lines of a whole batch to crews, whose width the planner fits to the lines' length. Tiny matrices then
//! share a warp, and a tall one is spread over the GPU.

use crate::hw::Plain;
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::hw::warp::{LANES, warp_shuffle_xor};

pub const THREADS: u32 = 256;

/// A launch's lines: one for each row and column of each matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lines {
    batch: u32,
    rows: u32,
    columns: u32,
    width_bits: u32,
}

/// A thread's line. Past the last line the indices are 0, and the thread only joins its warp's shuffles.
#[derive(Clone, Copy)]
pub struct Line {
    pub matrix: u32,
    pub row: u32,
    pub column: u32,
    pub exists: bool,
    member: u32,
    width: u32,
}

impl Lines {
    /// Lines of about `length` elements.
    pub fn new([batch, rows, columns]: [usize; 3], length: usize) -> Lines {
        let width_bits = length.next_power_of_two().min(LANES as usize).ilog2();
        Lines { batch: batch as u32, rows: rows as u32, columns: columns as u32, width_bits }
    }

    pub fn blocks(self) -> usize {
        let count = self.batch as usize * self.rows as usize * self.columns as usize;
        (count << self.width_bits).div_ceil(THREADS as usize)
    }

    #[inline(always)]
    pub fn own(self) -> Line {
        let (rows, columns) = (u64::from(self.rows).max(1), u64::from(self.columns).max(1));
        let index = (u64::from(block_idx_x()) * u64::from(THREADS) + u64::from(thread_idx_x())) >> self.width_bits;
        let exists = index < u64::from(self.batch) * rows * columns;
        let (index, width) = (if exists { index } else { 0 }, 1 << self.width_bits);
        let (row, column) = (index / columns, (index % columns) as u32);
        let member = thread_idx_x() & (width - 1);
        Line { matrix: (row / rows) as u32, row: (row % rows) as u32, column, exists, member, width }
    }
}

impl Line {
    /// For a block that deals out lines by itself: crews of 2^`width_bits` lanes, whose `row` is their place in it.
    #[inline(always)]
    pub fn in_block(width_bits: u32) -> Line {
        let (row, width) = (thread_idx_x() >> width_bits, 1 << width_bits);
        Line { matrix: 0, row, column: 0, exists: true, member: thread_idx_x() & (width - 1), width }
    }

    /// Visits this thread's share of the indices below `length`, with what `load` gives for each. It has several loads
    /// in flight, and tells `load` whether an index is wanted.
    #[inline(always)]
    pub fn for_each<V: Copy>(self, length: u32, load: impl Fn(u32, bool) -> V, mut visit: impl FnMut(u32, V)) {
        let end = if self.exists { length } else { 0 };
        for first in stepping(self.member, end, 4 * self.width) {
            let indices = [first, first + self.width, first + 2 * self.width, first + 3 * self.width];
            let at = |i: usize| load(indices[i], indices[i] < end);
            let values = [at(0), at(1), at(2), at(3)];
            for i in 0..4 {
                if indices[i] < end {
                    visit(indices[i], values[i]);
                }
            }
        }
    }

    /// This line, which has no elements unless it is `wanted`.
    #[inline(always)]
    pub fn only_if(self, wanted: bool) -> Line {
        Line { exists: self.exists & wanted, ..self }
    }

    /// Whether this is the one thread that stores its line's result.
    #[inline(always)]
    pub fn leads(self) -> bool {
        self.exists & (self.member == 0)
    }

    /// This thread's share of the indices below `length`.
    #[inline(always)]
    pub fn along(self, length: u32) -> impl Iterator<Item = u32> {
        stepping(self.member, if self.exists { length } else { 0 }, self.width)
    }

    /// Combines the values of the crew. The whole warp must call this.
    #[inline(always)]
    pub fn reduce<V: Plain>(self, mut value: V, combine: impl Fn(V, V) -> V) -> V {
        let mut partner = self.width / 2;
        while partner > 0 {
            value = combine(value, warp_shuffle_xor(value, partner));
            partner /= 2;
        }
        value
    }
}

/// `(first..end).step_by(step)`, without its panic.
#[inline(always)]
pub fn stepping(mut first: u32, end: u32, step: u32) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let index = first;
        first = first.saturating_add(step);
        (index < end).then_some(index)
    })
}
