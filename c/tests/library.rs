//! The shared library, as the linker and a C program see it.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Cargo builds it beside the tests.
fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libtrifactor_c.so")
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn dynamic_symbols(which: &str) -> BTreeSet<String> {
    let table = output_of(Command::new("nm").args(["--dynamic", which]).arg(library()));
    table.lines().filter_map(|line| line.split(' ').next_back()).map(Into::into).collect()
}

#[test]
fn it_exports_the_functions_of_the_header_alone() {
    let header = fs::read_to_string("include/trifactor.h").unwrap();
    let words = header.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let declared = words.filter_map(|word| word.strip_suffix('(')).filter(|name| name.starts_with("trifactor_"));
    assert_eq!(dynamic_symbols("--defined-only"), declared.map(Into::into).collect());
}

#[test]
fn it_takes_none_of_the_drivers_names_from_its_program() {
    let wanted = dynamic_symbols("--undefined-only");
    assert!(wanted.iter().any(|name| name.starts_with("dlopen")), "{wanted:?}");
    assert!(!wanted.iter().any(|name| name.starts_with("cu")), "{wanted:?}");
}

#[test]
fn a_c_program_computes_and_is_told_of_its_mistakes() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (link, program) = (folder.path().join("libtrifactor.so.0"), folder.path().join("calls"));
    std::os::unix::fs::symlink(library(), &link).unwrap();
    let flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Iinclude", "tests/calls.c", "-o"];
    output_of(Command::new("cc").args(flags).arg(&program).arg(link).arg("-lm"));
    let version = output_of(Command::new(program).env("LD_LIBRARY_PATH", folder.path()));
    assert_eq!(version.trim(), env!("CARGO_PKG_VERSION"));
}
