//! Numbers and tables as a person reads them.

use std::fmt::{self, Display};

use bytesize::ByteSize;

/// Numbers with a power of ten in this range are written without one.
const PLAIN_EXPONENTS: std::ops::Range<i32> = -4..7;

/// `value` to `digits` significant digits, or to the nearest whole number if that has more.
pub(crate) fn number(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.split_once('e').and_then(|(_, exponent)| exponent.parse().ok()) {
        Some(exponent) if PLAIN_EXPONENTS.contains(&exponent) => {
            format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize)
        }
        _ => scientific,
    }
}

/// A value rounded to one digit, as `10⁶` or `2×10⁻³`.
pub(crate) fn power_of_ten(value: f64) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let text = format!("{value:.0e}");
    let (digit, exponent) = text.split_once('e').unwrap_or((&text, ""));
    let raise = |c: char| c.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    let exponent: String = exponent.chars().map(raise).collect();
    if digit == "1" { format!("10{exponent}") } else { format!("{digit}×10{exponent}") }
}

/// A share to three decimals, or a dash if there is none.
pub(crate) fn rate(rate: Option<f64>) -> String {
    rate.map_or("-".to_owned(), |rate| format!("{rate:.3}"))
}

/// A whole number with its thousands set off: `1,234,567`.
pub(crate) fn count(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// A count and its noun: `1 rank`, `64 ranks`.
pub(crate) fn plural(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(value as u64), if value == 1 { "" } else { "s" })
}

/// A size in the decimal units that `--memory-limit` takes: `8.0 GB`.
pub(crate) fn bytes(value: u64) -> String {
    ByteSize(value).display().si().to_string()
}

/// A time in the unit that suits it: `12 ms`, `40 s`, `2.5 h`.
pub(crate) fn seconds(value: f64) -> String {
    let (unit, name) = match value {
        ..1e-3 => (1e-6, "µs"),
        ..1.0 => (1e-3, "ms"),
        ..120.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        ..172_800.0 => (3600.0, "h"),
        _ => (86_400.0, "days"),
    };
    format!("{} {name}", number(value / unit, 2))
}

/// A user's name for something, without control characters and cut to `most` characters.
pub(crate) fn printable(name: &str, most: usize) -> String {
    let shown = name
        .chars()
        .map(|c| if c.is_control() || c > '\u{fffd}' && c < '\u{10000}' { '\u{fffd}' } else { c });
    if name.chars().count() <= most {
        shown.collect()
    } else {
        shown.take(most - 1).chain(['…']).collect()
    }
}

/// An interval's ends to so many `decimals`, or a dash if it has none.
pub(crate) fn ends(interval: &jobs::Interval, decimals: usize) -> String {
    let jobs::Interval { low, high, .. } = interval;
    if low.is_nan() { "-".to_owned() } else { format!("{low:.decimals$} to {high:.decimals$}") }
}

/// Columns under a header. Those that hold numbers are set to the right, and words to the left.
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(header: impl IntoIterator<Item: Display>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.row(header);
        table
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item: Display>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let column = |index| self.rows.iter().filter_map(move |row: &Vec<String>| row.get(index));
        let layout: Vec<(usize, bool)> = (0..self.rows[0].len())
            .map(|index| {
                let width = column(index).map(|cell| cell.chars().count()).max().unwrap_or(0);
                let words = column(index)
                    .skip(1)
                    .any(|cell| cell.starts_with(char::is_alphabetic) || cell.contains(", "));
                (width, words)
            })
            .collect();
        for row in &self.rows {
            let cells = row.iter().zip(&layout).map(|(cell, &(width, words))| {
                if words { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
            });
            writeln!(formatter, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits() {
        let written = [0.0, 9.9996, -0.001_234_56, 123_456.7, 1.5e-170, 2e9, f64::NAN];
        assert_eq!(
            written.map(|value| number(value, 4)),
            ["0.000", "10.00", "-0.001235", "123457", "1.500e-170", "2.000e9", "NaN"]
        );
    }

    #[test]
    fn quantities_get_their_units() {
        assert_eq!([0.0123, 90.0, 9000.0].map(seconds), ["12 ms", "90 s", "2.5 h"]);
        assert_eq!([1e6, 2e-13].map(power_of_ten), ["10⁶", "2×10⁻¹³"]);
        assert_eq!(count(1_002_030), "1,002,030");
        assert_eq!(bytes(8_000_000_000), "8.0 GB");
    }

    #[test]
    fn tables_set_numbers_right_and_words_left() {
        let mut table = Table::new(["β", "stop"]);
        table.row(["10.5", "converged"]);
        table.row(["-2", "cap"]);
        assert_eq!(table.to_string(), "     β  stop\n  10.5  converged\n    -2  cap\n");
    }
}
