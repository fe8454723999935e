//! Lines of numbers, as people and spreadsheets save them.

use std::{
    io::{self, BufRead, BufReader, Read},
    mem::swap,
};

use rayon::prelude::*;

use crate::error::{Cause, LineProblem, excerpt};

/// Threads parse pieces of about this many bytes.
const PIECE: u64 = 1 << 15;
/// What spreadsheets write for a failed formula. These begin no comment.
pub(super) const FAILED_CELLS: [&str; 7] =
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// A line that holds numbers.
pub(crate) struct Line<'a> {
    /// Its place in the file, from 1.
    pub(crate) number: u64,
    pub(crate) values: &'a [f64],
    pub(crate) has_comma: bool,
}

/// What a line of the file turned out to be.
enum Kind {
    Blank,
    Numbers {
        count: usize,
        has_comma: bool,
    },
    /// `words` says that it could be a header.
    Other {
        problem: Box<LineProblem>,
        words: bool,
    },
}

/// The lines before the first line of numbers, and up to `count` lines of numbers from there on.
pub(super) fn peek(bytes: &[u8], count: usize) -> (Vec<String>, Vec<Vec<f64>>) {
    let (mut heading, mut head) = (Vec::new(), Vec::new());
    for line in bytes.split(|byte| b"\r\n".contains(byte)).map(String::from_utf8_lossy) {
        let mut values = Vec::new();
        match parse_line(&line, &mut values) {
            Kind::Numbers { .. } if head.len() < count => head.push(values),
            Kind::Blank | Kind::Other { words: true, .. } if head.is_empty() => {
                heading.push(line.into());
            }
            Kind::Blank => {}
            _ => break,
        }
    }
    (heading, head)
}

/// Visits each line of numbers. Comments, blank lines and leading lines of words are passed over.
pub(super) fn visit_lines(
    file: impl Read + Send,
    mut visit: impl FnMut(Line) -> Result<(), Cause> + Send,
) -> Result<(), Cause> {
    let mut reader = BufReader::new(file);
    let (mut number, mut in_header) = (0, true);
    let mut visit_piece = |Piece { kinds, values, .. }: &mut Piece| {
        let mut rest = &values[..];
        for kind in kinds.drain(..) {
            number += 1;
            match kind {
                Kind::Blank => {}
                Kind::Other { words: true, .. } if in_header => {}
                Kind::Other { problem, .. } => return Err(problem.on(number)),
                Kind::Numbers { count, has_comma } => {
                    in_header = false;
                    visit(Line { number, values: &rest[..count], has_comma })?;
                    rest = &rest[count..];
                }
            }
        }
        Ok(())
    };
    let (mut batch, mut next) = (Batch::default(), Batch::default());
    parse_batch(&mut reader, &mut batch)?;
    while !batch[0].bytes.is_empty() {
        let visit_batch = || batch.iter_mut().try_for_each(&mut visit_piece);
        let (visited, parsed) = rayon::join(visit_batch, || parse_batch(&mut reader, &mut next));
        parsed?;
        visited?;
        swap(&mut batch, &mut next);
    }
    if in_header { Err(Cause::Empty) } else { Ok(()) }
}

/// Some lines, and all their numbers. Its buffers are used again, which saves page faults.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    kinds: Vec<Kind>,
    values: Vec<f64>,
}

type Batch = [Piece; 16];

fn parse_batch(reader: &mut impl BufRead, batch: &mut Batch) -> io::Result<()> {
    for Piece { bytes, .. } in batch.iter_mut() {
        bytes.clear();
        reader.take(PIECE).read_to_end(bytes)?;
        finish_line(reader, bytes)?;
    }
    batch.par_iter_mut().for_each(parse_piece);
    Ok(())
}

fn parse_piece(Piece { bytes, kinds, values }: &mut Piece) {
    let mut bytes = &bytes[..];
    values.clear();
    while !bytes.is_empty() {
        let before = values.len();
        let plain = parse_plain(bytes, values);
        let length =
            plain + bytes[plain..].iter().take_while(|byte| !b"\r\n".contains(byte)).count();
        kinds.push(match values.len() - before {
            count if plain == length && count > 0 => Kind::Numbers { count, has_comma: false },
            _ => {
                values.truncate(before);
                parse_line(&String::from_utf8_lossy(&bytes[..length]), values)
            }
        });
        bytes = match &bytes[length..] {
            [b'\r', b'\n', rest @ ..] | [_, rest @ ..] => rest,
            [] => &[],
        };
    }
}

/// Appends the leading numbers of `bytes`, while single blanks part them, and returns their length.
/// That is all there is to most lines.
fn parse_plain(bytes: &[u8], values: &mut Vec<f64>) -> usize {
    let mut length = 0;
    while let Ok((value, digits)) = fast_float2::parse_partial::<f64, _>(&bytes[length..])
        && value.is_finite()
    {
        values.push(value);
        length += digits;
        match bytes.get(length) {
            Some(b' ' | b'\t') => length += 1,
            _ => break,
        }
    }
    length
}

/// Appends the rest of a line. One that ends in CR gets an LF: the file's own, if that comes next.
fn finish_line(reader: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<()> {
    for byte in reader.bytes() {
        bytes.push(byte?);
        if matches!(bytes.last(), Some(b'\r' | b'\n')) {
            break;
        }
    }
    if bytes.ends_with(b"\r") {
        let has_feed = reader.fill_buf()?.starts_with(b"\n");
        reader.consume(has_feed.into());
        bytes.push(b'\n');
    }
    Ok(())
}

/// Appends the numbers of a line, if that is all it holds.
fn parse_line(text: &str, values: &mut Vec<f64>) -> Kind {
    let (text, before) = (without_comment(text), values.len());
    // A line has one kind of separator, so that a decimal comma is never taken for a second kind.
    let separator = [';', ','].into_iter().find(|&separator| text.contains(separator));
    let parsed = match separator {
        _ if text.is_empty() => return Kind::Blank,
        Some(separator) => parse_fields(text.split(separator).map(str::trim), values),
        None if text.is_ascii() => parse_fields(text.split_ascii_whitespace(), values),
        None => parse_fields(text.split_whitespace(), values),
    };
    parsed.unwrap_or(Kind::Numbers {
        count: values.len() - before,
        has_comma: separator == Some(','),
    })
}

/// Appends all the fields, or else none and says why.
fn parse_fields<'a>(
    fields: impl Iterator<Item = &'a str> + Clone,
    values: &mut Vec<f64>,
) -> Option<Kind> {
    let (mut fields, before) = (fields.map(|field| field.trim_matches('"')), values.len());
    let problem =
        fields.clone().try_for_each(|field| parse(field).map(|x| values.push(x))).err()?;
    values.truncate(before);
    Some(Kind::Other { problem: problem.into(), words: fields.all(is_word) })
}

/// The line up to its comment, without the empty cells that a spreadsheet leaves at its end.
fn without_comment(text: &str) -> &str {
    let is_comment = |&at: &usize| !FAILED_CELLS.iter().any(|cell| text[at..].starts_with(cell));
    let text = text[..text.find('#').filter(is_comment).unwrap_or(text.len())].trim_start();
    let is_padding = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"');
    if text.starts_with('%') { "" } else { text.trim_end_matches(is_padding) }
}

/// Whether a field is not even a mistyped number.
fn is_word(field: &str) -> bool {
    let start = field.trim_start_matches(|c: char| !c.is_alphanumeric());
    !start.starts_with(|c: char| c.is_ascii_digit()) && field.parse::<f64>().is_err()
}

fn parse(field: &str) -> Result<f64, LineProblem> {
    match field.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(LineProblem::NotFinite(excerpt(field))),
        Err(_) => Err(LineProblem::NotNumber(excerpt(field))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Text;

    fn read(bytes: &[u8]) -> Result<Vec<Vec<f64>>, Cause> {
        let mut lines = Vec::new();
        Text::open(io::Cursor::new(bytes.to_vec()), 0, false)?.visit_lines(0, |line| {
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
    fn any_line_end_ends_a_piece_and_counts_once() {
        for end in ["\n", "\r", "\r\n"] {
            // Each indent puts the end of the first piece at another place in a line.
            for indent in 0..6 {
                let text = " ".repeat(indent) + &format!("12{end}{end}").repeat(150_000) + "x";
                let (mut rest, mut batch) = (text.as_bytes(), Batch::default());
                parse_batch(&mut rest, &mut batch).unwrap();
                assert!(batch.iter().all(|piece| !piece.kinds.is_empty()) && !rest.is_empty());
                let message = read(text.as_bytes()).unwrap_err().to_string();
                assert!(message.starts_with("line 300001:"), "{end:?}: {message}");
            }
        }
    }

    #[test]
    fn what_is_not_a_number_is_named_with_its_line() {
        for (text, expected) in [
            ("1 2,5\n", "line 1: \"1 2\" is not a number"),
            ("a;b\r\n\r\n1;2,5\r\n", "line 3: \"2,5\" is not a number"),
            ("NA 2\n3 4\n", "line 1: \"NA\" is not a number"),
            ("#DIV/0!,2\n3,4\n", "line 1: \"#DIV/0!\" is not a number"),
            (&("1.5 2\r\n".repeat(99_999) + "x"), "line 100000: \"x\" is not a number"),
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
