//! A seeded search for the matrices on which real QR, in `full` or in f64, does worst beside LAPACK's algorithm.
//!
//! Fixed families show only what their author thought of, and a guard fails just inside its edge. So a *climb* takes one
//! operation and shape, tries a generation of recipes, and varies the worst of them for the next. A matrix
//! that a guard refuses is factored the safe way and scores low, so a climb ends among those that the guards accept.

pub mod found;
mod recipe;
mod trial;

pub use trial::Score;

use super::known::tuned;
use crate::{Options, Real};
use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rayon::prelude::*;
use recipe::Recipe;
use trial::{Goal, Trial};

const GENERATIONS: usize = 12;

const LARGEST_GENERATION: usize = 48;

/// The most multiplications for one matrix. On a GPU, every tenth climb may have 8 times as many.
const MOST_WORK: usize = 1 << 22;

/// Tries at least `count` matrices, and gives `report` the worst score of each climb as it ends. It returns them all,
/// and the number of matrices.
pub fn run<T: Real>(
    options: &Options,
    count: usize,
    seed: u64,
    report: impl Fn(&Score) + Sync,
) -> Result<(Vec<Score>, usize)> {
    // Only f64 treats a large residual otherwise than a small one.
    let goals = &[Goal::Geqrf, Goal::Qr, Goal::Lstsq, Goal::Regression][..if T::TAG.is_double() { 4 } else { 3 }];
    let generation = count.div_ceil(goals.len() * GENERATIONS).clamp(1, LARGEST_GENERATION);
    let climbs = count.div_ceil(generation * GENERATIONS).max(goals.len());
    let seeds = SmallRng::seed_from_u64(seed).random_iter().take(climbs);
    let one_climb = |(index, seed): (usize, u64)| {
        let random = &mut SmallRng::seed_from_u64(seed);
        let is_large = index % 10 == 9 && options.chosen_device().is_gpu();
        let (rows, columns) = draw_shape::<T>(if is_large { 8 * MOST_WORK } else { MOST_WORK }, random);
        climb::<T>(options, Trial(goals[index % goals.len()], rows, columns), generation, random).inspect(&report)
    };
    let scores = Vec::from_iter(seeds).into_par_iter().enumerate().map(one_climb).collect::<Result<Vec<_>>>()?;
    let tried = scores.len() * generation * GENERATIONS;
    Ok((scores, tried))
}

/// The search as a case of the suite.
pub fn quick<T: Real>(options: &Options) -> Result<()> {
    let count = if options.chosen_device().is_gpu() { 1500 } else { 100 };
    all_pass(&run::<T>(options, count, 0, |_| ())?.0)
}

/// The same, where every matrix that can tries the Gram matrix of all its columns.
pub fn quick_whole<T: Real>(options: &Options) -> Result<()> {
    quick::<T>(&tuned(options, "qr.whole=true")?)
}

fn all_pass(scores: &[Score]) -> Result<()> {
    let failed: Vec<_> = scores.iter().filter(|score| !score.passes()).map(Score::to_string).collect();
    ensure!(failed.is_empty(), "{}", failed.join("; "));
    Ok(())
}

/// A shape that is too large for the on-chip kernels. One in five is square, if that is not too much work.
fn draw_shape<T: Real>(most_work: usize, random: &mut SmallRng) -> (usize, usize) {
    loop {
        let mut between = |least: f64, most: f64| (least * (most / least).powf(random.random())) as usize;
        // In f64 the only guards are those of Gram matrices, and a narrow one has the least slack.
        let (rows, columns) = (between(129.0, 5120.0), between(if T::TAG.is_double() { 9.0 } else { 33.0 }, 320.0));
        let rows = if random.random_ratio(1, 5) { columns } else { rows };
        if rows >= columns.max(129) && rows * columns * columns <= most_work {
            return (rows, columns);
        }
    }
}

/// The worst score that a climb meets.
fn climb<T: Real>(options: &Options, trial: Trial, generation: usize, random: &mut SmallRng) -> Result<Score> {
    let kept = generation.div_ceil(8);
    let mut worst: Vec<Score> = Vec::new();
    for round in 0..GENERATIONS {
        let mut recipe = |_| match worst.choose(random) {
            Some(parent) if round >= GENERATIONS / 4 => parent.recipe.vary(random),
            _ => Recipe::draw(random),
        };
        let recipes: Vec<_> = (0..generation).map(&mut recipe).collect();
        let bar = worst.get(kept - 1).map_or(0.0, Score::share);
        worst.extend(trial.run::<T>(options, &recipes, bar)?);
        worst.sort_by(|one, other| other.share().total_cmp(&one.share()));
        worst.truncate(kept);
    }
    worst.into_iter().next().context("every matrix was refused")
}
