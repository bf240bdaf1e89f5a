//! `cargo xtask dist`: an archive of the program and the C library for this machine's platform, with their manual and
//! licences.

use crate::root;
use anyhow::{Context, Result, ensure};
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tar::{EntryType, Header};

const DOCUMENTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

/// The name by which programs load the C library. c/build.rs records it there.
const SONAME: &str = "libtrifactor.so.0";

/// Builds the archive and its checksum in the `dist` folder of the target folder, and prints the archive's path.
pub fn build(debug: bool) -> Result<()> {
    let target = root().join(env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from));
    let (profile, folder) = if debug { ("dev", "debug") } else { ("release", "release") };
    let cargo = env::var_os("CARGO").unwrap_or("cargo".into());
    // In one build, the C library links to the code that is compiled for the program.
    let build = ["build", "--locked", "--package", "host", "--package", "trifactor-c", "--profile", profile];
    let status = Command::new(cargo).args(build).arg("--target-dir").arg(&target).current_dir(root()).status()?;
    ensure!(status.success(), "the build failed");

    let name = format!("trifactor-{}-{}-{}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let (built, program) = (target.join(folder), format!("trifactor{}", consts::EXE_SUFFIX));
    let mut archive = Archive::new(&name);
    archive.copy(&built.join(&program), &program)?;
    for document in DOCUMENTS {
        archive.copy(&root().join(document), document)?;
    }
    if cfg!(target_os = "linux") {
        add_c_library(&mut archive, &built)?;
    }
    let bytes = archive.tar.into_inner()?.finish()?;

    let path = target.join("dist").join(format!("{name}.tar.gz"));
    fs::create_dir_all(target.join("dist"))?;
    fs::write(&path, &bytes)?;
    fs::write(path.with_extension("gz.sha256"), format!("{:x}  {name}.tar.gz\n", Sha256::digest(&bytes)))?;
    println!("{}", path.display());
    Ok(())
}

fn add_c_library(archive: &mut Archive, built: &Path) -> Result<()> {
    let source = root().join("c");
    for folder in ["include", "examples"] {
        archive.copy(&source.join(folder), folder)?;
    }
    archive.copy(&built.join("libtrifactor_c.so"), &format!("lib/{SONAME}"))?;
    archive.link(SONAME, "lib/libtrifactor.so")?;
    let template = fs::read_to_string(source.join("trifactor.pc.in"))?;
    archive.write(&template.replace("@VERSION@", env!("CARGO_PKG_VERSION")), "lib/pkgconfig/trifactor.pc")
}

/// An archive whose entries all lie in one folder.
struct Archive {
    tar: tar::Builder<GzEncoder<Vec<u8>>>,
    folder: PathBuf,
}

impl Archive {
    fn new(folder: &str) -> Archive {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::best()));
        tar.mode(tar::HeaderMode::Deterministic);
        Archive { tar, folder: folder.into() }
    }

    /// Adds a file, or a folder with all that it holds.
    fn copy(&mut self, source: &Path, name: &str) -> Result<()> {
        let inside = self.folder.join(name);
        let added = if source.is_dir() {
            self.tar.append_dir_all(inside, source)
        } else {
            self.tar.append_path_with_name(source, inside)
        };
        added.with_context(|| format!("cannot pack {}", source.display()))
    }

    fn write(&mut self, text: &str, name: &str) -> Result<()> {
        let mut header = header(EntryType::Regular, text.len());
        Ok(self.tar.append_data(&mut header, self.folder.join(name), text.as_bytes())?)
    }

    fn link(&mut self, target: &str, name: &str) -> Result<()> {
        Ok(self.tar.append_link(&mut header(EntryType::Symlink, 0), self.folder.join(name), target)?)
    }
}

fn header(kind: EntryType, bytes: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(bytes as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    // GNU tar warns of the time 0.
    header.set_mtime(1);
    header
}
