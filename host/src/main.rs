//! The `trifactor` program. Its commands live in the library, beside the plans that they time and print.

#[global_allocator]
static ALLOCATOR: trifactor::unstable::Allocator = trifactor::unstable::Allocator;

fn main() -> std::process::ExitCode {
    trifactor::unstable::run_command_line()
}
