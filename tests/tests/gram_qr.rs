//! Panels that go through their Gram matrix, on the emulator. A refused one has the very bits of `qr.gram=false`.

use ndarray::{Array2, Axis, s, stack};
use tests::{assert_close, emulator, nearly_dependent, noise};
use trifactor::{Device, Layout, Operation, Options, Real};

fn with_gram() -> Options {
    emulator("qr.method=blocked,qr.gram=true,expect=qr_gram")
}

fn is_refused<T: Real>(a: &Array2<f64>) -> bool {
    let a = a.mapv(T::from_f64);
    with_gram().geqrf(&a).unwrap().h == emulator("qr.method=blocked").geqrf(&a).unwrap().h
}

#[test]
fn the_results_are_those_of_householders_method_with_its_signs() {
    let cpu = Options::new().device(Device::cpu());
    for (rows, columns) in [(5000, 3), (300, 13), (420, 31), (700, 64), (800, 100)] {
        let (a, b) = (noise(rows, columns), noise(rows, 2));
        assert!(!is_refused::<f64>(&a) && !is_refused::<f32>(&a), "{rows} × {columns}");
        let (found, expected) = (with_gram().geqrf(&a).unwrap(), cpu.geqrf(&a).unwrap());
        assert_close(found.h.view(), expected.h.view(), 2e-15);
        assert_close(found.tau.view().insert_axis(Axis(0)), expected.tau.view().insert_axis(Axis(0)), 1e-15);
        let (found, expected) = (with_gram().qr(&a).unwrap(), cpu.qr(&a).unwrap());
        assert_close(found.q.view(), expected.q.view(), 4e-15);
        assert_close(found.r.view(), expected.r.view(), 2e-15);
        let (found, expected) = (with_gram().lstsq(&a, &b).unwrap(), cpu.lstsq(&a, &b).unwrap());
        assert_close(found.x.view(), expected.x.view(), 2e-14);
        let [found, expected] = [found, expected].map(|fit| fit.residuals.insert_axis(Axis(0)));
        assert_close(found.view(), expected.view(), 2e-15);
    }
}

#[test]
fn each_guard_refuses_what_it_is_for() {
    let changed = |change: &dyn Fn(&mut Array2<f64>)| {
        let mut a = noise(600, 40);
        change(&mut a);
        a
    };
    assert!(is_refused::<f64>(&nearly_dependent(600, 40, 0.3)), "growth");
    assert!(!is_refused::<f32>(&nearly_dependent(600, 40, 1e-2)), "f64 has the bits for that");
    assert!(is_refused::<f32>(&nearly_dependent(600, 40, 3e-4)), "growth");
    assert!(is_refused::<f64>(&changed(&|a| *a += 0.25)), "coupling");
    assert!(is_refused::<f32>(&changed(&|a| a.slice_mut(s![1.., 0]).fill(0.0))), "a column with no tail");
    assert!(is_refused::<f32>(&changed(&|a| a.column_mut(7).mapv_inplace(|it| it * 1e-30))), "range");
    assert!(is_refused::<f64>(&changed(&|a| a.column_mut(7).mapv_inplace(|it| it * 1e-160))), "range");
}

#[test]
fn a_refused_matrix_changes_no_bit_of_its_neighbours() {
    for columns in [9, 70] {
        let (good, b) = (noise(200, columns).mapv(|it| it as f32), noise(200, 2).mapv(|it| it as f32));
        let bad = nearly_dependent(200, columns, 0.0).mapv(|it| it as f32);
        let [alike, mixed] = [&good, &bad].map(|other| stack![Axis(0), good, *other, good]);
        let b = b.broadcast((3, 200, 2)).unwrap();
        let results = |a| {
            let (factors, fit) = (with_gram().qr(a).unwrap(), with_gram().lstsq(a, &b).unwrap());
            ([with_gram().geqrf(a).unwrap().h, factors.q, factors.r, fit.x], fit.status)
        };
        let ((of_alike, _), (of_mixed, status)) = (results(&alike), results(&mixed));
        assert_eq!(status, [0, columns as i32, 0]);
        for (alike, mixed) in of_alike.iter().zip(&of_mixed) {
            assert_eq!(alike.slice(s![..;2, .., ..]), mixed.slice(s![..;2, .., ..]));
        }
    }
}

/// ‖b‖² − ‖Qᵀb‖² would leave a residual of 10⁻⁸·‖b‖.
#[test]
fn a_close_fit_keeps_the_digits_of_its_residual() {
    let a = noise(500, 6);
    let b = a.dot(&noise(6, 1)) + noise(500, 1) * 1e-11;
    let (found, expected) =
        (with_gram().lstsq(&a, &b).unwrap(), Options::new().device(Device::cpu()).lstsq(&a, &b).unwrap());
    assert!((found.residuals[0] / expected.residuals[0] - 1.0).abs() < 1e-4, "{}", found.residuals);
}

#[test]
fn a_gpu_with_slow_f64_does_not_try() {
    let plan = |tuning| emulator(tuning).plan::<f32>(Operation::Geqrf, &[Layout::row_major([1, 9000, 20])]);
    assert!(plan("expect=qr_gram").is_ok() && plan("expect=qr_gram,f64=slow").is_err());
}

#[test]
fn one_tall_matrix_needs_little_workspace() {
    let plan = emulator("").plan::<f64>(Operation::Qr, &[Layout::row_major([1, 1 << 22, 20])]).unwrap();
    assert!(plan.workspace_bytes() < 8 * 20 * (1 << 22) / 8);
}
