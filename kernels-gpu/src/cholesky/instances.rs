//! The instances of the Cholesky kernels.

use super::{Arguments, crews, determinant, inverse, pivoted, resident, retry, tiny, update, wavefront};
use crate::entry::{Accuracy, Need, Room};
use crate::hw::math::{Bf16, F16};
use crate::tile::Batch;
use crate::tile::product::{Complexes, Double, DoubleHopper, SplitBf16, SplitF16};

const TINY: Room = squares(tiny::THREADS as usize, retry::TINY_ORDER);

/// Room for several square matrices.
const fn squares(matrices: usize, order: usize) -> Room {
    Room { matrices, rows: order, columns: order }
}

crate::entry::kernels! {
    /// The kernels with a thread to a matrix, smallest first.
    pub fn tiny -> Arguments<T> {
        f32 {
            cholesky_tiny_4_f32: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(4) }>,
                room squares(tiny::THREADS as usize, 4) => tiny::factor::<T, 4>;
            cholesky_tiny_8_f32: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(8) }>,
                room squares(tiny::THREADS as usize, 8) => tiny::factor::<T, 8>;
        }
        f64 {
            cholesky_tiny_4_f64: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(4) }>,
                room squares(tiny::THREADS as usize, 4) => tiny::factor::<T, 4>;
            cholesky_tiny_8_f64: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(8) }>,
                room squares(tiny::THREADS as usize, 8) => tiny::factor::<T, 8>;
        }
        c64 {
            cholesky_tiny_4_c64: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(4) }>,
                room squares(tiny::THREADS as usize, 4) => tiny::factor::<T, 4>;
            cholesky_tiny_6_c64: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(6) }>,
                room squares(tiny::THREADS as usize, 6) => tiny::factor::<T, 6>;
        }
        c128 {
            cholesky_tiny_4_c128: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(4) }>,
                room squares(tiny::THREADS as usize, 4) => tiny::factor::<T, 4>;
            cholesky_tiny_6_c128: threads tiny::THREADS, blocks 1, shared tiny::Memory<T, { tiny::pitch(6) }>,
                room squares(tiny::THREADS as usize, 6) => tiny::factor::<T, 6>;
        }
    }

    /// The kernels with a crew to a matrix, smallest first.
    pub fn crews -> Arguments<T> {
        f32 {
            cholesky_crews_12_f32: threads crews::THREADS, blocks 12, shared [T; crews::elements(12, 3)],
                room squares(crews::matrices(12, 3), 12) => crews::factor::<T, 12, 3>;
            cholesky_crews_16_f32: threads crews::THREADS, blocks 16, shared [T; crews::elements(16, 2)],
                room squares(crews::matrices(16, 2), 16) => crews::factor::<T, 16, 2>;
            cholesky_crews_24_f32: threads crews::THREADS, blocks 10, shared [T; crews::elements(24, 3)],
                room squares(crews::matrices(24, 3), 24) => crews::factor::<T, 24, 3>;
            cholesky_crews_32_f32: threads crews::THREADS, blocks 8, shared [T; crews::elements(32, 2)],
                room squares(crews::matrices(32, 2), 32) => crews::factor::<T, 32, 2>;
            cholesky_crews_48_f32: threads crews::THREADS, blocks 6, shared [T; crews::elements(48, 3)],
                room squares(crews::matrices(48, 3), 48) => crews::factor::<T, 48, 3>;
        }
        f64 {
            cholesky_crews_12_f64: threads crews::THREADS, blocks 8, shared [T; crews::elements(12, 3)],
                room squares(crews::matrices(12, 3), 12) => crews::factor::<T, 12, 3>;
            cholesky_crews_16_f64: threads crews::THREADS, blocks 10, shared [T; crews::elements(16, 2)],
                room squares(crews::matrices(16, 2), 16) => crews::factor::<T, 16, 2>;
            cholesky_crews_24_f64: threads crews::THREADS, blocks 6, shared [T; crews::elements(24, 3)],
                room squares(crews::matrices(24, 3), 24) => crews::factor::<T, 24, 3>;
            cholesky_crews_32_f64: threads crews::THREADS, blocks 6, shared [T; crews::elements(32, 2)],
                room squares(crews::matrices(32, 2), 32) => crews::factor::<T, 32, 2>;
            cholesky_crews_40_f64: threads crews::THREADS, blocks 4, shared [T; crews::elements(40, 3)],
                room squares(crews::matrices(40, 3), 40) => crews::factor::<T, 40, 3>;
        }
        c64 {
            cholesky_crews_8_c64: threads crews::THREADS, blocks 16, shared [T; crews::elements(8, 1)],
                room squares(crews::matrices(8, 1), 8) => crews::factor::<T, 8, 1>;
            cholesky_crews_12_c64: threads crews::THREADS, blocks 10, shared [T; crews::elements(12, 3)],
                room squares(crews::matrices(12, 3), 12) => crews::factor::<T, 12, 3>;
            cholesky_crews_16_c64: threads crews::THREADS, blocks 10, shared [T; crews::elements(16, 2)],
                room squares(crews::matrices(16, 2), 16) => crews::factor::<T, 16, 2>;
            cholesky_crews_24_c64: threads crews::THREADS, blocks 6, shared [T; crews::elements(24, 3)],
                room squares(crews::matrices(24, 3), 24) => crews::factor::<T, 24, 3>;
            cholesky_crews_32_c64: threads crews::THREADS, blocks 8, shared [T; crews::elements(32, 2)],
                room squares(crews::matrices(32, 2), 32) => crews::factor::<T, 32, 2>;
        }
        c128 {
            cholesky_crews_8_c128: threads crews::THREADS, blocks 12, shared [T; crews::elements(8, 1)],
                room squares(crews::matrices(8, 1), 8) => crews::factor::<T, 8, 1>;
            cholesky_crews_12_c128: threads crews::THREADS, blocks 6, shared [T; crews::elements(12, 3)],
                room squares(crews::matrices(12, 3), 12) => crews::factor::<T, 12, 3>;
            cholesky_crews_16_c128: threads crews::THREADS, blocks 8, shared [T; crews::elements(16, 1)],
                room squares(crews::matrices(16, 1), 16) => crews::factor::<T, 16, 1>;
        }
    }

    /// The kernels with a block to a matrix, smallest first. Each has a warp for every 16 rows.
    pub fn resident -> Arguments<T> {
        f32 {
            cholesky_resident_48_f32: threads 96, blocks 10, shared resident::Memory<SplitF16, 3>,
                room Room::new(48, 48) => resident::factor::<SplitF16, 3>;
            cholesky_resident_64_f32: threads 128, blocks 8, shared resident::Memory<SplitF16, 4>,
                room Room::new(64, 64) => resident::factor::<SplitF16, 4>;
            cholesky_resident_80_f32: threads 160, blocks 5, shared resident::Memory<SplitF16, 5>,
                room Room::new(80, 80) => resident::factor::<SplitF16, 5>;
            cholesky_resident_96_f32: threads 192, blocks 4, shared resident::Memory<SplitF16, 6>,
                room Room::new(96, 96) => resident::factor::<SplitF16, 6>;
            cholesky_resident_112_f32: threads 224, blocks 3, shared resident::Memory<SplitF16, 7>,
                room Room::new(112, 112) => resident::factor::<SplitF16, 7>;
            cholesky_resident_128_f32: threads 256, blocks 2, shared resident::Memory<SplitF16, 8>,
                room Room::new(128, 128) => resident::factor::<SplitF16, 8>;
            cholesky_resident_144_f32: threads 288, blocks 2, shared resident::Memory<SplitF16, 9>,
                room Room::new(144, 144) => resident::factor::<SplitF16, 9>;
            cholesky_resident_160_f32: threads 320, blocks 1, shared resident::Memory<SplitF16, 10>,
                room Room::new(160, 160) => resident::factor::<SplitF16, 10>;
        }
        f64 {
            cholesky_resident_48_f64: threads 96, blocks 5, shared resident::Memory<Double, 3>, room Room::new(48, 48)
                => resident::factor::<Double, 3>;
            cholesky_resident_64_f64: threads 128, blocks 3, shared resident::Memory<Double, 4>, room Room::new(64, 64)
                => resident::factor::<Double, 4>;
            cholesky_resident_80_f64: threads 160, blocks 3, shared resident::Memory<DoubleHopper, 5>,
                room Room::new(80, 80), needs &[Need::WideF64] => resident::factor::<DoubleHopper, 5>;
            cholesky_resident_96_f64: threads 192, blocks 2, shared resident::Memory<DoubleHopper, 6>, room Room::new(96, 96),
                needs &[Need::WideF64] => resident::factor::<DoubleHopper, 6>;
            cholesky_resident_112_f64: threads 224, blocks 2, shared resident::Memory<DoubleHopper, 7>,
                room Room::new(112, 112), needs &[Need::WideF64] => resident::factor::<DoubleHopper, 7>;
            cholesky_resident_128_f64: threads 256, blocks 1, shared resident::Memory<DoubleHopper, 8>,
                room Room::new(128, 128), needs &[Need::WideF64] => resident::factor::<DoubleHopper, 8>;
        }
        c64 {
            cholesky_resident_48_c64: threads 96, blocks 5, shared resident::Memory<Complexes<SplitF16>, 3>,
                room Room::new(48, 48) => resident::factor::<Complexes<SplitF16>, 3>;
            cholesky_resident_64_c64: threads 128, blocks 3, shared resident::Memory<Complexes<SplitF16>, 4>,
                room Room::new(64, 64) => resident::factor::<Complexes<SplitF16>, 4>;
            cholesky_resident_80_c64: threads 160, blocks 2, shared resident::Memory<Complexes<SplitF16>, 5>,
                room Room::new(80, 80) => resident::factor::<Complexes<SplitF16>, 5>;
            cholesky_resident_96_c64: threads 192, blocks 2, shared resident::Memory<Complexes<SplitF16>, 6>,
                room Room::new(96, 96) => resident::factor::<Complexes<SplitF16>, 6>;
        }
        c128 {
            cholesky_resident_32_c128: threads 64, blocks 4, shared resident::Memory<Complexes<Double>, 2>,
                room Room::new(32, 32) => resident::factor::<Complexes<Double>, 2>;
            cholesky_resident_48_c128: threads 96, blocks 3, shared resident::Memory<Complexes<DoubleHopper>, 3>,
                room Room::new(48, 48), needs &[Need::WideF64] => resident::factor::<Complexes<DoubleHopper>, 3>;
            cholesky_resident_64_c128: threads 128, blocks 2, shared resident::Memory<Complexes<DoubleHopper>, 4>,
                room Room::new(64, 64), needs &[Need::WideF64] => resident::factor::<Complexes<DoubleHopper>, 4>;
        }
    }

    /// The kernels of the wavefront, fastest first.
    pub fn wavefront -> wavefront::Arguments<T> {
        f32 {
            cholesky_wavefront_unsplit_hopper: threads 320, blocks 1, shared wavefront::Memory<SplitF16, 8, 8>,
                accuracy Accuracy::Tf32, needs &[Need::BulkCopies, Need::Wgmma]
                => wavefront::with_warpgroups::<F16, false, 8>;
            cholesky_wavefront_unsplit: threads 192, blocks 2, shared wavefront::Memory<SplitF16, 4, 4>,
                accuracy Accuracy::Tf32 => wavefront::with_warps::<SplitF16, false, 4, 4, false>;
            cholesky_wavefront_bf16_hopper: threads 320, blocks 1, shared wavefront::Memory<SplitBf16, 8, 8>,
                accuracy Accuracy::SplitBf16, needs &[Need::BulkCopies, Need::Wgmma]
                => wavefront::with_warpgroups::<Bf16, true, 8>;
            cholesky_wavefront_f32_hopper: threads 320, blocks 1, shared wavefront::Memory<SplitF16, 8, 8>,
                needs &[Need::BulkCopies, Need::Wgmma] => wavefront::with_warpgroups::<F16, true, 8>;
            cholesky_wavefront_f32: threads 192, blocks 2, shared wavefront::Memory<SplitF16, 4, 6>
                => wavefront::with_warps::<SplitF16, true, 4, 6, false>;
        }
        f64 {
            cholesky_wavefront_f64_hopper: threads 192, blocks 2, shared wavefront::Memory<DoubleHopper, 4, 3>,
                needs &[Need::BulkCopies, Need::WideF64] => wavefront::with_warps::<DoubleHopper, true, 4, 3, true>;
            cholesky_wavefront_f64: threads 192, blocks 2, shared wavefront::Memory<Double, 4, 2>
                => wavefront::with_warps::<Double, true, 4, 2, false>;
        }
        c64 {
            cholesky_wavefront_c64_hopper: threads 192, blocks 2, shared wavefront::Memory<Complexes<SplitF16>, 4, 3>,
                needs &[Need::BulkCopies] => wavefront::with_warps::<Complexes<SplitF16>, true, 4, 3, true>;
            cholesky_wavefront_c64: threads 192, blocks 2, shared wavefront::Memory<Complexes<SplitF16>, 4, 2>
                => wavefront::with_warps::<Complexes<SplitF16>, true, 4, 2, false>;
        }
        c128 {
            cholesky_wavefront_c128_hopper: threads 128, blocks 3,
                shared wavefront::Memory<Complexes<DoubleHopper>, 2, 2>, needs &[Need::BulkCopies, Need::WideF64]
                => wavefront::with_warps::<Complexes<DoubleHopper>, true, 2, 2, true>;
            cholesky_wavefront_c128: threads 128, blocks 2, shared wavefront::Memory<Complexes<Double>, 2, 2>
                => wavefront::with_warps::<Complexes<Double>, true, 2, 2, false>;
        }
    }

    /// The kernels that run before a wavefront.
    pub fn prepare -> wavefront::Arguments<T> {
        f32 {
            cholesky_prepare_f32: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::prepare;
        }
        f64 {
            cholesky_prepare_f64: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::prepare;
        }
        c64 {
            cholesky_prepare_c64: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::prepare;
        }
        c128 {
            cholesky_prepare_c128: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::prepare;
        }
    }

    /// The kernels that run after a wavefront.
    pub fn conclude -> wavefront::Arguments<T> {
        f32 {
            cholesky_conclude_f32: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::conclude;
        }
        f64 {
            cholesky_conclude_f64: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::conclude;
        }
        c64 {
            cholesky_conclude_c64: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::conclude;
        }
        c128 {
            cholesky_conclude_c128: threads wavefront::EDGE_THREADS, blocks 1, shared () => wavefront::conclude;
        }
    }

    /// The kernels of the log-determinant.
    pub fn determinant -> determinant::Arguments<T> {
        f32 {
            cholesky_determinant_f32: threads determinant::THREADS, blocks 1, shared () => determinant::log_determinant;
        }
        f64 {
            cholesky_determinant_f64: threads determinant::THREADS, blocks 1, shared () => determinant::log_determinant;
        }
        c64 {
            cholesky_determinant_c64: threads determinant::THREADS, blocks 1, shared () => determinant::log_determinant;
        }
        c128 {
            cholesky_determinant_c128: threads determinant::THREADS, blocks 1, shared () => determinant::log_determinant;
        }
    }

    /// Those with larger tiles, and so with fewer waits on the chain. Each has a multiprocessor to itself. The other
    /// elements gain nothing by them.
    pub fn wide_wavefront -> wavefront::Arguments<T> {
        c128 {
            cholesky_wavefront_wide_c128: threads 192, blocks 1, shared wavefront::Memory<Complexes<DoubleHopper>, 4, 3>,
                needs &[Need::BulkCopies, Need::WideF64]
                => wavefront::with_warps::<Complexes<DoubleHopper>, true, 4, 3, true>;
        }
    }

    /// The kernels that retry on chip, smallest first. Failures are rare, so they have fewer sizes and more registers.
    pub fn retry -> retry::Arguments<T> {
        f32 {
            cholesky_retry_tiny_f32: threads tiny::THREADS, blocks 1, shared (), room TINY => retry::by_threads;
            cholesky_retry_32_f32: threads 64, blocks 8, shared resident::Memory<SplitF16, 2>, room Room::new(32, 32)
                => retry::by_blocks::<SplitF16, 2>;
            cholesky_retry_64_f32: threads 128, blocks 4, shared resident::Memory<SplitF16, 4>, room Room::new(64, 64)
                => retry::by_blocks::<SplitF16, 4>;
            cholesky_retry_128_f32: threads 256, blocks 1, shared resident::Memory<SplitF16, 8>,
                room Room::new(128, 128) => retry::by_blocks::<SplitF16, 8>;
            cholesky_retry_160_f32: threads 320, blocks 1, shared resident::Memory<SplitF16, 10>,
                room Room::new(160, 160) => retry::by_blocks::<SplitF16, 10>;
        }
        f64 {
            cholesky_retry_tiny_f64: threads tiny::THREADS, blocks 1, shared (), room TINY => retry::by_threads;
            cholesky_retry_32_f64: threads 64, blocks 4, shared resident::Memory<Double, 2>, room Room::new(32, 32)
                => retry::by_blocks::<Double, 2>;
            cholesky_retry_64_f64: threads 128, blocks 2, shared resident::Memory<Double, 4>, room Room::new(64, 64)
                => retry::by_blocks::<Double, 4>;
        }
        c64 {
            cholesky_retry_tiny_c64: threads tiny::THREADS, blocks 1, shared (), room TINY => retry::by_threads;
            cholesky_retry_64_c64: threads 128, blocks 2, shared resident::Memory<Complexes<SplitF16>, 4>,
                room Room::new(64, 64) => retry::by_blocks::<Complexes<SplitF16>, 4>;
        }
        c128 {
            cholesky_retry_tiny_c128: threads tiny::THREADS, blocks 1, shared (), room TINY => retry::by_threads;
            cholesky_retry_32_c128: threads 64, blocks 2, shared resident::Memory<Complexes<Double>, 2>,
                room Room::new(32, 32) => retry::by_blocks::<Complexes<Double>, 2>;
        }
    }

    /// The kernels that run before a wavefront that retries.
    pub fn prepare_retry -> wavefront::RetryArguments<T> {
        f32 {
            cholesky_retry_prepare_f32: threads wavefront::EDGE_THREADS, blocks 1, shared ()
                => wavefront::prepare_retry;
        }
        f64 {
            cholesky_retry_prepare_f64: threads wavefront::EDGE_THREADS, blocks 1, shared ()
                => wavefront::prepare_retry;
        }
        c64 {
            cholesky_retry_prepare_c64: threads wavefront::EDGE_THREADS, blocks 1, shared ()
                => wavefront::prepare_retry;
        }
        c128 {
            cholesky_retry_prepare_c128: threads wavefront::EDGE_THREADS, blocks 1, shared ()
                => wavefront::prepare_retry;
        }
    }

    /// The kernels that invert on chip, smallest first.
    pub fn inverse -> inverse::Arguments<T> {
        f32 {
            cholesky_inverse_8_f32: threads 64, blocks 1, shared inverse::Memory<T, 8, 8>, room squares(8, 8)
                => inverse::invert::<T, 8, 8>;
            cholesky_inverse_16_f32: threads 64, blocks 1, shared inverse::Memory<T, 16, 4>, room squares(4, 16)
                => inverse::invert::<T, 16, 4>;
            cholesky_inverse_32_f32: threads 64, blocks 1, shared inverse::Memory<T, 32, 2>, room squares(2, 32)
                => inverse::invert::<T, 32, 2>;
            cholesky_inverse_64_f32: threads 64, blocks 1, shared inverse::Memory<T, 64, 1>, room squares(1, 64)
                => inverse::invert::<T, 64, 1>;
            cholesky_inverse_128_f32: threads 128, blocks 1, shared inverse::Memory<T, 128, 1>, room squares(1, 128)
                => inverse::invert::<T, 128, 1>;
        }
        f64 {
            cholesky_inverse_8_f64: threads 64, blocks 1, shared inverse::Memory<T, 8, 8>, room squares(8, 8)
                => inverse::invert::<T, 8, 8>;
            cholesky_inverse_16_f64: threads 64, blocks 1, shared inverse::Memory<T, 16, 4>, room squares(4, 16)
                => inverse::invert::<T, 16, 4>;
            cholesky_inverse_32_f64: threads 64, blocks 1, shared inverse::Memory<T, 32, 2>, room squares(2, 32)
                => inverse::invert::<T, 32, 2>;
            cholesky_inverse_64_f64: threads 64, blocks 1, shared inverse::Memory<T, 64, 1>, room squares(1, 64)
                => inverse::invert::<T, 64, 1>;
            cholesky_inverse_128_f64: threads 128, blocks 1, shared inverse::Memory<T, 128, 1>, room squares(1, 128)
                => inverse::invert::<T, 128, 1>;
        }
        c64 {
            cholesky_inverse_8_c64: threads 64, blocks 1, shared inverse::Memory<T, 8, 8>, room squares(8, 8)
                => inverse::invert::<T, 8, 8>;
            cholesky_inverse_16_c64: threads 64, blocks 1, shared inverse::Memory<T, 16, 4>, room squares(4, 16)
                => inverse::invert::<T, 16, 4>;
            cholesky_inverse_32_c64: threads 64, blocks 1, shared inverse::Memory<T, 32, 2>, room squares(2, 32)
                => inverse::invert::<T, 32, 2>;
            cholesky_inverse_64_c64: threads 64, blocks 1, shared inverse::Memory<T, 64, 1>, room squares(1, 64)
                => inverse::invert::<T, 64, 1>;
            cholesky_inverse_128_c64: threads 128, blocks 1, shared inverse::Memory<T, 128, 1>, room squares(1, 128)
                => inverse::invert::<T, 128, 1>;
        }
        c128 {
            cholesky_inverse_8_c128: threads 64, blocks 1, shared inverse::Memory<T, 8, 8>, room squares(8, 8)
                => inverse::invert::<T, 8, 8>;
            cholesky_inverse_16_c128: threads 64, blocks 1, shared inverse::Memory<T, 16, 4>, room squares(4, 16)
                => inverse::invert::<T, 16, 4>;
            cholesky_inverse_32_c128: threads 64, blocks 1, shared inverse::Memory<T, 32, 2>, room squares(2, 32)
                => inverse::invert::<T, 32, 2>;
            cholesky_inverse_64_c128: threads 64, blocks 1, shared inverse::Memory<T, 64, 1>, room squares(1, 64)
                => inverse::invert::<T, 64, 1>;
        }
    }

    /// The kernels that make a matrix symmetric.
    pub fn mirror -> Batch<T> {
        f32 {
            cholesky_mirror_f32: threads inverse::MIRROR_THREADS, blocks 1, shared inverse::MirrorMemory<T>
                => inverse::mirror;
        }
        f64 {
            cholesky_mirror_f64: threads inverse::MIRROR_THREADS, blocks 1, shared inverse::MirrorMemory<T>
                => inverse::mirror;
        }
        c64 {
            cholesky_mirror_c64: threads inverse::MIRROR_THREADS, blocks 1, shared inverse::MirrorMemory<T>
                => inverse::mirror;
        }
        c128 {
            cholesky_mirror_c128: threads inverse::MIRROR_THREADS, blocks 1, shared inverse::MirrorMemory<T>
                => inverse::mirror;
        }
    }

    /// The kernels of an update, narrowest first. The room is the part of X that a warp holds.
    pub fn update -> update::Arguments<T> {
        f32 {
            cholesky_update_1_f32: threads update::THREADS, blocks 20, shared update::Memory<T, 1>,
                room Room::new(update::THREADS, 1) => update::update::<T, 1>;
            cholesky_update_4_f32: threads update::THREADS, blocks 1, shared update::Memory<T, 4>,
                room Room::new(update::THREADS, 4) => update::update::<T, 4>;
            cholesky_update_16_f32: threads update::THREADS, blocks 1, shared update::Memory<T, 16>,
                room Room::new(update::THREADS, 16) => update::update::<T, 16>;
        }
        f64 {
            cholesky_update_1_f64: threads update::THREADS, blocks 1, shared update::Memory<T, 1>,
                room Room::new(update::THREADS, 1) => update::update::<T, 1>;
            cholesky_update_4_f64: threads update::THREADS, blocks 1, shared update::Memory<T, 4>,
                room Room::new(update::THREADS, 4) => update::update::<T, 4>;
            cholesky_update_16_f64: threads update::THREADS, blocks 1, shared update::Memory<T, 16>,
                room Room::new(update::THREADS, 16) => update::update::<T, 16>;
        }
        c64 {
            cholesky_update_1_c64: threads update::THREADS, blocks 1, shared update::Memory<T, 1>,
                room Room::new(update::THREADS, 1) => update::update::<T, 1>;
            cholesky_update_4_c64: threads update::THREADS, blocks 1, shared update::Memory<T, 4>,
                room Room::new(update::THREADS, 4) => update::update::<T, 4>;
        }
        c128 {
            cholesky_update_1_c128: threads update::THREADS, blocks 1, shared update::Memory<T, 1>,
                room Room::new(update::THREADS, 1) => update::update::<T, 1>;
            cholesky_update_4_c128: threads update::THREADS, blocks 1, shared update::Memory<T, 4>,
                room Room::new(update::THREADS, 4) => update::update::<T, 4>;
        }
    }

    /// The kernels that run before the steps of a pivoted factorisation.
    pub fn pivoted_begin -> pivoted::Arguments<T> {
        f32 {
            cholesky_pivoted_begin_f32: threads pivoted::EDGE_THREADS, blocks 1, shared pivoted::EdgeMemory
                => pivoted::begin;
        }
        f64 {
            cholesky_pivoted_begin_f64: threads pivoted::EDGE_THREADS, blocks 1, shared pivoted::EdgeMemory
                => pivoted::begin;
        }
        c64 {
            cholesky_pivoted_begin_c64: threads pivoted::EDGE_THREADS, blocks 1, shared pivoted::EdgeMemory
                => pivoted::begin;
        }
        c128 {
            cholesky_pivoted_begin_c128: threads pivoted::EDGE_THREADS, blocks 1, shared pivoted::EdgeMemory
                => pivoted::begin;
        }
    }

    /// Its steps with a block to a matrix, smallest first. The room is one turn of rows, and a block may take many.
    pub fn pivoted_alone -> pivoted::Arguments<T> {
        f32 {
            cholesky_pivoted_32_f32: threads 32, blocks 16, shared pivoted::Memory<1>, room Room::new(32, 1)
                => pivoted::alone::<T, 1>;
            cholesky_pivoted_64_f32: threads 64, blocks 8, shared pivoted::Memory<2>, room Room::new(64, 1)
                => pivoted::alone::<T, 2>;
            cholesky_pivoted_256_f32: threads 256, blocks 2, shared pivoted::Memory<8>, room Room::new(256, 1)
                => pivoted::alone::<T, 8>;
        }
        f64 {
            cholesky_pivoted_32_f64: threads 32, blocks 16, shared pivoted::Memory<1>, room Room::new(32, 1)
                => pivoted::alone::<T, 1>;
            cholesky_pivoted_64_f64: threads 64, blocks 8, shared pivoted::Memory<2>, room Room::new(64, 1)
                => pivoted::alone::<T, 2>;
            cholesky_pivoted_256_f64: threads 256, blocks 2, shared pivoted::Memory<8>, room Room::new(256, 1)
                => pivoted::alone::<T, 8>;
        }
        c64 {
            cholesky_pivoted_32_c64: threads 32, blocks 16, shared pivoted::Memory<1>, room Room::new(32, 1)
                => pivoted::alone::<T, 1>;
            cholesky_pivoted_256_c64: threads 256, blocks 2, shared pivoted::Memory<8>, room Room::new(256, 1)
                => pivoted::alone::<T, 8>;
        }
        c128 {
            cholesky_pivoted_32_c128: threads 32, blocks 16, shared pivoted::Memory<1>, room Room::new(32, 1)
                => pivoted::alone::<T, 1>;
            cholesky_pivoted_256_c128: threads 256, blocks 2, shared pivoted::Memory<8>, room Room::new(256, 1)
                => pivoted::alone::<T, 8>;
        }
    }

    /// Its steps with many blocks to a matrix.
    pub fn pivoted_spread -> pivoted::Arguments<T> {
        f32 {
            cholesky_pivoted_spread_f32: threads 256, blocks 2, shared pivoted::Memory<8> => pivoted::spread::<T, 8>;
        }
        f64 {
            cholesky_pivoted_spread_f64: threads 256, blocks 2, shared pivoted::Memory<8> => pivoted::spread::<T, 8>;
        }
        c64 {
            cholesky_pivoted_spread_c64: threads 256, blocks 2, shared pivoted::Memory<8> => pivoted::spread::<T, 8>;
        }
        c128 {
            cholesky_pivoted_spread_c128: threads 256, blocks 2, shared pivoted::Memory<8> => pivoted::spread::<T, 8>;
        }
    }

    /// The kernels that run after those steps.
    pub fn pivoted_gather -> pivoted::Arguments<T> {
        f32 {
            cholesky_pivoted_gather_f32: threads pivoted::EDGE_THREADS, blocks 1, shared () => pivoted::gather;
        }
        f64 {
            cholesky_pivoted_gather_f64: threads pivoted::EDGE_THREADS, blocks 1, shared () => pivoted::gather;
        }
        c64 {
            cholesky_pivoted_gather_c64: threads pivoted::EDGE_THREADS, blocks 1, shared () => pivoted::gather;
        }
        c128 {
            cholesky_pivoted_gather_c128: threads pivoted::EDGE_THREADS, blocks 1, shared () => pivoted::gather;
        }
    }
}
