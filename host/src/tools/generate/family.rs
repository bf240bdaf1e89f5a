//! The inputs of GPU MODE's `qr_v2` problem: Gaussian matrices, bent in ways that are hard on QR.

use super::{Rows, fade, random};
use crate::Element;
use ndarray::Array3;
use rand::Rng;
use rand_distr::StandardNormal;

/// How a Gaussian matrix is bent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Family {
    /// Independent Gaussian entries
    #[default]
    Dense,
    /// Half of the batch dense, the rest from the six families below
    Mixed,
    /// The last quarter of the columns zero
    Rankdef,
    /// The last quarter of the columns nearly equal to the first
    Nearrank,
    /// The last half of the columns as small as rounding errors
    Clustered,
    /// A narrow band
    Band,
    /// Rows that fade over four decades
    Rowscale,
    /// All columns nearly equal
    Nearcollinear,
    /// Upper triangular
    Upper,
}

impl Family {
    const HARD: [Family; 6] =
        [Self::Rankdef, Self::Nearrank, Self::Clustered, Self::Band, Self::Rowscale, Self::Nearcollinear];

    /// The name by which the command line knows it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A batch from one [`Family`].
pub struct Gaussian {
    shape: [usize; 3],
    family: Family,
    decades: f64,
    seed: u64,
    column_scales: Vec<f64>,
}

impl Gaussian {
    /// The batch that [`new`](Self::new) describes. Another such batch is its imaginary part, if it has one.
    pub fn elements<T: Element>(shape: [usize; 3], family: Family, decades: f64, seed: u64) -> Array3<T> {
        let part = |seed| Gaussian::new(shape, family, decades, seed).array::<T::Component>();
        let mut elements = part(seed).mapv(T::of_real);
        if T::IS_COMPLEX {
            elements.zip_mut_with(&part(seed.rotate_left(32) ^ 1), |it, &part| *it = T::of_parts(it.real_part(), part));
        }
        elements
    }

    /// The columns fade over `decades`, unless the family has scales of its own.
    pub fn new(shape: [usize; 3], family: Family, decades: f64, seed: u64) -> Self {
        let column_scales = (0..shape[2]).map(|column| fade(column, shape[2], decades)).collect();
        Gaussian { shape, family, decades, seed, column_scales }
    }

    fn family_of(&self, matrix: usize) -> Family {
        if self.family != Family::Mixed {
            return self.family;
        }
        let pick = random(self.seed, matrix, usize::MAX).random_range(0..2 * Family::HARD.len());
        Family::HARD.get(pick).copied().unwrap_or(Family::Dense)
    }
}

impl Rows for Gaussian {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn draw(&self, matrix: usize, row: usize, values: &mut [f64]) {
        let mut random = random(self.seed, matrix, row);
        values.fill_with(|| random.sample(StandardNormal));
        let n = values.len();
        let kept = (3 * n / 4).max(1);
        match self.family_of(matrix) {
            Family::Dense | Family::Mixed => {}
            Family::Rankdef => values[kept..].fill(0.0),
            Family::Nearrank => (kept..n).for_each(|j| values[j] = values[j - kept] + 1e-5 * values[j]),
            Family::Nearcollinear => {
                let common: f64 = random.sample(StandardNormal);
                values.iter_mut().for_each(|value| *value = common + 1e-4 * *value);
            }
            Family::Band => {
                let reach = (n / 32).clamp(2, 32);
                confine(values, row, [reach, reach], 0.5);
            }
            Family::Upper => confine(values, row, [0, n], 0.25),
            Family::Clustered => {
                let (epsilon, end) = (f64::from(f32::EPSILON), n.min(n / 2 + 2));
                scale(&mut values[(n / 2).saturating_sub(2)..end], epsilon.sqrt());
                return scale(&mut values[end..], 4.0 * epsilon);
            }
            Family::Rowscale => return scale(values, fade(row, self.shape[1], self.decades.max(4.0))),
        }
        values.iter_mut().zip(&self.column_scales).for_each(|(value, scale)| *value *= scale);
    }
}

fn scale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

/// Zeroes a row outside a band, and adds a diagonal that falls evenly from 1 to `last`.
fn confine(values: &mut [f64], row: usize, [before, after]: [usize; 2], last: f64) {
    let n = values.len();
    values[..row.saturating_sub(before).min(n)].fill(0.0);
    values[(row + after + 1).min(n)..].fill(0.0);
    if let Some(diagonal) = values.get_mut(row) {
        *diagonal += 1.0 - (1.0 - last) * row as f64 / (n - 1).max(1) as f64;
    }
}
