//! Deals the elements of a batch to the threads of a pass, each of which stays in one column.
//!
//! A *group* of threads takes a few adjacent columns of one matrix, or a part of their rows. It is a whole block,
//! unless the columns are so short that several groups can share one.

use super::{Batch, Element, divide};
use crate::hw::Plain;
use crate::hw::shared::Shared;
use crate::hw::thread::{block_idx_x, sync_threads, thread_idx_x};

pub const THREADS: u32 = 256;
/// The loads that a thread has in flight.
pub const DEPTH: u32 = 8;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cut {
    /// A group has 2^`width_bits` columns, and 2^`height_bits` threads for each.
    pub width_bits: u32,
    pub height_bits: u32,
    /// The rows of a group, and the groups down a column.
    pub rows: u32,
    pub parts: u32,
    /// Not zero if neighbouring lanes take neighbouring rows, rather than columns.
    pub downwards: u32,
}

/// A thread's elements of one column: from the row `first` to before `end`, `step` rows apart.
#[derive(Clone, Copy)]
pub struct Share {
    pub matrix: u32,
    pub column: u32,
    pub part: u32,
    pub first: u32,
    pub end: u32,
    pub step: u32,
    /// Whether this is the one thread of its group that speaks for a column of the batch.
    pub leads: bool,
    /// The thread's place in its block, with each group's counted along the rows.
    pub place: u32,
}

impl Cut {
    #[inline(always)]
    pub fn share<T>(self, batch: Batch<T>) -> Share {
        let (width, step, bits) = (1 << self.width_bits, 1 << self.height_bits, self.width_bits + self.height_bits);
        let (group, thread) = (thread_idx_x() >> bits, thread_idx_x() & ((1 << bits) - 1));
        let across = (batch.first.columns + width - 1) >> self.width_bits;
        let (rest, across) = divide(block_idx_x() * (THREADS >> bits) + group, across);
        let (matrix, part) = divide(rest, self.parts);
        let (row, column) = match self.downwards {
            0 => (thread >> self.width_bits, thread & (width - 1)),
            _ => (thread & (step - 1), thread >> self.height_bits),
        };
        let (top, place, column) = (part * self.rows, (group << bits) + row * width + column, across * width + column);
        let exists = (column < batch.first.columns) & (matrix < batch.count);
        let end = if exists { batch.first.rows.min(top + self.rows) } else { 0 };
        let (matrix, leads) = (matrix.min(batch.count - 1), exists & (row == 0));
        Share { matrix, column, part, first: top + row, end, step, leads, place }
    }

    /// Combines the values of each column of each group, and gives the result to all its threads.
    #[inline(always)]
    pub fn reduce<V: Plain>(
        self,
        share: Share,
        memory: Shared<[V; THREADS as usize]>,
        mut value: V,
        combine: impl Fn(V, V) -> V,
    ) -> V {
        let (row, mut half) = ((share.place >> self.width_bits) & (share.step - 1), share.step / 2);
        while half > 0 {
            memory.at(share.place).store_if((half <= row) & (row < 2 * half), value);
            sync_threads();
            if row < half {
                value = combine(value, memory.at(share.place + (half << self.width_bits)).load());
            }
            half /= 2;
        }
        memory.at(share.place).store_if(row == 0, value);
        sync_threads();
        memory.at(share.place - (row << self.width_bits)).load()
    }
}

impl Share {
    /// Visits each element with its row and that row's `shift`. The last round may visit zeros in rows from `end` on.
    #[inline(always)]
    pub fn for_each<T: Element>(
        self,
        source: Batch<T>,
        shift: impl Fn(u32) -> i32,
        mut visit: impl FnMut(u32, T, i32),
    ) {
        let (source, mut row) = (source.matrix(self.matrix), self.first);
        let mut from = source.at(row, self.column);
        while row < self.end {
            let mut loaded = [(T::ZERO, 0); DEPTH as usize];
            for i in 0..DEPTH {
                let row = row + i * self.step;
                loaded[i as usize] = (from.load_if(row < self.end), shift(row));
                from = from.offset(i64::from(self.step) * source.row_stride);
            }
            for i in 0..DEPTH {
                let (value, shift) = loaded[i as usize];
                visit(row + i * self.step, value, shift);
            }
            row += DEPTH * self.step;
        }
    }
}
