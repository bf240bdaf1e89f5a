use super::*;
use ndarray::{array, s};
use tests::reference;

const WAYS: [(&str, usize); 11] = [
    ("cpu", 5),
    ("cpu", 200),
    ("expect=cholesky_inverse_8", 1),
    ("expect=cholesky_inverse_8", 7),
    ("expect=cholesky_inverse_16", 9),
    ("expect=cholesky_inverse_32", 32),
    ("expect=cholesky_inverse_64", 45),
    ("expect=cholesky_inverse_128", 99),
    ("arch=80,shared=101376", 70),
    ("expect=multiply", 141),
    ("cholesky.block=5,expect=multiply", 53),
];

/// A smooth kernel, whose condition is near 1/ε. Multiplying by the inverses of its factor's blocks would show.
fn gaussian_process<T: Real>(n: usize) -> Array2<f64> {
    let kernel = |(i, j): (usize, usize)| (-(i.abs_diff(j) as f64 / 20.0).powi(2)).exp();
    Array2::from_shape_fn((n, n), kernel) + Array2::<f64>::eye(n) * (1000.0 * T::EPSILON.to_f64())
}

fn is_right<T: Real>() {
    for (way, n) in WAYS {
        let factors = [covariance(n), gaussian_process::<T>(n)].map(|a| widen(&narrow::<T>(&reference::cholesky(&a))));
        let inverses = on(way).cholesky_inverse(&batch::<T>(&factors.each_ref().map(|l| lower_only(l)))).unwrap();
        for (index, l) in factors.iter().enumerate() {
            let (a, x) = (square(l), member(&inverses, index));
            assert_eq!(x, x.t(), "{way} at {n}");
            let error =
                reference::norm(&(a.dot(&x) - Array2::<f64>::eye(n))) / reference::norm(&a) / reference::norm(&x);
            assert!(error <= 2.0 * T::EPSILON.to_f64(), "{way} at {n}: matrix {index} has the residual {error:e}");
        }
        let due = square(&reference::forward_substitution(&factors[0], &Array2::eye(n)).t());
        let error = in_epsilons::<T>((member(&inverses, 0) - &due) / due[[0, 0]]);
        assert!(error <= 16.0, "{way} at {n}: {error} ε");
    }
}

#[test]
fn it_is_symmetric_and_has_a_small_residual() {
    is_right::<f32>();
    is_right::<f64>();
}

#[test]
fn strides_and_the_scales_of_rows_change_no_digit() {
    for (way, n) in WAYS {
        let l = narrow::<f32>(&reference::cholesky(&covariance(n)));
        let scales = noise(n, 1).mapv(|x| 2f32.powi((45.0 * x) as i32));
        let due = on(way).cholesky_inverse(&l).unwrap() / &scales / scales.t();
        let u = (&l * &scales).t().as_standard_layout().into_owned();
        assert_eq!(on(way).upper(true).cholesky_inverse(&u).unwrap(), due, "{way} at {n}");
    }
}

#[test]
fn a_singular_factor_spares_its_neighbours() {
    for way in ["cpu", ""] {
        let l = array![[[2.0f32, 0.0], [1.0, 2.0]], [[1.0, 0.0], [1.0, 0.0]], [[-2.0, 0.0], [-1.0, 2.0]]];
        let (inverses, due) = (on(way).cholesky_inverse(&l).unwrap(), array![[0.3125, -0.125], [-0.125, 0.25]]);
        assert_eq!([member(&inverses, 0), member(&inverses, 2)], [due.clone(), due]);
        assert!(!inverses[[1, 1, 1]].is_finite());
        assert_eq!(on(way).cholesky_inverse(&l.slice(s![.., ..0, ..0])).unwrap().dim(), (3, 0, 0));
    }
}
