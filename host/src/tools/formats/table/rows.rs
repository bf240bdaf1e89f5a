//! Cutting text into rows and cells, and finding the delimiter that does so.

use super::cells::{Decimal, is_index_name, is_number, is_spreadsheet_error, is_word};
use crate::tools::formats::lines;
use anyhow::{Result, bail};
use std::fmt;
use std::str::FromStr;

/// What lies between two cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delimiter(u8);

impl Delimiter {
    /// Any run of spaces and tabs.
    pub const SPACES: Delimiter = Delimiter(b' ');
    pub const COMMA: Delimiter = Delimiter(b',');
    pub const SEMICOLON: Delimiter = Delimiter(b';');
    pub const TAB: Delimiter = Delimiter(b'\t');

    /// The delimiters that are found unasked, in order of preference.
    const NAMED: [(&str, Delimiter); 5] = [
        ("tab", Self::TAB),
        ("semicolon", Self::SEMICOLON),
        ("bar", Delimiter(b'|')),
        ("comma", Self::COMMA),
        ("space", Self::SPACES),
    ];

    /// Whether `cell` looks like numbers that some other delimiter would have cut apart.
    pub fn could_cut(cell: &str) -> bool {
        let is_delimiter = |c: char| c.is_ascii() && c.to_string().parse::<Delimiter>().is_ok();
        let cuts = |delimiter| cell.split(delimiter).filter(|part| is_number(part.trim())).count() > 1;
        start_of(cell).chars().filter(|&c| is_delimiter(c)).take(4).any(cuts)
    }

    /// The delimiter that makes the best table of the first lines of `text`.
    pub fn find(text: &str, decimal: Option<Decimal>) -> Delimiter {
        const LINES: usize = 200;
        let sample = lines(text).filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '%'])).take(LINES);
        let sample = sample.map(start_of).collect::<Vec<_>>().join("\n");
        let is_candidate = |delimiter: &Delimiter| {
            (*delimiter, decimal) != (Self::COMMA, Some(Decimal::Comma))
                || sample.contains("\",")
                || sample.contains(",\"")
        };
        let candidates = Self::NAMED.into_iter().map(|(_, delimiter)| delimiter).filter(is_candidate);
        candidates.rev().max_by_key(|delimiter| delimiter.merit(&sample)).unwrap_or(Self::COMMA)
    }

    /// Whether this cuts a header and every row alike; then the digits that it leaves in numbers, plus the rows it cuts.
    ///
    /// `1,5;2,5` keeps four digits at the semicolon and two at the commas. A lone `1,5` keeps two either way, and only
    /// the comma cuts it.
    fn merit(self, sample: &str) -> (bool, usize) {
        let (mut points, mut named_columns, mut is_regular) = (0, None, true);
        let mut rows = Rows::new(sample, self);
        while let Ok(Some(row)) = rows.read() {
            let numbers = row.cells().filter(|cell| is_number(cell));
            let digits: usize = numbers.map(|cell| cell.bytes().filter(u8::is_ascii_digit).count().max(1)).sum();
            // A tab at the end of a line may be mere padding.
            let cells = if self == Self::TAB { row.filled() } else { row.len() };
            points += digits + usize::from(digits > 0 && cells > 1);
            let is_header = row.cells().all(|cell| cell.is_empty() || is_word(cell) || is_index_name(cell));
            is_regular &= cells > 1 && cells == *named_columns.get_or_insert(if is_header { cells } else { 0 });
        }
        (is_regular && points > 0, points)
    }
}

/// As much of a line as shows its delimiter, with no quoted cell cut open.
fn start_of(line: &str) -> &str {
    const BYTES: usize = 2000;
    let start = &line[..line.floor_char_boundary(BYTES)];
    match start.rsplit_once('"') {
        Some((before, _)) if start.len() < line.len() && before.matches('"').count() % 2 == 0 => before,
        _ => start,
    }
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (Self::NAMED.iter().find(|(name, _)| *name == text), text.as_bytes()) {
            (Some(&(_, delimiter)), _) => Ok(delimiter),
            (_, b"\\t") => Ok(Self::TAB),
            (_, b"spaces" | b"whitespace") => Ok(Self::SPACES),
            (_, &[byte]) if !byte.is_ascii_alphanumeric() && !b"\"\r\n.+-".contains(&byte) => Ok(Delimiter(byte)),
            _ => Err("give comma, semicolon, tab, space, or one character that is no part of a number"),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match Self::NAMED.iter().find(|(_, delimiter)| delimiter == self) {
            Some((name, _)) => write!(out, "{name}s"),
            None => write!(out, "`{}`", self.0 as char),
        }
    }
}

/// One record of a table.
#[derive(Clone)]
pub struct Row<'t> {
    /// The line that it starts on, counting from 1.
    pub line: usize,
    /// Its text as written.
    pub text: &'t str,
    record: csv::StringRecord,
    delimiter: Delimiter,
}

impl Row<'_> {
    /// The cells, without their padding.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let spaced = self.delimiter == Delimiter::SPACES;
        let has_remark = spaced && !self.text.starts_with('#');
        let cells = self.record.iter().map(unwrapped);
        cells.filter(move |cell| !(spaced && cell.is_empty())).take_while(move |cell| !(has_remark && *cell == "#"))
    }

    /// The cell at `column`, which is empty if the row is shorter.
    pub fn cell(&self, column: usize) -> &str {
        self.cells().nth(column).unwrap_or("")
    }

    pub fn len(&self) -> usize {
        self.cells().count()
    }

    /// The number of cells up to the last that holds anything.
    pub fn filled(&self) -> usize {
        self.cells().zip(1..).filter(|(cell, _)| !cell.is_empty()).last().map_or(0, |(_, count)| count)
    }

    /// Whether the first cell is one that only its space shows, as where pandas leaves the index unnamed.
    pub fn is_indented(&self) -> bool {
        self.delimiter == Delimiter::SPACES && self.record.get(0) == Some("")
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(str::is_empty)
    }

    /// Whether this is a comment, or the fence around text that was copied from Markdown.
    pub fn is_comment(&self) -> bool {
        ["#", "%", "//", "```"].iter().any(|mark| self.text.starts_with(mark)) && !is_spreadsheet_error(self.cell(0))
    }
}

/// `cell` without its padding. The CSV parser leaves the quotes of a cell that begins with padding.
fn unwrapped(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// Reads the rows of a text one after another. Empty lines are not rows.
pub struct Rows<'t> {
    text: &'t str,
    reader: csv::Reader<TabsAsSpaces<'t>>,
    row: Row<'t>,
    /// Where the current row starts in `text`.
    start: usize,
}

impl<'t> Rows<'t> {
    pub fn new(text: &'t str, delimiter: Delimiter) -> Self {
        let bytes = TabsAsSpaces { bytes: text.as_bytes(), enabled: delimiter == Delimiter::SPACES };
        let reader =
            csv::ReaderBuilder::new().delimiter(delimiter.0).has_headers(false).flexible(true).from_reader(bytes);
        Rows { text, reader, row: Row { line: 1, text: "", record: csv::StringRecord::new(), delimiter }, start: 0 }
    }

    /// The number of bytes read so far.
    pub fn offset(&self) -> usize {
        self.reader.position().byte() as usize
    }

    pub fn read(&mut self) -> Result<Option<&Row<'t>>> {
        let from = self.offset();
        if !self.reader.read_record(&mut self.row.record)? {
            return Ok(None);
        }
        let written = self.text[from..self.offset()].trim_start_matches(['\r', '\n']);
        let start = self.offset() - written.len();
        self.row.line += lines(&self.text[self.start..start]).count();
        self.row.text = written.trim();
        self.start = start;
        // An open quote swallows the lines after it, and their numbers would go unread.
        let spans_lines = self.row.text.contains('"') && self.row.text.contains(['\r', '\n']);
        if spans_lines && (self.row.text.matches('"').count() % 2 == 1 || self.row.is_comment()) {
            bail!("line {}: a quotation mark is not closed", self.row.line);
        }
        Ok(Some(&self.row))
    }
}

/// Lets the CSV parser, which knows one delimiter, split at tabs as at spaces.
struct TabsAsSpaces<'t> {
    bytes: &'t [u8],
    enabled: bool,
}

impl std::io::Read for TabsAsSpaces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        if self.enabled {
            buffer[..count].iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        Ok(count)
    }
}
