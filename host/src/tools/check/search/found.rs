//! What the search has found, kept so that every run of `check` tries it again.

use super::recipe::Bend::{self, *};
use super::recipe::Recipe;
use super::trial::Goal::*;
use super::trial::Trial;
use crate::Options;
use anyhow::{Result, ensure};

/// A trial, and the seed and bends of its recipe, as a [`Score`](super::Score) prints them.
type Found = (Trial, u64, &'static [(Bend, f64, f64)]);

/// Each of these has broken the bound, or nearly, with one of the wave's safeguards left out, or set less strictly.
#[rustfmt::skip]
const FOUND: &[Found] = &[
    // The growth of the way through the Gram matrix, and the errors that it multiplies.
    (Trial(Qr, 2000, 64), 0, &[(MovingAverage, 0.28, 0.7)]),
    (Trial(Geqrf, 1287, 54), 17280, &[(MovingAverage, -0.494, 0.583), (Squeeze, 0.477, 0.866)]),
    (Trial(Qr, 496, 63), 36296, &[(Diagonal, 0.67, 0.728), (Squeeze, 0.466, 0.259)]),
    (Trial(Qr, 285, 76), 17094, &[(Cosines, 0.66, 0.74), (Diagonal, -0.707, 0.051)]),
    (Trial(Qr, 2541, 37), 34981, &[(Cosines, -0.999, 0.348), (MovingAverage, -0.623, 0.332)]),
    (Trial(Geqrf, 346, 81), 36485, &[(Positive, -0.262, 0.084), (Diagonal, -0.617, 0.454), (MovingAverage, -0.982, 0.334)]),
    // Small terms that the tensor cores cut off beside a large one.
    (Trial(Qr, 213, 213), 26252, &[(Positive, -0.439, 0.103), (Walk, -0.082, 0.537), (Constraints, 0.194, 0.7)]),
    (Trial(Qr, 200, 115), 31161, &[(Positive, -0.425, 0.035), (HeavyRows, -0.182, 0.0)]),
    (Trial(Geqrf, 182, 182), 42491, &[(Mean, 1.0, 0.651), (Diagonal, -0.189, 0.979), (HeavyRows, 0.275, 0.03)]),
    (Trial(Qr, 319, 319), 55933, &[(Positive, -0.302, 0.224), (HeavyRow, -0.69, 0.005)]),
    // The floor of fp16.
    (Trial(Lstsq, 346, 40), 51727, &[(Mean, 0.454, 0.19), (Constraints, -1.0, 0.0)]),
    (Trial(Lstsq, 139, 139), 20468, &[(Positive, -0.471, 0.913), (Walk, -0.923, 0.73), (Mean, -0.454, 0.434), (Blocks, -0.475, 0.836)]),
    // A dominant weight.
    (Trial(Lstsq, 1243, 44), 36857, &[(Cosines, 0.48, 0.559), (Walk, 0.872, 0.509), (Leaning, -0.637, 0.366), (Squeeze, -0.949, 0.463), (HeavyRow, 0.773, 0.183)]),
];

pub fn again(options: &Options) -> Result<()> {
    let run = |&(trial, seed, bends): &Found| trial.run::<f32>(options, &[Recipe { seed, bends: bends.to_vec() }], 1.0);
    let scores = FOUND.iter().map(run).collect::<Result<Vec<_>>>()?.concat();
    ensure!(scores.len() == FOUND.len(), "a matrix was refused");
    super::all_pass(&scores)
}
