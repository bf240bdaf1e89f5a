//! An A that the whole batch shares. `check` judges the accuracy; these are its statuses and its workspace.

use ndarray::{Array2, Array3, Axis};
use trifactor::unstable::check::{Family, Kind, Spectrum};
use trifactor::{Device, Layout, Operation, Options};

const BATCH: usize = 33;

fn emulator() -> Options {
    Options::new().device(Device::emulator()).tuning("cholesky.method=wavefront".parse().unwrap())
}

fn matrix(kind: Kind, rows: usize, columns: usize) -> Array2<f32> {
    kind.array([1, rows, columns], 1).remove_axis(Axis(0))
}

/// Sides for `a` at a small scale, of which matrix 1 is not finite and matrix 2 has a solution that overflows.
fn troubled(a: Array2<f32>) -> (Array2<f32>, Array3<f32>) {
    let mut b = Kind::Gaussian(Family::Dense).array([BATCH, a.nrows(), 2], 2);
    b[[1, 5, 1]] = f32::NAN;
    b[[2, 7, 0]] = 1e35;
    (a * 1e-10, b)
}

#[track_caller]
fn assert_alike((found, statuses): (Array3<f32>, Vec<i32>), (due, due_statuses): (Array3<f32>, Vec<i32>)) {
    assert_eq!(statuses, due_statuses);
    let size = due.iter().fold(0.0, |most, it| it.abs().max(most));
    assert!(found.iter().zip(&due).all(|(x, due)| (x - due).abs() <= 1e-4 * size || x.is_nan() && due.is_nan()));
}

fn on_both<R>(call: impl Fn(Options) -> R) -> [R; 2] {
    [emulator(), Options::new().device(Device::cpu())].map(call)
}

#[test]
fn each_fit_keeps_its_own_status() {
    for (rows, columns) in [(90, 70), (70, 70), (70, 90)] {
        let (mut a, b) = troubled(matrix(Kind::Spectrum(Spectrum::Flat), rows, columns));
        for first in [0, 4, -1] {
            if first == 4 {
                a.row_mut(3).fill(0.0);
                a.column_mut(3).fill(0.0);
            } else if first == -1 {
                a[[9, 9]] = f32::INFINITY;
            }
            let [found, due] = on_both(|options| options.lstsq(&a, &b).map(|it| (it.x, it.status)).unwrap());
            assert_eq!(due.1[..3], [first, -1, if first == 0 { -2 } else { first }]);
            assert_alike(found, due);
        }
    }
}

#[test]
fn a_shared_square_system_may_have_scaled_rows() {
    let mut a = matrix(Kind::Spectrum(Spectrum::Flat), 70, 70);
    let mut b = Kind::Gaussian(Family::Dense).array([3, 70, 1], 2);
    a.row_mut(40).mapv_inplace(|it| it * 1e12);
    b.index_axis_mut(Axis(1), 40).mapv_inplace(|it: f32| it * 1e12);
    let [found, due] = on_both(|options| options.lstsq(&a, &b).map(|it| (it.x, it.status)).unwrap());
    assert_eq!(due.1, [0; 3]);
    assert_alike(found, due);
}

#[test]
fn each_solve_keeps_its_own_status() {
    let (mut a, b) = troubled(matrix(Kind::DefiniteSpectrum(Spectrum::Flat), 70, 70));
    for first in [0, 51] {
        a[[50, 50]] *= if first == 0 { 1.0 } else { -1.0 };
        let [found, due] = on_both(|options| options.solve(&a, &b).map(|it| (it.x, it.status)).unwrap());
        assert_eq!(due.1[..3], [first, -1, if first == 0 { -2 } else { first }]);
        assert_alike(found, due);
    }
}

#[test]
fn the_workspace_does_not_hold_a_factor_for_each_matrix() {
    for (operation, rows) in [(Operation::Lstsq, 1800), (Operation::Lstsq, 300), (Operation::Solve, 300)] {
        let bytes = |batch| {
            let layouts = [[batch, rows, 300], [1000, rows, 1]].map(Layout::row_major);
            emulator().plan::<f32>(operation, &layouts).unwrap().workspace_bytes()
        };
        assert!(bytes(1) < bytes(1000) / 20, "{operation:?}: {} bytes", bytes(1));
    }
}
