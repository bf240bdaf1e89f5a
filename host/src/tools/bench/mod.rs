//! Times a job on input that is already on its device, and verifies what the timed calls returned.
//!
//! The input is left as it is and the result goes to other memory, so any copy that a method needs is timed.

pub mod plot;
mod resident;
mod suites;
pub mod switches;

pub use suites::{Benchmark, Suite};

use crate::tools::task::Task;
use crate::tools::verify::Measure;
use crate::unstable::Tag;
use crate::{Device, DeviceBuffer, Error, Options, Real, Result, Stream};
use resident::Resident;
use std::time::Instant;

/// More than any GPU's L2 cache holds.
const CACHE_BYTES: usize = 256 << 20;

/// How a time is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// With the cache flushed, one pair of events around calls on distinct inputs (256 MiB of them, at most 50),
    /// divided by their number. The median of up to 15 repeats.
    Events,
    /// The wall time of one call and the wait for it. The best of up to 10.
    Wall,
}

/// What to do with a case.
#[derive(Clone, Copy, Debug)]
pub struct Procedure {
    pub method: Method,
    /// How many of the batch's matrices to verify, at most.
    pub verified: usize,
    /// Whether to time each launch too.
    pub launches: bool,
}

/// What came of one case under one choice of options.
pub struct Timing {
    /// The time of one call, for the whole batch.
    pub microseconds: f64,
    pub statuses: Vec<i32>,
    pub measures: Vec<Measure>,
    /// Each kernel's name, launches and microseconds in all.
    pub kernels: Vec<(&'static str, usize, f64)>,
}

impl Timing {
    /// The ratios that have a published gate.
    pub fn ratios(&self) -> Vec<f64> {
        self.measures.iter().filter(|measure| measure.gate.is_some()).map(|measure| measure.ratio).collect()
    }
}

/// Times `case` under each of `choices`, which name `device`, on the same input.
pub fn time(case: &Benchmark, device: Device, choices: &[Options], procedure: Procedure) -> Result<Vec<Timing>> {
    let time = match case.element {
        Tag::F32 => time_in::<f32>,
        Tag::F64 => time_in::<f64>,
        Tag::C64 | Tag::C128 => return Err(not_real()),
    };
    time(case, device, choices, procedure)
}

/// The launches of `case`, as text.
pub fn explain(case: &Benchmark, options: &Options) -> Result<String> {
    let (operation, options) = case.task.request(options);
    let shapes = case.task.input_shapes(case.shape, case.sides);
    let explain = match case.element {
        Tag::F32 => Options::explain::<f32>,
        Tag::F64 => Options::explain::<f64>,
        Tag::C64 | Tag::C128 => return Err(not_real()),
    };
    explain(&options, operation, &shapes.iter().map(|shape| &shape[..]).collect::<Vec<_>>())
}

fn not_real() -> Error {
    Error::Invalid("the benchmarks' matrices are real".to_owned())
}

fn time_in<T: Real>(
    case: &Benchmark,
    device: Device,
    choices: &[Options],
    procedure: Procedure,
) -> Result<Vec<Timing>> {
    let plans = choices.iter().map(|options| resident::plan::<T>(case, options)).collect::<Result<Vec<_>>>()?;
    let rotates = device.is_gpu() && procedure.method == Method::Events;
    let input_bytes = case.shape.iter().product::<usize>() * size_of::<T>();
    let copies = if rotates { (CACHE_BYTES / input_bytes.max(1)).clamp(1, 50) } else { 1 };
    check_host_memory::<T>(case, device, procedure.verified)?;
    let stream = Stream::new(device)?;
    let resident = Resident::new(case, &stream, &plans, copies)?;

    let mut timings = Vec::new();
    for plan in &plans {
        resident.spoil_outputs()?;
        let microseconds = if rotates {
            by_events(device, &stream, || (0..copies).try_for_each(|copy| resident.run(plan, copy)))? / copies as f64
        } else {
            by_wall(device, || resident.run(plan, 0).and_then(|()| stream.wait()))?
        };
        let (statuses, measures) = (resident.statuses()?, resident.verify(procedure.verified)?);
        let kernels = if procedure.launches { by_kernel(resident.time_launches(plan)?) } else { Vec::new() };
        timings.push(Timing { microseconds, statuses, measures, kernels });
    }
    Ok(timings)
}

/// Refuses a case that would run the host out of memory part of the way through.
fn check_host_memory<T: Real>(case: &Benchmark, device: Device, verified: usize) -> Result<()> {
    /// The f64 copies of a matrix that the `cpu` device, or a verification, holds at once.
    const WORKING_COPIES: usize = 6;
    let [batch, rows, columns] = case.shape;
    let verified = if case.task == Task::CHOLESKY && device.is_gpu() { 0 } else { verified.min(batch) };
    let held = verified + if device.is_gpu() { 0 } else { batch };
    let per_element = 2 * held * size_of::<T>() + held.min(rayon::current_num_threads()) * WORKING_COPIES * 8;
    crate::unstable::memory::require_host_memory(per_element.saturating_mul(rows * (columns + case.sides)))
}

fn by_events(device: Device, stream: &Stream, calls: impl Fn() -> Result<()>) -> Result<f64> {
    let flush = DeviceBuffer::<u8>::new(device, CACHE_BYTES)?;
    calls()?;
    let mut times = Vec::new();
    while times.len() < 15 && (times.len() < 2 || times.iter().sum::<f64>() < 6e5) {
        flush.fill_bytes(stream, 0)?;
        stream.wait()?;
        times.push(stream.time(&calls)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]))
}

fn by_wall(device: Device, call: impl Fn() -> Result<()>) -> Result<f64> {
    // A GPU's first call may include the compilation of its kernels.
    let (fewest, mut times) = (1 + usize::from(device.is_gpu()), Vec::new());
    while times.len() < 10 && (times.len() < fewest || times.iter().sum::<f64>() < 2e6) {
        let start = Instant::now();
        call()?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

fn by_kernel(launches: Vec<(&'static str, f64)>) -> Vec<(&'static str, usize, f64)> {
    let mut kernels: Vec<(&str, usize, f64)> = Vec::new();
    for (name, microseconds) in launches {
        match kernels.iter_mut().find(|(kernel, ..)| *kernel == name) {
            Some((_, count, total)) => (*count, *total) = (*count + 1, *total + microseconds),
            None => kernels.push((name, 1, microseconds)),
        }
    }
    kernels
}

/// The geometric mean of `values`.
pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// `value`, rounded to three significant digits.
pub fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().expect("a formatted number parses")
}
