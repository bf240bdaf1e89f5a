//! Tables of text, as spreadsheets, R, pandas and `numpy.savetxt` save them.
//!
//! [`rows`] cuts the text into cells, [`layout`] finds which cells hold the matrix, and [`body`] reads those.

mod body;
mod cells;
mod layout;
mod rows;

pub use cells::Decimal;
pub use rows::Delimiter;

use super::{Reading, Written, quoted};
use crate::tools::terminal::Progress;
use anyhow::{Result, bail, ensure};
use cells::is_index_name;
use clap::builder::BoolishValueParser;
use layout::Layout;
use ndarray::{Array2, ArrayView1, ArrayView2};
use std::collections::HashSet;
use std::io::{self, Write};

/// What a user has settled about a table. The rest is found from its text.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Tables (.csv, .tsv, .txt, -), where the file leaves doubt")]
pub struct TableOptions {
    /// What lies between cells: comma, semicolon, tab, space, or a character
    #[arg(long)]
    pub delimiter: Option<Delimiter>,
    /// The decimal mark
    #[arg(long)]
    pub decimal: Option<Decimal>,
    /// Whether a row of names lies above the numbers
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub header: Option<bool>,
    /// Whether each row begins with a label
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub row_labels: Option<bool>,
    /// Whether a missing value is read as NaN, and not refused.
    #[arg(skip)]
    pub holes: bool,
}

/// The names of a regression's columns.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub target: &'a str,
    /// If there are none, they are all the other columns.
    pub predictors: &'a [String],
    pub weights: Option<&'a str>,
}

/// The columns of a [`Model`].
#[derive(Clone, Debug)]
pub struct Regression {
    /// Those of the predictors.
    pub names: Vec<String>,
    /// The predictors, then the target, and perhaps the weights.
    pub values: Array2<f64>,
    /// Which of those columns holds the weights.
    pub weights: Option<usize>,
}

/// Reads every column.
pub fn matrix(text: &str, options: &TableOptions) -> Result<Reading<Array2<f64>>> {
    let layout = Layout::find(text, options, None)?;
    let columns: Vec<usize> = (layout.first_column()..layout.width).collect();
    ensure!(!columns.is_empty(), "the file holds no numbers beside its row labels; to read them, give --row-labels no");
    body::read(text, layout, &columns, None, options)
}

/// Reads the columns of `model`. Others may hold anything.
pub fn regression(text: &str, options: &TableOptions, model: Model) -> Result<Reading<Regression>> {
    let Model { target, predictors, weights } = model;
    let layout = Layout::find(text, options, Some(target))?;
    let with_target = layout.headers.iter().find(|names| names.iter().any(|name| resembles(name, target)));
    let Some(names) = with_target.or(layout.headers.first()) else {
        let line = layout.first_line;
        ensure!(
            options.header != Some(false),
            "--target needs a header, and line {line} has none; leave out --header no"
        );
        bail!(
            "--target needs a header, and line {line} does not hold {}; without one, give A and B with --out",
            quoted(target)
        );
    };
    let target = find_column(names, target, "--target")?;
    let weights = weights.map(|name| find_column(names, name, "--weights")).transpose()?;
    let mut columns: Vec<usize> = match predictors {
        [] => (layout.first_column()..layout.width)
            .filter(|&column| column != target && Some(column) != weights)
            .collect(),
        _ => predictors.iter().map(|name| find_column(names, name, "--columns")).collect::<Result<_>>()?,
    };
    columns.push(target);
    let mut chosen = HashSet::new();
    if let Some(&column) = columns.iter().find(|&column| !chosen.insert(column)) {
        bail!("--target and --columns name {} twice", quoted(&names[column]));
    }
    let mut used = HashSet::new();
    let name = |&column: &usize| match names[column].as_str() {
        "" => format!("column {}", column + 1),
        name if used.insert(name) => name.to_owned(),
        name => format!("{name} (column {})", column + 1),
    };
    let names: Vec<String> = columns[..columns.len() - 1].iter().map(name).collect();
    columns.extend(weights.filter(|column| !columns.contains(column)));
    let weights = columns.iter().position(|&column| Some(column) == weights);
    let (first_column, has_labels) = (layout.first_column(), layout.labels);
    let Reading { contents: values, mut notes } = body::read(text, layout, &columns, Some(target), options)?;
    let unasked = if predictors.is_empty() { names.len() } else { 0 };
    for (place, name) in names[..unasked].iter().enumerate() {
        let is_first = columns[place] == first_column;
        if is_index_name(name) || (is_first && counts_rows(values.column(place))) {
            let or_labels = if is_first && !has_labels { "give --row-labels yes to leave it out, or " } else { "" };
            let cause = format!("{} is fitted, but seems only to count the rows", quoted(name));
            notes.push(format!("warning: {cause}; {or_labels}name the predictors with --columns"));
        }
    }
    Ok(Reading { contents: Regression { names, values, weights }, notes })
}

/// Whether `column` is 0, 1, 2, … or 1, 2, 3, ….
fn counts_rows(column: ArrayView1<f64>) -> bool {
    let counts_from = |first: usize| column.iter().zip(first..).all(|(&value, count)| value == count as f64);
    column.len() > 1 && (counts_from(0) || counts_from(1))
}

fn resembles(name: &str, wanted: &str) -> bool {
    name.to_lowercase() == wanted.trim().to_lowercase()
}

/// The column that `flag` calls `wanted`, in another letter case if none has exactly that name.
fn find_column(names: &[String], wanted: &str, flag: &str) -> Result<usize> {
    let mut found: Vec<usize> = (0..names.len()).filter(|&column| resembles(&names[column], wanted)).collect();
    if found.iter().any(|&column| names[column] == wanted) {
        found.retain(|&column| names[column] == wanted);
    }
    match found[..] {
        [column] => Ok(column),
        [first, second, ..] => bail!(
            "columns {} and {} are both named {}, so {flag} cannot choose one",
            first + 1,
            second + 1,
            quoted(wanted)
        ),
        [] => {
            const LISTED: usize = 30;
            let listed: Vec<String> =
                names.iter().filter(|name| !name.is_empty()).map(|name| quoted(name)).take(LISTED).collect();
            let more = if names.len() > LISTED { ", …" } else { "" };
            bail!(
                "no column is named {}; the header has {}{more}; give one of those to {flag}",
                quoted(wanted),
                listed.join(", ")
            )
        }
    }
}

/// Writes the shortest digits that give the same number.
pub fn write<T: Written>(
    mut out: impl Write,
    matrix: ArrayView2<T>,
    delimiter: char,
    progress: &Progress,
) -> io::Result<()> {
    for row in matrix.rows() {
        for (&value, count) in row.iter().zip(1..) {
            write!(out, "{:?}{}", value.shown(), if count == row.len() { '\n' } else { delimiter })?;
        }
        progress.advance(row.len());
    }
    Ok(())
}
