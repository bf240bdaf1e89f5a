//! The instances of the blocked QR's kernels.

use super::{panel, rows, update};
use crate::entry::{Accuracy, Need, Room};
use crate::tile::product::{Double, DoubleHopper, SplitBf16, SplitTf32, Tf32};

crate::entry::kernels! {
    /// The kernels that factor a piece of a panel, narrowest first and then shortest. The tallest of a width fills a
    /// quarter to a half of a multiprocessor's registers.
    pub fn panel -> panel::Arguments<T> {
        f32 {
            qr_panel_1024x8_f32: threads 128, blocks 4, shared panel::Memory<T, 4>, room Room::new(1024, 8)
                => panel::factor_piece::<T, 2, 32, 4>;
            qr_panel_4096x8_f32: threads 512, blocks 1, shared panel::Memory<T, 16>, room Room::new(4096, 8)
                => panel::factor_piece::<T, 2, 32, 16>;
            qr_panel_1024x16_f32: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(1024, 16)
                => panel::factor_piece::<T, 4, 32, 4>;
            qr_panel_768x24_f32: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(768, 24)
                => panel::factor_piece::<T, 6, 24, 4>;
            qr_panel_256x32_f32: threads 128, blocks 4, shared panel::Memory<T, 4>, room Room::new(256, 32)
                => panel::factor_piece::<T, 8, 8, 4>;
            qr_panel_512x32_f32: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(512, 32)
                => panel::factor_piece::<T, 8, 16, 4>;
            qr_panel_1024x32_f32: threads 256, blocks 1, shared panel::Memory<T, 8>, room Room::new(1024, 32)
                => panel::factor_piece::<T, 8, 16, 8>;
        }
        f64 {
            qr_panel_1024x8_f64: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(1024, 8)
                => panel::factor_piece::<T, 2, 32, 4>;
            qr_panel_512x16_f64: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(512, 16)
                => panel::factor_piece::<T, 4, 16, 4>;
            qr_panel_256x32_f64: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(256, 32)
                => panel::factor_piece::<T, 8, 8, 4>;
            qr_panel_512x32_f64: threads 256, blocks 1, shared panel::Memory<T, 8>, room Room::new(512, 32)
                => panel::factor_piece::<T, 8, 8, 8>;
        }
        c64 {
            qr_panel_1024x8_c64: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(1024, 8)
                => panel::factor_piece::<T, 2, 32, 4>;
            qr_panel_512x16_c64: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(512, 16)
                => panel::factor_piece::<T, 4, 16, 4>;
            qr_panel_256x32_c64: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(256, 32)
                => panel::factor_piece::<T, 8, 8, 4>;
            qr_panel_512x32_c64: threads 256, blocks 1, shared panel::Memory<T, 8>, room Room::new(512, 32)
                => panel::factor_piece::<T, 8, 8, 8>;
        }
        c128 {
            qr_panel_512x8_c128: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(512, 8)
                => panel::factor_piece::<T, 2, 16, 4>;
            qr_panel_256x16_c128: threads 128, blocks 2, shared panel::Memory<T, 4>, room Room::new(256, 16)
                => panel::factor_piece::<T, 4, 8, 4>;
            qr_panel_512x16_c128: threads 256, blocks 1, shared panel::Memory<T, 8>, room Room::new(512, 16)
                => panel::factor_piece::<T, 4, 8, 8>;
        }
    }

    /// The kernels that apply a panel's reflectors, fastest first. Complex panels take the general product.
    pub fn update -> update::Arguments<T> {
        f32 {
            qr_update_tf32: threads update::THREADS, blocks 3, shared update::Memory<T>, accuracy Accuracy::Tf32
                => update::apply::<Tf32>;
            qr_update_bf16: threads update::THREADS, blocks 3, shared update::Memory<T>, accuracy Accuracy::SplitBf16
                => update::apply::<SplitBf16>;
            qr_update_full: threads update::THREADS, blocks 3, shared update::Memory<T> => update::apply::<SplitTf32>;
        }
        f64 {
            qr_update_f64_hopper: threads update::THREADS, blocks 2, shared update::Memory<T>, needs &[Need::WideF64]
                => update::apply::<DoubleHopper>;
            qr_update_f64: threads update::THREADS, blocks 2, shared update::Memory<T> => update::apply::<Double>;
        }
    }

    /// The kernels that carry Q one level down a tree.
    pub fn expand -> update::ExpandArguments<T> {
        f32 {
            qr_expand_f32: threads update::THREADS, blocks 3, shared update::Memory<T> => update::expand::<SplitTf32>;
        }
        f64 {
            qr_expand_f64: threads update::THREADS, blocks 2, shared update::Memory<T> => update::expand::<Double>;
        }
        c64 {
            qr_expand_c64: threads update::THREADS, blocks 3, shared rows::Memory<T, 32> => rows::expand::<T, 32>;
        }
        c128 {
            qr_expand_c128: threads update::THREADS, blocks 3, shared rows::Memory<T, 16> => rows::expand::<T, 16>;
        }
    }
}
