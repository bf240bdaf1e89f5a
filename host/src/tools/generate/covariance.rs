//! The input of GPU MODE's `cholesky` problem: X·Xᵀ/n + 0.01·I for a square Gaussian X.
//!
//! By Bartlett's decomposition, X·Xᵀ has exactly the distribution of L·Lᵀ, where L is lower triangular with Gaussians
//! below its diagonal and the square root of a χ² of n − i degrees at (i, i). That product costs a sixth as much.

use super::{Rows, random};
use crate::tools::verify::{dense, on_device};
use crate::{DeviceBuffer, Real, Result, Stream};
use ndarray::{Array3, Axis};
use rand::Rng;
use rand_distr::{ChiSquared, StandardNormal};

/// A batch of covariance matrices of order `n`.
pub struct Covariance {
    pub batch: usize,
    pub n: usize,
    pub seed: u64,
}

impl Covariance {
    const RIDGE: f64 = 0.01;

    /// The batch, formed on the CPU.
    pub fn array<T: Real>(&self) -> Array3<T> {
        let mut batch = Bartlett(self).array::<T>();
        dense::for_each(batch.axis_iter_mut(Axis(0)).collect(), self.n * self.n, |mut matrix| {
            let mut product = dense::triangle_squared(dense::widen(matrix.view()).view());
            product.diag_mut().map_inplace(|value| *value += Self::RIDGE);
            matrix.zip_mut_with(&product, |value, product| *value = T::from_f64(*product));
        });
        batch
    }

    /// Forms the batch in `buffer`, with the kernels of `stream`'s device.
    pub fn form<T: Real>(&self, stream: &Stream, buffer: &DeviceBuffer<T>) -> Result<()> {
        let factors = DeviceBuffer::new(stream.device(), buffer.len())?;
        Bartlett(self).upload(stream, &factors)?;
        on_device::square(stream, [self.batch, self.n], &factors, Self::RIDGE, buffer)
    }

    /// Writes the batch to `buffer`, by the quicker of the two ways.
    pub fn upload<T: Real>(&self, stream: &Stream, buffer: &DeviceBuffer<T>) -> Result<()> {
        if stream.device().is_gpu() {
            return self.form(stream, buffer);
        }
        buffer.write(stream, 0, self.array().as_slice().expect("a new array is row-major"))
    }
}

/// The factors L/√n.
struct Bartlett<'a>(&'a Covariance);

impl Rows for Bartlett<'_> {
    fn shape(&self) -> [usize; 3] {
        [self.0.batch, self.0.n, self.0.n]
    }

    fn draw(&self, matrix: usize, row: usize, values: &mut [f64]) {
        let mut random = random(self.0.seed, matrix, row);
        let scale = (self.0.n as f64).sqrt().recip();
        let squares = ChiSquared::new((self.0.n - row) as f64).expect("a row has a degree of freedom");
        values[..row].fill_with(|| scale * random.sample::<f64, _>(StandardNormal));
        values[row] = scale * random.sample(squares).sqrt();
        values[row + 1..].fill(0.0);
    }
}
