//! The instances of the kernels for pivoted QR.

use super::{Arguments, Memory, least_norm};
use crate::entry::Room;
use crate::tile::lines::THREADS;

crate::entry::kernels! {
    /// The instances of [`factor`](super::factor): a warp for the matrices that it has room for, and a block for any.
    pub fn factor -> Arguments<T> {
        f32 {
            pivoted_qr_warp_f32: threads 32, blocks 16, shared Memory<1>, room Room::new(64, 32) => super::factor::<T, 1>;
            pivoted_qr_block_f32: threads 256, blocks 2, shared Memory<8> => super::factor::<T, 8>;
        }
        f64 {
            pivoted_qr_warp_f64: threads 32, blocks 16, shared Memory<1>, room Room::new(64, 32) => super::factor::<T, 1>;
            pivoted_qr_block_f64: threads 256, blocks 2, shared Memory<8> => super::factor::<T, 8>;
        }
    }

    /// The instances of [`least_norm::pass`].
    pub fn pass -> least_norm::Arguments<T> {
        f32 {
            pivoted_pass_f32: threads THREADS, blocks 4, shared () => least_norm::pass;
        }
        f64 {
            pivoted_pass_f64: threads THREADS, blocks 4, shared () => least_norm::pass;
        }
    }
}
