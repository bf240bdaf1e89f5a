//! The instances of the kernels for pivoted QR.

use super::{gram, least_norm, on_chip, steps, widening};
use crate::entry::{Need, Room};
use crate::tile::{cut, lines};

/// The words of shared memory in which a block of [`gram`] keeps its columns.
const SMALL: usize = 5 << 10;
const PORTABLE: usize = 10_944;
const WHOLE: usize = 27_264;

crate::entry::kernels! {
    /// The instances of [`on_chip::factor`], smallest first.
    pub fn on_chip -> on_chip::Arguments<T> {
        f32 {
            pivoted_qr_32_f32: threads 32, blocks 20, shared on_chip::Memory<T, 32>, room Room::new(32, 32)
                => on_chip::factor::<T, 32>;
            pivoted_qr_48_f32: threads 32, blocks 20, shared on_chip::Memory<T, 48>, room Room::new(48, 32)
                => on_chip::factor::<T, 48>;
            pivoted_qr_64_f32: threads 32, blocks 16, shared on_chip::Memory<T, 64>, room Room::new(64, 32)
                => on_chip::factor::<T, 64>;
        }
        f64 {
            pivoted_qr_32_f64: threads 32, blocks 12, shared on_chip::Memory<T, 32>, room Room::new(32, 32)
                => on_chip::factor::<T, 32>;
            pivoted_qr_64_f64: threads 32, blocks 8, shared on_chip::Memory<T, 64>, room Room::new(64, 32)
                => on_chip::factor::<T, 64>;
        }
    }

    /// The instances of [`gram::choose`], smallest first. The room is the words of a block, and its threads.
    pub fn gram -> gram::Arguments {
        f32 {
            pivoted_gram_small: threads 128, blocks 4, shared gram::Memory<SMALL>, room Room::new(SMALL as u32, 128)
                => gram::choose::<4, SMALL, false>;
            pivoted_gram_block: threads 256, blocks 2, shared gram::Memory<PORTABLE>,
                room Room::new(PORTABLE as u32, 256) => gram::choose::<8, PORTABLE, false>;
            pivoted_gram_cluster: threads 256, blocks 1, shared gram::Memory<WHOLE>, room Room::new(WHOLE as u32, 256),
                needs &[Need::Cluster(2)] => gram::choose::<8, WHOLE, true>;
        }
    }

    /// The instance of [`gram::fill_holes`].
    pub fn fill_holes -> gram::Arguments {
        f32 {
            pivoted_gram_holes: threads gram::FILLING_THREADS, blocks 1, shared () => gram::fill_holes;
        }
    }

    /// The instance of [`widening::convert`].
    pub fn convert -> widening::Arguments {
        f32 {
            pivoted_convert: threads cut::THREADS, blocks 4, shared () => widening::convert;
        }
    }

    /// The instances of [`steps::factor`].
    pub fn steps -> steps::Arguments<T> {
        f32 {
            pivoted_qr_steps_f32: threads 256, blocks 2, shared steps::Memory<8> => steps::factor::<T, 8>;
        }
        f64 {
            pivoted_qr_steps_f64: threads 256, blocks 2, shared steps::Memory<8> => steps::factor::<T, 8>;
        }
        c64 {
            pivoted_qr_steps_c64: threads 256, blocks 2, shared steps::Memory<8> => steps::factor::<T, 8>;
        }
        c128 {
            pivoted_qr_steps_c128: threads 256, blocks 2, shared steps::Memory<8> => steps::factor::<T, 8>;
        }
    }

    /// The instances of [`least_norm::pass`].
    pub fn pass -> least_norm::Arguments<T> {
        f32 {
            pivoted_pass_f32: threads lines::THREADS, blocks 4, shared () => least_norm::pass;
        }
        f64 {
            pivoted_pass_f64: threads lines::THREADS, blocks 4, shared () => least_norm::pass;
        }
        c64 {
            pivoted_pass_c64: threads lines::THREADS, blocks 4, shared () => least_norm::pass;
        }
        c128 {
            pivoted_pass_c128: threads lines::THREADS, blocks 4, shared () => least_norm::pass;
        }
    }
}
