//! Which kind of file a path holds, and what to do with a kind that is not read.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read},
    path::Path,
    sync::{Arc, atomic::AtomicBool},
};

use flate2::bufread::MultiGzDecoder;
use tensor_core::MAX_ORDER;

use crate::{
    dense::{Array, Bytes, Spool},
    error::Cause,
    numpy::{
        archive::{self, Checksum},
        header,
    },
    stop::Stoppable,
    text::{self, Text},
};

const GZIP: &[u8] = b"\x1f\x8b";
/// The first bytes of a member, and those of an archive that has none.
const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
/// The first bytes of formats that are not read, and their usual suffixes.
const FOREIGN: [(&[u8], &str); 6] = [
    (b"MATLAB 7.3 MAT", "mat73"),
    (b"MATLAB 5.0 MAT", "mat"),
    (b"BZh9", "bz2"),
    (b"\xfd7zXZ", "xz"),
    (b"\x28\xb5\x2f\xfd", "zst"),
    (b"\x89HDF", "h5"),
];
/// About how many times gzip shortens coordinate text.
const GZIP_RATIO: u64 = 4;

/// A file, known by its first bytes whatever its name.
pub(crate) enum Opened {
    /// A NumPy array, and its checksum if that is yet to be verified.
    Array(Array<'static>, Option<Checksum>),
    Text(Text),
}

/// Opens a file. Of an archive it takes the array `name`.
pub(crate) fn open(
    path: &Path,
    name: Option<&str>,
    scratch: &Path,
    stop: &Arc<AtomicBool>,
) -> Result<Opened, Cause> {
    if path.is_dir() {
        return Err(Cause::NotRegular);
    }
    let file = File::open(path)?;
    let (metadata, (start, stream)) =
        (file.metadata()?, peek(Stoppable(file.try_clone()?, stop.clone()))?);
    let is_zip = ZIP.iter().any(|magic| start.starts_with(magic));
    if (is_zip || start.starts_with(header::MAGIC)) && !metadata.is_file() {
        return Err(Cause::NotRegular);
    }
    if is_zip {
        let found =
            archive::open(file, name, scratch, stop)?.ok_or_else(|| foreign(path, &start))?;
        return Ok(Opened::Array(found.0, found.1));
    }
    if name.is_some() {
        return Err(Cause::NotArchive);
    }
    let is_gzipped = start.starts_with(GZIP);
    let ((start, stream), length) = if is_gzipped {
        (peek(Gunzip(MultiGzDecoder::new(BufReader::new(stream))))?, GZIP_RATIO * metadata.len())
    } else {
        ((start, stream), metadata.len())
    };
    if start.starts_with(header::MAGIC) {
        let (bytes, length) = match is_gzipped {
            true => Spool::copy(stream, scratch, Cause::Read)?,
            false => (Bytes::File(file), length),
        };
        return Ok(Opened::Array(header::parse(bytes, 0..length)?, None));
    }
    let text = Text::open(stream, length, is_gzipped)?;
    match suffix(path).as_str() {
        _ if start.is_empty() => Err(Cause::Empty),
        _ if FOREIGN.iter().any(|(magic, _)| start.starts_with(magic)) => {
            Err(foreign(path, &start))
        }
        "partial" if text.head.is_empty() => Err(Cause::Unfinished),
        "npy" | "npz" if text.head.is_empty() => Err(Cause::Header),
        _ if text.is_binary => Err(foreign(path, &start)),
        _ => Ok(Opened::Text(text)),
    }
}

/// The whole text of a file, which may be gzipped; `None` if it is a NumPy file or an archive.
pub(crate) fn read_text(path: &Path) -> Result<Option<Vec<u8>>, Cause> {
    if path.is_dir() {
        return Err(Cause::NotRegular);
    }
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len() as usize);
    let (mut start, mut stream) = peek(file)?;
    if start.starts_with(GZIP) {
        (start, stream) = peek(Gunzip(MultiGzDecoder::new(BufReader::new(stream))))?;
    }
    if ZIP.iter().chain([&header::MAGIC]).any(|magic| start.starts_with(magic)) {
        return Ok(None);
    }
    if FOREIGN.iter().any(|(magic, _)| start.starts_with(magic)) {
        return Err(foreign(path, &start));
    }
    text::decode(stream).read_to_end(&mut bytes)?;
    if memchr::memchr(0, &bytes).is_some() { Err(foreign(path, &start)) } else { Ok(Some(bytes)) }
}

/// The first bytes of a stream, and the whole of it.
fn peek(mut stream: impl Read + Send + 'static) -> io::Result<(Vec<u8>, Box<dyn Read + Send>)> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// A gzip stream whose failures say what they mean.
struct Gunzip<R>(MultiGzDecoder<BufReader<R>>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(format!(
                "the gzip file is damaged or cut short ({error}): copy or download it again"
            )),
        })
    }
}

/// The suffix in lower case, or the one before .gz.
pub(crate) fn suffix(path: &Path) -> String {
    let suffix = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if suffix == "gz" { self::suffix(&path.with_extension("")) } else { suffix }
}

/// The refusal of a text that does not say what it holds, with the advice that fits its lines.
pub(crate) fn unlabelled(path: &Path, text: &Text) -> Cause {
    let could_be_listed = |line: &Vec<f64>| {
        let indices = &line[..line.len() - 1];
        indices.iter().all(|&index| index >= 0.0 && index.fract() == 0.0)
    };
    let (head, width) = (&text.head, text.head.first().map_or(2, Vec::len));
    let is_table = head.iter().all(|line| line.len() == width)
        && (!(2..=MAX_ORDER + 1).contains(&width)
            || !head.iter().all(could_be_listed)
            || head.iter().flatten().copied().reduce(f64::max).is_some_and(|most| most <= 1.0));
    let delimiter = if suffix(path) == "csv" { ", delimiter=\",\"" } else { "" };
    match suffix(path).as_str() {
        "json" => foreign(path, &[]),
        _ if is_table => Cause::Table { python: format!("np.loadtxt({path:?}{delimiter})") },
        _ => Cause::List,
    }
}

/// The refusal of another format, with the line that converts it.
fn foreign(path: &Path, start: &[u8]) -> Cause {
    let suffix = suffix(path);
    let known = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic) && suffix != "nc");
    let array = match known.map_or(&*suffix, |(_, suffix)| suffix) {
        "mat" => format!("scipy.io.loadmat({path:?})[\"X\"]"),
        // HDF5 holds MATLAB's modes in reverse.
        "mat73" => format!("h5py.File({path:?})[\"X\"][()].T"),
        "h5" | "hdf5" => format!("h5py.File({path:?})[\"X\"]"),
        "nc" => format!("xarray.open_dataarray({path:?})"),
        "pt" | "pth" => format!("torch.load({path:?}).numpy(force=True)"),
        "safetensors" => format!("safetensors.numpy.load_file({path:?})[\"X\"]"),
        "pkl" | "pickle" => format!("pickle.load(open({path:?}, \"rb\"))"),
        "json" => format!("json.load(open({path:?}))"),
        "npz" => return Cause::Empty,
        kind @ ("bz2" | "xz" | "zst" | "zip" | "tar" | "tgz" | "7z") => {
            return Cause::Packing(kind.into());
        }
        _ => return Cause::Binary,
    };
    Cause::Format { python: format!("np.save(\"X.npy\", {array})") }
}
