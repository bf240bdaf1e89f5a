//! The instances of the thin products.

use super::{THREADS, long, tall};
use crate::entry::Room;

const fn square(side: u32) -> Room {
    Room::new(side, side)
}

crate::entry::kernels! {
    /// The kernels for a long inner dimension, smallest first. The room is a tile of C.
    pub fn long -> long::Arguments<T> {
        f32 {
            multiply_long_8_f32: threads THREADS, blocks 6, shared long::Memory<T, 8>, room square(8)
                => long::multiply::<T, 8, 1, 16>;
            multiply_long_16_f32: threads THREADS, blocks 4, shared long::Memory<T, 16>, room square(16)
                => long::multiply::<T, 16, 2, 8>;
            multiply_long_24_f32: threads THREADS, blocks 4, shared long::Memory<T, 24>, room square(24)
                => long::multiply::<T, 24, 3, 4>;
            multiply_long_32_f32: threads THREADS, blocks 3, shared long::Memory<T, 32>, room square(32)
                => long::multiply::<T, 32, 4, 4>;
        }
        f64 {
            multiply_long_8_f64: threads THREADS, blocks 6, shared long::Memory<T, 8>, room square(8)
                => long::multiply::<T, 8, 1, 8>;
            multiply_long_16_f64: threads THREADS, blocks 4, shared long::Memory<T, 16>, room square(16)
                => long::multiply::<T, 16, 2, 8>;
            multiply_long_24_f64: threads THREADS, blocks 4, shared long::Memory<T, 24>, room square(24)
                => long::multiply::<T, 24, 3, 4>;
            multiply_long_32_f64: threads THREADS, blocks 3, shared long::Memory<T, 32>, room square(32)
                => long::multiply::<T, 32, 4, 4>;
        }
        c64 {
            multiply_long_8_c64: threads THREADS, blocks 4, shared long::Memory<T, 8>, room square(8)
                => long::multiply::<T, 8, 1, 8>;
            multiply_long_16_c64: threads THREADS, blocks 4, shared long::Memory<T, 16>, room square(16)
                => long::multiply::<T, 16, 2, 4>;
        }
        c128 {
            multiply_long_8_c128: threads THREADS, blocks 4, shared long::Memory<T, 8>, room square(8)
                => long::multiply::<T, 8, 1, 4>;
            multiply_long_16_c128: threads THREADS, blocks 3, shared long::Memory<T, 16>, room square(16)
                => long::multiply::<T, 16, 2, 4>;
        }
    }

    /// The kernels for a tall A, narrowest first. The room is what a block takes of A at a time.
    pub fn tall -> tall::Arguments<T> {
        f32 {
            multiply_tall_8_f32: threads THREADS, blocks 3, shared tall::Memory<T, 2>, room Room::new(256, 8)
                => tall::multiply::<T, 2, 8>;
            multiply_tall_16_f32: threads THREADS, blocks 5, shared tall::Memory<T, 4>, room Room::new(128, 16)
                => tall::multiply::<T, 4, 4>;
            multiply_tall_32_f32: threads THREADS, blocks 3, shared tall::Memory<T, 8>, room Room::new(128, 32)
                => tall::multiply::<T, 8, 4>;
            multiply_tall_48_f32: threads THREADS, blocks 5, shared tall::Memory<T, 12>, room Room::new(64, 48)
                => tall::multiply::<T, 12, 2>;
            multiply_tall_64_f32: threads THREADS, blocks 4, shared tall::Memory<T, 16>, room Room::new(64, 64)
                => tall::multiply::<T, 16, 2>;
            multiply_tall_96_f32: threads THREADS, blocks 3, shared tall::Memory<T, 24>, room Room::new(64, 96)
                => tall::multiply::<T, 24, 2>;
        }
        f64 {
            multiply_tall_8_f64: threads THREADS, blocks 3, shared tall::Memory<T, 2>, room Room::new(256, 8)
                => tall::multiply::<T, 2, 8>;
            multiply_tall_16_f64: threads THREADS, blocks 4, shared tall::Memory<T, 4>, room Room::new(128, 16)
                => tall::multiply::<T, 4, 4>;
            multiply_tall_32_f64: threads THREADS, blocks 3, shared tall::Memory<T, 8>, room Room::new(128, 32)
                => tall::multiply::<T, 8, 4>;
            multiply_tall_48_f64: threads THREADS, blocks 5, shared tall::Memory<T, 12>, room Room::new(64, 48)
                => tall::multiply::<T, 12, 2>;
            multiply_tall_64_f64: threads THREADS, blocks 4, shared tall::Memory<T, 16>, room Room::new(64, 64)
                => tall::multiply::<T, 16, 2>;
            multiply_tall_96_f64: threads THREADS, blocks 3, shared tall::Memory<T, 24>, room Room::new(64, 96)
                => tall::multiply::<T, 24, 2>;
        }
        c64 {
            multiply_tall_8_c64: threads THREADS, blocks 4, shared tall::Memory<T, 2>, room Room::new(128, 8)
                => tall::multiply::<T, 2, 4>;
            multiply_tall_16_c64: threads THREADS, blocks 3, shared tall::Memory<T, 4>, room Room::new(128, 16)
                => tall::multiply::<T, 4, 4>;
            multiply_tall_32_c64: threads THREADS, blocks 3, shared tall::Memory<T, 8>, room Room::new(64, 32)
                => tall::multiply::<T, 8, 2>;
            multiply_tall_64_c64: threads THREADS, blocks 2, shared tall::Memory<T, 16>, room Room::new(64, 64)
                => tall::multiply::<T, 16, 2>;
        }
        c128 {
            multiply_tall_8_c128: threads THREADS, blocks 3, shared tall::Memory<T, 2>, room Room::new(128, 8)
                => tall::multiply::<T, 2, 4>;
            multiply_tall_16_c128: threads THREADS, blocks 3, shared tall::Memory<T, 4>, room Room::new(128, 16)
                => tall::multiply::<T, 4, 4>;
            multiply_tall_32_c128: threads THREADS, blocks 3, shared tall::Memory<T, 8>, room Room::new(64, 32)
                => tall::multiply::<T, 8, 2>;
            multiply_tall_64_c128: threads THREADS, blocks 2, shared tall::Memory<T, 16>, room Room::new(64, 64)
                => tall::multiply::<T, 16, 2>;
        }
    }
}
