//! The instances of the triangular solves and of the rank test.

use super::{Systems, few_sides, many_sides, rank, tiny};

crate::entry::kernels! {
    /// The kernels for the smallest triangles.
    pub fn tiny -> Systems<T> {
        f32 {
            substitute_tiny_f32: threads tiny::THREADS, blocks 1, shared () => tiny::solve;
        }
        f64 {
            substitute_tiny_f64: threads tiny::THREADS, blocks 1, shared () => tiny::solve;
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
    }

    /// The kernels for many right-hand sides.
    pub fn many_sides -> many_sides::Arguments<T> {
        f32 {
            substitute_many_f32: threads many_sides::THREADS, blocks 4, shared many_sides::Memory<T>
                => many_sides::solve;
        }
        f64 {
            substitute_many_f64: threads many_sides::THREADS, blocks 3, shared many_sides::Memory<T>
                => many_sides::solve;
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
    }
}
