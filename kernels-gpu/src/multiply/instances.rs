//! The instances of the product's kernels.

use super::{Arguments, packed, threads, warpgroups, warps};
use crate::element::c64;
use crate::entry::{Accuracy, Need, Room};
use crate::tile::product::{Complexes, Double, DoubleHopper, SplitBf16, SplitTf32, Tf32};

const fn tile(rows: u32) -> Room {
    Room::new(rows, warps::TILE_COLUMNS)
}

const HOPPER: &[Need] = &[Need::BulkCopies, Need::Wgmma];

crate::entry::kernels! {
    /// The kernels that multiply tiny matrices.
    pub fn by_threads -> Arguments<T> {
        f32 {
            multiply_tiny_f32: threads threads::THREADS, blocks 1, shared () => threads::multiply;
        }
        f64 {
            multiply_tiny_f64: threads threads::THREADS, blocks 1, shared () => threads::multiply;
        }
        c64 {
            multiply_tiny_c64: threads threads::THREADS, blocks 1, shared () => threads::multiply;
        }
        c128 {
            multiply_tiny_c128: threads threads::THREADS, blocks 1, shared () => threads::multiply;
        }
    }

    /// The kernels that multiply by `mma.sync`, fastest first. The room is a block's tile of C.
    pub fn by_warps -> Arguments<T> {
        f32 {
            multiply_128_tf32: threads warps::THREADS, blocks 2, shared warps::Memory<T, 4, 2>, room tile(128),
                accuracy Accuracy::Tf32 => warps::multiply::<Tf32, 4, 2>;
            multiply_128_bf16: threads warps::THREADS, blocks 2, shared warps::Memory<T, 4, 2>, room tile(128),
                accuracy Accuracy::SplitBf16 => warps::multiply::<SplitBf16, 4, 2>;
            multiply_128_full: threads warps::THREADS, blocks 2, shared warps::Memory<T, 4, 2>, room tile(128)
                => warps::multiply::<SplitTf32, 4, 2>;
            multiply_64_tf32: threads warps::THREADS, blocks 3, shared warps::Memory<T, 2, 2>, room tile(64),
                accuracy Accuracy::Tf32 => warps::multiply::<Tf32, 2, 2>;
            multiply_64_bf16: threads warps::THREADS, blocks 3, shared warps::Memory<T, 2, 2>, room tile(64),
                accuracy Accuracy::SplitBf16 => warps::multiply::<SplitBf16, 2, 2>;
            multiply_64_full: threads warps::THREADS, blocks 3, shared warps::Memory<T, 2, 2>, room tile(64)
                => warps::multiply::<SplitTf32, 2, 2>;
        }
        f64 {
            multiply_128_f64_hopper: threads warps::THREADS, blocks 2, shared warps::Memory<T, 4, 1>, room tile(128),
                needs &[Need::WideF64] => warps::multiply::<DoubleHopper, 4, 1>;
            multiply_128_f64: threads warps::THREADS, blocks 2, shared warps::Memory<T, 4, 1>, room tile(128)
                => warps::multiply::<Double, 4, 1>;
            multiply_64_f64_hopper: threads warps::THREADS, blocks 2, shared warps::Memory<T, 2, 1>, room tile(64),
                needs &[Need::WideF64] => warps::multiply::<DoubleHopper, 2, 1>;
            multiply_64_f64: threads warps::THREADS, blocks 2, shared warps::Memory<T, 2, 1>, room tile(64)
                => warps::multiply::<Double, 2, 1>;
        }
        c64 {
            multiply_64_tf32_c64: threads warps::THREADS, blocks 2, shared warps::Memory<T, 2, 1>, room tile(64),
                accuracy Accuracy::Tf32 => warps::multiply::<Complexes<Tf32>, 2, 1>;
            multiply_64_bf16_c64: threads warps::THREADS, blocks 2, shared warps::Memory<T, 2, 1>, room tile(64),
                accuracy Accuracy::SplitBf16 => warps::multiply::<Complexes<SplitBf16>, 2, 1>;
            multiply_64_full_c64: threads warps::THREADS, blocks 2, shared warps::Memory<T, 2, 1>, room tile(64)
                => warps::multiply::<Complexes<SplitTf32>, 2, 1>;
        }
        c128 {
            multiply_32_c128_hopper: threads warps::THREADS, blocks 2, shared warps::Memory<T, 1, 1>, room tile(32),
                needs &[Need::WideF64] => warps::multiply::<Complexes<DoubleHopper>, 1, 1>;
            multiply_32_c128: threads warps::THREADS, blocks 2, shared warps::Memory<T, 1, 1>, room tile(32)
                => warps::multiply::<Complexes<Double>, 1, 1>;
        }
    }

    /// Those whose A and B are stored in single precision.
    pub fn widening -> Arguments<T> {
        f64 {
            multiply_widening_f32_hopper: threads warps::THREADS, blocks 3, shared warps::Memory<f32, 2, 1>,
                room tile(64), needs &[Need::WideF64]
                => warps::multiply_stored::<DoubleHopper, f32, f32, T, 2, 1>;
            multiply_widening_f32: threads warps::THREADS, blocks 3, shared warps::Memory<f32, 2, 1>,
                room tile(64)
                => warps::multiply_stored::<Double, f32, f32, T, 2, 1>;
        }
        c128 {
            multiply_widening_c64_hopper: threads warps::THREADS, blocks 2, shared warps::Memory<c64, 1, 1>,
                room tile(32), needs &[Need::WideF64]
                => warps::multiply_stored::<Complexes<DoubleHopper>, c64, c64, T, 1, 1>;
            multiply_widening_c64: threads warps::THREADS, blocks 2, shared warps::Memory<c64, 1, 1>,
                room tile(32)
                => warps::multiply_stored::<Complexes<Double>, c64, c64, T, 1, 1>;
        }
    }

    /// Those whose A and C are.
    pub fn narrowing -> Arguments<T> {
        f64 {
            multiply_narrowing_f32_hopper: threads warps::THREADS, blocks 2, shared warps::Memory<f32, 4, 1, T>,
                room tile(128), needs &[Need::WideF64]
                => warps::multiply_stored::<DoubleHopper, f32, T, f32, 4, 1>;
            multiply_narrowing_f32: threads warps::THREADS, blocks 2, shared warps::Memory<f32, 4, 1, T>,
                room tile(128)
                => warps::multiply_stored::<Double, f32, T, f32, 4, 1>;
        }
        c128 {
            multiply_narrowing_c64_hopper: threads warps::THREADS, blocks 2, shared warps::Memory<c64, 1, 1, T>,
                room tile(32), needs &[Need::WideF64]
                => warps::multiply_stored::<Complexes<DoubleHopper>, c64, T, c64, 1, 1>;
            multiply_narrowing_c64: threads warps::THREADS, blocks 2, shared warps::Memory<c64, 1, 1, T>,
                room tile(32)
                => warps::multiply_stored::<Complexes<Double>, c64, T, c64, 1, 1>;
        }
    }

    /// The kernels that multiply by `wgmma`, fastest first. A scaled fp16 has the same 11 bits as TF32.
    pub fn by_warpgroups -> warpgroups::Arguments {
        f32 {
            multiply_warpgroups_unsplit: threads warpgroups::THREADS, blocks 1, shared warpgroups::Memory, needs HOPPER,
                accuracy Accuracy::Tf32 => warpgroups::multiply::<false>;
            multiply_warpgroups_full: threads warpgroups::THREADS, blocks 1, shared warpgroups::Memory, needs HOPPER
                => warpgroups::multiply::<true>;
        }
    }

    /// The kernel that runs before those.
    pub fn pack -> packed::Arguments {
        f32 {
            multiply_pack: threads packed::THREADS, blocks 4, shared packed::Memory => packed::pack;
        }
    }

    /// The kernels that add the parts of a product.
    pub fn add_parts -> threads::PartArguments<T> {
        f32 {
            multiply_parts_f32: threads threads::THREADS, blocks 1, shared () => threads::add_parts;
        }
        f64 {
            multiply_parts_f64: threads threads::THREADS, blocks 1, shared () => threads::add_parts;
        }
        c64 {
            multiply_parts_c64: threads threads::THREADS, blocks 1, shared () => threads::add_parts;
        }
        c128 {
            multiply_parts_c128: threads threads::THREADS, blocks 1, shared () => threads::add_parts;
        }
    }
}
