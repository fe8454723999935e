//! Lines of numbers, as people and spreadsheets save them.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Cause, LineProblem};

/// A field is quoted in a message up to this many characters.
const QUOTED: usize = 40;

/// A line that holds numbers.
pub(crate) struct Line<'a> {
    /// Its place in the file, from 1.
    pub(crate) number: u64,
    pub(crate) values: &'a [f64],
    pub(crate) has_comma: bool,
}

/// Visits each line of numbers. Comments, blank lines and leading lines of words are passed over.
pub(crate) fn visit_lines(
    file: impl Read,
    mut visit: impl FnMut(Line) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut reader = BufReader::with_capacity(1 << 16, decoder);
    let (mut bytes, mut values) = (Vec::new(), Vec::new());
    let (mut number, mut in_header) = (0, true);
    while reader.read_until(b'\n', &mut bytes)? > 0 {
        for text in String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            let text = without_comment(text);
            if text.is_empty() || in_header && fields(text).all(is_word) {
                continue;
            }
            in_header = false;
            values.clear();
            for field in fields(text) {
                values.push(parse(field).map_err(|problem| problem.on(number))?);
            }
            visit(Line { number, values: &values, has_comma: text.contains(',') })?;
        }
        bytes.clear();
    }
    if in_header { Err(Cause::Empty) } else { Ok(()) }
}

/// The line up to its comment, without the empty cells that a spreadsheet leaves at its end.
fn without_comment(text: &str) -> &str {
    let text = text.split_once('#').map_or(text, |(before, _)| before).trim_start();
    let is_padding = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"');
    if text.starts_with('%') { "" } else { text.trim_end_matches(is_padding) }
}

/// A line has one kind of separator, so that a decimal comma is never taken for a second kind.
fn fields(text: &str) -> impl Iterator<Item = &str> {
    let separator = [';', ','].into_iter().find(|&separator| text.contains(separator));
    (text.split(move |c: char| separator.map_or(c.is_whitespace(), |separator| c == separator)))
        .filter(move |field| separator.is_some() || !field.is_empty())
        .map(|field| field.trim().trim_matches('"'))
}

/// Whether a field is not even a mistyped number.
fn is_word(field: &str) -> bool {
    let start = field.trim_start_matches(|c: char| !c.is_alphanumeric());
    !start.starts_with(|c: char| c.is_ascii_digit()) && field.parse::<f64>().is_err()
}

fn parse(field: &str) -> Result<f64, LineProblem> {
    let quoted = || field.chars().take(QUOTED).collect();
    match field.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(LineProblem::NotFinite(quoted())),
        Err(_) => Err(LineProblem::NotNumber(quoted())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<Vec<f64>>, Cause> {
        let mut lines = Vec::new();
        visit_lines(bytes, |line| {
            lines.push(line.values.to_vec());
            Ok(())
        })?;
        Ok(lines)
    }

    #[test]
    fn the_way_a_file_is_saved_changes_nothing() {
        let utf16 = "\u{feff}1\t2.5\r\n-3\t4\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        for bytes in [
            &b"1 2.5\n-3 4"[..],
            b"\xef\xbb\xbf1,2.5\r\n-3, 4,\r\n,,\r\n",
            b"1;2.5\r-3;4\r",
            b"Caf\xe9 data\nv1 v2\n\n  1\t 2.5 # one\n% two\n-3e0 +4.\n",
            b"\"a\",\"b\"\n\"1\",\"2.5\"\n\"-3\",\"4\"\n",
            &utf16.collect::<Vec<_>>(),
        ] {
            assert_eq!(read(bytes).unwrap(), [[1.0, 2.5], [-3.0, 4.0]], "{bytes:?}");
        }
    }

    #[test]
    fn what_is_not_a_number_is_named_with_its_line() {
        for (text, expected) in [
            ("1 2,5\n", "line 1: \"1 2\" is not a number"),
            ("a;b\r\n\r\n1;2,5\r\n", "line 3: \"2,5\" is not a number"),
            ("NA 2\n3 4\n", "line 1: \"NA\" is not a number"),
            ("1,,2\n", "line 1: \"\" is not a number"),
            ("1\r2\rtotal\r", "line 3: \"total\" is not a number"),
            ("nan\n1\n", "line 1: nan is not finite"),
            ("# nothing\n", "it holds no numbers"),
        ] {
            let message = read(text.as_bytes()).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
