//! Sets a run of words to one value. Unlike the driver's memset, a kernel can run under a condition.

use crate::hw::global::Global;
use crate::hw::thread::{block_idx_x, thread_idx_x};

pub const THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub words: Global<u32>,
    pub count: u64,
    /// Where the value is. If this is null, the value is zero.
    pub value: Global<u32>,
}

/// One thread for each word.
#[inline(always)]
pub fn fill(Arguments { words, count, value }: Arguments) {
    let index = u64::from(block_idx_x()) * u64::from(THREADS) + u64::from(thread_idx_x());
    words.offset(index as i64).store_if(index < count, value.load_if(value.address() != 0));
}

crate::entry::kernels! {
    /// The instance of [`fill`]. It takes no matrices, and is listed under f32.
    pub fn instances -> Arguments {
        f32 {
            fill_words: threads THREADS, blocks 1, shared () => fill;
        }
    }
}
