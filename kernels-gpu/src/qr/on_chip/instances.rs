//! The instances of the on-chip kernels.

use super::shape::*;
use super::{Arguments, least_squares};
use crate::entry::Room;

const fn room<S: Shape>() -> Room {
    Room { matrices: S::TEAMS as usize, ..Room::new(S::ROWS, S::COLUMNS) }
}

crate::entry::kernels! {
    /// The kernels that factor, cheapest first.
    pub fn factor -> Arguments<T> {
        f32 {
            chip_qr_square4_f32: threads Square4::THREADS, blocks 8, shared Memory<T, Square4>,
                room room::<Square4>() => super::factor::<T, Square4>;
            chip_qr_square8_f32: threads Square8::THREADS, blocks 1, shared Memory<T, Square8>,
                room room::<Square8>() => super::factor::<T, Square8>;
            chip_qr_tall16x4_f32: threads Tall16x4::THREADS, blocks 1, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => super::factor::<T, Tall16x4>;
            chip_qr_tall16x8_f32: threads Tall16x8::THREADS, blocks 1, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => super::factor::<T, Tall16x8>;
            chip_qr_square12_f32: threads Square12::THREADS, blocks 1, shared Memory<T, Square12>,
                room room::<Square12>() => super::factor::<T, Square12>;
            chip_qr_square16_f32: threads Square16::THREADS, blocks 1, shared Memory<T, Square16>,
                room room::<Square16>() => super::factor::<T, Square16>;
            chip_qr_tall32x8_f32: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => super::factor::<T, Tall32x8>;
            chip_qr_tall64x4_f32: threads Tall64x4::THREADS, blocks 1, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => super::factor::<T, Tall64x4>;
            chip_qr_tall32x16_f32: threads Tall32x16::THREADS, blocks 1, shared Memory<T, Tall32x16>,
                room room::<Tall32x16>() => super::factor::<T, Tall32x16>;
            chip_qr_tall64x8_f32: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => super::factor::<T, Tall64x8>;
            chip_qr_square24_f32: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => super::factor::<T, Square24>;
            chip_qr_square32_f32: threads Square32::THREADS, blocks 1, shared Memory<T, Square32>,
                room room::<Square32>() => super::factor::<T, Square32>;
            chip_qr_tall64x16_f32: threads Tall64x16::THREADS, blocks 16, shared Memory<T, Tall64x16>,
                room room::<Tall64x16>() => super::factor::<T, Tall64x16>;
            chip_qr_tall128x8_f32: threads Tall128x8::THREADS, blocks 1, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => super::factor::<T, Tall128x8>;
            chip_qr_tall48x24_f32: threads Tall48x24::THREADS, blocks 16, shared Memory<T, Tall48x24>,
                room room::<Tall48x24>() => super::factor::<T, Tall48x24>;
            chip_qr_tall64x32_f32: threads Tall64x32::THREADS, blocks 16, shared Memory<T, Tall64x32>,
                room room::<Tall64x32>() => super::factor::<T, Tall64x32>;
            chip_qr_tall128x16_f32: threads Tall128x16::THREADS, blocks 16, shared Memory<T, Tall128x16>,
                room room::<Tall128x16>() => super::factor::<T, Tall128x16>;
            chip_qr_tall256x8_f32: threads Tall256x8::THREADS, blocks 16, shared Memory<T, Tall256x8>,
                room room::<Tall256x8>() => super::factor::<T, Tall256x8>;
            chip_qr_square48_f32: threads Square48::THREADS, blocks 10, shared Memory<T, Square48>,
                room room::<Square48>() => super::factor::<T, Square48>;
            chip_qr_square64_f32: threads Square64::THREADS, blocks 8, shared Memory<T, Square64>,
                room room::<Square64>() => super::factor::<T, Square64>;
            chip_qr_tall128x32_f32: threads Tall128x32::THREADS, blocks 8, shared Memory<T, Tall128x32>,
                room room::<Tall128x32>() => super::factor::<T, Tall128x32>;
            chip_qr_tall256x16_f32: threads Tall256x16::THREADS, blocks 8, shared Memory<T, Tall256x16>,
                room room::<Tall256x16>() => super::factor::<T, Tall256x16>;
            chip_qr_tall256x32_f32: threads Tall256x32::THREADS, blocks 4, shared Memory<T, Tall256x32>,
                room room::<Tall256x32>() => super::factor::<T, Tall256x32>;
            chip_qr_square96_f32: threads Square96::THREADS, blocks 4, shared Memory<T, Square96>,
                room room::<Square96>() => super::factor::<T, Square96>;
        }
        f64 {
            chip_qr_square4_f64: threads Square4::THREADS, blocks 1, shared Memory<T, Square4>,
                room room::<Square4>() => super::factor::<T, Square4>;
            chip_qr_square8_f64: threads Square8::THREADS, blocks 1, shared Memory<T, Square8>,
                room room::<Square8>() => super::factor::<T, Square8>;
            chip_qr_tall16x4_f64: threads Tall16x4::THREADS, blocks 1, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => super::factor::<T, Tall16x4>;
            chip_qr_tall16x8_f64: threads Tall16x8::THREADS, blocks 1, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => super::factor::<T, Tall16x8>;
            chip_qr_square12_f64: threads Square12::THREADS, blocks 1, shared Memory<T, Square12>,
                room room::<Square12>() => super::factor::<T, Square12>;
            chip_qr_square16_f64: threads Square16::THREADS, blocks 1, shared Memory<T, Square16>,
                room room::<Square16>() => super::factor::<T, Square16>;
            chip_qr_tall32x8_f64: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => super::factor::<T, Tall32x8>;
            chip_qr_tall64x4_f64: threads Tall64x4::THREADS, blocks 1, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => super::factor::<T, Tall64x4>;
            chip_qr_tall32x16_f64: threads Tall32x16::THREADS, blocks 1, shared Memory<T, Tall32x16>,
                room room::<Tall32x16>() => super::factor::<T, Tall32x16>;
            chip_qr_tall64x8_f64: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => super::factor::<T, Tall64x8>;
            chip_qr_square24_f64: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => super::factor::<T, Square24>;
            chip_qr_square32_f64: threads Square32::THREADS, blocks 1, shared Memory<T, Square32>,
                room room::<Square32>() => super::factor::<T, Square32>;
            chip_qr_tall64x16_f64: threads Tall64x16::THREADS, blocks 1, shared Memory<T, Tall64x16>,
                room room::<Tall64x16>() => super::factor::<T, Tall64x16>;
            chip_qr_tall128x8_f64: threads Tall128x8::THREADS, blocks 1, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => super::factor::<T, Tall128x8>;
            chip_qr_tall48x24_f64: threads Tall48x24::THREADS, blocks 1, shared Memory<T, Tall48x24>,
                room room::<Tall48x24>() => super::factor::<T, Tall48x24>;
            chip_qr_tall64x32_f64: threads Tall64x32::THREADS, blocks 1, shared Memory<T, Tall64x32>,
                room room::<Tall64x32>() => super::factor::<T, Tall64x32>;
            chip_qr_tall128x16_f64: threads Tall128x16::THREADS, blocks 1, shared Memory<T, Tall128x16>,
                room room::<Tall128x16>() => super::factor::<T, Tall128x16>;
            chip_qr_tall256x8_f64: threads Tall256x8::THREADS, blocks 1, shared Memory<T, Tall256x8>,
                room room::<Tall256x8>() => super::factor::<T, Tall256x8>;
            chip_qr_square48_f64: threads Square48::THREADS, blocks 1, shared Memory<T, Square48>,
                room room::<Square48>() => super::factor::<T, Square48>;
            chip_qr_square64_f64: threads Square64::THREADS, blocks 1, shared Memory<T, Square64>,
                room room::<Square64>() => super::factor::<T, Square64>;
            chip_qr_tall128x32_f64: threads Tall128x32::THREADS, blocks 1, shared Memory<T, Tall128x32>,
                room room::<Tall128x32>() => super::factor::<T, Tall128x32>;
            chip_qr_tall256x16_f64: threads Tall256x16::THREADS, blocks 1, shared Memory<T, Tall256x16>,
                room room::<Tall256x16>() => super::factor::<T, Tall256x16>;
            chip_qr_tall256x32_f64: threads Tall256x32::THREADS, blocks 2, shared Memory<T, Tall256x32>,
                room room::<Tall256x32>() => super::factor::<T, Tall256x32>;
        }
        c64 {
            chip_qr_square4_c64: threads Square4::THREADS, blocks 1, shared Memory<T, Square4>,
                room room::<Square4>() => super::factor::<T, Square4>;
            chip_qr_light8_c64: threads Light8::THREADS, blocks 1, shared Memory<T, Light8>,
                room room::<Light8>() => super::factor::<T, Light8>;
            chip_qr_tall16x4_c64: threads Tall16x4::THREADS, blocks 1, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => super::factor::<T, Tall16x4>;
            chip_qr_tall16x8_c64: threads Tall16x8::THREADS, blocks 1, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => super::factor::<T, Tall16x8>;
            chip_qr_square12_c64: threads Square12::THREADS, blocks 1, shared Memory<T, Square12>,
                room room::<Square12>() => super::factor::<T, Square12>;
            chip_qr_light16_c64: threads Light16::THREADS, blocks 1, shared Memory<T, Light16>,
                room room::<Light16>() => super::factor::<T, Light16>;
            chip_qr_tall32x8_c64: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => super::factor::<T, Tall32x8>;
            chip_qr_tall64x4_c64: threads Tall64x4::THREADS, blocks 1, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => super::factor::<T, Tall64x4>;
            chip_qr_tall64x8_c64: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => super::factor::<T, Tall64x8>;
            chip_qr_square24_c64: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => super::factor::<T, Square24>;
            chip_qr_light32_c64: threads Light32::THREADS, blocks 1, shared Memory<T, Light32>,
                room room::<Light32>() => super::factor::<T, Light32>;
            chip_qr_narrow64_c64: threads Narrow64::THREADS, blocks 1, shared Memory<T, Narrow64>,
                room room::<Narrow64>() => super::factor::<T, Narrow64>;
            chip_qr_tall128x8_c64: threads Tall128x8::THREADS, blocks 1, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => super::factor::<T, Tall128x8>;
            chip_qr_square48_c64: threads Square48::THREADS, blocks 1, shared Memory<T, Square48>,
                room room::<Square48>() => super::factor::<T, Square48>;
        }
        c128 {
            chip_qr_square4_c128: threads Square4::THREADS, blocks 1, shared Memory<T, Square4>,
                room room::<Square4>() => super::factor::<T, Square4>;
            chip_qr_light8_c128: threads Light8::THREADS, blocks 1, shared Memory<T, Light8>,
                room room::<Light8>() => super::factor::<T, Light8>;
            chip_qr_tall16x4_c128: threads Tall16x4::THREADS, blocks 1, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => super::factor::<T, Tall16x4>;
            chip_qr_tall16x8_c128: threads Tall16x8::THREADS, blocks 1, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => super::factor::<T, Tall16x8>;
            chip_qr_square12_c128: threads Square12::THREADS, blocks 1, shared Memory<T, Square12>,
                room room::<Square12>() => super::factor::<T, Square12>;
            chip_qr_light16_c128: threads Light16::THREADS, blocks 1, shared Memory<T, Light16>,
                room room::<Light16>() => super::factor::<T, Light16>;
            chip_qr_tall32x8_c128: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => super::factor::<T, Tall32x8>;
            chip_qr_tall64x4_c128: threads Tall64x4::THREADS, blocks 1, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => super::factor::<T, Tall64x4>;
            chip_qr_tall64x8_c128: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => super::factor::<T, Tall64x8>;
            chip_qr_square24_c128: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => super::factor::<T, Square24>;
            chip_qr_light32_c128: threads Light32::THREADS, blocks 1, shared Memory<T, Light32>,
                room room::<Light32>() => super::factor::<T, Light32>;
            chip_qr_narrow64_c128: threads Narrow64::THREADS, blocks 1, shared Memory<T, Narrow64>,
                room room::<Narrow64>() => super::factor::<T, Narrow64>;
            chip_qr_tall128x8_c128: threads Tall128x8::THREADS, blocks 1, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => super::factor::<T, Tall128x8>;
            chip_qr_square48_c128: threads Square48::THREADS, blocks 1, shared Memory<T, Square48>,
                room room::<Square48>() => super::factor::<T, Square48>;
        }
    }

    /// The kernels that solve least squares, cheapest first.
    pub fn least_squares -> least_squares::Arguments<T> {
        f32 {
            chip_lstsq_square4_f32: threads Square4::THREADS, blocks 8, shared Memory<T, Square4>,
                room room::<Square4>() => least_squares::solve::<T, Square4>;
            chip_lstsq_square8_f32: threads Square8::THREADS, blocks 1, shared Memory<T, Square8>,
                room room::<Square8>() => least_squares::solve::<T, Square8>;
            chip_lstsq_tall16x4_f32: threads Tall16x4::THREADS, blocks 10, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => least_squares::solve::<T, Tall16x4>;
            chip_lstsq_tall16x8_f32: threads Tall16x8::THREADS, blocks 12, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => least_squares::solve::<T, Tall16x8>;
            chip_lstsq_square12_f32: threads Square12::THREADS, blocks 8, shared Memory<T, Square12>,
                room room::<Square12>() => least_squares::solve::<T, Square12>;
            chip_lstsq_square16_f32: threads Square16::THREADS, blocks 12, shared Memory<T, Square16>,
                room room::<Square16>() => least_squares::solve::<T, Square16>;
            chip_lstsq_tall32x8_f32: threads Tall32x8::THREADS, blocks 10, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => least_squares::solve::<T, Tall32x8>;
            chip_lstsq_tall64x4_f32: threads Tall64x4::THREADS, blocks 10, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => least_squares::solve::<T, Tall64x4>;
            chip_lstsq_tall32x16_f32: threads Tall32x16::THREADS, blocks 12, shared Memory<T, Tall32x16>,
                room room::<Tall32x16>() => least_squares::solve::<T, Tall32x16>;
            chip_lstsq_tall64x8_f32: threads Tall64x8::THREADS, blocks 12, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => least_squares::solve::<T, Tall64x8>;
            chip_lstsq_square24_f32: threads Square24::THREADS, blocks 24, shared Memory<T, Square24>,
                room room::<Square24>() => least_squares::solve::<T, Square24>;
            chip_lstsq_square32_f32: threads Square32::THREADS, blocks 24, shared Memory<T, Square32>,
                room room::<Square32>() => least_squares::solve::<T, Square32>;
            chip_lstsq_tall64x16_f32: threads Tall64x16::THREADS, blocks 16, shared Memory<T, Tall64x16>,
                room room::<Tall64x16>() => least_squares::solve::<T, Tall64x16>;
            chip_lstsq_tall128x8_f32: threads Tall128x8::THREADS, blocks 24, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => least_squares::solve::<T, Tall128x8>;
            chip_lstsq_tall64x32_f32: threads Tall64x32::THREADS, blocks 16, shared Memory<T, Tall64x32>,
                room room::<Tall64x32>() => least_squares::solve::<T, Tall64x32>;
            chip_lstsq_tall128x16_f32: threads Tall128x16::THREADS, blocks 16, shared Memory<T, Tall128x16>,
                room room::<Tall128x16>() => least_squares::solve::<T, Tall128x16>;
            chip_lstsq_tall256x8_f32: threads Tall256x8::THREADS, blocks 16, shared Memory<T, Tall256x8>,
                room room::<Tall256x8>() => least_squares::solve::<T, Tall256x8>;
            chip_lstsq_square48_f32: threads Square48::THREADS, blocks 10, shared Memory<T, Square48>,
                room room::<Square48>() => least_squares::solve::<T, Square48>;
            chip_lstsq_square64_f32: threads Square64::THREADS, blocks 8, shared Memory<T, Square64>,
                room room::<Square64>() => least_squares::solve::<T, Square64>;
            chip_lstsq_tall128x32_f32: threads Tall128x32::THREADS, blocks 8, shared Memory<T, Tall128x32>,
                room room::<Tall128x32>() => least_squares::solve::<T, Tall128x32>;
            chip_lstsq_tall256x16_f32: threads Tall256x16::THREADS, blocks 8, shared Memory<T, Tall256x16>,
                room room::<Tall256x16>() => least_squares::solve::<T, Tall256x16>;
            chip_lstsq_tall256x32_f32: threads Tall256x32::THREADS, blocks 5, shared Memory<T, Tall256x32>,
                room room::<Tall256x32>() => least_squares::solve::<T, Tall256x32>;
            chip_lstsq_tall128x64_f32: threads Tall128x64::THREADS, blocks 4, shared Memory<T, Tall128x64>,
                room room::<Tall128x64>() => least_squares::solve::<T, Tall128x64>;
            chip_lstsq_square96_f32: threads Square96::THREADS, blocks 4, shared Memory<T, Square96>,
                room room::<Square96>() => least_squares::solve::<T, Square96>;
            chip_lstsq_tall256x64_f32: threads Tall256x64::THREADS, blocks 2, shared Memory<T, Tall256x64>,
                room room::<Tall256x64>() => least_squares::solve::<T, Tall256x64>;
            chip_lstsq_square128_f32: threads Square128::THREADS, blocks 2, shared Memory<T, Square128>,
                room room::<Square128>() => least_squares::solve::<T, Square128>;
            chip_lstsq_tall192x96_f32: threads Tall192x96::THREADS, blocks 2, shared Memory<T, Tall192x96>,
                room room::<Tall192x96>() => least_squares::solve::<T, Tall192x96>;
        }
        f64 {
            chip_lstsq_square4_f64: threads Square4::THREADS, blocks 1, shared Memory<T, Square4>,
                room room::<Square4>() => least_squares::solve::<T, Square4>;
            chip_lstsq_square8_f64: threads Square8::THREADS, blocks 1, shared Memory<T, Square8>,
                room room::<Square8>() => least_squares::solve::<T, Square8>;
            chip_lstsq_tall16x4_f64: threads Tall16x4::THREADS, blocks 1, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => least_squares::solve::<T, Tall16x4>;
            chip_lstsq_tall16x8_f64: threads Tall16x8::THREADS, blocks 1, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => least_squares::solve::<T, Tall16x8>;
            chip_lstsq_square12_f64: threads Square12::THREADS, blocks 1, shared Memory<T, Square12>,
                room room::<Square12>() => least_squares::solve::<T, Square12>;
            chip_lstsq_square16_f64: threads Square16::THREADS, blocks 1, shared Memory<T, Square16>,
                room room::<Square16>() => least_squares::solve::<T, Square16>;
            chip_lstsq_tall32x8_f64: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => least_squares::solve::<T, Tall32x8>;
            chip_lstsq_tall64x4_f64: threads Tall64x4::THREADS, blocks 1, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => least_squares::solve::<T, Tall64x4>;
            chip_lstsq_tall32x16_f64: threads Tall32x16::THREADS, blocks 1, shared Memory<T, Tall32x16>,
                room room::<Tall32x16>() => least_squares::solve::<T, Tall32x16>;
            chip_lstsq_tall64x8_f64: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => least_squares::solve::<T, Tall64x8>;
            chip_lstsq_square24_f64: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => least_squares::solve::<T, Square24>;
            chip_lstsq_square32_f64: threads Square32::THREADS, blocks 1, shared Memory<T, Square32>,
                room room::<Square32>() => least_squares::solve::<T, Square32>;
            chip_lstsq_tall64x16_f64: threads Tall64x16::THREADS, blocks 1, shared Memory<T, Tall64x16>,
                room room::<Tall64x16>() => least_squares::solve::<T, Tall64x16>;
            chip_lstsq_tall128x8_f64: threads Tall128x8::THREADS, blocks 1, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => least_squares::solve::<T, Tall128x8>;
            chip_lstsq_tall64x32_f64: threads Tall64x32::THREADS, blocks 1, shared Memory<T, Tall64x32>,
                room room::<Tall64x32>() => least_squares::solve::<T, Tall64x32>;
            chip_lstsq_tall128x16_f64: threads Tall128x16::THREADS, blocks 1, shared Memory<T, Tall128x16>,
                room room::<Tall128x16>() => least_squares::solve::<T, Tall128x16>;
            chip_lstsq_tall256x8_f64: threads Tall256x8::THREADS, blocks 1, shared Memory<T, Tall256x8>,
                room room::<Tall256x8>() => least_squares::solve::<T, Tall256x8>;
            chip_lstsq_square48_f64: threads Square48::THREADS, blocks 1, shared Memory<T, Square48>,
                room room::<Square48>() => least_squares::solve::<T, Square48>;
            chip_lstsq_square64_f64: threads Square64::THREADS, blocks 1, shared Memory<T, Square64>,
                room room::<Square64>() => least_squares::solve::<T, Square64>;
            chip_lstsq_tall128x32_f64: threads Tall128x32::THREADS, blocks 1, shared Memory<T, Tall128x32>,
                room room::<Tall128x32>() => least_squares::solve::<T, Tall128x32>;
            chip_lstsq_tall256x16_f64: threads Tall256x16::THREADS, blocks 1, shared Memory<T, Tall256x16>,
                room room::<Tall256x16>() => least_squares::solve::<T, Tall256x16>;
            chip_lstsq_tall256x32_f64: threads Tall256x32::THREADS, blocks 2, shared Memory<T, Tall256x32>,
                room room::<Tall256x32>() => least_squares::solve::<T, Tall256x32>;
            chip_lstsq_tall128x64_f64: threads Tall128x64::THREADS, blocks 1, shared Memory<T, Tall128x64>,
                room room::<Tall128x64>() => least_squares::solve::<T, Tall128x64>;
        }
        c64 {
            chip_lstsq_square4_c64: threads Square4::THREADS, blocks 1, shared Memory<T, Square4>,
                room room::<Square4>() => least_squares::solve::<T, Square4>;
            chip_lstsq_light8_c64: threads Light8::THREADS, blocks 1, shared Memory<T, Light8>,
                room room::<Light8>() => least_squares::solve::<T, Light8>;
            chip_lstsq_tall16x4_c64: threads Tall16x4::THREADS, blocks 1, shared Memory<T, Tall16x4>,
                room room::<Tall16x4>() => least_squares::solve::<T, Tall16x4>;
            chip_lstsq_tall16x8_c64: threads Tall16x8::THREADS, blocks 1, shared Memory<T, Tall16x8>,
                room room::<Tall16x8>() => least_squares::solve::<T, Tall16x8>;
            chip_lstsq_square12_c64: threads Square12::THREADS, blocks 1, shared Memory<T, Square12>,
                room room::<Square12>() => least_squares::solve::<T, Square12>;
            chip_lstsq_light16_c64: threads Light16::THREADS, blocks 1, shared Memory<T, Light16>,
                room room::<Light16>() => least_squares::solve::<T, Light16>;
            chip_lstsq_tall32x8_c64: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => least_squares::solve::<T, Tall32x8>;
            chip_lstsq_tall64x4_c64: threads Tall64x4::THREADS, blocks 1, shared Memory<T, Tall64x4>,
                room room::<Tall64x4>() => least_squares::solve::<T, Tall64x4>;
            chip_lstsq_tall64x8_c64: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => least_squares::solve::<T, Tall64x8>;
            chip_lstsq_square24_c64: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => least_squares::solve::<T, Square24>;
            chip_lstsq_light32_c64: threads Light32::THREADS, blocks 1, shared Memory<T, Light32>,
                room room::<Light32>() => least_squares::solve::<T, Light32>;
            chip_lstsq_narrow64_c64: threads Narrow64::THREADS, blocks 1, shared Memory<T, Narrow64>,
                room room::<Narrow64>() => least_squares::solve::<T, Narrow64>;
            chip_lstsq_tall128x8_c64: threads Tall128x8::THREADS, blocks 1, shared Memory<T, Tall128x8>,
                room room::<Tall128x8>() => least_squares::solve::<T, Tall128x8>;
            chip_lstsq_square48_c64: threads Square48::THREADS, blocks 1, shared Memory<T, Square48>,
                room room::<Square48>() => least_squares::solve::<T, Square48>;
            chip_lstsq_light64_c64: threads Light64::THREADS, blocks 3, shared Memory<T, Light64>,
                room room::<Light64>() => least_squares::solve::<T, Light64>;
            chip_lstsq_narrow128_c64: threads Narrow128::THREADS, blocks 3, shared Memory<T, Narrow128>,
                room room::<Narrow128>() => least_squares::solve::<T, Narrow128>;
        }
        c128 {
            chip_lstsq_square4_c128: threads Square4::THREADS, blocks 1, shared Memory<T, Square4>,
                room room::<Square4>() => least_squares::solve::<T, Square4>;
            chip_lstsq_light8_c128: threads Light8::THREADS, blocks 1, shared Memory<T, Light8>,
                room room::<Light8>() => least_squares::solve::<T, Light8>;
            chip_lstsq_light16_c128: threads Light16::THREADS, blocks 1, shared Memory<T, Light16>,
                room room::<Light16>() => least_squares::solve::<T, Light16>;
            chip_lstsq_tall32x8_c128: threads Tall32x8::THREADS, blocks 1, shared Memory<T, Tall32x8>,
                room room::<Tall32x8>() => least_squares::solve::<T, Tall32x8>;
            chip_lstsq_tall64x8_c128: threads Tall64x8::THREADS, blocks 1, shared Memory<T, Tall64x8>,
                room room::<Tall64x8>() => least_squares::solve::<T, Tall64x8>;
            chip_lstsq_square24_c128: threads Square24::THREADS, blocks 1, shared Memory<T, Square24>,
                room room::<Square24>() => least_squares::solve::<T, Square24>;
            chip_lstsq_light32_c128: threads Light32::THREADS, blocks 1, shared Memory<T, Light32>,
                room room::<Light32>() => least_squares::solve::<T, Light32>;
            chip_lstsq_narrow64_c128: threads Narrow64::THREADS, blocks 1, shared Memory<T, Narrow64>,
                room room::<Narrow64>() => least_squares::solve::<T, Narrow64>;
            chip_lstsq_square48_c128: threads Square48::THREADS, blocks 1, shared Memory<T, Square48>,
                room room::<Square48>() => least_squares::solve::<T, Square48>;
        }
    }
}
