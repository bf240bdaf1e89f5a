use super::*;
use ndarray::{array, concatenate, s};
use tests::reference;

/// The way, the order and the rank.
const WAYS: [(&str, usize, usize); 11] = [
    ("cpu", 40, 1),
    ("cpu", 21, 50),
    ("expect=cholesky_update_1_", 7, 1),
    ("expect=cholesky_update_1_", 99, 1),
    ("cholesky.spread=false", 99, 1),
    ("expect=cholesky_update_4", 48, 3),
    ("expect=cholesky_update_16", 32, 16),
    ("cholesky.spread=false", 70, 37),
    ("cholesky.spread=true,seed=5", 130, 37),
    ("cholesky.spread=true,cholesky.block=1", 33, 3),
    ("expect=qr_", 6, 600),
];

/// A factor with every third column negated, as a QR's R may have them, and an X that it can lose.
fn problem<T: Real>(n: usize, rank: usize) -> [Array2<f64>; 2] {
    let signs = Array2::from_shape_fn((1, n), |(_, j)| if j % 3 == 1 { -1.0 } else { 1.0 });
    let l = reference::cholesky(&covariance(n)) * signs;
    let x = l.dot(&noise(n, rank)) * (0.8 / noise(n, rank).pow2().sum().sqrt());
    [l, x].map(|matrix| widen(&narrow::<T>(&matrix)))
}

/// It scales the rows by powers of two up to `reach` either way, whose squares are out of range.
fn is_accurate<T: Real>(reach: f64) {
    for (way, n, rank) in WAYS {
        let [l, x] = problem::<T>(n, rank);
        let scales = noise(n, 1).mapv(|value| 2f64.powi((reach * value) as i32));
        let (ls, xs) = (batch::<T>(&[lower_only(&l), &l * &scales]), batch::<T>(&[x.clone(), &x * &scales]));
        for sign in [1.0, -1.0] {
            let found = on(way).downdate(sign < 0.0).cholesky_update(&ls, &xs).unwrap();
            assert_eq!(found.status, [0, 0], "{way} at {n}, {sign}");
            for new in [member(&found.factor, 0), member(&found.factor, 1) / &scales] {
                let error = residual::<T>(&(square(&l) + square(&x) * sign), &new);
                assert!(error <= 12.0, "{way} at {n}, {sign}: {error} ε");
            }
        }
    }
}

#[test]
fn updates_and_downdates_are_accurate_at_any_scale_of_the_rows() {
    is_accurate::<f32>(100.0);
    is_accurate::<f64>(950.0);
}

#[test]
fn rows_added_to_nothing_give_the_r_of_their_qr() {
    for (way, n, rank) in WAYS {
        let (rows, more) = (narrow::<f32>(&noise(rank, n)), narrow::<f32>(&noise(2 * n, n)));
        let options = on(way.split("expect").next().unwrap()).upper(true);
        let first = options.cholesky_update(&Array2::<f32>::zeros((n, n)), &rows.t()).unwrap();
        assert!(residual::<f32>(&square(&widen(&rows.t())), &widen(&first.factor.t())) <= 12.0, "{way} at {n}");
        if !way.contains("block") {
            let second = options.cholesky_update(&first.factor, &more.t()).unwrap().factor;
            let due = reference::qr(&widen(&concatenate![Axis(0), rows, more])).1.slice_move(s![..n, ..]);
            assert!(in_epsilons::<f32>((widen(&second) - &due) / due[[0, 0]]) <= 8.0, "{way} at {n}");
        }
    }
}

#[test]
fn a_small_factor_survives_a_large_update() {
    for way in ["cpu", ""] {
        // The sum of the squares would round to a singular matrix.
        let found = on(way).cholesky_update(&(Array2::<f32>::eye(2) * 1e-6), &array![1.0, 1.0]).unwrap();
        assert!((found.factor[[1, 1]] / 2e-12f32.sqrt() - 1.0).abs() < 1e-6, "{way}: {}", found.factor);
    }
}

#[test]
fn a_failure_has_its_status_and_spares_its_neighbours() {
    for (way, n, rank) in WAYS {
        let [l, x] = problem::<f32>(n, rank);
        // The later row fails in the first pass, and the earlier one in the last.
        let too_much = with_entry(with_entry(x.clone(), [n - 1, 0], 9.0), [n / 2, rank - 1], 9.0);
        let problems = [
            (l.clone(), too_much.clone()),
            (l.clone(), x.clone()),
            (with_entry(l.clone(), [n - 1, 0], f64::NAN), too_much.clone()),
            (l.clone(), with_entry(too_much, [n - 1, rank - 1], f64::INFINITY)),
            (with_entry(l.clone(), [n - 1, n - 1], 3e38), with_entry(x.clone(), [n - 1, 0], 3e38)),
        ];
        let (ls, xs): (Vec<_>, Vec<_>) = problems.into_iter().unzip();
        for (downdate, count, due) in [(true, 4, [n as i32 / 2 + 1, 0, -1, -1, 0]), (false, 5, [0, 0, -1, -1, -2])] {
            let (ls, xs) = (batch::<f32>(&ls[..count]), batch::<f32>(&xs[..count]));
            let found = on(way).downdate(downdate).cholesky_update(&ls, &xs).unwrap();
            assert_eq!(found.status, due[..count], "{way} at {n}");
            for (index, status) in found.status.into_iter().enumerate() {
                let new = member(&found.factor, index);
                assert!(if status == 0 { new.iter().all(|it| it.is_finite()) } else { is_all_nan(&new) }, "{way}");
            }
        }
    }
}

#[test]
fn small_examples_are_exact() {
    for way in ["cpu", ""] {
        let (l, none) = (array![[-3.0f32, 0.0], [1.0, 0.0]], Array2::<f32>::zeros((2, 0)));
        assert_eq!(on(way).cholesky_update(&l, &none).unwrap().factor, array![[3.0, 0.0], [-1.0, 0.0]]);
        assert_eq!(on(way).downdate(true).cholesky_update(&l, &none).unwrap().status, [2]);
        assert_eq!(on(way).downdate(true).cholesky_update(&array![[0.1f32]], &array![0.1]).unwrap().status, [1]);
        let least = f32::from_bits(1);
        let found = on(way).cholesky_update(&array![[3.0 * least]], &array![4.0 * least]).unwrap();
        assert_eq!(found.factor[[0, 0]], 5.0 * least);
        let empty = on(way).cholesky_update(&Array3::<f64>::zeros([2, 0, 0]), &Array3::zeros([2, 0, 3])).unwrap();
        assert_eq!(empty.status, [0, 0]);
    }
}
