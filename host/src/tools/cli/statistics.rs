//! How well a regression fits: R², and the standard errors of its coefficients.

use crate::{Element, Options, QrMode, Result};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

/// The rows of a regression that have a positive weight, in f64.
pub struct Sample {
    /// The design matrix, with each row times the root of its weight.
    a: Array2<f64>,
    y: Array1<f64>,
    roots: Array1<f64>,
}

impl Sample {
    pub fn new<T: Element>(a: ArrayView2<T>, y: ArrayView1<T>, weights: Option<ArrayView1<T>>) -> Sample {
        let root = |row: usize| weights.map_or(1.0, |weights| weights[row].converted::<f64>().sqrt());
        let kept = Vec::from_iter((0..y.len()).filter(|&row| root(row) > 0.0));
        Sample {
            a: Array2::from_shape_fn((kept.len(), a.ncols()), |(i, j)| {
                root(kept[i]) * a[[kept[i], j]].converted::<f64>()
            }),
            y: kept.iter().map(|&row| y[row].converted::<f64>()).collect(),
            roots: kept.into_iter().map(root).collect(),
        }
    }

    /// The share of the target's variation that the fit explains: about its mean if `centred`, or else about 0.
    pub fn r_squared(&self, residual_norm: f64, centred: bool) -> Option<f64> {
        // Measuring from one of the values makes a constant target's variation exactly 0.
        let mut deviations = &self.y - if centred { *self.y.first()? } else { 0.0 };
        if centred {
            deviations -= (&self.roots / length(self.roots.view())).pow2().dot(&deviations);
        }
        let total = length((deviations * &self.roots).view());
        (total > 0.0).then(|| 1.0 - (residual_norm / total).powi(2))
    }

    /// With A·P = Q·R, the coefficients have the covariance s²·P·R⁻¹·R⁻ᵀ·Pᵀ. There is none at deficient rank.
    pub fn standard_errors(&self, residual_norm: f64, options: &Options) -> Result<Option<Vec<f64>>> {
        let (rows, columns) = self.a.dim();
        let qr = options.clone().mode(QrMode::R).qr_pivoted(&self.a)?;
        if rows <= columns || qr.rank != [columns] {
            return Ok(None);
        }
        let deviation = residual_norm / ((rows - columns) as f64).sqrt();
        let inverse = options.clone().upper(true).solve_triangular(&qr.r, &(Array2::eye(columns) * deviation))?;
        let mut errors = vec![0.0; columns];
        inverse.axis_iter(Axis(0)).zip(&qr.permutation).for_each(|(row, &column)| errors[column] = length(row));
        Ok(Some(errors))
    }
}

fn length(vector: ArrayView1<f64>) -> f64 {
    vector.fold(0.0, |length: f64, &value| length.hypot(value))
}
