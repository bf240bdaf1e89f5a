//! Factors that go through the Gram matrix of all the columns, on the emulator. A refused one has the very bits of
//! `qr.whole=false`.

use ndarray::{Array2, Axis, s, stack};
use tests::{assert_close, emulator, nearly_dependent, noise};
use trifactor::{Device, Options, Real};

fn whole() -> Options {
    emulator("qr.whole=true,expect=qr_judge")
}

fn is_refused<T: Real>(a: &Array2<f64>) -> bool {
    let a = a.mapv(T::from_f64);
    whole().geqrf(&a).unwrap().h == emulator("qr.whole=false").geqrf(&a).unwrap().h
}

#[test]
fn the_results_are_those_of_householders_method_with_its_signs() {
    let cpu = Options::new().device(Device::cpu());
    for (rows, columns) in [(3000, 3), (500, 33), (1300, 70)] {
        let a = noise(rows, columns);
        assert!(!is_refused::<f64>(&a) && !is_refused::<f32>(&a), "{rows} × {columns}");
        assert_close(whole().geqrf(&a).unwrap().h.view(), cpu.geqrf(&a).unwrap().h.view(), 2e-15);
        let (found, expected) = (whole().qr(&a).unwrap(), cpu.qr(&a).unwrap());
        assert_close(found.q.view(), expected.q.view(), 4e-15);
        assert_close(found.r.view(), expected.r.view(), 2e-15);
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

#[test]
fn a_refused_matrix_changes_no_bit_of_its_neighbours() {
    let [good, bad] = [noise(300, 70), nearly_dependent(300, 70, 0.0)].map(|it| it.mapv(|it| it as f32));
    let [alike, mixed] = [&good, &bad].map(|other| {
        let a = stack![Axis(0), good, *other, good];
        let factors = whole().qr(&a).unwrap();
        [whole().geqrf(&a).unwrap().h, factors.q, factors.r]
    });
    for (alike, mixed) in alike.iter().zip(&mixed) {
        assert_eq!(alike.slice(s![..;2, .., ..]), mixed.slice(s![..;2, .., ..]));
    }
}
