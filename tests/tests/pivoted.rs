//! Pivoted QR and the solution of least norm, on the cpu device and on each of the emulator's paths.

use ndarray::{Array1, Array2, Array3, Axis, array, s};
use tests::noise;
use trifactor::{Device, Options, QrMode, Real, Weighting};

fn ways() -> impl Iterator<Item = (&'static str, Options)> {
    let emulated = ["pivoted.spread=false", "pivoted.spread=true", "pivoted.reduce=true"]
        .map(|tuning| (tuning, Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap())));
    [("cpu", Options::new().device(Device::cpu()))].into_iter().chain(emulated)
}

/// The largest magnitude, which is NaN if any is.
fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// LAPACK's order, by Gram–Schmidt with every norm summed afresh.
fn greedy_order(mut a: Array2<f64>) -> Vec<usize> {
    let mut order = Vec::from_iter(0..a.ncols());
    for k in 0..a.nrows().min(a.ncols()) {
        let squares = a.pow2().sum_axis(Axis(0));
        let pivot = (k..order.len()).rev().max_by(|&i, &j| squares[order[i]].total_cmp(&squares[order[j]])).unwrap();
        order.swap(k, pivot);
        let unit = (&a.column(order[k]) / squares[order[k]].sqrt()).insert_axis(Axis(1));
        a -= &unit.dot(&unit.t().dot(&a));
    }
    order
}

#[test]
fn the_pivots_are_lapacks_and_an_early_stop_keeps_the_first() {
    for (rows, columns) in [(1, 1), (9, 4), (4, 9), (48, 24), (70, 41), (300, 12)] {
        let a = noise(rows, columns) * Array1::from_shape_fn(columns, |j| 1.0 + (j % 5) as f64);
        let (order, steps) = (greedy_order(a.clone()), rows.min(columns));
        for (way, options) in ways() {
            let whole = options.clone().mode(QrMode::Complete).qr_pivoted(&a).unwrap();
            assert_eq!((whole.permutation.to_vec(), &whole.rank[..]), (order.clone(), &[steps][..]), "{way}");
            assert!(largest(&(whole.q.dot(&whole.r) - a.select(Axis(1), &order))) < 1e-13, "{way}");
            assert!(largest(&(whole.q.t().dot(&whole.q) - Array2::<f64>::eye(rows))) < 1e-14, "{way}");

            let (part, kept) = (options.max_rank(3).qr_pivoted(&a).unwrap(), steps.min(3));
            let permuted = a.select(Axis(1), &part.permutation.to_vec());
            assert_eq!((&part.permutation.to_vec()[..kept], part.rank[0]), (&order[..kept], kept), "{way}");
            assert!(largest(&(part.q.t().dot(&permuted) - &part.r)) < 1e-13, "{way}");
        }
    }
}

#[test]
fn rounds_on_the_gram_matrix_take_lapacks_pivots() {
    // Columns in near pairs end rounds early: taking one of a pair shortens the other.
    let (plain, scales) = (noise(150, 110), Array1::from_shape_fn(110, |j| 1.0 + (j % 7) as f64));
    let paired = Array2::from_shape_fn(plain.dim(), |(i, j)| plain[[i, j & !1]] + plain[[i, j]] / 8.0);
    for a in [&plain * &scales, paired].map(|a| a.mapv(|value| value as f32)) {
        let order = greedy_order(a.mapv(f64::from));
        for tuning in ["", "pivoted.block=9,", "pivoted.cluster=4,pivoted.block=50,"] {
            let tuning = format!("{tuning}expect=pivoted_gram");
            let options = Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap());
            let found = options.mode(QrMode::R).qr_pivoted(&a).unwrap();
            assert_eq!((found.permutation.to_vec(), found.rank[0]), (order.clone(), 110), "{tuning}");
        }
    }
}

#[test]
fn beyond_256_columns_a_pivot_is_within_two_percent_of_the_longest() {
    let a = noise(400, 290).mapv(|value| value as f32);
    let options = Options::new().device(Device::emulator()).tuning("expect=pivoted_gram".parse().unwrap());
    let r = options.mode(QrMode::R).qr_pivoted(&a).unwrap().r.mapv(f64::from);
    let excess = |k: usize| largest(&r.slice(s![k.., k..]).pow2().sum_axis(Axis(0)).sqrt()) / r[[k, k]].abs();
    let worst = largest(&Array1::from_shape_fn(290, excess));
    assert!(worst < 1.02, "{worst}");
}

#[test]
fn columns_at_both_ends_of_the_range_are_ordered_and_counted() {
    fn of<T: Real>(exponent: i32) {
        let scales = [-exponent, exponent, 0, 1 - exponent].map(|exponent| 2f64.powi(exponent));
        let a = (Array2::<f64>::eye(4) + 0.125) * ndarray::arr1(&scales);
        for (way, options) in ways() {
            let qr = options.qr_pivoted(&a.mapv(T::from_f64)).unwrap();
            assert_eq!((qr.permutation.to_vec(), qr.rank), (vec![1, 2, 3, 0], vec![4]), "{way}");
        }
    }
    of::<f32>(120);
    of::<f64>(1010);
}

#[test]
fn the_rounding_errors_of_large_dependent_columns_do_not_hide_a_small_one() {
    let (large, small) = (noise(20, 2), noise(20, 1));
    let mut a = Array2::zeros((20, 4));
    a.slice_mut(s![.., ..3]).assign(&large.dot(&array![[1.0, 0.0, 0.3], [0.0, 1.0, 0.7]]));
    a.slice_mut(s![.., 3..]).assign(&(small * 1e-20));
    for (way, options) in ways() {
        let qr = options.qr_pivoted(&a).unwrap();
        assert_eq!((qr.permutation[2], qr.rank), (3, vec![3]), "{way}");
    }
}

/// With A = U·V of full ranks, the solution for B = U·C plus anything orthogonal to U is Vᵀ·(V·Vᵀ)⁻¹·C.
#[test]
fn the_solution_is_the_shortest_at_any_rank() {
    fn of<T: Real>(rows: usize, columns: usize, rank: usize) {
        let cpu = Options::new().device(Device::cpu());
        let basis = cpu.clone().mode(QrMode::Complete).qr(&noise(rows, rank)).unwrap().q;
        let (v, c) = (noise(rank, columns), noise(rows, 2));
        let (a, b) = (basis.slice(s![.., ..rank]).dot(&v), basis.dot(&c));
        let x = v.t().dot(&cpu.solve(&v.dot(&v.t()), &c.slice(s![..rank, ..])).unwrap().x);
        let residuals = c.slice(s![rank.., ..]).pow2().sum_axis(Axis(0)).sqrt();
        for (way, options) in ways() {
            let fit = options.least_norm(&a.mapv(T::from_f64), &b.mapv(T::from_f64)).unwrap();
            let errors =
                [largest(&(fit.x.mapv(T::to_f64) - &x)), largest(&(fit.residuals.mapv(T::to_f64) - &residuals))];
            assert_eq!(fit.rank, [rank], "{way}, {rows} × {columns}");
            assert!(largest(&errors) < 100.0 * T::EPSILON.to_f64(), "{way}, {rows} × {columns}: {errors:?}");
        }
    }
    for (rows, columns, rank) in [(1, 1, 1), (5, 3, 0), (12, 7, 3), (7, 12, 3), (6, 20, 6), (90, 70, 35), (300, 9, 4)] {
        of::<f32>(rows, columns, rank);
        of::<f64>(rows, columns, rank);
    }
}

#[test]
fn an_intercept_beside_a_full_set_of_dummies_shares_the_means() {
    let a = Array2::from_shape_fn((600, 4), |(i, j)| f32::from(j == 0 || j == 1 + i % 3));
    let (b, weights) = (Array1::from_shape_fn(600, |i| [1.0, 2.0, 5.0][i % 3]), Array1::range(1.0, 601.0, 1.0));
    for (way, options) in ways() {
        let weighted = options.least_norm_weighted(&a, &b, &Weighting::new().weights(&weights)).unwrap();
        for fit in [options.least_norm(&a, &b).unwrap(), weighted] {
            assert_eq!(fit.rank, [3], "{way}");
            assert!(largest(&(fit.x.mapv(f64::from) - array![2.0, -1.0, 0.0, 3.0])) < 1e-5, "{way}: {}", fit.x);
        }
    }
}

#[test]
fn a_failed_matrix_has_no_rank_and_spoils_no_other() {
    let a: Array3<f32> = array![[[1.0, 3.0], [0.0, 4.0]], [[1.0, 2.0], [f32::NAN, 3.0]], [[0.0, 3e38], [1.0, 3e38]]];
    for (way, options) in ways() {
        let qr = options.qr_pivoted(&a).unwrap();
        assert_eq!((qr.status, qr.rank), (vec![0, -1, -2], vec![2, 0, 0]), "{way}");
        assert_eq!(qr.permutation, array![[1, 0], [0, 1], [0, 1]], "{way}");
        assert!(
            (qr.r[[0, 0, 0]] + 5.0).abs() < 1e-6 && qr.r.slice(s![1.., .., ..]).iter().all(|it| it.is_nan()),
            "{way}"
        );
        let fit = options.least_norm(&array![[1e-30_f32, 0.0]], &array![[[1.0]], [[1e30]], [[f32::INFINITY]]]).unwrap();
        assert_eq!((fit.status, fit.rank), (vec![0, -2, -1], vec![1, 0, 0]), "{way}");
    }
}
