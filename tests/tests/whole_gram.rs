//! Matrices that go through the Gram matrix of all their columns, on the emulator. A refused one has the very bits of
//! `qr.whole=false`.

use ndarray::{Array2, Axis, s, stack};
use tests::{assert_close, emulator, nearly_dependent, noise};
use trifactor::{Device, Options, Real};

fn whole() -> Options {
    emulator("qr.whole=true,expect=qr_judge")
}

/// Whether its factors and its fit are, which must agree.
fn is_refused<T: Real>(a: &Array2<f64>) -> bool {
    let (a, b) = (a.mapv(T::from_f64), noise(a.nrows(), 2).mapv(T::from_f64));
    let [found, other] =
        [whole(), emulator("qr.whole=false")].map(|it| (it.geqrf(&a).unwrap().h, it.lstsq(&a, &b).unwrap().x));
    assert_eq!(found.0 == other.0, found.1 == other.1);
    found.0 == other.0
}

#[test]
fn the_results_are_those_of_householders_method_with_its_signs() {
    let cpu = Options::new().device(Device::cpu());
    for (rows, columns, sides) in [(3000, 3, 2), (500, 33, 40), (1300, 70, 1)] {
        let (a, b) = (noise(rows, columns), noise(rows, sides));
        assert!(!is_refused::<f64>(&a) && !is_refused::<f32>(&a), "{rows} × {columns}");
        assert_close(whole().geqrf(&a).unwrap().h.view(), cpu.geqrf(&a).unwrap().h.view(), 2e-15);
        let (found, expected) = (whole().qr(&a).unwrap(), cpu.qr(&a).unwrap());
        assert_close(found.q.view(), expected.q.view(), 4e-15);
        assert_close(found.r.view(), expected.r.view(), 2e-15);
        for (a, b) in [(a.view(), b), (a.t(), noise(columns, sides))] {
            let (found, expected) = (whole().lstsq(&a, &b).unwrap(), cpu.lstsq(&a, &b).unwrap());
            assert_close(found.x.view(), expected.x.view(), 2e-14);
            let [found, expected] = [found, expected].map(|fit| fit.residuals.insert_axis(Axis(0)));
            assert_close(found.view(), expected.view(), 2e-15);
        }
    }
}

#[test]
fn each_guard_refuses_what_it_is_for() {
    let scaled = |factor: f64| {
        let mut a = noise(600, 40);
        a.column_mut(7).mapv_inplace(|it| it * factor);
        a
    };
    assert!(is_refused::<f64>(&nearly_dependent(600, 40, 0.3)), "growth");
    assert!(!is_refused::<f32>(&nearly_dependent(600, 40, 1e-2)), "f64 has the bits for that");
    assert!(is_refused::<f32>(&nearly_dependent(600, 40, 3e-4)), "growth");
    assert!(is_refused::<f64>(&(noise(600, 40) + 0.25)), "coupling");
    assert!(is_refused::<f32>(&scaled(1e-30)) && is_refused::<f64>(&scaled(1e-90)), "range");
}

/// Householder's steps keep the first row's 10¹³ out of the other unknowns. The normal equations would leave them 5 digits.
#[test]
fn a_heavy_pivot_costs_the_other_unknowns_no_digits() {
    let (mut a, x) = (noise(400, 9).mapv(|it| it as f32), noise(9, 1).mapv(|it| it as f32));
    a[[0, 0]] = 1e13;
    let found = whole().lstsq(&a, &a.dot(&x)).unwrap().x;
    assert_close(found.mapv(f64::from).view(), x.mapv(f64::from).view(), 1e-6);
}

#[test]
fn a_matrix_that_passes_the_usual_guards_still_meets_a_strict_rank_test() {
    let (a, b) = (nearly_dependent(600, 40, 4e-3).mapv(|it| it as f32), noise(600, 1).mapv(|it| it as f32));
    assert_eq!(whole().rcond(1e-4).lstsq(&a, &b).unwrap().status, [0]);
    assert_eq!(whole().rcond(6e-3).lstsq(&a, &b).unwrap().status, [40]);
}

#[test]
fn a_refused_matrix_changes_no_bit_of_its_neighbours() {
    let (good, b) = (noise(300, 70).mapv(|it| it as f32), noise(300, 2).mapv(|it| it as f32));
    let bad = nearly_dependent(300, 70, 0.0).mapv(|it| it as f32);
    let [alike, mixed] = [&good, &bad].map(|other| stack![Axis(0), good, *other, good]);
    let b = b.broadcast((3, 300, 2)).unwrap();
    let results = |a| {
        let (factors, fit) = (whole().qr(a).unwrap(), whole().lstsq(a, &b).unwrap());
        ([whole().geqrf(a).unwrap().h, factors.q, factors.r, fit.x], fit.status)
    };
    let ((of_alike, _), (of_mixed, status)) = (results(&alike), results(&mixed));
    assert_eq!(status, [0, 70, 0]);
    for (alike, mixed) in of_alike.iter().zip(&of_mixed) {
        assert_eq!(alike.slice(s![..;2, .., ..]), mixed.slice(s![..;2, .., ..]));
    }
}

/// In f64, ‖b‖² − ‖Qᵀb‖² would leave a residual of 10⁻⁸·‖b‖, and so would norms that were rounded to f32 leave 10⁻⁴·‖b‖.
#[test]
fn a_close_fit_keeps_the_digits_of_its_residual() {
    fn error<T: Real>(size: f64) -> f64 {
        let a = noise(3000, 6);
        let (b, a) = ((a.dot(&noise(6, 1)) + noise(3000, 1) * size).mapv(T::from_f64), a.mapv(T::from_f64));
        let [found, expected] = [whole(), Options::new().device(Device::cpu())].map(|it| it.lstsq(&a, &b).unwrap());
        (found.residuals[0].to_f64() / expected.residuals[0].to_f64() - 1.0).abs()
    }
    assert!(error::<f64>(1e-11) < 1e-4 && error::<f32>(1e-5) < 1e-4);
}
