//! The instances of the on-chip kernels.

use super::shape::*;
use super::{Arguments, least_squares};
use crate::entry::Room;

const fn room<S: Shape>() -> Room {
    Room { matrices: S::TEAMS as usize, ..Room::new(S::ROWS, S::COLUMNS) }
}

/// `kernels!`, for rows whose threads, memory and room all follow from a [`Shape`].
macro_rules! by_shapes {
    ($(
        $(#[$doc:meta])*
        pub fn $family:ident -> $arguments:ty, $module:ident::$kernel:ident {
            $($element:ident { $($name:ident: $shape:ty, blocks $blocks:literal;)* })*
        }
    )*) => {
        crate::entry::kernels! {$(
            $(#[$doc])*
            pub fn $family -> $arguments {$(
                $element {$(
                    $name: threads <$shape>::THREADS, blocks $blocks, shared Memory<T, $shape>, room room::<$shape>()
                        => $module::$kernel::<T, $shape>;
                )*}
            )*}
        )*}
    };
}

by_shapes! {
    /// The kernels that factor, cheapest first.
    pub fn factor -> Arguments<T>, super::factor {
        f32 {
            chip_qr_tall4x2_f32: Tall4x2, blocks 1;
            chip_qr_square4_f32: Square4, blocks 8;
            chip_qr_square8_f32: Square8, blocks 1;
            chip_qr_tall16x4_f32: Tall16x4, blocks 1;
            chip_qr_tall16x8_f32: Tall16x8, blocks 1;
            chip_qr_square12_f32: Square12, blocks 1;
            chip_qr_square16_f32: Square16, blocks 1;
            chip_qr_tall32x8_f32: Tall32x8, blocks 1;
            chip_qr_tall64x4_f32: Tall64x4, blocks 1;
            chip_qr_tall32x16_f32: Tall32x16, blocks 1;
            chip_qr_tall64x8_f32: Tall64x8, blocks 1;
            chip_qr_square24_f32: Square24, blocks 1;
            chip_qr_square32_f32: Square32, blocks 1;
            chip_qr_tall64x16_f32: Tall64x16, blocks 16;
            chip_qr_tall128x8_f32: Tall128x8, blocks 1;
            chip_qr_tall48x24_f32: Tall48x24, blocks 16;
            chip_qr_tall64x32_f32: Tall64x32, blocks 16;
            chip_qr_tall128x16_f32: Tall128x16, blocks 16;
            chip_qr_tall256x8_f32: Tall256x8, blocks 16;
            chip_qr_square48_f32: Square48, blocks 16;
            chip_qr_square64_f32: Square64, blocks 8;
            chip_qr_tall128x32_f32: Tall128x32, blocks 8;
            chip_qr_tall256x16_f32: Tall256x16, blocks 8;
            chip_qr_tall256x32_f32: Tall256x32, blocks 4;
            chip_qr_square96_f32: Square96, blocks 4;
            chip_qr_tall256x48_f32: Tall256x48, blocks 3;
            chip_qr_square128_f32: Square128, blocks 2;
            chip_qr_tall192x96_f32: Tall192x96, blocks 2;
        }
        f64 {
            chip_qr_tall4x2_f64: Tall4x2, blocks 1;
            chip_qr_square4_f64: Square4, blocks 1;
            chip_qr_square8_f64: Square8, blocks 1;
            chip_qr_tall16x4_f64: Tall16x4, blocks 1;
            chip_qr_tall16x8_f64: Tall16x8, blocks 1;
            chip_qr_square12_f64: Square12, blocks 1;
            chip_qr_tall24x8_f64: Tall24x8, blocks 1;
            chip_qr_square16_f64: Square16, blocks 1;
            chip_qr_tall32x8_f64: Tall32x8, blocks 1;
            chip_qr_tall64x4_f64: Tall64x4, blocks 1;
            chip_qr_tall32x16_f64: Tall32x16, blocks 1;
            chip_qr_tall64x8_f64: Tall64x8, blocks 1;
            chip_qr_square24_f64: Square24, blocks 1;
            chip_qr_square32_f64: Square32, blocks 1;
            chip_qr_tall64x16_f64: Tall64x16, blocks 1;
            chip_qr_tall128x8_f64: Tall128x8, blocks 1;
            chip_qr_tall48x24_f64: Tall48x24, blocks 1;
            chip_qr_tall64x32_f64: Tall64x32, blocks 1;
            chip_qr_tall128x16_f64: Tall128x16, blocks 1;
            chip_qr_tall256x8_f64: Tall256x8, blocks 1;
            chip_qr_square48_f64: Square48, blocks 1;
            chip_qr_tall96x32_f64: Tall96x32, blocks 6;
            chip_qr_square64_f64: Square64, blocks 1;
            chip_qr_tall128x32_f64: Tall128x32, blocks 1;
            chip_qr_tall256x16_f64: Tall256x16, blocks 1;
            chip_qr_tall192x32_f64: Tall192x32, blocks 3;
            chip_qr_tall256x32_f64: Tall256x32, blocks 2;
            chip_qr_square96_f64: Square96, blocks 2;
            chip_qr_tall192x96_f64: Tall192x96, blocks 1;
        }
        c64 {
            chip_qr_tall4x2_c64: Tall4x2, blocks 1;
            chip_qr_square4_c64: Square4, blocks 1;
            chip_qr_light8_c64: Light8, blocks 1;
            chip_qr_tall16x4_c64: Tall16x4, blocks 1;
            chip_qr_tall16x8_c64: Tall16x8, blocks 1;
            chip_qr_square12_c64: Square12, blocks 1;
            chip_qr_light16_c64: Light16, blocks 1;
            chip_qr_tall32x8_c64: Tall32x8, blocks 1;
            chip_qr_tall64x4_c64: Tall64x4, blocks 1;
            chip_qr_tall64x8_c64: Tall64x8, blocks 1;
            chip_qr_square24_c64: Square24, blocks 1;
            chip_qr_light32_c64: Light32, blocks 1;
            chip_qr_light64x16_c64: Light64x16, blocks 1;
            chip_qr_tall128x8_c64: Tall128x8, blocks 1;
            chip_qr_light64x32_c64: Light64x32, blocks 8;
            chip_qr_light128x16_c64: Light128x16, blocks 8;
            chip_qr_light48_c64: Light48, blocks 1;
            chip_qr_light64x64_c64: Light64x64, blocks 4;
            chip_qr_light128x32_c64: Light128x32, blocks 4;
            chip_qr_light256x16_c64: Light256x16, blocks 4;
            chip_qr_light96x48_c64: Light96x48, blocks 4;
            chip_qr_light256x32_c64: Light256x32, blocks 2;
            chip_qr_light128x64_c64: Light128x64, blocks 2;
            chip_qr_light96_c64: Light96, blocks 2;
            chip_qr_light128_c64: Light128, blocks 1;
        }
        c128 {
            chip_qr_tall4x2_c128: Tall4x2, blocks 1;
            chip_qr_square4_c128: Square4, blocks 1;
            chip_qr_light8_c128: Light8, blocks 1;
            chip_qr_tall16x4_c128: Tall16x4, blocks 1;
            chip_qr_tall16x8_c128: Tall16x8, blocks 1;
            chip_qr_square12_c128: Square12, blocks 1;
            chip_qr_light16_c128: Light16, blocks 1;
            chip_qr_tall32x8_c128: Tall32x8, blocks 1;
            chip_qr_tall64x4_c128: Tall64x4, blocks 1;
            chip_qr_tall64x8_c128: Tall64x8, blocks 1;
            chip_qr_square24_c128: Square24, blocks 1;
            chip_qr_light32_c128: Light32, blocks 1;
            chip_qr_light64x16_c128: Light64x16, blocks 1;
            chip_qr_tall128x8_c128: Tall128x8, blocks 1;
            chip_qr_light64x32_c128: Light64x32, blocks 4;
            chip_qr_light128x16_c128: Light128x16, blocks 4;
            chip_qr_light48_c128: Light48, blocks 1;
            chip_qr_light64x64_c128: Light64x64, blocks 2;
            chip_qr_light128x32_c128: Light128x32, blocks 2;
            chip_qr_light128x64_c128: Light128x64, blocks 1;
            chip_qr_light96_c128: Light96, blocks 1;
        }
    }

    /// The kernels that solve least squares, cheapest first.
    pub fn least_squares -> least_squares::Arguments<T>, least_squares::solve {
        f32 {
            chip_lstsq_square4_f32: Square4, blocks 8;
            chip_lstsq_square8_f32: Square8, blocks 1;
            chip_lstsq_tall16x4_f32: Tall16x4, blocks 10;
            chip_lstsq_tall16x8_f32: Tall16x8, blocks 12;
            chip_lstsq_square12_f32: Square12, blocks 8;
            chip_lstsq_square16_f32: Square16, blocks 12;
            chip_lstsq_tall32x8_f32: Tall32x8, blocks 10;
            chip_lstsq_tall64x4_f32: Tall64x4, blocks 10;
            chip_lstsq_tall32x16_f32: Tall32x16, blocks 12;
            chip_lstsq_tall64x8_f32: Tall64x8, blocks 12;
            chip_lstsq_square24_f32: Square24, blocks 24;
            chip_lstsq_square32_f32: Square32, blocks 24;
            chip_lstsq_tall64x16_f32: Tall64x16, blocks 16;
            chip_lstsq_tall128x8_f32: Tall128x8, blocks 24;
            chip_lstsq_tall64x32_f32: Tall64x32, blocks 16;
            chip_lstsq_tall128x16_f32: Tall128x16, blocks 16;
            chip_lstsq_tall256x8_f32: Tall256x8, blocks 16;
            chip_lstsq_square48_f32: Square48, blocks 16;
            chip_lstsq_square64_f32: Square64, blocks 8;
            chip_lstsq_tall128x32_f32: Tall128x32, blocks 8;
            chip_lstsq_tall256x16_f32: Tall256x16, blocks 8;
            chip_lstsq_tall256x32_f32: Tall256x32, blocks 5;
            chip_lstsq_tall128x64_f32: Tall128x64, blocks 4;
            chip_lstsq_square96_f32: Square96, blocks 4;
            chip_lstsq_tall256x48_f32: Tall256x48, blocks 3;
            chip_lstsq_tall256x64_f32: Tall256x64, blocks 2;
            chip_lstsq_square128_f32: Square128, blocks 2;
            chip_lstsq_tall192x96_f32: Tall192x96, blocks 2;
        }
        f64 {
            chip_lstsq_square4_f64: Square4, blocks 1;
            chip_lstsq_square8_f64: Square8, blocks 1;
            chip_lstsq_tall16x4_f64: Tall16x4, blocks 1;
            chip_lstsq_tall16x8_f64: Tall16x8, blocks 1;
            chip_lstsq_square12_f64: Square12, blocks 1;
            chip_lstsq_square16_f64: Square16, blocks 1;
            chip_lstsq_tall32x8_f64: Tall32x8, blocks 1;
            chip_lstsq_tall64x4_f64: Tall64x4, blocks 1;
            chip_lstsq_tall32x16_f64: Tall32x16, blocks 1;
            chip_lstsq_tall64x8_f64: Tall64x8, blocks 1;
            chip_lstsq_square24_f64: Square24, blocks 1;
            chip_lstsq_square32_f64: Square32, blocks 1;
            chip_lstsq_tall96x8_f64: Tall96x8, blocks 1;
            chip_lstsq_tall64x16_f64: Tall64x16, blocks 1;
            chip_lstsq_tall128x8_f64: Tall128x8, blocks 1;
            chip_lstsq_tall64x32_f64: Tall64x32, blocks 1;
            chip_lstsq_tall128x16_f64: Tall128x16, blocks 1;
            chip_lstsq_tall256x8_f64: Tall256x8, blocks 1;
            chip_lstsq_square48_f64: Square48, blocks 1;
            chip_lstsq_tall96x32_f64: Tall96x32, blocks 6;
            chip_lstsq_square64_f64: Square64, blocks 1;
            chip_lstsq_tall128x32_f64: Tall128x32, blocks 1;
            chip_lstsq_tall256x16_f64: Tall256x16, blocks 1;
            chip_lstsq_tall192x32_f64: Tall192x32, blocks 3;
            chip_lstsq_tall256x32_f64: Tall256x32, blocks 2;
            chip_lstsq_tall128x64_f64: Tall128x64, blocks 1;
        }
        c64 {
            chip_lstsq_square4_c64: Square4, blocks 1;
            chip_lstsq_light8_c64: Light8, blocks 1;
            chip_lstsq_tall16x4_c64: Tall16x4, blocks 1;
            chip_lstsq_tall16x8_c64: Tall16x8, blocks 1;
            chip_lstsq_square12_c64: Square12, blocks 1;
            chip_lstsq_light16_c64: Light16, blocks 1;
            chip_lstsq_tall32x8_c64: Tall32x8, blocks 1;
            chip_lstsq_tall64x4_c64: Tall64x4, blocks 1;
            chip_lstsq_tall64x8_c64: Tall64x8, blocks 1;
            chip_lstsq_square24_c64: Square24, blocks 1;
            chip_lstsq_light32_c64: Light32, blocks 1;
            chip_lstsq_light64x16_c64: Light64x16, blocks 1;
            chip_lstsq_tall128x8_c64: Tall128x8, blocks 1;
            chip_lstsq_light64x32_c64: Light64x32, blocks 8;
            chip_lstsq_light128x16_c64: Light128x16, blocks 8;
            chip_lstsq_light48_c64: Light48, blocks 1;
            chip_lstsq_light64x64_c64: Light64x64, blocks 4;
            chip_lstsq_light128x32_c64: Light128x32, blocks 4;
            chip_lstsq_light256x16_c64: Light256x16, blocks 4;
            chip_lstsq_light96x48_c64: Light96x48, blocks 4;
            chip_lstsq_light256x32_c64: Light256x32, blocks 2;
            chip_lstsq_light128x64_c64: Light128x64, blocks 2;
            chip_lstsq_light96_c64: Light96, blocks 2;
            chip_lstsq_light128_c64: Light128, blocks 1;
        }
        c128 {
            chip_lstsq_square4_c128: Square4, blocks 1;
            chip_lstsq_light8_c128: Light8, blocks 1;
            chip_lstsq_light16_c128: Light16, blocks 1;
            chip_lstsq_tall32x8_c128: Tall32x8, blocks 1;
            chip_lstsq_tall64x8_c128: Tall64x8, blocks 1;
            chip_lstsq_square24_c128: Square24, blocks 1;
            chip_lstsq_light32_c128: Light32, blocks 1;
            chip_lstsq_light64x16_c128: Light64x16, blocks 1;
            chip_lstsq_light64x32_c128: Light64x32, blocks 4;
            chip_lstsq_light48_c128: Light48, blocks 1;
            chip_lstsq_light64_c128: Light64, blocks 2;
            chip_lstsq_light96_c128: Light96, blocks 1;
        }
    }
}
