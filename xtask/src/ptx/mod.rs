//! From the kernel crate to the PTX that ships: compile, split by kernel, inspect, store.

mod compile;
mod inspect;
mod shipped;
mod split;

use anyhow::{Context, Result, ensure};
use compile::Target;
use kernels_gpu::all_kernels;
use kernels_gpu::entry::KernelInfo;
use std::{fs, thread};

const TARGETS: [Target; 2] = [Target::Portable, Target::Hopper];

/// One kernel's PTX, ready for the driver.
struct Module {
    name: &'static str,
    text: String,
}

/// Builds and stores the kernels whose names start with one of `prefixes`, or all of them if there is none.
pub fn build(prefixes: &[String]) -> Result<()> {
    for prefix in prefixes {
        ensure!(
            all_kernels().iter().any(|kernel| kernel.name.starts_with(prefix)),
            "no kernel's name starts with {prefix}"
        );
    }
    let is_chosen = |name: &str| prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix));
    let source_hash = shipped::source_hash()?;
    let mut faults = Vec::new();
    for module in modules(is_chosen)? {
        println!("{:>6} KB  {}", module.text.len().div_ceil(1000), module.name);
        let found = inspect::faults(&module.text);
        if found.is_empty() {
            shipped::write(&module)?;
        }
        faults.extend(found.iter().map(|fault| format!("target/ptx/{}.ptx: {fault}", module.name)));
    }
    ensure!(faults.is_empty(), "these kernels were not stored:\n{}", faults.join("\n"));
    if prefixes.is_empty() { shipped::seal(&source_hash) } else { Ok(()) }
}

/// Builds every kernel, and compares its text with the shipped one.
pub fn check() -> Result<()> {
    shipped::ensure_current()?;
    let mut different = modules(|_| true)?;
    different.retain(|module| !shipped::holds(module));
    let names: Vec<_> = different.iter().map(|module| module.name).collect();
    ensure!(names.is_empty(), "a rebuild differs from host/ptx in {}", names.join(", "));
    println!("host/ptx is what the source compiles to ({} kernels)", all_kernels().len());
    Ok(())
}

/// Lints the kernel crate for each GPU target.
pub fn clippy() -> Result<()> {
    TARGETS.into_iter().try_for_each(|target| compile::clippy(target, &kernels_of(target, |_| true)))
}

fn kernels_of(target: Target, is_chosen: impl Fn(&str) -> bool) -> Vec<&'static KernelInfo> {
    all_kernels().into_iter().filter(|kernel| Target::of(kernel) == target && is_chosen(kernel.name)).collect()
}

/// The chosen kernels' modules. The targets compile side by side.
fn modules(is_chosen: impl Fn(&str) -> bool) -> Result<Vec<Module>> {
    let builds = TARGETS.map(|target| {
        let kernels = kernels_of(target, &is_chosen);
        thread::spawn(move || modules_of(target, &kernels))
    });
    let built = builds.map(|build| build.join().expect("a build does not panic"));
    Ok(built.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn modules_of(target: Target, kernels: &[&'static KernelInfo]) -> Result<Vec<Module>> {
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let assembly = split::Assembly::new(&compile::assembly(target, kernels)?);
    let module = |kernel: &&'static KernelInfo| {
        let bounds = split::Bounds { threads: kernel.threads, blocks: kernel.blocks_per_multiprocessor };
        let text = assembly.module(kernel.name, bounds).with_context(|| format!("rustc left out {}", kernel.name))?;
        fs::write(crate::root().join(format!("target/ptx/{}.ptx", kernel.name)), &text)?;
        Ok(Module { name: kernel.name, text })
    };
    kernels.iter().map(module).collect()
}
