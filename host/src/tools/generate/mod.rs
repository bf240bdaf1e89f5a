//! Seeded inputs for benchmarks and checks. A seed gives the same values on any number of threads.

mod covariance;
mod family;
mod kind;

pub use covariance::Covariance;
pub use family::{Family, Gaussian};
pub use kind::{Kind, Spectrum};

use crate::{DeviceBuffer, Real, Result, Stream};
use ndarray::Array3;
use rand::{SeedableRng, rngs::SmallRng};
use rayon::prelude::*;

/// A batch in which each row can be drawn by itself.
pub trait Rows: Sync {
    /// Batch, rows and columns.
    fn shape(&self) -> [usize; 3];

    /// Draws one row of one matrix.
    fn draw(&self, matrix: usize, row: usize, values: &mut [f64]);

    /// The whole batch.
    fn array<T: Real>(&self) -> Array3<T> {
        let mut values = vec![T::ZERO; self.shape().iter().product()];
        draw_rows(self, 0, &mut values);
        Array3::from_shape_vec(self.shape(), values).expect("the length is the shape's")
    }

    /// Writes the whole batch to `buffer` in pieces, so that the host never holds it.
    fn upload<T: Real>(&self, stream: &Stream, buffer: &DeviceBuffer<T>) -> Result<()> {
        const PIECE_ELEMENTS: usize = 1 << 23;
        let [batch, rows, columns] = self.shape();
        let piece_rows = PIECE_ELEMENTS.div_ceil(columns.max(1)).min(batch * rows).max(1);
        let mut piece = vec![T::ZERO; piece_rows * columns];
        for first in (0..batch * rows).step_by(piece_rows) {
            let piece = &mut piece[..piece_rows.min(batch * rows - first) * columns];
            draw_rows(self, first, piece);
            buffer.write(stream, first * columns, piece)?;
        }
        Ok(())
    }
}

/// Fills `values` with consecutive rows, counted through the batch from `first`.
fn draw_rows<T: Real>(source: &(impl Rows + ?Sized), first: usize, values: &mut [T]) {
    let [_, rows, columns] = source.shape();
    values.par_chunks_mut(columns.max(1)).enumerate().for_each_init(
        || vec![0.0; columns],
        |drawn, (index, row)| {
            source.draw((first + index) / rows, (first + index) % rows, drawn);
            row.iter_mut().zip(drawn).for_each(|(value, drawn)| *value = T::from_f64(*drawn));
        },
    );
}

/// An independent generator for each seed, matrix and part of a matrix.
fn random(seed: u64, matrix: usize, part: usize) -> SmallRng {
    let mix = |state: u64, index: usize| (state ^ (state >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) ^ index as u64;
    SmallRng::seed_from_u64(mix(mix(mix(!seed, 0), matrix), part))
}

/// Step `index` of `count` that fall geometrically from 1 by so many decades.
fn fade(index: usize, count: usize, decades: f64) -> f64 {
    10f64.powf(-decades * index as f64 / count.saturating_sub(1).max(1) as f64)
}
