//! Drives rustc's NVPTX target over the kernel crate.
//!
//! That target has no prebuilt `core` on stable Rust, so cargo builds one from rust-src, once for each GPU target.

use anyhow::{Context, Result, ensure};
use kernels_gpu::entry::KernelInfo;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The instructions that a kernel is compiled for.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// sm_80, which every later GPU compiles.
    Portable,
    /// sm_90a, which meets every need of a kernel and runs on compute capability 9.0 alone.
    Hopper,
}

impl Target {
    pub fn of(kernel: &KernelInfo) -> Target {
        if kernel.needs.is_empty() { Target::Portable } else { Target::Hopper }
    }
}

const CODE_GENERATION: [&str; 3] = [
    // Jump threading copies a barrier into both arms of a divergent branch.
    "-Zmir-enable-passes=-JumpThreading",
    // A loop over a register array that stays rolled puts the array in local memory.
    "-Cllvm-args=-unroll-threshold=20000",
    // Otherwise whether a function is inlined depends on how many kernels call it.
    "-Cllvm-args=-inline-all-viable-calls",
];

/// The PTX of `kernels`, as one module.
pub fn assembly(target: Target, kernels: &[&KernelInfo]) -> Result<String> {
    // Cargo skips a build that it has made before, so each choice of kernels keeps an output of its own.
    let mut choice = DefaultHasher::new();
    kernels.iter().for_each(|kernel| kernel.name.hash(&mut choice));
    let output = folder(target).join(format!("{:016x}.s", choice.finish()));

    let mut command = cargo("rustc", target)?;
    command.args(["--crate-type=staticlib", "--"]).args(CODE_GENERATION);
    run(command.arg(format!("--emit=asm={}", output.display())), kernels)?;
    fs::read_to_string(&output).with_context(|| format!("cannot read {}", output.display()))
}

/// Runs clippy with the entries of `kernels` compiled in.
pub fn clippy(target: Target, kernels: &[&KernelInfo]) -> Result<()> {
    run(cargo("clippy", target)?.args(["--", "--deny=warnings"]), kernels)
}

/// The architecture, and the oldest PTX version that has the instructions we use on it.
fn architecture(target: Target) -> (&'static str, &'static str) {
    match target {
        Target::Portable => ("sm_80", "ptx80"),
        Target::Hopper => ("sm_90a", "ptx81"),
    }
}

fn folder(target: Target) -> PathBuf {
    crate::root().join("target/ptx").join(architecture(target).0)
}

fn cargo(subcommand: &str, target: Target) -> Result<Command> {
    let (processor, version) = architecture(target);
    // With v0 names, the order of a function's instances does not hang on a hash of the library's path.
    let flags =
        [&format!("-Ctarget-cpu={processor}"), &format!("-Ctarget-feature=+{version}"), "-Csymbol-mangling-version=v0"];
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(crate::root())
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", library_source()?)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .args([subcommand, "--quiet", "--package=kernels-gpu", "--profile=ptx"])
        .args(["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core", "--target-dir"])
        .arg(folder(target));
    Ok(command)
}

/// Runs `command`, whose arguments by now go to rustc. An entry is compiled only under the `cfg` of its name.
fn run(command: &mut Command, kernels: &[&KernelInfo]) -> Result<()> {
    let status = command.args(kernels.iter().map(|kernel| format!("--cfg={}", kernel.name))).status()?;
    ensure!(status.success(), "the kernels do not compile for the GPU");
    Ok(())
}

/// The `library` folder of rust-src.
fn library_source() -> Result<PathBuf> {
    let library = match env::var_os("RUST_SRC") {
        Some(library) => std::path::absolute(library)?,
        None => {
            let sysroot = Command::new("rustc").current_dir(crate::root()).arg("--print=sysroot").output()?.stdout;
            Path::new(String::from_utf8(sysroot)?.trim()).join("lib/rustlib/src/rust/library")
        }
    };
    ensure!(
        library.join("core").is_dir(),
        "the source of Rust's library is not in {}.\nGet it with `rustup component add rust-src`, or set RUST_SRC to the \
         `library` folder of another copy for this compiler, such as conda-forge's rust-src.",
        library.display()
    );
    Ok(library)
}
