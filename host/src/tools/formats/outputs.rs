//! The outputs of one command: every file whole, or none.
//!
//! A file is written under a temporary name in its own folder, and takes its real name only when all are complete.
//! Until the command has reported its success, an error or a signal still takes every change back.

use super::destination::Destination;
use super::undo::{Change, UndoLog};
use super::{Format, Written, ensure_holds_complex, in_file, is_standard_stream, matrix_market, npy, table};
use crate::tools::terminal::Progress;
use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayViewD, Axis};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Files that are written but not yet in place. Dropping this removes them.
#[derive(Default)]
pub struct Outputs {
    /// The temporary name of each file, and its real one.
    staged: Vec<(PathBuf, PathBuf)>,
    log: UndoLog,
}

impl Outputs {
    /// Finds out, before the work begins, whether results for a batch of `matrices` can go to `outputs`.
    pub fn check(outputs: &[&Path], inputs: &[&Path], matrices: usize) -> Result<()> {
        let inputs = inputs.iter().filter(|path| !is_standard_stream(path));
        let inputs: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok().map(Destination::File)).collect();
        let mut taken = Vec::new();
        for path in outputs {
            in_file(Self::name(path), || {
                let holds_batch = Format::of(path)? == Format::Npy;
                ensure!(
                    holds_batch || matrices == 1,
                    "this format holds one matrix, not {matrices}; write a .npy file"
                );
                let destination = Destination::of(path)?;
                ensure!(!inputs.contains(&destination), "the output would overwrite an input");
                ensure!(!taken.contains(&destination), "two outputs would go here");
                match &destination {
                    Destination::File(file) => drop(Outputs::default().create_beside(file)?),
                    // Any number of outputs may be thrown away in `/dev/null`.
                    Destination::Device(_) => return Ok(()),
                    Destination::StandardOutput | Destination::Descriptor(_) => {}
                }
                taken.push(destination);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// What messages call the output `path`.
    pub fn name(path: &Path) -> &Path {
        if is_standard_stream(path) { Path::new("standard output") } else { path }
    }

    /// Whether `path` is `-`, or a link to standard output.
    pub fn is_standard_output(path: &Path) -> bool {
        matches!(Destination::of(path), Ok(Destination::StandardOutput))
    }

    /// Whether `path` takes its bytes as they are staged, and cannot give them back. Such outputs should come last.
    pub fn is_stream(path: &Path) -> bool {
        !matches!(Destination::of(path), Ok(Destination::File(_)))
    }

    /// Writes `array` for `path`. In the text formats a vector is a column.
    pub fn stage<T: Written>(&mut self, path: &Path, array: ArrayViewD<T>) -> Result<()> {
        // A bar would be drawn over numbers that go to the same terminal.
        let is_shown = !Self::is_stream(path);
        let progress = if is_shown { Progress::new("writing", array.len()) } else { Progress::hidden() };
        self.stage_with(path, |out| {
            if T::FIELD == "complex" {
                ensure_holds_complex(path)?;
            }
            match Format::of(path)? {
                Format::Npy => npy::write(out, array, &progress)?,
                Format::MatrixMarket => matrix_market::write(out, only_matrix(array)?, &progress)?,
                Format::Table(delimiter) => table::write(out, only_matrix(array)?, delimiter, &progress)?,
            }
            Ok(())
        })
    }

    /// Writes `text` for `path`.
    pub fn stage_text(&mut self, path: &Path, text: &str) -> Result<()> {
        self.stage_with(path, |out| Ok(out.write_all(text.as_bytes())?))
    }

    fn stage_with(&mut self, path: &Path, write: impl FnOnce(&mut Buffered) -> Result<()>) -> Result<()> {
        in_file(Self::name(path), || match Destination::of(path)? {
            Destination::File(destination) => {
                let (mut file, temporary) = self.create_beside(&destination)?;
                if let Ok(existing) = destination.metadata() {
                    file.set_permissions(existing.permissions())?;
                }
                write_buffered(&mut file, write)?;
                file.sync_all()?;
                self.staged.push((temporary, destination));
                Ok(())
            }
            stream => match write_buffered(&mut stream.open_stream()?, write) {
                // A reader that has left, as `head` does, is no error.
                Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => Ok(()),
                result => result,
            },
        })
    }

    /// Gives every file its real name. If one cannot have it, those before it are taken back.
    pub fn commit(self) -> Result<()> {
        self.commit_and(|| Ok(()))
    }

    /// Commits, and runs `report` with the files in place. If that fails, they are taken back.
    pub fn commit_and(self, report: impl FnOnce() -> Result<()>) -> Result<()> {
        for (temporary, destination) in &self.staged {
            in_file(destination, || Ok(self.log.record(|changes| place(temporary, destination, changes))?))?;
        }
        report()?;
        self.log.keep();
        Ok(())
    }

    fn create_beside(&self, destination: &Path) -> Result<(File, PathBuf)> {
        self.log.record(|changes| {
            // Unlike an ordinary temporary file, this one gets the permissions of any new file.
            let created = beside(destination, |name| File::create_new(name)).context("cannot write in its folder")?;
            let (file, temporary) = created.keep()?;
            changes.push(Change::Created(temporary.clone()));
            Ok((file, temporary))
        })
    }
}

type Buffered<'a> = BufWriter<&'a mut dyn Write>;

fn write_buffered(out: &mut dyn Write, write: impl FnOnce(&mut Buffered) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out)?;
    Ok(out.flush()?)
}

/// Renames `temporary` to `destination`, and keeps what was there under another name.
fn place(temporary: &Path, destination: &Path, changes: &mut Vec<Change>) -> io::Result<()> {
    if !destination.is_file() {
        fs::rename(temporary, destination)?;
        changes.push(Change::Created(destination.to_owned()));
        return Ok(());
    }
    // With a second link the destination is never absent, but some file systems have none.
    let set_aside = |name: &Path| match fs::hard_link(destination, name) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => fs::rename(destination, name),
        linked => linked,
    };
    let ((), earlier) = beside(destination, set_aside)?.keep()?;
    changes.push(Change::Replaced { path: destination.to_owned(), earlier });
    fs::rename(temporary, destination)
}

fn beside<F>(destination: &Path, make: impl FnMut(&Path) -> io::Result<F>) -> io::Result<NamedTempFile<F>> {
    tempfile::Builder::new().prefix(".trifactor-").make_in(destination.parent().unwrap_or(destination), make)
}

fn only_matrix<T>(mut array: ArrayViewD<T>) -> Result<ndarray::ArrayView2<T>> {
    while array.ndim() > 2 && array.len_of(Axis(0)) == 1 {
        array = array.index_axis_move(Axis(0), 0);
    }
    match array.ndim() {
        1 => Ok(array.insert_axis(Axis(1)).into_dimensionality()?),
        2 => Ok(array.into_dimensionality()?),
        _ => bail!("this format holds one matrix; write a .npy file"),
    }
}
