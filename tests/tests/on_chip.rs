//! The one-launch QR and least squares of small matrices, on the emulator.

use ndarray::{Array1, Array2, array, s};
use trifactor::unstable::check::{Arithmetic, Case, Placement, Problem, Property, Subject, Task};
use trifactor::{Device, Options, QrMode};

/// A batch, rows and columns for each size of kernel. Each batch ends in a block that is not full.
const SHAPES: [[usize; 3]; 13] = [
    [131, 4, 3],
    [35, 7, 8],
    [19, 15, 7],
    [27, 12, 11],
    [19, 16, 13],
    [5, 31, 15],
    [5, 61, 7],
    [4, 32, 32],
    [3, 127, 5],
    [3, 47, 24],
    [2, 63, 26],
    [1, 35, 64],
    [1, 200, 10],
];

fn subject() -> Subject {
    Subject { device: Device::emulator(), tuning: Default::default() }
}

fn emulator() -> Options {
    Options::new().device(Device::emulator())
}

/// Checks `property` in both types, and that the plan is one kernel of this family.
fn check(task: Task, shape: [usize; 3], first_kind: usize, property: Property) {
    for arithmetic in [Arithmetic::FULL, Arithmetic::Double] {
        let problem = Problem { first_kind, ..Problem::new(task, arithmetic, shape) };
        let kernels = problem.kernels(&subject()).unwrap();
        let case = Case::Of(problem, property);
        assert!(kernels.len() == 1 && kernels.iter().all(|name| name.starts_with("chip")), "{case}: {kernels:?}");
        case.run(&subject()).unwrap_or_else(|error| panic!("{case}: {error:#}"));
    }
}

#[test]
fn every_size_factors_and_fits() {
    let positive = Task::qr(QrMode::Reduced, true);
    for (index, shape) in SHAPES.into_iter().chain([[1, 70, 30]]).enumerate() {
        for (task, placement) in
            [(Task::GEQRF, Placement::InPlace), (positive, Placement::Transposed), (Task::LSTSQ, Placement::Reversed)]
        {
            check(task, shape, 3 * index, Property::Accurate(placement));
        }
    }
}

#[test]
fn every_kind_of_matrix_is_accurate_when_tall_or_wide() {
    let complete = Task::qr(QrMode::Complete, false);
    for task in [Task::GEQRF, complete, Task::LSTSQ] {
        for [rows, columns] in [[1, 1], [4, 2], [3, 4], [13, 11], [9, 18]] {
            let kinds = Problem::new(task, Arithmetic::FULL, [1, rows, columns]).kinds().len();
            check(task, [kinds, rows, columns], 0, Property::Accurate(Placement::Guarded));
        }
    }
}

#[test]
fn many_sides_are_solved_in_the_same_launch() {
    for (index, shape) in SHAPES.into_iter().filter(|[_, rows, columns]| rows >= columns).enumerate() {
        for arithmetic in [Arithmetic::FULL, Arithmetic::Double, Arithmetic::COMPLEX] {
            let (shape, tuning) = ([shape[0].min(9), shape[1], shape[2]], "expect=chip_lstsq");
            let problem =
                Problem { sides: 19, first_kind: index, tuning, ..Problem::new(Task::LSTSQ, arithmetic, shape) };
            let fits = !arithmetic.element().is_complex() || shape[1] <= 128;
            for property in
                [Property::Accurate(Placement::Sliced), Property::Failures(index)].into_iter().filter(|_| fits)
            {
                let case = Case::Of(problem, property);
                case.run(&subject()).unwrap_or_else(|error| panic!("{case}: {error:#}"));
            }
        }
    }
}

#[test]
fn a_failed_matrix_leaves_its_neighbours_alone() {
    for task in [Task::GEQRF, Task::QR, Task::LSTSQ] {
        for shape in [[20, 3, 3], [20, 9, 12], [8, 130, 3]] {
            check(task, shape, 0, Property::Failures(0));
        }
    }
}

#[test]
fn a_tail_whose_squares_underflow_still_gets_its_reflector() {
    let found = emulator().geqrf(&array![[1.0f32, 1.0], [0.0, 3e-30], [0.0, 4e-30]]).unwrap();
    assert_eq!(found.tau[0], 0.0);
    let errors = [found.tau[1] / 1.6, found.h[[1, 1]] / -5e-30, found.h[[2, 1]] / 0.5].map(|ratio| (ratio - 1.0).abs());
    assert!(errors.iter().all(|&error| error < 1e-6), "{found:?}");
}

/// The sixth difference is orthogonal to every quintic, so adding it leaves the exact coefficients at 1.
#[test]
fn refinement_recovers_every_digit_under_a_large_residual() {
    let a = Array2::from_shape_fn([21, 6], |(x, power)| (x as f64).powi(power as i32));
    let mut b = a.dot(&Array1::ones(6));
    for (i, weight) in [1.0, -6.0, 15.0, -20.0, 15.0, -6.0, 1.0].into_iter().enumerate() {
        b[i + 3] += 1e6 * weight;
    }
    let fit = emulator().lstsq(&a, &b).unwrap();
    assert!(fit.x.iter().all(|x| (x - 1.0).abs() < 1e-13), "{}", fit.x);
    assert!((fit.residuals[()] / (1e6 * 924f64.sqrt()) - 1.0).abs() < 1e-13);
}

/// Kahan's matrix loses rank with no small element on its diagonal. The status moves with rcond, across segments of 32.
/// It is tried square, and with a row of zeros that spares it the second attempt.
#[test]
fn the_rank_status_is_that_of_the_cpu() {
    let (cosine, sine) = (0.3f64, 0.91f64.sqrt());
    let kahan = Array2::from_shape_fn([71, 70], |(i, j)| {
        let element = if i < j { -cosine } else { f64::from(i == j) };
        element * sine.powi(i as i32) * 2f64.powi(j as i32 % 7 * 250 - 750)
    });
    let mut seen = Vec::new();
    for (rcond, extra) in [1e-2, 1e-6, 3e-9, 1e-14].into_iter().flat_map(|rcond| [(rcond, 0), (rcond, 1)]) {
        for (method, columns) in
            [("expect=chip_lstsq", 63), ("triangular.relay=false", 70), ("triangular.relay=true", 70)]
        {
            let (a, b) = (kahan.slice(s![..columns + extra, ..columns]), Array1::ones(columns + extra));
            let expected = Options::new().device(Device::cpu()).rcond(rcond).lstsq(&a, &b).unwrap().status;
            let found = emulator().tuning(method.parse().unwrap()).rcond(rcond).lstsq(&a, &b).unwrap();
            assert_eq!(found.status, expected, "{method}, rcond {rcond}, {extra} more rows");
            seen.extend(expected.into_iter().filter(|_| extra == 1 && method.ends_with("true")));
        }
    }
    assert!(matches!(seen[..], [1..=32, 33..=64, 65..=70, 0]), "{seen:?}");
}
