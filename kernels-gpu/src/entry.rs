//! The table of kernels: for each instance, its arguments, its launch bounds and the function that it runs.

use crate::audit;
use crate::cholesky;
use crate::hw::math::{Bf16, F16};
use crate::poison;
use crate::probe;
use crate::qr::blocked::{panel, short, triangle, update};
use crate::qr::on_chip::{self, least_squares as fit, shape::*};
use crate::qr::wave;
use crate::solve::{self, few_sides, many_sides, rank, tiny};
use crate::tile::product;
use crate::{copy, multiply, norms};
use core::marker::PhantomData;

/// The oldest architecture that runs a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// sm_80, which every later GPU compiles.
    Portable,
    /// sm_90a, which only Hopper runs.
    Hopper,
}

/// What a launch needs to know of a kernel.
#[derive(Debug)]
pub struct KernelInfo {
    pub name: &'static str,
    pub target: Target,
    /// The threads of a block.
    pub threads: u32,
    /// How many blocks must fit on one multiprocessor, which caps the registers of a thread.
    pub blocks_per_multiprocessor: u32,
    pub shared_bytes: u32,
    /// Runs one emulated thread. The pointer must be to the kernel's argument struct.
    #[cfg(not(target_arch = "nvptx64"))]
    pub run_thread: unsafe fn(*const u8),
}

/// A kernel that takes the struct `A`.
pub struct Kernel<A> {
    pub info: KernelInfo,
    arguments: PhantomData<fn(A)>,
}

/// The blocks of a launch, along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: u32,
    /// The blocks of one cluster. It divides `blocks`.
    pub cluster: u32,
}

impl Grid {
    /// Independent blocks.
    pub fn blocks(count: usize) -> Grid {
        Grid::clusters(count, 1)
    }

    /// `count` clusters of `size` blocks.
    pub fn clusters(count: usize, size: usize) -> Grid {
        assert!(count * size <= i32::MAX as usize, "a grid holds fewer than 2^31 blocks");
        Grid { blocks: (count * size) as u32, cluster: size as u32 }
    }
}

/// Declares each kernel: as a PTX entry when `--cfg` names it, or as a [`Kernel`] for the host.
macro_rules! kernels {
    ($($name:ident($arguments:ty): $target:ident, threads $threads:expr, blocks $blocks:expr, shared $shared:ty => $body:expr;)*) => {
        $(
            #[cfg(all(target_arch = "nvptx64", $name))]
            #[unsafe(no_mangle)]
            pub extern "ptx-kernel" fn $name(arguments: $arguments) {
                $body(arguments)
            }

            #[cfg(not(target_arch = "nvptx64"))]
            #[allow(non_upper_case_globals)]
            pub static $name: Kernel<$arguments> = Kernel {
                info: KernelInfo {
                    name: stringify!($name),
                    target: Target::$target,
                    threads: $threads,
                    blocks_per_multiprocessor: $blocks,
                    shared_bytes: size_of::<$shared>() as u32,
                    // SAFETY: the caller of `run_thread` passes a pointer to this type.
                    run_thread: |arguments| $body(unsafe { arguments.cast::<$arguments>().read_unaligned() }),
                },
                arguments: PhantomData,
            };
        )*

        /// Every kernel.
        #[cfg(not(target_arch = "nvptx64"))]
        pub static KERNELS: &[&KernelInfo] = &[$(&$name.info),*];
    };
}

kernels! {
    poison_f32(poison::Arguments<f32>): Portable, threads poison::THREADS, blocks 1, shared () => poison::fill_failed;
    poison_f64(poison::Arguments<f64>): Portable, threads poison::THREADS, blocks 1, shared () => poison::fill_failed;

    // QR on chip
    chip_qr_square4_f32(on_chip::Arguments<f32>): Portable, threads Square4::THREADS, blocks 8,
        shared Memory<f32, Square4> => on_chip::factor::<f32, Square4>;
    chip_qr_square4_f64(on_chip::Arguments<f64>): Portable, threads Square4::THREADS, blocks 1,
        shared Memory<f64, Square4> => on_chip::factor::<f64, Square4>;
    chip_qr_square8_f32(on_chip::Arguments<f32>): Portable, threads Square8::THREADS, blocks 1,
        shared Memory<f32, Square8> => on_chip::factor::<f32, Square8>;
    chip_qr_square8_f64(on_chip::Arguments<f64>): Portable, threads Square8::THREADS, blocks 1,
        shared Memory<f64, Square8> => on_chip::factor::<f64, Square8>;
    chip_qr_square16_f32(on_chip::Arguments<f32>): Portable, threads Square16::THREADS, blocks 1,
        shared Memory<f32, Square16> => on_chip::factor::<f32, Square16>;
    chip_qr_square16_f64(on_chip::Arguments<f64>): Portable, threads Square16::THREADS, blocks 1,
        shared Memory<f64, Square16> => on_chip::factor::<f64, Square16>;
    chip_qr_square32_f32(on_chip::Arguments<f32>): Portable, threads Square32::THREADS, blocks 1,
        shared Memory<f32, Square32> => on_chip::factor::<f32, Square32>;
    chip_qr_square32_f64(on_chip::Arguments<f64>): Portable, threads Square32::THREADS, blocks 1,
        shared Memory<f64, Square32> => on_chip::factor::<f64, Square32>;
    chip_qr_tall128_f32(on_chip::Arguments<f32>): Portable, threads Tall128::THREADS, blocks 1,
        shared Memory<f32, Tall128> => on_chip::factor::<f32, Tall128>;
    chip_qr_tall128_f64(on_chip::Arguments<f64>): Portable, threads Tall128::THREADS, blocks 1,
        shared Memory<f64, Tall128> => on_chip::factor::<f64, Tall128>;
    chip_qr_tall48_f32(on_chip::Arguments<f32>): Portable, threads Tall48::THREADS, blocks 16,
        shared Memory<f32, Tall48> => on_chip::factor::<f32, Tall48>;
    chip_qr_tall48_f64(on_chip::Arguments<f64>): Portable, threads Tall48::THREADS, blocks 1,
        shared Memory<f64, Tall48> => on_chip::factor::<f64, Tall48>;
    chip_qr_tall64_f32(on_chip::Arguments<f32>): Portable, threads Tall64::THREADS, blocks 16,
        shared Memory<f32, Tall64> => on_chip::factor::<f32, Tall64>;
    chip_qr_tall64_f64(on_chip::Arguments<f64>): Portable, threads Tall64::THREADS, blocks 1,
        shared Memory<f64, Tall64> => on_chip::factor::<f64, Tall64>;
    chip_qr_square64_f32(on_chip::Arguments<f32>): Portable, threads Square64::THREADS, blocks 8,
        shared Memory<f32, Square64> => on_chip::factor::<f32, Square64>;
    chip_qr_square64_f64(on_chip::Arguments<f64>): Portable, threads Square64::THREADS, blocks 1,
        shared Memory<f64, Square64> => on_chip::factor::<f64, Square64>;
    chip_qr_tall256_f32(on_chip::Arguments<f32>): Portable, threads Tall256::THREADS, blocks 4,
        shared Memory<f32, Tall256> => on_chip::factor::<f32, Tall256>;
    chip_qr_tall256_f64(on_chip::Arguments<f64>): Portable, threads Tall256::THREADS, blocks 2,
        shared Memory<f64, Tall256> => on_chip::factor::<f64, Tall256>;
    chip_qr_square128_f32(on_chip::Arguments<f32>): Portable, threads Square128::THREADS, blocks 2,
        shared Memory<f32, Square128> => on_chip::factor::<f32, Square128>;
    chip_qr_square128_f64(on_chip::Arguments<f64>): Portable, threads Square128::THREADS, blocks 1,
        shared Memory<f64, Square128> => on_chip::factor::<f64, Square128>;
    chip_lstsq_square4_f32(fit::Arguments<f32>): Portable, threads Square4::THREADS, blocks 8,
        shared Memory<f32, Square4> => fit::solve::<f32, Square4>;
    chip_lstsq_square4_f64(fit::Arguments<f64>): Portable, threads Square4::THREADS, blocks 1,
        shared Memory<f64, Square4> => fit::solve::<f64, Square4>;
    chip_lstsq_square16_f32(fit::Arguments<f32>): Portable, threads Square16::THREADS, blocks 1,
        shared Memory<f32, Square16> => fit::solve::<f32, Square16>;
    chip_lstsq_square16_f64(fit::Arguments<f64>): Portable, threads Square16::THREADS, blocks 1,
        shared Memory<f64, Square16> => fit::solve::<f64, Square16>;
    chip_lstsq_tall128_f32(fit::Arguments<f32>): Portable, threads Tall128::THREADS, blocks 1,
        shared Memory<f32, Tall128> => fit::solve::<f32, Tall128>;
    chip_lstsq_tall128_f64(fit::Arguments<f64>): Portable, threads Tall128::THREADS, blocks 1,
        shared Memory<f64, Tall128> => fit::solve::<f64, Tall128>;
    chip_lstsq_tall64_f32(fit::Arguments<f32>): Portable, threads Tall64::THREADS, blocks 16,
        shared Memory<f32, Tall64> => fit::solve::<f32, Tall64>;
    chip_lstsq_tall64_f64(fit::Arguments<f64>): Portable, threads Tall64::THREADS, blocks 1,
        shared Memory<f64, Tall64> => fit::solve::<f64, Tall64>;
    chip_lstsq_square64_f32(fit::Arguments<f32>): Portable, threads Square64::THREADS, blocks 8,
        shared Memory<f32, Square64> => fit::solve::<f32, Square64>;
    chip_lstsq_square64_f64(fit::Arguments<f64>): Portable, threads Square64::THREADS, blocks 1,
        shared Memory<f64, Square64> => fit::solve::<f64, Square64>;
    chip_lstsq_tall256_f32(fit::Arguments<f32>): Portable, threads Tall256::THREADS, blocks 5,
        shared Memory<f32, Tall256> => fit::solve::<f32, Tall256>;
    chip_lstsq_tall256_f64(fit::Arguments<f64>): Portable, threads Tall256::THREADS, blocks 2,
        shared Memory<f64, Tall256> => fit::solve::<f64, Tall256>;
    chip_lstsq_square128_f32(fit::Arguments<f32>): Portable, threads Square128::THREADS, blocks 2,
        shared Memory<f32, Square128> => fit::solve::<f32, Square128>;
    chip_lstsq_square128_f64(fit::Arguments<f64>): Portable, threads Square128::THREADS, blocks 1,
        shared Memory<f64, Square128> => fit::solve::<f64, Square128>;

    // Blocked QR and matrix products
    multiply_128_full(multiply::Arguments<f32>): Portable, threads multiply::THREADS, blocks 2,
        shared multiply::Stages<4> => multiply::multiply::<product::SplitTf32, 4, 2>;
    multiply_128_bf16(multiply::Arguments<f32>): Portable, threads multiply::THREADS, blocks 2,
        shared multiply::Stages<4> => multiply::multiply::<product::SplitBf16, 4, 2>;
    multiply_128_tf32(multiply::Arguments<f32>): Portable, threads multiply::THREADS, blocks 2,
        shared multiply::Stages<4> => multiply::multiply::<product::Tf32, 4, 2>;
    multiply_128_f64(multiply::Arguments<f64>): Portable, threads multiply::THREADS, blocks 2,
        shared multiply::Stages<4> => multiply::multiply::<product::Double, 4, 1>;
    multiply_128_f64_hopper(multiply::Arguments<f64>): Hopper, threads multiply::THREADS, blocks 2,
        shared multiply::Stages<4> => multiply::multiply::<product::DoubleHopper, 4, 1>;
    multiply_64_full(multiply::Arguments<f32>): Portable, threads multiply::THREADS, blocks 3,
        shared multiply::Stages<2> => multiply::multiply::<product::SplitTf32, 2, 2>;
    multiply_64_bf16(multiply::Arguments<f32>): Portable, threads multiply::THREADS, blocks 3,
        shared multiply::Stages<2> => multiply::multiply::<product::SplitBf16, 2, 2>;
    multiply_64_tf32(multiply::Arguments<f32>): Portable, threads multiply::THREADS, blocks 3,
        shared multiply::Stages<2> => multiply::multiply::<product::Tf32, 2, 2>;
    multiply_64_f64(multiply::Arguments<f64>): Portable, threads multiply::THREADS, blocks 3, shared multiply::Stages<2>
        => multiply::multiply::<product::Double, 2, 1>;
    multiply_64_f64_hopper(multiply::Arguments<f64>): Hopper, threads multiply::THREADS, blocks 3,
        shared multiply::Stages<2> => multiply::multiply::<product::DoubleHopper, 2, 1>;
    multiply_parts_f32(multiply::PartArguments<f32>): Portable, threads multiply::THREADS, blocks 1, shared ()
        => multiply::add_parts;
    multiply_parts_f64(multiply::PartArguments<f64>): Portable, threads multiply::THREADS, blocks 1, shared ()
        => multiply::add_parts;
    qr_panel_1024x8_f32(panel::Arguments<f32>): Portable, threads 128, blocks 4, shared panel::Memory<f32, 4>
        => panel::factor_piece::<f32, 2, 32, 4>;
    qr_panel_4096x8_f32(panel::Arguments<f32>): Portable, threads 512, blocks 1, shared panel::Memory<f32, 16>
        => panel::factor_piece::<f32, 2, 32, 16>;
    qr_panel_1024x16_f32(panel::Arguments<f32>): Portable, threads 128, blocks 2, shared panel::Memory<f32, 4>
        => panel::factor_piece::<f32, 4, 32, 4>;
    qr_panel_768x24_f32(panel::Arguments<f32>): Portable, threads 128, blocks 2, shared panel::Memory<f32, 4>
        => panel::factor_piece::<f32, 6, 24, 4>;
    qr_panel_256x32_f32(panel::Arguments<f32>): Portable, threads 128, blocks 4, shared panel::Memory<f32, 4>
        => panel::factor_piece::<f32, 8, 8, 4>;
    qr_panel_512x32_f32(panel::Arguments<f32>): Portable, threads 128, blocks 2, shared panel::Memory<f32, 4>
        => panel::factor_piece::<f32, 8, 16, 4>;
    qr_panel_1024x32_f32(panel::Arguments<f32>): Portable, threads 256, blocks 1, shared panel::Memory<f32, 8>
        => panel::factor_piece::<f32, 8, 16, 8>;
    qr_panel_1024x8_f64(panel::Arguments<f64>): Portable, threads 128, blocks 2, shared panel::Memory<f64, 4>
        => panel::factor_piece::<f64, 2, 32, 4>;
    qr_panel_512x16_f64(panel::Arguments<f64>): Portable, threads 128, blocks 2, shared panel::Memory<f64, 4>
        => panel::factor_piece::<f64, 4, 16, 4>;
    qr_panel_256x32_f64(panel::Arguments<f64>): Portable, threads 128, blocks 2, shared panel::Memory<f64, 4>
        => panel::factor_piece::<f64, 8, 8, 4>;
    qr_panel_512x32_f64(panel::Arguments<f64>): Portable, threads 256, blocks 1, shared panel::Memory<f64, 8>
        => panel::factor_piece::<f64, 8, 8, 8>;
    qr_update_full(update::Arguments<f32>): Portable, threads update::THREADS, blocks 3, shared update::Memory<f32>
        => update::apply::<product::SplitTf32>;
    qr_update_bf16(update::Arguments<f32>): Portable, threads update::THREADS, blocks 3, shared update::Memory<f32>
        => update::apply::<product::SplitBf16>;
    qr_update_tf32(update::Arguments<f32>): Portable, threads update::THREADS, blocks 3, shared update::Memory<f32>
        => update::apply::<product::Tf32>;
    qr_update_f64(update::Arguments<f64>): Portable, threads update::THREADS, blocks 2, shared update::Memory<f64>
        => update::apply::<product::Double>;
    qr_update_f64_hopper(update::Arguments<f64>): Hopper, threads update::THREADS, blocks 2, shared update::Memory<f64>
        => update::apply::<product::DoubleHopper>;
    qr_expand_f32(update::ExpandArguments<f32>): Portable, threads update::THREADS, blocks 3, shared update::Memory<f32>
        => update::expand::<product::SplitTf32>;
    qr_expand_f64(update::ExpandArguments<f64>): Portable, threads update::THREADS, blocks 2, shared update::Memory<f64>
        => update::expand::<product::Double>;
    qr_apply_short_f32(short::Arguments<f32>): Portable, threads short::THREADS, blocks 1, shared short::Memory<f32>
        => short::apply;
    qr_apply_short_f64(short::Arguments<f64>): Portable, threads short::THREADS, blocks 1, shared short::Memory<f64>
        => short::apply;
    qr_triangle_f32(triangle::Arguments<f32>): Portable, threads triangle::THREADS, blocks 2,
        shared triangle::Memory<f32> => triangle::form;
    qr_triangle_f64(triangle::Arguments<f64>): Portable, threads triangle::THREADS, blocks 2,
        shared triangle::Memory<f64> => triangle::form;
    copy_f32(copy::Arguments<f32>): Portable, threads copy::THREADS, blocks 4, shared () => copy::copy;
    copy_f64(copy::Arguments<f64>): Portable, threads copy::THREADS, blocks 4, shared () => copy::copy;
    norms_f32(norms::Arguments<f32>): Portable, threads norms::THREADS, blocks 1, shared norms::Memory => norms::of_columns;
    norms_f64(norms::Arguments<f64>): Portable, threads norms::THREADS, blocks 1, shared norms::Memory => norms::of_columns;

    // QR as a wave of column strips
    qr_wave_bf16_1(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<Bf16, true, 1>;
    qr_wave_bf16_2(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<Bf16, true, 2>;
    qr_wave_bf16_4(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<Bf16, true, 4>;
    qr_wave_bf16_8(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<Bf16, true, 8>;
    qr_wave_f16_1(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, true, 1>;
    qr_wave_f16_2(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, true, 2>;
    qr_wave_f16_4(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, true, 4>;
    qr_wave_f16_8(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, true, 8>;
    qr_wave_unsplit_1(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, false, 1>;
    qr_wave_unsplit_2(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, false, 2>;
    qr_wave_unsplit_4(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, false, 4>;
    qr_wave_unsplit_8(wave::Arguments): Hopper, threads wave::THREADS, blocks 1, shared wave::Memory => wave::factor::<F16, false, 8>;

    // Cholesky
    cholesky_tiny_f32(cholesky::Arguments<f32>): Portable, threads cholesky::tiny::THREADS, blocks 1, shared ()
        => cholesky::tiny::factor;
    cholesky_tiny_f64(cholesky::Arguments<f64>): Portable, threads cholesky::tiny::THREADS, blocks 1, shared ()
        => cholesky::tiny::factor;
    cholesky_resident_16_f32(cholesky::Arguments<f32>): Portable, threads 32, blocks 32,
        shared cholesky::resident::Memory<product::SplitF16, 1> => cholesky::resident::factor::<product::SplitF16, 1>;
    cholesky_resident_32_f32(cholesky::Arguments<f32>): Portable, threads 64, blocks 16,
        shared cholesky::resident::Memory<product::SplitF16, 2> => cholesky::resident::factor::<product::SplitF16, 2>;
    cholesky_resident_48_f32(cholesky::Arguments<f32>): Portable, threads 96, blocks 10,
        shared cholesky::resident::Memory<product::SplitF16, 3> => cholesky::resident::factor::<product::SplitF16, 3>;
    cholesky_resident_64_f32(cholesky::Arguments<f32>): Portable, threads 128, blocks 8,
        shared cholesky::resident::Memory<product::SplitF16, 4> => cholesky::resident::factor::<product::SplitF16, 4>;
    cholesky_resident_96_f32(cholesky::Arguments<f32>): Portable, threads 192, blocks 4,
        shared cholesky::resident::Memory<product::SplitF16, 6> => cholesky::resident::factor::<product::SplitF16, 6>;
    cholesky_resident_128_f32(cholesky::Arguments<f32>): Portable, threads 256, blocks 2,
        shared cholesky::resident::Memory<product::SplitF16, 8> => cholesky::resident::factor::<product::SplitF16, 8>;
    cholesky_resident_160_f32(cholesky::Arguments<f32>): Portable, threads 320, blocks 1,
        shared cholesky::resident::Memory<product::SplitF16, 10> => cholesky::resident::factor::<product::SplitF16, 10>;
    cholesky_resident_16_f64(cholesky::Arguments<f64>): Portable, threads 32, blocks 16,
        shared cholesky::resident::Memory<product::Double, 1> => cholesky::resident::factor::<product::Double, 1>;
    cholesky_resident_32_f64(cholesky::Arguments<f64>): Portable, threads 64, blocks 8,
        shared cholesky::resident::Memory<product::Double, 2> => cholesky::resident::factor::<product::Double, 2>;
    cholesky_resident_64_f64(cholesky::Arguments<f64>): Portable, threads 128, blocks 3,
        shared cholesky::resident::Memory<product::Double, 4> => cholesky::resident::factor::<product::Double, 4>;
    cholesky_wavefront_f32_hopper(cholesky::wavefront::Arguments<f32>): Hopper, threads 320, blocks 1,
        shared cholesky::wavefront::Memory<product::SplitF16, 8, 8>
        => cholesky::wavefront::with_warpgroups::<F16, true, 8>;
    cholesky_wavefront_bf16_hopper(cholesky::wavefront::Arguments<f32>): Hopper, threads 320, blocks 1,
        shared cholesky::wavefront::Memory<product::SplitBf16, 8, 8>
        => cholesky::wavefront::with_warpgroups::<Bf16, true, 8>;
    cholesky_wavefront_unsplit_hopper(cholesky::wavefront::Arguments<f32>): Hopper, threads 320, blocks 1,
        shared cholesky::wavefront::Memory<product::SplitF16, 8, 8>
        => cholesky::wavefront::with_warpgroups::<F16, false, 8>;
    cholesky_wavefront_f64_hopper(cholesky::wavefront::Arguments<f64>): Hopper, threads 192, blocks 2,
        shared cholesky::wavefront::Memory<product::DoubleHopper, 4, 3>
        => cholesky::wavefront::with_warps::<product::DoubleHopper, true, 4, 3, true>;
    cholesky_wavefront_f32(cholesky::wavefront::Arguments<f32>): Portable, threads 192, blocks 2,
        shared cholesky::wavefront::Memory<product::SplitF16, 4, 4>
        => cholesky::wavefront::with_warps::<product::SplitF16, true, 4, 4, false>;
    cholesky_wavefront_unsplit(cholesky::wavefront::Arguments<f32>): Portable, threads 192, blocks 2,
        shared cholesky::wavefront::Memory<product::SplitF16, 4, 4>
        => cholesky::wavefront::with_warps::<product::SplitF16, false, 4, 4, false>;
    cholesky_wavefront_f64(cholesky::wavefront::Arguments<f64>): Portable, threads 192, blocks 2,
        shared cholesky::wavefront::Memory<product::Double, 4, 2>
        => cholesky::wavefront::with_warps::<product::Double, true, 4, 2, false>;
    cholesky_prepare_f32(cholesky::wavefront::Arguments<f32>): Portable, threads cholesky::wavefront::EDGE_THREADS,
        blocks 1, shared () => cholesky::wavefront::prepare;
    cholesky_prepare_f64(cholesky::wavefront::Arguments<f64>): Portable, threads cholesky::wavefront::EDGE_THREADS,
        blocks 1, shared () => cholesky::wavefront::prepare;
    cholesky_conclude_f32(cholesky::wavefront::Arguments<f32>): Portable, threads cholesky::wavefront::EDGE_THREADS,
        blocks 1, shared () => cholesky::wavefront::conclude;
    cholesky_conclude_f64(cholesky::wavefront::Arguments<f64>): Portable, threads cholesky::wavefront::EDGE_THREADS,
        blocks 1, shared () => cholesky::wavefront::conclude;
    cholesky_determinant_f32(cholesky::determinant::Arguments<f32>): Portable, threads cholesky::determinant::THREADS,
        blocks 1, shared () => cholesky::determinant::log_determinant;
    cholesky_determinant_f64(cholesky::determinant::Arguments<f64>): Portable, threads cholesky::determinant::THREADS,
        blocks 1, shared () => cholesky::determinant::log_determinant;

    // Solves
    substitute_tiny_f32(solve::Systems<f32>): Portable, threads tiny::THREADS, blocks 1,
        shared () => tiny::solve;
    substitute_tiny_f64(solve::Systems<f64>): Portable, threads tiny::THREADS, blocks 1,
        shared () => tiny::solve;
    substitute_few_f32(few_sides::Arguments<f32>): Portable, threads few_sides::THREADS, blocks 1,
        shared few_sides::Memory<f32> => few_sides::solve;
    substitute_few_f64(few_sides::Arguments<f64>): Portable, threads few_sides::THREADS, blocks 1,
        shared few_sides::Memory<f64> => few_sides::solve;
    substitute_many_f32(many_sides::Arguments<f32>): Portable, threads many_sides::THREADS, blocks 4,
        shared many_sides::Memory<f32> => many_sides::solve;
    substitute_many_f64(many_sides::Arguments<f64>): Portable, threads many_sides::THREADS, blocks 3,
        shared many_sides::Memory<f64> => many_sides::solve;
    rank_f32(rank::Arguments<f32>): Portable, threads rank::THREADS, blocks 1,
        shared rank::Memory<f32> => rank::check;
    rank_f64(rank::Arguments<f64>): Portable, threads rank::THREADS, blocks 1,
        shared rank::Memory<f64> => rank::check;

    // Forming and verifying the benchmarks' matrices
    audit_square_f32(audit::Square<f32>): Portable, threads audit::THREADS, blocks 4, shared audit::Slices
        => audit::square_triangle;
    audit_square_f64(audit::Square<f64>): Portable, threads audit::THREADS, blocks 4, shared audit::Slices
        => audit::square_triangle;
    audit_sums_f32(audit::Sums<f32>): Portable, threads audit::THREADS, blocks 1, shared () => audit::sum_columns;
    audit_sums_f64(audit::Sums<f64>): Portable, threads audit::THREADS, blocks 1, shared () => audit::sum_columns;

    // Probes of the hardware layer
    probe_portable(probe::Arguments): Portable, threads probe::THREADS, blocks 1, shared probe::Memory => probe::portable;
    probe_hopper(probe::Arguments): Hopper, threads probe::THREADS, blocks 1, shared probe::Memory => probe::hopper;
}
