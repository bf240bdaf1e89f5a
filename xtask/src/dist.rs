//! `cargo xtask dist`: an archive of the program for this machine's platform, with its manual and licences.

use crate::root;
use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::env::{self, consts};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const DOCUMENTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

/// Builds the archive and its checksum in the `dist` folder of the target folder, and prints the archive's path.
pub fn build() -> Result<()> {
    let target = root().join(env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from));
    let cargo = env::var_os("CARGO").unwrap_or("cargo".into());
    let build = ["build", "--release", "--locked", "--package", "host", "--bin", "trifactor", "--target-dir"];
    let built = Command::new(cargo).args(build).arg(&target).current_dir(root()).status()?;
    ensure!(built.success(), "the release build failed");

    let name = format!("trifactor-{}-{}-{}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let path = target.join("dist").join(format!("{name}.tar.gz"));
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    let program = format!("trifactor{}", consts::EXE_SUFFIX);
    archive.append_path_with_name(target.join("release").join(&program), format!("{name}/{program}"))?;
    for document in DOCUMENTS {
        let (source, inside) = (root().join(document), format!("{name}/{document}"));
        let added = if source.is_dir() {
            archive.append_dir_all(inside, source)
        } else {
            archive.append_path_with_name(source, inside)
        };
        added.with_context(|| format!("cannot pack {document}"))?;
    }
    let bytes = archive.into_inner()?.finish()?;

    fs::create_dir_all(target.join("dist"))?;
    fs::write(&path, &bytes)?;
    fs::write(path.with_extension("gz.sha256"), format!("{:x}  {name}.tar.gz\n", Sha256::digest(&bytes)))?;
    println!("{}", path.display());
    Ok(())
}
