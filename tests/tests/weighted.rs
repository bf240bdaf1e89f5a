//! Least squares with weights and a ridge, against the exact solution of its normal equations in whole numbers.

use ndarray::{Array1, Array2, Array3, Axis, array, s, stack};
use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive, Zero};
use trifactor::{Device, Options, Real, Weighting};

fn devices() -> impl Iterator<Item = (Device, Options)> {
    let devices = [Device::cpu(), Device::emulator()].into_iter().chain(Device::cuda(0));
    devices.map(|device| (device, Options::new().device(device)))
}

#[derive(Clone)]
struct Problem {
    a: Array2<f64>,
    b: Array1<f64>,
    weights: Array1<f64>,
    /// None, one, or one for each unknown.
    ridge: Array1<f64>,
}

/// `value·2ᵇⁱᵗˢ`, which must be whole.
fn whole(value: f64, bits: i32) -> BigInt {
    let scaled = value * 2f64.powi(bits);
    assert_eq!(scaled.fract(), 0.0);
    BigInt::from_f64(scaled).unwrap()
}

fn quotient(numerator: &BigInt, denominator: &BigInt) -> f64 {
    ((numerator << 800_u32) / denominator).to_f64().unwrap() * 2f64.powi(-800)
}

impl Problem {
    fn new(a: Array2<f64>, b: Array1<f64>, weights: Array1<f64>) -> Problem {
        Problem { a, b, weights, ridge: array![] }
    }

    /// Random values, and weights that span so many `decades` in no order.
    fn random([rows, columns]: [usize; 2], decades: f64, seed: u64) -> Problem {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut value = || f64::from(random.f32() * 2.0 - 1.0);
        let a = Array2::from_shape_simple_fn((rows, columns), &mut value);
        let b = Array1::from_shape_simple_fn(rows, &mut value);
        Problem::new(a, b, Array1::from_shape_simple_fn(rows, || 10f64.powf(value() * decades / 2.0)))
    }

    fn with_ridge(self, ridge: Array1<f64>) -> Problem {
        Problem { ridge, ..self }
    }

    fn reversed(&self) -> Problem {
        let (b, weights) = (self.b.slice(s![..;-1]).to_owned(), self.weights.slice(s![..;-1]).to_owned());
        Problem { a: self.a.slice(s![..;-1, ..]).to_owned(), b, weights, ridge: self.ridge.clone() }
    }

    fn rounded<T: Real>(&self) -> Problem {
        let round = |value| T::from_f64(value).to_f64();
        let [b, weights, ridge] = [&self.b, &self.weights, &self.ridge].map(|values| values.mapv(round));
        Problem { a: self.a.mapv(round), b, weights, ridge }
    }

    /// The solution and its residual norm, by Bareiss's elimination.
    fn exact(&self) -> (Array1<f64>, f64) {
        const BITS: i32 = 100;
        const WEIGHT_BITS: i32 = 400;
        let n = self.a.ncols();
        let row = |i: usize| self.a.row(i).iter().chain([&self.b[i]]).map(|&value| whole(value, BITS)).collect();
        let kept = (0..self.b.len()).filter(|&i| self.weights[i] > 0.0);
        let rows: Vec<(f64, Vec<BigInt>)> = kept.map(|i| (self.weights[i], row(i))).collect();
        let mut normal = Array2::<BigInt>::zeros((n, n + 1));
        for (weight, row) in &rows {
            let weight = whole(*weight, WEIGHT_BITS);
            normal.indexed_iter_mut().for_each(|((j, k), sum)| *sum += &row[j] * &row[k] * &weight);
        }
        for (j, &ridge) in (0..n).zip(self.ridge.iter().cycle()) {
            normal[[j, j]] += whole(ridge, WEIGHT_BITS) << (2 * BITS);
        }
        let common = normal.iter().filter_map(BigInt::trailing_zeros).min().unwrap();
        normal.map_inplace(|value| *value >>= common);

        let mut determinant = BigInt::from(1);
        for k in 0..n {
            let pivots = normal.row(k).to_owned();
            for i in (0..n).filter(|&i| i != k) {
                for j in k + 1..=n {
                    normal[[i, j]] = (&normal[[i, j]] * &pivots[k] - &normal[[i, k]] * &pivots[j]) / &determinant;
                }
            }
            determinant = pivots[k].clone();
        }
        assert!(!determinant.is_zero());
        let residual = |(weight, row): &(f64, Vec<BigInt>)| {
            let fitted: BigInt = (0..n).map(|j| &row[j] * &normal[[j, n]]).sum();
            weight.sqrt() * quotient(&(&row[n] * &determinant - fitted), &(&determinant << BITS))
        };
        (normal.column(n).map(|it| quotient(it, &determinant)), rows.iter().map(residual).fold(0.0, f64::hypot))
    }

    /// X, the residual norm, the rank if `any_rank`, and the status.
    fn solve<T: Real>(&self, options: &Options, any_rank: bool) -> (Array1<f64>, f64, Option<usize>, i32) {
        let [b, weights, ridge] = [&self.b, &self.weights, &self.ridge].map(|values| values.mapv(T::from_f64));
        let (a, weighting) = (self.a.mapv(T::from_f64), Weighting::new().weights(&weights).ridges(&ridge));
        let (x, residuals, rank, status) = if any_rank {
            let fit = options.least_norm_weighted(&a, &b, &weighting).unwrap();
            (fit.x, fit.residuals, Some(fit.rank[0]), fit.status)
        } else {
            let fit = options.lstsq_weighted(&a, &b, &weighting).unwrap();
            (fit.x, fit.residuals, None, fit.status)
        };
        (x.mapv(T::to_f64), residuals[()].to_f64(), rank, status[0])
    }

    /// Holds both operations on every device to so many `units` of rounding, in X's norm and in the residual's.
    #[track_caller]
    fn assert_exact_in<T: Real>(&self, units: f64) {
        let ((x, residual), tolerance) = (self.rounded::<T>().exact(), units * T::EPSILON.to_f64());
        for ((device, options), any_rank) in devices().flat_map(|it| [(it.clone(), false), (it, true)]) {
            let (found, found_residual, rank, status) = self.solve::<T>(&options, any_rank);
            let case = format!("{:?} in {} bytes on {device}, rank {rank:?}", self.a.dim(), size_of::<T>());
            assert_eq!((status, rank), (0, any_rank.then_some(x.len())), "{case}");
            let error = ((&found - &x).pow2().sum() / x.pow2().sum()).sqrt();
            assert!(error <= tolerance, "{case}: {found:e} is {error:e} from {x:e}");
            let is_close = (found_residual - residual).abs() <= tolerance * residual;
            assert!(is_close, "{case}: the residual is {found_residual:e}, not {residual:e}");
        }
    }

    #[track_caller]
    fn assert_exact(&self, units: f64) {
        self.assert_exact_in::<f32>(units);
        self.assert_exact_in::<f64>(units);
    }
}

#[test]
fn weights_of_any_spread_cost_no_digits() {
    for (seed, decades) in [0.0, 2.0, 4.0, 12.0, 30.0, 70.0].into_iter().enumerate() {
        Problem::random([40, 6], decades, seed as u64).assert_exact(64.0);
    }
    Problem::random([12, 5], 200.0, 7).assert_exact_in::<f64>(64.0);
}

#[test]
fn a_large_stiff_problem_is_shared_among_blocks() {
    Problem::random([1100, 17], 24.0, 1).assert_exact(256.0);
}

/// Powell and Reid's example, on which QR fails unless it pivots, in either order of the rows.
#[test]
fn heavy_rows_may_have_zeros_and_lie_anywhere() {
    let a = array![[0.0, 2.0, 1.0], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 1.0]];
    let classic = Problem::new(a, array![3.5, 2.25, -1.0, 0.75], array![1.0, 1e36, 1e36, 1.0]);
    let mut constrained = Problem::random([20, 4], 0.0, 2);
    constrained.a.row_mut(11).assign(&array![0.0, 0.0, 0.0, 1.0]);
    constrained.weights[11] = 1e34;
    for problem in [classic, constrained] {
        problem.assert_exact(16.0);
        problem.reversed().assert_exact(16.0);
    }
}

#[test]
fn heavy_rows_may_depend_on_each_other_and_disagree() {
    // The heavy group cannot tell the intercept from its own dummy. Only the light group can.
    let mut groups = Problem::random([30, 3], 1.0, 3);
    for i in 0..30 {
        let is_heavy = i % 3 != 0;
        groups.a.slice_mut(s![i, ..2]).assign(&array![1.0, f64::from(is_heavy)]);
        groups.weights[i] *= if is_heavy { 1e30 } else { 1.0 };
    }
    groups.assert_exact(32.0);

    let mut repeated = Problem::random([16, 5], 0.0, 4);
    repeated.a.mapv_inplace(|value| (64.0 * value).round());
    let sum = &repeated.a.row(2) * 3.0 - &repeated.a.row(7) * 5.0;
    repeated.a.row_mut(12).assign(&sum);
    for (row, weight) in [(2, 3e33), (7, 1e32), (12, 7e31)] {
        repeated.weights[row] = weight;
    }
    repeated.assert_exact(32.0);
}

/// A fit by relative errors, where the weights undo the rows' own sizes. Each coefficient matters by itself.
#[test]
fn weights_may_balance_rows_of_different_scale() {
    let places = Array1::from_shape_fn(21, |i| 4f64.powi(i as i32 - 10));
    let a = Array2::from_shape_fn((21, 3), |(i, j)| places[i].powi(j as i32));
    let b = a.sum_axis(Axis(1)) * Problem::random([21, 1], 0.0, 5).b.mapv(|noise| 1.0 + noise / 8.0);
    Problem::new(a, b.clone(), b.powi(-2)).assert_exact(32.0);
}

#[test]
fn a_ridge_of_any_size_costs_no_digits() {
    for ridge in [array![1e-20], array![0.5], array![1e20], array![0.0, 1e24, 1.0, 1e-9]] {
        Problem::random([25, 4], 1.0, 6).with_ridge(ridge.clone()).assert_exact(32.0);
        Problem::random([25, 4], 20.0, 7).with_ridge(ridge).assert_exact(32.0);
    }
    let mut deficient = Problem::random([25, 4], 1.0, 8).with_ridge(array![2.0]);
    let first = deficient.a.column(0).to_owned();
    deficient.a.column_mut(2).assign(&first);
    deficient.assert_exact(32.0);
}

#[test]
fn a_wide_problem_takes_weights_and_a_ridge() {
    for decades in [1.0, 20.0] {
        let mut wide = Problem::random([5, 9], decades, 9);
        (wide.weights[3], wide.b[3], wide.a[[3, 1]]) = (0.0, f64::NAN, f64::INFINITY);
        wide.clone().with_ridge(array![0.5]).assert_exact(64.0);
        wide.clone().with_ridge(Array1::linspace(0.5, 2.5, 9)).assert_exact(64.0);

        // Without a ridge the weights change nothing, and the solution is the limit of those with one.
        let (x, _) = wide.clone().with_ridge(array![2f64.powi(-300)]).exact();
        for ((device, options), any_rank) in devices().flat_map(|it| [(it.clone(), false), (it, true)]) {
            for ridge in [array![], array![0.0]] {
                let (found, residual, rank, status) = wide.clone().with_ridge(ridge).solve::<f64>(&options, any_rank);
                assert_eq!((status, rank), (0, any_rank.then_some(4)), "{device}");
                assert!((&found - &x).iter().all(|error| error.abs() < 1e-13), "{device}: {found} is not {x}");
                assert!(residual < 1e-13, "{device}: {residual}");
            }
        }
    }
}

#[test]
fn deficient_rank_does_not_depend_on_the_weights() {
    for decades in [1.0, 30.0] {
        let mut problem = Problem::random([24, 5], decades, 10);
        problem.a.mapv_inplace(|value| (64.0 * value).round());
        let sum = &problem.a.column(0) * 100.0 - problem.a.column(1);
        problem.a.column_mut(3).assign(&sum);
        let (x, residual) = problem.clone().with_ridge(array![2f64.powi(-300)]).exact();
        for (device, options) in devices() {
            let (found, _, _, status) = problem.solve::<f32>(&options, false);
            assert!(status == 4 && found.iter().all(|value| value.is_nan()), "{device}: {status}");
            let (found, found_residual, rank, status) = problem.solve::<f64>(&options, true);
            assert_eq!((status, rank), (0, Some(4)), "{device}");
            assert!((&found - &x).pow2().sum() < 1e-24 * x.pow2().sum(), "{device}: {found} is not {x}");
            assert!((found_residual / residual - 1.0).abs() < 1e-12, "{device}: {found_residual} is not {residual}");
        }
    }
}

#[test]
fn each_matrix_of_a_batch_has_its_own_weights_and_status() {
    let mut problems: Vec<_> = (0..11).map(|k| Problem::random([9, 3], 20.0 * f64::from(k % 2), k as u64)).collect();
    problems.iter_mut().for_each(|problem| problem.ridge = array![0.25]);
    for problem in &mut problems[..2] {
        (problem.weights[4], problem.a[[4, 0]], problem.b[4]) = (0.0, f64::NAN, f64::INFINITY);
    }
    (problems[2].weights[8], problems[3].weights[0], problems[4].weights[1]) = (-1.0, f64::NAN, f64::INFINITY);
    (problems[5].ridge[0], problems[6].a[[8, 2]], problems[7].b[0]) = (-1e-300, f64::NAN, f64::NAN);
    for problem in &mut problems[8..10] {
        (problem.a, problem.b, problem.ridge) = (&problem.a * 1e-200, &problem.b * 1e200, array![0.0]);
    }
    let due = [0, 0, -1, -1, -1, -1, -1, -1, -2, -2, 0];

    let rows = |part: fn(&Problem) -> &Array1<f64>| {
        stack(Axis(0), &problems.iter().map(|problem| part(problem).view()).collect::<Vec<_>>()).unwrap()
    };
    let (b, weights, ridges) = (rows(|it| &it.b), rows(|it| &it.weights), rows(|it| &it.ridge));
    let a = stack(Axis(0), &problems.iter().map(|problem| problem.a.view()).collect::<Vec<_>>()).unwrap();
    // Side k is 2⁻ᵏ times the first.
    let sides = Array3::from_shape_fn((11, 9, 10), |(matrix, i, k)| b[[matrix, i]] / f64::from(1 << k));
    let weighting = Weighting::new().weights(&weights).ridges(&ridges);
    for (device, options) in devices() {
        let fit = options.lstsq_weighted(&a, &sides, &weighting).unwrap();
        let any = options.least_norm_weighted(&a, &sides, &weighting).unwrap();
        assert_eq!((&fit.status[..], &any.status[..]), (&due[..], &due[..]), "{device}");
        assert_eq!(any.rank, due.map(|status| if status == 0 { 3 } else { 0 }), "{device}");
        for (matrix, problem) in problems.iter().enumerate() {
            let (x, residual) =
                if due[matrix] == 0 { problem.exact() } else { (Array1::from_elem(3, f64::NAN), f64::NAN) };
            let agrees =
                |found: f64, due: f64| (found * 512.0 / due - 1.0).abs() < 1e-12 || (found.is_nan() && due.is_nan());
            for (found, residuals) in [(&fit.x, &fit.residuals), (&any.x, &any.residuals)] {
                assert!((0..3).all(|j| agrees(found[[matrix, j, 9]], x[j])), "{device}, matrix {matrix}");
                assert!(agrees(residuals[[matrix, 9]], residual), "{device}, matrix {matrix}");
            }
        }
    }
}
