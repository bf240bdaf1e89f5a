//! Matrices in files: `.npy`, Matrix Market, and tables of text.
//!
//! A reader gives the numbers that the file's author meant, or an error that names the place and the cause.

mod destination;
mod matrix_market;
mod npy;
mod outputs;
mod table;
pub(crate) mod undo;

pub use outputs::Outputs;
pub use table::{Decimal, Delimiter, Model, Regression, TableOptions};

use crate::unstable::{Tag, memory};
use crate::{Complex, Element};
use anyhow::{Context, Result, bail, ensure};
use ndarray::ArrayD;
use std::any::Any;
use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// An array in the type that its file calls for.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    F32(ArrayD<f32>),
    F64(ArrayD<f64>),
    C64(ArrayD<Complex<f32>>),
    C128(ArrayD<Complex<f64>>),
}

impl Numbers {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        match self {
            Numbers::F32(array) => array.shape(),
            Numbers::F64(array) => array.shape(),
            Numbers::C64(array) => array.shape(),
            Numbers::C128(array) => array.shape(),
        }
    }

    pub fn element(&self) -> Tag {
        match self {
            Numbers::F32(_) => Tag::F32,
            Numbers::F64(_) => Tag::F64,
            Numbers::C64(_) => Tag::C64,
            Numbers::C128(_) => Tag::C128,
        }
    }

    /// The values as `T`. One that would become infinite is an error, and so is a complex array if `T` is real.
    pub fn into_elements<T: Element>(self) -> Result<ArrayD<T>> {
        match self {
            Numbers::F32(array) => converted(array),
            Numbers::F64(array) => converted(array),
            Numbers::C64(array) => converted(array),
            Numbers::C128(array) => converted(array),
        }
    }
}

fn converted<S: Element, T: Element>(array: ArrayD<S>) -> Result<ArrayD<T>> {
    ensure!(T::IS_COMPLEX || !S::IS_COMPLEX, "the array is complex; use --dtype complex64 or complex128");
    let array = match (Box::new(array) as Box<dyn Any>).downcast() {
        Ok(same) => return Ok(*same),
        Err(other) => other.downcast::<ArrayD<S>>().expect("that is its type"),
    };
    if let Some(value) = array.iter().find(|value| value.finite() && !value.converted::<T>().finite()) {
        let wider = if T::IS_COMPLEX { "complex128" } else { "f64" };
        bail!("{:e} is too large for {}; use --dtype {wider}", farther_part(value.converted()), T::DATA_TYPE);
    }
    ensure_room::<T>(array.shape())?;
    Ok(array.mapv(S::converted))
}

fn farther_part(value: Complex<f64>) -> f64 {
    if value.im.abs() > value.re.abs() { value.im } else { value.re }
}

/// A type that files can hold.
pub trait Written: Copy + npyz::AutoSerialize {
    /// Its name in Matrix Market's banner.
    const FIELD: &str = "real";

    /// What the text formats print. An f32 is widened, so that it is exact in whichever type it is read.
    fn shown(self) -> impl Debug;
}

impl Written for f32 {
    fn shown(self) -> impl Debug {
        f64::from(self)
    }
}

impl Written for f64 {
    fn shown(self) -> impl Debug {
        self
    }
}

impl<R: Written> Written for Complex<R>
where
    Self: npyz::AutoSerialize,
{
    const FIELD: &str = "complex";

    fn shown(self) -> impl Debug {
        std::fmt::from_fn(move |out| write!(out, "{:?} {:?}", self.re.shown(), self.im.shown()))
    }
}

impl Written for i64 {
    const FIELD: &str = "integer";

    fn shown(self) -> impl Debug {
        self
    }
}

/// What a file held, and what its user should hear about how it was read.
#[derive(Clone, Debug)]
pub struct Reading<T> {
    pub contents: T,
    pub notes: Vec<String>,
}

/// The kinds of file, told apart by extension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    MatrixMarket,
    /// A table, with the delimiter that is written. Reading finds the delimiter in the text.
    Table(char),
}

impl Format {
    /// The format that the extension of `path` names. `-` is a table.
    pub fn of(path: &Path) -> Result<Format> {
        if is_standard_stream(path) {
            return Ok(Format::Table(','));
        }
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Ok(Format::Npy),
            Some("mtx") => Ok(Format::MatrixMarket),
            Some("csv") => Ok(Format::Table(',')),
            Some("tsv") => Ok(Format::Table('\t')),
            Some("txt") => Ok(Format::Table(' ')),
            _ => bail!(
                "the extension must be .npy, .mtx, .csv, .tsv or .txt; `-` is a table on standard input or output"
            ),
        }
    }
}

/// Fails if `path` cannot hold complex numbers.
pub fn ensure_holds_complex(path: &Path) -> Result<()> {
    ensure!(
        !matches!(Format::of(path)?, Format::Table(_)),
        "a table holds real numbers, and the result is complex; write a .npy or .mtx file"
    );
    Ok(())
}

/// Whether `path` is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input `path`.
pub fn input_name(path: &Path) -> &Path {
    if is_standard_stream(path) { Path::new("standard input") } else { path }
}

/// Reads an array in any of the formats. All but `.npy` give exactly two axes.
pub fn read(path: &Path, options: &TableOptions) -> Result<Reading<Numbers>> {
    in_file(input_name(path), || {
        match Format::of(path)? {
            Format::Npy => Ok(Reading { contents: npy::read(path)?, notes: Vec::new() }),
            Format::MatrixMarket => with_text(path, matrix_market::parse),
            // To the reader of tables the banner would be a comment, and the size line a row of numbers.
            Format::Table(_) => with_text(path, |text| match matrix_market::has_banner(text) {
                true => matrix_market::parse(text),
                false => table::matrix(text, options)
                    .map(|Reading { contents, notes }| Reading { contents: Numbers::F64(contents.into_dyn()), notes }),
            }),
        }
    })
}

/// Reads the columns of `model` from a table with a header.
pub fn read_regression(path: &Path, options: &TableOptions, model: Model) -> Result<Reading<Regression>> {
    const NO_NAMES: &str = "--target needs a table with a header; for arrays, give A and B with --out";
    in_file(input_name(path), || {
        ensure!(matches!(Format::of(path)?, Format::Table(_)), NO_NAMES);
        with_text(path, |text| {
            ensure!(!matrix_market::has_banner(text), NO_NAMES);
            table::regression(text, options, model)
        })
    })
}

/// Puts the file's name before any error of `work`.
pub fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().with_context(|| path.display().to_string())
}

fn with_text<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let bytes = if is_standard_stream(path) {
        read_whole(io::stdin(), 0)?
    } else {
        let file = File::open(path)?;
        read_whole(&file, file.metadata()?.len() as usize)?
    };
    ensure!(!bytes.starts_with(npy::MAGIC), "this is not text but a NumPy array; give it as a file that ends in .npy");
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse(&text)
}

/// Every byte of `source`, as far as memory holds them. A pipe gives more than the `expected` number.
fn read_whole(mut source: impl Read, expected: usize) -> Result<Vec<u8>> {
    const LEAST_STEP: usize = 1 << 16;
    // The spare byte shows the end without a second step.
    let (mut bytes, mut step) = (Vec::new(), expected + 1);
    loop {
        ensure_bytes(step as f64, || match bytes.len() {
            0 => "its text needs".to_owned(),
            read => format!("after {read} bytes, its text needs another"),
        })?;
        bytes.reserve_exact(step);
        if source.by_ref().take(step as u64).read_to_end(&mut bytes)? < step {
            return Ok(bytes);
        }
        step = LEAST_STEP.max(bytes.len() / 4);
    }
}

/// The number of elements of an array of this shape, or an error if memory could not hold it.
pub fn ensure_room<T>(shape: &[usize]) -> Result<usize> {
    let bytes = shape.iter().fold(size_of::<T>() as f64, |bytes, &length| bytes * length as f64);
    ensure_bytes(bytes, || format!("{} values need", dimensions(shape)))?;
    Ok(bytes as usize / size_of::<T>())
}

fn ensure_bytes(bytes: f64, who_needs: impl FnOnce() -> String) -> Result<()> {
    // Asking the system takes longer than reading a small file.
    if bytes > 1e6 {
        let free = memory::available();
        ensure!(bytes <= free as f64, "{} {bytes:.0} bytes of memory, and {free} are free", who_needs());
    }
    Ok(())
}

/// A shape as people write it: `8 × 3 × 3`.
pub fn dimensions(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ")
}

/// Text from a file, cut short and escaped so that it is fit for a message.
fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown = |c: char| if c.is_control() && c != '\t' { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(LONGEST).map(shown).collect();
    format!("`{start}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}

/// A number as programs print it, with Fortran's `1.5D+03` too. One beyond the range of f64 is infinite.
fn parse_number(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| {
        let (mantissa, exponent) = text.split_once(['D', 'd'])?;
        exponent.starts_with(['+', '-']).then(|| format!("{mantissa}e{exponent}").parse().ok())?
    })
}

/// `value`, which was read from `text`, unless it is infinite where the text has digits.
fn in_range(value: f64, text: &str) -> Result<f64> {
    let overflowed = value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    ensure!(!overflowed, "{} is out of range: the largest f64 is about 1.8e308", quoted(text));
    Ok(value)
}

/// The lines of `text`, whichever of the three line ends it has.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\r', b'\n', rest.as_bytes()).or((!rest.is_empty()).then_some(rest.len()))?;
        let (line, after) = rest.split_at(end);
        rest = after.strip_prefix("\r\n").or(after.get(1..)).unwrap_or("");
        Some(line)
    })
}
