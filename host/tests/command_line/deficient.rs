//! Pivoting, jitter, updates, weights and holes, through the real program.

use crate::folder::{Folder, assert_close};
use ndarray::{Axis, array};
use serde_json::{Value, json};
use std::fs;

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-13, "{found} is not {expected}");
}

#[test]
fn a_permutation_is_written_as_integers_and_the_rank_is_told() {
    let folder = Folder::with(&[("a.csv", "3,6\n4,8\n0,0\n"), ("k.txt", "1 2\n2 4\n")]);
    let text = |name: &str| fs::read(folder.0.path().join(name)).map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(folder.run("qr a.csv --q q.csv --r r.csv --pivot p.csv --positive --max-rank 1", 0).out.contains("rank 1"));
    assert_eq!(text("p.csv").unwrap(), "1\n0\n");
    assert_close(&folder.load("q.csv"), array![[0.6], [0.8], [0.0]], 1e-15);
    assert_close(&folder.load("r.csv"), array![[10.0, 5.0]], 1e-14);
    assert_eq!(folder.run("qr a.csv --r r.csv --pivot p.npy --complete --json", 0).json()["rank"], json!([1]));
    assert_close(&folder.load("r.csv"), array![[-10.0, -5.0], [0.0, 0.0], [0.0, 0.0]], 1e-14);
    assert!(text("p.npy").unwrap().contains("<i8"));

    assert_eq!(folder.run("cholesky k.txt --out l.txt --pivot p.mtx --json", 0).json()["rank"], json!([1]));
    assert_close(&folder.load("l.txt"), array![[2.0, 0.0], [1.0, 0.0]], 1e-15);
    assert!(text("p.mtx").unwrap().ends_with("integer general\n2 1\n1\n0\n"));
    folder.run("cholesky k.txt --out u.txt --pivot p.txt --upper --max-rank 1", 0);
    assert_close(&folder.load("u.txt"), array![[2.0, 1.0]], 1e-15);
    for misuse in ["qr a.csv --max-rank 1", "qr a.csv --pivot p.csv --h h.csv", "qr a.csv --pivot p.csv --rcond 2"] {
        folder.run(misuse, 2);
    }
}

#[test]
fn each_matrix_gets_its_own_jitter_and_status() {
    let folder = Folder::with(&[("tiny.txt", "1e-320\n")]);
    folder
        .save("a.npy", array![[[4.0, 2.0], [2.0, 5.0]], [[1.0, 1.0], [1.0, 1.0]], [[1.0, 2.0], [2.0, 1.0]]].into_dyn());
    folder.save("b.npy", array![8.0, 12.0].into_dyn());
    for command in ["cholesky a.npy", "inverse a.npy", "solve a.npy b.npy"] {
        let found = folder.run(&format!("{command} --out x.npy --jitter auto --json"), 1).json();
        assert_eq!(
            (&found["status"], &found["jitter"]),
            (&json!([0, 0, 2]), &json!([0.0, f64::from(f32::EPSILON), null]))
        );
    }
    assert_close(&folder.load("x.npy").index_axis_move(Axis(0), 0), array![1.0, 2.0], 1e-6);

    folder.save("one.npy", array![[4.0]].into_dyn());
    folder.save("many.npy", array![[[2.0]], [[f32::NAN]]].into_dyn());
    let found = folder.run("solve one.npy many.npy --out x.npy --jitter auto --json", 1).json();
    assert_eq!((&found["status"], &found["jitter"]), (&json!([0, -1]), &json!([0.0, 0.0])));
    assert_eq!(folder.run("inverse tiny.txt --out x.txt --json", 1).json()["status"], json!([-2]));
    assert!(folder.run("cholesky one.npy --out x.npy --jitter some", 2).error.contains("a number, or auto"));
}

#[test]
fn a_factor_is_inverted_updated_and_downdated() {
    let folder = Folder::with(&[("k.txt", "4 2\n2 5\n"), ("l.txt", "3 0\n0 2\n"), ("x.txt", "4\n0\n")]);
    folder.run("inverse k.txt --out i.txt", 0);
    assert_close(&folder.load("i.txt"), array![[5.0, -2.0], [-2.0, 4.0]] / 16.0, 1e-15);
    assert!(!folder.run("update l.txt x.txt --out grown.txt", 0).error.contains("warning"));
    assert_close(&folder.load("grown.txt"), array![[5.0, 0.0], [0.0, 2.0]], 1e-15);
    folder.run("update grown.txt x.txt --out again.txt --downdate", 0);
    assert_close(&folder.load("again.txt"), array![[3.0, 0.0], [0.0, 2.0]], 1e-14);
    assert!(folder.run("update l.txt x.txt --out no.txt --downdate", 1).error.contains("minor of order 1"));
    assert!(folder.run("update k.txt x.txt --out odd.txt", 0).error.contains("upper triangle holds values"));
}

#[test]
fn a_regression_has_standard_errors_unless_its_rank_is_deficient() {
    let folder = Folder::with(&[("t.csv", "x,y,twice\n0,1.5,0\n1,2.5,2\n2,4.5,4\n3,7.5,6\n")]);
    let fit = folder.run("lstsq t.csv --target y --columns x --intercept --json", 0).json();
    assert_near(&fit["r_squared"], 20.0 / 21.0);
    assert_near(&fit["standard_errors"]["x"], 0.1_f64.sqrt());
    assert_near(&fit["standard_errors"]["intercept"], 0.35_f64.sqrt());

    assert!(folder.run("lstsq t.csv --target y --intercept", 1).error.contains("--min-norm"));
    let fit = folder.run("lstsq t.csv --target y --intercept --min-norm --json", 0).json();
    assert_eq!((&fit["rank"], &fit["standard_errors"]), (&json!([2]), &Value::Null));
    assert_near(&fit["coefficients"]["twice"], 0.8);

    // The slope is Sxy / (Sxx + λ), and the line still passes through the means.
    let fit = folder.run("lstsq t.csv --target y --columns x --intercept --ridge 5 --json", 0).json();
    assert_near(&fit["coefficients"]["x"], 1.0);
    assert_near(&fit["coefficients"]["intercept"], 2.5);
    assert!(folder.run("lstsq t.csv --target y --ridge -1", 2).error.contains("at least 0"));
}

#[test]
fn weights_come_from_a_column_or_a_file() {
    let folder = Folder::with(&[
        ("t.csv", "y,count\n1,3\n5,1\n99,0\n"),
        ("a.csv", "1\n1\n1\n"),
        ("b.csv", "1\n5\nnan\n"),
        ("w.csv", "3\n1\n0\n"),
        ("row.txt", "3 1 -1\n"),
        ("short.csv", "3\n1\n"),
    ]);
    let fit = folder.run("lstsq t.csv --target y --intercept --weights Count --json", 0).json();
    assert_near(&fit["coefficients"]["intercept"], 2.0);
    assert_near(&fit["standard_errors"]["intercept"], 3_f64.sqrt());
    assert_near(&fit["r_squared"], 0.0);
    folder.run("lstsq a.csv b.csv --out x.csv --weights w.csv", 0);
    assert_close(&folder.load("x.csv"), array![[2.0]], 1e-14);
    assert!(folder.run("lstsq t.csv --target y --weights row.txt", 1).error.contains("negative weight"));
    assert!(folder.run("lstsq a.csv b.csv --out x.csv --weights short.csv", 2).error.contains("each of the 3 rows"));
    folder.save("batch.npy", array![[1.0, 1.0, 1.0], [1.0, 2.0, 3.0]].into_dyn());
    for file in ["short.csv", "batch.npy"] {
        assert!(
            folder.run(&format!("lstsq t.csv --target y --weights {file}"), 2).error.contains("each of the 3 rows")
        );
    }
    assert!(folder.run("lstsq t.csv --target y --weights mass", 2).error.contains("give one of those to --weights"));
}

#[test]
fn incomplete_rows_are_dropped_as_if_the_file_had_never_held_them() {
    let folder = Folder::with(&[
        ("clean.csv", "x,y,note\n0,1.5,\n1,2.5,\n2,4.5,a\n3,7.5,\n"),
        ("holes.csv", "x,y,note\n0,1.5,\n,9,\n1,2.5\n7,NA,b\n\n2,4.5,a\n#N/A,3,\nnan,1,\n3,7.5,\n8\n"),
        ("a.csv", "1,0\n1,\n1,1\n1,5\n1,2\n"),
        ("b.csv", "1\n9\n3\n\n5\n\n"),
        ("hollow.csv", "x,y\n1,\n,2\n"),
    ]);
    let line = |name| format!("lstsq {name}.csv --target y --columns x --intercept --json");
    assert!(folder.run(&line("holes"), 2).error.contains("give --drop-incomplete"));
    let printed = folder.run(&(line("holes") + " --drop-incomplete"), 0);
    let mut expected = folder.run(&line("clean"), 0).json();
    expected["dropped_rows"] = 5.into();
    assert!(printed.json() == expected && printed.error.contains("dropped 5 incomplete rows"), "{}", printed.out);
    assert!(folder.run(&(line("hollow") + " --drop-incomplete"), 2).error.contains("every row has a hole"));

    folder.run("lstsq a.csv b.csv --out x.csv --drop-incomplete", 0);
    assert_close(&folder.load("x.csv"), array![[1.0], [2.0]], 1e-14);
    folder.save("a.npy", array![[[1.0], [f32::NAN], [1.0]], [[1.0], [1.0], [1.0]]].into_dyn());
    folder.save("b.npy", array![[1.0, 2.0, 5.0], [f32::NAN, 2.0, 6.0]].into_dyn());
    assert_eq!(folder.run("lstsq a.npy b.npy --out x.npy --drop-incomplete --json", 0).json()["dropped_rows"], 2);
    assert_close(&folder.load("x.npy"), array![[3.0], [4.0]], 1e-6);
}

#[test]
#[ignore = "needs the files in TRIFACTOR_DATA"]
fn standard_errors_are_nists_certified_ones() {
    for name in ["Norris", "Pontius", "NoInt1", "Longley", "Wampler3"] {
        let text = fs::read_to_string(format!("{}/nist/{name}.dat", std::env::var("TRIFACTOR_DATA").unwrap())).unwrap();
        let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
        let is_coefficient = |word: &str| word.strip_prefix('B').is_some_and(|index| index.parse::<usize>().is_ok());
        let certified: Vec<_> = lines[..60].iter().filter(|it| it.len() == 3 && is_coefficient(it[0])).collect();
        let mut table = certified.iter().fold("y".to_owned(), |header, words| header + "," + words[0]);
        for words in lines[60..].iter().filter(|words| !words.is_empty()) {
            table += &format!("\n{}", words[0]);
            // With one predictor, Bₖ multiplies its k-th power. With several, it multiplies the k-th of them.
            for k in certified.iter().map(|words| words[0][1..].parse::<usize>().unwrap()) {
                let (base, power) = if words.len() == 2 || k == 0 { (words[1], k as i32) } else { (words[k], 1) };
                table += &format!(",{}", base.parse::<f64>().unwrap().powi(power));
            }
        }
        let columns = Vec::from_iter(certified.iter().map(|words| words[0]).filter(|&name| name != "B0")).join(",");
        let intercept = if certified[0][0] == "B0" { " --intercept" } else { "" };
        let line = format!("lstsq t.csv --target y --columns {columns}{intercept} --json");
        let fit = Folder::with(&[("t.csv", &table)]).run(&line, 0).json();
        let agrees =
            |found: &Value, due: &str| (found.as_f64().unwrap() / due.parse::<f64>().unwrap() - 1.0).abs() < 1e-10;
        for words in certified {
            let found = &fit["standard_errors"][if words[0] == "B0" { "intercept" } else { words[0] }];
            assert!(agrees(found, words[2]), "{name}: {found} for {words:?}");
        }
        let due = lines.iter().find(|words| words.first() == Some(&"R-Squared")).unwrap()[1];
        assert!(agrees(&fit["r_squared"], due), "{name}: {fit}");
    }
}
