use super::*;
use ndarray::array;
use trifactor::{Error, Layout, Operation, Precision};

const WAYS: [(&str, usize); 9] = [
    ("cpu", 20),
    ("expect=cholesky_retry_tiny", 6),
    ("expect=cholesky_retry_32", 13),
    ("expect=cholesky_retry_64", 44),
    ("", 83),
    ("", 131),
    ("cholesky.method=wavefront,expect=cholesky_retry_prepare", 37),
    ("cholesky.method=wavefront,cholesky.matrices=2,arch=80", 70),
    ("cholesky.method=wavefront,cholesky.crowded=true,seed=3", 21),
];

/// A matrix whose least eigenvalue is `least`, and whose others are at least a tenth.
fn with_least_eigenvalue(n: usize, least: f64) -> Array2<f64> {
    let v = noise(n, 1) / noise(n, 1).pow2().sum().sqrt();
    let across = Array2::<f64>::eye(n) - square(&v);
    across.dot(&covariance(n)).dot(&across) + square(&v) * least
}

fn takes_the_first_that_succeeds<T: Real>() {
    for (way, n) in WAYS {
        let mut matrices = [0.5, -3e-3, -3e-4, -3.0, -0.3].map(|least| with_least_eigenvalue(n, least)).to_vec();
        matrices[3] = with_entry(covariance(n), [n - 2, n - 2], -3.0);
        let a = batch::<T>(&matrices.iter().map(|a| lower_only(a)).collect::<Vec<_>>());
        let found = on(way).jitter(1e-3).tries(4).cholesky_safe(&a).unwrap();
        assert_eq!(found.status, [0, 0, 0, n as i32 - 1, 0], "{way} at {n}");
        assert!(found.jitter[3].to_f64().is_nan() && is_all_nan(&member(&found.factor, 3)), "{way} at {n}");
        for (index, due) in [(0, 0.0), (1, 1e-2), (2, 1e-3), (4, 1.0)] {
            assert_eq!(found.jitter[index], T::from_f64(due), "{way} at {n}");
            let a = &matrices[index] + Array2::<f64>::eye(n) * due;
            let error = residual::<T>(&a, &member(&found.factor, index));
            assert!(error <= 8.0, "{way} at {n}: matrix {index} is off by {error} ε");
        }
    }
}

#[test]
fn each_matrix_gets_the_first_jitter_that_succeeds() {
    takes_the_first_that_succeeds::<f32>();
    takes_the_first_that_succeeds::<f64>();
}

#[test]
fn the_default_follows_each_matrixs_own_diagonal() {
    for (way, n) in WAYS {
        let a = with_least_eigenvalue(n, 0.0);
        let first = f64::from(f32::EPSILON) * a.diag().mean().unwrap();
        let scales = [1e-25, 1e30];
        let matrices = scales.map(|scale| (&a - Array2::<f64>::eye(n) * (300.0 * first)) * scale);
        let spoilt = with_entry(covariance(n), [n - 1, n - 1], f64::INFINITY);
        let upper = batch::<f32>(&[matrices[0].clone(), matrices[1].clone(), spoilt]);
        let found = on(way).upper(true).cholesky_safe(&upper).unwrap();
        assert_eq!(found.status, [0, 0, n as i32], "{way} at {n}");
        for index in 0..2 {
            let jitter = f64::from(found.jitter[index]);
            assert!((jitter / (1000.0 * first * scales[index]) - 1.0).abs() < 1e-4, "{way} at {n}: {jitter:e}");
            let a = &matrices[index] + Array2::<f64>::eye(n) * jitter;
            assert!(residual::<f32>(&a, &member(&found.factor, index).t()) <= 8.0, "{way} at {n}");
        }
    }
}

#[test]
fn with_no_tries_it_is_cholesky() {
    for way in ["cpu", "", "cholesky.method=wavefront"] {
        let a = batch::<f32>(&[covariance(20), with_least_eigenvalue(20, -1e-3)]);
        let (safe, plain) = (on(way).tries(0).cholesky_safe(&a).unwrap(), on(way).cholesky(&a).unwrap());
        assert_eq!((&safe.status, member(&safe.factor, 0)), (&plain.status, member(&plain.factor, 0)));
        assert!(safe.jitter[0] == 0.0 && safe.jitter[1].is_nan() && safe.status[1] > 0, "{way}");
    }
}

#[test]
fn a_rough_attempt_causes_no_jitter() {
    let delicate = square(&(noise(140, 1) + 2.0)) + Array2::<f64>::eye(140) * 1e-4;
    let a = batch::<f32>(&[delicate, with_least_eigenvalue(140, -0.05)]);
    let options = on("cholesky.method=wavefront,cholesky.rough=true,expect=unsplit").precision(Precision::Tf32);
    assert_eq!(options.jitter(0.01).cholesky_safe(&a).unwrap().jitter, [0.0, 0.1]);
}

#[test]
fn it_needs_no_copy_of_the_input_and_on_chip_one_more_launch() {
    let plan = |operation, shape| on("").plan::<f32>(operation, &[Layout::row_major(shape)]).unwrap();
    let [plain, safe] = [Operation::Cholesky, Operation::CholeskySafe].map(|it| plan(it, [640, 512, 512]));
    assert!(safe.workspace_bytes() < plain.workspace_bytes() + (1 << 20));
    assert_eq!(plan(Operation::CholeskySafe, [640, 48, 48]).to_string().matches("blocks of").count(), 2);
}

#[test]
fn empty_matrices_succeed_and_bad_settings_are_refused() {
    for way in ["cpu", ""] {
        let found = on(way).cholesky_safe(&Array3::<f64>::zeros([2, 0, 0])).unwrap();
        assert_eq!((found.jitter, found.status), (vec![0.0; 2], vec![0; 2]));
        for (options, cause) in
            [(on(way).jitter(-1.0), "negative"), (on(way).jitter(1e39), "finite"), (on(way).tries(101), "at most 100")]
        {
            let refusal = options.cholesky_safe(&array![[1.0f32]]);
            assert!(matches!(refusal, Err(Error::Invalid(message)) if message.contains(cause)), "{cause}");
        }
    }
}
