//! The header of an array in .npy form.

use std::{
    io::{self, Write},
    ops::Range,
};

use py_literal::Value;

use super::descr;
use crate::{
    dense::{Array, Bytes},
    error::{Cause, tuple},
};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// Room for the longest header of version 1. NumPy by default refuses a sixth of that.
const MAX_HEADER: u64 = (1 << 16) + 12;
/// Only a record type has more brackets, and their nesting takes the parser exponential time.
const MAX_BRACKETS: usize = 4;
/// NumPy aligns the entries to this many bytes.
const ALIGNMENT: usize = 64;

/// The array that `extent` of `bytes` holds.
pub(crate) fn parse(bytes: Bytes<'static>, extent: Range<u64>) -> Result<Array<'static>, Cause> {
    let mut head = vec![0; extent.end.saturating_sub(extent.start).min(MAX_HEADER) as usize];
    bytes.read(extent.start, &mut head)?;
    let (text, end) = header_text(&head).ok_or(Cause::Header)?;
    let text = plain_literal(text);
    if text.contains("[(") || text.matches(['{', '[', '(']).count() > MAX_BRACKETS {
        return Err(Cause::Dtype("record".into()));
    }
    let (description, fortran, sides) = fields(&text).ok_or(Cause::Header)?;
    let dtype = descr::parse(&description)?;
    let start = extent.start + end as u64;
    let needed =
        sides.iter().fold(dtype.bytes as u128, |all, &side| all.saturating_mul(side.into()));
    let found = extent.end - start;
    if needed > found.into() {
        return Err(Cause::CutShort { shape: sides, needed, found });
    }
    Ok(Array { bytes, start, dtype, sides, fortran })
}

/// The header's dictionary, and the offset of what follows it.
fn header_text(head: &[u8]) -> Option<(&[u8], usize)> {
    let (length, rest) = match *head.strip_prefix(MAGIC)? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let text = rest.get(..length as usize)?;
    Some((text, head.len() - rest.len() + text.len()))
}

/// The dictionary without what Python takes and the parser does not: comments, line breaks, and
/// the marks in Python 2's `4L` and `u'descr'`.
fn plain_literal(text: &[u8]) -> String {
    let lines = text.split(|byte| b"\r\n".contains(byte));
    let code = lines.flat_map(|line| line.iter().take_while(|&&byte| byte != b'#'));
    let code: Vec<char> = b" ".iter().chain(code).chain(b" ").map(|&byte| byte.into()).collect();
    let kept = code.array_windows().filter_map(|&[before, this, after]| match (this, after) {
        ('L', _) if before.is_ascii_digit() => None,
        ('u' | 'U' | 'r' | 'R', '\'' | '"') if !before.is_alphanumeric() => None,
        _ => Some(this),
    });
    kept.collect()
}

fn fields(text: &str) -> Option<(String, bool, Vec<u64>)> {
    let header: Value = text.trim().parse().ok()?;
    let field = |name: &str| {
        let mut pairs = header.as_dict()?.iter().rev();
        pairs.find_map(|(key, value)| (key.as_string()? == name).then_some(value))
    };
    let sides = field("shape")?.as_tuple()?.iter().map(|side| side.as_integer()?.try_into().ok());
    let description = match field("descr")? {
        // A sub-array of no modes is a number.
        Value::Tuple(pair) if pair.get(1)?.as_tuple()?.is_empty() => &pair[0],
        plain => plain,
    };
    let fortran = field("fortran_order")?.as_boolean()?;
    Some((description.as_string()?.clone(), fortran, sides.collect::<Option<_>>()?))
}

/// Writes the header of a C-order array of this machine's floats of `bytes` bytes.
pub(super) fn write(mut out: impl Write, bytes: usize, sides: &[u64]) -> io::Result<()> {
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let shape = tuple(sides);
    let text =
        format!("{{'descr': '{order}f{bytes}', 'fortran_order': False, 'shape': {shape}, }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let padded = format!("{text:0$}\n", length - 1);
    out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat())
}
