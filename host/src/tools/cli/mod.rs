//! The command line: one file for each command.
//!
//! A command returns an [`Outcome`] if it ran, and an error if it was misused or could not read its input.

mod bench;
mod check;
mod cholesky;
mod devices;
mod files;
mod generated;
mod incomplete;
mod lstsq;
mod options;
mod process;
mod qr;
mod regression;
mod report;
mod search;
mod statistics;
mod switches;
mod update;

pub use process::Allocator;

use crate::tools::terminal;
use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use options::{Dtype, Options};
use std::io::ErrorKind;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  trifactor --n 1024                          factor a random matrix, verify it and time it
  trifactor qr a.npy --q q.npy --r r.npy      factor a matrix, or a batch of them
  trifactor solve a.mtx b.csv --out x.csv     solve a positive definite system
  trifactor lstsq data.csv --target y --intercept
  cat a.csv | trifactor qr - --r -            `-` is a table on standard input or output
  trifactor devices

Exit codes:
  0  every matrix succeeded
  1  a matrix or a verification failed; the output is written, and the other matrices are right
  2  misuse, unreadable input, too little memory or a failed write; no output file is changed";

/// Batched dense QR and Cholesky on NVIDIA GPUs.
#[derive(Parser)]
#[command(name = "trifactor", version, after_help = EXAMPLES, arg_required_else_help = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    generated: generated::Arguments,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Factor A = Q·R
    Qr(qr::Arguments),
    /// Factor a symmetric positive definite A = L·Lᵀ
    Cholesky(cholesky::Factor),
    /// Solve A·X = B for a symmetric positive definite A
    Solve(cholesky::Solve),
    /// Invert a symmetric positive definite A
    Inverse(cholesky::Inverse),
    /// Turn the factor of L·Lᵀ into that of L·Lᵀ ± X·Xᵀ
    Update(update::Arguments),
    /// Solve a least-squares problem, or fit a regression from one table
    Lstsq(lstsq::Arguments),
    /// Time a suite of jobs, and verify each result
    Bench(bench::Arguments),
    /// Run the whole correctness suite on a device
    Check(check::Arguments),
    /// List the devices, and say why a GPU cannot be used
    Devices,
}

/// How a command that ran has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Success,
    /// A matrix has a non-zero status, or a verification failed.
    Failed,
}

/// Runs the command that the program's arguments name.
pub fn run() -> ExitCode {
    let outcome = match CommandLine::try_parse() {
        Ok(line) => process::prepare().and_then(|()| dispatch(&line)),
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        Err(help) => match help.print() {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).context("cannot write to standard output")
            }
            _ => Ok(Outcome::Success),
        },
    };
    match outcome {
        Ok(Outcome::Success) => ExitCode::SUCCESS,
        Ok(Outcome::Failed) => ExitCode::from(1),
        Err(error) => {
            terminal::note(format_args!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

fn dispatch(line: &CommandLine) -> Result<Outcome> {
    let options = &line.options;
    if let Some(n) = line.generated.n {
        anyhow::ensure!(line.command.is_none(), "--n before a command has no meaning; give one or the other");
        return generated::run(&line.generated, n, options);
    }
    match &line.command {
        Some(Command::Qr(arguments)) => qr::run(arguments, options),
        Some(Command::Cholesky(arguments)) => cholesky::factor(arguments, options),
        Some(Command::Solve(arguments)) => cholesky::solve(arguments, options),
        Some(Command::Inverse(arguments)) => cholesky::inverse(arguments, options),
        Some(Command::Update(arguments)) => update::run(arguments, options),
        Some(Command::Lstsq(arguments)) => lstsq::run(arguments, options),
        Some(Command::Bench(arguments)) => bench::run(arguments, options),
        Some(Command::Check(arguments)) => check::run(arguments, options),
        Some(Command::Devices) => devices::run(options),
        None => CommandLine::command().error(clap::error::ErrorKind::MissingSubcommand, "give a command or --n").exit(),
    }
}
