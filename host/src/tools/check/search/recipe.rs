//! The matrices that the search ranges over: Gaussian ones, bent in several ways at once.

use crate::Real;
use ndarray::{Array1, Array2, Axis, s};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use std::f64::consts::PI;

/// A way to bend a matrix, by an *amount* in −1..=1 and an *extent* in 0..=1. They are applied in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bend {
    /// The entries lose their signs, and are raised to a power of up to 3.
    Positive,
    /// Orthogonal cosines, with up to four decades less noise.
    Cosines,
    /// Each row keeps a share of the one before, up to a random walk.
    Walk,
    /// A mean of up to 1000 in the first columns.
    Mean,
    /// A large diagonal.
    Diagonal,
    /// The columns lean toward one vector, with signs that turn as fast as the extent says.
    Leaning,
    /// Each column loses a moving average of those before it, whose memory is the extent.
    MovingAverage,
    /// Each 64 columns nearly lose one combination, to which all of them contribute.
    Squeeze,
    /// A block diagonal, or with a negative amount a block triangle, whose first rows are up to ten decades heavier.
    Blocks,
    /// One row, anywhere, is up to five decades heavier.
    HeavyRow,
    /// The first rows are sparse, and up to ten decades heavier.
    Constraints,
    /// The first rows, at most twice as many as there are columns, are up to ten decades heavier.
    HeavyRows,
    /// The rows fade over up to twelve decades.
    FadingRows,
}

use Bend::*;

const BENDS: [Bend; 13] = [
    Positive,
    Cosines,
    Walk,
    Mean,
    Diagonal,
    Leaning,
    MovingAverage,
    Squeeze,
    Blocks,
    HeavyRow,
    Constraints,
    HeavyRows,
    FadingRows,
];

/// All that determines a matrix of a given shape. It prints as Rust, ready to join the [found](super::found) ones.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub seed: u64,
    /// Each with its amount and extent, in order.
    pub bends: Vec<(Bend, f64, f64)>,
}

impl Recipe {
    /// A recipe of up to three bends.
    pub fn draw(random: &mut SmallRng) -> Recipe {
        let mut recipe = Recipe { seed: random.random::<u16>().into(), bends: Vec::new() };
        (0..random.random_range(1..=3)).for_each(|_| recipe.add_bend(random));
        recipe
    }

    /// A neighbour: with a bend more or less, with other noise, or mostly with its numbers moved a little.
    pub fn vary(&self, random: &mut SmallRng) -> Recipe {
        let mut recipe = self.clone();
        match random.random_range(0..8) {
            0 => recipe.add_bend(random),
            1 if recipe.bends.len() > 1 => drop(recipe.bends.remove(random.random_range(0..self.bends.len()))),
            2 => recipe.seed = random.random::<u16>().into(),
            _ => {
                // A guard's edge is approached by steps of every size.
                let step = 10f64.powf(random.random_range(-2.5..-0.5));
                let mut moved = |value: f64| rounded(value + step * random.sample::<f64, _>(StandardNormal));
                for (_, amount, extent) in &mut recipe.bends {
                    (*amount, *extent) = (moved(*amount).clamp(-1.0, 1.0), moved(*extent).clamp(0.0, 1.0));
                }
            }
        }
        recipe
    }

    fn add_bend(&mut self, random: &mut SmallRng) {
        let bend = *BENDS.choose(random).expect("there are bends");
        self.bends.retain(|(other, ..)| *other != bend);
        self.bends.push((bend, rounded(random.random_range(-1.0..1.0)), rounded(random.random())));
        self.bends.sort_by_key(|(bend, ..)| *bend);
    }

    pub fn matrix<T: Real>(&self, rows: usize, columns: usize) -> Array2<T> {
        let random = &mut SmallRng::seed_from_u64(self.seed);
        let mut a = Array2::from_shape_simple_fn((rows, columns), || random.sample(StandardNormal));
        self.bends.iter().for_each(|&(bend, amount, extent)| bend.apply(&mut a, amount, extent, random));
        // The bends together can leave f32's range, which is not what is searched for.
        let largest = a.fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        a.mapv(|value| T::from_f64(value * (1e12 / largest).min(1.0)))
    }
}

/// Three decimals, which print as they are.
fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl Bend {
    fn apply(self, a: &mut Array2<f64>, amount: f64, extent: f64, random: &mut SmallRng) {
        let (rows, columns) = a.dim();
        let decades = |most: f64| 10f64.powf(most * amount.abs());
        let share = |of: usize| ((extent * of as f64).ceil() as usize).clamp(1, of);
        let wave = |length: usize| Array1::from_shape_fn(length, |j| (PI * extent * j as f64).cos());
        match self {
            Positive => a.mapv_inplace(|value| value.abs().powf(3.0 * extent)),
            Cosines => a.indexed_iter_mut().for_each(|((i, j), value)| {
                *value = *value / decades(4.0) + (PI * (i as f64 + extent) * j as f64 / rows as f64).cos();
            }),
            Walk => {
                let kept = (1.0 - 1.0 / decades(3.0)).copysign(amount);
                a.accumulate_axis_inplace(Axis(0), |before, value| *value += kept * before);
            }
            Mean => a.slice_mut(s![.., ..share(columns)]).mapv_inplace(|value| value + 0.1 * decades(4.0)),
            Diagonal => a.diag_mut().mapv_inplace(|value| value + amount * (rows as f64).sqrt() * 100f64.powf(extent)),
            Leaning => {
                let signs = wave(columns).signum() * amount;
                a.outer_iter_mut().for_each(|mut row| row.scaled_add(random.sample(StandardNormal), &signs));
            }
            MovingAverage => a.outer_iter_mut().for_each(|mut row| {
                let mut sum = 0.0;
                row.map_inplace(|value| (*value, sum) = (*value - amount * sum, *value + extent * sum));
            }),
            Squeeze => a.axis_chunks_iter_mut(Axis(1), 64).for_each(|mut panel| {
                let direction = wave(panel.ncols());
                let lost = (1.0 - 1.0 / decades(2.0)) / direction.dot(&direction);
                let along = panel.dot(&direction).insert_axis(Axis(1));
                panel.scaled_add(-lost, &(along * direction));
            }),
            Blocks => {
                let left = share(columns - 1);
                let top = left + (rows - columns) * left / columns;
                a.slice_mut(s![top.., ..left]).fill(0.0);
                a.slice_mut(s![..top, left..]).mapv_inplace(|value| if amount < 0.0 { value } else { 0.0 });
                a.slice_mut(s![..top, ..]).mapv_inplace(|value| value * decades(10.0));
            }
            HeavyRow => a
                .row_mut(((extent.powi(3) * rows as f64) as usize).min(rows - 1))
                .mapv_inplace(|value| value * decades(5.0)),
            Constraints => {
                for (i, mut row) in a.outer_iter_mut().enumerate().take(share(columns / 2)) {
                    let others = [(); 2].map(|()| random.random_range(i..columns));
                    let weight = |j: usize| if j == i || others.contains(&j) { decades(10.0) } else { 0.0 };
                    row.indexed_iter_mut().for_each(|(j, value)| *value *= weight(j));
                }
            }
            HeavyRows => {
                let count = ((extent * extent * 2.0 * columns as f64).ceil() as usize).clamp(1, rows);
                a.slice_mut(s![..count, ..]).mapv_inplace(|value| value * decades(10.0));
            }
            FadingRows => a.outer_iter_mut().enumerate().for_each(|(i, mut row)| {
                row /= decades(12.0).powf((i as f64 / share(rows) as f64).min(1.0));
            }),
        }
    }
}
