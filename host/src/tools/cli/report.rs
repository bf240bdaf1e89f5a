//! How a command tells what became of each matrix.

use super::Outcome;
use crate::tools::terminal::note;
use kernels_gpu::poison::{NOT_FINITE, OVERFLOW};
use serde_json::{Value, json};
use std::fmt::Display;

/// How many failed matrices standard error names. `--json` has every status.
const NAMED_FAILURES: usize = 20;

/// The object that `--json` prints, to which a command may add fields.
pub fn summary(device: impl Display, dtype: &str, shape: &[usize], statuses: &[i32]) -> Value {
    json!({ "device": device.to_string(), "dtype": dtype, "shape": shape, "status": statuses })
}

/// Names the matrices whose status is not zero. `why` words a positive status.
pub fn failures(statuses: &[i32], why: impl Fn(i32) -> String) -> Outcome {
    let failed = || statuses.iter().enumerate().filter(|(_, status)| **status != 0);
    for (index, &status) in failed().take(NAMED_FAILURES) {
        let cause = match status {
            NOT_FINITE => "its input holds NaN or infinity, or a negative weight".to_owned(),
            OVERFLOW => "its result overflows; scale the input, or for f32 try --dtype f64".to_owned(),
            _ => why(status),
        };
        note(format_args!("matrix {index} failed with status {status}: {cause}"));
    }
    let count = failed().count();
    if count > NAMED_FAILURES {
        note(format_args!("{count} of {} matrices failed; --json lists every status", statuses.len()));
    }
    if count == 0 { Outcome::Success } else { Outcome::Failed }
}
