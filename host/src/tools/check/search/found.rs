//! What the search has found, kept so that every run of `check` tries it again.

use super::recipe::Bend::{self, *};
use super::recipe::Recipe;
use super::trial::Goal::*;
use super::trial::Trial;
use crate::tools::check::known::tuned;
use crate::{Options, Real};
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

/// In f64, these have broken it with long chains of sums, or with heavy rows left where they were.
#[rustfmt::skip]
const FOUND_IN_F64: &[Found] = &[
    (Trial(Geqrf, 346, 36), 41740, &[(Positive, -0.179, 0.0), (Squeeze, -0.496, 0.596), (HeavyRow, -0.732, 0.054)]),
    (Trial(Geqrf, 2403, 43), 63623, &[(Positive, 0.08, 0.706), (Mean, 0.779, 0.964), (Constraints, 0.782, 0.337), (FadingRows, -0.376, 0.0)]),
    (Trial(Qr, 1364, 39), 65337, &[(Cosines, -0.798, 0.296), (Leaning, 0.072, 0.934), (Constraints, -0.791, 0.521)]),
    (Trial(Lstsq, 1243, 14), 47395, &[(Positive, -0.674, 0.368), (Cosines, 0.432, 0.297), (Walk, 1.0, 0.57), (Squeeze, 1.0, 0.764), (HeavyRow, -0.843, 1.0)]),
    // A heavy pivot row in a Gram panel.
    (Trial(Lstsq, 1243, 14), 4297, &[(Positive, 0.706, 0.443), (Walk, -0.53, 0.691), (Diagonal, -0.287, 0.309), (Constraints, -0.195, 0.094)]),
    // Heavy rows that must not become the pivots of columns in which they are not heavy.
    (Trial(Lstsq, 1149, 16), 12528, &[(Blocks, 0.038, 0.011), (HeavyRow, -1.0, 0.618), (FadingRows, 0.122, 1.0)]),
    (Trial(Lstsq, 1120, 12), 11448, &[(Positive, 0.923, 0.687), (Cosines, 0.965, 0.051), (Walk, 0.939, 0.003), (Blocks, 0.331, 0.806)]),
    (Trial(Lstsq, 5036, 19), 45399, &[(Positive, -0.837, 0.938), (Mean, 0.662, 0.439), (Blocks, 0.286, 0.791)]),
    (Trial(Lstsq, 2265, 31), 63956, &[(Mean, -1.0, 0.027), (Diagonal, -0.356, 0.695)]),
    (Trial(Lstsq, 358, 85), 58039, &[(Mean, 1.0, 0.0), (Diagonal, 0.594, 0.782), (Blocks, 0.775, 0.764)]),
    (Trial(Lstsq, 303, 45), 4143, &[(Cosines, -0.728, 0.458), (Mean, 0.997, 0.0), (Diagonal, 0.677, 1.0), (HeavyRow, 0.441, 0.642)]),
    // A tree's solution left unrefined.
    (Trial(Lstsq, 2751, 11), 345, &[(Cosines, 0.951, 0.506), (Mean, 0.677, 0.394), (MovingAverage, 0.066, 0.851), (Squeeze, -0.469, 0.644)]),
    (Trial(Lstsq, 1896, 10), 9510, &[(Cosines, -0.67, 0.256), (Mean, 0.997, 0.0), (MovingAverage, -0.579, 0.001), (Squeeze, 0.863, 0.376)]),
];

/// In f64, these have broken it with the normal equations of a lopsided matrix left unrefined.
#[rustfmt::skip]
const FOUND_LOPSIDED: &[Found] = &[
    (Trial(Lstsq, 2380, 11), 54801, &[(Cosines, -0.034, 0.118), (Mean, -0.947, 0.064), (Blocks, -0.068, 0.48)]),
    (Trial(Lstsq, 2380, 11), 54804, &[(Cosines, -0.034, 0.118), (Mean, -0.947, 0.064), (Blocks, -0.068, 0.48)]),
];

/// In f32 by the blocked method, these have broken it with a heavy row made the pivot of a column in which it is not heavy.
#[rustfmt::skip]
const FOUND_IN_BLOCKS: &[Found] = &[
    (Trial(Lstsq, 1047, 46), 1572, &[(Diagonal, -0.991, 0.961), (Blocks, 0.185, 0.374), (HeavyRow, 0.664, 0.571)]),
    (Trial(Lstsq, 1614, 40), 13483, &[(Positive, -0.337, 1.0), (Cosines, -0.06, 0.622), (Walk, 0.663, 0.966), (Blocks, -0.76, 0.536), (HeavyRow, -0.885, 0.361)]),
];

/// On the plan of an RTX card, these have broken it with a tree's solution left unrefined.
#[rustfmt::skip]
const FOUND_IN_TREES: &[Found] = &[
    (Trial(Lstsq, 2459, 39), 25472, &[(Positive, 0.604, 0.875), (Walk, 1.0, 0.051), (Squeeze, 0.492, 0.978), (HeavyRow, 0.219, 0.336)]),
    (Trial(Lstsq, 1105, 41), 27792, &[(Cosines, 0.323, 0.67), (Mean, 0.644, 0.771), (MovingAverage, -0.874, 0.942), (Blocks, 0.008, 0.323), (Constraints, 0.841, 0.686)]),
    (Trial(Lstsq, 2102, 36), 54701, &[(Positive, 0.648, 0.291), (Walk, 0.733, 0.167), (HeavyRow, 0.204, 0.198)]),
];

/// A lone matrix would have its sums cut into more parts than one of a large batch, which the tuning prevents.
pub fn again<T: Real>(options: &Options) -> Result<()> {
    if T::TAG.is_double() {
        all_pass::<T>(options, FOUND_IN_F64, "qr.chunk=4096,multiply.parts=1")?;
        all_pass::<T>(options, FOUND_IN_F64, "qr.whole=false,qr.chunk=4096,multiply.parts=1")?;
        return all_pass::<T>(options, FOUND_LOPSIDED, "");
    }
    all_pass::<T>(options, FOUND, "")?;
    all_pass::<T>(options, FOUND, "qr.method=wave")?;
    all_pass::<T>(options, FOUND_IN_BLOCKS, "qr.method=blocked")?;
    all_pass::<T>(options, FOUND_IN_TREES, "arch=80,shared=101376,f64=slow")
}

fn all_pass<T: Real>(options: &Options, found: &[Found], tuning: &str) -> Result<()> {
    let options = &tuned(options, tuning)?;
    let run = |&(trial, seed, bends): &Found| trial.run::<T>(options, &[Recipe { seed, bends: bends.to_vec() }], 1.0);
    let scores = found.iter().map(run).collect::<Result<Vec<_>>>()?.concat();
    ensure!(scores.len() == found.len(), "a matrix was refused");
    super::all_pass(&scores)
}
