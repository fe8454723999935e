//! Lines of names or numbers, and what parts their fields.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memmem};
use serde::Serialize;

use super::lines::FAILED_CELLS;

/// The way a text is written is judged from its first lines, within so many bytes.
const SAMPLE: usize = 1 << 15;
/// What begins a comment after the fields of a line.
const REMARK: &[u8] = b" # ";

/// What parts the fields of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Separator {
    /// Any run of spaces or tabs.
    Space,
    /// A tab.
    Tab,
    /// `,`
    Comma,
    /// `;`
    Semicolon,
    /// `|`
    Bar,
}

impl Separator {
    /// The fields of one line, trimmed and without their quotes.
    pub fn split(self, line: &str) -> Vec<String> {
        Dialect { separator: self, has_hashtags: false }.strings(line.as_bytes())
    }

    fn byte(self) -> u8 {
        match self {
            Self::Space => b' ',
            Self::Tab => b'\t',
            Self::Comma => b',',
            Self::Semicolon => b';',
            Self::Bar => b'|',
        }
    }
}

/// How a text is written.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) separator: Separator,
    /// Whether # also begins names, so that it takes a space after it to begin a comment.
    has_hashtags: bool,
}

impl Dialect {
    /// Unless one is `given`, the separator is the rarest mark that parts most lines.
    pub(crate) fn of(text: &[u8], given: Option<Separator>) -> Self {
        let is_tag = |&[before, mark, after]: &[u8; 3]| {
            mark == b'#' && b" \t,;|".contains(&before) && after.is_ascii_alphanumeric()
        };
        let has_hashtags =
            lines(head(text)).any(|line| line.trim_ascii().array_windows().any(is_tag));
        let spaced = Self { separator: Separator::Space, has_hashtags };
        let sample: Vec<&[u8]> =
            lines(head(text)).filter_map(|line| spaced.content(line)).collect();
        let count = |marks: &[u8]| {
            let has = |line: &&&[u8]| {
                let mut unquoted = line.split(|&byte| byte == b'"').step_by(2);
                unquoted.any(|part| marks.iter().any(|&mark| memchr(mark, part).is_some()))
            };
            sample.iter().filter(has).count()
        };
        let (parted, mut marks) = (
            count(b" \t,;|"),
            [Separator::Tab, Separator::Semicolon, Separator::Bar, Separator::Comma].into_iter(),
        );
        let found = || marks.find(|separator| 2 * count(&[separator.byte()]) > parted);
        Self { separator: given.or_else(found).unwrap_or(Separator::Space), has_hashtags }
    }

    /// A line without its comment or the brackets of a printed list; `None` if nothing is left.
    #[inline]
    pub(crate) fn content(self, line: &[u8]) -> Option<&[u8]> {
        let is_padding = |byte: &u8| byte.is_ascii_whitespace() || b",;|".contains(byte);
        let line = match line.trim_ascii() {
            [b'#', next, ..] if self.has_hashtags && next.is_ascii_alphanumeric() => line,
            cells @ [b'#', ..]
                if FAILED_CELLS.iter().any(|cell| cells.starts_with(cell.as_bytes())) =>
            {
                line
            }
            [b'#' | b'%', ..] | [b'`', b'`', b'`', ..] => return None,
            [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] | [b'{', inner @ .., b'}']
                if !inner.iter().any(|byte| b"[({".contains(byte)) =>
            {
                inner
            }
            _ => line,
        };
        let remark = memchr(b'#', line).and_then(|_| memmem::find(line, REMARK));
        let is_quoted =
            |&at: &usize| line[..at].iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        let line = &line[..remark.filter(|at| !is_quoted(at)).unwrap_or(line.len())];
        (!line.iter().all(is_padding)).then_some(line)
    }

    /// The fields of a line's [`content`](Self::content), trimmed and without their quotes.
    #[inline]
    pub(crate) fn fields(self, line: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let (mark, is_spaced) = (self.separator.byte(), self.separator == Separator::Space);
        let is_end = move |byte: &u8| *byte == mark || is_spaced && *byte == b'\t';
        let mut rest = Some(line);
        std::iter::from_fn(move || {
            let mut text = rest?;
            while let [first, others @ ..] = text
                && (*first == b' ' || *first == b'\t' && mark != b'\t')
            {
                text = others;
            }
            if is_spaced && text.is_empty() {
                return None;
            }
            let closing = text.strip_prefix(b"\"").and_then(closing_quote);
            let from = closing.map_or(0, |at| at + 2);
            let end = from + text[from..].iter().position(is_end).unwrap_or(text.len() - from);
            rest = text.get(end + 1..);
            Some(match text[..end].trim_ascii_end() {
                [b'"', inner @ .., b'"'] if closing == Some(inner.len()) => {
                    unescape(inner.trim_ascii())
                }
                [b'\'', inner @ .., b'\''] => inner.into(),
                field => field.into(),
            })
        })
    }

    /// The fields of the first lines that have any, without the empty ones at their ends.
    pub(crate) fn sample(self, text: &[u8]) -> Vec<Vec<String>> {
        let row = |line| {
            let mut fields = self.strings(self.content(line)?);
            while fields.pop_if(|field| field.is_empty()).is_some() {}
            Some(fields)
        };
        lines(head(text)).filter_map(row).collect()
    }

    fn strings(self, line: &[u8]) -> Vec<String> {
        self.fields(line).map(|field| String::from_utf8_lossy(&field).into()).collect()
    }

    /// What follows the first `count` lines that have fields.
    pub(crate) fn skip(self, text: &[u8], count: usize) -> &[u8] {
        let last = lines(text).filter(|line| self.content(line).is_some()).take(count).last();
        last.map_or(text, |line| &text[offset(text, line) + line.len()..])
    }
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = memchr(b'"', text)?;
    while text.get(at + 1) == Some(&b'"') {
        at += 2 + memchr(b'"', &text[at + 2..])?;
    }
    Some(at)
}

fn unescape(field: &[u8]) -> Cow<'_, [u8]> {
    if !field.contains(&b'"') {
        return field.into();
    }
    let mut is_escaped = false;
    let is_kept = |&byte: &u8| {
        is_escaped = byte == b'"' && !is_escaped;
        !is_escaped
    };
    field.iter().copied().filter(is_kept).collect::<Vec<_>>().into()
}

/// The lines, whatever ends them. A CR LF leaves an empty one.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line
    })
}

/// The whole lines that reach past `length` bytes, and the rest.
fn split_after(text: &[u8], length: usize) -> (&[u8], &[u8]) {
    let end = text.get(length..).and_then(|rest| memchr2(b'\n', b'\r', rest));
    text.split_at(end.map_or(text.len(), |end| length + end))
}

fn head(text: &[u8]) -> &[u8] {
    split_after(text, SAMPLE).0
}

/// Whole lines, in pieces of about `length` bytes.
pub(crate) fn pieces(mut text: &[u8], length: usize) -> Vec<&[u8]> {
    let next = || {
        let piece;
        (piece, text) = split_after(text, length.max(SAMPLE));
        (!piece.is_empty()).then_some(piece)
    };
    std::iter::from_fn(next).collect()
}

fn offset(text: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The number of the line of `text` on which `part` of it begins.
pub(crate) fn line_number(text: &[u8], part: &[u8]) -> u64 {
    let before = &text[..offset(text, part)];
    (lines(before).count() - memmem::find_iter(before, b"\r\n").count()) as u64
}
