//! Triangular solves on the emulator, by every method.

use ndarray::{Array1, Array2, Array3, ArrayView3, s};
use trifactor::{Device, Options, Real};

/// Values in (−1, 1) that f32 holds exactly.
fn noise(shape: [usize; 3], seed: u64) -> Array3<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array3::from_shape_simple_fn(shape, || f64::from(2.0 * random.f32() - 1.0))
}

/// Solves with NaN wherever `a` must not be read, and holds each element of the residual to its own rounding errors.
fn check<T: Real + Into<f64>>(narrow: fn(f64) -> T, epsilon: f64, shape: [usize; 3], tuning: &str, variant: u8) {
    let ([batch, order, _], [upper, unit, column_major]) = (shape, [1, 2, 4].map(|bit| variant & bit != 0));
    let read = |i: usize, j: usize| if i == j { !unit } else { (i < j) == upper };
    let mut a = noise([batch, order, order], 1);
    for ((_, i, j), value) in a.indexed_iter_mut() {
        *value = if i == j { value.signum() + *value } else { *value / 8.0 };
        *value = if read(i, j) { *value } else { f64::NAN };
    }
    let (a, b) = (a.mapv(narrow), noise(shape, 2).mapv(narrow));
    let stored = |array: ArrayView3<T>| {
        let axes = if column_major { [0, 2, 1] } else { [0, 1, 2] };
        array.permuted_axes(axes).as_standard_layout().into_owned().permuted_axes(axes)
    };
    let options = Options::new().device(Device::emulator()).tuning(tuning.parse().unwrap());
    let x = options.upper(upper).unit_diagonal(unit).solve_triangular(&stored(a.view()), &stored(b.view())).unwrap();
    for ((matrix, i, side), &target) in b.indexed_iter() {
        let terms = x
            .slice(s![matrix, .., side])
            .into_iter()
            .enumerate()
            .map(|(j, &x)| x.into() * if read(i, j) { a[[matrix, i, j]].into() } else { f64::from(i == j) });
        let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term: f64| (sum + term, size + term.abs()));
        let ratio = (sum - target.into()).abs() / (size * epsilon);
        assert!(ratio < 8.0, "{shape:?} `{tuning}` variant {variant}: ratio {ratio} at {:?}", (matrix, i, side));
    }
}

fn check_all(shapes: &[[usize; 3]], tuning: &str) {
    for &shape in shapes {
        for variant in 0..8 {
            check(|x| x as f32, f32::EPSILON.into(), shape, tuning, variant);
            check(|x| x, f64::EPSILON, shape, tuning, variant);
        }
    }
}

#[test]
fn a_thread_for_each_tiny_system() {
    check_all(&[[1, 1, 1], [131, 2, 1], [2, 5, 67], [3, 8, 3], [2, 13, 5]], "expect=substitute_tiny");
}

#[test]
fn a_block_for_each_triangle() {
    check_all(
        &[[2, 17, 1], [2, 32, 2], [1, 33, 3], [1, 64, 37]],
        "triangular.method=resident,expect=substitute_resident",
    );
}

#[test]
fn a_warp_for_each_side() {
    check_all(&[[2, 9, 1], [2, 32, 2], [1, 33, 4], [1, 97, 1]], "triangular.method=few");
}

#[test]
fn a_relay_of_segments() {
    check_all(&[[2, 31, 1], [2, 65, 2], [1, 160, 1]], "triangular.method=few,triangular.relay=true");
}

/// A relay marks a value that has not arrived by one NaN, which an input may hold too.
#[test]
fn a_relay_passes_on_any_nan() {
    let mut b = Array1::ones(70);
    b[3] = f64::from_bits(u64::MAX);
    let options = Options::new()
        .device(Device::emulator())
        .tuning("triangular.method=few,triangular.relay=true".parse().unwrap());
    let x = options.upper(false).solve_triangular(&Array2::ones([70, 70]), &b).unwrap();
    assert_eq!(x.slice(s![..3]).to_vec(), [1.0, 0.0, 0.0]);
    assert!(x.iter().skip(3).all(|x| x.is_nan()), "{x}");
}

#[test]
fn strips_of_many_sides() {
    check_all(&[[2, 17, 67], [1, 33, 37], [1, 97, 7]], "triangular.tile=32,expect=substitute_many");
    check_all(&[[2, 17, 67], [1, 131, 19]], "triangular.tile=64,triangular.relay=false,expect=substitute_many");
}

#[test]
fn a_relay_of_tiles() {
    check_all(&[[2, 99, 35]], "triangular.tile=32,triangular.relay=true");
    check_all(&[[1, 195, 17]], "triangular.tile=64,triangular.relay=true");
}

#[test]
fn halves_joined_by_products() {
    check_all(&[[2, 43, 6]], "triangular.leaf=10,expect=multiply");
    check_all(&[[1, 139, 5]], "triangular.leaf=70,multiply.method=warpgroups,expect=multiply");
    // Aligned columns go into a turned band, which here has a short last step and short last rows.
    check_all(&[[1, 140, 5]], "triangular.leaf=72,multiply.method=warpgroups,expect=multiply");
}
