//! Applies the reflectors of an H in plain arithmetic, in one launch and one pass over H.
//!
//! That suits a short matrix, whose tiles would be mostly padding, and a few columns, which need no block reflector.
//! Each column of C is brought into the moderate [`Window`](crate::scaling::Window) meanwhile.

pub mod by_blocks;
pub mod by_threads;
mod team;

use crate::entry::{Need, Room};
use crate::tile::Batch;
use team::Header;

const CLUSTERS: &[Need] = &[Need::Cluster(2), Need::BulkCopies];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// It is not conjugated.
    pub h: Batch<T>,
    pub tau: Batch<T>,
    /// It has fewer than 2³¹ columns in all.
    pub c: Batch<T>,
    /// It may be `c`.
    pub out: Batch<T>,
    /// Unless it has no rows, [`by_threads::apply`] adds to it a C that is not finite, or an overflow. It is 0 or negative.
    pub status: Batch<i32>,
    /// Not zero for Qᴴ.
    pub transposed: u32,
    /// For [`mod@by_blocks`], the warps of a block and the blocks of a cluster.
    pub warps: u32,
    pub blocks: u32,
}

crate::entry::kernels! {
    /// The kernels with a thread for each column, shortest first.
    pub fn by_threads -> Arguments<T> {
        f32 {
            qr_apply_short_4_f32: threads by_threads::THREADS, blocks 1, shared (), room Room::new(4, by_threads::THREADS)
                => by_threads::apply::<T, 4>;
            qr_apply_short_8_f32: threads by_threads::THREADS, blocks 1, shared (), room Room::new(8, by_threads::THREADS)
                => by_threads::apply::<T, 8>;
            qr_apply_short_16_f32: threads by_threads::THREADS, blocks 1, shared (), room Room::new(16, by_threads::THREADS)
                => by_threads::apply::<T, 16>;
            qr_apply_short_32_f32: threads by_threads::THREADS, blocks 1, shared (), room Room::new(32, by_threads::THREADS)
                => by_threads::apply::<T, 32>;
            qr_apply_short_48_f32: threads by_threads::THREADS, blocks 1, shared (), room Room::new(48, by_threads::THREADS)
                => by_threads::apply::<T, 48>;
        }
        f64 {
            qr_apply_short_4_f64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(4, by_threads::THREADS)
                => by_threads::apply::<T, 4>;
            qr_apply_short_8_f64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(8, by_threads::THREADS)
                => by_threads::apply::<T, 8>;
            qr_apply_short_16_f64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(16, by_threads::THREADS)
                => by_threads::apply::<T, 16>;
            qr_apply_short_32_f64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(32, by_threads::THREADS)
                => by_threads::apply::<T, 32>;
            qr_apply_short_48_f64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(48, by_threads::THREADS)
                => by_threads::apply::<T, 48>;
        }
        c64 {
            qr_apply_short_4_c64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(4, by_threads::THREADS)
                => by_threads::apply::<T, 4>;
            qr_apply_short_8_c64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(8, by_threads::THREADS)
                => by_threads::apply::<T, 8>;
            qr_apply_short_16_c64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(16, by_threads::THREADS)
                => by_threads::apply::<T, 16>;
            qr_apply_short_32_c64: threads by_threads::THREADS, blocks 1, shared (), room Room::new(32, by_threads::THREADS)
                => by_threads::apply::<T, 32>;
        }
        c128 {
            qr_apply_short_4_c128: threads by_threads::THREADS, blocks 1, shared (), room Room::new(4, by_threads::THREADS)
                => by_threads::apply::<T, 4>;
            qr_apply_short_8_c128: threads by_threads::THREADS, blocks 1, shared (), room Room::new(8, by_threads::THREADS)
                => by_threads::apply::<T, 8>;
            qr_apply_short_16_c128: threads by_threads::THREADS, blocks 1, shared (),
                room Room::new(16, by_threads::THREADS) => by_threads::apply::<T, 16>;
        }
    }

    /// The kernels with a block for each pair of columns, shortest first. The room is that of one warp.
    pub fn by_blocks -> Arguments<T> {
        f32 {
            qr_apply_few_64_f32: threads 512, blocks 2, shared Header<T>, room Room::new(64, 2)
                => by_blocks::apply::<T, 2>;
            qr_apply_few_128_f32: threads 512, blocks 1, shared Header<T>, room Room::new(128, 2)
                => by_blocks::apply::<T, 4>;
        }
        f64 {
            qr_apply_few_64_f64: threads 384, blocks 2, shared Header<T>, room Room::new(64, 2)
                => by_blocks::apply::<T, 2>;
            qr_apply_few_128_f64: threads 384, blocks 1, shared Header<T>, room Room::new(128, 2)
                => by_blocks::apply::<T, 4>;
        }
        c64 {
            qr_apply_few_64_c64: threads 384, blocks 2, shared Header<T>, room Room::new(64, 2)
                => by_blocks::apply::<T, 2>;
            qr_apply_few_128_c64: threads 384, blocks 1, shared Header<T>, room Room::new(128, 2)
                => by_blocks::apply::<T, 4>;
        }
        c128 {
            qr_apply_few_64_c128: threads 384, blocks 1, shared Header<T>, room Room::new(64, 2)
                => by_blocks::apply::<T, 2>;
            qr_apply_few_128_c128: threads 256, blocks 1, shared Header<T>, room Room::new(128, 2)
                => by_blocks::apply::<T, 4>;
        }
    }

    /// Those with a cluster for each pair.
    pub fn by_clusters -> Arguments<T> {
        f32 {
            qr_apply_cluster_f32: threads 512, blocks 1, shared Header<T>, room Room::new(128, 2), needs CLUSTERS
                => by_blocks::apply_by_clusters::<T, 4>;
        }
        f64 {
            qr_apply_cluster_f64: threads 384, blocks 1, shared Header<T>, room Room::new(128, 2), needs CLUSTERS
                => by_blocks::apply_by_clusters::<T, 4>;
        }
        c64 {
            qr_apply_cluster_c64: threads 384, blocks 1, shared Header<T>, room Room::new(128, 2), needs CLUSTERS
                => by_blocks::apply_by_clusters::<T, 4>;
        }
        c128 {
            qr_apply_cluster_c128: threads 256, blocks 1, shared Header<T>, room Room::new(128, 2), needs CLUSTERS
                => by_blocks::apply_by_clusters::<T, 4>;
        }
    }
}
