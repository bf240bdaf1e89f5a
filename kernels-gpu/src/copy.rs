//! Copies a matrix, or a triangle of it, between any two layouts. Whatever lies outside the source counts as zero.

use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::tile::{Batch, Element, Scalar, divide};

pub const THREADS: u32 = 256;
/// The elements that a thread copies, all from one column.
pub const DEPTH: u32 = 8;

/// What the target receives.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    All,
    /// The upper triangle, with zeros below it.
    Upper,
    /// Zeros below the diagonal. The rest is left alone.
    Cleared,
    /// The strictly lower triangle, with ones on the diagonal and zeros above it.
    UnitLower,
    /// The identity.
    Identity,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub source: Batch<T>,
    pub target: Batch<T>,
    pub part: Part,
    /// What the source is multiplied by, unless the part has ones.
    pub factor: T::Real,
    /// Each row is multiplied by the sign of this matrix's diagonal element, which is real. It may have no rows.
    pub signs: Batch<T>,
    /// If not zero, source and target are transposes, and `part` and `signs` speak of the matrices themselves.
    pub turned: u32,
    /// A tile has 2^`width_bits` columns, and [`DEPTH`] rows for each of 2^`height_bits` threads.
    pub width_bits: u32,
    pub height_bits: u32,
}

/// A block takes as many tiles of the target as it has threads for.
#[doc(alias = "lacpy")]
pub fn copy<T: Element>(job: Arguments<T>) {
    let (width, height, shape) = (1 << job.width_bits, 1 << job.height_bits, job.target.first);
    let tile_bits = job.width_bits + job.height_bits;
    let tile = block_idx_x() * (THREADS >> tile_bits) + (thread_idx_x() >> tile_bits);
    let (rest, across) = divide(tile, (shape.columns + width - 1) >> job.width_bits);
    let (matrix, down) = divide(rest, divide(shape.rows - 1, height * DEPTH).0 + 1);
    if matrix >= job.target.count {
        return;
    }
    let first_row = down * height * DEPTH + ((thread_idx_x() >> job.width_bits) & (height - 1));
    let column = across * width + (thread_idx_x() & (width - 1));
    let (source, target, signs) = (job.source.matrix(matrix), job.target.matrix(matrix), job.signs.matrix(matrix));

    let (mut values, mut diagonals) = ([T::ZERO; DEPTH as usize], [T::ZERO; DEPTH as usize]);
    let unturned = |row: u32| if job.turned != 0 { (column, row) } else { (row, column) };
    for k in 0..DEPTH as usize {
        let row = first_row + k as u32 * height;
        let (i, j) = unturned(row);
        let wanted = (job.part == Part::All)
            | ((job.part == Part::Upper) & (j >= i))
            | ((job.part == Part::UnitLower) & (j < i));
        values[k] = source.at(row, column).load_if(wanted & source.contains(row, column));
        if signs.rows > 0 {
            diagonals[k] = signs.load_or_zero(i, i);
        }
    }
    for k in 0..DEPTH as usize {
        let row = first_row + k as u32 * height;
        let ((i, j), has_ones) = (unturned(row), matches!(job.part, Part::UnitLower | Part::Identity));
        let value = if has_ones { unit_lower(i, j, values[k]) } else { values[k].times_real(job.factor) };
        // Adding zero turns the −0 of a negated zero back into 0.
        let value = if signs.rows > 0 {
            value.fma_real(T::Real::ONE.with_sign_of(diagonals[k].real_part()), T::ZERO)
        } else {
            value
        };
        target.at(row, column).store_if(target.contains(row, column) & ((job.part != Part::Cleared) | (j < i)), value);
    }
}

/// An element of a unit lower triangle, given what is stored in its place.
pub fn unit_lower<T: Element>(row: u32, column: u32, stored: T) -> T {
    match (column < row, column == row) {
        (true, _) => stored,
        (_, true) => T::ONE,
        _ => T::ZERO,
    }
}

crate::entry::kernels! {
    /// The instances of [`copy`].
    pub fn instances -> Arguments<T> {
        f32 {
            copy_f32: threads THREADS, blocks 4, shared () => copy;
        }
        f64 {
            copy_f64: threads THREADS, blocks 4, shared () => copy;
        }
        c64 {
            copy_c64: threads THREADS, blocks 4, shared () => copy;
        }
        c128 {
            copy_c128: threads THREADS, blocks 3, shared () => copy;
        }
    }
}
