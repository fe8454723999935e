//! A table as text: its header, its columns of labels, and its numbers.

use rayon::prelude::*;

use super::{DataTable, TableProblem};
use crate::{
    error::excerpt,
    text::fields::{Dialect, Separator, line_number, lines, pieces},
};

/// Threads parse pieces of about this many bytes.
const PIECE: usize = 1 << 20;

/// What the first lines show of a table.
struct Layout {
    dialect: Dialect,
    has_decimal_commas: bool,
    /// The lines above the numbers.
    heading: usize,
    names: Vec<String>,
    /// Whether each column holds numbers. The others hold labels, such as dates.
    is_numeric: Vec<bool>,
}

pub(super) fn parse(text: &[u8], separator: Option<Separator>) -> Result<DataTable, TableProblem> {
    let layout = Layout::of(text, separator)?;
    let pieces = pieces(layout.dialect.skip(text, layout.heading), PIECE);
    let parts: Vec<_> = pieces.into_par_iter().map(|piece| layout.numbers(text, piece)).collect();
    let values = parts.into_iter().collect::<Result<Vec<_>, _>>()?.concat();

    let (kept, labels): (Vec<_>, Vec<_>) =
        layout.names.into_iter().zip(layout.is_numeric).partition(|c| c.1);
    let note = |(name, _)| format!("its column {name:?} is left out, since it holds no numbers");
    let (width, notes) = (kept.len(), labels.into_iter().map(note).collect());
    let columns = kept.into_iter().map(|(name, _)| name).collect();
    let mut table =
        DataTable { rows: values.len() / width, values, strides: [width, 1], columns, notes };
    let firsts = || table.values.iter().step_by(width);
    if width > 1 && table.rows > 2 && firsts().zip(firsts().skip(1)).all(|(a, b)| b - a == 1.0) {
        let name = table.columns.remove(0);
        table.notes.push(format!("its column {name:?} is left out, since it only counts the rows"));
        table.values.remove(0);
    }
    Ok(table)
}

impl Layout {
    fn of(text: &[u8], separator: Option<Separator>) -> Result<Self, TableProblem> {
        let dialect = Dialect::of(text, separator);
        let sample = dialect.sample(text);
        // The later half lies below any titles.
        let body = &sample[sample.len() / 2..];
        let mut widths: Vec<usize> = body.iter().map(Vec::len).collect();
        widths.sort_unstable();
        let width = *widths.get(widths.len() / 2).ok_or(TableProblem::NoNumbers)?;
        // With three digits after it, a comma may also set off thousands.
        let fields = || body.iter().flatten();
        let is_decimal = |field: &String| {
            field.split_once(',').is_some_and(|(whole, rest)| {
                rest.len() != 3 || whole.trim_start_matches('-') == "0"
            }) && number(field.as_bytes(), true).is_some()
        };
        let has_point = |field: &String| field.contains('.') && field.parse::<f64>().is_ok();
        let has_decimal_commas = fields().any(is_decimal) && !fields().any(has_point);
        let is_number = |field: &String| number(field.as_bytes(), has_decimal_commas).is_some();
        // A column of mistyped numbers must be refused, not left out.
        let is_numeral = |field: &String| {
            let bare = field.trim_matches(|c: char| !c.is_alphanumeric());
            is_number(field)
                || !bare.is_empty()
                    && bare.chars().all(|c| c.is_numeric() || ".,' \u{a0}\u{202f}".contains(c))
                    && (bare.matches('.').count() < 2 || bare.contains(','))
        };
        let holds_numbers = |j: usize| body.iter().filter_map(|row| row.get(j)).any(is_numeral);
        let is_numeric: Vec<bool> = (0..width).map(holds_numbers).collect();
        let count = is_numeric.iter().filter(|&&is| is).count();
        if count == 0 {
            return Err(TableProblem::NoNumbers);
        }

        let is_title = |row: &&Vec<String>| {
            let numbers =
                row.iter().zip(&is_numeric).filter(|&(field, &is)| is && is_numeral(field));
            let is_missing =
                |field: &String| ["", "na", "nan", "n/a", "null"].contains(&&*field.to_lowercase());
            let words = row.iter().filter(|field| !is_numeral(field) && !is_missing(field)).count();
            2 * numbers.count() < count && words > 0
        };
        let mut heading = sample.iter().take_while(is_title).count();
        // pandas names the columns of an array 0, 1, 2 and so on.
        let is_counting = |row: &Vec<String>| {
            let titles = row.iter().skip_while(|field| field.is_empty());
            titles.clone().count() > 1 && titles.zip(0..).all(|(field, j)| *field == j.to_string())
        };
        let fractions = fields().any(|field| field.contains(['.', ',']));
        heading += usize::from(heading == 0 && is_counting(&sample[0]) && (fractions || width > 4));
        // R leaves out the title of the row names.
        let titled = |length: usize| sample[..heading].iter().find(|row| row.len() == length);
        let header = titled(width)
            .or(titled(width - 1).filter(|_| width > 2))
            .map_or(&[][..], Vec::as_slice);
        let name =
            |j: usize| match (j + header.len()).checked_sub(width).map(|place| &header[place]) {
                Some(title) if !title.is_empty() => title.clone(),
                _ => j.to_string(),
            };
        Ok(Self {
            dialect,
            has_decimal_commas,
            heading,
            names: (0..width).map(name).collect(),
            is_numeric,
        })
    }

    /// The numbers in a `piece` of `text`, row by row.
    fn numbers(&self, text: &[u8], piece: &[u8]) -> Result<Vec<f64>, TableProblem> {
        let (mut values, expected) = (Vec::new(), self.names.len());
        for line in lines(piece).filter_map(|line| self.dialect.content(line)) {
            let mut found = 0;
            for (column, field) in self.dialect.fields(line).enumerate() {
                if self.is_numeric.get(column) == Some(&true) {
                    let value = number(&field, self.has_decimal_commas);
                    values.push(value.ok_or_else(|| TableProblem::Value {
                        line: line_number(text, line),
                        column: self.names[column].clone(),
                        text: excerpt(&String::from_utf8_lossy(&field)),
                    })?);
                }
                if column < expected || !field.is_empty() {
                    found = column + 1;
                }
            }
            if found != expected {
                return Err(TableProblem::Width { line: line_number(text, line), found, expected });
            }
        }
        Ok(values)
    }
}

#[inline]
fn number(field: &[u8], has_decimal_commas: bool) -> Option<f64> {
    let value = if has_decimal_commas {
        let swap = |&byte: &u8| match byte {
            b',' => b'.',
            b'.' => b',',
            _ => byte,
        };
        fast_float2::parse(field.iter().map(swap).collect::<Vec<_>>())
    } else {
        fast_float2::parse(field)
    };
    value.ok().filter(|value: &f64| value.is_finite())
}
