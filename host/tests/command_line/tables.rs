//! Which columns of a table a regression fits, and what the program advises when it refuses one.

use crate::folder::Folder;

/// Fits `table`, asserts that it gives just these coefficients, and returns standard error.
#[track_caller]
fn assert_fits(table: &str, flags: &str, expected: &[(&str, f64)]) -> String {
    let printed = Folder::with(&[("t.csv", table)]).run(&format!("lstsq t.csv --json {flags}"), 0);
    let found = printed.json()["coefficients"].as_object().unwrap().clone();
    let is_right = |&(name, value): &(&str, f64)| (found[name].as_f64().unwrap() - value).abs() < 1e-12;
    assert!(found.len() == expected.len() && expected.iter().all(is_right), "{table:?} gave {found:?}");
    printed.error
}

#[test]
fn an_index_is_no_predictor() {
    for name in ["rownames", "row.names", "Unnamed: 0", "...1", "\"Row.names\""] {
        let table = format!("{name},x,y\n1,3,6\n2,8,16\n3,4,8\n");
        let error = assert_fits(&table, "--target y", &[("x", 2.0)]);
        assert!(error.contains("skipped the row labels") && !error.contains("warning"), "{error}");
    }
    let table = "rownames,x,y\n1,3,7\n2,8,18\n3,4,11\n";
    assert_fits(table, "--target y --columns rownames,x", &[("rownames", 1.0), ("x", 2.0)]);
    let error = assert_fits("x,rownames,y\n3,5,6\n8,2,16\n", "--target y", &[("rownames", 0.0), ("x", 2.0)]);
    assert!(error.contains("warning: `rownames` is fitted"), "{error}");
}

#[test]
fn a_first_column_that_counts_the_rows_is_fitted_with_a_warning() {
    let both = [("id", 0.0), ("x", 2.0)];
    for table in
        ["id,x,y\n1,3,6\n2,8,16\n3,4,8\n", "id,x,y\n0,3,6\n1,8,16\n2,4,8\n", ",id,x,y\n0,1,3,6\n1,2,8,16\n2,3,4,8\n"]
    {
        let error = assert_fits(table, "--target y", &both);
        assert!(error.contains("warning: `id` is fitted") && error.contains("--columns"), "{error}");
        assert!(!assert_fits(table, "--target y --columns id,x", &both).contains("warning"));
    }
    assert!(
        !assert_fits("id,x,y\n1,3,6\n2,8,16\n3,4,8\n", "--target y --row-labels yes", &both[1..]).contains("warning")
    );
    assert!(!assert_fits("id,x,y\n1,3,6\n2,8,16\n4,4,8\n", "--target y", &both).contains("warning"));
    assert!(!assert_fits("y,x\n1,2\n2,4\n3,6\n", "--target y", &[("x", 0.5)]).contains("warning"));
}

#[test]
fn a_row_that_holds_the_target_is_the_header() {
    for table in [
        "name,1940,1945\na,3,6\nb,8,16\n",
        "Census\nRows:,2\nname,1940,1945\n,k,k\na,3,6\nb,8,16\n",
        "town,people,people\nname,1940,1945\na,3,6\nb,8,16\n",
        ",1940,1945\na,3,6\nb,8,16\n",
        "\"1940\" \"1945\"\n\"a\" 3 6\n\"b\" 8 16\n",
        "# 1940 1945\n3 6\n8 16\n",
        "name;1940;1945\na;3,5;7\nb;972,5;1945\n",
    ] {
        assert!(!assert_fits(table, "--target 1945", &[("1940", 2.0)]).contains("warning"), "{table}");
    }
    assert_fits("y,1940\n6,3\n16,8\n", "--target Y", &[("1940", 2.0)]);
    assert_fits("true,guess\nTrue,True\nFalse,False\nTrue,True\n", "--target guess", &[("true", 1.0)]);
    assert!(assert_fits("1940,1945\n3,6\n8,16\n", "--target 1945", &[("1940", 2.0)]).contains("warning: line 1"));

    // A value that happens to spell the target is still a value.
    let folder = Folder::with(&[("named.csv", "x,y\n1,2\n3,4\n"), ("bare.csv", "1,2\n3,4\n5,6\n")]);
    assert!(folder.run("lstsq named.csv --target 2", 2).error.contains("no column is named `2`"));
    assert!(folder.run("lstsq bare.csv --target 4", 2).error.contains("--target needs a header"));
}

#[test]
fn a_refusal_names_a_flag_that_helps() {
    for (table, line, flag, value) in [
        ("x,kind,y\n3,a,6\n8,a,16\n", "lstsq t.csv --target y", "--columns", "x"),
        ("x,z,y\n3,1,6\n8,NA,16\n", "lstsq t.csv --target y", "--columns", "x"),
        ("x,z,y\n3,1,6\n8,,16\n", "lstsq t.csv --target y", "--columns", "x"),
        ("id,x\n7,3\n7b,8\n", "qr t.csv", "--row-labels", "yes"),
        ("day,x\n2024-01-01,3\n2024-01-02,8\n", "qr t.csv", "--row-labels", "yes"),
        ("rownames\n1\n2\n", "qr t.csv", "--row-labels", "no"),
        ("name,1940,1945\na,3,6\nb,8,16\n", "qr t.csv", "--header", "yes"),
        ("1:2\n3:4\n", "qr t.csv", "--delimiter", ":"),
        ("1,234\t5\n6\t7\n", "qr t.csv", "--decimal", "point"),
        ("1e300\n", "qr t.csv", "--dtype", "f64"),
        ("id,a,b\n7,4,2\n9,2,5\n", "cholesky t.csv --out l.csv", "--row-labels", "yes"),
        ("10,20\n4,2\n2,5\n", "cholesky t.csv --out l.csv", "--header", "yes"),
    ] {
        let folder = Folder::with(&[("t.csv", table)]);
        let error = folder.run(&if flag == "--dtype" { format!("{line} --dtype f32") } else { line.into() }, 2).error;
        assert!(error.lines().last().unwrap().contains(flag), "{table:?}: {error}");
        folder.run(&format!("{line} {flag} {value}"), 0);
    }
}

#[test]
fn the_readmes_regression_draws_no_warning() {
    let command = include_str!("../../../README.md").lines().find_map(|line| line.strip_prefix("$ printf '")).unwrap();
    let table = command.split('\'').next().unwrap().replace("\\n", "\n");
    let error = Folder::with(&[("data.csv", &table)]).run("lstsq data.csv --target y --intercept", 0).error;
    assert!(!error.contains("warning"), "{error}");
}
