//! The folder host/ptx: each kernel's compressed PTX, and the hash of the source that it was built from.

use super::Module;
use anyhow::{Result, ensure};
use kernels_gpu::all_kernels;
use lzma_rust2::{XzOptions, XzReader, XzWriter};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const HASH_FILE: &str = "source.sha256";

fn folder() -> PathBuf {
    crate::root().join("host/ptx")
}

fn path(name: &str) -> PathBuf {
    folder().join(format!("{name}.ptx.xz"))
}

/// Whether the shipped text of this kernel is `module`'s.
pub(super) fn holds(module: &Module) -> bool {
    let shipped = File::open(path(module.name))
        .and_then(|file| io::read_to_string(XzReader::new(io::BufReader::new(file), false)));
    shipped.is_ok_and(|text| text == module.text)
}

/// Stores `module`. A file that already holds it is left alone, which spares a rebuild of the host crate.
pub(super) fn write(module: &Module) -> Result<()> {
    if !holds(module) {
        fs::create_dir_all(folder())?;
        // The reader allocates the whole dictionary, and no kernel is larger than this one.
        let mut options = XzOptions::with_preset(9);
        options.lzma_options.dict_size = 1 << 20;
        let mut encoder = XzWriter::new(File::create(path(module.name))?, options)?;
        encoder.write_all(module.text.as_bytes())?;
        encoder.finish()?;
    }
    Ok(())
}

/// Ends a build of every kernel: removes those that no longer exist, and records the source's hash.
pub fn seal(source_hash: &str) -> Result<()> {
    for file in files_under(&folder())? {
        if file.extension().is_some_and(|it| it == "xz") && all_kernels().iter().all(|kernel| path(kernel.name) != file)
        {
            fs::remove_file(file)?;
        }
    }
    if ensure_current().is_err() {
        fs::write(folder().join(HASH_FILE), format!("{source_hash}\n"))?;
    }
    Ok(())
}

/// Fails unless every kernel is shipped, built from the source as it is now.
pub fn ensure_current() -> Result<()> {
    let recorded = fs::read_to_string(folder().join(HASH_FILE)).unwrap_or_default();
    ensure!(
        recorded.trim() == source_hash()? && all_kernels().iter().all(|kernel| path(kernel.name).is_file()),
        "host/ptx was built from other source: run `cargo xtask build-ptx`"
    );
    Ok(())
}

/// The hash of the kernel crate's source, whatever line endings the checkout has.
pub fn source_hash() -> Result<String> {
    let mut files = files_under(&crate::root().join("kernels-gpu/src"))?;
    files.retain(|file| file.extension().is_some_and(|it| it == "rs"));
    files.sort();
    let mut hash = Sha256::new();
    for file in files {
        hash.update(fs::read_to_string(file)?.replace('\r', ""));
    }
    Ok(format!("{:x}", hash.finalize()))
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

#[test]
fn the_shipped_ptx_is_current() -> Result<()> {
    ensure_current()
}
