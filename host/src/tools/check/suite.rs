//! Which cases a device is given.

use super::memory::Placement::{self, *};
use super::paths::{self, Path};
use super::problem::{Arithmetic, Problem, Subject};
use super::{Case, Property, deficient, failures, known, primitives, search};
use crate::tools::task::Task;
use crate::unstable::{Setting, Tag};
use crate::{Complex, Device, Operation};
use rayon::prelude::*;
use std::collections::HashSet;

const LAPACK_SIZES: [usize; 7] = [0, 1, 2, 3, 5, 10, 50];
const TILES: [usize; 10] = [8, 16, 32, 48, 64, 96, 128, 192, 256, 512];
const PLACEMENTS: [Placement; 7] = [Transposed, Misaligned, InPlace, Sliced, Padded, Reversed, Broadcast];

/// What a device can afford, in units of [`Problem::cost`].
#[derive(Clone, Copy)]
struct Budget {
    /// For the largest problem.
    problem: usize,
    /// For all the properties of one path together.
    path: usize,
}

impl Budget {
    fn of(device: Device) -> Budget {
        match device {
            _ if device.is_gpu() => Budget { problem: 1 << 29, path: 1 << 28 },
            _ if device == Device::cpu() => Budget { problem: 1 << 28, path: 1 << 26 },
            _ => Budget { problem: 1 << 24, path: 1 << 23 },
        }
    }
}

/// The cases whose sizes owe nothing to the planners.
pub fn listed(device: Device) -> Vec<Case> {
    let (budget, mut cases) = (Budget::of(device), fixed(device));
    for arithmetic in Arithmetic::EXACT {
        let problems = lapack(arithmetic).into_iter().chain(tiles(arithmetic)).chain(crowds(arithmetic));
        cases.extend(problems.filter(|problem| problem.cost() <= budget.problem).map(accurate));
        cases.extend(uneven(arithmetic, budget.problem).into_iter().chain(shared(arithmetic)).chain(views(arithmetic)));
    }
    cases.extend(ways(device, budget.problem));
    cases
}

/// The whole suite, at the sizes that `subject`'s device can afford.
pub fn cases(subject: &Subject) -> Vec<Case> {
    let (budget, mut cases) = (Budget::of(subject.device), listed(subject.device));
    // The first path of a task to launch a kernel is given every property. Other default paths are tried at their ends.
    let (mut launched, mut tried) = (HashSet::new(), HashSet::new());
    for path in all_paths(subject, |_, _| budget.problem) {
        let task = path.first.task;
        let is_first = path.kernels.iter().filter(|&&kernel| launched.insert((task, kernel))).count() > 0;
        if is_first {
            cases.extend(properties(path.typical, budget.path));
        }
        let is_cheap_default = path.first.tuning.is_empty() && path.first.cost() <= budget.problem / 4;
        if is_first || is_cheap_default && tried.insert((task, path.kernels.clone())) {
            cases.extend([Some(path.first), path.last].into_iter().flatten().map(accurate));
        }
    }
    if subject.device.is_gpu() {
        cases.extend(largest().map(accurate));
        cases.extend(under_load().map(|problem| Case::Of(problem, Property::Steady)));
        cases.push(Case::Of(Problem::new(Task::QR, Arithmetic::Double, [1, 1000, 1000]), Property::Neighbour));
    }
    cases.extend(far_out(subject.device));
    let mut names = HashSet::new();
    cases.retain(|case| names.insert(case.to_string()));
    cases
}

/// A few small cases that between them launch every kernel, in buffers of the exact size.
pub fn for_each_kernel(subject: &Subject) -> Vec<Case> {
    const SMALL: usize = 1 << 24;
    let small = |path: Path| (if path.typical.cost() < SMALL { path.typical } else { path.first }, path.kernels);
    // Only the factorisations have kernels that need a large matrix, and their default plans reach those. Planning
    // everything so far would take minutes.
    let most_cost = |task, tuning: &str| match tuning {
        "" if [Task::GEQRF, Task::CHOLESKY].contains(&task) => 1 << 38,
        _ => 1 << 27,
    };
    let mut problems: Vec<_> = all_paths(subject, most_cost).into_iter().map(small).collect();
    // The very smallest would leave out most of a kernel's loops, so those nearest to a few tiles come first.
    // A sanitizer cannot track the barriers of a large batch, and takes long over each launch.
    problems.sort_by_key(|(problem, kernels)| {
        (problem.shape[0] > 3, kernels.len() > 8, problem.cost().ilog2().abs_diff(SMALL.ilog2() - 1), problem.cost())
    });
    let mut reached = HashSet::new();
    problems.retain(|(_, kernels)| kernels.iter().filter(|&&kernel| reached.insert(kernel)).count() > 0);
    let cases = problems.into_iter().map(|(problem, _)| Case::Of(problem, Property::Accurate(Exact)));
    let conditional =
        [(Arithmetic::FULL, deficient::all::<f32>()), (Arithmetic::COMPLEX, deficient::all::<Complex<f32>>())];
    let conditional =
        conditional.into_iter().flat_map(|(it, all)| all.map(|(name, check)| Case::Known(name, it, check)));
    let uneven = |arithmetic| Case::Of(Problem::new(Task::CHOLESKY, arithmetic, [14, 13, 13]), Property::Uneven);
    cases.chain(Arithmetic::EXACT.map(uneven)).chain(conditional).chain(own_kernels(subject.device)).collect()
}

fn accurate(problem: Problem) -> Case {
    Case::Of(problem, Property::Accurate(Guarded))
}

/// The paths of every main task in every arithmetic: the most accurate arithmetic first, and then the cheapest.
fn all_paths(subject: &Subject, most_cost: impl Fn(Task, &str) -> usize + Sync) -> Vec<Path> {
    // The cpu has no kernels, and is given the sizes at which a GPU's change.
    let is_cpu = subject.device == Device::cpu();
    let planner = Subject { device: if is_cpu { Device::emulator() } else { subject.device }, ..subject.clone() };
    let arithmetics = if is_cpu { &Arithmetic::EXACT[..] } else { &Arithmetic::ALL };
    let of_arithmetic = |&arithmetic| {
        let of_task = |&task| paths::of(task, arithmetic, &planner, |tuning| most_cost(task, tuning));
        let mut paths: Vec<_> = Task::main().par_iter().flat_map_iter(of_task).collect();
        paths.sort_by_key(|path| (!path.first.tuning.is_empty(), path.typical.shape[0] < 2, path.typical.cost()));
        paths
    };
    arithmetics.iter().flat_map(of_arithmetic).collect()
}

/// Everything that is asked of a problem, as far as `budget` goes, the most telling first.
fn properties(problem: Problem, budget: usize) -> Vec<Case> {
    let (task, batch) = (problem.task, problem.shape[0]);
    let is_placeable = |placement: &Placement| *placement != InPlace || task.replaceable_input().is_some();
    let mut placements: Vec<_> = PLACEMENTS.into_iter().filter(is_placeable).map(Property::Accurate).collect();
    placements.insert(1, Property::Repeatable);
    if problem.arithmetic.element().is_complex() {
        placements.splice(..0, [Adjoint, Conjugated].map(Property::Accurate));
    }
    if task.heeds(Setting::Jitter) {
        placements.push(Property::Jitter);
    }
    let faults = if task.has_status() { failures::faults(&problem).len() } else { 0 };
    let failures: Vec<_> = (0..faults).step_by(batch.div_ceil(2)).map(Property::Failures).collect();
    let kinds = vec![Property::Accurate(Guarded); problem.kinds().len().div_ceil(batch)];

    // The three lists take turns, so that a small budget has something of each. Each moves on through the kinds.
    let lists = [kinds, placements, failures];
    let turns = (0..lists.iter().map(Vec::len).max().unwrap_or(0)).flat_map(|turn| {
        let problem = Problem { first_kind: turn * batch, ..problem };
        lists.iter().filter_map(move |list| list.get(turn)).map(move |&property| Case::Of(problem, property))
    });
    turns.take(budget / problem.cost()).collect()
}

/// LAPACK's sizes in every pairing, with one matrix of each kind. Tasks that differ only in a setting get fewer.
fn lapack(arithmetic: Arithmetic) -> Vec<Problem> {
    let mut problems = Vec::new();
    for task in Task::distinct(arithmetic.element()) {
        let sizes = if Task::main().contains(&task) { &LAPACK_SIZES[..] } else { &[0, 5, 70] };
        for (&rows, &columns) in sizes.iter().flat_map(|rows| sizes.iter().map(move |columns| (rows, columns))) {
            if rows == columns || task.is_rectangular() {
                let problem = Problem::new(task, arithmetic, [1, rows, columns]);
                problems.push(Problem { shape: [problem.kinds().len(), rows, columns], ..problem });
            }
        }
        problems.push(Problem::new(task, arithmetic, [0, 3, 3]));
        problems.push(Problem { sides: 0, ..Problem::new(task, arithmetic, [2, 3, 3]) });
        problems.push(Problem { sides: 37, ..Problem::new(task, arithmetic, [2, 301, 301]) });
    }
    problems
}

/// Sizes on each side of every size that a tile may have.
fn tiles(arithmetic: Arithmetic) -> Vec<Problem> {
    let mut problems = Vec::new();
    for task in Task::main() {
        for (tile, size) in TILES.into_iter().flat_map(|tile| (tile - 1..=tile + 1).map(move |size| (tile, size))) {
            let mut add = |shape| problems.push(Problem { first_kind: size, ..Problem::new(task, arithmetic, shape) });
            add([if size < 200 { 3 } else { 1 }, size, size]);
            if task.is_rectangular() {
                add([2, 3 * tile + size, size.min(33)]);
            }
        }
    }
    problems
}

/// More matrices or right-hand sides than one axis of a grid can count, and matrices far taller than a block.
fn crowds(arithmetic: Arithmetic) -> Vec<Problem> {
    let mut problems = Vec::new();
    for task in Task::main() {
        let problem = |shape, sides| Problem { sides, ..Problem::new(task, arithmetic, shape) };
        problems.extend([problem([1031, 2, 2], 1), problem([65_537, 2, 2], 1)]);
        if task.has_sides() {
            problems.extend([problem([1, 2, 2], 1031), problem([1, 2, 2], 524_281)]);
        }
        if task.is_rectangular() {
            problems.extend([problem([1, 300_007, 5], 1), problem([1, 5, 70_001], 1)]);
        }
    }
    problems
}

/// An A that the batch shares, with enough sides in all to be joined.
fn shared(arithmetic: Arithmetic) -> Vec<Case> {
    let mut cases = Vec::new();
    for task in [Task::LSTSQ, Task::SOLVE, Task::TRIANGULAR, Task::new(Operation::CholeskySolve), Task::APPLY_Q] {
        for (shape, sides) in [([65, 70, 70], 1), ([23, 70, 70], 3), ([23, 90, 70], 3), ([65, 70, 90], 1)] {
            let tuning = "cholesky.method=wavefront";
            let problem = Problem { sides, tuning, first_kind: shape[0], ..Problem::new(task, arithmetic, shape) };
            let is_allowed = shape[1] == shape[2] || task.is_rectangular();
            cases.extend(is_allowed.then_some(Case::Of(problem, Property::Accurate(Broadcast))));
        }
    }
    cases
}

/// Conjugated views of each task's operands, on chip and beyond it.
fn views(arithmetic: Arithmetic) -> Vec<Case> {
    let mut cases = Vec::new();
    for task in Task::all().into_iter().filter(|_| arithmetic.element().is_complex()) {
        for (order, placement) in [7, 67].into_iter().flat_map(|order| [(order, Adjoint), (order, Conjugated)]) {
            cases.push(Case::Of(Problem::new(task, arithmetic, [1, order, order]), Property::Accurate(placement)));
        }
    }
    cases
}

/// Lists of different shapes: small ones for every task, and longer lists and larger matrices for the main ones.
fn uneven(arithmetic: Arithmetic, most_cost: usize) -> Vec<Case> {
    let mut problems = Vec::new();
    for task in Task::distinct(arithmetic.element()) {
        let shapes =
            [[14, 13, 13], [130, 7, 7], [16, 47, 23], [16, 23, 47], [8, 95, 95], [12, 190, 190], [12, 380, 90]];
        let shapes = shapes.into_iter().take(if Task::main().contains(&task) { usize::MAX } else { 1 });
        let shapes = shapes.filter(|[_, rows, columns]| rows == columns || task.is_rectangular());
        problems.extend(shapes.map(|shape| Problem::new(task, arithmetic, shape)));
    }
    problems.into_iter().filter(|it| it.cost() <= most_cost).map(|it| Case::Of(it, Property::Uneven)).collect()
}

/// The ways through the one-launch kernels, and the refinement of a tree's fit, which kernels' names do not tell apart.
fn ways(device: Device, most_cost: usize) -> Vec<Case> {
    let (single, double) = (Arithmetic::FULL, Arithmetic::Double);
    let ways = [
        (Task::GEQRF, single, "qr.method=wave", [170, 64]),
        (Task::GEQRF, single, "qr.method=wave", [237, 140]),
        (Task::GEQRF, single, "qr.method=wave,wave.cluster=4", [333, 90]),
        (Task::GEQRF, single, "qr.method=wave,wave.gram=false", [637, 70]),
        (Task::GEQRF, single, "qr.method=wave,wave.cluster=2,wave.gram=false", [571, 66]),
        (Task::GEQRF, single, "qr.method=wave,wave.peel=true", [193, 129]),
        (Task::GEQRF, single, "qr.method=wave,wave.peel=true", [644, 68]),
        (Task::GEQRF, single, "qr.method=wave,wave.peel=true", [70, 195]),
        (Task::LSTSQ, single, "qr.method=tsqr,qr.piece=70", [200, 9]),
        (Task::LSTSQ, Arithmetic::ComplexDouble, "qr.method=blocked,qr.piece=70", [140, 17]),
        (Task::CHOLESKY, single, "cholesky.crowded=true", [165, 165]),
        (Task::CHOLESKY, double, "cholesky.crowded=true", [133, 133]),
        (Task::CHOLESKY, Arithmetic::COMPLEX, "cholesky.crowded=true", [99, 99]),
        (Task::CHOLESKY, Arithmetic::ComplexDouble, "cholesky.crowded=true", [67, 67]),
    ];
    let mut cases = Vec::new();
    for (task, arithmetic, tuning, [rows, columns]) in ways.into_iter().filter(|_| device != Device::cpu()) {
        let one = Problem { tuning, ..Problem::new(task, arithmetic, [1, rows, columns]) };
        let typical = Problem { shape: [3, rows, columns], ..one };
        cases.extend(properties(typical, most_cost.max(4 * typical.cost())));
        cases.push(accurate(Problem { shape: [most_cost / one.cost(), rows, columns], ..one }));
    }
    cases
}

/// The few problems beyond a GPU's budget that are worth their time. `bench` verifies larger matrices still.
fn largest() -> [Problem; 8] {
    let (single, double) = (Arithmetic::FULL, Arithmetic::Double);
    [
        Problem::new(Task::QR, single, [524_281, 2, 2]),
        Problem::new(Task::LSTSQ, single, [524_281, 2, 2]),
        Problem::new(Task::SOLVE, single, [524_281, 2, 2]),
        Problem::new(Task::GEQRF, single, [1, 1301, 1301]),
        Problem::new(Task::QR, double, [1, 1101, 1101]),
        Problem::new(Task::CHOLESKY, single, [1, 2501, 2501]),
        Problem::new(Task::SOLVE, single, [1, 2049, 2049]),
        Problem::new(Task::SOLVE, double, [1, 2049, 2049]),
    ]
}

/// Solves that keep every multiprocessor busy with blocks that wait on each other.
fn under_load() -> impl Iterator<Item = Problem> {
    let solves = [[1, 2049, 2049], [8, 1537, 1537], [140, 449, 449]].map(|shape| (Task::SOLVE, shape));
    let fits = [[2, 3001, 701], [16, 1201, 501], [140, 601, 281]].map(|shape| (Task::LSTSQ, shape));
    let in_both_types = |(task, shape)| Arithmetic::EXACT.map(|it| Problem::new(task, it, shape));
    solves.into_iter().chain(fits).flat_map(in_both_types)
}

/// Batches of more than 2³¹ elements, if the device has the memory.
fn far_out(device: Device) -> Vec<Case> {
    const BYTES: usize = 48 << 30;
    let problems = [
        (Task::QR, 4, 4),
        (Task::GEQRF, 32, 32),
        (Task::GEQRF, 256, 256),
        (Task::QR, 4096, 8),
        (Task::LSTSQ, 256, 32),
        (Task::CHOLESKY, 32, 32),
        (Task::CHOLESKY, 512, 512),
        (Task::SOLVE, 96, 96),
        (Task::TRIANGULAR, 200, 200),
    ];
    let case =
        |(task, rows, columns)| Case::Of(Problem::new(task, Arithmetic::FULL, [2, rows, columns]), Property::FarOut);
    let fits = device.free_memory().is_ok_and(|free| free >= Some(BYTES));
    problems.into_iter().filter(|_| fits).map(case).collect()
}

fn fixed(device: Device) -> Vec<Case> {
    let mut cases = vec![
        Case::Known("unix-seconds", Arithmetic::Double, known::unix_seconds),
        Case::Known("slow-trends", Arithmetic::Double, known::slow_trends),
        Case::Known("years-20000", Arithmetic::FULL, |options| known::years(options, 20_000)),
        Case::Known("search", Arithmetic::FULL, search::quick::<f32>),
        Case::Known("search", Arithmetic::Double, search::quick::<f64>),
        Case::Known("found-by-search", Arithmetic::FULL, search::found::again::<f32>),
        Case::Known("found-by-search", Arithmetic::Double, search::found::again::<f64>),
    ];
    for arithmetic in Arithmetic::ALL {
        let known = match arithmetic.element() {
            Tag::F32 => known::all::<f32>(),
            Tag::F64 => known::all::<f64>(),
            // Only the general product has fewer bits in complex arithmetic, and the paths try that.
            Tag::C64 if arithmetic != Arithmetic::COMPLEX => continue,
            Tag::C64 => known::all::<Complex<f32>>(),
            Tag::C128 => known::all::<Complex<f64>>(),
        };
        cases.extend(known.into_iter().map(|(name, check)| Case::Known(name, arithmetic, check)));
    }
    if device.is_gpu() {
        cases.push(Case::Known("search-whole", Arithmetic::FULL, search::quick_whole::<f32>));
        cases.push(Case::Known("search-whole", Arithmetic::Double, search::quick_whole::<f64>));
    }
    if device != Device::emulator() {
        cases.push(Case::Known("years-1000000", Arithmetic::FULL, |options| known::years(options, 1_000_000)));
    }
    cases.extend(own_kernels(device));
    cases
}

/// The cases of the kernels and the kinds of step that no operation is sure to use.
fn own_kernels(device: Device) -> Vec<Case> {
    if device == Device::cpu() {
        return Vec::new();
    }
    let mut cases = vec![
        Case::Known("audit", Arithmetic::FULL, known::audit::<f32>),
        Case::Known("audit", Arithmetic::Double, known::audit::<f64>),
        Case::Known("primitives", Arithmetic::FULL, primitives::portable),
        Case::Known("steps", Arithmetic::FULL, super::steps::obeyed),
    ];
    cases.extend(primitives::has_hopper(device).then_some(Case::Known(
        "hopper-primitives",
        Arithmetic::FULL,
        primitives::hopper,
    )));
    cases
}
