//! The program among pipes, links, full disks, signals and limits.

use crate::folder::{Folder, assert_close};
use ndarray::{ArrayD, array};
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A matrix, and its Cholesky factor as the program writes it.
const K: &str = "4.0,2\n2,5\n";
const L: &str = "2.0,0.0\n1.0,2.0\n";

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.0.path().join(name)).unwrap()
}

#[test]
fn a_dash_is_a_table_on_standard_input_or_output() {
    let market = "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4\n2 1 2\n2 2 5\n";
    let folder = Folder::with(&[("k.csv", K), ("k.mtx", market), ("t.csv", "x;y\n2;1\n0;0\n")]);
    folder.save("batch.npy", ArrayD::ones(vec![2, 1, 1]));
    let before = folder.contents();
    for input in ["k.csv", "k.mtx"] {
        let printed = folder.run_script(&format!("cat {input} | $PROGRAM cholesky - --out -"), 0);
        assert!(printed.out == L && printed.error.contains("wrote standard output: 2 × 2"), "{}", printed.error);
    }
    assert_eq!(folder.run_script("printf '8\\n12\\n' | $PROGRAM solve k.csv - --out -", 0).out, "1.0\n2.0\n");
    let fit = folder.run_script("$PROGRAM lstsq - --target y --out - <t.csv", 0);
    assert!(fit.out == "0.5\n" && fit.error.contains("residual norm"), "{}", fit.error);
    let long = "yes 3.0 | head -n 250000 | $PROGRAM qr - --json";
    assert_eq!(folder.run_script(long, 0).json()["shape"], serde_json::json!([250_000, 1]));

    assert!(folder.run("qr k.csv --q - --r -", 2).error.contains("standard output: two outputs"));
    assert!(folder.run("qr batch.npy --r -", 2).error.contains("holds one matrix"));
    assert!(folder.run_script("$PROGRAM qr - <batch.npy", 2).error.contains("standard input: this is not text"));
    assert!(folder.contents() == before);

    let closed = Stdio::from(std::io::pipe().unwrap().1);
    assert!(folder.command("qr k.csv --q - --r r.csv").stdout(closed).output().unwrap().status.success());
    assert_eq!(folder.load("r.csv").shape(), [2, 2]);
}

#[test]
fn a_write_that_fails_changes_no_file() {
    let folder = Folder::with(&[("k.csv", K), ("t.csv", "x,y\n2,1\n5,3\n"), ("old.csv", "kept")]);
    folder.save("large.npy", ArrayD::ones(vec![5000, 2]));
    folder.run_script("ln -s /dev/full full.csv", 0);
    let before = folder.contents();
    for script in [
        "$PROGRAM qr k.csv --q new.csv --r old.csv >/dev/full",
        "$PROGRAM qr k.csv --q - --r old.csv >/dev/full",
        "$PROGRAM qr k.csv --q full.csv --r old.csv",
        "$PROGRAM cholesky k.csv --out old.csv --json >/dev/full",
        "$PROGRAM solve k.csv k.csv --out old.csv >/dev/full",
        "$PROGRAM lstsq t.csv --target y --out old.csv >/dev/full",
        "$PROGRAM bench cholesky --shape 1x2x2 --plot new.svg >/dev/full",
        "$PROGRAM --help >/dev/full",
        "ulimit -f 4; $PROGRAM qr large.npy --q new.npy --r old.csv",
    ] {
        let error = folder.run_script(script, 2).error;
        assert!(error.contains("No space left") || error.contains("too large"), "{script}: {error}");
        assert!(folder.contents() == before, "{script}");
    }
}

#[test]
fn an_output_that_is_a_link_is_followed() {
    let folder = Folder::with(&[("k.csv", K), ("log", "earlier\n")]);
    let links = "mkdir sub; ln -s next.csv sub/first.csv; ln -s ../real.csv sub/next.csv; ln -s /dev/null null.csv; \
        ln -s /dev/stdout out.csv; ln -s /dev/fd/3 three.csv; ln -s loop.csv loop.csv; ln -s absent/l.csv lost.csv; \
        mkfifo pipe; ln -s pipe pipe.csv";
    folder.run_script(links, 0);
    // The link dangles the first time.
    for _ in 0..2 {
        folder.run("cholesky k.csv --out sub/first.csv", 0);
        assert_eq!(text(&folder, "real.csv"), L);
    }
    folder.run("qr k.csv --q null.csv --r null.csv", 0);
    assert_eq!(folder.run("cholesky k.csv --out out.csv", 0).out, L);
    folder.run_script("$PROGRAM cholesky k.csv --out out.csv >>log; $PROGRAM cholesky k.csv --out three.csv 3>>log", 0);
    assert_eq!(text(&folder, "log"), format!("earlier\n{L}{L}"));
    assert_eq!(folder.run_script("$PROGRAM cholesky k.csv --out pipe.csv >&2 & timeout 60 cat pipe", 0).out, L);

    assert!(folder.run("cholesky k.csv --out loop.csv", 2).error.contains("circle"));
    assert!(folder.run("cholesky k.csv --out lost.csv", 2).error.contains("cannot find its folder"));
    assert!(folder.run("qr k.csv --q real.csv --r sub/first.csv", 2).error.contains("two outputs"));
    for link in ["sub/first", "sub/next", "null", "out", "three", "loop", "lost", "pipe"] {
        assert!(folder.0.path().join(format!("{link}.csv")).is_symlink(), "{link}");
    }
}

/// Starts `command` with `action` for `signal`, whatever the tests inherited, and sends that once `is_ready`.
fn interrupt(mut command: Command, signal: i32, action: libc::sighandler_t, is_ready: impl Fn() -> bool) -> Child {
    let set_action = move || {
        // SAFETY: the action is to ignore the signal or the default, and runs no code.
        unsafe { libc::signal(signal, action) };
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    let child = unsafe { command.pre_exec(set_action) }.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let start = Instant::now();
    while !is_ready() {
        assert!(start.elapsed() < Duration::from_secs(60), "the program never began to write");
        std::thread::sleep(Duration::from_millis(5));
    }
    // SAFETY: the process is our child, and has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
    child
}

#[test]
fn a_signal_while_writing_leaves_things_as_they_were() {
    let folder = Folder::with(&[("k.csv", K), ("old.csv", "kept")]);
    folder.run_script("mkfifo pipe.csv", 0);
    let before = folder.contents();
    // With R under its temporary name, the program waits for someone to read Q from the pipe.
    let staging = || folder.command("qr k.csv --q pipe.csv --r old.csv --positive");
    let is_staged = || {
        let is_written = |entry: &fs::DirEntry| entry.metadata().is_ok_and(|file| file.len() > 0);
        let mut entries = fs::read_dir(&folder.0).unwrap().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with(".trifactor-") && is_written(&entry))
    };
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        assert_eq!(interrupt(staging(), signal, libc::SIG_DFL, is_staged).wait().unwrap().signal(), Some(signal));
        assert!(folder.contents() == before);
    }

    // With the files in place, it waits for someone to read a report that is longer than a pipe holds.
    let batch = Folder::with(&[("old.npy", "kept")]);
    batch.save("a.npy", ArrayD::ones(vec![600_000, 1, 1]));
    let before = batch.contents();
    let reporting = batch.command("qr a.npy --q old.npy --r new.npy --json");
    let mut child = interrupt(reporting, libc::SIGTERM, libc::SIG_DFL, || batch.0.path().join("new.npy").exists());
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert!(batch.contents() == before);

    let mut under_nohup = interrupt(staging(), libc::SIGHUP, libc::SIG_IGN, is_staged);
    folder.run_script("timeout 60 cat pipe.csv", 0);
    assert!(under_nohup.wait().unwrap().success());
    assert_close(&folder.load("old.csv"), array![[20.0, 18.0], [0.0, 16.0]] / 20f64.sqrt(), 1e-14);
}

/// Runs `line` under a limit, and tells whether it fitted. If it did not, its figures must bear that out.
#[track_caller]
fn fits(folder: &Folder, limit: &str, megabytes: usize, line: &str) -> bool {
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let before = files();
    let output = folder.shell(&format!("ulimit {limit} {}; {line}", megabytes * 1000)).output().unwrap();
    let said = format!("{line} under {limit} {megabytes}: {}", String::from_utf8_lossy(&output.stderr));
    if output.status.success() {
        return true;
    }
    assert!(output.status.code() == Some(2) && !said.contains("panic") && files() == before, "{said}");
    let (start, end) = said.split_once(" bytes of memory, and ").unwrap_or_else(|| panic!("{said}"));
    let [needed, free] = [start.rsplit(' ').next(), end.split(' ').next()].map(|word| word.unwrap().parse::<usize>());
    let (needed, free) = (needed.unwrap(), free.unwrap());
    assert!(needed > free && free < megabytes * 1_024_000, "{said}");
    false
}

#[test]
fn a_limit_on_memory_gives_exit_code_2_and_true_figures() {
    let folder = Folder::with(&[]);
    folder.save("tall.npy", ArrayD::ones(vec![10_000_000, 4]));
    for megabytes in (100..=600).step_by(50) {
        assert!(!fits(&folder, "-v", megabytes, "$PROGRAM qr tall.npy --q q.npy --r r.npy"));
    }
    assert!(!fits(&folder, "-d", 100, "$PROGRAM qr tall.npy --r r.npy"));
    assert!(!fits(&folder, "-v", 100, "yes 1,2 | $PROGRAM qr -"));
    assert!(fits(&folder, "-v", 1000, "$PROGRAM qr tall.npy --r r.npy --device cpu"));

    folder.save("small.npy", ArrayD::ones(vec![300, 300]));
    let error = folder.run_script("ulimit -v 70000; $PROGRAM qr small.npy --device emulator", 2).error;
    assert!(error.contains("bytes of memory") && !error.contains("panic"), "{error}");

    // Products take buffers that no estimate counts, and these limits fall among them.
    folder.save("square.npy", ndarray::Array2::eye(500).into_dyn());
    let starts = |megabytes: &usize| {
        folder.shell(&format!("ulimit -v {megabytes}000; $PROGRAM --version")).output().unwrap().status.success()
    };
    let least = (40..200).step_by(7).find(starts).unwrap();
    for line in ["qr square.npy --q q.npy", "solve square.npy square.npy --out x.npy", "--n 300"] {
        let line = format!("$PROGRAM {line} --device cpu");
        assert!((least..).step_by(7).take(20).chain([64_000]).any(|megabytes| fits(&folder, "-v", megabytes, &line)));
    }
}
