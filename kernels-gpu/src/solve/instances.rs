//! The instances of the triangular solves and of the rank test.

use super::{few_sides, many_sides, rank, resident, tiny};
use crate::entry::{Need, Room};
use crate::tile::product::{Complexes, Double, DoubleHopper, LiftedTf32};

crate::entry::kernels! {
    /// The kernels for the smallest triangles, smallest first.
    pub fn tiny -> tiny::Arguments<T> {
        f32 {
            substitute_tiny_4_f32: threads tiny::THREADS, blocks 1, shared (), room Room::new(4, 4) => tiny::solve::<T, 4>;
            substitute_tiny_8_f32: threads tiny::THREADS, blocks 1, shared (), room Room::new(8, 8) => tiny::solve::<T, 8>;
            substitute_tiny_12_f32: threads tiny::THREADS, blocks 1, shared (), room Room::new(12, 12)
                => tiny::solve::<T, 12>;
            substitute_tiny_16_f32: threads tiny::THREADS, blocks 1, shared (), room Room::new(16, 16) => tiny::solve::<T, 16>;
            substitute_tiny_24_f32: threads tiny::THREADS, blocks 1, shared (), room Room::new(24, 24) => tiny::solve::<T, 24>;
            substitute_tiny_32_f32: threads tiny::THREADS, blocks 1, shared (), room Room::new(32, 32) => tiny::solve::<T, 32>;
        }
        f64 {
            substitute_tiny_4_f64: threads tiny::THREADS, blocks 1, shared (), room Room::new(4, 4) => tiny::solve::<T, 4>;
            substitute_tiny_8_f64: threads tiny::THREADS, blocks 1, shared (), room Room::new(8, 8) => tiny::solve::<T, 8>;
            substitute_tiny_12_f64: threads tiny::THREADS, blocks 1, shared (), room Room::new(12, 12)
                => tiny::solve::<T, 12>;
            substitute_tiny_16_f64: threads tiny::THREADS, blocks 1, shared (), room Room::new(16, 16) => tiny::solve::<T, 16>;
            substitute_tiny_24_f64: threads tiny::THREADS, blocks 1, shared (), room Room::new(24, 24) => tiny::solve::<T, 24>;
        }
        c64 {
            substitute_tiny_4_c64: threads tiny::THREADS, blocks 1, shared (), room Room::new(4, 4) => tiny::solve::<T, 4>;
            substitute_tiny_8_c64: threads tiny::THREADS, blocks 1, shared (), room Room::new(8, 8) => tiny::solve::<T, 8>;
            substitute_tiny_12_c64: threads tiny::THREADS, blocks 1, shared (), room Room::new(12, 12)
                => tiny::solve::<T, 12>;
            substitute_tiny_16_c64: threads tiny::THREADS, blocks 1, shared (), room Room::new(16, 16)
                => tiny::solve::<T, 16>;
        }
        c128 {
            substitute_tiny_4_c128: threads tiny::THREADS, blocks 1, shared (), room Room::new(4, 4) => tiny::solve::<T, 4>;
            substitute_tiny_8_c128: threads tiny::THREADS, blocks 1, shared (), room Room::new(8, 8) => tiny::solve::<T, 8>;
            substitute_tiny_16_c128: threads tiny::THREADS, blocks 1, shared (), room Room::new(16, 16)
                => tiny::solve::<T, 16>;
        }
    }

    /// The kernels that hold a whole triangle. The room has the sides that a warp takes at a time, fewest first.
    pub fn resident -> resident::Arguments<T> {
        f32 {
            substitute_resident_1_f32: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 1)
                => resident::solve::<T, 1>;
            substitute_resident_4_f32: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 4)
                => resident::solve::<T, 4>;
        }
        f64 {
            substitute_resident_1_f64: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 1)
                => resident::solve::<T, 1>;
            substitute_resident_4_f64: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 4)
                => resident::solve::<T, 4>;
        }
        c64 {
            substitute_resident_1_c64: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 1)
                => resident::solve::<T, 1>;
            substitute_resident_4_c64: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 4)
                => resident::solve::<T, 4>;
        }
        c128 {
            substitute_resident_1_c128: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 1)
                => resident::solve::<T, 1>;
            substitute_resident_4_c128: threads 256, blocks 2, shared (), room Room::new(resident::ROWS, 4)
                => resident::solve::<T, 4>;
        }
    }

    /// The kernels for a few right-hand sides.
    pub fn few_sides -> few_sides::Arguments<T> {
        f32 {
            substitute_few_f32: threads few_sides::THREADS, blocks 1, shared few_sides::Memory<T> => few_sides::solve;
        }
        f64 {
            substitute_few_f64: threads few_sides::THREADS, blocks 1, shared few_sides::Memory<T> => few_sides::solve;
        }
        c64 {
            substitute_few_c64: threads few_sides::THREADS, blocks 1, shared few_sides::Memory<T> => few_sides::solve;
        }
        c128 {
            substitute_few_c128: threads few_sides::THREADS, blocks 1, shared few_sides::Memory<T> => few_sides::solve;
        }
    }

    /// The kernels for many right-hand sides, fastest first. The room is a tile.
    pub fn many_sides -> many_sides::Arguments<T> {
        f32 {
            substitute_many_32_f32: threads 64, blocks 8, shared many_sides::Memory<T, 1>, room Room::new(32, 32)
                => many_sides::solve::<LiftedTf32, 1, 2>;
            substitute_many_64_f32: threads 128, blocks 2, shared many_sides::Memory<T, 2>, room Room::new(64, 64)
                => many_sides::solve::<LiftedTf32, 2, 4>;
        }
        f64 {
            substitute_many_32_f64_hopper: threads 64, blocks 6, shared many_sides::Memory<T, 1>,
                room Room::new(32, 32), needs &[Need::WideF64] => many_sides::solve::<DoubleHopper, 1, 2>;
            substitute_many_32_f64: threads 64, blocks 6, shared many_sides::Memory<T, 1>, room Room::new(32, 32)
                => many_sides::solve::<Double, 1, 2>;
            substitute_many_64_f64_hopper: threads 128, blocks 2, shared many_sides::Memory<T, 2>,
                room Room::new(64, 64), needs &[Need::WideF64] => many_sides::solve::<DoubleHopper, 2, 4>;
            substitute_many_64_f64: threads 128, blocks 2, shared many_sides::Memory<T, 2>, room Room::new(64, 64)
                => many_sides::solve::<Double, 2, 4>;
        }
        c64 {
            substitute_many_32_c64: threads 64, blocks 4, shared many_sides::Memory<T, 1>, room Room::new(32, 32)
                => many_sides::solve::<Complexes<LiftedTf32>, 1, 2>;
        }
        c128 {
            substitute_many_32_c128_hopper: threads 64, blocks 4, shared many_sides::Memory<T, 1>,
                room Room::new(32, 32), needs &[Need::WideF64] => many_sides::solve::<Complexes<DoubleHopper>, 1, 2>;
            substitute_many_32_c128: threads 64, blocks 4, shared many_sides::Memory<T, 1>, room Room::new(32, 32)
                => many_sides::solve::<Complexes<Double>, 1, 2>;
        }
    }

    /// The kernels of the rank test.
    pub fn rank -> rank::Arguments<T> {
        f32 {
            rank_f32: threads rank::THREADS, blocks 1, shared rank::Memory<T> => rank::check;
        }
        f64 {
            rank_f64: threads rank::THREADS, blocks 1, shared rank::Memory<T> => rank::check;
        }
        c64 {
            rank_c64: threads rank::THREADS, blocks 1, shared rank::Memory<T> => rank::check;
        }
        c128 {
            rank_c128: threads rank::THREADS, blocks 1, shared rank::Memory<T> => rank::check;
        }
    }
}
