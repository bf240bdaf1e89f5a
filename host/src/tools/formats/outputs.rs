//! The files that one command writes: all of them whole, or none.
//!
//! Each is written under a temporary name in its own folder, and takes its real name only when all are complete.

use super::{Format, in_file, matrix_market, npy, table};
use crate::tools::terminal::Progress;
use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayViewD, Axis};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// Files that are written but not yet in place. Dropping this removes them.
#[derive(Default)]
pub struct Outputs {
    staged: Vec<(TempPath, PathBuf)>,
}

impl Outputs {
    /// Finds out, before the work begins, whether results for a batch of `matrices` can go to `outputs`.
    pub fn check(outputs: &[&Path], inputs: &[&Path], matrices: usize) -> Result<()> {
        let inputs: Vec<PathBuf> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut taken = Vec::new();
        for path in outputs {
            in_file(path, || {
                let holds_batch = Format::of(path)? == Format::Npy;
                ensure!(
                    holds_batch || matrices == 1,
                    "this format holds one matrix, not {matrices}; write a .npy file"
                );
                let destination = destination(path)?;
                ensure!(!inputs.contains(&destination), "the output would overwrite an input");
                ensure!(!taken.contains(&destination), "two outputs have this name");
                create_beside(&destination)?;
                taken.push(destination);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Writes `array` for `path`. In the text formats a vector is a column.
    pub fn stage<T: Copy + Into<f64> + npyz::AutoSerialize>(
        &mut self,
        path: &Path,
        array: ArrayViewD<T>,
    ) -> Result<()> {
        in_file(path, || {
            let destination = destination(path)?;
            let (file, temporary) = create_beside(&destination)?.into_parts();
            if let Ok(existing) = destination.metadata() {
                file.set_permissions(existing.permissions())?;
            }
            let progress = Progress::new("writing", array.len());
            let mut out = BufWriter::with_capacity(1 << 16, &file);
            match Format::of(path)? {
                Format::Npy => npy::write(&mut out, array, &progress)?,
                Format::MatrixMarket => matrix_market::write(&mut out, only_matrix(array)?, &progress)?,
                Format::Table(delimiter) => table::write(&mut out, only_matrix(array)?, delimiter, &progress)?,
            }
            out.flush()?;
            file.sync_all()?;
            self.staged.push((temporary, destination));
            Ok(())
        })
    }

    /// Writes `text` for `path`.
    pub fn stage_text(&mut self, path: &Path, text: &str) -> Result<()> {
        in_file(path, || {
            let destination = destination(path)?;
            let mut file = create_beside(&destination)?;
            file.write_all(text.as_bytes())?;
            self.staged.push((file.into_temp_path(), destination));
            Ok(())
        })
    }

    /// Gives every file its real name. If one cannot have it, those before it are taken back.
    pub fn commit(self) -> Result<()> {
        let mut placed = Vec::new();
        for (temporary, destination) in self.staged {
            let earlier = beside(&destination, |name| fs::hard_link(&destination, name));
            if let Err(failure) = temporary.persist(&destination) {
                placed.into_iter().for_each(take_back);
                return in_file(&destination, || Err(failure.error.into()));
            }
            placed.push((destination, earlier));
        }
        Ok(())
    }
}

/// Restores what was at a destination, as far as the file system allows: the error to report is the one before.
fn take_back((destination, earlier): (PathBuf, io::Result<NamedTempFile<()>>)) {
    match earlier {
        Ok(earlier) => drop(earlier.persist(destination)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => drop(fs::remove_file(destination)),
        Err(_) => {}
    }
}

/// The absolute path of the file to replace, with links followed.
fn destination(path: &Path) -> Result<PathBuf> {
    if let Ok(existing) = path.metadata() {
        ensure!(existing.is_file(), "this is not an ordinary file");
        ensure!(!existing.permissions().readonly(), "the file is read-only");
        return Ok(path.canonicalize()?);
    }
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).context("this is not the name of a file")?;
    Ok(folder.canonicalize().context("cannot find its folder")?.join(name))
}

fn beside<F>(destination: &Path, make: impl FnMut(&Path) -> io::Result<F>) -> io::Result<NamedTempFile<F>> {
    tempfile::Builder::new().prefix(".trifactor-").make_in(destination.parent().unwrap_or(destination), make)
}

fn create_beside(destination: &Path) -> Result<NamedTempFile> {
    // Unlike an ordinary temporary file, this one gets the permissions of any new file.
    beside(destination, |name| File::create_new(name)).context("cannot write in its folder")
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
