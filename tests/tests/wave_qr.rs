//! The wave on the emulator: both ways to factor a panel and to apply one, the guards between them, and peeled columns.

use ndarray::{Array2, ArrayRef2, Axis, s};
use tests::reference;
use trifactor::unstable::check::{Family, Kind};
use trifactor::{Device, Options, QrMode};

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
        let mut a = gaussian(320, 64);
        a.columns_mut().into_iter().for_each(|mut column| column /= column.dot(&column).sqrt());
        bend(&mut a, amount);
        factor(tuning, &a) != factor(&format!("wave.gram=false,{tuning}"), &a)
    });
    assert!(ways[0] && !ways[5] && ways.iter().rev().is_sorted(), "{ways:?}");
}

#[test]
fn columns_that_lean_together_are_guarded() {
    assert_guarded("", [0.0, 0.2, 0.3, 0.35, 0.5, 1.0], |a, amount| *a += amount / 18.0);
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
    assert!(factor("wave.growth=16", &a) != factor("wave.gram=false", &a));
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

/// The relative error of the solution of `a·x = a·(some x)`, in roundings.
fn solution_error(tuning: &str, a: &ArrayRef2<f32>) -> f64 {
    let wide = a.mapv(f64::from);
    let b = wide.dot(&gaussian(a.ncols(), 8).mapv(f64::from)).mapv(|value| value as f32);
    let exact = Options::new().device(Device::cpu()).rcond(0.0).lstsq(&wide, &b.mapv(f64::from)).unwrap().x;
    let x = emulator(tuning).rcond(0.0).lstsq(a, &b).unwrap().x.mapv(f64::from);
    ((x - &exact).pow2().sum() / exact.pow2().sum()).sqrt() / f64::from(f32::EPSILON)
}

/// Asserts that the solution is within `most` roundings, and would not be on the tensor cores alone.
#[track_caller]
fn assert_needs_the_unblocked_way(tuning: &str, a: &ArrayRef2<f32>, most: f64) {
    let errors = [tuning, &format!("wave.unblocked=false,{tuning}")].map(|tuning| solution_error(tuning, a));
    assert!(errors[0] <= most && errors[1] > 4.0 * most, "{tuning}: errors of {errors:?} roundings");
}

/// A matrix whose first rows are `heavy`. Their diagonal is large, since a small pivot costs LAPACK digits too.
fn weighted(rows: usize, columns: usize, heavy: usize) -> Array2<f32> {
    let mut a = gaussian(rows, columns);
    a.diag_mut().slice_mut(s![..heavy]).mapv_inplace(|value| value + 30.0);
    a.slice_mut(s![..heavy, ..]).mapv_inplace(|value| value * 1e9);
    a
}

#[test]
fn weighted_rows_keep_their_digits() {
    for (tuning, heavy) in [("", 40), ("wave.cluster=2", 70), ("wave.cluster=8", 100)] {
        assert_needs_the_unblocked_way(tuning, &weighted(330, 131, heavy), 32.0);
    }
}

/// No sample is light here, only one row.
#[test]
fn a_light_last_equation_keeps_its_digits() {
    let mut a = gaussian(140, 140) + Array2::<f32>::eye(140) * 30.0;
    a.row_mut(139).mapv_inplace(|value| value * 1e-9);
    assert_needs_the_unblocked_way("", &a, 16.0);
}

/// No row is light here, only the rest of the two columns that the constraint ties together.
#[test]
fn a_heavy_constraint_keeps_the_digits_of_its_columns() {
    let mut a = gaussian(300, 100);
    a.row_mut(0).fill(0.0);
    (a[(0, 0)], a[(0, 90)]) = (1e9, -2e9);
    assert_needs_the_unblocked_way("wave.cluster=2", &a, 16.0);
}

#[test]
fn the_light_rows_of_q_keep_their_digits() {
    let a = weighted(200, 70, 30);
    let worst_row = |tuning| {
        let factors = emulator(tuning).qr(&a).unwrap();
        let error = factors.q.mapv(f64::from).dot(&factors.r.mapv(f64::from)) - a.mapv(f64::from);
        let squares = error.pow2().sum_axis(Axis(1)) / a.mapv(f64::from).pow2().sum_axis(Axis(1));
        squares.iter().map(|it| it.sqrt() / f64::from(f32::EPSILON)).max_by(f64::total_cmp).unwrap()
    };
    let errors = ["wave.cluster=2", "wave.unblocked=false"].map(worst_row);
    assert!(errors[0] <= 32.0 && errors[1] > 1000.0, "errors of {errors:?} roundings");
}

#[test]
fn only_a_matrix_that_needs_it_goes_the_unblocked_way() {
    let ways_differ = |a: &Array2<f32>| factor("", a) != factor("wave.unblocked=false", a);
    let mut a = gaussian(330, 140);
    assert!(!ways_differ(&a));
    a += 4.0;
    assert!(!ways_differ(&a), "a dominant weight alone does not harm the factors");
    a.row_mut(60).mapv_inplace(|value| value * 300.0);
    assert!(ways_differ(&a), "but beside a spike it does");
}

#[test]
fn a_dominant_weight_goes_the_unblocked_way_in_least_squares() {
    let a = gaussian(330, 40) + 1000.0;
    let errors = ["", "wave.unblocked=false"].map(|tuning| solution_error(tuning, &a));
    assert!(errors[0] < errors[1], "errors of {errors:?} roundings");
}

/// The search must be able to fail.
#[test]
fn the_search_finds_a_guard_that_is_too_lax() {
    let lax = emulator("wave.growth=999");
    let failure = trifactor::unstable::check::search::found::again::<f32>(&lax).unwrap_err().to_string();
    assert!(failure.contains("orthogonality"), "{failure}");
    let (scores, _) =
        trifactor::unstable::check::search::run::<f32>(&emulator("wave.unblocked=false"), 140, 0, |_| ()).unwrap();
    assert!(scores.iter().any(|score| !score.passes()), "{scores:?}");
}

#[test]
fn a_square_q_is_the_same_by_rows_beside_the_factoring_as_by_columns_after_it() {
    for (rows, columns, tuning) in [(150, 150, ""), (140, 70, "wave.cluster=2,"), (70, 200, "")] {
        let a = gaussian(rows, columns);
        let [beside, after] = [true, false]
            .map(|way| emulator(&format!("{tuning}wave.beside={way}")).mode(QrMode::Complete).qr(&a).unwrap());
        assert_eq!(beside.r, after.r);
        assert_eq!(beside.r, beside.r.triu(0));
        assert_ne!(beside.q, after.q);
        assert!((beside.q - after.q).iter().all(|error| error.abs() < 8.0 * f32::EPSILON));
    }
}
