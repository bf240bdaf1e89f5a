//! NIST's certified regressions and matrices from applications, on every device that is here.
//!
//! The files are not ours, and lie outside the repository; docs/accuracy.md lists them. To run these tests:
//! `TRIFACTOR_DATA=FOLDER cargo test --workspace --test public_data -- --ignored --nocapture`

use ndarray::{Array1, Array2, Axis, s};
use std::path::{Path, PathBuf};
use trifactor::unstable::check::{Arithmetic, Measure, Problem, Subject, Task, measures, solve};
use trifactor::unstable::formats;
use trifactor::{Device, Options, Precision, Real};

fn path(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("TRIFACTOR_DATA").expect("TRIFACTOR_DATA names the folder of the data")).join(name)
}

fn devices() -> impl Iterator<Item = (Device, Options)> {
    let devices = [Device::cpu(), Device::emulator()].into_iter().chain(Device::cuda(0));
    devices.map(|device| (device, Options::new().device(device)))
}

/// The design matrix, the responses and the certified coefficients of one of NIST's linear regressions.
fn regression(name: &str) -> (Array2<f64>, Array1<f64>, Vec<f64>) {
    let text = std::fs::read_to_string(path(&format!("nist/{name}.dat"))).unwrap();
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    let (preface, data) = lines.split_at(60);
    let coefficient = |words: &Vec<&str>| match words[..] {
        [name, estimate, _] => Some((name.strip_prefix('B')?.parse::<usize>().ok()?, estimate.parse::<f64>().ok()?)),
        _ => None,
    };
    let (indices, certified): (Vec<_>, Vec<_>) = preface.iter().filter_map(coefficient).unzip();
    let numbers = |words: &Vec<&str>| words.iter().map(|word| word.parse().unwrap()).collect();
    let rows: Vec<Vec<f64>> = data.iter().filter(|words| !words.is_empty()).map(numbers).collect();
    // With one predictor, Bₖ multiplies its k-th power. With several, it multiplies the k-th of them.
    let term = |(row, column): (usize, usize)| match (&rows[row][..], indices[column]) {
        (_, 0) => 1.0,
        ([_, x], power) => x.powi(power as i32),
        (values, predictor) => values[predictor],
    };
    (Array2::from_shape_fn((rows.len(), indices.len()), term), rows.iter().map(|row| row[0]).collect(), certified)
}

#[test]
#[ignore = "needs the files in TRIFACTOR_DATA"]
fn certified_regressions_come_within_a_digit_of_lapack() {
    let digits_of_dgels = [
        ("Norris", 12.6),
        ("Pontius", 12.5),
        ("NoInt1", 14.7),
        ("Longley", 10.9),
        ("Wampler1", 9.2),
        ("Wampler2", 12.5),
        ("Wampler3", 9.8),
    ];
    for (name, lapack) in digits_of_dgels {
        let (a, y, certified) = regression(name);
        for (device, options) in devices() {
            let fit = options.lstsq(&a, &y).unwrap();
            assert_eq!(fit.status, [0], "{name} on {device}");
            let errors = fit.x.iter().zip(&certified).map(|(found, due)| (found / due - 1.0).abs());
            let digits = -errors.max_by(f64::total_cmp).unwrap().max(1e-15).log10();
            println!("{name} on {device}: {digits:.1} digits");
            assert!(
                fit.x.iter().all(|x| x.is_finite()) && digits >= lapack - 1.0,
                "{name} on {device}: {digits} digits"
            );
        }
    }
}

fn matrix(name: &str) -> Array2<f64> {
    let numbers = formats::read(&path(&format!("{name}.mtx")), &Default::default()).unwrap().contents;
    numbers.into_elements::<f64>().unwrap().into_dimensionality().unwrap()
}

/// Runs `task`, and holds every measure to LAPACK's mark.
fn assert_sound(name: &str, device: Device, task: Task, arithmetic: Arithmetic, inputs: &[&Array2<f64>]) {
    fn measure<T: Real>(problem: &Problem, subject: &Subject, inputs: &[&Array2<f64>]) -> Vec<Measure> {
        let inputs: Vec<_> = inputs.iter().map(|input| input.mapv(T::from_f64).insert_axis(Axis(0))).collect();
        measures(problem.task, &inputs, &solve(problem, subject, &inputs).unwrap().outputs).remove(0)
    }
    let problem = Problem { sides: 1, ..Problem::new(task, arithmetic, [1, inputs[0].nrows(), inputs[0].ncols()]) };
    let measure = if arithmetic == Arithmetic::Double { measure::<f64> } else { measure::<f32> };
    for measure in measure(&problem, &Subject { device, tuning: Default::default() }, inputs) {
        assert!(measure.ratio <= 15.0, "{name} on {device}, {problem}: {measure}");
    }
}

fn ramp(rows: usize) -> Array2<f64> {
    Array1::linspace(1.0, 2.0, rows).insert_axis(Axis(1))
}

#[test]
#[ignore = "needs the files in TRIFACTOR_DATA"]
fn rectangular_matrices_factor_and_solve() {
    for name in ["lsq/ash219", "lsq/lp_share1b", "lsq/well1850"] {
        let a = matrix(name);
        let b = if name == "lsq/well1850" { matrix("lsq/well1850_rhs1") } else { ramp(a.nrows()) };
        for (device, _) in devices() {
            assert_sound(name, device, Task::GEQRF, Arithmetic::Single(Precision::SplitBf16), &[&a]);
            assert_sound(name, device, Task::QR, Arithmetic::FULL, &[&a]);
            assert_sound(name, device, Task::LSTSQ, Arithmetic::Double, &[&a, &b]);
        }
    }
}

#[test]
#[ignore = "needs the files in TRIFACTOR_DATA"]
fn a_matrix_of_rank_five_factors_but_has_no_fit() {
    let a = matrix("lsq/n3c4-b4");
    for (device, options) in devices() {
        assert_sound("n3c4-b4", device, Task::QR, Arithmetic::Double, &[&a]);
        assert_eq!(options.lstsq(&a, &ramp(6)).unwrap().status, [6], "{device}");
        assert_sound(
            "five rows of n3c4-b4",
            device,
            Task::LSTSQ,
            Arithmetic::Double,
            &[&a.slice(s![..5, ..]).to_owned(), &ramp(5)],
        );
    }
}

#[test]
#[ignore = "needs the files in TRIFACTOR_DATA"]
fn a_matrix_of_rank_five_has_a_solution_of_least_norm() {
    // Its five singular values are all √6, so its pseudoinverse is Aᵀ / 6.
    let a = matrix("lsq/n3c4-b4");
    assert_eq!(a.dot(&a.t()).dot(&a), &a * 6.0);
    for (device, options) in devices() {
        let fit = options.least_norm(&a, &ramp(6)).unwrap();
        assert_eq!([fit.rank, options.qr_pivoted(&a).unwrap().rank], [[5], [5]], "{device}");
        assert!((fit.x - a.t().dot(&ramp(6)) / 6.0).iter().all(|error| error.abs() < 1e-14), "{device}");
    }
}

#[test]
#[ignore = "needs the files in TRIFACTOR_DATA"]
fn positive_definite_matrices_factor_and_solve() {
    for name in ["spd/LFAT5", "spd/bcsstk01_from_tri", "spd/pts5ldd03"] {
        let a = matrix(name);
        for (device, _) in devices() {
            for arithmetic in [Arithmetic::FULL, Arithmetic::Double] {
                assert_sound(name, device, Task::CHOLESKY, arithmetic, &[&a]);
                assert_sound(name, device, Task::SOLVE, arithmetic, &[&a, &ramp(a.nrows())]);
            }
        }
    }
}
