//! `trifactor check --search`.

use super::{Dtype, Options, Outcome};
use crate::Precision;
use crate::tools::check::search::{self, Score};
use crate::tools::check::{Arithmetic, Subject};
use crate::tools::terminal::{note, print};
use anyhow::{Result, ensure};
use serde_json::json;

pub fn run(subject: &Subject, count: usize, seed: u64, options: &Options) -> Result<Outcome> {
    let is_full = options.is_real() && options.precision.is_none_or(|it| it == Precision::Full);
    ensure!(
        is_full && !options.explain,
        "--search judges f32 in `full`, or f64; it takes no other --dtype or --precision, and no --explain"
    );
    let report = |score: &Score| note(format_args!("{}{score}", if score.passes() { "" } else { "FAILED " }));
    let (scores, tried) = match options.dtype {
        Some(Dtype::F64) => search::run::<f64>(&subject.options(Arithmetic::Double), count, seed, report),
        _ => search::run::<f32>(&subject.options(Arithmetic::FULL), count, seed, report),
    }?;
    let worst = scores.iter().map(Score::share).fold(0.0, f64::max);
    let failed: Vec<_> = scores.iter().filter(|score| !score.passes()).map(Score::to_string).collect();
    let device = subject.device;
    if options.json {
        print(json!({ "device": device.to_string(), "matrices": tried, "worst": worst, "failed": failed }))?;
    } else {
        print(format_args!("the worst error of {tried} matrices on {} is {worst:.2} of its bound", device.name()))?;
    }
    Ok(if failed.is_empty() { Outcome::Success } else { Outcome::Failed })
}
