//! Lists of matrices of different shapes. `check` judges their accuracy; this holds them to the ordinary calls.

use ndarray::{Array1, Array2, ArrayRef, Dimension, array};
use trifactor::unstable::check::{Family, Kind, Spectrum};
use trifactor::{DataType, Device, Error, Layout, Operation, Options, QrMode};

fn devices() -> [Options; 2] {
    [Device::emulator(), Device::cpu()].map(|device| Options::new().device(device))
}

fn matrix(kind: Kind, rows: usize, columns: usize) -> Array2<f64> {
    kind.array([1, rows, columns], (rows * 100 + columns) as u64).into_shape_with_order((rows, columns)).unwrap()
}

fn gaussian(rows: usize, columns: usize) -> Array2<f64> {
    matrix(Kind::Gaussian(Family::Dense), rows, columns)
}

#[track_caller]
fn assert_close<D: Dimension>(found: &ArrayRef<f64, D>, due: &ArrayRef<f64, D>) {
    let is_close = |(found, due): (&f64, &f64)| (found - due).abs() < 1e-10 || found.is_nan() && due.is_nan();
    assert!(found.shape() == due.shape() && found.iter().zip(due).all(is_close), "{found} is not {due}");
}

#[test]
fn factors_and_fits_are_those_of_single_calls() {
    let shapes = [(7, 3), (8, 7), (5, 5), (6, 6), (3, 7), (7, 8), (0, 2), (30, 9), (25, 12)];
    let mut list = shapes.map(|(rows, columns)| gaussian(rows, columns));
    list[1].column_mut(4).fill(0.0);
    let sides = list.each_ref().map(|a| Array1::from_shape_fn(a.nrows(), |i| i as f64));
    for options in devices() {
        for (found, a) in options.foreach().geqrf(&list).unwrap().iter().zip(&list) {
            let due = options.geqrf(a).unwrap();
            assert_close(&found.h, &due.h);
            assert_close(&found.tau, &due.tau);
        }
        for options in [QrMode::Reduced, QrMode::Complete, QrMode::R].map(|mode| options.clone().mode(mode)) {
            for (found, a) in options.foreach().qr(&list).unwrap().iter().zip(&list) {
                let due = options.qr(a).unwrap();
                assert_close(&found.q, &due.q);
                assert_close(&found.r, &due.r);
            }
        }
        let fits = options.foreach().lstsq(&list, &sides).unwrap();
        assert_eq!(fits[1].status, [5]);
        for ((found, a), b) in fits.iter().zip(&list).zip(&sides) {
            let due = options.lstsq(a, b).unwrap();
            assert_close(&found.x, &due.x);
            assert_close(&found.residuals, &due.residuals);
            assert_eq!(found.status, due.status);
        }
    }
}

#[test]
fn solves_are_those_of_single_calls() {
    let list = [3, 8, 5, 20, 17].map(|n| matrix(Kind::DefiniteSpectrum(Spectrum::Flat), n, n));
    let sides = list.each_ref().map(|a| gaussian(a.nrows(), a.nrows() % 3 + 1));
    for options in devices().map(|options| options.upper(true)) {
        let factors: Vec<_> = options.foreach().cholesky(&list).unwrap().into_iter().map(|it| it.factor).collect();
        let solutions = options.foreach().cholesky_solve(&factors, &sides).unwrap();
        let halves = options.foreach().solve_triangular(&factors, &sides).unwrap();
        for index in 0..list.len() {
            assert_close(&list[index].dot(&solutions[index]), &sides[index]);
            assert_close(&factors[index].dot(&halves[index]), &sides[index]);
        }
    }
}

#[test]
fn a_negative_jitter_does_not_fail_the_padding() {
    for options in devices() {
        let found = options.jitter(-5.0).foreach().cholesky(&[array![[9.0]], Array2::eye(3) * 4.0]).unwrap();
        assert_close(&found[0].factor, &array![[2.0]]);
        assert_eq!([&found[0].status, &found[1].status], [&[0], &[1]]);
    }
}

#[test]
fn thousands_of_shapes_take_few_launches() {
    let layouts: Vec<_> = (0..2000).map(|index| 8 + index % 121).map(|n| [Layout::row_major([1, n, n])]).collect();
    let signature = devices()[0].signature(Operation::Cholesky, DataType::F32).unwrap();
    let plan = signature.plan_each(layouts.iter().map(|it| &it[..])).unwrap().to_string();
    assert!(plan.contains("uneven_move_f32") && plan.lines().count() < 100, "{plan}");
}

#[test]
fn misuse_names_its_place() {
    for options in devices() {
        let message = |error| if let Error::Invalid(message) = error { message } else { panic!("{error}") };
        let list = [Array2::<f32>::eye(2), Array2::ones((2, 3))];
        let refusal = message(options.foreach().cholesky(&list).unwrap_err());
        assert_eq!(refusal, "at index 1 of the list, A must be square, and is 2 × 3");
        assert!(message(options.foreach().lstsq(&list, &list[..1]).unwrap_err()).contains("have 2 and 1"));
        assert!(options.foreach().qr(&list[..0]).unwrap().is_empty());
    }
}
