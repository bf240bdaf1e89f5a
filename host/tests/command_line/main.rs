//! The commands on files, through the real program.

mod complex;
mod deficient;
mod folder;
#[cfg(target_os = "linux")]
mod process;
mod tables;

use folder::{Folder, Printed, assert_close};
use ndarray::{ArrayD, Axis, Ix2, array};
use serde_json::{Value, json};
use std::fs;
use std::process::Stdio;
use trifactor::unstable::formats::Numbers;

#[test]
fn qr_writes_lapacks_form_in_the_inputs_type() {
    let folder = Folder::with(&[]);
    folder.save("a.npy", array![[[3.0, 1.0], [4.0, 2.0]]].into_dyn());
    let printed = folder.run("qr a.npy --h h.npy --tau tau.npy --r r.csv --json", 0);
    assert_eq!(printed.json(), json!({ "device": "cpu", "dtype": "f32", "shape": [1, 2, 2], "status": [0] }));
    assert!(printed.error.contains("using the cpu"));
    assert!(matches!(folder.read("h.npy"), Numbers::F32(_)));
    assert_close(&folder.load("h.npy"), array![[[-5.0, -2.2], [0.5, 0.4]]], 1e-6);
    assert_close(&folder.load("tau.npy"), array![[1.6, 0.0]], 1e-6);
    assert_close(&folder.load("r.csv"), array![[-5.0, -2.2], [0.0, 0.4]], 1e-6);
}

#[test]
fn qr_gives_explicit_factors_in_every_mode() {
    let folder = Folder::with(&[("a.csv", "3,1\n4,2\n0,0\n")]);
    folder.run("qr a.csv --q q.mtx --r r.tsv --positive", 0);
    assert_close(&folder.load("q.mtx"), array![[0.6, -0.8], [0.8, 0.6], [0.0, 0.0]], 1e-14);
    assert_close(&folder.load("r.tsv"), array![[5.0, 2.2], [0.0, 0.4]], 1e-14);

    folder.run("qr a.csv --q q.npy --r r.npy --complete", 0);
    let [q, r] = ["q.npy", "r.npy"].map(|name| folder.load(name).into_dimensionality::<Ix2>().unwrap());
    assert_eq!(q.dim(), (3, 3));
    assert_close(&folder.load("a.csv"), q.dot(&r), 1e-14);
    folder.run("qr a.csv --r alone.npy --complete", 0);
    assert_close(&folder.load("alone.npy"), r, 1e-14);
}

#[test]
fn an_overflow_and_rows_of_different_scale_are_named() {
    let files =
        [("tiny.csv", "1e-300\n"), ("huge.csv", "1e300\n"), ("a.csv", "4e17,1e17\n1,3\n2,1\n"), ("b.csv", "1\n2\n3\n")];
    let folder = Folder::with(&files);
    for (command, cause) in [
        ("solve tiny.csv huge.csv --out x.csv", "status -2: its result overflows"),
        ("lstsq tiny.csv huge.csv --out x.csv", "status -2: its result overflows"),
        ("lstsq a.csv b.csv --out x.csv", "Rows of very different scale"),
    ] {
        let error = folder.run(command, 1).error;
        assert!(error.contains(cause), "{command}: {error}");
    }
}

#[test]
fn a_failed_matrix_is_named_and_spoils_no_other() {
    let folder = Folder::with(&[]);
    folder.save("a.npy", array![[[4.0, 2.0], [2.0, 5.0]], [[1.0, 1.0], [1.0, 1.0]]].into_dyn());
    let printed = folder.run("cholesky a.npy --out l.npy --json", 1);
    assert_eq!(printed.json()["status"], json!([0, 2]));
    assert!(printed.error.contains("matrix 1 failed with status 2: its leading minor of order 2"), "{}", printed.error);
    let l = folder.load("l.npy");
    assert_close(&l.index_axis(Axis(0), 0).to_owned(), array![[2.0, 0.0], [1.0, 2.0]], 1e-6);
    assert!(l.index_axis(Axis(0), 1).iter().all(|value| value.is_nan()));
    folder.run("cholesky a.npy --out l.npy --jitter 0.01", 0);

    folder.save("nan.npy", array![[1.0, f32::NAN], [2.0, 3.0]].into_dyn());
    assert_eq!(folder.run("qr nan.npy --r r.npy --tau t.npy --json", 1).json()["status"], json!([-1]));
    assert!(folder.load("r.npy").iter().all(|value| value.is_nan()));
}

#[test]
fn cholesky_reads_one_triangle_and_warns_of_the_other() {
    let folder = Folder::with(&[("a.txt", "4 2\n9 5\n"), ("symmetric.txt", "4 2\n2.0000001 5\n")]);
    let warning = folder.run("cholesky a.txt --out u.txt --upper", 0).error;
    assert!(warning.contains("not symmetric: row 2, column 1 is 9.0") && warning.contains("upper"), "{warning}");
    assert_close(&folder.load("u.txt"), array![[2.0, 1.0], [0.0, 2.0]], 1e-15);
    assert!(!folder.run("cholesky symmetric.txt --out l.txt", 0).error.contains("warning"));
}

#[test]
fn a_solution_has_the_axes_of_b_and_the_wider_type() {
    let folder = Folder::with(&[("b.csv", "8\n12\n"), ("wide.csv", "1.0,1.0\n"), ("two.csv", "2\n")]);
    folder.save("a.npy", array![[4.0, 2.0], [2.0, 5.0]].into_dyn());
    folder.save("b.npy", array![8.0, 12.0].into_dyn());
    for command in ["solve", "lstsq"] {
        assert_eq!(folder.run(&format!("{command} a.npy b.npy --out x.npy --json"), 0).json()["dtype"], "f32");
        assert_close(&folder.load("x.npy"), array![1.0, 2.0], 1e-5);
        assert_eq!(folder.run(&format!("{command} a.npy b.csv --out x.npy --json"), 0).json()["dtype"], "f64");
        assert_close(&folder.load("x.npy"), array![[1.0], [2.0]], 1e-14);
    }
    assert_eq!(folder.run("--dtype f32 lstsq wide.csv two.csv --out x.npy --json", 0).json()["dtype"], "f32");
    assert_close(&folder.load("x.npy"), array![[1.0], [1.0]], 1e-6);
}

#[test]
fn a_regression_names_its_coefficients() {
    let table = "Town;x;Y;twice;note\nA;0;1,5;0;\nA;1;2,5;2;n/a\nB;2;4,5;4;\nB;3;7,5;6;late\n";
    let folder = Folder::with(&[("t.csv", table), ("saved.txt", "# x y\n1 2\n2 4\n")]);
    let fit = folder.run("lstsq t.csv --target y --columns x --intercept --json", 0).json();
    let found = [&fit["coefficients"]["intercept"], &fit["coefficients"]["x"], &fit["residual_norm"]];
    assert_close(&ndarray::arr1(&found.map(|value| value.as_f64().unwrap())).into_dyn(), array![1.0, 2.0, 1.0], 1e-14);

    let out = folder.run("lstsq saved.txt --target y", 0).out;
    let (name, value) = out.lines().next().unwrap().split_once(' ').unwrap();
    assert!(name == "x" && (value.trim().parse::<f64>().unwrap() - 2.0).abs() < 1e-14, "{out}");
    assert!(folder.run("lstsq t.csv --target y --columns x,twice", 1).error.contains("column `twice`"));
}

#[test]
fn misuse_gets_one_message_and_touches_no_file() {
    let files = [("a.csv", "4.0,2\n2,5\n"), ("three.csv", "1\n2\n3\n"), ("huge.csv", "1e300\n"), ("old.csv", "kept")];
    let folder = Folder::with(&[&files[..], &[("hole.csv", "x,y\n1,2\n3,\n")]].concat());
    folder.save("batch.npy", ArrayD::ones(vec![2, 1, 1]));
    folder.save("vector.npy", ArrayD::ones(vec![2]));
    let before = folder.contents();
    for (line, cause) in [
        ("qr absent.csv --r old.csv", "absent.csv: "),
        ("qr hole.csv --r old.csv", "hole.csv: line 3, column 2 (`y`): the cell is empty"),
        ("qr vector.npy --r old.csv", "vector.npy: a matrix has two axes"),
        ("qr a.csv --q old.csv --r nowhere/r.csv", "nowhere/r.csv: cannot find its folder"),
        ("qr a.csv --q old.csv --r r.xlsx", "r.xlsx: the extension"),
        ("qr a.csv --q old.csv --r ./old.csv", "two outputs"),
        ("qr a.csv --r a.csv", "overwrite an input"),
        ("qr batch.npy --q q.npy --r old.csv", "old.csv: this format holds one matrix"),
        ("qr huge.csv --r old.csv --dtype f32", "huge.csv: 1e300 is too large for f32"),
        ("qr a.csv --r old.csv --device cuda", "--device cpu"),
        ("solve - - --out old.csv", "only one input can be `-`"),
        ("qr a.csv --q old.csv --r -", "--json and an output cannot share standard output"),
        ("qr - --r old.csv", "standard input: the file holds no numbers"),
        ("qr a.csv --r old.csv --precision half", "split-bf16"),
        ("cholesky three.csv --out old.csv", "three.csv: A must be square"),
        ("cholesky a.csv --out old.csv --jitter nan", "jitter"),
        ("solve a.csv three.csv --out old.csv", "a.csv and three.csv: A is 2 × 2"),
        ("lstsq a.csv a.csv", "--out"),
        ("lstsq a.csv --target y", "--target needs a header"),
        ("lstsq hole.csv --target z", "no column is named `z`; the header has `x`, `y`"),
        ("lstsq hole.csv --target y --columns y", "twice"),
    ] {
        let Printed { out, error } = folder.run(&format!("{line} --json"), 2);
        assert!(out.is_empty() && error.contains(cause) && error.matches("error:").count() == 1, "{line}: {error}");
        assert!(folder.contents() == before, "{line}");
    }
}

#[test]
fn explain_prints_the_launches_and_writes_nothing() {
    let folder = Folder::with(&[("a.csv", "4.0,2\n2,5\n")]);
    assert!(folder.run("cholesky a.csv --out l.csv --device emulator --explain", 0).out.contains("threads"));
    assert_eq!(folder.contents().len(), 1);
}

#[test]
fn qr_of_a_file_is_in_full_precision_and_generated_qr_is_not() {
    let folder = Folder::with(&[]);
    folder.save("a.npy", ArrayD::ones(vec![600, 300]));
    let plan = |line: &str| folder.run(&format!("{line} --device emulator --explain"), 0).out;
    for (line, default, other) in [
        ("qr a.npy", "full", "split-bf16"),
        ("--n 300 --m 600", "split-bf16", "full"),
        ("bench qr --shape 1x600x300", "split-bf16", "full"),
    ] {
        assert_eq!(plan(line), plan(&format!("{line} --precision {default}")));
        assert_ne!(plan(line), plan(&format!("{line} --precision {other}")));
    }
}

#[test]
fn devices_says_why_there_is_no_gpu() {
    let listing = Folder::with(&[]).run("devices --json", 0).json();
    assert_eq!((&listing["device"], &listing["devices"][0]["usable"]), (&json!("cpu"), &json!(false)));
    assert!(!listing["devices"][0]["reason"].as_str().unwrap().is_empty());
}

#[test]
fn a_closed_pipe_loses_neither_the_file_nor_the_exit_code() {
    let folder = Folder::with(&[("good.csv", "4\n"), ("bad.csv", "-4\n")]);
    for (line, exit_code) in [("cholesky bad.csv --out l.csv --json", 1), ("cholesky good.csv --out l.csv", 0)] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        assert_eq!(folder.command(line).stdout(closed()).stderr(closed()).status().unwrap().code(), Some(exit_code));
    }
    assert_close(&folder.load("l.csv"), array![[2.0]], 0.0);
}

#[test]
fn generated_matrices_are_factored_verified_and_timed() {
    let folder = Folder::with(&[]);
    let ratios = |seed: u32| {
        let summary = folder.run(&format!("--n 20 --m 31 --batch 3 --family mixed --seed {seed} --json"), 0).json();
        assert_eq!((&summary["shape"], &summary["status"]), (&json!([3, 31, 20]), &json!([0, 0, 0])));
        assert!(summary["us"].as_f64().unwrap() > 0.0);
        serde_json::from_value::<[f64; 2]>(summary["ratios"].clone()).unwrap()
    };
    assert!(ratios(1).iter().all(|&ratio| 0.0 < ratio && ratio < 1.0));
    assert_eq!(ratios(1), ratios(1));
    assert_ne!(ratios(1), ratios(2));
    assert_eq!(folder.run("--n 0 --json", 0).json()["ratios"], json!([0.0, 0.0]));
    assert!(folder.run("--n 2000000", 2).error.contains("bytes of memory"));
}

#[test]
fn a_benchmark_prints_a_line_for_each_job_and_plots_them() {
    let peer = r#"{"solver": "R&D", "batch": 2, "n": 9, "family": "dense", "us": 1500}
        {"suite": "cholesky", "solver": "R&D", "batch": 1, "n": 5, "family": "dense", "us": 700}
        {"suite": "qr", "solver": "stranger", "batch": 2, "n": 9, "family": "dense", "us": 9000}"#;
    let folder = Folder::with(&[("peer.jsonl", peer)]);
    let printed = folder.run("bench cholesky --shape 2x9x9 --shape 1x5x5 --json --plot a.svg --beside peer.jsonl", 0);
    let rows: Vec<Value> = printed.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(rows.iter().map(|row| &row["n"]).collect::<Vec<_>>(), [9, 5]);
    assert!(rows.iter().all(|row| row["ratios"][0].as_f64().unwrap() < 1.0));
    let plot = fs::read_to_string(folder.0.path().join("a.svg")).unwrap();
    assert!(plot.contains(">2 × 9<") && plot.contains(">R&amp;D<") && plot.matches("<circle").count() == 2 + 4);
    assert!(!plot.contains("stranger"));

    let job = &folder.run("bench everyday --job 8 --shape 3x8x2 --json", 0).json()["job"];
    assert_eq!(job, &json!(["lstsq", "float32", 3, 8, 2, 1, "per-voxel fits"]));
    for misuse in ["qr --n 33", "qr --job 12", "cholesky --shape 1x2x3", "qr --plot absent/a.svg", "qr --plot a.png"] {
        assert!(folder.run(&format!("bench {misuse} --json"), 2).out.is_empty());
    }
}

#[test]
fn check_runs_the_chosen_cases_and_names_those_that_fail() {
    let folder = Folder::with(&[]);
    let line = "check --device emulator --only last-axis --dtype f64 --json";
    assert_eq!(folder.run(line, 0).json(), json!({ "device": "emulator", "cases": 1, "failed": [] }));
    assert_eq!(folder.run(&format!("{line} --tune memory=1"), 1).json()["failed"], json!(["known/f64/last-axis"]));
}

#[test]
fn bench_lists_the_switches_of_kernels() {
    let folder = Folder::with(&[]);
    let out = folder.run("bench switches --explain --device emulator --dtype f64 --json", 0).out;
    let rows: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let off_chip =
        rows.iter().find(|row| row["task"] == "cholesky" && row["kernels"][0][0] == "cholesky_resident_64_f64");
    assert_eq!(off_chip.unwrap()["jobs"], json!(["4096x64x64", "3970x65x65"]));
    assert!(folder.run("bench switches", 2).error.contains("no kernels"));
}
