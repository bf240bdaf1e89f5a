use super::*;
use ndarray::{array, s};
use trifactor::Error;

const WAYS: [(&str, usize); 8] = [
    ("cpu", 50),
    ("expect=cholesky_pivoted_32", 11),
    ("expect=cholesky_pivoted_64", 45),
    ("expect=cholesky_pivoted_256", 70),
    ("cholesky.block=4,expect=multiply", 37),
    ("cholesky.spread=true,expect=cholesky_pivoted_spread", 13),
    ("cholesky.spread=true,cholesky.block=5,expect=multiply", 23),
    ("cholesky.spread=true,cholesky.block=9,seed=2", 21),
];

/// LAPACK's `pstf2` for `steps` steps, right-looking and with real swaps: the factor and the permutation.
fn textbook(a: &Array2<f64>, steps: usize) -> (Array2<f64>, Vec<usize>) {
    let n = a.nrows();
    let (mut rest, mut l, mut order) = (a.clone(), Array2::zeros((n, steps)), Vec::from_iter(0..n));
    for k in 0..steps {
        let left = |place: usize| rest[[order[place], order[place]]];
        let best = (k..n).fold(k, |best, place| if left(place) > left(best) { place } else { best });
        order.swap(k, best);
        let column = &rest.slice(s![.., order[k]..=order[k]]) / rest[[order[k], order[k]]].sqrt();
        rest -= &square(&column);
        l.column_mut(k).assign(&column.column(0));
    }
    (l.select(Axis(0), &order).tril(0), order)
}

fn is_lapacks<T: Real>(scales: [f64; 2]) {
    for (way, n) in WAYS {
        let rank = n / 3;
        // Whole numbers keep the rank exact at any scale, even among the subnormals.
        let low = square(&(noise(n, rank) * 30.0).round());
        let problems = [(covariance(n), 1.0, n), (low.clone(), scales[0], rank), (low, scales[1], rank)];
        let a = batch::<T>(&problems.each_ref().map(|(a, scale, _)| lower_only(&(a * *scale))));
        let found = on(way).cholesky_pivoted(&a).unwrap();
        assert_eq!((&found.status[..], &found.rank[..]), (&[0; 3][..], &[n, rank, rank][..]), "{way} at {n}");
        for (index, (a, scale, rank)) in problems.into_iter().enumerate() {
            let ((_, order), l) = (textbook(&a, rank), member(&found.factor, index) / scale.sqrt());
            assert_eq!(found.permutation.row(index).to_vec(), order, "{way} at {n}");
            assert!(l == l.tril(0) && l.slice(s![.., rank..]).iter().all(|&value| value == 0.0), "{way} at {n}");
            let error = (square(&l) - a.select(Axis(0), &order).select(Axis(1), &order)) / l[[0, 0]].powi(2);
            assert!(in_epsilons::<T>(error) <= 8.0, "{way} at {n}: matrix {index}");
        }
    }
}

#[test]
fn the_pivots_and_the_rank_are_lapacks_at_any_scale() {
    is_lapacks::<f32>([2f64.powi(-148), 2f64.powi(112)]);
    is_lapacks::<f64>([f64::from_bits(1), 2f64.powi(1008)]);
}

#[test]
fn an_early_stop_reads_only_the_pivots_columns() {
    for (way, n) in WAYS.into_iter().chain([("", 300), ("expect=cholesky_pivoted_spread", 800)]) {
        let a = square(&noise(n, 9)) + Array2::<f64>::eye(n);
        let (due, order) = textbook(&a, 6);
        let is_read = |i, j| i == j || (i > j && (order[..6].contains(&i) || order[..6].contains(&j)));
        let holed = Array2::from_shape_fn((n, n), |(i, j)| if is_read(i, j) { a[[i, j]] } else { f64::NAN });
        let mut stops = vec![on(way).max_rank(6)];
        stops.extend((n < 100).then(|| on(way).tolerance(due[[5, 5]].powi(2) * (1.0 - 1e-9))));
        for options in stops {
            let found = options.cholesky_pivoted(&holed).unwrap();
            assert_eq!((found.rank[0], found.permutation.to_vec()), (6, order.clone()), "{way} at {n}");
            assert!(in_epsilons::<f64>(&found.factor.slice(s![.., ..6]) - &due) <= 32.0, "{way} at {n}");
        }
    }
}

#[test]
fn among_equal_pivots_the_first_in_the_swapped_order_wins() {
    for (way, n) in WAYS {
        let a = Array2::from_diag(&ndarray::Array1::from_shape_fn(n, |i| [1.0, 4.0, 16.0][i * i % 7 % 3]));
        let found = on(way).cholesky_pivoted(&narrow::<f32>(&a)).unwrap();
        assert_eq!((widen(&found.factor), found.permutation.to_vec()), textbook(&a, n), "{way} at {n}");
    }
}

#[test]
fn a_failure_has_nan_the_identity_and_no_rank() {
    for (way, n) in WAYS {
        let first = with_entry(covariance(n), [3, 3], 2.0);
        let a = batch::<f32>(&[
            with_entry(covariance(n), [n - 1, n - 1], f64::NAN),
            with_entry(first.clone(), [n - 1, 3], f64::INFINITY),
            with_entry(&first * 1e-10, [3, 1], 1e38),
            -covariance(n),
            first,
        ]);
        let found = on(way).max_rank(10).cholesky_pivoted(&a).unwrap();
        assert_eq!((found.status, found.rank), (vec![-1, -1, -2, 0, 0], vec![0, 0, 0, 0, 10]), "{way} at {n}");
        for index in 0..4 {
            let l = member(&found.factor, index);
            assert!(if index < 3 { is_all_nan(&l) } else { l.iter().all(|&value| value == 0.0) }, "{way} at {n}");
            assert!(found.permutation.row(index).into_iter().copied().eq(0..n), "{way} at {n}");
        }
    }
}

#[test]
fn empty_factors_succeed_and_a_bad_tolerance_is_refused() {
    for way in ["cpu", ""] {
        let found = on(way).cholesky_pivoted(&Array3::<f64>::zeros([2, 0, 0])).unwrap();
        assert_eq!((found.rank, found.status), (vec![0; 2], vec![0; 2]));
        let a = array![[1.0f32, 0.0], [0.0, 2.0]];
        let found = on(way).max_rank(0).cholesky_pivoted(&a).unwrap();
        assert_eq!((found.factor.dim(), found.permutation.to_vec(), found.rank), ((2, 0), vec![0, 1], vec![0]));
        for tolerance in [-1.0, f64::NAN] {
            let refusal = on(way).tolerance(tolerance).cholesky_pivoted(&a);
            assert!(matches!(refusal, Err(Error::Invalid(message)) if message.contains("tolerance must be")));
        }
    }
}
