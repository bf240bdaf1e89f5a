//! The commands on complex files.

use super::folder::{Folder, assert_close};
use ndarray::{Array, Dimension, array};
use trifactor::Complex;
use trifactor::unstable::formats::Numbers;

/// L·Lᴴ, for L = [[2, 0], [1 + i, 3]].
const HERMITIAN: &str = "%%MatrixMarket matrix array complex hermitian\n2 2\n4 0\n2 2\n11 0\n";
/// The column (3i, 4).
const COLUMN: &str = "%%MatrixMarket matrix array complex general\n2 1\n0 3\n4 0\n";

#[track_caller]
fn assert_holds<D: Dimension>(folder: &Folder, name: &str, real: Array<f64, D>, imaginary: Array<f64, D>) {
    let found = folder.read(name).into_elements::<Complex<f64>>().unwrap();
    assert_close(&found.mapv(|it| it.re), real, 1e-6);
    assert_close(&found.mapv(|it| it.im), imaginary, 1e-6);
}

#[test]
fn factors_are_lapacks() {
    let folder = Folder::with(&[("a.mtx", HERMITIAN), ("column.mtx", COLUMN)]);
    let printed = folder.run("cholesky a.mtx --out l.mtx --json", 0);
    assert_eq!(printed.json()["dtype"], "complex128");
    assert!(!printed.error.contains("warning"), "{}", printed.error);
    assert_holds(&folder, "l.mtx", array![[2.0, 0.0], [1.0, 3.0]], array![[0.0, 0.0], [1.0, 0.0]]);

    folder.run("qr column.mtx --h h.npy --tau tau.npy --dtype complex64", 0);
    assert!(matches!(folder.read("h.npy"), Numbers::C64(_)));
    assert_holds(&folder, "h.npy", array![[-5.0], [10.0 / 17.0]], array![[0.0], [-6.0 / 17.0]]);
    assert_holds(&folder, "tau.npy", array![1.0], array![0.6]);
}

#[test]
fn real_input_is_promoted_and_norms_stay_real() {
    let folder = Folder::with(&[("column.mtx", COLUMN), ("b.csv", "5\n0\n")]);
    let printed = folder.run("lstsq column.mtx b.csv --out x.npy --json", 0);
    assert_holds(&folder, "x.npy", array![[0.0]], array![[-0.6]]);
    assert!((printed.json()["residual_norms"][0].as_f64().unwrap() - 4.0).abs() < 1e-14);
}

#[test]
fn a_complex_symmetric_matrix_is_not_hermitian() {
    let folder = Folder::with(&[("a.mtx", &HERMITIAN.replace("hermitian", "symmetric"))]);
    assert!(folder.run("cholesky a.mtx --out l.npy", 0).error.contains("is not Hermitian"));
}

#[test]
fn what_cannot_be_complex_is_refused_and_nothing_is_written() {
    let folder = Folder::with(&[("a.mtx", HERMITIAN), ("column.mtx", COLUMN), ("table.csv", "x,y\n1,2\n2,3\n")]);
    let before = folder.contents();
    for (line, cause) in [
        ("cholesky a.mtx --out l.csv", "a table holds real numbers"),
        ("cholesky a.mtx --out l.npy --dtype f64", "the array is complex"),
        ("lstsq a.mtx column.mtx --out x.npy --weights column.mtx", "must be real"),
        ("lstsq table.csv --target y --dtype complex128", "tables are real"),
        ("bench qr --dtype complex64", "real matrices"),
        ("--n 8 --dtype complex64", "real matrices"),
    ] {
        let error = folder.run(line, 2).error;
        assert!(error.contains(cause), "{line}: {error}");
    }
    assert_eq!(folder.contents(), before);
}
