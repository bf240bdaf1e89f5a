//! Matrix Market files, read into dense matrices.
//!
//! After the banner and the size line, `array` lists values column by column, and `coordinate` lists a row, a column
//! and a value on each line, counting from 1. A complex value is its two parts. A symmetric, skew-symmetric or
//! Hermitian file holds one triangle.

use super::{Numbers, Reading, Written, ensure_room, in_range, lines, parse_number, quoted};
use crate::tools::terminal::Progress;
use crate::unstable::Double;
use anyhow::{Context, Result, bail, ensure};
use ndarray::{Array2, ArrayD, ArrayView2, ShapeBuilder};
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Hermitian,
    Skew,
}

/// What the first line declares.
struct Banner {
    coordinate: bool,
    pattern: bool,
    complex: bool,
    symmetry: Symmetry,
}

impl Banner {
    fn parse(line: &str) -> Result<Banner> {
        let lowercase = line.to_lowercase();
        let words: Vec<&str> = lowercase.split_whitespace().collect();
        let ["%%matrixmarket" | "%matrixmarket", "matrix", layout, field, symmetry] = words[..] else {
            bail!("expected a banner like `%%MatrixMarket matrix coordinate real general`, found {}", quoted(line));
        };
        let coordinate = match layout {
            "coordinate" => true,
            "array" => false,
            _ => bail!("the layout {} is neither `coordinate` nor `array`", quoted(layout)),
        };
        let pattern = match field {
            "real" | "double" | "integer" | "unsigned-integer" | "complex" => false,
            "pattern" if coordinate => true,
            _ => bail!("{} is not a kind of value that `{layout}` can hold", quoted(field)),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "hermitian" => Symmetry::Hermitian,
            "skew-symmetric" => Symmetry::Skew,
            _ => bail!(
                "the symmetry {} is not `general`, `symmetric`, `hermitian` or `skew-symmetric`",
                quoted(symmetry)
            ),
        };
        Ok(Banner { coordinate, pattern, complex: field == "complex", symmetry })
    }

    /// The rows, columns and number of entries that the size line declares.
    fn size<W>(&self, line: &str) -> Result<[usize; 3]> {
        let numbers: Option<Vec<usize>> = line.split_whitespace().map(|word| word.parse().ok()).collect();
        let (rows, columns, listed) = match (numbers.as_deref(), self.coordinate) {
            (Some(&[rows, columns, entries]), true) => (rows, columns, Some(entries)),
            (Some(&[rows, columns]), false) => (rows, columns, None),
            (_, true) => bail!("expected the numbers of rows, columns and entries, found {}", quoted(line)),
            (_, false) => bail!("expected the numbers of rows and columns, found {}", quoted(line)),
        };
        ensure!(self.symmetry == Symmetry::General || rows == columns, "{rows} × {columns} cannot be symmetric");
        ensure!(rows.max(columns) <= isize::MAX as usize, "{rows} × {columns} is too large");
        let all = ensure_room::<W>(&[rows, columns])?;
        let stored = match self.symmetry {
            Symmetry::General => all,
            Symmetry::Symmetric | Symmetry::Hermitian => (all + rows) / 2,
            Symmetry::Skew => (all - rows) / 2,
        };
        Ok([rows, columns, listed.unwrap_or(stored)])
    }

    /// The first row of `column` that an `array` file holds.
    fn first_stored_row(&self, column: usize) -> usize {
        match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric | Symmetry::Hermitian => column,
            Symmetry::Skew => column + 1,
        }
    }
}

/// A matrix, as its entries arrive.
struct Assembly<W> {
    banner: Banner,
    matrix: Array2<W>,
    /// Where the next value of an `array` file belongs.
    next: (usize, usize),
    /// Whether any entry has lain below the diagonal, and above it.
    sides: [bool; 2],
    repeats: usize,
}

impl<W: Double> Assembly<W> {
    fn add(&mut self, line: &str) -> Result<()> {
        let mut words = line.split_whitespace();
        let (rows, columns) = self.matrix.dim();
        let (row, column) = if self.banner.coordinate {
            (index(words.next(), "row", rows)?, index(words.next(), "column", columns)?)
        } else {
            let (row, column) = self.next;
            let is_last = row + 1 == rows;
            self.next =
                if is_last { (self.banner.first_stored_row(column + 1), column + 1) } else { (row + 1, column) };
            (row, column)
        };
        let mut part = |name: &str| {
            let word = words.next().with_context(|| format!("the entry has no {name}"))?;
            in_range(parse_number(word).with_context(|| format!("the value {} is not a number", quoted(word)))?, word)
        };
        let value = match self.banner.pattern {
            true => W::ONE,
            false => W::of_parts(part("value")?, if W::IS_COMPLEX { part("imaginary part")? } else { 0.0 }),
        };
        if let Some(word) = words.next().filter(|word| !word.starts_with('%')) {
            bail!("{} follows the entry, and a line holds only one", quoted(word));
        }
        self.place(row, column, value)
    }

    fn place(&mut self, row: usize, column: usize, value: W) -> Result<()> {
        let earlier = self.matrix[[row, column]];
        let is_repeat = earlier != W::ZERO;
        self.repeats += usize::from(is_repeat);
        let sum = if is_repeat { earlier + value } else { value };
        ensure!(
            sum.finite() || !earlier.finite() || !value.finite(),
            "the sum of the entries at this place is out of range for f64"
        );
        self.matrix[[row, column]] = sum;
        let symmetry = self.banner.symmetry;
        if row == column {
            ensure!(
                symmetry != Symmetry::Skew || value == W::ZERO,
                "a skew-symmetric matrix has zeros on its diagonal"
            );
        } else if symmetry != Symmetry::General {
            self.sides[usize::from(row < column)] = true;
            ensure!(
                !(is_repeat && self.sides == [true; 2]),
                "the entry's mirror image is there already; a file with both triangles has `general` in its banner"
            );
            self.matrix[[column, row]] = match symmetry {
                Symmetry::Skew => -sum,
                Symmetry::Hermitian => sum.conjugate(),
                Symmetry::Symmetric | Symmetry::General => sum,
            };
        }
        Ok(())
    }
}

fn index(word: Option<&str>, axis: &str, length: usize) -> Result<usize> {
    let word = word.with_context(|| format!("the entry has no {axis}"))?;
    match word.parse::<usize>() {
        Ok(index) if (1..=length).contains(&index) => Ok(index - 1),
        _ => bail!("the {axis} {} is not a whole number from 1 to {length}", quoted(word)),
    }
}

/// Whether `text` opens as a Matrix Market file does.
pub fn has_banner(text: &str) -> bool {
    const BANNER: &str = "%%MatrixMarket";
    text.trim_start().get(..BANNER.len()).is_some_and(|start| start.eq_ignore_ascii_case(BANNER))
}

/// Reads the text of a file. Entries given more than once are added.
pub fn parse(text: &str) -> Result<Reading<Numbers>> {
    let mut lines = lines(text).map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let (line, number) = lines.next().context("the file is empty")?;
    let banner = Banner::parse(line).with_context(at(number))?;
    let lines = lines.filter(|(line, _)| !line.starts_with('%'));
    if banner.complex { assemble(banner, lines, Numbers::C128) } else { assemble(banner, lines, Numbers::F64) }
}

fn at(number: usize) -> impl Fn() -> String {
    move || format!("line {number}")
}

/// Reads the numbered `lines` that follow the banner.
fn assemble<'a, W: Double>(
    banner: Banner,
    mut lines: impl Iterator<Item = (&'a str, usize)>,
    numbers: fn(ArrayD<W>) -> Numbers,
) -> Result<Reading<Numbers>> {
    let (line, size_line) = lines.next().context("the file is truncated: it ends before the size line")?;
    let [rows, columns, entries] = banner.size::<W>(line).with_context(at(size_line))?;

    // Zeroed pages cost nothing until they are written, so a truncated file never touches most of this.
    let matrix = Array2::zeros((rows, columns).set_f(!banner.coordinate));
    let next = (banner.first_stored_row(0), 0);
    let mut assembly = Assembly { banner, matrix, next, sides: [false; 2], repeats: 0 };
    let progress = Progress::new("reading", entries);
    for found in 0..entries {
        let (line, number) = lines.next().with_context(|| {
            format!("the file is truncated: line {size_line} declares {entries} entries, and {found} follow")
        })?;
        assembly.add(line).with_context(at(number))?;
        if found % 4096 == 0 {
            progress.reach(found);
        }
    }
    if let Some((_, number)) = lines.next() {
        bail!("line {number}: there are more entries than the {entries} that line {size_line} declares");
    }
    let repeats = assembly.repeats;
    let warning = (repeats > 0).then(|| format!("warning: entries at the same place were added ({repeats} repeats)"));
    Ok(Reading { contents: numbers(assembly.matrix.into_dyn()), notes: warning.into_iter().collect() })
}

/// Writes `matrix` in the `array` layout.
pub fn write<T: Written>(mut out: impl Write, matrix: ArrayView2<T>, progress: &Progress) -> io::Result<()> {
    writeln!(out, "%%MatrixMarket matrix array {} general\n{} {}", T::FIELD, matrix.nrows(), matrix.ncols())?;
    for column in matrix.columns() {
        column.iter().try_for_each(|&value| writeln!(out, "{:?}", value.shown()))?;
        progress.advance(column.len());
    }
    Ok(())
}
