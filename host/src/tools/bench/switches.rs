//! The sizes at which the planners change kernels, and the floors against which the times on both sides are compared.

use super::Benchmark;
use crate::Operation;
use crate::tools::check::{Arithmetic, Problem, Subject, paths};
use crate::tools::task::Task;
use rayon::prelude::*;

/// A batch has about so many elements, unless one matrix has more.
const ELEMENTS: usize = 1 << 24;

/// The rows, columns and right-hand sides at a size.
type Ray = fn(usize) -> [usize; 3];

const SQUARE_RAYS: [Ray; 1] = [|n| [n, n, 1]];
const SIDE_RAYS: [Ray; 4] = [|n| [n, n, 16], |s| [8, 8, s], |s| [48, 48, s], |s| [4000, 4000, s]];
const TALL_RAYS: [Ray; 5] =
    [|n| [200 + n, n, 1], |n| [100_000, n, 1], |m| [6 + m, 6, 1], |m| [30 + m, 30, 1], |m| [100 + m, 100, 1]];

/// The last job before a switch, and the first after it.
pub struct Switch {
    pub jobs: [Benchmark; 2],
    /// The kernels that only the first launches, and those that only the second does.
    pub kernels: [Vec<&'static str>; 2],
}

/// The switches of the everyday tasks, in rows, columns and sides.
pub fn all(subject: &Subject, arithmetic: Arithmetic) -> Vec<Switch> {
    let solves = [Task::SOLVE, Task::new(Operation::CholeskySolve), Task::TRIANGULAR];
    let tasks = [Task::GEQRF, Task::QR, Task::LSTSQ, Task::APPLY_Q, Task::CHOLESKY].into_iter().chain(solves);
    let rays = tasks.flat_map(|task| {
        let sides = SIDE_RAYS.into_iter().filter(move |_| task.has_sides());
        let tall = TALL_RAYS.into_iter().filter(move |_| task.is_rectangular());
        SQUARE_RAYS.into_iter().chain(sides).chain(tall).map(move |ray| (task, ray))
    });
    let of_ray = |(task, ray): (Task, Ray)| {
        let at = |size| {
            let [rows, columns, sides] = ray(size);
            let sides = if task.has_sides() { sides } else { 0 };
            let batch = (ELEMENTS / (rows * (columns + sides))).max(1);
            Problem { sides, ..Problem::new(task, arithmetic, [batch, rows, columns]) }
        };
        let job = |Problem { shape, sides, .. }| Benchmark {
            element: arithmetic.element(),
            sides,
            ..Benchmark::new(task, shape)
        };
        let switch = |[before, after]: &[paths::Path; 2]| Switch {
            jobs: [before.last.expect("a path that has a successor ends"), after.first].map(job),
            kernels: [(before, after), (after, before)]
                .map(|(own, other)| own.kernels.difference(&other.kernels).copied().collect()),
        };
        let mut switches: Vec<_> = paths::along(at, subject, 1 << 39).array_windows().map(switch).collect();
        switches
            .retain(|switch| switch.jobs.iter().all(|job| job.shape[1] * (job.shape[2] + job.sides) <= 4 * ELEMENTS));
        switches
    };
    Vec::from_iter(rays).into_par_iter().flat_map_iter(of_ray).collect()
}

/// The least microseconds that an H100 could take, as docs/performance.md defines them.
pub fn floor(job: &Benchmark) -> f64 {
    let ([batch, m, n], s) = (job.shape.map(|size| size as f64), job.sides as f64);
    let (factor, apply) = (2.0 * n * n * (m - n / 3.0), 2.0 * n * s * (2.0 * m - n));
    let (elements, operations, step) = match job.task.operation {
        Operation::Geqrf => (2.0 * m * n, factor, 0.2),
        Operation::Qr => ((2.0 * m + n) * n, 2.0 * factor, 0.2),
        Operation::Lstsq => (m * n + (m + n) * s, factor + apply + n * n * s, 0.2),
        Operation::ApplyQ => (m * (n + 2.0 * s), apply, 0.03),
        Operation::Cholesky => (1.5 * n * n, n * n * n / 3.0, 0.05),
        Operation::Solve => (n * (n / 2.0 + 2.0 * s), n * n * (n / 3.0 + 2.0 * s), 0.11),
        Operation::CholeskySolve => (n * (n / 2.0 + 2.0 * s), 2.0 * n * n * s, 0.06),
        _ => (n * (n / 2.0 + 2.0 * s), n * n * s, 0.03),
    };
    let (bytes, operations_a_microsecond) = if job.element.is_double() { (8.0, 61e6) } else { (4.0, 790e6 / 3.0) };
    (batch * elements * bytes / 3e6).max(batch * operations / operations_a_microsecond).max(step * n)
}
