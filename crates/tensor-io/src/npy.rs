//! The arrays in NumPy's .npy and .npz files.

use std::{
    fs::File,
    io::{self, Read, Write},
    ops::Range,
    path::Path,
};

use py_literal::Value;
use zip::{CompressionMethod, ZipArchive};

use crate::{
    Cause,
    array::{Array, Bytes},
    dtype::Dtype,
    error::{scratch, tuple},
};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a longer header.
const MAX_HEADER: u64 = 10_000;
/// NumPy aligns the entries to this many bytes.
const ALIGNMENT: usize = 64;
/// A compressed array up to this size is inflated in memory, and a larger one into a scratch file.
const MAX_INFLATED: u64 = 16 << 20;

/// The array of a .npy file.
pub(crate) fn open(file: File) -> Result<Array<'static>, Cause> {
    let length = file.metadata()?.len();
    parse(Bytes::File(file), 0..length)
}

/// The array `name` of a .npz file, or its only one. `None` if the archive holds no array at all.
pub(crate) fn open_archive(
    file: File,
    name: Option<&str>,
    folder: &Path,
) -> Result<Option<Array<'static>>, Cause> {
    let mut archive = ZipArchive::new(&file).map_err(damaged)?;
    let names: Vec<String> = (archive.file_names().flatten())
        .filter_map(|member| Some(member.strip_suffix(".npy")?.to_owned()))
        .collect();
    let name = match (name, &names[..]) {
        (_, []) => return Ok(None),
        (None, [only]) => only,
        (None, _) => return Err(Cause::SeveralArrays(names)),
        (Some(name), _) if names.iter().any(|known| known == name) => name,
        (Some(name), _) => return Err(Cause::NoSuchArray { name: name.into(), names }),
    };
    let mut member = archive.by_name(&format!("{name}.npy")).map_err(damaged)?;
    let (size, length) = (member.size(), file.metadata()?.len());
    let array = match member.data_start() {
        Some(start) if member.compression() == CompressionMethod::Stored => {
            parse(Bytes::File(file.try_clone()?), start..start.saturating_add(size).min(length))
        }
        _ if size <= MAX_INFLATED => {
            let mut bytes = Vec::new();
            let length = inflate(&mut member, &mut bytes, folder)?;
            parse(Bytes::Memory(bytes.into()), 0..length)
        }
        _ => {
            let mut copy = tempfile::tempfile_in(folder).map_err(scratch(folder))?;
            let length = inflate(&mut member, &mut copy, folder)?;
            parse(Bytes::File(copy), 0..length)
        }
    };
    array.map(Some)
}

/// `io::copy`, but telling a damaged archive from a full disk.
fn inflate(member: &mut impl Read, copy: &mut impl Write, folder: &Path) -> Result<u64, Cause> {
    let (mut chunk, mut length) = (vec![0; 1 << 18], 0);
    while let count @ 1.. = member.read(&mut chunk).map_err(damaged)? {
        copy.write_all(&chunk[..count]).map_err(scratch(folder))?;
        length += count as u64;
    }
    Ok(length)
}

fn damaged(error: impl ToString) -> Cause {
    Cause::Archive(error.to_string())
}

/// The array that `extent` of `bytes` holds in .npy form.
fn parse(bytes: Bytes<'static>, extent: Range<u64>) -> Result<Array<'static>, Cause> {
    let mut head = vec![0; extent.end.saturating_sub(extent.start).min(MAX_HEADER) as usize];
    bytes.read(extent.start, &mut head)?;
    let (text, end) = header_text(&head).ok_or(Cause::Header)?;
    // The list of a record type is the only nesting, which can take the parser exponential time.
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(Cause::Dtype("record".into()));
    }
    let (description, fortran, sides) = fields(text).ok_or(Cause::Header)?;
    let dtype = Dtype::parse(&description)?;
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
fn header_text(head: &[u8]) -> Option<(&str, usize)> {
    let (length, rest) = match *head.strip_prefix(MAGIC)? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let text = rest.get(..length as usize)?;
    Some((str::from_utf8(text).ok()?, head.len() - rest.len() + text.len()))
}

fn fields(text: &str) -> Option<(String, bool, Vec<u64>)> {
    let header: Value = text.trim().parse().ok()?;
    let field = |name: &str| {
        let mut pairs = header.as_dict()?.iter();
        pairs.find_map(|(key, value)| (key.as_string()? == name).then_some(value))
    };
    let sides = field("shape")?.as_tuple()?.iter().map(|side| side.as_integer()?.try_into().ok());
    let (description, fortran) = (field("descr")?.as_string()?, field("fortran_order")?);
    Some((description.clone(), fortran.as_boolean()?, sides.collect::<Option<_>>()?))
}

/// Writes the header of a C-order array of this machine's floats of `bytes` bytes.
pub(crate) fn write_header(mut out: impl Write, bytes: usize, sides: &[u64]) -> io::Result<()> {
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let shape = tuple(sides);
    let text =
        format!("{{'descr': '{order}f{bytes}', 'fortran_order': False, 'shape': {shape}, }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let padded = format!("{text:0$}\n", length - 1);
    out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat())
}
