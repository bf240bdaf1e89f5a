//! Where a table's numbers are: below any title and header, and right of any margin and row labels.
//!
//! This is decided from the first rows. Reading then holds every row to it, so a wrong guess ends in an error.

use super::cells::{counts_from, is_boolean, is_figure, is_index_name, is_missing, is_number, is_text, is_word};
use super::rows::{Delimiter, Row, Rows};
use super::{TableOptions, resembles};
use crate::tools::formats::quoted;
use anyhow::{Result, bail, ensure};
use std::collections::{BTreeMap, HashSet};

/// The place of the numbers in a table.
pub struct Layout {
    pub delimiter: Delimiter,
    /// The line of the first row of numbers.
    pub first_line: usize,
    /// The number of empty columns on the left.
    pub margin: usize,
    /// Whether row labels follow the margin.
    pub labels: bool,
    /// The number of cells in a row, with margin and labels.
    pub width: usize,
    /// The rows that could name the columns, each with one name for each cell. A row of units is one too.
    pub headers: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl Layout {
    /// Finds the layout of `text`, whose header is known to hold `target` if that is given.
    pub fn find(text: &str, options: &TableOptions, target: Option<&str>) -> Result<Layout> {
        let delimiter = options.delimiter.unwrap_or_else(|| Delimiter::find(text, options.decimal));
        let (comments, rows): (Vec<Row>, Vec<Row>) =
            first_rows(text, delimiter)?.into_iter().partition(Row::is_comment);
        ensure!(!rows.is_empty(), "the file holds no numbers");
        let margin = rows.iter().map(|row| row.cells().take_while(|cell| cell.is_empty()).count()).min().unwrap_or(0);
        let numeric = || rows.iter().filter(|row| count_numbers(row) > 0);
        let Some(width) = commonest(numeric().map(Row::filled)) else {
            let is_uncut = rows.iter().any(|row| row.cells().any(Delimiter::could_cut));
            let hint = if is_uncut { "; if a character separates its cells, give it as --delimiter" } else { "" };
            bail!("the file holds no numbers; line {} is {}{hint}", rows[0].line, quoted(rows[0].text));
        };
        let mut layout =
            Layout { delimiter, first_line: 0, margin, labels: false, width, headers: vec![], notes: vec![] };

        let names_in_comment = |first: &Row| {
            comments.iter().rfind(|comment| comment.line < first.line).and_then(|row| names_in(row, delimiter, width))
        };
        let mut count = layout.count_preamble(&rows, options);
        let mut options = options.clone();
        let is_named = options.header.is_none() && names_in_comment(&rows[0]).is_some();
        if options.header != Some(false)
            && let Some(header) = layout.find_named_header(&rows, count, target.filter(|_| !is_named))
        {
            layout.warn_of_header_without_text(&rows[header], &options);
            count = header + 1 + (header + 1..rows.len()).take_while(|&index| is_heading(&rows[index..])).count();
            options.header = Some(true);
        }
        let options = &options;

        let (preamble, body) = rows.split_at(count);
        let Some(first) = body.first() else {
            bail!(
                "the file holds no numbers below its header; if line {} is data, give --header no",
                rows[count - 1].line
            )
        };
        layout.first_line = first.line;
        let headers = layout.pick_headers(preamble, body, options)?;
        layout.labels = options.row_labels.map_or_else(|| layout.has_labels(&headers, body), Ok)?;
        layout.headers = headers.iter().map(|header| layout.names(header)).collect();
        if headers.is_empty() && options.header != Some(false) {
            if let Some(names) = names_in_comment(first) {
                layout.labels = options.row_labels.unwrap_or(is_index_name(&names[margin.min(width - 1)]));
                layout.headers.push(names);
            }
            layout.warn_of_numbered_header(body);
            if first.len() > layout.width {
                layout.notes.push(format!("skipped the empty columns right of column {}", layout.width));
            }
        }
        Ok(layout)
    }

    /// The first cell of a row that holds a number.
    pub fn first_column(&self) -> usize {
        self.margin + usize::from(self.labels)
    }

    /// How many of `rows` lie above the numbers.
    fn count_preamble(&self, rows: &[Row], options: &TableOptions) -> usize {
        let usual = commonest(rows.iter().map(count_numbers).filter(|&count| count > 0)).unwrap_or(1);
        let starts_with_figure = |row: &Row| is_figure(row.cell(self.margin));
        let heads = |index: usize| is_heading(&rows[index..]);
        let is_sparse = |row: &Row| count_numbers(row) < usual && !starts_with_figure(row);
        let leading = (0..rows.len()).take_while(|&index| heads(index) || is_sparse(&rows[index])).count();
        let mut count = (0..leading).rposition(heads).map_or(0, |last| last + 1);
        let has_header = rows[..count].iter().any(|row| self.could_be_header(row));

        // Without a header to end them, titles like `Run 5` are told from the numbers by their width.
        if !has_header && rows.last().is_some_and(starts_with_figure) {
            let ends_like_data = |row: &Row| {
                row.filled() > self.width
                    && row.cells().take(row.filled()).skip(row.filled() - self.width).all(is_number)
            };
            let is_title =
                |row: &&Row| is_word(row.cell(self.margin)) && row.filled() != self.width && !ends_like_data(row);
            count += rows[count..].iter().take_while(is_title).count();
        }
        let numbered_header = match options.header {
            Some(wanted) => wanted && !has_header,
            None => !has_header && self.is_numbered_header(&rows[count..], options),
        };
        (count + usize::from(numbered_header)).min(rows.len())
    }

    /// The row that looks like data, as `name,1940,1945` does, but holds `target` or the name of an index.
    ///
    /// It lies below the `preamble` rows of text, and not below a row that fills the table's width.
    fn find_named_header(&self, rows: &[Row], preamble: usize, target: Option<&str>) -> Option<usize> {
        let names_target = |row: &Row| target.is_some_and(|target| row.cells().any(|cell| resembles(cell, target)));
        let is_named = |row: &Row| names_target(row) || is_index_name(row.cell(self.margin));
        let is_header = |row: &Row| row.filled() + 1 >= self.width && is_named(row);
        let index = rows.iter().position(|row| is_header(row) || row.filled() >= self.width)?;
        if index >= preamble {
            return is_header(&rows[index]).then_some(index);
        }
        // Below a header, only words tell a second row of names from data in which the target's digits occur.
        let has_word = |row: &&Row| row.cells().any(is_word) && !rows[..preamble].iter().any(is_header);
        rows.get(preamble).filter(has_word).filter(|row| is_header(row)).map(|_| preamble)
    }

    fn warn_of_header_without_text(&mut self, header: &Row, options: &TableOptions) {
        let numbers = count_numbers(header);
        if options.header.is_none() && numbers + self.margin == self.width {
            let cause = "was read as names, as it holds the --target; if that is so, give --header yes";
            self.notes.push(format!("warning: line {} {cause}", header.line));
        }
    }

    /// Whether `rows` open like pandas' default `,0,1,2`, above labels.
    fn is_numbered_header(&self, rows: &[Row], options: &TableOptions) -> bool {
        let [first, body @ ..] = rows else { return false };
        let labels = || body.iter().map(|row| row.cell(self.margin));
        let labelled =
            matches!(counts_from(labels()), Some(0 | 1)) || !labels().any(|cell| cell.is_empty() || is_number(cell));
        let is_short = first.is_indented() && first.len() + 1 == self.width && counts_from(first.cells()) == Some(0);
        (first.cell(self.margin).is_empty() || is_short) && !body.is_empty() && options.row_labels.unwrap_or(labelled)
    }

    fn could_be_header(&self, row: &Row) -> bool {
        row.filled() == self.width || (row.filled() > self.margin + 1 && self.delimiter != Delimiter::SPACES)
    }

    /// Sorts the rows above the numbers into headers, which it returns, and titles.
    fn pick_headers<'r>(&mut self, above: &'r [Row], body: &[Row], options: &TableOptions) -> Result<Vec<&'r Row<'r>>> {
        let Some(last) = above.last() else { return Ok(Vec::new()) };
        let mut headers: Vec<&Row> = above.iter().filter(|row| row.filled() == self.width).collect();
        if options.header == Some(false) {
            if let Some(row) = headers.first() {
                bail!("line {}: {} is text, not numbers; leave out --header no", row.line, quoted(row.text));
            }
        } else if headers.is_empty() {
            headers.extend(self.fit_header(last, body, options)?.then_some(last));
        } else {
            // Between a header and labelled rows, `alice,,` is a row of holes.
            let is_hollow = last.filled() == self.margin + 1 && last.filled() < self.width;
            let is_labelled = !is_number(body[0].cell(self.margin));
            ensure!(!(is_hollow && is_labelled), "line {}: the row {} has no values", last.line, quoted(last.text));
        }
        for row in above {
            let kind = if headers.iter().any(|header| header.line == row.line) { "header" } else { "text" };
            self.notes.push(format!("skipped the {kind} on line {}: {}", row.line, quoted(row.text)));
        }
        Ok(headers)
    }

    /// Whether `row`, which lies just above the numbers and has another width, is their header all the same.
    fn fit_header(&mut self, row: &Row, body: &[Row], options: &TableOptions) -> Result<bool> {
        if self.omits_labels(row, body, options) {
            return Ok(true);
        }
        if !self.could_be_header(row) || !(is_heading(&[row.clone(), body[0].clone()]) || options.header == Some(true))
        {
            return Ok(false);
        }
        ensure!(
            row.len() >= self.width,
            "line {} names {} columns, but line {} has {} values; if it is a title, give --header no",
            row.line,
            row.len(),
            body[0].line,
            self.width
        );
        // Columns that only the header has are holes, unless the caller leaves them out.
        self.width = self.width.max(row.filled());
        Ok(true)
    }

    /// Whether `header` is one cell short because it has none for the row labels, as from R's `write.table`.
    fn omits_labels(&self, header: &Row, body: &[Row], options: &TableOptions) -> bool {
        let labels = || body.iter().map(|row| row.cell(self.margin));
        let is_quoted = |row: &Row| row.text.starts_with('"') && !row.text.ends_with('"');
        let looks_labelled = || {
            let counted = (header.len() > 1 || self.is_machine_written(header)) && counts_from(labels()).is_some();
            counted || labels().all(is_text) || body.iter().all(is_quoted)
        };
        header.len() + 1 == self.width && options.row_labels.unwrap_or_else(looks_labelled)
    }

    /// Whether a row of names between spaces is quoted or indented, as a title would not be.
    fn is_machine_written(&self, header: &Row) -> bool {
        header.is_indented() || (self.delimiter == Delimiter::SPACES && header.text.starts_with('"'))
    }

    fn has_labels(&self, headers: &[&Row], body: &[Row]) -> Result<bool> {
        let Some(header) = headers.last() else { return Ok(false) };
        let labels = || body.iter().map(|row| row.cell(self.margin));
        let doubt = |cause: &str| {
            format!("line {}, column {}: {cause}; give --row-labels yes or no", header.line, self.margin + 1)
        };
        if header.len() < self.width {
            let is_plain = self.delimiter == Delimiter::SPACES && !self.is_machine_written(header);
            ensure!(!is_plain || labels().all(is_text), doubt("this is a title, or the rows below begin with labels"));
            return Ok(true);
        }
        if headers.iter().any(|header| is_index_name(header.cell(self.margin))) {
            return Ok(true);
        }
        if headers.iter().all(|header| header.cell(self.margin).is_empty()) {
            let is_labelled = labels().all(is_text) || counts_from(labels()).is_some();
            ensure!(
                is_labelled,
                doubt("the first column has no name, but holds neither text nor consecutive integers")
            );
            return Ok(true);
        }
        // Words that repeat are a category, which a user would miss if it were dropped.
        Ok(self.width > self.margin + 1
            && labels().all(is_word)
            && !labels().all(is_boolean)
            && labels().collect::<HashSet<_>>().len() == body.len())
    }

    /// One name for each cell of a row.
    fn names(&self, header: &Row) -> Vec<String> {
        let unnamed = usize::from(header.len() < self.width);
        std::iter::repeat_n("", unnamed).chain(header.cells()).take(self.width).map(str::to_owned).collect()
    }

    fn warn_of_numbered_header(&mut self, body: &[Row]) {
        let first = &body[0];
        let start = counts_from(first.cells().take(self.width).skip(self.first_column()));
        let is_lone = self.width == self.first_column() + 1;
        let stands_out =
            !is_lone || body.get(1).is_some_and(|next| next.cell(self.first_column()).parse::<i64>().is_err());
        if stands_out && (start == Some(0) || (!is_lone && matches!(start, Some(1900..=2100)))) {
            self.notes.push(format!(
                "warning: line {} was read as numbers; if {} names the columns, give --header yes",
                first.line,
                quoted(first.text)
            ));
        }
    }
}

/// The names in `comment`, if it has one for each column: `numpy.savetxt` writes its header so.
fn names_in(comment: &Row, delimiter: Delimiter, width: usize) -> Option<Vec<String>> {
    let mut rows = Rows::new(comment.text.trim_start_matches(['#', '%']).trim_start(), delimiter);
    let row = rows.read().ok()?.filter(|row| row.filled() == width)?;
    Some(row.cells().take(width).map(str::to_owned).collect())
}

/// The rows from which the layout is decided, without the blank ones.
fn first_rows(text: &str, delimiter: Delimiter) -> Result<Vec<Row<'_>>> {
    const MOST_ROWS: usize = 1000;
    const LEAST_ROWS: usize = 20;
    const MOST_BYTES: usize = 1 << 20;
    let (mut rows, mut sample, mut count) = (Rows::new(text, delimiter), Vec::new(), 0);
    while count < MOST_ROWS && (count < LEAST_ROWS || rows.offset() < MOST_BYTES) {
        let Some(row) = rows.read()? else { break };
        if !row.is_blank() {
            count += usize::from(!row.is_comment());
            sample.push(row.clone());
        }
    }
    Ok(sample)
}

fn count_numbers(row: &Row) -> usize {
    row.cells().filter(|cell| is_number(cell)).count()
}

/// Whether the first of `rows` is all text: a title, names or units, and not values that happen to be missing.
///
/// `True` is a name unless its column holds more booleans.
fn is_heading(rows: &[Row]) -> bool {
    let [row, below @ ..] = rows else { return false };
    let continues = |next: &Row| row.cells().zip(next.cells()).any(|cells| is_boolean(cells.0) && is_boolean(cells.1));
    if row.cells().any(is_boolean) && (below.is_empty() || below.iter().any(continues)) {
        return false;
    }
    let is_gap = |cell: &str| cell.eq_ignore_ascii_case("nan") || (is_missing(cell) && cell.len() > 1);
    let is_labelled_gaps = row.filled() > 1 && row.cells().take(row.filled()).skip(1).all(is_gap);
    row.cells().any(is_word) && !row.cells().any(is_figure) && !is_labelled_gaps
}

/// The value that occurs most often, or the largest of several such.
fn commonest(values: impl Iterator<Item = usize>) -> Option<usize> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(value, _)| value)
}
