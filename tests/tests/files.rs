//! The readers and writers: files as people save them, files that must be refused, and damaged bytes.

use ndarray::{Array2, ArrayD, IxDyn, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;
use trifactor::Complex;
use trifactor::unstable::formats::{self, Decimal, Numbers, Outputs, Reading, TableOptions};

fn read_with(name: &str, bytes: impl AsRef<[u8]>, options: &TableOptions) -> Result<Reading<Numbers>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    formats::read(&path, options).map_err(|error| format!("{error:#}"))
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Reading<Numbers>, String> {
    read_with(name, bytes, &TableOptions::default())
}

/// Asserts that the file gives `expected`, with a note that contains `said`.
#[track_caller]
fn assert_reads(name: &str, text: &str, options: &TableOptions, expected: &Array2<f64>, said: &str) {
    let reading = read_with(name, text, options).unwrap_or_else(|error| panic!("{text:?} was refused: {error}"));
    let notes = reading.notes.join("\n");
    assert_eq!(reading.contents, Numbers::F64(expected.clone().into_dyn()), "{text:?}: {notes}");
    assert!(notes.contains(said), "{text:?} gave the notes {notes:?}");
    assert_eq!(notes.contains("warning"), said.contains("warning"), "{text:?} gave the notes {notes:?}");
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let shown = String::from_utf8_lossy(bytes.as_ref());
    match read(name, &bytes) {
        Ok(reading) => panic!("{shown:?} was read as {reading:?}"),
        Err(error) => assert!(error.contains(name) && error.contains(cause), "{shown:?} gave {error:?}"),
    }
}

#[test]
fn tables_as_people_save_them_read_like_a_clean_one() {
    let expected = array![[1.5, -2.0], [3.0, 4000.25], [5.0, 0.006]];
    for (text, said) in [
        ("1.5,-2\n3,4000.25\n5,6e-3\n", "read 3 × 2, separated by commas"),
        ("\u{feff}1.5,-2\r\n3,4000.25\r\n5,6e-3", ""),
        ("1.5,-2\r3,4000.25\r5,6D-03\r", ""),
        ("1.5;-2\n3;4000.25\n5;.006\n", "semicolons"),
        ("1,5;-2\n3;4000,25\n5;6,0E-03\n", "decimal commas"),
        ("1,5\t−2\n3\t4 000,25\n5\t0,006\n", "tabs, with decimal commas"),
        ("1,5 -2\n3 4000,25\n5 0,006\n", "spaces, with decimal commas"),
        ("\"1,5\",-2\n3,\"4000,25\"\n5,\"0,006\"\n", "commas, with decimal commas"),
        ("1.5,-2\n3,\"4,000.25\"\n5,0.006\n", "warning: line 2, column 2: `4,000.25` was read as 4000.25"),
        ("  1.5   -2\n \t3\t 4000.25 # checked\n  +5    0.006  \n", "spaces"),
        ("\"1.5\", \"-2\"\n\"3\", \"4000.25\"\n\"5\", \"0.006\"\n", ""),
        ("1.5,-2,\n\n3,4000.25,\n,,\n5,0.006,\n,,\n \n", "2 empty rows, the first on line 2"),
        ("# made today\n1.5,-2\n#9,9\n3,4000.25\n% done\n5,0.006\n", "3 comments"),
        ("```csv\nx,y\n1.5,-2\n3,4000.25\n5,0.006\n```\n", "header on line 2"),
        ("Results,\n,\nx,y\nm,kg\n1.5,-2\n3,4000.25\n5,0.006\n", "text on line 1: `Results,`"),
        ("Rows:,3\nSaved,2024-01-02\nx,inf\n1.5,-2\n3,4000.25\n5,0.006\n", "header on line 3"),
        ("Run 5 of 7\n1.5 -2\n3 4000.25\n5 0.006\n", "text on line 1"),
        ("sep=;\n\"two\nlines\";y\n1.5;-2\n3;4000.25\n5;0.006\n", "header on line 2"),
        (",,\n,x,y\n,1.5,-2\n,3,4000.25\n,5,0.006\n", "empty columns"),
        (",x,y\n0,1.5,-2\n1,3,4000.25\n2,5,0.006\n", "row labels in column 1"),
        (" 0 1\n0 1.5 -2\n1 3 4000.25\n2 5 0.006\n", "row labels"),
        ("     x     y\n0  1.5  -2\n1  3  4000.25\n2  5  0.006\n", "row labels"),
        (",x,y\na,1.5,-2\nb,3,4000.25\nc,5,0.006\nTotal,9.5,3998.26\n", "sums the others"),
        (",0,1\n0,1.5,-2\n1,3,4000.25\n2,5,0.006\n", "row labels"),
        (",x,y\n2024-01-01,1.5,-2\n2024-01-02,3,4000.25\n2024-01-05,5,0.006\n", "row labels"),
        ("\"\";\"x\";\"y\"\n\"1\";1,5;-2\n\"2\";3;4000,25\n\"3\";5;0,006\n", "row labels"),
        ("\"x\" \"y\"\n\"2\" 1.5 -2\n\"7\" 3 4000.25\n\"9\" 5 0.006\n", "row labels"),
        ("x\ty\na\t1.5\t-2\nb\t3\t4000.25\nc\t5\t0.006\n", "row labels"),
        ("rownames,x,y\n7,1.5,-2\n2,3,4000.25\n2,5,0.006\n", "row labels"),
        ("Row.names;x;y\n;m;kg\n1;1,5;-2\n2;3;4000,25\n3;5;0,006\n", "row labels"),
        ("Unnamed: 0,0,1\n4,1.5,-2\n9,3,4000.25\n1,5,0.006\n", "row labels"),
        ("...1\tx\ty\n1\t1.5\t-2\n2\t3\t4000.25\n3\t5\t0.006\n", "row labels"),
        ("# rownames x y\n1 1.5 -2\n2 3 4000.25\n3 5 0.006\n", "row labels"),
        ("True,False\n1.5,-2\n3,4000.25\n5,0.006\n", "header on line 1"),
        ("word,true,y\nthe,1.5,-2\ntrue,3,4000.25\nfalse,5,0.006\n", "row labels"),
        ("%%MatrixMarket matrix array real general\n3 2\n1.5\n3\n5\n-2\n4000.25\n6e-3\n", ""),
        ("site,x,y\nOslo,1.5,-2\n\"Paris, TX\",3,4000.25\nTotal,5,0.006\n", "warning: the last row, `Total`"),
    ] {
        assert_reads("a.CSV", text, &TableOptions::default(), &expected, said);
    }
    let wide = ("\"1.25\",".repeat(999) + "\"1.25\"\n").repeat(3);
    assert_reads("a.csv", &wide, &TableOptions::default(), &Array2::from_elem((3, 1000), 1.25), "commas");
    let utf16: Vec<u8> = "\u{feff}é\ty\r\n1.5\t-2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], b"\xe9;y\n1,5;-2\n"] {
        assert_eq!(read("a.txt", bytes).unwrap().contents, Numbers::F64(array![[1.5, -2.0]].into_dyn()));
    }
}

#[test]
fn booleans_are_ones_and_zeros() {
    let expected = array![[1.0, 0.0], [0.0, 0.0]];
    for text in [
        "True,False\nFalse,False\n",
        "a,b\nTRUE,false\nfalse,fAlSe\n",
        "a;b\ntrue;0,0\nfalse;0,0\n",
        "name,a,b\nAda,True,False\nBo,False,False\n",
        ",a,b\n0,True,False\n1,False,False\n",
        "\"a\" \"b\"\n\"1\" TRUE FALSE\n\"2\" FALSE FALSE\n",
    ] {
        assert_reads("a.csv", text, &TableOptions::default(), &expected, "");
    }
    assert_reads("a.csv", "a,b\nTrue,False\n", &TableOptions::default(), &array![[1.0, 0.0]], "header on line 1");
    assert_reads("a.csv", ",n\nFalse,4\nTrue,7\n", &TableOptions::default(), &array![[4.0], [7.0]], "row labels");
}

#[test]
fn a_doubt_gets_a_warning_and_its_flag_settles_it() {
    let unsettled = TableOptions::default;
    let check = |text, options: TableOptions, expected, said| assert_reads("a.csv", text, &options, &expected, said);
    let comma = || TableOptions { decimal: Some(Decimal::Comma), ..unsettled() };
    let header = |header| TableOptions { header: Some(header), ..unsettled() };
    let labels = |labels| TableOptions { row_labels: Some(labels), ..unsettled() };

    check("0,1\n5.5,6\n", unsettled(), array![[0.0, 1.0], [5.5, 6.0]], "warning: line 1 was read as numbers");
    check("0,1\n5.5,6\n", header(true), array![[5.5, 6.0]], "header on line 1");
    check("0,1\n5.5,6\n", header(false), array![[0.0, 1.0], [5.5, 6.0]], "");
    check("1,5\n2,25\n", unsettled(), array![[1.0, 5.0], [2.0, 25.0]], "warning: if this is one column");
    check("y\n1,5\n2,25\n", unsettled(), array![[1.0, 5.0], [2.0, 25.0]], "warning: if this is one column");
    check("y\n1,5\n2\n2,25\n", comma(), array![[1.5], [2.0], [2.25]], "");
    check("1,234;2\n", unsettled(), array![[1.234, 2.0]], "warning: line 1, column 1");
    check("1.234;2\n", comma(), array![[1234.0, 2.0]], "");
    check(",x\n2,1.5\n7,3\n", labels(true), array![[1.5], [3.0]], "row labels");
    check(",x\n2,1.5\n7,3\n", labels(false), array![[2.0, 1.5], [7.0, 3.0]], "");
    check("rownames,x\n2,1.5\n7,3\n", labels(false), array![[2.0, 1.5], [7.0, 3.0]], "");
    check("a,1.5\nb,3\n", labels(true), array![[1.5], [3.0]], "row labels");
    check("net income\n1\n2\n", unsettled(), array![[1.0], [2.0]], "header on line 1");
    check("name,x\nRun 1,5\nRun 2,7\n", unsettled(), array![[5.0], [7.0]], "row labels");
    check("a, b\n1,2,3.5\n", header(false), array![[1.0, 2.0, 3.5]], "text on line 1");
}

#[test]
fn a_table_with_a_hole_or_two_meanings_is_refused() {
    for (text, cause) in [
        ("", "holds no numbers"),
        ("x,y\n", "holds no numbers"),
        ("x,y\n1,2\n3,\n", "line 3, column 2 (`y`): the cell is empty"),
        ("1,2\r\n\r\n,4\r\n", "line 3, column 1: the cell is empty"),
        ("1,2\r3,4\r5,x\r", "line 3, column 2: `x` is not a number"),
        (",2,3\n4,5,6\n7,8,9\n", "line 1, column 1: the cell is empty"),
        ("1\t\t3\n4\t\t6\n", "line 1, column 2: the cell is empty"),
        ("x,y,z\n1,2,\n4,5,\n", "line 2, column 3 (`z`)"),
        ("x\n1\n\"\"\n3\n", "line 3, column 1 (`x`): the cell is empty"),
        ("NA\n1\n2\n", "line 1, column 1: the value is missing"),
        ("x,y\nNA,NA\n1,2\n", "line 2, column 1 (`x`): the value is missing"),
        ("x,y\n#DIV/0!,2\n3,4\n", "line 2, column 1 (`x`): the value is missing"),
        (",x,y\na,,\nb,3,4\nc,5,6\n", "line 2"),
        ("x,y\nabout 1,2\n3,4\n5,6\n", "line 2, column 1 (`x`): `about 1` is not a number"),
        ("about 1\t2\n3\t4\n5\t6\n", "line 1, column 1"),
        ("\"1,5\", \"2,5\"\n\"3,5\", \"4,5\"\n", "line 1, column 2"),
        ("one,2\n3,4\n5,6\n", "line 1, column 1"),
        ("x,y\n$1,2\n$3,4\n", "`$1` is not a number"),
        ("1,2\n3\n5,6\n", "line 2, column 2: a value is missing"),
        ("1 2\n3 4 5\n6 7\n", "line 2, column 3: a value is left over"),
        ("x,y\n1,5,2,5\n", "line 1 names 2 columns, but line 2 has 4 values"),
        ("1.5;2\n3,5;4\n", "line 2, column 1: `3,5` is not a number with a decimal point"),
        ("1,234\t5\n6\t7\n", "could be decimal or separate thousands"),
        (",x\n2,1.5\n7,3\n", "--row-labels"),
        ("My data\n1 2 3\n2 5 6\n", "--row-labels"),
        ("1,2\n3,1e999\n", "line 2, column 2: `1e999` is out of range"),
        ("x;y\n1,5;-1,0D+310\n", "`-1,0D+310` is out of range"),
        ("name,x\na,1E310\nb,2\n", "line 2, column 2 (`x`): `1E310` is out of range"),
        ("x,y\nmaybe,True\nFalse,True\nFalse,True\n", "line 2, column 1 (`x`): `maybe` is not a number"),
        (",1.5\nTrue,2\nFalse,3\n", "line 1, column 1: the cell is empty"),
        ("1,2\n3,1+2j\n", "`1+2j` is not a number"),
        ("1,2\n# a,\"b\n3,4\n5,6\n", "line 2: a quotation mark is not closed"),
        ("x,y\n1,2\nx,y\n3,4\n", "line 3, column 1"),
    ] {
        assert_refused("a.csv", text, cause);
    }
    assert_refused("a.xlsx", "1", "the extension must be");
    assert_refused("a.csv", "1,2.5\n".repeat(3000) + "1,2,3\n", "line 3001, column 3");
}

fn market(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {kind}\n% a comment\n{body}")
}

#[test]
fn every_form_of_matrix_market_is_read() {
    for (kind, body, expected) in [
        ("array real general", "2 3\n1\n2\n3\n4\n5\n6\n", array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]),
        ("array integer symmetric", "2 2\r\n1\r\n2\r\n3\r\n", array![[1.0, 2.0], [2.0, 3.0]]),
        ("array real skew-symmetric", "3 3\n1\n2\n3", array![[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]]),
        ("Coordinate Real General", "\n 1\t2 1\n 1  2  .25D+01\n\n", array![[0.0, 2.5]]),
        ("coordinate pattern symmetric", "2 2 2\n2 1\n2 2\n", array![[0.0, 1.0], [1.0, 1.0]]),
        ("coordinate real symmetric", "2 2 1\n1 2 7\n", array![[0.0, 7.0], [7.0, 0.0]]),
        ("coordinate integer skew-symmetric", "2 2 1\n2 1 4\n", array![[0.0, -4.0], [4.0, 0.0]]),
    ] {
        assert_reads("a.mtx", &market(kind, body), &TableOptions::default(), &expected, "");
    }
    let repeated = market("coordinate real general", "1 1 2\n1 1 2\n1 1 3\n");
    assert_reads("a.mtx", &repeated, &TableOptions::default(), &array![[5.0]], "warning: entries at the same place");
}

#[test]
fn complex_matrix_market_files_of_each_symmetry_are_read() {
    let (z, w, zero) = (Complex::new(1.0, 2.0), Complex::new(3.0, -4.5), Complex::ZERO);
    for (kind, body, expected) in [
        ("array complex general", "2 2\n1 2\n3 -4.5\n0 0\n1 2\n", array![[z, zero], [w, z]]),
        ("array complex hermitian", "2 2\n0 0\n3 -4.5\n0 0\n", array![[zero, w.conj()], [w, zero]]),
        ("coordinate complex hermitian", "2 2 1\n1 2 3 -4.5\n", array![[zero, w], [w.conj(), zero]]),
        ("coordinate complex symmetric", "2 2 2\n1 1 1 2\n2 1 3 -45D-1\n", array![[z, w], [w, zero]]),
        ("coordinate complex skew-symmetric", "2 2 1\n2 1 3 -4.5\n", array![[zero, -w], [w, zero]]),
    ] {
        assert_eq!(read("a.mtx", market(kind, body)).unwrap().contents, Numbers::C128(expected.into_dyn()), "{kind}");
    }
}

#[test]
fn a_faulty_matrix_market_file_is_refused() {
    for (kind, body, cause) in [
        ("coordinate complex general", "1 1 1\n1 1 1\n", "line 4: the entry has no imaginary part"),
        ("array complex general", "1 1\n1 2 3\n", "line 4: `3` follows the entry"),
        ("coordinate complex hermitian", "2 2 2\n2 1 5 1\n1 2 5 -1\n", "line 5: the entry's mirror image"),
        ("coordinate real general", "2 2 3\n1 1 1\n", "truncated: line 3 declares 3 entries, and 1 follow"),
        ("coordinate real general", "2 2 1\n1 1 1\n2 2 1\n", "line 5: there are more entries"),
        ("coordinate real general", "2 2 1\n0 1 1\n", "line 4: the row `0` is not a whole number from 1 to 2"),
        ("coordinate real general", "2 2 1\n1 1 1,5\n", "line 4: the value `1,5` is not a number"),
        ("array real general", "1 1\n1E310\n", "line 4: `1E310` is out of range"),
        ("coordinate real general", "1 1 1\n1 1 -.1D+999\n", "line 4: `-.1D+999` is out of range"),
        ("coordinate real general", "1 1 2\n1 1 1e308\n1 1 1e308\n", "line 5: the sum of the entries"),
        ("coordinate real general", "9000000 9000000 1\n1 1 1\n", "need 648000000000000 bytes"),
        ("coordinate real symmetric", "2 2 2\n2 1 5\n1 2 5\n", "line 5: the entry's mirror image"),
        ("coordinate real symmetric", "2 3 0\n", "cannot be symmetric"),
        ("array real general", "2 2\n1 2\n3 4\n", "line 4: `2` follows the entry"),
    ] {
        assert_refused("a.mtx", market(kind, body), cause);
    }
    assert_refused("a.mtx", "2 2\n", "line 1: expected a banner");
}

/// A `.npy` file of version 1, put together without the library under test.
fn npy(element: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{element}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn npy_files_of_any_order_and_real_type_are_read() {
    let contents = |bytes| read("a.npy", bytes).unwrap().contents;
    let by_columns = array![[[1.0, 3.0], [-2.0, 4.0]]].into_dyn();
    assert_eq!(contents(npy(">i2", "True", "(1, 2, 2)", &[0, 1, 255, 254, 0, 3, 0, 4])), Numbers::F64(by_columns));
    assert_eq!(contents(npy("<f2", "False", "(1,)", &[0x00, 0x3e])), Numbers::F32(array![1.5].into_dyn()));
    assert_eq!(contents(npy(">f4", "False", "(1,)", &2.5f32.to_be_bytes())), Numbers::F32(array![2.5].into_dyn()));
    assert_eq!(contents(npy("|u1", "False", "(1,)", &[200])), Numbers::F64(array![200.0].into_dyn()));
    assert_eq!(contents(npy("=f4", "False", "(1,)", &2.5f32.to_ne_bytes())), Numbers::F32(array![2.5].into_dyn()));
}

#[test]
fn complex_npy_files_keep_their_type() {
    let by_columns = npy(">c8", "True", "(2, 2)", &[1., 2., 3., 4., 5., 6., 7., 8.].map(f32::to_be_bytes).concat());
    let expected = array![[1.0, 5.0], [3.0, 7.0]].mapv(|re| Complex::new(re, re + 1.0));
    assert_eq!(read("a.npy", by_columns).unwrap().contents, Numbers::C64(expected.into_dyn()));
    let double = npy("<c16", "False", "(1,)", &[0.1, -0.2].map(f64::to_le_bytes).concat());
    assert_eq!(read("a.npy", double).unwrap().contents, Numbers::C128(array![Complex::new(0.1, -0.2)].into_dyn()));
}

#[test]
fn npy_headers_of_python_2_are_read() {
    let expected = Numbers::F64(array![[1.0, 2.0], [3.0, 4.0]].into_dyn());
    assert_eq!(read("a.npy", npy("|u1", "False", "(2L, 2L)", &[1, 2, 3, 4])).unwrap().contents, expected);
    let header = b"{u'descr': u'|u1', u'fortran_order': False, u'shape': (2L,2L,)}\n";
    let version_2 = [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header, &[1, 2, 3, 4]].concat();
    assert_eq!(read("a.npy", version_2).unwrap().contents, expected);
}

#[test]
fn a_faulty_npy_file_is_refused() {
    assert_refused("a.npy", npy("<f4", "False", "(2, 2)", &[0; 15]), "truncated");
    assert_refused("a.npy", npy("<f4", "False", "(2, 2)", &[0; 17]), "longer than one array");
    assert_refused("a.npy", npy("<f8", "False", "(4294967296, 4294967296, 4)", &[]), "truncated");
    assert_refused("a.npy", npy("<f8", "False", "(4294967296, 4294967296, 0)", &[]), "too large");
    assert_refused("a.npy", npy("<c32", "False", "(1, 1)", &[0; 32]), "not supported");
    assert_refused("a.npy", npy("|O", "False", "(1, 1)", &[0; 8]), "does not hold numbers");
    assert_refused("a.npy", npy("<U1", "False", "(1, 1)", &[0; 4]), "not supported");
    assert_refused("a.npy", &npy("<f4", "False", "(1,)", &[])[..20], "truncated inside its header");
    assert_refused("a.npy", "1,2\n3,4\n", "not a .npy file");
    assert_refused("a.npy", "PK\x03\x04", ".npz archive");
    assert_refused("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "header is damaged");
    assert_refused("a.csv", npy("<f4", "False", "(1,)", &[0; 4]), "NumPy array");
}

#[test]
fn outputs_that_cannot_all_be_placed_leave_things_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new, blocked] = ["old.csv", "new.csv", "blocked.csv"].map(|name| folder.path().join(name));
    fs::write(&old, "precious").unwrap();
    let mut outputs = Outputs::default();
    for path in [&old, &new, &blocked] {
        outputs.stage(path, array![1.0].view().into_dyn()).unwrap();
    }
    fs::create_dir(&blocked).unwrap();
    assert!(outputs.commit().is_err());
    assert_eq!(fs::read_to_string(&old).unwrap(), "precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

/// The bytes that `array` is written as.
fn written(name: &str, array: &Numbers) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    let mut outputs = Outputs::default();
    match array {
        Numbers::F32(array) => outputs.stage(&path, array.view()).unwrap(),
        Numbers::F64(array) => outputs.stage(&path, array.view()).unwrap(),
        Numbers::C64(array) => outputs.stage(&path, array.view()).unwrap(),
        Numbers::C128(array) => outputs.stage(&path, array.view()).unwrap(),
    }
    outputs.commit().unwrap();
    fs::read(path).unwrap()
}

/// Arrays of either type, with subnormals, infinities, NaNs and whole numbers among their values.
fn arrays(shapes: impl Strategy<Value = Vec<usize>>) -> impl Strategy<Value = Numbers> {
    (shapes, any::<bool>()).prop_flat_map(|(shape, single)| {
        let value = prop_oneof![prop::num::f64::ANY, -1e4..1e4, (-3..2000).prop_map(f64::from)];
        prop::collection::vec(value, shape.iter().product::<usize>()).prop_map(move |values| {
            let array = ArrayD::from_shape_vec(IxDyn(&shape), values).unwrap();
            if single { Numbers::F32(array.mapv(|value| value as f32)) } else { Numbers::F64(array) }
        })
    })
}

fn matrices() -> impl Strategy<Value = Numbers> {
    arrays(prop::collection::vec(1..6usize, 2))
}

fn names() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec!["a.npy", "a.mtx", "a.csv", "a.tsv", "a.txt"])
}

fn bits(array: Numbers) -> ArrayD<u64> {
    array.into_elements::<f64>().unwrap().mapv(|value| if value.is_nan() { u64::MAX } else { value.to_bits() })
}

fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_matrix_reads_back_exactly(name in names(), matrix in matrices()) {
        prop_assert_eq!(bits(read(name, written(name, &matrix)).unwrap().contents), bits(matrix));
    }

    #[test]
    fn a_complex_matrix_reads_back_exactly(name in "a\\.(npy|mtx)", parts in matrices()) {
        let parts = parts.into_elements::<f64>().unwrap();
        let matrix = parts.mapv(|part| Complex::new(part, -part / 3.0));
        let found = read(&name, written(&name, &Numbers::C128(matrix.clone()))).unwrap().contents;
        let found = found.into_elements::<Complex<f64>>().unwrap();
        for part in [|it: Complex<f64>| it.re, |it: Complex<f64>| it.im] {
            prop_assert_eq!(bits(Numbers::F64(found.mapv(part))), bits(Numbers::F64(matrix.mapv(part))));
        }
    }

    #[test]
    fn a_batch_keeps_its_axes_and_type(batch in arrays(prop::collection::vec(0..4usize, 1..5))) {
        let contents = read("a.npy", written("a.npy", &batch)).unwrap().contents;
        prop_assert_eq!(std::mem::discriminant(&contents), std::mem::discriminant(&batch));
        prop_assert_eq!(bits(contents), bits(batch));
    }

    #[test]
    fn a_truncated_npy_file_is_refused(matrix in matrices(), end: prop::sample::Index) {
        let bytes = written("a.npy", &matrix);
        prop_assert!(read("a.npy", &bytes[..end.index(bytes.len())]).is_err());
    }

    #[test]
    fn a_hole_anywhere_is_named(rows in 3..8usize, columns in 2..6usize, place: prop::sample::Index, delimiter in "[,;\t]") {
        let hole = place.index(rows * columns);
        let cell = |index| if index == hole { String::new() } else { format!("{index}.5") };
        let row = |row| (row * columns..(row + 1) * columns).map(cell).collect::<Vec<_>>().join(&delimiter) + "\n";
        let place = format!("line {}, column {}", hole / columns + 1, hole % columns + 1);
        assert_refused("a.csv", (0..rows).map(row).collect::<String>(), &place);
    }

    /// Damage can leave a valid file, so the claim is only that a refusal is one line that names the file.
    #[test]
    fn damaged_bytes_never_cause_a_panic(
        name in names(),
        matrix in matrices(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>(), 0..3usize), 6),
    ) {
        let mut bytes = written(name, &matrix);
        for (place, byte, removed) in damage {
            let start = place.index(bytes.len());
            bytes.splice(start..(start + removed).min(bytes.len()), [byte]);
            if let Err(error) = read(name, &bytes) {
                prop_assert!(error.contains(name) && !error.contains('\n'), "{error}");
            }
        }
    }

    #[test]
    fn any_jumble_of_table_syntax_is_read_or_refused(
        text in "(\u{feff}|[0-2]|[0-2],5|1\\.234|[,;\t \n\r\"#%]|\n|x|é|NA|nan){0,25}",
        header: Option<bool>,
        row_labels: Option<bool>,
    ) {
        match read_with("a.csv", text, &TableOptions { header, row_labels, ..TableOptions::default() }) {
            Ok(reading) => prop_assert!(!reading.contents.shape().contains(&0)),
            Err(error) => prop_assert!(error.contains("line") || error.contains("no numbers"), "{error}"),
        }
    }
}
