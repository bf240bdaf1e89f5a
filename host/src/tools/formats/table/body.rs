//! Reading a table's numbers, once its layout is known.

use super::TableOptions;
use super::cells::{Decimal, is_missing, is_number};
use super::layout::Layout;
use super::rows::{Delimiter, Row, Rows};
use crate::tools::formats::{Reading, dimensions, ensure_room, in_range, lines, quoted};
use crate::tools::terminal::Progress;
use anyhow::{Context, Error, Result, anyhow, bail};
use ndarray::Array2;

/// Reads the cells at `columns` of every row, in that order. A regression has its `target` among them.
pub fn read(
    text: &str,
    layout: Layout,
    columns: &[usize],
    target: Option<usize>,
    options: &TableOptions,
) -> Result<Reading<Array2<f64>>> {
    let mut places = vec![None; layout.width];
    columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
    // A value and its delimiter take two bytes at least, which bounds the estimate for a ragged file.
    let most_rows = lines(text).count().min(text.len() / (2 * columns.len()) + 1);
    let values = Vec::with_capacity(ensure_room::<f64>(&[most_rows, columns.len()])?);
    let mut body =
        Body { layout, options, places, target, count: columns.len(), decimal: Decimal::Point, values, grouped: None };
    body.decimal = options.decimal.map_or_else(|| body.find_decimal(text), Ok)?;

    let progress = Progress::new("reading", text.len());
    let (mut comments, mut blanks) = (Skipped::default(), Skipped::default());
    let mut could_be_one_column = options.delimiter.is_none() && options.decimal.is_none();
    could_be_one_column &= body.layout.width == 2 && body.layout.headers.is_empty();
    let (mut rows, mut last_line, mut last_label) = (Rows::new(text, body.layout.delimiter), 0, String::new());
    // Where the rows of several files must stay in step, an empty one between numbers is a row of holes.
    let (keeps_blanks, mut kept_blanks) = (options.holes && target.is_none(), 0);
    while let Some(row) = rows.read()? {
        if !row.is_comment() && (row.line < body.layout.first_line || (row.is_blank() && row.text != "\"\"")) {
            continue;
        }
        if last_line >= body.layout.first_line {
            blanks.add(last_line + 1, row.line - last_line - 1);
        }
        if row.is_comment() {
            comments.add(row.line, 1);
        } else {
            if keeps_blanks {
                body.add_holes(blanks.count - std::mem::replace(&mut kept_blanks, blanks.count))?;
            }
            body.add(row)?;
            could_be_one_column &= could_be_one_number(row.text);
            if body.places.get(body.layout.margin) == Some(&None) {
                row.cell(body.layout.margin).clone_into(&mut last_label);
            }
        }
        last_line = row.line + lines(row.text).count() - 1;
        if last_line % 16 == 0 {
            progress.reach(rows.offset());
        }
    }

    body.drop_totals(&last_label);
    let shape = [body.values.len() / body.count, body.count];
    let mut notes = vec![body.describe(shape)];
    notes.append(&mut body.layout.notes);
    notes.extend(body.skipped_columns());
    notes.extend(
        comments
            .note("comment")
            .into_iter()
            .chain(blanks.note("empty row").filter(|_| !keeps_blanks))
            .chain(body.grouped),
    );
    if could_be_one_column {
        notes.push("warning: if this is one column with decimal commas, give --decimal comma".to_owned());
    }
    Ok(Reading { contents: Array2::from_shape_vec(shape, body.values)?, notes })
}

/// The numbers read so far.
struct Body<'o> {
    layout: Layout,
    options: &'o TableOptions,
    /// For each cell of a row, its column in the result.
    places: Vec<Option<usize>>,
    /// The one cell of a row that `--columns` cannot leave out, if the command has that flag.
    target: Option<usize>,
    /// The number of columns in the result.
    count: usize,
    decimal: Decimal,
    values: Vec<f64>,
    /// A warning about the first number whose thousands separator could have been a decimal mark.
    grouped: Option<String>,
}

impl Body<'_> {
    /// The convention of the first number that only one convention can read.
    fn find_decimal(&mut self, text: &str) -> Result<Decimal> {
        let delimiter = self.layout.delimiter;
        let commas_in_cells = text.contains(',') && (delimiter != Delimiter::COMMA || text.contains('"'));
        if !commas_in_cells && delimiter != Delimiter::SEMICOLON {
            return Ok(Decimal::Point);
        }
        let mut doubt: Option<(Decimal, String)> = None;
        let mut rows = Rows::new(text, delimiter);
        while let Some(row) = rows.read()? {
            if row.line < self.layout.first_line || row.is_comment() {
                continue;
            }
            let used = row.cells().enumerate().zip(&self.places).filter(|(_, place)| place.is_some());
            for ((column, cell), _) in used.filter(|((_, cell), _)| cell.contains(['.', ','])) {
                let written = if cell.contains(',') { Decimal::Comma } else { Decimal::Point };
                match (Decimal::Point.parse(cell), Decimal::Comma.parse(cell)) {
                    (Some(_), None) => return Ok(Decimal::Point),
                    (None, Some(_)) => return Ok(Decimal::Comma),
                    (Some(_), Some(_))
                        if doubt.as_ref().is_none_or(|(mark, _)| *mark != written && *mark == Decimal::Point) =>
                    {
                        let (place, mark) = (self.place(row, column), written.name());
                        let cause = format!("the {mark} in {} could be decimal or separate thousands", quoted(cell));
                        doubt = Some((written, format!("{place}: {cause}; give --decimal point or comma")));
                    }
                    _ => {}
                }
            }
        }
        match doubt {
            // Spreadsheets turn to semicolons where the comma is the decimal mark.
            Some((written, doubt)) if delimiter == Delimiter::SEMICOLON => {
                self.layout.notes.push(format!("warning: {doubt}"));
                Ok(written)
            }
            Some((Decimal::Comma, doubt)) => bail!(doubt),
            _ => Ok(Decimal::Point),
        }
    }

    fn add_holes(&mut self, rows: usize) -> Result<()> {
        self.values.extend(std::iter::repeat_n(f64::NAN, ensure_room::<f64>(&[rows, self.count])?));
        Ok(())
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        let start = self.values.len();
        self.values.resize(start + self.count, f64::NAN);
        let mut length = 0;
        for (column, cell) in row.cells().enumerate() {
            length += 1;
            if let Some(&Some(place)) = self.places.get(column) {
                if self.options.holes && is_missing(cell) {
                    continue;
                }
                let Some(number) = self.decimal.parse(cell) else { return Err(self.refuse_cell(row, column)) };
                self.values[start + place] = in_range(number.value, cell).with_context(|| self.place(row, column))?;
                if number.grouped && self.grouped.is_none() && self.options.decimal.is_none() {
                    let (place, cell) = (self.place(row, column), quoted(cell));
                    self.grouped =
                        Some(format!("warning: {place}: {cell} was read as {}; see --decimal", number.value));
                }
            } else if !cell.is_empty() && !(self.layout.margin..self.layout.width).contains(&column) {
                return Err(self.refuse_width(row, column));
            }
        }
        if length < self.layout.width && !self.options.holes {
            return Err(self.refuse_width(row, length));
        }
        if length < self.layout.width && self.layout.delimiter == Delimiter::SPACES {
            self.values[start..].fill(f64::NAN); // Spaces do not show which of the values is missing.
        }
        Ok(())
    }

    /// Leaves out the last row if its label says that it sums the others, and it does.
    fn drop_totals(&mut self, label: &str) {
        const LABELS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
        /// A spreadsheet sums the exact values, but may save them rounded.
        const ROUNDING: f64 = 1e-3;
        if !LABELS.contains(&label.trim_end_matches(':').to_lowercase().as_str()) {
            return;
        }
        let (above, last) = self.values.split_at(self.values.len() - self.count);
        let is_sum = |(place, total): (usize, &f64)| {
            (above.iter().skip(place).step_by(self.count).sum::<f64>() - total).abs() <= ROUNDING * total.abs()
        };
        if !above.is_empty() && last.iter().enumerate().all(is_sum) {
            self.values.truncate(above.len());
            self.layout.notes.push(format!("skipped the last row, {}, which sums the others", quoted(label)));
        } else {
            self.layout.notes.push(format!("warning: the last row, {}, was read as data", quoted(label)));
        }
    }

    fn place(&self, row: &Row, column: usize) -> String {
        let name = self.layout.headers.first().and_then(|names| names.get(column)).filter(|name| !name.is_empty());
        let name = name.map_or(String::new(), |name| format!(" ({})", quoted(name)));
        format!("line {}, column {}{name}", row.line, column + 1)
    }

    fn refuse_cell(&self, row: &Row, column: usize) -> Error {
        let (place, cell) = (self.place(row, column), row.cell(column));
        let (shown, decimal) = (quoted(cell), self.decimal.name());
        if is_number(cell) {
            let flag = self.decimal.other().name();
            return anyhow!("{place}: {shown} is not a number with a decimal {decimal}; see --decimal {flag}");
        }
        let cause = match cell {
            "" => "the cell is empty".to_owned(),
            _ if is_missing(cell) => format!("the value is missing ({shown})"),
            _ => format!("{shown} is not a number"),
        };
        let Layout { first_line, margin, width, labels, ref headers, .. } = self.layout;
        let could_be_names = row.line == first_line && headers.is_empty() && self.options.header.is_none();
        let could_be_labels = !labels && column == margin && width > column + 1 && self.target != Some(column);
        let remedies = [
            (could_be_names, "if the line names the columns, give --header yes"),
            (
                could_be_labels && (could_be_names || !is_missing(cell)),
                "if the column holds labels, give --row-labels yes",
            ),
            (Delimiter::could_cut(cell), "if the cell holds several numbers, give --delimiter"),
            (
                self.target.is_some_and(|target| target != column),
                "to fit without the column, name others with --columns",
            ),
            (self.target.is_some() && is_missing(cell), "to leave out such rows, give --drop-incomplete"),
        ];
        anyhow!("{place}: {cause}{}", hints(&remedies))
    }

    fn refuse_width(&self, row: &Row, column: usize) -> Error {
        let Layout { width, delimiter, margin, .. } = self.layout;
        let place = self.place(row, column);
        if column < margin {
            return anyhow!("{place}: the column is empty in the rows above");
        }
        let could_be_decimal = delimiter == Delimiter::COMMA && width <= 2 && self.options.decimal.is_none();
        let has_other_delimiter = delimiter == Delimiter::SPACES && row.text.contains(['\t', ',', ';']);
        let remedies = [
            (could_be_decimal, "if the commas are decimal, give --decimal comma"),
            (
                has_other_delimiter || row.cells().any(Delimiter::could_cut),
                "if the cells are cut wrongly, give --delimiter",
            ),
        ];
        let cause = if column < width { "a value is missing" } else { "a value is left over" };
        let (filled, hints) = (row.filled(), hints(&remedies));
        anyhow!("{place}: {cause}, as the table has {width} columns and this row has {filled}{hints}")
    }

    fn describe(&self, shape: [usize; 2]) -> String {
        let mut description = format!("read {}", dimensions(&shape));
        if self.layout.width > 1 {
            description += &format!(", separated by {}", self.layout.delimiter);
        }
        if self.decimal == Decimal::Comma {
            description += ", with decimal commas";
        }
        description
    }

    fn skipped_columns(&self) -> impl Iterator<Item = String> {
        let margin = self.layout.margin;
        let empty = (margin > 0).then(|| format!("skipped the empty columns left of column {}", margin + 1));
        let has_labels = self.layout.labels && self.places.get(margin) == Some(&None);
        empty.into_iter().chain(has_labels.then(|| format!("skipped the row labels in column {}", margin + 1)))
    }
}

/// The remedies that apply, each after a semicolon.
fn hints(remedies: &[(bool, &str)]) -> String {
    remedies.iter().filter(|(applies, _)| *applies).flat_map(|&(_, remedy)| ["; ", remedy]).collect()
}

/// Whether a row of two cells is like `12,5`.
fn could_be_one_number(row: &str) -> bool {
    row.contains(',') && !row.contains(['.', ' ']) && Decimal::Comma.parse(row).is_some()
}

/// Lines of one kind that held no numbers.
#[derive(Default)]
struct Skipped {
    count: usize,
    first_line: usize,
}

impl Skipped {
    fn add(&mut self, line: usize, count: usize) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += count;
    }

    fn note(&self, kind: &str) -> Option<String> {
        match self.count {
            0 => None,
            1 => Some(format!("skipped the {kind} on line {}", self.first_line)),
            count => Some(format!("skipped {count} {kind}s, the first on line {}", self.first_line)),
        }
    }
}
