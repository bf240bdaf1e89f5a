//! Each Cholesky kernel on the emulator, against the textbook algorithm in the same arithmetic.

use ndarray::{Array2, Array3, ArrayView2, Axis, array, s, stack};
use trifactor::{Device, Operation, Options, Precision, Real};

/// For each kernel and each order of tasks: the tuning that reaches it, and an order that ends within a block.
const METHODS: [(&str, usize); 13] = [
    ("expect=cholesky_tiny", 7),
    ("expect=cholesky_crews", 13),
    ("expect=cholesky_crews", 30),
    ("expect=cholesky_resident", 44),
    ("expect=cholesky_resident", 61),
    ("", 83),
    ("", 120),
    ("", 156),
    ("cholesky.method=wavefront", 37),
    ("cholesky.method=wavefront,cholesky.matrices=3", 148),
    ("arch=80,shared=101376,cholesky.group=2,expect=cholesky_wavefront", 139),
    ("cholesky.crowded=true,expect=cholesky_wavefront", 163),
    ("arch=80,cholesky.method=wavefront,cholesky.crowded=true", 132),
];

fn emulator(tuning: &str) -> Options {
    Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap())
}

/// Numbers spread over (−1, 1).
fn noise(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| (((1 + i * columns + j) as f64).sin() * 43758.5453).fract())
}

fn covariance(n: usize) -> Array2<f64> {
    let x = noise(n, n);
    x.dot(&x.t()) / n as f64 + Array2::<f64>::eye(n) * 0.01
}

/// A smooth kernel with little jitter. Its diagonal blocks are so ill-conditioned that inverting them would show.
fn gaussian_process(n: usize) -> Array2<f64> {
    let kernel = |(i, j): (usize, usize)| (-(i.abs_diff(j) as f64 / 20.0).powi(2)).exp();
    Array2::from_shape_fn((n, n), kernel) + Array2::<f64>::eye(n) * 1e-4
}

/// `a` with a diagonal that spans 70 decades, out of order.
fn graded(a: Array2<f64>) -> Array2<f64> {
    let scales = noise(a.nrows(), 1).mapv(|x| 10f64.powf(17.5 * x));
    a * &scales * scales.t()
}

fn batch<T: Real>(matrices: &[Array2<f64>]) -> Array3<T> {
    stack(Axis(0), &matrices.iter().map(|matrix| matrix.view()).collect::<Vec<_>>()).unwrap().mapv(T::from_f64)
}

fn textbook<T: Real>(a: ArrayView2<T>) -> Array2<T> {
    let mut l = Array2::from_elem(a.dim(), T::ZERO);
    for (i, j) in (0..a.nrows()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let rest = (0..j).fold(a[(i, j)], |rest, k| rest - l[(i, k)] * l[(j, k)]);
        l[(i, j)] = if i == j { rest.square_root() } else { rest / l[(j, j)] };
    }
    l
}

/// The root mean square of `(L·Lᵀ − A)ᵢⱼ / √(aᵢᵢ·aⱼⱼ)`, which no scaling of the rows and columns changes.
fn residual<T: Real>(a: ArrayView2<T>, l: ArrayView2<T>) -> f64 {
    let (a, l) = (a.mapv(T::to_f64), l.mapv(T::to_f64));
    let roots = a.diag().sqrt().insert_axis(Axis(1));
    ((l.dot(&l.t()) - &a) / &roots / roots.t()).pow2().mean().unwrap().sqrt()
}

fn assert_accurate<T: Real>(a: ArrayView2<T>, l: ArrayView2<T>, what: &str) {
    let (ours, plain) = (residual(a, l), residual(a, textbook(a).view()));
    assert!(ours <= 8.0 * plain, "{what}: the residual is {ours:e}, and the textbook's {plain:e}");
    assert!(l.indexed_iter().all(|((i, j), value)| j <= i || *value == T::ZERO), "{what}: the upper triangle");
}

fn factors_hard_matrices<T: Real>(methods: &[(&str, usize)]) {
    for &(tuning, n) in methods {
        let a = batch::<T>(&[graded(covariance(n)), gaussian_process(n)]);
        let mut lower = a.clone();
        lower.indexed_iter_mut().filter(|((_, i, j), _)| j > i).for_each(|(_, value)| *value = T::NAN);
        let result = emulator(tuning).cholesky(&lower).unwrap();
        assert_eq!(result.status, [0, 0], "{tuning} at {n}");
        for (a, l) in a.outer_iter().zip(result.factor.outer_iter()) {
            assert_accurate(a, l, &format!("{tuning} at {n}"));
        }
    }
}

#[test]
fn f32_is_as_accurate_as_the_textbook() {
    factors_hard_matrices::<f32>(&METHODS);
    factors_hard_matrices::<f32>(&[("cholesky.group=2,expect=cholesky_wavefront", 404)]);
}

#[test]
fn f64_is_as_accurate_as_the_textbook() {
    factors_hard_matrices::<f64>(&METHODS);
}

#[test]
fn the_status_is_the_first_failed_minor_and_neighbours_are_spared() {
    for (tuning, n) in METHODS {
        let spoiled = |row: usize, column: usize, value: f64| {
            let mut a = covariance(n);
            a[(row, column)] = value;
            a
        };
        let a = batch::<f32>(&[
            spoiled(n / 2, n / 2, 0.0),
            Array2::eye(n),
            spoiled(n - 1, 0, f64::NAN),
            spoiled(2, 2, f64::INFINITY),
            spoiled(n - 2, 1, 1e30),
            Array2::ones((n, n)),
        ]);
        let result = emulator(tuning).cholesky(&a).unwrap();
        assert_eq!(result.status, [n / 2 + 1, 0, n, 3, n - 1, 2].map(|order| order as i32), "{tuning} at {n}");
        for (l, status) in result.factor.outer_iter().zip(result.status) {
            assert!(
                if status == 0 { l == Array2::<f32>::eye(n) } else { l.iter().all(|value| value.is_nan()) },
                "{tuning} at {n}"
            );
        }
    }
}

#[test]
fn jitter_strides_and_the_order_of_warps_change_no_bit() {
    for (tuning, n) in METHODS {
        let a = covariance(n).mapv(|value| value as f32);
        let expected = emulator(tuning).cholesky(&(&a + Array2::<f32>::eye(n) * 0.25)).unwrap().factor;
        let reordered = emulator(format!("seed=7,{tuning}").as_str()).jitter(0.25).upper(true);
        assert_eq!(reordered.cholesky(&a.t().as_standard_layout()).unwrap().factor.t(), expected, "{tuning} at {n}");
    }
}

const ROUGH: [(&str, Precision); 3] = [
    ("cholesky.rough=true", Precision::SplitBf16),
    ("cholesky.rough=true", Precision::Tf32),
    ("cholesky.rough=true,arch=80", Precision::Tf32),
];

#[test]
fn fewer_bits_are_used_but_fail_no_matrix_that_full_precision_factors() {
    let n = 200;
    // Once its first column is gone, what is left of this is smaller than the error of any rough product.
    let scales = noise(n, 1) + 2.0;
    let delicate = scales.dot(&scales.t()) + Array2::<f64>::eye(n) * 1e-4;
    let mut indefinite = covariance(n);
    indefinite[(n - 3, n - 3)] = -1.0;
    let a = batch::<f32>(&[covariance(n), delicate, indefinite]);
    for (tuning, precision) in ROUGH {
        let [full, rough] = [Precision::Full, precision].map(|it| emulator(tuning).precision(it).cholesky(&a).unwrap());
        assert_eq!(rough.status, [0, 0, n as i32 - 2], "{precision:?}, {tuning}");
        let [full, rough] = [&full, &rough].map(|it| [0, 1].map(|i| it.factor.index_axis(Axis(0), i)));
        let loss = residual(a.index_axis(Axis(0), 0), rough[0]) / residual(a.index_axis(Axis(0), 0), full[0]);
        let due = if precision == Precision::Tf32 { 256.0..4096.0 } else { 4.0..64.0 };
        assert!(due.contains(&loss), "{precision:?}, {tuning}: the residual is {loss} times that of full");
        assert!(rough[1] == full[1], "{precision:?}, {tuning}: the second attempt differs from full");
    }
}

#[test]
fn a_factor_in_place_makes_no_rough_attempt() {
    let (options, layouts) = (emulator("").precision(Precision::Tf32), [trifactor::Layout::row_major([1, 8192, 8192])]);
    let is_rough = |plan: trifactor::Plan<f32>| plan.to_string().contains("unsplit");
    assert!(is_rough(options.plan(Operation::Cholesky, &layouts).unwrap()));
    assert!(!is_rough(options.plan_in_place(Operation::Cholesky, &layouts).unwrap()));
}

fn solves<T: Real>(methods: &[(&str, usize)]) {
    for &(tuning, n) in methods {
        let a = batch::<T>(&[covariance(n), -covariance(n), covariance(n)]);
        let mut b = batch::<T>(&[noise(n, 3), noise(n, 3), noise(n, 3)]);
        b[(2, n - 1, 1)] = T::from_f64(f64::INFINITY);
        let result = emulator(tuning).solve(&a, &b).unwrap();
        assert_eq!(result.status, [0, 1, -1]);
        assert!(result.x.slice(s![1.., .., ..]).iter().all(|value| value.to_f64().is_nan()));
        let [a, b, x] = [a, b, result.x].map(|array| array.index_axis(Axis(0), 0).mapv(T::to_f64));
        let errors: Array2<f64> = (a.dot(&x) - b).abs() / a.abs().dot(&x.abs());
        assert!(errors.iter().all(|error| error / 8.0 <= T::EPSILON.to_f64()), "{tuning} at {n}");
    }
}

#[test]
fn solutions_are_backward_stable_or_nan() {
    solves::<f32>(&METHODS[..9]);
    solves::<f64>(&METHODS[..5]);
}

#[test]
fn the_log_determinant_neither_overflows_nor_cancels() {
    let of = |diagonal: &[f64]| {
        let l = Array2::from_diag(&ndarray::aview1(diagonal));
        emulator("").log_determinant(&l).unwrap().into_scalar()
    };
    let mixed: Vec<f64> = noise(70, 1).iter().map(|x| 10f64.powf(200.0 * x + 100.0)).collect();
    for diagonal in [&mixed[..], &[1.0 + 1e-12], &[f64::MAX, 1.4, f64::MAX], &[5e-324, 0.7]] {
        let expected = 2.0 * diagonal.iter().map(|value| value.ln()).sum::<f64>();
        assert!((of(diagonal) / expected - 1.0).abs() < 1e-14, "{} is not {expected}", of(diagonal));
    }
    assert_eq!([of(&[1.0; 3]), of(&[2.0, 0.0])], [0.0, f64::NEG_INFINITY]);
    assert!(of(&[2.0, f64::NAN]).is_nan());
}

#[test]
fn a_textbook_example_is_exact() {
    let a = array![[4.0f32, 12.0, -16.0], [12.0, 37.0, -43.0], [-16.0, -43.0, 98.0]];
    for tuning in [
        "expect=cholesky_tiny",
        "cholesky.method=crews,expect=cholesky_crews",
        "cholesky.method=resident,expect=cholesky_resident",
    ] {
        let l = emulator(tuning).cholesky(&a).unwrap().factor;
        assert_eq!(l, array![[2.0, 0.0, 0.0], [6.0, 1.0, 0.0], [-8.0, 5.0, 3.0]]);
    }
}

#[test]
fn the_workspace_is_at_most_the_input_and_64_mib() {
    for shape in [[20_000, 161, 161], [640, 512, 512], [1, 32_769, 32_769]] {
        let layout = trifactor::Layout::row_major(shape);
        let plan = emulator("").plan::<f32>(Operation::Cholesky, &[layout]).unwrap();
        assert!(plan.workspace_bytes() <= 4 * shape.iter().product::<usize>() + (64 << 20), "{shape:?}");
    }
}
