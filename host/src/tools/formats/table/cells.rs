//! What the text of one cell means.

use crate::tools::formats::parse_number;

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Decimal {
    #[value(aliases = [".", "dot"])]
    Point,
    #[value(alias = ",")]
    Comma,
}

/// A cell's value, and whether its digits were grouped by a point or a comma, as in `1,234`.
#[derive(Clone, Copy)]
pub struct Number {
    pub value: f64,
    pub grouped: bool,
}

impl Decimal {
    /// The other convention, whose mark separates thousands in this one.
    pub fn other(self) -> Decimal {
        if self == Decimal::Point { Decimal::Comma } else { Decimal::Point }
    }

    pub fn mark(self) -> char {
        if self == Decimal::Point { '.' } else { ',' }
    }

    /// The value of `--decimal` that chooses this.
    pub fn name(self) -> &'static str {
        if self == Decimal::Point { "point" } else { "comma" }
    }

    /// The number in `cell`, by this convention. `true` is 1 and `false` is 0.
    pub fn parse(self, cell: &str) -> Option<Number> {
        if (self == Decimal::Point || !cell.contains('.'))
            && let Some(value) = parse_number(cell)
        {
            return Some(Number { value, grouped: false });
        }
        if let Some(truth) = boolean(cell) {
            return Some(Number { value: truth.into(), grouped: false });
        }
        let (sign, unsigned) = match cell.strip_prefix(['-', '−']) {
            Some(unsigned) => ("-", unsigned),
            None => ("", cell.strip_prefix('+').unwrap_or(cell)),
        };
        let (whole, fraction) = unsigned.split_once(self.mark()).unwrap_or((unsigned, ""));
        let separator =
            whole.chars().find(|&c| c == self.other().mark() || matches!(c, '\'' | '’') || c.is_whitespace());
        let mut plain = String::with_capacity(cell.len());
        plain.push_str(sign);
        match separator {
            Some(separator) if in_thousands(whole, separator) => plain.extend(whole.split(separator)),
            None if !whole.starts_with(['+', '-']) && !whole.contains(['e', 'E']) => plain.push_str(whole),
            _ => return None,
        }
        plain.push('.');
        plain.push_str(fraction);
        Some(Number { value: parse_number(&plain)?, grouped: separator == Some(self.other().mark()) })
    }
}

fn in_thousands(whole: &str, separator: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split(separator);
    let leads = |first: &str| (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0');
    groups.next().is_some_and(leads) && groups.all(|group| group.len() == 3 && digits(group))
}

fn boolean(cell: &str) -> Option<bool> {
    [false, true].into_iter().find(|&truth| cell.eq_ignore_ascii_case(if truth { "true" } else { "false" }))
}

/// Whether `cell` is `true` or `false`, in any letter case. It is a number, but could be a name or a label too.
pub fn is_boolean(cell: &str) -> bool {
    boolean(cell).is_some()
}

/// Whether `cell` is a number by either convention. `nan`, `inf` and the booleans are.
pub fn is_number(cell: &str) -> bool {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}

/// Whether `cell` is a number written in digits, and so could not be a column's name as `inf` could.
pub fn is_figure(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && is_number(cell)
}

/// Whether `cell` is how some program writes a missing value.
pub fn is_missing(cell: &str) -> bool {
    let markers = ["", "na", "n/a", "n.a.", "<na>", "null", "none", "missing", "-", "--", ".", "?"];
    markers.iter().any(|marker| cell.eq_ignore_ascii_case(marker)) || is_spreadsheet_error(cell)
}

/// Whether `cell` is like `#N/A` or `#DIV/0!`, in any language. Such a cell must not pass for a comment.
pub fn is_spreadsheet_error(cell: &str) -> bool {
    cell.strip_prefix('#').is_some_and(|code| {
        let shouted = !code.contains(|c: char| c.is_lowercase() || c.is_whitespace());
        shouted && !code.starts_with(|c: char| c.is_ascii_digit()) && (code.contains(['!', '?', '/']) || code == "NV")
    })
}

/// Whether `cell` is a name or a phrase, and not a value that is missing or damaged, like `NA`, `$5` or `12kg`.
pub fn is_word(cell: &str) -> bool {
    cell.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_alphabetic) && !is_missing(cell) && is_text(cell)
}

/// Whether `cell` holds something that could be other than a number.
pub fn is_text(cell: &str) -> bool {
    !cell.is_empty() && (is_boolean(cell) || !is_number(cell))
}

/// Whether `cell` is the name that R, readr or pandas gives to a column of row labels.
pub fn is_index_name(cell: &str) -> bool {
    let names = ["rownames", "rowname", "row.names", "row_names", "...1", "Unnamed: 0"];
    // Each further round through pandas adds a column, `Unnamed: 0.1`, on the left.
    names.iter().any(|name| cell.eq_ignore_ascii_case(name)) || cell.starts_with("Unnamed: 0.")
}

/// The first of `cells`, if they are integers that count up by one.
pub fn counts_from<'a>(cells: impl IntoIterator<Item = &'a str>) -> Option<i64> {
    let mut numbers = cells.into_iter().map(|cell| cell.parse::<i64>().ok());
    let first = numbers.next()??;
    numbers.zip(1..).all(|(number, step)| number.is_some() && number == first.checked_add(step)).then_some(first)
}
