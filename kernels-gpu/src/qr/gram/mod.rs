//! Householder's steps on a panel P, from its Gram matrix G = PᴴP and its first rows alone, in f64.
//!
//! Step j needs the norm of the column j and its products with the later ones, over the rows that are not finished.
//! Those are the row j of G once the earlier rows of R have been taken from it, as in Cholesky. So β = ∓√Gⱼⱼ and
//! Rⱼₖ = Gⱼₖ/β, and the step does the same to every row below the pivot row p:
//!
//! ```text
//!   yₖ ← yₖ − yⱼ·(pₖ − Rⱼₖ)/(pⱼ − β)   for k > j,        yⱼ ← yⱼ/(pⱼ − β)
//! ```
//!
//! Here that is done to the first rows, and to a row of the identity in place of each finished one. Those become a
//! triangle X, and the other rows of H are P·X. Where Q is wanted, they take Rⱼₖ/β and 1/β, and become R⁻¹.
//!
//! The result is exact for a G with rounding errors, which the [guards](Guards) keep from growing.
//! docs/methods/gram-panels.md has the argument.
//!
//! A block takes a matrix. Its 8 × 8 or 16 × 16 threads hold every 8th or 16th row and column of each square. In each step, those that
//! hold the pivot's rows and column share them. After one barrier, every thread makes the multipliers that it needs.

mod guards;
mod sweep;
pub mod whole;

use crate::entry::Room;
use crate::tile::{Batch, Element};
use crate::verdict::Verdict;

pub use guards::Guards;
pub use sweep::{Memory, sweep};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    /// The lower triangle of G, which Xᵀ replaces. X has the identity's rows beyond the steps.
    pub gram: Batch<T::Wide>,
    /// One row of P for each step.
    pub head: Batch<T>,
    /// Receives those rows of H, or of R.
    pub top: Batch<T>,
    /// If it has no rows, R and R⁻¹ are wanted.
    pub tau: Batch<T>,
    /// Whether R's diagonal is made positive.
    pub positive: bool,
    /// Refuses a matrix if a guard fails, and no other result is then written.
    pub verdict: Verdict,
    /// Receives 0. It may have no rows.
    pub status: Batch<i32>,
}

crate::entry::kernels! {
    /// The instances of [`sweep`], narrowest first.
    pub fn instances -> Arguments<T> {
        f32 {
            qr_gram_16_f32: threads 64, blocks 12, shared Memory<T, 16, 2>, room Room::new(16, 16)
                => sweep::<T, 16, 2, 2>;
            qr_gram_32_f32: threads 256, blocks 3, shared Memory<T, 32, 8>, room Room::new(32, 32)
                => sweep::<T, 32, 2, 8>;
            qr_gram_48_f32: threads 256, blocks 3, shared Memory<T, 48, 8>, room Room::new(48, 48)
                => sweep::<T, 48, 3, 8>;
            qr_gram_64_f32: threads 256, blocks 2, shared Memory<T, 64, 8>, room Room::new(64, 64)
                => sweep::<T, 64, 4, 8>;
        }
        f64 {
            qr_gram_16_f64: threads 64, blocks 12, shared Memory<T, 16, 2>, room Room::new(16, 16)
                => sweep::<T, 16, 2, 2>;
            qr_gram_32_f64: threads 256, blocks 3, shared Memory<T, 32, 8>, room Room::new(32, 32)
                => sweep::<T, 32, 2, 8>;
            qr_gram_48_f64: threads 256, blocks 3, shared Memory<T, 48, 8>, room Room::new(48, 48)
                => sweep::<T, 48, 3, 8>;
            qr_gram_64_f64: threads 256, blocks 2, shared Memory<T, 64, 8>, room Room::new(64, 64)
                => sweep::<T, 64, 4, 8>;
        }
        c64 {
            qr_gram_16_c64: threads 64, blocks 8, shared Memory<T, 16, 2>, room Room::new(16, 16)
                => sweep::<T, 16, 2, 2>;
            qr_gram_32_c64: threads 256, blocks 2, shared Memory<T, 32, 8>, room Room::new(32, 32)
                => sweep::<T, 32, 2, 8>;
            qr_gram_64_c64: threads 256, blocks 1, shared Memory<T, 64, 8>, room Room::new(64, 64)
                => sweep::<T, 64, 4, 8>;
        }
        c128 {
            qr_gram_16_c128: threads 64, blocks 8, shared Memory<T, 16, 2>, room Room::new(16, 16)
                => sweep::<T, 16, 2, 2>;
            qr_gram_32_c128: threads 256, blocks 2, shared Memory<T, 32, 8>, room Room::new(32, 32)
                => sweep::<T, 32, 2, 8>;
            qr_gram_64_c128: threads 256, blocks 1, shared Memory<T, 64, 8>, room Room::new(64, 64)
                => sweep::<T, 64, 4, 8>;
        }
    }
}
