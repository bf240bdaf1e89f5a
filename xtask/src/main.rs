//! Development tasks, run as `cargo xtask TASK` from the root of the repository.

mod dist;
mod ptx;

use clap::Parser;
use std::path::Path;
use std::process::ExitCode;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks of trifactor")]
enum Command {
    /// Compiles the kernels to the PTX in host/ptx, and leaves its text in target/ptx
    BuildPtx {
        /// Builds only the kernels whose names start so; may be repeated. A full build may order their code otherwise
        #[arg(long, value_name = "PREFIX")]
        only: Vec<String>,
        /// Leaves host/ptx as it is, and fails if it differs from what was built
        #[arg(long, conflicts_with = "only")]
        check: bool,
    },
    /// Runs clippy on the kernels as the GPU target sees them, with warnings denied
    ClippyPtx,
    /// Packs the program and the C library, with their manual and licences, into target/dist
    Dist {
        /// Packs a debug build in place of a release build
        #[arg(long)]
        debug: bool,
    },
}

/// The root of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::BuildPtx { check: true, .. } => ptx::check(),
        Command::BuildPtx { only, .. } => ptx::build(&only),
        Command::ClippyPtx => ptx::clippy(),
        Command::Dist { debug } => dist::build(debug),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
