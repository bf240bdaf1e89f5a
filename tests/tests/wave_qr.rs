//! The wave on the emulator: both ways to factor a panel, the guards between them, and peeled columns.

use ndarray::{Array2, ArrayRef2, Axis, s};
use tests::reference;
use trifactor::unstable::check::{Family, Kind};
use trifactor::{Device, Options};

fn emulator(tuning: &str) -> Options {
    Options::new().device(Device::emulator()).tuning(format!("qr.method=wave,expect=qr_wave,{tuning}").parse().unwrap())
}

fn gaussian(rows: usize, columns: usize) -> Array2<f32> {
    Kind::Gaussian(Family::Dense).array([1, rows, columns], 0).remove_axis(Axis(0))
}

/// H, after asserting that each column of A − Q·R and of QᵀQ − I is within 16 roundings. NaN fails.
#[track_caller]
fn factor(tuning: &str, a: &ArrayRef2<f32>) -> Array2<f32> {
    let factors = emulator(tuning).geqrf(a).unwrap();
    let (a, h) = (a.mapv(f64::from), factors.h.mapv(f64::from));
    let q = reference::householder_product(&h, &factors.tau.mapv(f64::from));
    let lengths = |matrix: &Array2<f64>| matrix.pow2().sum_axis(Axis(0)).sqrt();
    let residuals = lengths(&(q.dot(&h.triu(0)) - &a)) / lengths(&a);
    let departures = lengths(&(q.t().dot(&q) - Array2::<f64>::eye(q.ncols())));
    for error in residuals.iter().chain(&departures).map(|error| error / f64::from(f32::EPSILON)) {
        assert!(error <= 16.0, "{tuning}: an error of {error} roundings");
    }
    factors.h
}

/// Asserts that `bend` of the amounts from the first on gives the Gram matrix's way, up to the last, which does not.
#[track_caller]
fn assert_guarded(tuning: &str, amounts: [f32; 6], bend: impl Fn(&mut Array2<f32>, f32)) {
    let ways = amounts.map(|amount| {
        let mut a = gaussian(256, 64);
        a.columns_mut().into_iter().for_each(|mut column| column /= column.dot(&column).sqrt());
        bend(&mut a, amount);
        factor(tuning, &a) != factor(&format!("wave.gram=false,{tuning}"), &a)
    });
    assert!(ways[0] && !ways[5] && ways.iter().rev().is_sorted(), "{ways:?}");
}

#[test]
fn columns_that_lean_together_are_guarded() {
    assert_guarded("", [0.0, 0.2, 0.3, 0.35, 0.5, 1.0], |a, amount| *a += amount / 16.0);
}

#[test]
fn columns_that_each_lean_on_the_last_are_guarded() {
    assert_guarded("wave.cluster=2", [0.0, 0.4, 0.5, 0.6, 0.7, 0.99], |a, amount| {
        a.accumulate_axis_inplace(Axis(1), |before, value| *value += amount * before);
    });
}

#[test]
fn a_column_near_the_span_of_many_is_guarded() {
    assert_guarded("", [2.0, 0.7, 0.5, 0.35, 0.1, 1e-4], |a, amount| {
        let near = a.slice(s![.., ..49]).sum_axis(Axis(1)) / 7.0 + &a.column(50) * amount;
        a.column_mut(50).assign(&near);
    });
}

/// No pivot is small here, yet the inverse grows from column to column, as in Kahan's matrix.
#[test]
fn a_condition_that_the_pivots_hide_is_guarded() {
    assert_guarded("", [0.0, 0.01, 0.02, 0.03, 0.05, 0.08], |a, amount| {
        *a = a.dot(&Array2::from_shape_fn((64, 64), |(i, j)| if i < j { -amount } else { f32::from(i == j) }));
    });
}

#[test]
fn a_column_with_no_tail_is_not_reflected() {
    assert_guarded("", [1.0, 0.2, 0.06, 0.03, 1e-3, 0.0], |a, amount| {
        a.column_mut(0).mapv_inplace(|value| value * amount);
        a[(0, 0)] = 1.0;
    });
}

/// The first chunks hold most of each product here, and the tensor cores would truncate it anew for every later one.
#[test]
fn rows_that_fade_lose_no_orthogonality() {
    let mut a = gaussian(640, 64);
    a.indexed_iter_mut().for_each(|((i, _), value)| *value *= 0.994f32.powi(i as i32));
    assert!(factor("", &a) != factor("wave.gram=false", &a));
}

#[test]
fn both_ways_give_the_same_reflectors() {
    let a = gaussian(330, 158);
    for tuning in ["", "wave.cluster=8"] {
        let (short, long) = (factor(tuning, &a), factor(&format!("wave.gram=false,{tuning}"), &a));
        assert!(short != long && (short - long).iter().all(|difference| difference.abs() < 1e-4), "{tuning}");
    }
}

/// The second column's tail is so small that its squares underflow.
#[test]
fn a_faint_tail_is_reflected_at_every_height() {
    for (tuning, chunks) in (1..=10).map(|chunks| ("", chunks)).chain([("wave.cluster=2", 5), ("wave.cluster=2", 17)]) {
        let mut a = gaussian(64 * chunks - 3, 12);
        a.column_mut(0).fill(0.0);
        a.column_mut(1).mapv_inplace(|value| value * 1e-25);
        a.slice_mut(s![0, ..2]).fill(1.0);
        let (found, expected) = (factor(tuning, &a)[(1, 1)], a.slice(s![1.., 1]).mapv(f64::from).pow2().sum().sqrt());
        assert!((f64::from(found.abs()) / expected - 1.0).abs() < 1e-6, "{chunks} chunks: {found} for {expected}");
    }
}

#[test]
fn peeling_changes_only_the_rounding() {
    for (rows, columns) in [(129, 129), (644, 68), (67, 131)] {
        let a = gaussian(rows, columns);
        let (peeled, whole) = (factor("wave.peel=true", &a), factor("wave.peel=false", &a));
        assert!(peeled != whole && (peeled - whole).iter().all(|it| it.abs() < 1e-3), "{rows} × {columns}");
    }
}

#[test]
fn a_value_that_is_not_finite_is_reported_from_any_peeled_place() {
    let places = [(0, 0), (69, 1), (1, 65), (69, 65)];
    let mut a = ndarray::Array3::from_shape_fn([5, 70, 66], |(_, i, j)| f32::from(i == j));
    places.iter().enumerate().for_each(|(matrix, &(i, j))| a[(matrix, i, j)] = f32::INFINITY);
    assert_eq!(emulator("wave.peel=true").geqrf(&a).unwrap().status, [-1, -1, -1, -1, 0]);
}
