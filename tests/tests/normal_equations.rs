//! Least squares by the normal equations, on the emulator. A refused matrix has the very bits of `qr.whole=false`.

use ndarray::{Array2, ArrayView2, Axis, s, stack};
use tests::{assert_close, emulator, nearly_dependent, noise};
use trifactor::{Device, Layout, Operation, Options, Real};

fn normal() -> Options {
    emulator("qr.whole=true,expect=normal_judge")
}

fn is_refused<T: Real>(a: &Array2<f64>) -> bool {
    let (a, b) = (a.mapv(T::from_f64), noise(a.nrows(), 2).mapv(T::from_f64));
    normal().lstsq(&a, &b).unwrap().x == emulator("qr.whole=false").lstsq(&a, &b).unwrap().x
}

/// X and the residual norms, beside those of the cpu device, which refines a tall fit in extended precision.
fn assert_fits(a: ArrayView2<f64>, b: &Array2<f64>, tolerance: f64) {
    let [found, expected] = [normal(), Options::new().device(Device::cpu())].map(|it| it.lstsq(&a, b).unwrap());
    assert_close(found.x.view(), expected.x.view(), tolerance);
    let lengths = b.pow2().sum_axis(Axis(0)).sqrt();
    let errors = (found.residuals - expected.residuals).abs() / lengths;
    assert!(errors.iter().all(|&error| error < 2e-15), "{errors}");
}

#[test]
fn tall_and_wide_fits_are_those_of_householders_method() {
    for (rows, columns, sides) in [(3000, 3, 2), (500, 33, 40), (1300, 70, 1), (400, 270, 3)] {
        let a = noise(rows, columns);
        assert!(!is_refused::<f64>(&a) && !is_refused::<f32>(&a), "{rows} × {columns}");
        assert_fits(a.view(), &noise(rows, sides), 2e-14);
        assert_fits(a.t(), &noise(columns, sides), 2e-14);
    }
}

/// Without refinement, each of these would lose at least 20 times as much.
#[test]
fn refinement_keeps_the_digits_that_the_gram_matrix_loses() {
    let (uncentred, x) = (noise(2000, 12) + 100.0, noise(12, 2));
    assert!(!is_refused::<f64>(&uncentred));
    assert_fits(uncentred.view(), &uncentred.dot(&x), 1e-13);
    assert_fits(uncentred.t(), &uncentred.t().dot(&noise(2000, 2)), 1e-12);
    let mut weighted = noise(2000, 12);
    weighted.row_mut(20).mapv_inplace(|it| it * 3000.0);
    assert!(!is_refused::<f64>(&weighted));
    assert_fits(weighted.view(), &weighted.dot(&x), 1e-13);
}

#[test]
fn each_guard_refuses_what_it_is_for() {
    let changed = |change: &dyn Fn(&mut Array2<f64>)| {
        let mut a = noise(600, 40);
        change(&mut a);
        a
    };
    for is_refused in [is_refused::<f32>, is_refused::<f64>] {
        assert!(!is_refused(&nearly_dependent(600, 40, 1e-2)) && is_refused(&nearly_dependent(600, 40, 3e-4)));
        assert!(is_refused(&changed(&|a| a[[0, 0]] = 1e4)), "a column with no tail");
    }
    assert!(is_refused::<f32>(&changed(&|a| a.column_mut(7).mapv_inplace(|it| it * 1e-30))), "range");
    assert!(is_refused::<f64>(&changed(&|a| a.column_mut(7).mapv_inplace(|it| it * 1e-90))), "range");
    assert!(!is_refused::<f64>(&changed(&|a| a.column_mut(7).mapv_inplace(|it| it * 1e6))), "a lopsided R is refined");
}

/// Householder's steps keep the first row's 10¹³ out of the other unknowns. The normal equations would leave them 5 digits.
#[test]
fn a_heavy_pivot_costs_the_other_unknowns_no_digits() {
    let (mut a, x) = (noise(400, 9).mapv(|it| it as f32), noise(9, 1).mapv(|it| it as f32));
    a[[0, 0]] = 1e13;
    let found = normal().lstsq(&a, &a.dot(&x)).unwrap().x;
    assert_close(found.mapv(f64::from).view(), x.mapv(f64::from).view(), 1e-6);
}

#[test]
fn a_matrix_that_passes_the_usual_guards_still_meets_a_strict_rank_test() {
    let (a, b) = (nearly_dependent(600, 40, 4e-3), noise(600, 1));
    let singles = [&a, &b].map(|it| it.mapv(|it| it as f32));
    for (rcond, status) in [(1e-4, [0]), (6e-3, [40])] {
        assert_eq!(normal().rcond(rcond).lstsq(&singles[0], &singles[1]).unwrap().status, status);
        assert_eq!(normal().rcond(rcond).lstsq(&a, &b).unwrap().status, status);
    }
}

#[test]
fn a_matrix_that_is_refined_or_refused_changes_no_bit_of_its_neighbours() {
    let (good, b) = (noise(900, 20), noise(900, 2));
    let fit = |other: &Array2<f64>| {
        normal().lstsq(&stack![Axis(0), good, *other, good], &b.broadcast((3, 900, 2)).unwrap()).unwrap()
    };
    let alike = fit(&good);
    for (other, status) in [(&good + 10.0, 0), (nearly_dependent(900, 20, 0.0), 20)] {
        let mixed = fit(&other);
        assert_eq!(mixed.status, [0, status, 0]);
        assert_eq!(alike.x.slice(s![..;2, .., ..]), mixed.x.slice(s![..;2, .., ..]));
        assert_eq!(alike.residuals.slice(s![..;2, ..]), mixed.residuals.slice(s![..;2, ..]));
    }
}

/// In f64, ‖b‖² − ‖Qᵀb‖² would leave a residual of 10⁻⁸·‖b‖, and so would norms that were rounded to f32 leave 10⁻⁴·‖b‖.
#[test]
fn a_close_fit_keeps_the_digits_of_its_residual() {
    fn error<T: Real>(mean: f64, size: f64) -> f64 {
        let a = noise(3000, 6) + mean;
        let (b, a) = ((a.dot(&noise(6, 1)) + noise(3000, 1) * size).mapv(T::from_f64), a.mapv(T::from_f64));
        let [found, expected] = [normal(), Options::new().device(Device::cpu())].map(|it| it.lstsq(&a, &b).unwrap());
        (found.residuals[0].to_f64() / expected.residuals[0].to_f64() - 1.0).abs()
    }
    assert!(error::<f64>(0.0, 1e-11) < 1e-4 && error::<f32>(0.0, 1e-5) < 1e-4);
    assert!(error::<f64>(100.0, 1e-11) < 1e-3, "the first solution's own error is no part of it");
}

#[test]
fn a_large_fit_needs_only_a_few_times_its_size_in_workspace() {
    let layouts = [[1, 14_000, 6000], [1, 14_000, 1]].map(Layout::row_major);
    let options = emulator("expect=normal_judge");
    assert!(options.plan::<f32>(Operation::Lstsq, &layouts).unwrap().workspace_bytes() < 4 * (4 * 14_000 * 6000));
    assert!(options.plan::<f64>(Operation::Lstsq, &layouts).unwrap().workspace_bytes() < 2 * (8 * 14_000 * 6000));
}
