//! The instances of the kernels for strips.

use super::team::Header;
use super::{Arguments, SIDE, by_blocks, by_clusters, reflectors};
use crate::entry::{Accuracy, Need, Room};
use crate::tile::product::{Complexes, Double, DoubleHopper, SplitBf16, SplitTf32};

/// The strip that a block of the most `warps` holds.
const fn room(panels: u32, bands: u32, warps: u32) -> Room {
    Room::new(warps * bands * SIDE, panels * SIDE)
}

const CLUSTERS: &[Need] = &[Need::Cluster(2), Need::BulkCopies, Need::WideF64];

crate::entry::kernels! {
    /// Of those that hold the same matrices, the fastest first.
    pub fn strips -> Arguments<T> {
        f32 {
            qr_strips_1024x32_bf16: threads 256, blocks 1, shared Header<T>, room room(2, 8, 8), accuracy Accuracy::SplitBf16
                => by_blocks::<SplitBf16, Double, 2, 8>;
            qr_strips_768x32_f32: threads 384, blocks 1, shared Header<T>, room room(2, 4, 12)
                => by_blocks::<SplitTf32, Double, 2, 4>;
            qr_strips_1024x32_f32: threads 256, blocks 1, shared Header<T>, room room(2, 8, 8)
                => by_blocks::<SplitTf32, Double, 2, 8>;
        }
        f64 {
            qr_strips_512x32_f64_hopper: threads 256, blocks 1, shared Header<T>, room room(2, 4, 8),
                needs &[Need::WideF64] => by_blocks::<DoubleHopper, DoubleHopper, 2, 4>;
            qr_strips_1024x16_f64_hopper: threads 256, blocks 1, shared Header<T>, room room(1, 8, 8),
                needs &[Need::WideF64] => by_blocks::<DoubleHopper, DoubleHopper, 1, 8>;
            qr_strips_512x32_f64: threads 256, blocks 1, shared Header<T>, room room(2, 4, 8)
                => by_blocks::<Double, Double, 2, 4>;
        }
        c64 {
            qr_strips_768x16_c64_hopper: threads 256, blocks 1, shared Header<T>, room room(1, 6, 8),
                needs &[Need::WideF64] => by_blocks::<Complexes<SplitTf32>, DoubleHopper, 1, 6>;
            qr_strips_768x16_c64: threads 384, blocks 1, shared Header<T>, room room(1, 4, 12)
                => by_blocks::<Complexes<SplitTf32>, Double, 1, 4>;
        }
        c128 {
            qr_strips_512x16_c128_hopper: threads 256, blocks 1, shared Header<T>, room room(1, 4, 8),
                needs &[Need::WideF64] => by_blocks::<Complexes<DoubleHopper>, DoubleHopper, 1, 4>;
            qr_strips_256x16_c128: threads 256, blocks 1, shared Header<T>, room room(1, 2, 8)
                => by_blocks::<Complexes<Double>, Double, 1, 2>;
        }
    }

    /// Those whose strips are shared by clusters. The room is that of one block.
    pub fn shared_strips -> Arguments<T> {
        f32 {
            qr_strips_cluster_f32: threads 256, blocks 1, shared Header<T>, room room(2, 6, 8), needs CLUSTERS
                => by_clusters::<SplitTf32, 2, 6>;
        }
        f64 {
            qr_strips_cluster_f64: threads 256, blocks 1, shared Header<T>, room room(2, 4, 8), needs CLUSTERS
                => by_clusters::<DoubleHopper, 2, 4>;
        }
        c64 {
            qr_strips_cluster_c64: threads 256, blocks 1, shared Header<T>, room room(1, 6, 8), needs CLUSTERS
                => by_clusters::<Complexes<SplitTf32>, 1, 6>;
        }
        c128 {
            qr_strips_cluster_c128: threads 256, blocks 1, shared Header<T>, room room(1, 3, 8), needs CLUSTERS
                => by_clusters::<Complexes<DoubleHopper>, 1, 3>;
        }
    }

    /// The instances of [`reflectors::of_given`].
    pub fn given -> reflectors::Arguments<T> {
        f32 {
            qr_strips_given_f32: threads 256, blocks 2, shared Header<T> => reflectors::of_given::<SplitTf32>;
        }
        f64 {
            qr_strips_given_f64: threads 256, blocks 2, shared Header<T> => reflectors::of_given::<Double>;
        }
        c64 {
            qr_strips_given_c64: threads 256, blocks 2, shared Header<T> => reflectors::of_given::<Complexes<SplitTf32>>;
        }
        c128 {
            qr_strips_given_c128: threads 256, blocks 1, shared Header<T> => reflectors::of_given::<Complexes<Double>>;
        }
    }
}
