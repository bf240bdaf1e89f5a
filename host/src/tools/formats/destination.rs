//! Where an output's name leads, once every link is followed.

use super::is_standard_stream;
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

#[derive(Debug, PartialEq)]
pub enum Destination {
    /// The absolute path of an ordinary file, which need not exist. It is replaced whole.
    File(PathBuf),
    /// A device or a named pipe.
    Device(PathBuf),
    StandardOutput,
    /// Another of the process's own descriptors. A file behind it is the shell's, to add to and never to replace.
    Descriptor(i32),
}

impl Destination {
    pub fn of(path: &Path) -> Result<Destination> {
        if is_standard_stream(path) {
            return Ok(Destination::StandardOutput);
        }
        let descriptors = Path::new("/dev/fd").canonicalize().ok();
        let mut path = std::path::absolute(path)?;
        // One link at a time, since the last may dangle, or be a descriptor that leads on to a file.
        for _ in 0..MOST_LINKS {
            let (folder, name) = path.parent().zip(path.file_name()).context("this is not the name of a file")?;
            let missing = || format!("cannot find its folder, {}", folder.display());
            let folder = folder.canonicalize().with_context(missing)?;
            let resolved = folder.join(name);
            let Ok(target) = resolved.read_link() else { return Self::at(resolved) };
            match name.to_string_lossy().parse().ok().filter(|_| descriptors.as_ref() == Some(&folder)) {
                Some(1) => return Ok(Destination::StandardOutput),
                Some(descriptor) => return Ok(Destination::Descriptor(descriptor)),
                None => path = folder.join(target),
            }
        }
        bail!("its links lead in a circle")
    }

    /// What is at `path`, which is no link.
    fn at(path: PathBuf) -> Result<Destination> {
        let Ok(existing) = path.metadata() else { return Ok(Destination::File(path)) };
        ensure!(!existing.is_dir(), "this is a folder");
        ensure!(!existing.permissions().readonly(), "the file is read-only");
        Ok(if existing.is_file() { Destination::File(path) } else { Destination::Device(path) })
    }

    /// Opens this to add bytes to it.
    pub fn open_stream(self) -> io::Result<Box<dyn Write>> {
        Ok(match self {
            Destination::File(path) | Destination::Device(path) => Box::new(File::options().append(true).open(path)?),
            Destination::StandardOutput => Box::new(io::stdout()),
            Destination::Descriptor(descriptor) => Box::new(duplicate(descriptor)?),
        })
    }
}

/// Opening the descriptor's link anew would write at another offset than the descriptor's other users do.
#[cfg(unix)]
fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: its link has just been read, so it is open, and the program closes none that it did not open.
    Ok(unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into())
}

#[cfg(not(unix))]
fn duplicate(_: i32) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
